#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record --off-cpu gives time on and off the CPU, with stacks (exclusive)

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

"$PERF_WORKLOADS" test --list-workloads | grep -qx naps || skip "no naps workload"
perf record -g lbr -o data -e task-clock:u true 2> log || skip "needs LBR call stacks"

record=(perf record -B -o data --off-cpu -F 200)

# ms EVENT COMM [FUNCTION]: the time of the samples that have it in their stack
ms() {
	awk -v RS= -v event="$1" -v comm="$2" -v name="${3:-}" '
		$1 == comm && index($3, event) == 1 && (name == "" || index($0, name)) { ns += $2 }
		END { printf "%d\n", ns / 1e6 }' samples
}

# naps FUNCTION: the number of the producer's sleeps there, and their median in ms
naps() {
	awk -v RS= -v name="$1" '$1 == "producer" && $3 ~ /^sleep-clock/ && index($0, name) {
		print $2 }' samples | sort -n |
		awk '{ ns[NR] = $1 } END { printf "%d %d\n", NR, ns[int((NR + 1) / 2)] / 1e6 }'
}

# near WHAT A B: each is within a quarter of the other
near() {
	expect "$1 ($2, $3)" 1 $(($2 > 0 && 4 * $2 > 3 * $3 && 4 * $3 > 3 * $2))
}

judge() {
	local away nr_long long nr_short short

	perf script -i data -F comm,period,event,ip,sym > samples 2> log
	away=$(($(ms sleep-clock producer) + $(ms wait-clock producer)))

	# A late timer lengthens a sleep, but either kind by as much.
	read -r nr_long long <<< "$(naps naps_long)"
	read -r nr_short short <<< "$(naps naps_short)"
	near "$1: sleeps of $long and $short ms differ as they should" $((long - short)) 40
	near "$1: there are as many of each" "$nr_long" "$nr_short"
	expect "$1: work is on the CPU" "1 0" \
		"$(($(ms task-clock producer naps_work) > 0)) $(ms sleep-clock producer naps_work)"
	expect "$1: a woken thread counts once" 1 \
		$((2 * $(ms sleep-clock consumer) > away && $(ms sleep-clock consumer) <= \
		   $(ms sleep-clock idler) * 4 / 3))
	near "$1: a thread that never wakes counts" "$(ms sleep-clock idler)" \
		"$(ms sleep-clock consumer)"
}

"${record[@]}" -g lbr -- "$PERF_WORKLOADS" test -w naps 15 > out 2> log
judge "a command"
perf report -i data --stdio > table 2> log
for event in task-clock sleep-clock wait-clock; do
	expect_line "perf report has $event" "^# Samples.*'$event" table
done
expect_line "perf report has the stacks" naps_long table

"$PERF_WORKLOADS" test -w naps 0 > out &
await grep -qs ready out
"${record[@]}" -g lbr -p $! -- sleep 3 2> log
judge "-p"
{ kill $!; wait; } 2> /dev/null

if unshare --pid --fork --mount-proc true 2> log; then
	unshare --pid --fork --mount-proc "${record[@]}" -g dwarf -- \
		"$PERF_WORKLOADS" test -w naps 10 > out 2> log
	judge "pid namespace, dwarf"
fi

# With no call graph, root would get BPF's samples.
taskset -c 0 "${record[@]}" -g lbr -- sh -c 'yes & timeout 3 yes; kill $!' > /dev/null 2> log
perf script -i data -F comm,period,event | sed G > samples
expect "waiting is not sleeping" 1 $(($(ms wait-clock yes) > 1000 + $(ms sleep-clock yes)))

finish
