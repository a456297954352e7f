// SPDX-License-Identifier: GPL-2.0
/*
 * Some events can be opened only behind a certain leader. Closing that leader
 * first, as a tool does when it exits, must not make the forks of a task fail.
 */
#include "harness.h"

FIXTURE(group) {
	int leader;
};

FIXTURE_VARIANT(group) {
	const char *needs;
	uint32_t type;
	uint64_t leader, sibling;
	uint64_t sample_type;
};

FIXTURE_VARIANT_ADD(group, software) {
	.needs		= PMU_DIR "software",
	.type		= PERF_TYPE_SOFTWARE,
	.leader		= PERF_COUNT_SW_DUMMY,
	.sibling	= PERF_COUNT_SW_PAGE_FAULTS,
};

FIXTURE_VARIANT_ADD(group, topdown) {
	.needs		= PMU_DIR "cpu/events/topdown-retiring",
	.type		= PERF_TYPE_RAW,
	.leader		= 0x0400,	/* slots */
	.sibling	= 0x8000,	/* topdown-retiring */
};

FIXTURE_VARIANT_ADD(group, mem_loads) {
	.needs		= PMU_DIR "cpu/events/mem-loads-aux",
	.type		= PERF_TYPE_RAW,
	.leader		= 0x8203,	/* mem-loads-aux */
	.sibling	= 0x01cd,	/* mem-loads */
	.sample_type	= PERF_SAMPLE_DATA_SRC,
};

FIXTURE_SETUP(group)
{
	struct perf_event_attr attr = inherited_attr(variant->type, variant->leader);

	skip_unless(!access(variant->needs, F_OK), "needs %s", variant->needs);

	/* The PMU checks each clone, whether or not it is enabled. */
	attr.disabled = 1;
	attr.sample_type = variant->sample_type;
	self->leader = event_open(&attr, 0, -1, -1);
	attr.config = variant->sibling;
	skip_unless(self->leader >= 0 && event_open(&attr, 0, -1, self->leader) >= 0,
		    "cannot open the group: %m");
}

NO_TEARDOWN(group);

TEST_F(group, task_forks_without_the_leader)
{
	close(self->leader);
	EXPECT_TRUE(reap(start_process(do_nothing, NULL)));
}

TEST_F(group, descendant_forks_without_the_leader)
{
	pid_t pid = fork_child();

	close(self->leader);
	if (!pid) {
		raise(SIGSTOP);
		cause_child();
		_exit(0);
	}
	wait_stopped(pid);
	EXPECT_TRUE(run_to_exit(pid));
}

TEST_MAIN(120)
