#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Frame pointers complete LBR call stacks, where the code keeps them

# shellcheck source=lib/callchain.sh
. "$(dirname "$0")"/lib/callchain.sh

record -e cycles:u -g lbr -- "$programs/stacks_fp" deep once_deep empty mixed start join
read_stacks
expect_stacks "deep" all deep_leaf "$descent" deep "$base"
expect_stacks "once deep" all after_leaf once_deep "$base"
expect_stacks "empty LBR" all empty_leaf "$base"
expect_stacks "deep in a thread" all thread_leaf wait_and_spin "$descent" thread_main

# The frame pointers skip the caller of a function that has none. The LBR has that
# caller if it is near the top. Otherwise the stack has to end there.
expect_stacks "a caller has none" all mixed_leaf bare_call mixed "$base"
expect_stacks "deep, and the leaf has none" all bare_leaf "$descent" mixed "$base"
expect_stacks "deep, and an inner caller has none" all \
	inner_leaf bare_call inner_gap "$descent" mixed "$base"
expect_stacks "deep, and an outer caller has none" 51 \
	outer_leaf "$descent" outer_gap bare_call mixed "$base"

lbr=$(sort -n /sys/bus/event_source/devices/cpu*/caps/branches | head -n 1)
expect_stacks "deep, and only the outer callers have them" "$lbr" \
	under_leaf "$(repeat 48 bare_descent)" mixed "$base"

record_attached stacks_fp "start attach join" -e cycles:u -g lbr
read_stacks
expect_stacks "attached" all shallow_leaf attach "$base"
expect_stacks "attached, in a thread" all thread_leaf wait_and_spin "$descent" thread_main

record -e cycles:u -g lbr -- "$programs/stacks_bare" shallow deep once_deep
read_stacks
expect_stacks "without them: shallow" all shallow_leaf shallow "$base"
expect_stacks "without them: deep" "$lbr" deep_leaf "$descent" deep "$base"
expect_stacks "without them: once deep" 2 after_leaf once_deep "$base"

finish
