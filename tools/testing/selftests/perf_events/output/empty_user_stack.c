// SPDX-License-Identifier: GPL-2.0
/* A user stack dump of no bytes is one word, and the next field follows it. */
#include "harness.h"

TEST(next_field_is_in_place)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
	struct ring *ring;
	int fd, samples = 0;

	attr.sample_type = PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CODE_PAGE_SIZE;
	attr.sample_stack_user = 0;
	fd = event_open(&attr, 0, -1, -1);
	skip_unless(fd >= 0 || errno == EINVAL, "cannot dump user stacks: %m");
	ring = ring_map(must(fd), attr, 1);

	/* The code that faults must be mapped already. */
	cause_fault();
	event_enable(fd);
	cause_fault();
	event_disable(fd);

	for_each_sample(s, ring) {
		EXPECT_EQ(s->stack_size, 0);
		samples += s->code_page_size >= getpagesize();
	}
	EXPECT_GE(samples, 1);
}

TEST_MAIN(60)
