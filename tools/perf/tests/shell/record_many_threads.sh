#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf records a process with more threads than a record can list (exclusive)

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

# From 8,200 on, the ids of an event outgrow a record too.
threads=${PERF_TEST_THREADS:-2800}
# Another perf that must be able to read the recordings, such as an older one.
reader=${PERF_TEST_READER:-}

"$PERF_WORKLOADS" test --list-workloads | grep -qx thread_churn ||
	skip "$PERF_WORKLOADS has no thread_churn workload"
ulimit -n $((threads * 5 * $(nproc))) || skip "needs more descriptors"

record=(perf record -NB --no-bpf-event -m 16M -e page-faults/name=faults/u -c 1 -d)
"${record[@]}" -o data true 2> log || skip "cannot record"

# shellcheck disable=SC2016
trigger='kill -USR1 $0; until [ "$(wc -l < out)" = 2 ]; do sleep 0.1; done'

# attach COMMAND...: each thread takes a page fault on each CPU meanwhile.
attach() {
	local pid

	: > out
	"$PERF_WORKLOADS" test -w thread_churn "$threads" 0 0 > out &
	pid=$!
	until grep -q ready out; do
		kill -0 $pid && sleep 0.2 || exit 1
	done
	"$@" -p $pid -- sh -c "$trigger" $pid 2> log
	{ kill $pid; wait $pid; } 2> /dev/null
	read -r from to faults < <(tail -n 1 out)
}

# sampled PERF INPUT: print how many of those faults it shows.
sampled() {
	"$1" script -i "$2" -F addr 2> log | awk -v from="x$from" -v to="x$to" '{ a = "x" $1 }
		length(a) == length(from) && a >= from && a < to { n++ } END { print n + 0 }'
}

# counted PERF: print the count in its report.
counted() {
	"$1" stat -x, report -i data 2>&1 | sed -n 's/^\([0-9]*\),.*page-faults.*/\1/p'
}

# Make the thread map of "data" what older versions wrote for so many threads that its
# size wraps around to that of a full one.
wrap_map() {
	perl -0777 -pi -e \
		's/(\x49\0\0\0\0\0\xe8\xff)\xa9\x0a\0\0/$1 . pack("V", 2729 + 8192)/e or die' \
		data
}

attach "${record[@]}" -o data
expect "file: every fault is there" "$faults" "$(sampled perf data)"
perf report -i data --stdio --sort comm > table 2> log
expect_line "file: the report names the threads" '^ +[0-9.]+% +churn' table
[ -z "$reader" ] || expect "file: $reader reads it" "$faults" "$(sampled "$reader" data)"

# With process events the map has only the process.
attach "${record[@]}" --no-percpu-output -o data
expect "file: thread by thread too" "$faults" "$(sampled perf data)"
wrap_map
expect "file: a wrapped map can be made" 0 $?
expect "file: a wrapped map loses no sample" "$faults" "$(sampled perf data)"

attach "${record[@]}" --no-percpu-output -e alignment-faults:u -o - > piped
expect "pipe: every fault is there" "$faults" "$(sampled perf - < piped)"
expect "pipe: the event is one, with its name" 1 \
	"$(perf report --header-only -i - < piped | grep -c "event : name = faults,")"
[ -z "$reader" ] || expect "pipe: $reader reads it" "$faults" "$(sampled "$reader" - < piped)"

attach perf stat -x, record -o data -e page-faults:u
count=$(sed -n 's/^\([0-9]*\),.*page-faults.*/\1/p' log)
expect "stat: every fault is counted" 1 $((count >= faults))
expect "stat: the report has all threads' counts" "$count" "$(counted perf)"
[ -z "$reader" ] || expect "stat: $reader reads it" "$count" "$(counted "$reader")"

finish
