#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record -p follows every thread exactly once (exclusive)

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

"$PERF_WORKLOADS" test --list-workloads | grep -qx thread_churn ||
	skip "$PERF_WORKLOADS has no thread_churn workload"

# This is about the attach that goes thread by thread, which --sample-identifier needs.
record=(perf record -B --no-bpf-event -o data -c 1 -d --sample-identifier)
"${record[@]}" -e page-faults:u true 2> log || skip "cannot record"

# start IDLE RELAYS LIFE_US
start() {
	rm -f out data
	"$PERF_WORKLOADS" test -w thread_churn "$@" > out &
	pid=$!
	await grep -qs ready out
}

# The workload of perf: it runs once the events are on, and has each thread of
# the target take its page faults.
# shellcheck disable=SC2016
trigger='sleep 0.5; kill -USR1 $0; until [ "$(wc -l < out)" = 2 ]; do sleep 0.1; done'

# attach COMMAND...
attach() {
	"$@" -p "$pid" -- sh -c "$trigger" "$pid" 2> log
	status=$?
	{ kill "$pid"; wait "$pid"; } 2> /dev/null
}

# Sets how many faults the target took, and how many samples and distinct
# (event, page) pairs the recording has for them.
count() {
	local from to

	read -r from to faults < <(tail -n 1 out)
	perf script -i data -F comm,event,addr > all 2> /dev/null
	awk -v from="x$from" -v to="x$to" '{ a = "x" $3 }
		length(a) == length(from) && a >= from && a < to { print $2, $3 }' all > hits
	samples=$(wc -l < hits)
	distinct=$(sort -u hits | wc -l)
}

names() {
	awk '{ print $1 }' all | sort -u | head -n 3 | xargs
}

# check NAME NR_EVENTS
check() {
	expect "$1: the attach works" 0 "$status"
	count
	expect "$1: no thread is missing" $(($2 * ${faults:-1})) "$distinct"
	expect "$1: no thread is sampled twice" "$distinct" "$samples"
	expect "$1: every thread has its name" churn "$(names)"
	expect_no_line "$1: no warning" 'WARNING.*(thread|pid)' log
}

# check_limited NAME: perf could not track new threads, but may have met none.
check_limited() {
	expect "$1: the attach works" 0 "$status"
	count
	expect "$1: no thread is sampled twice" "$distinct" "$samples"
	[ "$distinct" = "$faults" ] ||
		expect_line "$1: perf says that threads are missing" 'hreads.* may be missing' log
}

start 20 0 0
attach "${record[@]}" -e page-faults:u
check "steady threads" 1

start 40 8 100000
attach "${record[@]}" -e page-faults:u
check "relays" 1

start 20 8 100000
attach "${record[@]}" -e '{page-faults:u,minor-faults:u}'
check "relays and a group" 2

# Some of these are sampled, and have exited before perf can read their names.
start 0 4 2000
attach "${record[@]}" -e page-faults:u
count
expect "quick relays: every thread has its name" churn "$(names)"

# Stall perf on a full pipe after it has opened the events, and have threads exit.
start 20 0 0
mkfifo pipe
exec 8<> pipe
dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2> /dev/null
perf record --no-bpf-event -e page-faults:u -o - -p "$pid" true > pipe 2> log 8<&- &
perf_pid=$!
await grep -qs perf_event "/proc/$perf_pid/maps"
kill -USR1 "$pid"
await grep -q '^Threads:.1$' "/proc/$pid/status"
exec 9< pipe 8<&-
cat <&9 > /dev/null
wait "$perf_pid"
expect "threads that exit after the open are skipped" 0 $?
{ kill "$pid"; wait "$pid"; } 2> /dev/null

start 40 16 200000
attach "${record[@]}" -e page-faults:u,minor-faults:u --no-inherit
expect "threads that exit are skipped without inheritance too" 0 "$status"

# Each thread changes its affinity once for each of its faults, and nobody else does.
moves=syscalls:sys_enter_sched_setaffinity
if perf stat -o counts -e $moves true 2> log; then
	start 40 8 100000
	# perf stat goes thread by thread to count wakeups.
	attach perf stat -x, -o counts \
		-e "{$moves,page-faults},duration_time,$moves,sched:sched_waking"
	expect "stat: the attach works" 0 "$status"
	read -r _ _ faults < <(tail -n 1 out)
	expect "stat: each thread counts once" "$faults $faults" \
		"$(awk -F, '/setaffinity/ { print $1 }' counts | xargs)"

	start 20 8 20000
	perf stat -x, -o counts -r 3 -p "$pid" -- sleep 0.3 2> log
	expect "stat: the default events attach again for each run" 0 $?
	expect_line "stat: and count" '^[1-9].*context-switches' counts
	{ kill "$pid"; wait "$pid"; } 2> /dev/null
fi

# perf opens nothing while it is stopped, so the signal comes in mid-attach.
start 600 0 0
"${record[@]}" -vv -e page-faults:u -p "$pid" 2> log &
perf_pid=$!
opens() { grep -c 'sys_perf_event_open: pid' log; }
until [ -e "/proc/$perf_pid/fd/30" ]; do
	[ -e "/proc/$perf_pid/fd/2" ] || break
done
kill -STOP "$perf_pid"
await grep -q '^State:.T' "/proc/$perf_pid/status"
before=$(opens)
kill -TERM "$perf_pid"
kill -CONT "$perf_pid"
wait "$perf_pid" 2> /dev/null
{ kill "$pid"; wait "$pid"; } 2> /dev/null
expect "a signal ends the attach" 1 $(($(opens) - before < 10 * $(nproc)))
perf script -i data > all 2> log
expect "a signal leaves a file that opens" 0 $?
expect "a signal leaves no samples of perf" "" "$(grep -w perf all)"

# The table of software events has 256 buckets, and each possible CPU has one.
if perf stat -o counts -e kmem:kmalloc,cycles:u true 2> log &&
   ! grep -q 'not supported' counts; then
	start 100 0 0
	perf stat -x, -o counts -e kmem:kmalloc --filter 'bytes_req == 2064' -- \
		perf record -qB --no-bpf-event -o data -e cycles:u -s -p "$pid" true 2> log
	{ kill "$pid"; wait "$pid"; } 2> /dev/null
	tables=$(awk -F, '/kmalloc/ { print $1 }' counts)
	expect "no table for each thread ($tables)" 1 $((tables < 40 * $(nproc --all)))
fi

# Descriptors for the events of each thread, but not for tracking new ones
start 40 8 20000
attach without sys_resource prlimit --nofile=$((60 * $(getconf _NPROCESSORS_ONLN) + 40)) \
	"${record[@]}" -e page-faults:u
check_limited "few descriptors"

# Another session leaves locked memory for the samples, but not for the tracking.
if [ "$(< /proc/sys/kernel/perf_event_mlock_kb)" = 516 ] &&
   [ "$(< /proc/sys/kernel/perf_event_paranoid)" -ge 0 ]; then
	start 40 8 20000
	attach without ipc_lock prlimit --memlock=0 \
		perf record -B --no-bpf-event -o other -m 256K -e dummy:u --no-inherit -- \
		"${record[@]}" -m 128K -e page-faults:u
	check_limited "little locked memory"
fi

finish
