// SPDX-License-Identifier: GPL-2.0
/*
 * Each loss is reported once, and no LOST record is empty, when one writer
 * interrupts another. COMM records are written with interrupts enabled, and a
 * clock event writes its samples to the same ring from a timer interrupt.
 */
#include "harness.h"

#define RUN_NS		(2000 * MSEC)
#define PERIOD_NS	200000

static uint64_t comms, lost, empty;

static void drain(struct ring *ring)
{
	for (const struct record *record; (record = ring_next(ring));) {
		comms += record->header.type == PERF_RECORD_COMM;
		if (record->header.type == PERF_RECORD_LOST) {
			lost += record->word[1];
			empty += !record->word[1];
		}
	}
}

TEST(interrupted_writer)
{
	struct perf_event_attr comm = dummy_attr();
	struct perf_event_attr tick = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
						PERIOD_NS);
	uint64_t due = 0, end;
	struct ring *ring;
	int tick_fd;

	comm.comm = 1;
	comm.disabled = 0;
	tick.exclude_kernel = 0;
	comm.sample_type = tick.sample_type = ID_FIELDS;
	comm.sample_id_all = tick.sample_id_all = 1;
	comm.read_format = tick.read_format = PERF_FORMAT_LOST;

	ring = ring_open(comm, 0, -1, -1, 8);
	tick_fd = open_or_skip(tick, 0, -1, -1);
	ASSERT_EQ(set_output(tick_fd, ring->fd), 0);

	event_enable(tick_fd);
	end = now_ns() + RUN_NS;
	do {
		event_pause(ring->fd, true);
		cause_comm();
		event_pause(ring->fd, false);
		cause_comm();
		due += 2;
		drain(ring);
	} while (now_ns() < end);
	event_disable(tick_fd);

	/* One more record, in an empty ring, brings out what is still to be reported. */
	drain(ring);
	cause_comm();
	due++;
	drain(ring);

	EXPECT_EQ(empty, 0);
	EXPECT_EQ(comms + event_lost(ring->fd), due);
	EXPECT_EQ(lost, event_lost(ring->fd) + event_lost(tick_fd));
}

TEST_MAIN(120)
