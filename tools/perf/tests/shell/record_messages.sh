#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record messages

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

record=(perf record -N --no-bpf-event -o data)

test_success() {
	"${record[@]}" -e cpu-clock:u true 2> log || skip "cannot record"
	expect_no_line "a good recording has no error and no loss" 'ERROR|[Ll]ost' log

	perf stat record -o data -e task-clock:u true > log 2>&1
	expect_no_line "perf stat record has no error" ERROR log
}

# The workload overruns a buffer of one page while perf is stopped.
test_lost() {
	# shellcheck disable=SC2016
	local flood='kill -STOP $PPID; printf -v x "%8000000s" ""; kill -CONT $PPID'
	local lost

	"${record[@]}" -m 1 -e page-faults:u -c 1 -- bash -c "$flood" 2> log
	expect_line "a line has the loss and a remedy" 'Lost [1-9][0-9]* samples.*-m' log
	tail -n 1 log > last
	expect_line "the closing line keeps its form" \
		'^\[ perf record: Captured and wrote [0-9.]+ MB data( \([0-9]+ samples\))? ]$' last

	"${record[@]}" -m 1 -e page-faults:u,minor-faults:u -c 1 -- bash -c "$flood" 2> log
	lost=$(perf report -i data --stats 2> /dev/null |
		awk '/stats:/ { n++ } n > 1 && /LOST_SAMPLES/ { sum += $3 } END { print sum }')
	expect_line "the loss is that of all events" "record: Lost $lost samples" log
}

test_memlock() {
	local page_kb pages=1 allowed

	if [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -lt 0 ]; then
		echo "Not tested: locked memory is not limited"
		return
	fi
	page_kb=$(($(getconf PAGESIZE) / 1024))
	allowed=$(cat /proc/sys/kernel/perf_event_mlock_kb)
	while [ $(((2 * pages + 1) * page_kb)) -le "$allowed" ]; do
		pages=$((2 * pages))
	done

	# By default a session takes more than half of what a user may lock.
	(
		ulimit -l 0
		without ipc_lock "${record[@]}" -e cpu-clock:u -- \
			perf record -N --no-bpf-event -o inner -e cpu-clock:u true
	) 2> log
	expect_line "the locked memory error has the size" \
		"current value: $pages,0.* $(((pages + 1) * page_kb)) kB" log
}

# No event of a guest has the call stacks of the host.
test_no_lbr() {
	"${record[@]}" -e cpu-clock:uG --call-graph lbr true 2> log
	expect "an event without LBR is an error" 255 $?
	expect_line "the error names the event" "event 'cpu-clock:uG'" log
	expect_line "the error names the cause" 'LBR call graphs need' log
}

test_success
test_lost
test_memlock
test_no_lbr
finish
