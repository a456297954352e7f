// SPDX-License-Identifier: GPL-2.0
/* PERF_FORMAT_LOST has one value for an inherited event, however it is read. */
#include "harness.h"

#define MAX_EVENTS	2
#define LOSSES		20

FIXTURE(inherited) {
	struct ring *ring[MAX_EVENTS];
	int nr;
	uint64_t due_lost[MAX_EVENTS];
	struct reading live, sampled[MAX_EVENTS];
};

FIXTURE_VARIANT(inherited) {
	int nr;
};

FIXTURE_VARIANT_ADD(inherited, alone) { 1 };
FIXTURE_VARIANT_ADD(inherited, group) { 2 };

static void *lose_samples(void *arg)
{
	FIXTURE_DATA(inherited) * self = arg;
	struct ring *leader = self->ring[0];

	event_enable(leader->fd);
	/* Each event loses a different number. */
	for (int i = 0; i < self->nr; i++) {
		event_pause(self->ring[i]->fd, true);
		for (int n = 0; n < LOSSES * (i + 1); n++)
			cause_fault();
		event_pause(self->ring[i]->fd, false);
	}
	cause_fault();
	event_disable(leader->fd);

	self->live = event_read(leader->fd, leader->attr.read_format);
	return NULL;
}

FIXTURE_SETUP(inherited)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
	int cpu = stay_on_this_cpu();

	self->nr = variant->nr;
	attr.inherit = 1;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
	attr.read_format = PERF_FORMAT_LOST | (self->nr > 1 ? PERF_FORMAT_GROUP : 0);

	prevent_swap(0);
	for (int i = 0; i < self->nr; i++) {
		attr.disabled = !i;
		self->ring[i] = ring_open(attr, 0, cpu, i ? self->ring[0]->fd : -1, 4);
	}
	run_thread(lose_samples, self);

	/* Each fault that was counted and has no sample is a loss. */
	for (int i = 0; i < self->nr; i++) {
		self->due_lost[i] = self->live.member[i].value;
		for_each_sample(s, self->ring[i]) {
			self->due_lost[i]--;
			if (s->tid != gettid())
				self->sampled[i] = s->read;
		}
		ASSERT_GE(self->due_lost[i], LOSSES * (i + 1));
	}
}

NO_TEARDOWN(inherited)

TEST_F(inherited, in_last_sample)
{
	for (int ring = 0; ring < self->nr; ring++) {
		for (int i = 0; i < self->nr; i++)
			EXPECT_EQ(self->sampled[ring].member[i].lost, self->due_lost[i]);
	}
}

TEST_F(inherited, read_while_child_lives)
{
	for (int i = 0; i < self->nr; i++)
		EXPECT_EQ(self->live.member[i].lost, self->due_lost[i]);
}

TEST_MAIN(60)
