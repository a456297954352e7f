#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# LBR call stacks have no dead frames, and keep the live ones

# shellcheck source=lib/callchain.sh
. "$(dirname "$0")"/lib/callchain.sh

# check_jumps WHAT
check_jumps() {
	# A stack may end at the function that a jump has landed in.
	expect_stacks "$1: landed" 1 landing_leaf long_jump main
	expect_stacks "$1: calls after longjmp" 3 caught_leaf recover landing_leaf long_jump main
	expect_stacks "$1: return after longjmp" 2 later_leaf long_jump main

	expect_stacks "$1: interpreter, in its error handler" 2 \
		rescue_leaf eval protect "$(repeat 5 eval)" interpret main
	expect_stacks "$1: interpreter, after its error handler" 2 \
		resume_leaf "$(repeat 5 eval)" interpret main
	expect_stacks "$1: interpreter, further out" 2 finish_leaf eval interpret main

	expect_stacks "$1: new coroutine" 3 started_leaf coroutine_step coroutine
	expect_stacks "$1: resumed coroutine" 2 resumed_leaf coroutine_step coroutine
	expect_stacks "$1: scheduler of coroutines" 2 yielded_leaf schedule main

	expect_stacks "$1: signal handler" all \
		handler_leaf handler '__restore_rt?' interrupted signals main
	expect_stacks "$1: after a signal" all returned_leaf interrupted signals main
	expect_stacks "$1: jump out of a handler" 2 escaped_leaf signals main

	expect_stacks "$1: tail calls" all tail_leaf tail_callee 'first_hop?' detours main
	expect_stacks "$1: tail call of the leaf" all tail_end_leaf 'hop_to_leaf?' detours main
	expect_stacks "$1: indirect tail call" all \
		indirect_leaf indirect_callee 'indirect_hop?' detours main
	expect_stacks "$1: PLT" all compare_leaf compare lfind detours main
	expect_stacks "$1: ifunc" all ifunc_leaf ifunc_choice detours main
	expect_stacks "$1: cold part" all cold_leaf split detours main
}

record -e cycles:u -g lbr -- "$programs/stacks_jumps"
read_stacks
expect_line "the program has a cold part" 'split\.cold' <(nm "$programs/stacks_jumps")
check_jumps "with symbols"

# perf names the functions of the stripped program by address. Use the names of its twin.
name_addresses() {
	awk 'NR == FNR { name["0x" $1] = $3; next }
		/stacks_jumps_stripped\)$/ && $2 in name { $0 = "\t" $1 " " name[$2] }
		{ print }' <(nm -n "$programs/stacks_jumps") -
}

record -e cycles:u -g lbr -- "$programs/stacks_jumps_stripped"
perf script -i data -F tid,ip,sym,dso 2> /dev/null | name_addresses | fold_script |
	awk '{ print $1 $0 }' > stacks
check_jumps "stripped"

record -e cycles:u -g lbr -- "$programs/stacks_throw"
read_stacks
expect_stacks "C++: destructor" 2 cleanup_leaf guarded passed catcher attempt main
expect_stacks "C++: catch" 3 catch_leaf report catcher attempt main
expect_stacks "C++: return after catch" 2 beyond_leaf attempt main

finish
