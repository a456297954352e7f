#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A recording survives a hangup, SIGKILL and a full disk

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

"$PERF_WORKLOADS" test --list-workloads | grep -qx on_signal || skip "no on_signal workload"
perf record -o data -e syscalls:sys_enter_madvise true 2> log || skip "cannot trace system calls"

mkfifo out ctl ack
exec 3<> out 4<> ctl 5<> ack
"$PERF_WORKLOADS" test -w on_signal 100 > out &
read -r pid <&3
record=(perf record -B --no-bpf-event -o data -c 1 -p "$pid" --control "fifo:ctl,ack")

ping() {
	echo ping >&4 && head -n 1 <&5 > /dev/null
}

# start COMMAND...: return once it has written the samples of one poke.
start() {
	rm -f data
	"$@" 2> log &
	recorder=$!
	ping
	kill -USR1 "$pid" && read -r _ <&3
	ping
	ping
}

# end SIGNAL
end() {
	kill "-$1" "$recorder"
	wait "$recorder" 2> /dev/null
}

faults() {
	perf script -i data -F ip,sym 2> said | grep -c on_signal_faults
}

start env --default-signal=HUP "${record[@]}" -e page-faults:u
end HUP
expect "SIGHUP: the samples" 100 "$(faults)"
expect "SIGHUP: the file is complete" "" "$(cat said)"

start env --ignore-signal=HUP "${record[@]}" -e page-faults:u
kill -HUP "$recorder"
kill -USR1 "$pid" && read -r _ <&3
end TERM
expect "an ignored SIGHUP ends nothing" 200 "$(faults)"

for options in "" -z; do
	start "${record[@]}" $options -e page-faults:u
	end KILL
	expect "SIGKILL $options: the samples" 100 "$(faults)"
	expect_line "SIGKILL $options: perf says so" 'ends early' said
done

start "${record[@]}" -e syscalls:sys_enter_madvise
end KILL
expect "SIGKILL: tracepoints" 100 "$(perf script -i data 2> said | grep -c 'behavior: 0x0*4')"

# As after a write that has found room for only a part of a record.
truncate -s -13 data
perf report -i data --stdio > table 2> said
expect "a cut record: perf report works" 0 $?
expect_line "a cut record: and has samples" '^# Samples: [1-9]' table

mkdir small
if mount -t tmpfs -o size=128k tmpfs small 2> log; then
	perf record -N -m 4 -o small/data -e page-faults:u -c 1 -- \
		"$PERF_WORKLOADS" test -w on_signal 20000 now > /dev/null 2> log
	cp small/data data
	umount small
	expect_line "a full disk: perf record says so" 'No space left' log
	expect "a full disk: the samples" 1 $(($(faults) > 100))
	expect_line "a full disk: perf script says so" 'ends early' said
fi

finish
