#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record -g lbr+dwarf writes whole stacks as plain call chains

# shellcheck source=lib/callchain.sh
. "$(dirname "$0")"/lib/callchain.sh

# check WHAT: the scenes "deep" and "once_deep"
check() {
	expect_stacks "$1: deep" all deep_leaf "$descent" deep 'secret?' "$base"
	expect_stacks "$1: once deep" all after_leaf once_deep "$base"
}

record -g lbr+dwarf -- "$programs/stacks_bare" shallow secret once_deep empty far start join
read_stacks
check "started"
expect_stacks "shallow" all shallow_leaf shallow "$base"
expect_stacks "empty LBR" all empty_leaf "$base"
expect_stacks "200 frames" all far_leaf "$(repeat 66 "three two one")" far "$base"
expect_stacks "threads" all thread_leaf wait_and_spin "$descent" thread_main

perf evlist -i data -v > attrs 2> /dev/null
expect_line "the samples have call chains" 'sample_type: [A-Z_|]*CALLCHAIN' attrs
expect_no_line "the samples have no stack, registers or branches" \
	'STACK_USER|REGS_|BRANCH_STACK|sample_regs|stack_delta' attrs
expect "the file has no bytes of the stack" 0 "$(grep -ac ABCDEFGHIJKLMNOPQRSTUVWXYZ data)"

record_attached stacks_bare "start attach deep once_deep join" -e cycles:u --call-graph lbr+dwarf
read_stacks_quickly
check "attached"
expect_stacks "attached: shallow" all shallow_leaf attach "$base"
expect_stacks "attached: threads" all thread_leaf wait_and_spin "$descent" thread_main

# Where the LBR alone would have to end early. The program forks, and has shared libraries.
record -e cycles:u -g lbr+dwarf -- "$programs/stacks_jumps"
read_stacks_quickly
expect_stacks "after longjmp" all caught_leaf recover landing_leaf long_jump main
expect_stacks "interpreter" all resume_leaf "$(repeat 5 eval)" interpret main
expect_stacks "coroutine" all resumed_leaf coroutine_step coroutine
expect_stacks "signal handler" all handler_leaf handler '__restore_rt?' interrupted signals main
expect_stacks "shared library" all compare_leaf compare lfind detours main

perf record -N -B --no-bpf-event -o - -c 100003 -e cycles:u -g lbr+dwarf -- \
	"$programs/stacks_bare" secret once_deep 2> log | tee piped |
	perf script -i - -F tid,ip,sym 2> /dev/null | fold_script | awk '{ print $1 $0 }' > stacks
check "pipe"
expect "the pipe has no bytes of the stack" 0 "$(grep -ac ABCDEFGHIJKLMNOPQRSTUVWXYZ piped)"

if perf check feature -q zstd; then
	record -z -e cycles:u -g lbr+dwarf -- "$programs/stacks_bare" deep once_deep
	expect_line "-z compresses" compressed log
	read_stacks_quickly
	check "-z"
fi

finish
