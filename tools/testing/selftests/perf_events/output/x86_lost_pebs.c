// SPDX-License-Identifier: GPL-2.0
/* A batch of PEBS samples keeps the hardware's time stamps behind a LOST record. */
#include "harness.h"

#define PERIOD 100003

/* Disabling the event drains its PEBS buffer. */
static void run_batch(int fd, bool paused)
{
	event_pause(fd, paused);
	event_enable(fd);
	cause_branches(5 * PERIOD);
	event_disable(fd);
}

TEST(batch_stays_in_order)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE,
						PERF_COUNT_HW_INSTRUCTIONS, PERIOD);
	struct ring *ring;
	int samples = 0;
	uint64_t last;

	attr.precise_ip = 1;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME;
	attr.sample_id_all = 1;
	stay_on_this_cpu();
	skip_unless(open_error(attr, 0, -1, -1) != EINVAL,
		    "instructions are not a precise event here");
	ring = ring_open(attr, 0, -1, -1, 1);

	run_batch(ring->fd, true);
	run_batch(ring->fd, false);

	last = ring_expect(ring, PERF_RECORD_LOST)->time;
	for_each_sample(s, ring) {
		ASSERT_GE(s->time, last);
		last = s->time;
		samples++;
	}
	EXPECT_GE(samples, 2);
}

TEST_MAIN(120)
