#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each sample of perf record has its name and symbol (exclusive)
# shellcheck disable=SC2016 # the commands of perf expand their own arguments

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

"$PERF_WORKLOADS" test --list-workloads | grep -qx on_signal || skip "no on_signal workload"
# If perf ends two rounds while a CPU is held up in a record, that one comes out of order.
# So it shares a CPU with its command.
record=(taskset -c 0 perf record -B --no-bpf-event -o data -e page-faults:u -c 1)
"${record[@]}" -a true 2> log || skip "cannot record all CPUs"

# The reader may be another perf, to show that it needs nothing new.
reader=${PERF_TEST_READER:-perf}
ln -s "$(command -v "$PERF_WORKLOADS")" target
work="./target test -w on_signal"
mkfifo out ctl ack go
exec 3<> out 4<> ctl 5<> ack 6<> go

start() {
	$work 50 "$@" > out &
	read -r pid <&3
}

stop() {
	{ kill "$pid"; wait; } 2> /dev/null
}

poke='kill -USR1 $0; read -r line < out'

tell() {
	echo "$1" >&4 && head -n 1 <&5 > /dev/null
}

# named NAME [FILE]: the faults of the last poke are there, with both.
named() {
	expect "$1" 50 "$("$reader" script -i "${2:-data}" -F comm,pid,ip,sym 2> log |
		grep -c "^ *target  *$pid .* on_signal_faults")"
	expect_no_line "$1: in order" 'out of order' log
}

start
for options in -a "-p $pid" "-a -z" "-a --aio" "-a -d" "-a --threads" "-a --synth=all"; do
	rm -rf data
	# shellcheck disable=SC2086
	"${record[@]}" $options -- sh -c "$poke" "$pid" 2> log
	named "an older process, $options"
done
"${record[@]}" -a -o - -- sh -c "$poke" "$pid" 2> log > piped
named "an older process, through a pipe" piped

mentions() {
	"${record[@]}" "$@" true 2> log
	perf script -i data --show-task-events --show-mmap-events 2> log | grep -c " $pid/$pid"
}

expect "a process without samples is left out" 0 "$(mentions -a)"
expect "but not with --synth" 1 $(($(mentions -a --synth=all) > 0))

"${record[@]}" -a -- sh -c "kill -STOP \$PPID; $poke; kill \$0; sleep 1; kill -CONT \$PPID" \
	"$pid" 2> log
named "a process that exits before perf can look"
wait

start leaderless
await grep -q '^State:.Z' "/proc/$pid/status"
for options in "-p $pid" -a "-a --synth=all"; do
	# shellcheck disable=SC2086
	"${record[@]}" $options -- sh -c "$poke" "$pid" 2> log
	named "no first thread, $options"
done
stop

start crowded 20000
"${record[@]}" --proc-map-timeout 1 -p "$pid" -- sh -c "$poke" "$pid" 2> log
named "many data mappings"
stop

# The command of perf has started the target.
finish_command() {
	tell ping
	sh -c "$poke" "$pid"
	tell ping
	stop
}

"${record[@]}" -m 16 --control fifo:ctl,ack -- \
	sh -c "kill -STOP \$PPID; $work 5000 now; exec $work 50" > out 2> log &
read -r pid <&3
kill -CONT $!
tell ping
finish_command
expect_line "the ring was full" LOST <(perf report -i data --stats 2>&1)
named "a program that starts while the ring is full"

# Wait for the command, whose own exec would otherwise enable the events again.
"${record[@]}" -D -1 --control fifo:ctl,ack -- \
	sh -c "echo; read -r line < go; exec $work 50" > out 2> log &
read -r _ <&3
tell enable
tell disable
echo >&6
read -r pid <&3
tell enable
finish_command
named "a program that starts in a pause"

rm -f data*
"${record[@]}" --switch-output --control fifo:ctl,ack -- sh -c "$work 50; true" > out 2> log &
read -r pid <&3
tell ping
kill -USR2 $!
await grep -q Dump log
finish_command
files=(data.*)
named "a command's child in the second file" "${files[-1]}"

if unshare --pid --fork --mount-proc true 2> log; then
	start
	unshare --pid --fork --mount-proc "${record[@]}" -a -- \
		sh -c 'echo > out; read -r line < go' 2> log &
	read -r _ <&3
	sh -c "$poke" "$pid"
	echo >&6
	wait $!
	stop
	perf script -i data -F comm > names 2> log
	expect "outside the pid namespace" 1 $(($(grep -cF '[outside]' names) >= 50))
	expect_no_line "nobody there is idle, or has a real name" 'swapper|target' names
fi

# Short programs, and a reader that is stopped half of the time.
"${record[@]:3}" -m 16 -- sh -c 'for i in $(seq 12); do
	kill -STOP $PPID; for j in 1 2 3 4 5 6 7 8; do env true & done
	$0 3000 now & sleep 0.2; kill -CONT $PPID; wait; done' "$work" 2> log
read -r all bad < <("$reader" script -i data -F comm,ip,dso 2> log |
	awk '/^ *:|\[unknown\]/ { bad++ } END { print NR, bad + 0 }')
expect "under churn, $bad of $all samples lack a name or a mapping" 1 $((bad * 1000 <= all))

finish
