// SPDX-License-Identifier: GPL-2.0
/* A record that is larger than an overwrite ring is lost, and leaves the ring readable. */
#include "harness.h"

TEST(oversize_record)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
	const struct record *latest;
	struct ring *ring;
	int fd;

	skip_unless(getpagesize() <= 16384, "needs a ring that is smaller than a record can be");
	attr.write_backward = 1;
	attr.comm = 1;
	attr.read_format = PERF_FORMAT_LOST;
	attr.sample_type = PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = 2 * getpagesize();
	fd = open_or_skip(attr, 0, -1, -1);
	ring = ring_try_map_prot(fd, attr, 1, PROT_READ);
	ASSERT_NE(NULL, ring);

	event_enable(fd);
	cause_comm();
	cause_fault();
	event_disable(fd);

	ASSERT_LT(0, event_lost(fd));
	latest = ring_peek(ring, ring_head(ring), -ring_head(ring));
	ASSERT_NE(NULL, latest);
	if (latest->header.type == PERF_RECORD_LOST)
		latest = ring_peek(ring, ring_head(ring) + latest->header.size, getpagesize());
	EXPECT_EQ(PERF_RECORD_COMM, latest->header.type);
}

TEST_MAIN(60)
