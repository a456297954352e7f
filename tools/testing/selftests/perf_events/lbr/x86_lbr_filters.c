// SPDX-License-Identifier: GPL-2.0
/* LBR call stacks beside, and after, an event with another branch filter. */
#include "harness.h"
#include "x86_lbr.h"

TEST(other_filter_is_refused)
{
	struct perf_event_attr attr = lbr_attr();
	int fd;

	require_call_stacks();
	attr.pinned = 1;
	lbr_record_attr(attr, -1, 0);
	fd = must_open(lbr_filter_attr(PERF_SAMPLE_BRANCH_COND), 0, -1, -1);

	lbr_nap(10);
	EXPECT_WHOLE_STACKS();
	EXPECT_EQ(0, event_count(fd));
}

TEST(after_other_filter_won)
{
	struct perf_event_attr attr = lbr_filter_attr(PERF_SAMPLE_BRANCH_ANY);

	require_call_stacks();
	attr.pinned = 1;

	/* An error that each overlap adds to could be hidden by an earlier one. */
	for (int overlap = 0; overlap < 3; overlap++) {
		int other;

		lbr_record(-1);
		other = must_open(attr, -1, lbr_cpu[0], -1);
		lbr_nap(2);
		close(other);
		lbr_stop();

		lbr_record(-1);
		lbr_nap(5);
		EXPECT_WHOLE_STACKS();
		lbr_stop();
	}
}

TEST(vlbr_event_imposes_no_filter)
{
	struct perf_event_attr attr = lbr_guest_attr();
	int fd;

	require_call_stacks();
	lbr_record(-1);
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
	attr.exclude_host = 0;
	fd = must_open(attr, -1, lbr_cpu[0], -1);

	lbr_nap(5);
	EXPECT_WHOLE_STACKS();
	close(fd);
	lbr_nap(5);
	EXPECT_WHOLE_STACKS();
}

TEST_MAIN(300)
