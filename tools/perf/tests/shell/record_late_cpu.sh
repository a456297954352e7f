#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record and perf stat follow a CPU that comes online (exclusive)
# shellcheck disable=SC2016 # the commands of perf expand their own arguments

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

"$PERF_WORKLOADS" test --list-workloads | grep -qx on_signal || skip "no on_signal workload"
online=/sys/devices/system/cpu/cpu1/online
{ grep -qsx 1 $online && echo 1 > $online; } 2> log || skip "cannot take CPU 1 offline"

# late FIRST STATES PERF...: CPU 1 is in state FIRST, goes through STATES, and then works,
# once perf has dealt with that and sleeps again.
late() {
	echo "$1" > $online
	perf "${@:3}" -- sh -c 'for state in $1; do echo $state > $0; done; sleep 1
		while grep -qs "^State:.[RD]" /proc/$PPID/task/*/status; do sleep 0.1; done
		taskset -c 1 "$2" test -w on_signal 50 now' $online "$2" "$PERF_WORKLOADS" \
		> /dev/null 2> log
	echo 1 > $online
}

calls=syscalls:sys_enter_madvise
record=(record -B --no-bpf-event -o data -e page-faults:u -e "$calls" -c 1)

recorded() {
	expect_no_line "$1: no warning" 'not recorded|larger buffers' log
	"${PERF_TEST_READER:-perf}" script -i data -F event,ip,sym > samples 2> log
	expect "$1: faults" 50 "$(grep -c 'page-faults.* on_signal_faults' samples)"
	expect "$1: calls" 1 $(($(grep -c $calls samples) >= 50))
}

late 0 1 "${record[@]}" -a
recorded "-a, a new CPU"
late 1 "0 1 0 1" "${record[@]}" -a -z
recorded "-a, a CPU that is back"
late 0 1 "${record[@]}"
recorded "a command, a new CPU"
late 1 "0 1" "${record[@]}"
recorded "a command, a CPU that is back"

late 0 1 "${record[@]}" -a --overwrite
expect_line "what cannot be recorded is said" 'CPU 1 has come online, and is not recorded' log

counted() {
	expect "$1" 50 "$(awk -F, -v row="${2:-}" '/madvise/ && index($0, row) == 1 {
		print $(1 + (row != "")) }' counts)"
}

stat=(stat "-x," -o counts -a -e "$calls" --filter 'behavior == 4')
late 0 1 "${stat[@]}"
counted "stat: a new CPU"
late 1 "0 1 0 1" "${stat[@]}" -A
counted "stat: a CPU that is back" CPU1
late 0 1 "${stat[@]}" -r 2
counted "stat: a new CPU, in each run"
late 1 "0 1" stat -x, -o counts -a -e "{page-faults,$calls}" --filter 'behavior == 4'
counted "stat: a group on a CPU that is back"
late 0 1 "${stat[@]}" -A
expect_line "stat: a new CPU has no row" 'CPU 1 has come online' log

finish
