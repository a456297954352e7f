// SPDX-License-Identifier: GPL-2.0
/* A failed open takes nothing away from a running LBR call-stack recording. */
#include "harness.h"
#include "x86_lbr.h"

/* Fail more often than there are events on the task. */
static void fail_opens(pid_t pid, __u64 config)
{
	struct perf_event_attr attr = lbr_attr();

	attr.config = config;
	for (int i = 0; i < 2 * LBR_CPUS; i++)
		check(open_error(attr, pid, lbr_cpu[0], -1));
}

LBR_SCOPE_FIXTURE(failed_open);

TEST_F(failed_open, invalid_event)
{
	lbr_record(variant->pid);
	fail_opens(0, PERF_COUNT_HW_MAX);
	fail_opens(-1, PERF_COUNT_HW_MAX);
	lbr_nap(10);
	EXPECT_WHOLE_STACKS();
}

static void *fail_on_parent(void *arg)
{
	become_user(NOBODY);
	fail_opens(getppid(), PERF_COUNT_HW_MAX);
	fail_opens(getppid(), PERF_COUNT_HW_INSTRUCTIONS);
	return NULL;
}

TEST_F(failed_open, other_user)
{
	lbr_record(variant->pid);
	run_process(fail_on_parent, NULL);
	lbr_nap(10);
	EXPECT_WHOLE_STACKS();
}

TEST_MAIN(300)
