#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian's bpftrace, PAPI and hotspot give the same answers with our packages as with
# Debian's kernel and stock perf, and those are the answers that the workload implies.

# shellcheck source=tests/debian.sh
. "$(dirname "$0")/debian.sh"

# It runs 400 million instructions in inner(), and makes 100 calls of getppid().
make_workload() {
	cc -O1 -static -fno-omit-frame-pointer -x c -o work - <<'END'
#include <unistd.h>

__attribute__((noipa)) void inner(long laps)
{
	getppid();
	asm volatile("1: dec %0; jnz 1b" : "+r" (laps));
}

__attribute__((noipa)) void outer(void)
{
	for (int i = 0; i < 100; i++)
		inner(2000000);
}

int main(void)
{
	outer();
}
END
}

# within PERCENT GOT WANT
within() {
	(($2 * 100 >= $3 * (100 - $1) && $2 * 100 <= $3 * (100 + $1))) || same "$2" "$3, to $1%"
}

trace() {
	bpftrace -c "$out/work" -e '
		profile:hz:199 /pid == cpid/ { @time[ustack(2)] = count(); }
		hardware:instructions:1000003 /pid == cpid/ { @instructions[ustack(2)] = count(); }
		tracepoint:syscalls:sys_enter_getppid /pid == cpid/ { @calls = count(); }' >"$out/$side"
}

# stacks MAP FILE: the samples in inner() under outer(), and all of them. bpftrace names
# no function of a process that has ended.
stacks() {
	local count frames right=0 all=0

	while read -r count frames; do
		all=$((all + count))
		[[ $(xargs addr2line -fe work <<<"$frames" | sed -n 'p;n' | xargs) != 'inner outer' ]] ||
			right=$((right + count))
	done < <(awk -v RS=@ -v map="$1[" '$1 == map { print $NF, $2, NF == 5 ? $3 : "" }' "$2")
	echo $right $all
}

test_bpftrace_probes() {
	make_workload
	on_both trace --append mitigations=off
	for side in stock patched; do
		grep -x '@calls: 100' $side
		read -r right all < <(stacks instructions $side)
		echo "$side: hardware $right of $all"
		within 2 "$right" 400
		read -r right all < <(stacks time $side)
		echo "$side: profile $right of $all"
		((right > 20 && right > all / 2))
	done
}

count() {
	sysctl -q kernel.perf_event_paranoid=2
	papi_avail -a | grep -o '^PAPI_\w*' >"$out/$side.events"
	papi_command_line PAPI_TOT_INS PAPI_BR_INS PAPI_BR_CN | awk '/^PAPI_/ { print $1, $3 }' >"$out/$side"
}

test_papi_counts() {
	on_both count
	grep -x PAPI_TOT_INS stock.events
	cmp {stock,patched}.events
	same "$(grep -cE ' [1-9][0-9]{6,}$' stock)" 3
	while read -r event stock _ patched; do
		echo "$event: $stock and $patched"
		within 1 "$patched" "$stock"
	done < <(paste stock patched)
}

record() {
	local mode

	[[ $side == patched ]] || dpkg -i "$debian"/deb/stock/*.deb >/dev/null
	for mode in fp dwarf,1024; do
		perf record -qN -o "$out/$side.$mode" -e instructions:u -c 1000003 --call-graph $mode "$out/work"
	done
	# This hotspot is older than the index in LBR samples. The files of this mode have none.
	[[ $side == stock ]] ||
		perf record -qN -o "$out/$side.lbr+dwarf" -e instructions:u -c 1000003 -g lbr+dwarf "$out/work"
}

test_hotspot_reads_our_files() {
	"$top/scripts/fetch" packages libqt5network5
	parser=$("$top/scripts/fetch" hotspot)/usr/lib/x86_64-linux-gnu/libexec/hotspot-perfparser
	make_workload
	on_both record
	for file in stock.* patched.*; do
		exits 0 "$parser" --input "$file" --print-stats
		echo "$file: $(head -n 1 out)"
		within 1 "$(sed -n 's/^samples: //p' out)" 400
		same "$(sed -n '/not fully parsed/p' err)" ''
		exits 0 "$parser" --input "$file"
		same "$(grep -aoE '\<(inner|outer|main)\>' out | LC_ALL=C sort -u | xargs)" 'inner main outer'
	done
}

run_cases
