#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# record, stat, top and trace follow a whole process with few descriptors (exclusive)

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

"$PERF_WORKLOADS" test --list-workloads | grep -qx thread_churn ||
	skip "$PERF_WORKLOADS has no thread_churn workload"
moves=syscalls:sys_enter_sched_setaffinity
perf stat -o counts -e $moves true 2> log || skip "cannot count system calls"

limit=$((64 + 3 * $(nproc --all)))

start() {
	rm -f out data log
	"$PERF_WORKLOADS" test -w thread_churn 100 "${1:-4}" 50000 > out &
	pid=$!
	await grep -qs ready out
}

# shellcheck disable=SC2317 # await calls it
has_rings() {
	[ "$(grep -c perf_event "/proc/$1/maps")" -ge "$(nproc)" ]
}

# shellcheck disable=SC2317
is_finished() {
	[ "$(wc -l < out)" = 2 ]
}

# finish_target NAME PERF: have each thread make its moves, while PERF is attached.
finish_target() {
	local fds

	# Relays have started successors by then.
	sleep 2
	fds=("/proc/$2/fd"/*)
	expect "$1: ${#fds[@]} descriptors" 1 $((${#fds[@]} < limit))
	kill -USR1 "$pid"
	await is_finished
	read -r _ _ made < <(tail -n 1 out)
}

stop() {
	{ kill "$pid"; wait; } 2> /dev/null
}

start
perf record -vvv -B -o data -e $moves -p "$pid" 2> log &
await grep -qs 'perf record has started' log
finish_target record $!
stop
expect "record: each thread once" "$made" "$(perf script -i data -F comm | grep -c churn)"
expect_no_line "record: no new attribute in the file" percpu_output <(perf evlist -v -i data)

start
mkfifo ctl ack
exec 4<> ctl 5<> ack
perf stat -x, -o counts -e $moves,page-faults --control fifo:ctl,ack -p "$pid" 2> log &
echo ping >&4 && head -n 1 <&5 > /dev/null
finish_target stat $!
stop
expect "stat: each thread once" "$made" "$(awk -F, '/setaffinity/ { print $1 }' counts)"

start
perf trace -e sched_setaffinity -o calls -p "$pid" 2> log &
await has_rings $!
finish_target trace $!
stop
expect "trace: each thread once" "$made" "$(grep -c 'sched_setaffinity(.*= 0' calls)"

start
mkfifo keys
stdbuf -oL perf top --stdio -d 1 -n -c 1 -e $moves -s comm -p "$pid" <> keys > screen 2> log &
top=$!
await grep -qs PerfTop screen
finish_target top $top
await grep -qE '^ *[0-9.]+% ' screen
sleep 2
kill -INT $top
stop
expect_line "top: has the samples" ' churn' screen
expect_no_line "top: each thread has its name" ' :[0-9]+ *$' screen

# The side band for BPF programs gives up on threads that exit, so have none do that.
start 0
rm screen
stdbuf -oL perf top --stdio -d 1 -e $moves -p "$pid" <> keys > screen 2> log &
top=$!
await grep -qs PerfTop screen
finish_target "top, lasting threads" $top
kill -INT $top
stop

# One thread that moves between CPUs, and so between ring buffers
mkfifo go
sh -c 'read -r line < go; for cpu in $(seq 0 $(($(nproc) - 1))) 0; do
	taskset -pc $cpu $$; echo $cpu >&3; done 3> /dev/null' > /dev/null &
pid=$!
perf trace -e read,write -o calls -p $pid 2> log &
await has_rings $!
sleep 1
echo > go
wait
expect "trace: calls are in order" "" "$(awk '$1 + 0 && !/continued/ { print $1 }' calls |
	sort -cn 2>&1)"
expect_no_line "trace: one thread has no column" 'sh/[0-9]' <(head -n 1 calls)

# uses NAME WANTED TOOL OPTIONS...
uses() {
	perf "$3" -v -o file "${@:4}" -- true 2> log
	expect "$1: works" 0 $?
	expect "$1: process events" "$2" "$(grep -c 'process events: in use' log)"
	rm -f file
}

uses "a command" 1 record -e page-faults
uses "wakeups" 1 record -e sched:sched_waking
uses "-s" 0 record -s -e page-faults
uses "--per-thread" 0 record --per-thread -e page-faults
uses "--sample-identifier" 0 record --sample-identifier -e page-faults
uses "an event that the kernel refuses" 0 record -e page-faults,mem:0x10000:w,minor-faults
uses "stat" 1 stat
uses "stat -i" 0 stat -i -e page-faults
uses "stat of wakeups" 0 stat -e sched:sched_waking

finish
