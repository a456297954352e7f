#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# All of "perf test" in the full build: stock perf on Debian's kernel beside our two
# packages. Whatever passes on stock passes on ours, and so do the tests that we add.
#
# PERF_SUITE in the environment is a regular expression for the names to run. The
# verdicts, times and logs appear in build/results/perf-suite/.

# shellcheck source=tests/debian.sh
. "$(dirname "$0")/debian.sh"
results=$top/build/results/perf-suite

# In the guest: print "NAME<tab>Ok|Skip|FAILED" for test NUMBER, NAME, and for each of its parts.
verdicts() {
	local log=$out/$side/${2//[^[:alnum:]]/_}.log

	timeout -k 10 3600 perf test -v "$1" </dev/null >log 2>&1 || :
	cp log "$log"
	sed -nE "s/^ *$1(\.[0-9]+)?: (.*[^ ]) *: (Ok|Skip|FAILED).*/\2\t\3/p" log | grep . ||
		printf '%s\tFAILED\n' "$2"
}

limit_rate() {
	sysctl -q kernel.perf_{cpu_time_max_percent=25,event_max_sample_rate="$1",cpu_time_max_percent=0}
}

run_suite() {
	local number name

	[[ $side == patched ]] || dpkg -i "$debian"/deb/stock/*.deb >/dev/null 2>&1
	sysctl -q kernel.perf_event_paranoid=2
	export PERF_WORKLOADS=/usr/bin/perf PERF_TEST_PROGRAMS=$top/build/obj/selftests
	perf test list 2>&1 | sed -nE 's/^ *([0-9]+): /\1 /p' | grep -Ef "$out/$side/wanted" |
		while read -r number name; do
			SECONDS=0
			# perf's default rate overwhelms the emulator. Our own tests allow for that.
			limit_rate "$(grep -qFe "# $name" "$top"/tools/perf/tests/shell/*.sh && echo 100000 || echo 1000)"
			verdicts "$number" "$name" >>"$out/$side/verdicts"
			echo "$name: $SECONDS s" | tee -a "$out/$side/times"
		done
}

test_what_passes_on_stock_passes_on_ours() {
	local side

	rm -rf "$results"
	for side in stock patched; do
		mkdir -p "$results/$side"
		echo "${PERF_SUITE:-}" >"$results/$side/wanted"
	done
	on_both run_suite --mem 4G --append mitigations=off
	for side in stock patched; do
		echo "$side:$(cut -f2 "$results/$side/verdicts" | sort | uniq -c | xargs printf ' %s')"
	done
	grep -q Ok "$results/stock/verdicts"
	same "$(regressions)" ''
}

# Print the tests that pass only on stock, and those of ours that fail.
regressions() {
	awk -F '\t' 'NR == FNR { stock[$1] = $2; next }
		{ ours[$1] = $2 }
		!($1 in stock) && $2 == "FAILED" { print $1 }
		END {
			for (name in stock)
				if (stock[name] == "Ok" && ours[name] != "Ok")
					print name
		}' "$results"/{stock,patched}/verdicts
}

run_cases
