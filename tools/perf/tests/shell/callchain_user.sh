#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each call graph mode works without privileges

# shellcheck source=lib/callchain.sh
. "$(dirname "$0")"/lib/callchain.sh

hides_kernel() {
	[ "$(id -u)" != 0 ] && [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -ge 2 ]
}

# check PROGRAM OPTIONS...
check() {
	local program=$1

	shift
	record "$@" -- "$programs/$program" shallow
	read_stacks_quickly
	# The C library has no frame pointers, so their chain goes astray there.
	[ "$program" != stacks_fp ] || sed -i 's/ main .*/ main/' stacks
	expect_stacks "$*" all shallow_leaf shallow "$base"
	if hides_kernel; then
		expect_no_line "$*: no kernel frame" ' k/' stacks
	fi
}

check stacks_fp -g fp
check stacks_bare -g dwarf
check stacks_bare -g lbr+dwarf
check stacks_bare -g lbr
# perf falls back to user space by itself for the default event, but not for this one.
check stacks_bare -e cycles:u -g lbr

if hides_kernel; then
	# Much of this time is spent in the kernel.
	record -g lbr -- "$programs/stacks_bare" pester
	perf script -i data -D 2> /dev/null | grep -E '^\.\.\.\.\. |RECORD_SAMPLE' > dump
	expect_line "the file has branches" ': [0-9a-f]{16}$' dump
	expect_no_line "the file has no kernel address" '(0x| )ffffffff[89a-e][0-9a-f]{7}' dump
fi

"$programs/stacks_bare" forever > out &
target=$!
await grep -qs ready out
mkfifo keys
perf top --stdio -d 1 -E 20 -F 200 -g lbr -p $target <> keys > screen 2>&1 &
top=$!

# A caller has a row only if the call stacks have it.
has_both() {
	{ grep -qE '\[\.\] forever' screen && grep -qE '\[\.\] shallow_leaf' screen; } ||
		! kill -0 $top 2> /dev/null
}
await has_both
expect_line "perf top -g lbr shows the function" '\[\.\] shallow_leaf' screen
expect_line "perf top -g lbr shows its caller" '\[\.\] forever' screen
{ kill -KILL $top $target; wait; } 2> /dev/null

finish
