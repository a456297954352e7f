// SPDX-License-Identifier: GPL-2.0
/* LBR call stacks stay whole while their event waits for its turn on the PMU. */
#include "harness.h"
#include "x86_lbr.h"

#define COUNTERS	24	/* more than any PMU has */
#define SAMPLES		100

static void record_timed(pid_t pid)
{
	struct perf_event_attr attr = lbr_attr();

	attr.read_format = FORMAT_TIMES;
	lbr_record_attr(attr, pid, 0);
}

/* Play until the event has both missed some turns and taken some samples. */
static void play_multiplexed(struct lbr_peer *peer)
{
	struct reading times;

	do {
		lbr_play(peer, 4);
		times = event_reading(recording.ring[0]->fd);
	} while (lbr_collect() < SAMPLES || times.running > times.enabled / 10 * 9);
}

LBR_SCOPE_FIXTURE(multiplex);

TEST_F(multiplex, too_many_counters)
{
	struct perf_event_attr counter = event_attr(PERF_TYPE_HARDWARE,
						    PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
	struct lbr_peer *peer;

	counter.inherit = !variant->pid;
	for (int i = 0; i < COUNTERS; i++)
		must_open(counter, variant->pid, lbr_cpu[0], -1);
	record_timed(variant->pid);

	peer = lbr_peer_start(1);
	play_multiplexed(peer);
	lbr_peer_stop(peer);
	EXPECT_WHOLE_STACKS();
}

/* The peer pushes the event off the PMU, and it only returns with a rotation. */
TEST(other_task_has_other_filter)
{
	struct perf_event_attr other = lbr_filter_attr(PERF_SAMPLE_BRANCH_ANY);
	struct lbr_peer *peer;

	require_call_stacks();
	peer = lbr_peer_start(1);
	other.pinned = 1;
	must_open(other, peer->tid, -1, -1);
	record_timed(-1);

	play_multiplexed(peer);
	EXPECT_WHOLE_STACKS();
}

TEST_MAIN(300)
