#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf top shows each sample, and under its name

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

event=syscalls:sys_enter_chdir
perf stat -o counts -e $event true 2> log || skip "cannot count system calls"
mkfifo go keys

start_top() {
	rm -f screen
	stdbuf -oL perf top --stdio -n -c 1 -e $event "$@" <> keys > screen 2> log &
	top=$!
	await grep -qs PerfTop screen
}

rows() {
	grep -cE '100\.00% +1 ' screen
}

# shellcheck disable=SC2317 # await calls it
shown_or_overdue() {
	[ "$(rows)" = "$1" ] || [ "$(grep -c PerfTop screen)" -gt "$overdue" ]
}

sh -c 'while read -r line; do cd /; done' <> go &
pid=$!
start_top -d 1 -z -s comm -p $pid
for round in 1 2 3 4 5; do
	echo > go
	overdue=$(($(grep -c PerfTop screen) + 20))
	await shown_or_overdue $round
	[ "$(rows)" = $round ] || break
done
expect "samples that no event follows" 5 "$(rows)"
kill -INT "$top"
wait "$top"
expect "perf top ends" 0 $?
{ kill $pid; wait; } 2> /dev/null

# shellcheck disable=SC2317
refreshed() {
	printf z >&3
	"$@"
}

# shellcheck disable=SC2317
has_ended() {
	! kill -0 "$top" 2> /dev/null
}

# A program gets its name on CPU 1, and its samples on CPU 0, whose ring is read first.
if taskset -c 0 taskset -c 1 perf stat -a -o counts -e $event true 2> log; then
	ln -s "$(command -v sh)" hopper
	# Late samples are dropped after one delay, so make it long and refresh with a key.
	exec 3<> keys
	start_top -d 1000 -s comm,pid -a
	kill -STOP "$top"
	# shellcheck disable=SC2016
	pid=$(taskset -c 1 ./hopper -c 'taskset -pc 0 $$ > /dev/null
		for i in $(seq 4000); do cd /; done; echo $$')
	kill -CONT "$top"
	await refreshed grep -q " $pid:" screen
	expect "samples whose name is in another ring" hopper \
		"$(grep " $pid:" screen | awk '{ print $3 }' | sort -u)"
	kill -INT "$top"
	await refreshed has_ended
fi

finish
