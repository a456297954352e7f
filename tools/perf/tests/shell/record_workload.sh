#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record, stat and trace start and end their workload

# The workloads are scripts for another shell, and await calls functions by name.
# shellcheck disable=SC2016,SC2317

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

env --default-signal true 2> /dev/null || skip "env cannot set signal dispositions"

base=(perf record -B --no-bpf-event -e page-faults:u -c 1)
record=("${base[@]}" -o data)
stat=(perf stat -e page-faults:u -o counts)
trace=(perf trace -e getppid -o calls)

"${record[@]}" true 2> log || skip "cannot record"
"${trace[@]}" true 2> log || trace=()

# A command that is sampled under a name of its own.
ln -s "$(type -P true)" marker

marked() {
	perf script -i data -F comm 2> /dev/null | grep -q marker && echo yes
}

# state_under COMMAND...: what a process that the command runs has inherited.
state_under() {
	env --default-signal --ignore-signal=INT,HUP --block-signal=CHLD,URG "$@" \
		grep -rsoE '^(Sig(Blk|Ign).*|Max .*|pos:)' /proc/self/{status,limits,fdinfo} \
		7< /dev/null <&-
}

test_state() {
	state_under > want
	state_under "${record[@]}" > got 2> log
	expect "record passes on its own state" "" "$(diff want got)"
	state_under "${stat[@]}" > got 2> log
	expect "stat passes on its own state" "" "$(diff want got)"
	if [ ${#trace[@]} != 0 ]; then
		state_under "${trace[@]}" > got 2> log
		expect "trace passes on its own state" "" "$(diff want got)"
	fi
}

test_status() {
	local died=$((128 + $(kill -l USR2)))

	"${record[@]}" sh -c 'exit 3' 2> log
	expect "record exits like the workload" 3 $?
	("${record[@]}" sh -c 'kill -USR2 $$'; exit $?) 2> log
	expect "record dies like the workload" "$died" $?
	"${stat[@]}" -D 500 sh -c 'exit 3' 2> log
	expect "stat exits like a workload that is quick to end" 3 $?
	env --ignore-signal=CHLD "${stat[@]}" --pre true sh -c 'exit 3' 2> log
	expect "stat gets the statuses with SIGCHLD ignored" 3 $?

	env --block-signal=USR1 "${record[@]}" ./missing 2> log
	expect "record fails if exec does" 255 $?
	expect_line "record says why, and needs no signal for it" 'missing.*No such file' log
	"${stat[@]}" ./missing 2> log
	expect "stat fails if exec does" 1 $?
	expect_line "stat says why" 'No such file' log
}

test_setup_errors() {
	"${record[@]}" --threads --affinity=cpu touch ran 2> log
	expect "options that exclude each other" 234 $?

	"${record[@]}" -j any,u touch ran 2> log
	expect "an event that cannot be opened" 255 $?

	# No room for the stack of a thread
	(ulimit -s 8000000 -v 4000000 && "${record[@]}" --threads touch ran; exit $?) 2> log
	expect "threads that cannot start" 255 $?

	expect "the workload did not run after an error" "" "$(ls ran 2> /dev/null)"
	rm -f ran
}

# Each of these leaves perf time to end the session by mistake.
stop='(until grep -q "^State:.T" /proc/$$/status; do sleep 0.1; done; sleep 0.3; kill -CONT $$) &
	kill -STOP $$'
usr1='kill -USR1 $PPID; sleep 0.3'
other='kill $OTHER; sleep 0.3'

# survives SCRIPT COMMAND...: the command has a child other than its workload.
survives() {
	local script=$1

	shift
	bash -c 'sleep 60 & OTHER=$! exec "$@"' - \
		"$@" sh -c "$script; ./marker; kill \$OTHER; exit 3" > log 2>&1
}

test_disturbances() {
	local name

	for name in stop usr1 other; do
		survives "${!name}" "${record[@]}"
		expect "$name: record has the status" 3 $?
		expect "$name: record has the later samples" yes "$(marked)"
	done

	survives "$usr1; $stop; $other" "${stat[@]}"
	expect "stat has the status" 3 $?
	survives "$other; touch late" "${stat[@]}" --timeout 100000
	expect "stat --timeout waits for the workload" late "$(ls late)"

	if [ ${#trace[@]} != 0 ]; then
		survives "$usr1; $stop; $other; cd ." perf trace -e chdir -o calls
		expect_line "trace has the later calls" chdir calls
	fi

	(timeout -s KILL 60 "${record[@]}" sh -c 'kill $PPID; kill -STOP $$'; exit $?) 2> log
	expect "record ends a workload that is stopped" 143 $?
	timeout -s KILL 60 "${stat[@]}" --timeout 1000 sh -c 'kill -STOP $$' 2> log
	expect "stat --timeout ends a workload that is stopped" 143 $?
}

test_first_instruction() {
	local entry

	"${record[@]}" -d ./marker 2> log
	# The first instruction faults in the page that holds it.
	entry=$(perf script -i data -F ip,addr 2> /dev/null |
		awk 'NR == 1 { print $1 == $2 }')
	expect "the first instruction is sampled" 1 "$entry"
}

# in_state PID LETTERS. Starts no process, which would slow down the one polled.
in_state() {
	local fields

	read -r fields 2> /dev/null < "/proc/$1/stat" && [[ ${fields##*) } == [$2]* ]]
}

has_corked_child() {
	in_state "$pid" S &&
		[ -n "$(find "/proc/$pid/fd" -lname '*perf_event*' 2> /dev/null)" ] &&
		child=$(pgrep -x -P "$pid" perf-exec)
}

# hold COMMAND...: start perf, in a process group of its own, and stall it after
# it has opened its events by making it write to a pipe that is full.
hold() {
	rm -f pipe ran
	mkfifo pipe
	exec 8<> pipe
	dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2> /dev/null
	set -m
	env --default-signal "$@" touch ran > pipe 2> log 8<&- &
	pid=$!
	set +m
	await has_corked_child
}

# Let perf go on, and wait until it and its child are gone.
release() {
	exec 9< pipe 8<&-
	cat <&9 > /dev/null
	exec 9<&-
	wait "$pid"
	status=$?
	await has_ended "$child"
	ran=$(ls ran 2> /dev/null)
} 2> /dev/null

has_ended() {
	! in_state "$1" RSDTt
}

# test_setup NAME ERROR_STATUS COMMAND...
test_setup() {
	local name=$1 error=$2

	shift 2
	hold "$@"
	expect "$name: the workload waits" "" "$(ls ran 2> /dev/null)"
	release
	expect "$name: and then runs" "0 ran" "$status $ran"

	hold "$@"
	kill -INT -- "-$pid"
	release
	expect "$name: Ctrl-C does not start the workload" "130 " "$status $ran"

	hold "$@"
	kill -KILL "$child"
	await has_ended "$child"
	release
	expect "$name: a killed workload is an error" "$error " "$status $ran"
	expect_line "$name: with a message" 'killed before it started' log

	hold "$@"
	kill -KILL "$pid"
	release
	expect "$name: the workload does not outlive perf" "137 " "$status $ran"
}

test_state
test_status
test_setup_errors
test_disturbances
test_first_instruction
test_setup record 255 "${base[@]}" -o -
test_setup stat 1 perf stat -e page-faults:u record -o -
finish
