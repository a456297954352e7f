// SPDX-License-Identifier: GPL-2.0
/* Software events that sample one source each report their own values. */
#include "harness.h"

#define NR_EVENTS 3

FIXTURE(source) {
	struct perf_event_attr attr[NR_EVENTS];
	struct ring *ring[NR_EVENTS];
};

FIXTURE_VARIANT(source) {
	__u64 config;
};

FIXTURE_VARIANT_ADD(source, page_faults) { PERF_COUNT_SW_PAGE_FAULTS };
FIXTURE_VARIANT_ADD(source, minor_faults) { PERF_COUNT_SW_PAGE_FAULTS_MIN };
FIXTURE_VARIANT_ADD(source, switches) { PERF_COUNT_SW_CONTEXT_SWITCHES };

FIXTURE_SETUP(source)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, variant->config, 1);

	attr.exclude_kernel = variant->config != PERF_COUNT_SW_CONTEXT_SWITCHES;
	require_event(attr);
	stay_on_this_cpu();
	for (int i = 0; i < NR_EVENTS; i++)
		self->attr[i] = attr;
}

NO_TEARDOWN(source)

static struct ring *open_ring(struct perf_event_attr attr, int group)
{
	return ring_map(must_open(attr, 0, -1, group), attr, 8);
}

/* Add @fields to the events and give each at least one sample. As a group they start together. */
static void sample(FIXTURE_DATA(source) * self, uint64_t fields)
{
	for (int i = 0; i < NR_EVENTS; i++) {
		self->attr[i].sample_type |= fields;
		self->attr[i].disabled = !i;
		self->ring[i] = open_ring(self->attr[i], i ? self->ring[0]->fd : -1);
	}
	event_enable(self->ring[0]->fd);
	cause_fault();
	cause_child();
	event_disable(self->ring[0]->fd);
	for (int i = 0; i < NR_EVENTS; i++)
		check(ring_head(self->ring[i]));
}

TEST_F(source, own_id)
{
	sample(self, ID_FIELDS);

	for (int i = 0; i < NR_EVENTS; i++) {
		uint64_t id = event_id(self->ring[i]->fd);

		for_each_record(s, self->ring[i]) {
			ASSERT_EQ(s->identifier, id);
			ASSERT_EQ(s->id, id);
			ASSERT_EQ(s->stream_id, id);
		}
	}
}

/* The event in the middle has a neighbour behind it, whichever end is served first. */
TEST_F(source, own_size)
{
	self->attr[1].sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
	sample(self, PERF_SAMPLE_IP);

	for (int i = 0; i < NR_EVENTS; i += 2) {
		while (ring_next(self->ring[i]))
			ASSERT_EQ(record_words(&self->ring[i]->record), 1);
	}
}

TEST_F(source, own_callchain)
{
	self->attr[1].exclude_callchain_kernel = 1;
	self->attr[1].exclude_callchain_user = 1;
	sample(self, PERF_SAMPLE_CALLCHAIN);

	for (int i = 0; i < NR_EVENTS; i++) {
		for_each_record(s, self->ring[i])
			ASSERT_EQ(s->nr_ips == 0, i == 1);
	}
}

/* The members of a group share a clock, so these events stand alone. */
TEST_F(source, own_clock)
{
	static const clockid_t clocks[NR_EVENTS] = {
		CLOCK_MONOTONIC_RAW, CLOCK_REALTIME, CLOCK_MONOTONIC_RAW,
	};
	uint64_t start[NR_EVENTS];

	for (int i = 0; i < NR_EVENTS; i++) {
		self->attr[i].sample_type = PERF_SAMPLE_TIME;
		self->attr[i].use_clockid = 1;
		self->attr[i].clockid = clocks[i];
		self->ring[i] = open_ring(self->attr[i], -1);
		start[i] = clock_ns(clocks[i]);
		event_enable(self->ring[i]->fd);
	}
	cause_fault();
	cause_child();

	for (int i = 0; i < NR_EVENTS; i++) {
		ASSERT_NE(ring_head(self->ring[i]), 0);
		for_each_record(s, self->ring[i]) {
			ASSERT_GE(s->time, start[i]);
			ASSERT_LE(s->time, clock_ns(clocks[i]));
		}
	}
}

TEST_MAIN(60)
