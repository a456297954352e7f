#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What is meant for real hardware: perf-scale-check, in a guest with skid, and what
# "scripts/vm --kvm" refuses. The arguments choose the kernel.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"
vm=("$top/scripts/vm" "$@" --timeout 900)

settings() {
	grep -rs . /proc/sys/kernel/{perf_*,nmi_watchdog} /sys/devices/system/cpu/online \
		/sys/kernel/debug/fail{slab,_page_alloc}
}

offlines() {
	dmesg | grep -c 'is now offline' || :
}

use_the_check() {
	local before

	before=$(settings)
	hostname private-name
	exits 0 "$1" --only hotplug_group -o 'a "report"'
	grep -q '^skip hotplug_group' 'a "report"'
	grep -q '^model name: .*Skylake' 'a "report"'
	exits 1 grep -e private-name -e /tmp 'a "report"'
	exits 0 "$1" --only cgroup_nomem -o without
	grep -q '^skip cgroup_nomem' without
	same "$(offlines)" 0
	exits 2 "$1" -o without
	grep -q 'without exists' err

	exits 0 "$1" --hotplug --only hotplug_group -o hotplug
	grep -q '^1 passed, 0 failed, 0 skipped' hotplug
	exits 0 "$1" --faults --only cgroup_nomem -o faults
	grep -q '^[1-9][0-9]* passed, 0 failed, 0 skipped' faults
	exits 0 "$1" --only process_sample -o example
	exits 0 "$1" --only x86_branch_counters -o counters
	grep -q '^skip .* needs branch counters' counters
	exits 0 "$1" --only x86_lbr_branches -o skid
	grep -q '^skip x86_lbr_branches: exact .* only on an emulator' skid
	same "$(settings)" "$before"

	# The console would make scripts/vm fail on these made-up faults.
	dmesg -n 1
	exits 1 "$1" --only made_up -o oops
	grep -x 'during made_up: BUG,NULL pointer,a_function+0x1c' oops
	exits 1 grep private oops
	test ! -e ~/.debug

	"$1" --hotplug --faults --only soak -o ended 2>said &
	until (($(offlines) > 1)); do sleep .2; done
	echo '<1>watchdog: BUG: soft lockup - CPU#1 stuck for 22s! [private:7]' >/dev/kmsg
	while kill $! 2>/dev/null; do sleep .01; done
	exits 130 wait $!
	same "$(<said)" x86_soak
	grep -q '^during x86_soak: .*BUG,soft lockup' ended
	same "$(settings)" "$before"
	same "$(pgrep soak || :; find /sys/fs/cgroup -name 'perf_events_*')" ''
}

test_check_does_only_what_is_asked_and_puts_all_back() {
	"$top/scripts/deb" --out "$top/build/obj/deb" tests
	dpkg -x "$top"/build/obj/deb/*.deb package
	echo made_up >>package/usr/lib/perf-scale/tests
	install /dev/stdin package/usr/lib/perf-scale/programs/made_up <<'END'
#!/bin/sh
echo '<1>BUG: kernel NULL pointer dereference, address: 0000000000000008' >/dev/kmsg
echo '<4>CPU: 0 UID: 0 PID: 7 Comm: private' >/dev/kmsg
echo '<4>RIP: 0010:a_function+0x1c/0x90' >/dev/kmsg
mkdir ~/.debug
printf '1..1\nok 1 quiet\n'
END
	"${vm[@]}" --skid 40 --append kmemleak=off -- bash -ec "$(declare -f)
		trap 'echo \$BASH_COMMAND' ERR; set -E; cd /tmp; use_the_check \$0" "$PWD/package/usr/bin/perf-scale-check"
	exits 2 package/usr/bin/perf-scale-check --only 'no such'
	grep "contains 'no such'" err
}

obstacle() {
	exits 1 "$top/scripts/kvm-obstacle" .
	grep "$1" out
}

test_kvm_says_what_is_in_the_way() {
	mkdir -p dev proc sys/module/kvm/parameters sys/bus/event_source/devices/cpu_atom
	printf 'vendor_id\t: AuthenticAMD\n' >proc/cpuinfo
	obstacle "not Intel's"
	printf 'vendor_id\t: GenuineIntel\nflags\t\t: fpu hypervisor\n' >proc/cpuinfo
	obstacle 'has no PMU'
	sed -i 's/fpu/fpu arch_perfmon/' proc/cpuinfo
	obstacle 'no /dev/kvm'
	touch dev/kvm
	obstacle 'two kinds of core'
	rmdir sys/bus/event_source/devices/cpu_atom
	echo N >sys/module/kvm/parameters/enable_pmu
	obstacle enable_pmu=1
	echo Y >sys/module/kvm/parameters/enable_pmu
	exits 0 "$top/scripts/kvm-obstacle" .
	exits 2 "${vm[@]}" --kvm --skid 3
	grep -e '--skid cannot go with it' err
}

run_cases
