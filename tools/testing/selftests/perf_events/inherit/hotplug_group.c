// SPDX-License-Identifier: GPL-2.0
/* An event that CPU hotplug has taken out of its context leads no new group. */
#include "harness.h"

#define CPU	1

TEST(removed_leader_is_refused)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	int leader = event_open(&attr, -1, CPU, -1);

	skip_unless(leader >= 0 && !cpu_set_online(CPU, false),
		    "needs root, and a CPU 1 that can go offline");
	must(cpu_set_online(CPU, true));
	EXPECT_EQ(open_error(attr, -1, CPU, leader), ENODEV);
	close(leader);

	/* A group that is opened afterwards counts. */
	leader = must_open(attr, -1, CPU, -1);
	EXPECT_GT(event_count(must_open(attr, -1, CPU, leader)), 0);
}

TEST_MAIN(120)
