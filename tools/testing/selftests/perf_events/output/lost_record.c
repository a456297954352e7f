// SPDX-License-Identifier: GPL-2.0
/* A LOST record and the record behind it each carry their own ids. */
#include "harness.h"

#define ROUNDS 10

FIXTURE(inherited) {
	struct ring *ring;
	void (*cause)(void);
	uint64_t id;

	/* What the thread saw in each round. */
	struct {
		uint64_t lost_id;
		struct sample lost, next, later;
	} round[ROUNDS];
	int rounds;
	pid_t tid;
};

FIXTURE_VARIANT(inherited) {
	__u64 config;
	void (*cause)(void);
};

FIXTURE_VARIANT_ADD(inherited, sample) { PERF_COUNT_SW_PAGE_FAULTS, cause_fault };
FIXTURE_VARIANT_ADD(inherited, side_band) { PERF_COUNT_SW_DUMMY, cause_comm };

static bool take_next(struct ring *ring, struct sample *to)
{
	if (!ring_next_decoded(ring))
		return false;
	*to = ring->sample;
	return true;
}

/* A round does not count if the main thread got a page fault in between. */
static void *overflow_rounds(void *arg)
{
	FIXTURE_DATA(inherited) * self = arg;
	struct ring *ring = self->ring;

	self->tid = gettid();
	event_enable(ring->fd);
	for (int try = 0; try < 2 * ROUNDS && self->rounds < ROUNDS; try++) {
		typeof(&self->round[0]) round = &self->round[self->rounds];

		for (size_t i = 0; i <= ring->page->data_size / ids_size(ID_FIELDS); i++)
			self->cause();
		ring_discard(ring);
		self->cause();
		self->cause();

		if (!take_next(ring, &round->lost) || round->lost.header.type != PERF_RECORD_LOST)
			continue;
		round->lost_id = round->lost.body[0];
		if (take_next(ring, &round->next) && round->next.tid == self->tid &&
		    take_next(ring, &round->later) && round->later.tid == self->tid)
			self->rounds++;
	}
	return NULL;
}

FIXTURE_SETUP(inherited)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, variant->config, 1);

	attr.sample_type = ID_FIELDS;
	attr.sample_id_all = 1;
	attr.inherit = 1;
	attr.comm = 1;

	prevent_swap(0);
	self->ring = ring_open(attr, 0, stay_on_this_cpu(), -1, 1);
	self->id = event_id(self->ring->fd);
	self->cause = variant->cause;
	run_thread(overflow_rounds, self);
	ASSERT_EQ(self->rounds, ROUNDS);
}

NO_TEARDOWN(inherited)

TEST_F(inherited, next_record_keeps_stream_id)
{
	for (int i = 0; i < ROUNDS; i++) {
		ASSERT_NE(self->round[i].later.stream_id, self->id);
		ASSERT_EQ(self->round[i].next.stream_id, self->round[i].later.stream_id);
		ASSERT_EQ(self->round[i].next.id, self->id);
	}
}

TEST_F(inherited, lost_names_the_parent)
{
	for (int i = 0; i < ROUNDS; i++) {
		ASSERT_EQ(self->round[i].lost_id, self->id);
		ASSERT_EQ(self->round[i].lost.id, self->id);
		ASSERT_EQ(self->round[i].lost.stream_id, self->id);
		ASSERT_EQ(self->round[i].lost.identifier, self->id);
		ASSERT_EQ(self->round[i].lost.tid, self->tid);
		ASSERT_EQ(self->round[i].lost.cpu, self->ring->cpu);
	}
}

TEST_F(inherited, lost_is_not_later)
{
	for (int i = 0; i < ROUNDS; i++) {
		ASSERT_LE(self->round[i].lost.time, self->round[i].next.time);
		if (i)
			ASSERT_GE(self->round[i].lost.time, self->round[i - 1].later.time);
	}
}

TEST_MAIN(120)
