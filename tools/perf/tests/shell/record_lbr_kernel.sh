#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# LBR call stacks of samples in the kernel and of tracepoints

# shellcheck source=lib/callchain.sh
. "$(dirname "$0")"/lib/callchain.sh

[ "$(id -u)" = 0 ] || skip "needs root"

# user_part REGEX LEAF: keep the user frames of the samples whose kernel frames match.
user_part() {
	awk -v regex="$1" -v leaf="$2" '{
		kernel = user = ""
		for (i = 1; i <= NF; i++) {
			if ($i ~ /^k\// && user == "")
				kernel = kernel " " $i
			else
				user = user " " $i
		}
		if (kernel ~ regex)
			print leaf user
	}' frames > stacks
}

read_frames() {
	perf script -i data -F tid,ip,sym "$@" 2> /dev/null | fold_script > frames
}

for mode in lbr+dwarf lbr; do
	record -e cycles -c 20011 -g $mode -- "$programs/stacks_bare" pester
	read_frames
	user_part 'sys_getppid.* k/do_syscall_64 k/entry_SYSCALL_64[a-z_]*$' ask_leaf
	expect_stacks "$mode: the user function is under its system call" all \
		ask_leaf pester "$base"
	expect "$mode: each sample in the system call has the kernel's entry" \
		"$(grep -c 'sys_getppid.* k/do_syscall_64' frames)" "$(wc -l < stacks)"
done

perf report -i data --stdio > out 2> /dev/null
grep -v '\[[k.]\]' out > graphs
expect_line "perf report names kernel frames" do_syscall_64 graphs
expect_line "perf report has the user function" ask_leaf graphs
expect_no_line "perf report has no bare kernel address" '0xffff[0-9a-f]{12}' graphs

perf report -i data --stdio --no-children -g folded,0,caller,count > out 2> /dev/null
expect_line "in caller order, the kernel follows the user function" \
	'main;top;middle;pester;ask_leaf;entry_SYSCALL_64[a-z_]*;do_syscall_64;' out

perf check feature -q libtraceevent || finish
[ -d /sys/kernel/tracing/events/syscalls ] || finish

record -e syscalls:sys_enter_getppid -c 1 -g lbr -- "$programs/stacks_bare" ask
read_frames
user_part '' ask_leaf
expect_stacks "tracepoint" all ask_leaf ask "$base"
expect "tracepoint: each call has its sample" 20 "$(wc -l < stacks)"

# It prints each frame on an indented line, with the name first. Unsorted, it can
# read the samples of one CPU before the maps that another has reported.
perf trace --sort-events -e getppid --call-graph lbr -o out -- "$programs/stacks_bare" ask 2> log
awk '/getppid\(/ { printf "%sask_leaf", nr++ ? "\n" : ""; next }
	/stacks_bare\)$/ { printf " %s", $1 }
	END { print "" }' out > stacks
expect_stacks "perf trace" all ask_leaf ask "$base"

rm -f data
perf sched record -N -B --no-bpf-event -o data -g lbr -- "$programs/stacks_bare" nap 2> log
read_frames --comms stacks_bare
user_part 'k/__schedule k/schedule k/do_nanosleep' nap_leaf
expect_stacks "perf sched record" all nap_leaf "$base"

finish
