#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The packages of "make deb", installed with dpkg into a fresh Debian, and booted.

# shellcheck source=tests/debian.sh
. "$(dirname "$0")/debian.sh"

as_user() {
	setpriv --reuid user --regid user --clear-groups env -C /home/user HOME=/home/user "$@"
}

main_job() {
	local job=(perf record -g lbr -F 499 -- sh -c 'sqlite3 <work.sql >/dev/null')

	[[ $(uname -r) == *-perf-scale ]]
	grep -q ^virtio_blk /proc/modules
	cp "$top/examples/truth/work.sql" /home/user/
	# Debian lets no user profile until root allows it, with the new ABI as little as without.
	exits 255 as_user "${job[@]}"
	grep -q perf_event_paranoid err
	sysctl -q kernel.perf_event_paranoid=2
	exits 0 as_user "${job[@]}"
	exits 0 as_user perf report --stdio --no-children --sort symbol --call-graph graph,3,callee
	grep -A 8 '\] sqlite3VdbeExec' out | grep -q sqlite3_step
	exits 0 as_user perf record -o off.data --off-cpu -g lbr -F 499 sleep 1
	as_user perf script -i off.data | grep -q 'sleep-clock'

	exits 0 as_user perf archive
	tar -tf /home/user/perf.data.tar.bz2 | grep -q libsqlite3
	exits 0 as_user perf annotate --stdio sqlite3VdbeExec
	grep -qE '[0-9]\.[0-9]+ +: +[0-9a-f]+: +mov' out
	exits 0 as_user perf script report stackcollapse
	grep -q 'sqlite3_step;sqlite3VdbeExec' out
	perf list --raw-dump | grep -q 'br_inst_retired\.near_call'
	python3 -c 'import perf'
	grep -q 'lbr+dwarf' /usr/share/man/man1/perf-record.1
	test -f /usr/lib/libperf-jvmti.so
}

test_a_user_profiles_on_our_kernel() {
	boot patched main_job --distro
}

cross_read() {
	local perfs=(/usr/bin/perf /tmp/stock/usr/bin/perf) perf
	local dd='dd if=/dev/zero of=/dev/null count=100 status=none'

	dpkg -x "$debian"/deb/stock/*.deb /tmp/stock
	for perf in "${perfs[@]}"; do
		"$perf" record -N -o writes -e syscalls:sys_enter_write -- sh -c "$dd & $dd; wait"
		"$perf" record -N -o lbr -e cycles:u -c 1000003 --call-graph lbr -- perf test -w brstack 99999
		"${perfs[0]}" script -i writes -F comm,tid,time,event,ip >ours
		same "$(grep -c '^ *dd .*sys_enter_write' ours)" 200
		"${perfs[1]}" script -i writes -F comm,tid,time,event,ip | cmp - ours
		# Ours names a function without a symbol by its address.
		"${perfs[0]}" script -i lbr -G -F comm,tid,time,ip,sym | sed 's/ 0x.*/ [unknown]/' >ours
		grep -q brstack_ ours
		"${perfs[1]}" script -i lbr -G -F comm,tid,time,ip,sym | cmp - ours
	done
}

test_each_perf_runs_on_each_kernel_and_reads_the_other() {
	on_both cross_read
}

go_back() {
	local release

	release=$(uname -r)
	[[ $release == *+deb* ]]
	# Here the tests of our fixes could crash the machine.
	exits 0 perf-scale-check --only output -o report
	grep -q '^none: this kernel lacks the series' report
	grep -q '^0 passed' report
	grep -A 1 -e '^-- bench_output' report | grep -q $'\tns\t'

	exits 0 apt-get -y purge 'linux-*perf-scale*'
	same "$(dpkg --audit; find /boot /etc /usr /var/lib -name '*perf-scale*' -o -name perf-core)" ''
	same "$(echo /boot/initrd* /boot/vmlinuz*)" "/boot/initrd.img-$release /boot/vmlinuz-$release"
	dpkg -i /root/linux-perf_*.deb
	perf --version | grep ' 6\.1\.'
	perf record -N -o writes -e syscalls:sys_enter_write -- dd if=/dev/zero of=/dev/null count=7 status=none
	same "$(perf script -i writes | wc -l)" 7
}

test_removal_leaves_the_distribution_kernel() {
	boot stock go_back
}

# A small one that was saved on another system. It has an option that would rename the
# packages, and as modules the users of perf that a server has.
test_a_kernel_is_built_from_the_users_configuration() {
	local module

	printf 'CONFIG_%s=y\n' 64BIT SMP MODULES LOCALVERSION_AUTO KERNEL_LZ4 HZ_300 PCI FTRACE \
		ENABLE_DEFAULT_TRACERS HIGH_RES_TIMERS VIRTUALIZATION >wanted
	printf 'CONFIG_%s=m\n' KVM{,_INTEL,_AMD} PERF_EVENTS_{INTEL_{UNCORE,RAPL,CSTATE},AMD_{POWER,UNCORE}} \
		DWC_PCIE_PMU >>wanted
	make -s -C "$top/build/linux" O="$PWD/obj" KCONFIG_ALLCONFIG="$PWD/wanted" allnoconfig
	sed 's/$/\r/' obj/.config | gzip >"my config's.gz"
	"$top/scripts/deb" --config "my config's.gz" --out "$debian/small" kernel >out
	[[ $(<out) == */linux-image-7.3.+([0-9])-perf-scale_*.deb ]]
	dpkg -x "$(<out)" root
	grep -x CONFIG_HZ=300 root/boot/config-*
	find root/boot -name "vmlinuz-*-perf-scale" -size +1M | grep .
	for module in kvm-intel kvm-amd intel-uncore rapl; do
		find root -name "$module.ko" | grep .
	done
}

check_machine() {
	exits 0 perf-scale-check -o "$out/report" || { grep -v '^ok' "$out/report" && false; }
	same "$(dmesg | sed -n '/is now offline/p')" ''
}

test_the_hardware_check_passes_with_skid() {
	boot patched check_machine --distro --skid 40
	grep -q '^ok x86_lbr_callstack' report
	same "$(grep -c '^-- bench_' report)" 7
	tail -n 1 report
}

run_cases
