// SPDX-License-Identifier: GPL-2.0
/* One event's sample_max_stack does not shorten the branch stack of another. */
#include "harness.h"

#define PERIOD	100003
#define LIMIT	2

FIXTURE(pair) {
	struct ring *ring[2];
};

/* Which event is served first depends on the counters that they get. */
FIXTURE_VARIANT(pair) {
	int limited;
};

FIXTURE_VARIANT_ADD(pair, leader_limited) { 0 };
FIXTURE_VARIANT_ADD(pair, sibling_limited) { 1 };

/* With one period and one start, both events overflow in the same interrupt. */
FIXTURE_SETUP(pair)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE,
						PERF_COUNT_HW_INSTRUCTIONS, PERIOD);

	stay_on_this_cpu();
	attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
	for (int i = 0; i < 2; i++) {
		attr.disabled = !i;
		attr.sample_max_stack = i == variant->limited ? LIMIT : 0;
		self->ring[i] = ring_open(attr, 0, -1, i ? self->ring[0]->fd : -1, 8);
	}
}

NO_TEARDOWN(pair)

TEST_F(pair, own_depth)
{
	event_enable(self->ring[0]->fd);
	cause_branches(10 * PERIOD);
	event_disable(self->ring[0]->fd);

	for (int i = 0; i < 2; i++) {
		int samples = 0, deep = 0;

		for_each_sample(s, self->ring[i]) {
			samples++;
			deep += s->nr_branches > LIMIT;
		}
		ASSERT_GT(samples, 0);
		/* A sample just after a context switch is shallow by right. */
		EXPECT_TRUE(i == variant->limited ? deep == 0 : deep > samples / 2)
			TH_LOG("event %d: %d of %d samples are deep", i, deep, samples);
	}
}

TEST_MAIN(120)
