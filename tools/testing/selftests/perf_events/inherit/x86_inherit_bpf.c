// SPDX-License-Identifier: GPL-2.0
/*
 * The BPF program of an inherited event stays attached until the event is
 * closed, and no longer, whatever becomes of the event's clones.
 */
#include "harness.h"
#include "bpf_prog.h"
#include "fault.h"

/* Well below the size of the state that the driver allocates to check an event. */
#define SPACE_STEP	1024
#define MAX_SPACE	(1 << 20)

/* The number of programs on the tracepoint of @fd. */
static int nr_programs(int fd)
{
	struct perf_event_query_bpf query = {};

	return ioctl(fd, PERF_EVENT_IOC_QUERY_BPF, &query) ? -1 : query.prog_cnt;
}

/* Let a fork allocate more and more, until it succeeds. Returns the failures. */
static int fail_forks(void)
{
	bool failed = true;
	int failures = 0;

	for (int space = SPACE_STEP; failed && space < MAX_SPACE; space += SPACE_STEP) {
		must(setting_write_number(FAILSLAB "space", space));
		fail_all(true);
		failed = fork_fails();
		fail_all(false);
		failures += failed;
	}
	return failures;
}

FIXTURE(bpf) {};

FIXTURE_SETUP(bpf)
{
	skip_unless(failslab_setup(), "needs failslab");
}

NO_TEARDOWN(bpf);

TEST_F(bpf, failed_forks_leak_no_program)
{
	struct perf_event_attr attr = inherited_attr(PERF_TYPE_HARDWARE,
						     PERF_COUNT_HW_INSTRUCTIONS);
	int fd, program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, 1);
	uint32_t id = bpf_prog_info(program).id;

	attr.sample_period = 1000000000;
	fd = open_or_skip(attr, 0, -1, -1);
	must(ioctl(fd, PERF_EVENT_IOC_SET_BPF, program));
	close(program);

	EXPECT_LT(0, fail_forks());
	EXPECT_TRUE(bpf_prog_exists(id));
	close(fd);
	EXPECT_FALSE(bpf_prog_exists(id));
}

TEST_F(bpf, clones_detach_no_program)
{
	int attached, fd = open_or_skip(mark_attr(), 0, -1, -1);

	prevent_swap(0);
	must(ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_prog_load(BPF_PROG_TYPE_TRACEPOINT, 1)));
	attached = nr_programs(fd);
	ASSERT_LT(0, attached);

	cause_child();
	ASSERT_EQ(attached, nr_programs(fd));

	EXPECT_LT(0, fail_forks());
	EXPECT_EQ(attached, nr_programs(fd));
}

TEST_MAIN(240)
