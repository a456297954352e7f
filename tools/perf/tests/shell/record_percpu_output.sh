#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record gives the same profile with and without percpu output

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

record=(perf record -B --no-bpf-event -o data)
write=syscalls:sys_enter_write
read=syscalls:sys_enter_read

"${record[@]}" -v -e $write true 2> log || skip "cannot record system calls"
grep -q 'percpu output: not in this kernel' log && skip "the kernel has no percpu output"
taskset -c 0 taskset -c 1 true || skip "needs CPUs 0 and 1"
setarch -R true || skip "cannot turn off address randomization"

# 30 writes on one CPU and 50 on another, by two children
cat > work <<'EOF'
taskset -c 0 dd if=/dev/zero of=/dev/null bs=1 count=30 status=none &
taskset -c 1 dd if=/dev/zero of=/dev/null bs=1 count=50 status=none
wait
EOF

# profile FIELDS OPTIONS...: print how often each line occurs in the script of dd.
profile() {
	local fields=$1

	shift
	rm -rf data
	"${record[@]}" -v "$@" -- setarch -R sh work 2> log
	perf script -i data --comms dd -F "$fields" 2> /dev/null | sort | uniq -c
}

# same NAME FIELDS OPTIONS...
same() {
	local name=$1 fields=$2

	shift 2
	profile "$fields" --no-percpu-output "$@" > old
	expect_no_line "$name: the option is obeyed" 'percpu output: in use' log
	profile "$fields" "$@" > new
	expect_line "$name: percpu output is the default" 'percpu output: in use' log
	expect_line "$name: first CPU" "^ *30 .*\[000\].*$write" new
	expect_line "$name: second CPU" "^ *50 .*\[001\].*$write" new
	expect "$name: same profile" "" "$(diff old new)"
}

same "one event" comm,cpu,event,ip,sym,dso -e $write
same "call graphs" comm,cpu,event,ip,sym -g -e $write
same "--threads" comm,cpu,event --threads -e $write
same "--overwrite" comm,cpu,event --overwrite -e $write
same "both directions" comm,cpu,event -e $read/overwrite/ -e $write
same "group" comm,cpu,event -e "{$write,$read}"

# header OPTIONS...: what a reader gets to see of the events, and its report
header() {
	profile comm -c 1 -e "{$write,syscalls:sys_exit_write}:S" "$@" > /dev/null
	perf evlist -i data -v
	perf report -i data --stdio --comms dd -q -F period,comm 2> /dev/null
}

header --no-percpu-output > old
header > new
expect_line "leader sampling: percpu output is the default" 'percpu output: in use' log
expect_line "leader sampling: all writes" '^ *80 .*dd' new
expect "leader sampling: same attributes and report" "" "$(diff old new)"

# totals OPTIONS...: what "perf report -T" has for the two dd
totals() {
	profile comm -s -e $write "$@" > /dev/null
	perf report -i data --stdio -T 2> /dev/null | sed '1,/PID *TID/ d' |
		awk '$3 >= 30 { print $3 }' | sort -n | xargs
}

expect "-s: the counts of each thread, with the option" "30 50" "$(totals --no-percpu-output)"
expect "-s: the same by default" "30 50" "$(totals)"
expect_line "-s: percpu output is the default" 'percpu output: in use' log

# falls_back NAME OPTIONS...
falls_back() {
	local name=$1

	shift
	"${record[@]}" -v "$@" true 2> log
	expect "$name: records" 0 $?
	expect_no_line "$name: falls back" 'percpu output: in use' log
}

falls_back "-C" -C 0 -e page-faults
falls_back "--per-thread" --per-thread -e page-faults
falls_back "--sample-identifier" --sample-identifier -e page-faults
falls_back "counts out of order" --mmap-flush 4096 -e '{page-faults,minor-faults}:S'
falls_back "an event for one CPU" -e software/config=2,cpu=0/
falls_back "wakeups" -s -e page-faults -e sched:sched_waking
"${record[@]}" -s -e sched:sched_waking true 2> log
expect_no_line "falling back is silent" 'percpu' log

pids=
for _ in 1 2 3 4 5 6 7 8; do
	sleep 1000 &
	pids=$pids${pids:+,}$!
done

descriptors() {
	# shellcheck disable=SC2016
	"${record[@]}" "$@" -e page-faults,minor-faults -p "$pids" -- \
		sh -c 'ls -l /proc/$PPID/fd' 2> log | grep -c perf_event
}

cpus=$(getconf _NPROCESSORS_ONLN)
expect "-p: a descriptor for each thread and event, and for each CPU" \
	$((8 * 2 + cpus)) "$(descriptors)"
expect "-p: the product of all three with the option" \
	$((8 * 2 * cpus)) "$(descriptors --no-percpu-output)"
{ jobs -p | xargs kill; wait; } 2> /dev/null

# Beside relays, each thread has two marks. That must not be for each CPU.
"$PERF_WORKLOADS" test -w thread_churn 100 4 20000 > out &
await grep -qs ready out
without sys_resource prlimit --nofile=$((450 + 4 * cpus)) \
	perf stat -x, -o counts -e syscalls:sys_enter_ioctl --filter 'cmd == 0x2400' -- \
	"${record[@]}" -v -s -e page-faults -p $! -- sleep 1 2> log
expect_line "-p: relays have perf track the new threads" 'Attached in' log
expect_no_line "-p: which takes three descriptors for a thread" 'WARNING.*thread' log
expect "-p: each event is enabled once" 1 $(($(awk -F, '/ioctl/ { print $1 }' counts) < 200))
{ jobs -p | xargs kill; wait; } 2> /dev/null

# attached NAME OPTIONS...: without a command, only the end of the target stops perf.
attached() {
	local name=$1 target recorder

	shift
	rm -rf data go log
	mkfifo go
	sh -c 'read -r line < go; . ./work' &
	target=$!
	timeout 120 "${record[@]}" -vvv "$@" -e $write -p $target 2> log &
	recorder=$!
	await grep -qs 'perf record has started' log
	echo > go
	wait $recorder
	expect "$name: ends with its target" 0 $?
	expect "$name: all writes" 80 \
		"$(perf script -i data --comms dd -F event 2> /dev/null | grep -c $write)"
}

attached "-p"
attached "-p --threads" --threads

finish
