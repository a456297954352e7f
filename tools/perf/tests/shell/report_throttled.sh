#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf report says how much throttling has taken away (exclusive)

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

sysctl=/proc/sys/kernel
[ -w $sysctl/perf_event_max_sample_rate ] || skip "cannot set the sample rate"
old=("$(< $sysctl/perf_event_max_sample_rate)" "$(< $sysctl/perf_cpu_time_max_percent)")

# The rate can be written only while the kernel may adjust it.
set_rate() {
	echo 25 > $sysctl/perf_cpu_time_max_percent
	echo "$1" > $sysctl/perf_event_max_sample_rate
	echo "$2" > $sysctl/perf_cpu_time_max_percent
}
trap 'set_rate "${old[@]}"; cleanup' EXIT

work=(awk 'BEGIN { for (i = 0; i < 300000; i++) sum += i }')
perf stat -x, -o counts -e instructions:u "${work[@]}" 2> log
count=$(awk -F, '/instructions/ { print $1 + 0 }' counts)
[ "${count:-0}" -gt 0 ] || skip "cannot count instructions"

# told PERIOD: the percentage that perf report calls missing
told() {
	perf record -B -o data -e instructions:u -c "$1" "${work[@]}" 2> log
	perf report -i data --stdio 2>&1 | sed -n 's/.*throttled.*about \([0-9]*\)%.*/\1/p'
}

set_rate 100000 0
expect "no word without throttling" "" "$(told 10000019)"

set_rate 1 0
said=$(told 1009)
truth=$((100 - 100 * 1009 * $(perf script -i data -F period 2> log | wc -l) / count))
expect "most is missing ($truth%)" 1 $((truth > 50))
expect "and perf says about as much (${said:=0}%)" 1 $((said > truth / 2 && said <= 100))

perf record -N -o data -e instructions:u -c 1009 --no-buildid-mmap "${work[@]}" 2> log
expect_line "perf record says so too" 'throttled.*about [0-9]+%' log

finish
