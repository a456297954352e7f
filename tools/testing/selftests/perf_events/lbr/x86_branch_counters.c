// SPDX-License-Identifier: GPL-2.0
/* Groups that log their counts in the LBR. */
#include "harness.h"

#define BR(name)	PERF_SAMPLE_BRANCH_##name
#define PERIOD		10007
#define SAMPLES		20

static struct perf_event_attr logger(uint64_t filter, uint64_t period)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE,
						PERF_COUNT_HW_BRANCH_INSTRUCTIONS, period);

	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = BR(USER) | filter;
	attr.disabled = 0;
	return attr;
}

FIXTURE(counters) {};
NO_TEARDOWN(counters)

FIXTURE_SETUP(counters)
{
	skip_unless(file_number(CORE_PMU("caps/branch_counter_nr"), "") > 0,
		    "needs branch counters");
	require_event(logger(BR(ANY) | BR(COUNTERS), PERIOD));
	stay_on_this_cpu();
}

/* Each entry of the loop is one branch, for each of two events: two bits apiece. */
TEST_F(counters, reach_every_event_of_an_interrupt)
{
	struct perf_event_attr attr = logger(BR(ANY) | BR(COUNTERS), PERIOD), first = attr;
	struct ring *ring[2];

	first.disabled = 1;
	ring[0] = ring_open(first, 0, -1, -1, 16);
	ring[1] = ring_open(attr, 0, -1, ring[0]->fd, 16);
	event_enable(ring[0]->fd);
	cause_branches(SAMPLES * PERIOD);
	event_disable(ring[0]->fd);

	for (int i = 0; i < 2; i++) {
		int logged = 0;

		for_each_sample(s, ring[i])
			logged += s->nr_branches && s->branch_counters[0] == (1 << 2 | 1);
		EXPECT_GE(logged, SAMPLES / 2);
	}
}

TEST_F(counters, stay_out_of_the_entries_of_other_events)
{
	struct ring *other = ring_open(logger(BR(ANY), PERIOD), 0, -1, -1, 16);
	int entries = 0;

	must_open(logger(BR(ANY) | BR(COUNTERS), 1 << 30), 0, -1, -1);
	cause_branches(SAMPLES * PERIOD);
	event_disable(other->fd);

	for_each_sample(s, other) {
		for (int i = 0; i < s->nr_branches; i++, entries++)
			ASSERT_EQ((int)s->branches[i].reserved, 0);
	}
	EXPECT_GT(entries, 0);
}

TEST_F(counters, task_forks_without_the_leader)
{
	struct perf_event_attr attr = logger(BR(ANY), PERIOD), member = logger(BR(COUNTERS), 0);
	int leader;

	attr.inherit = 1;
	member.inherit = 1;
	leader = must_open(attr, 0, -1, -1);
	must_open(member, 0, -1, leader);
	close(leader);
	EXPECT_TRUE(reap(start_process(do_nothing, NULL)));
}

TEST_F(counters, member_without_the_leader_has_no_branches)
{
	int leader = must_open(logger(BR(ANY), PERIOD), 0, -1, -1), samples = 0;
	struct ring *member = ring_open(logger(BR(COUNTERS), PERIOD), 0, -1, leader, 16);

	cause_branches(2 * PERIOD);
	close(leader);
	/* This puts it back on the PMU. */
	event_disable(member->fd);
	ring_discard(member);
	event_enable(member->fd);
	cause_branches(SAMPLES * PERIOD);

	for_each_sample(s, member) {
		ASSERT_EQ(s->nr_branches, 0);
		samples++;
	}
	EXPECT_GT(samples, 0);
}

TEST_MAIN(120)
