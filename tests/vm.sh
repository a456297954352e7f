#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The promises of scripts/vm. The arguments choose the kernel.
# shellcheck disable=SC2016 # the guest expands these

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"
vm=("$top/scripts/vm" "$@" --timeout 300)

# Copy the input, but after its first byte only once the guest has had time to stop.
late_reader() {
	dd bs=1 count=1 status=none
	sleep "${1:-4}"
	cat
}

# Its input never ends, and it leaves behind a process that holds its output, one
# that writes for ever, and a filter with output still to come.
test_arguments_output_and_status_pass_through() {
	local words=('two words' "it's" '"$(false)"' '' $'line\nbreak' '*' "\\")

	mkdir "a 'dir', too"
	cd "a 'dir', too"
	exits 7 "${vm[@]}" -- bash -c 'kill -KILL -1 2>/dev/null; echo oh >/dev/stderr
		exec > >(cat); printf "[%s]" "$PWD" "$(id -u)" "$@"
		setsid sleep 1000 & yes >&2 & exit 7' sh "${words[@]}" < <(yes)
	same "$(<out)" "$(printf '[%s]' "$PWD" 0 "${words[@]}")"
	same "$(head -n 1 err)" oh
}

test_files_streams_and_machine() {
	head -c 300000 /dev/urandom >input
	mkfifo errors
	late_reader <errors >err &
	{ head -c 1000 input && timeout 300 sh -c 'until [ -s "o, o/copy" ]; do sleep .2; done' &&
		tail -c +1001 input; } |
		"${vm[@]}" --cpus 4 --online 3 --nodes 2 --mem 1g --append 'a=1 b=2' --out 'o, o' -- sh -ec '
			cat >"o, o/copy"
			{
				touch here || touch /etc/here || echo read-only; touch /tmp/here
				echo $(nproc) $(cat /sys/devices/system/cpu/possible) $(stat -fc %T /tmp)
				grep -q "a=1 b=2" /proc/cmdline; test -d /sys/devices/system/node/node1
				test -d /sys/kernel/tracing/events; test -d /sys/kernel/debug/failslab
				cat /sys/bus/event_source/devices/cpu/caps/pmu_name; command -v perf
			} >"o, o/machine" 2>/dev/null
			cat "o, o/copy" >&2 & cat "o, o/copy"; wait' 2>errors | late_reader >out
	same "${PIPESTATUS[1]}" 0
	wait $!
	cmp input 'o, o/copy'
	cmp input out
	cmp input err
	same "$(head -n 3 'o, o/machine')" $'read-only\n3 0-3 tmpfs\nskylake'
	[[ $(tail -n 1 'o, o/machine') == "$top"/build/*bin/perf ]]
}

test_terminal_loopback_and_crashing_programs() {
	cc -static -x c -o BUG - <<'END'
int main(int argc, char **argv)
{
	if (argc == 1)
		__builtin_trap();
	return *(volatile int *)(argc == 2 ? 0 : 1UL << 63);
}
END
	cat >job <<'END'
[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && echo "terminal $(stty size </dev/tty)"
read -r line; echo "read $line"
cp BUG '/tmp/Oops: a'
./BUG; '/tmp/Oops: a' segfault; ./BUG general protection
echo "crashes $(dmesg | grep -cE 'traps: BUG|Oops: a.*segfault')"
perl -MIO::Socket::INET -e '$server = IO::Socket::INET->new(Listen => 1, LocalAddr => "localhost");
	IO::Socket::INET->new("localhost:" . $server->sockport)->print("over TCP\n");
	print $server->accept->getline'
seq -s ' ' 40000
exit 3
END
	mkfifo keys
	exec 3<>keys
	echo typed >&3
	SHELL=/bin/bash script -qec "stty rows 33 cols 77; stty -g >before; ${vm[*]@Q} -- sh job
		echo \$? >status; stty -g >after" /dev/null <keys |
		{ sed -u '/^over TCP/q' && late_reader; } | tr -d '\r' >out
	same "$(<status)" 3
	same "$(grep -E '^(terminal|read|crashes|over) ' out)" $'terminal 33 77\nread typed\ncrashes 3\nover TCP'
	tail -n 1 out | cmp - <(seq -s ' ' 40000)
	cmp before after
}

# shown TEXT: wait until the background job has put it on the screen.
shown() {
	until grep -qs "$1" screen; do
		kill -0 $!
		sleep 1
	done
}

test_the_tui_of_perf_report_takes_keys() {
	local job='cd /tmp && perf record -qN -e cycles:u -F 99 perf test -w noploop 1 && perf report'

	mkfifo keys
	exec 3<>keys
	TERM=xterm SHELL=/bin/bash script -qfec "stty rows 40 cols 100; ${vm[*]@Q} -- sh -c '$job'" \
		/dev/null <keys >screen &
	shown 'noploop'
	printf '?' >&3
	shown 'Zoom into'
	# One for the help, and one for the report.
	printf qq >&3
	wait $!
}

# The second stores ring 3's branches through a debug store that is not mapped.
test_kernel_warning_and_bad_debug_store_are_reported() {
	exits 125 "${vm[@]}" --cpus 1 -- perl -e 'system "echo WARNING: a made-up one >/dev/kmsg";
		open M, ">/dev/cpu/0/msr" or die;
		for ([0x600, 0x1000], [0x1d9, 0x2c0], [0x1d9, 0]) {
			sysseek M, $$_[0], 0; syswrite M, pack("Q", $$_[1]) or die }' < <(:)
	grep -q 'WARNING: a made-up one' err
	grep -q 'x86-pmu: .* unmapped' err
}

test_failed_boot_is_reported() {
	exits 125 "${vm[@]}" --append rdinit=/missing -- true < <(yes)
	grep -q 'Kernel panic' err
}

# The other guests have none of this but the cgroup events.
test_distro_guest_and_cgroup_events() {
	exits 0 "${vm[@]}" --distro --cpus 1 -- sh -ec '
		cd /proc/sys/kernel
		echo $(cat nmi_watchdog perf_cpu_time_max_percent perf_event_paranoid)
		grep -c -w nokaslr /proc/cmdline || grep -w _text /proc/kallsyms
		cd /sys/fs/cgroup; mkdir new; echo 0 >new/cpuset.mems; echo $$ >new/cgroup.procs
		perf stat -x " " -o /dev/stdout -a -e instructions -G new true'
	same "$(head -n 1 out)" '1 25 2'
	grep -qE '^ffffffff[0-9a-f]+ T _text' out
	grep -qE '^[1-9][0-9]* +instructions new' out
}

# Also the default command, and the order of two streams that go to one place.
test_reader_leaves_early() {
	echo 'cat /sys/bus/event_source/devices/cpu/caps/pmu_name
		for n in 1 3; do echo $n >&2; echo $((n + 1)); done; trap "" PIPE; yes; sleep 1000' |
		"${vm[@]}" --pmu sapphirerapids --icount 2>&1 | head -n 5 >out
	same "${PIPESTATUS[1]}" 141
	same "$(xargs <out)" 'sapphire_rapids 1 2 3 4'
}

test_debugger_stops_in_source_and_crash_is_reported() {
	local status=0

	"${vm[@]}" --gdb --pmu none -- sh -c 'test -d /sys/bus/event_source/devices/cpu ||
		echo c >/proc/sysrq-trigger' >out 2>err &
	timeout 60 sh -c 'until grep -qs "^gdb " err; do kill -0 $0 && sleep .2 || exit; done' $!
	eval "timeout 300 $(grep '^gdb ' err) -batch -ex 'break perf_event_init' -ex continue -ex detach" >session 2>&1
	wait $! || status=$?
	grep -qE 'Breakpoint 1, perf_event_init \(\) at .*:[0-9]+' session
	grep -qP '^\d+\t(?!in )' session
	same $status 125
	grep -q 'Kernel panic.*sysrq' err
}

# Nobody reads the pipe, and it is full.
test_hang_times_out_and_leaves_nothing() {
	local status=0

	mkfifo full
	exec 3<>full
	dd if=/dev/zero of=full oflag=nonblock bs=4096 2>/dev/null || :
	timeout -s KILL 100 "${vm[@]}" --timeout 1 --append "marker=$$" -- sleep 1000 >full 2>full ||
		status=$?
	same $status 124
	exits 1 pgrep -f "marker=$$"
}

# A stand-in for QEMU overfills the pipe, and then rings the relay's alarm.
test_stalled_reader_times_out() {
	local guest='open $port[$_], ">&=", 100 + $_ and syswrite $port[$_], "h" for 0 .. 2;
		syswrite $port[1], pack("SSa30000", 30000, 0, "") for 1 .. 3;
		kill ALRM => getppid; sleep 1000'
	local relay=(timeout -s KILL 100 "$top/build/bin/relay-host" none 0 perl -e "$guest")

	"${relay[@]}" | late_reader 2 >late &
	mkfifo unread
	exec 3<>unread
	exits 124 sh -c '"$@" >unread' sh "${relay[@]}"
	wait $!
	same "$(wc -c <late)" 90000
	exits 125 sh -c '"$@" >/dev/full' sh "${relay[@]}"
	grep -q 'standard output: No space' errors
}

test_killed_runner_leaves_nothing() {
	TMPDIR=$PWD "${vm[@]}" --append "marker=$$" -- sleep 1000 &
	timeout 120 sh -c 'until pgrep -f "^[^ ]*qemu-system.*$0"; do sleep .2; done' "marker=$$"
	kill -KILL $!
	timeout 20 sh -c 'while pgrep -f "^[^ ]*(qemu-system|relay-host).*$0"; do sleep .2; done' "marker=$$"
} >/dev/null 2>&1

# One CPU maps RAM over the BIOS and back, while the other reads a device's features.
test_devices_stay_in_place_while_the_memory_map_changes() {
	local remap='import os, random
bridge = os.open("/sys/bus/pci/devices/0000:00:00.0/config", os.O_RDWR)
while os.pwrite(bridge, bytes([random.getrandbits(8) & 0x33]), 0x5e): pass'
	local count_values='import mmap, os
bar = mmap.mmap(os.open("/sys/bus/virtio/devices/virtio0/../resource4", os.O_RDWR), 4096)
words = memoryview(bar).cast("I")
print(len({words[1] for _ in range(500000)}))'

	exits 0 "${vm[@]}" -- sh -c 'taskset -c 0 /usr/bin/python3 -c "$0" &
		taskset -c 1 /usr/bin/python3 -c "$1" && kill $!' "$remap" "$count_values"
	same "$(<out)" 1
}

test_bad_options_are_refused() {
	local options

	for options in '--cpus 0' '--cpus 256' '--cpus two' '--online 3' '--mem 1X' '--mem 1M' \
		'--pmu zen' '--timeout -1' '--out' 'true'; do
		# shellcheck disable=SC2086
		exits 2 "${vm[@]}" $options
		grep -qe "${options%% *}" err
	done
}

run_cases
