#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# For tests that compare call stacks with the known ones of the programs in
# tools/testing/selftests/perf_events/programs. PERF_TEST_PROGRAMS is the
# directory in which those were built.

programs=$(realpath -q -- "$PERF_TEST_PROGRAMS")

# shellcheck source=expect.sh
. "$(dirname "${BASH_SOURCE[0]}")"/expect.sh

[ -x "$programs/stacks_bare" ] || skip "PERF_TEST_PROGRAMS does not name the built selftests"
if ! grep -q GenuineIntel /proc/cpuinfo ||
	! grep -qs '^[1-9]' /sys/bus/event_source/devices/cpu*/caps/branches; then
	skip "no LBR"
fi

# The frames of a deep stack, and those that most stacks end in
repeat() {
	local i

	for ((i = 0; i < $1; i++)); do
		printf '%s ' "$2"
	done
}
# shellcheck disable=SC2034
descent=$(repeat 16 "three two one") base="middle top main"

# record OPTIONS...: write the file "data", with some tens of samples in each leaf.
record() {
	rm -f data
	perf record -N -B --no-bpf-event -o data -c 100003 "$@" 2> log ||
		expect "perf record $*" "" "$(cat log) (failed)"
}

# record_attached PROGRAM SCENES OPTIONS...: attach when the program gets to its scene "attach".
record_attached() {
	local program=$1 scenes=$2

	shift 2
	rm -f to from
	mkfifo to from
	# shellcheck disable=SC2086
	"$programs/$program" $scenes < to > from &
	exec 3> to 4< from
	read -r _ <&4
	# When the program ends, perf signals this shell, and would fail if it died.
	record "$@" -p $! -- sh -c 'trap "" TERM; echo >&3; cat <&4'
	exec 3>&- 4<&-
	wait $!
}

# Turn the output of "perf script -F tid,ip,sym" into a line for each sample, with
# the innermost frame first. Kernel frames begin with "k/".
fold_script() {
	awk '
		/^\t/ {
			sub(/@.*/, "", $2)
			printf " %s%s", length($1) == 16 && $1 ~ /^ffff/ ? "k/" : "", $2
			next
		}
		NF && started++ { print "" }
		END { if (started) print "" }'
}

# Write the file "stacks": for each sample the function that it hit, and its frames.
read_stacks() {
	perf script -i data -G -F ip,sym 2> /dev/null | awk '{ print $2 }' > hit &
	perf script -i data --max-stack 1000 -F tid,ip,sym 2> /dev/null | fold_script > frames
	wait $!
	paste -d '' hit frames > stacks
}

# The same in half the time, but it takes the first frame for the function that was hit.
read_stacks_quickly() {
	perf script -i data --max-stack 1000 -F tid,ip,sym 2> /dev/null | fold_script |
		awk '{ print $1 $0 }' > stacks
}

# expect_stacks WHAT MINIMUM FRAMES...
#
# There are samples that hit the first of FRAMES. Each of them shows at least the
# MINIMUM innermost, or "all", and nothing else but the C library's start of a thread.
# A frame that ends in "?" may be shown or not, as a function that made a tail call.
# A ".cold" part counts as its function.
expect_stacks() {
	local what=$1 minimum=$2

	shift 2
	expect "$what" "" "$(awk -v minimum="$minimum" -v frames="$*" '
		BEGIN {
			for (i = 1; i <= split(frames, word, " "); i++) {
				if (sub(/\?$/, "", word[i]))
					optional[word[i]]
				else
					truth[++depth] = word[i]
			}
			if (minimum == "all")
				minimum = depth
		}
		$1 == truth[1] {
			shown = wrong = 0
			for (i = 2; i <= NF; i++) {
				name = $i
				sub(/\.cold$/, "", name)
				if (name in optional)
					continue
				if (++shown <= depth)
					wrong += name != truth[shown]
				else
					wrong += shown > depth + 3 ||
						 name !~ /_start|start_|clone|^\[unknown|^0x/
			}
			samples++
			if (wrong || shown < minimum) {
				false_ones += wrong > 0
				bad++
				example = substr($0, length($1) + 1)
			}
		}
		END {
			if (samples < 10)
				printf "only %d samples. ", samples
			if (bad)
				printf "%d false and %d short of %d, such as:%s",
				       false_ones, bad - false_ones, samples, example
		}' stacks)"
}
