#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf stat counts the times of a command

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

# The command spins until it has used 0.1 seconds in user mode, and as much in the kernel.
# shellcheck disable=SC2016
spin='until read -ra f < /proc/$$/stat && ((f[13] >= 10 && f[14] >= 10)); do :; done'

perf stat -x, -o counts -e duration_time,user_time,system_time -- bash -c "$spin" ||
	skip "cannot count"
for event in duration_time user_time system_time; do
	expect_line "$event is in nanoseconds" "^[1-9][0-9]{7,},[a-z]*,$event" counts
done

perf stat -o counts true
expect_line "the default report has the CPUs in use" '[0-9] +CPUs' counts

finish
