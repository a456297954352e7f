// SPDX-License-Identifier: GPL-2.0
/* Each thread keeps its own LBR call stack, though the event never stops between them. */
#include <sys/resource.h>

#include "harness.h"
#include "process.h"
#include "x86_lbr.h"

FIXTURE(stacks) {};

FIXTURE_VARIANT(stacks) {
	bool clock, own_context;
};

FIXTURE_VARIANT_ADD(stacks, counter) {};
FIXTURE_VARIANT_ADD(stacks, clock) { .clock = true };
FIXTURE_VARIANT_ADD(stacks, beside_task_events) { .own_context = true };

FIXTURE_SETUP(stacks)
{
	require_call_stacks();
	skip_unless(has_process_events(), "needs process events");
	if (variant->own_context)
		must_open(inherited_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES), 0, -1, -1);
}

NO_TEARDOWN(stacks);

static int record_process(bool clock)
{
	struct perf_event_attr attr = lbr_attr();
	int fd;

	if (clock) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_TASK_CLOCK;
		attr.sample_period = MSEC;
	}
	attr.inherit = 1;
	fd = process_open(attr, 0);

	for (int i = 0; i < LBR_CPUS; i++) {
		recording.ring[i] = sink_open(lbr_cpu[i], 256);
		recording.ring[i]->attr = attr;
		check(!set_output(fd, recording.ring[i]->fd));
	}
	return fd;
}

/* A clock needs longer than one step to give a sample. */
static void play(struct lbr_peer *peer, int rounds)
{
	do
		lbr_play(peer, rounds);
	while (lbr_collect() < rounds);
}

TEST_F(stacks, threads_take_turns)
{
	record_process(variant->clock);
	play(lbr_peer_start(1), 20);
	EXPECT_WHOLE_STACKS();
}

TEST_F(stacks, threads_sleep_and_move)
{
	record_process(variant->clock);
	for (int round = 1; round <= 20 || !lbr_collect(); round++)
		lbr_visit(round % LBR_LANES, LBR_ANY_DEPTH, STEP_NAP, STEP_SPIN,
			  STEP_MOVE(round % 2), STEP_SPIN);
	EXPECT_WHOLE_STACKS();
}

TEST_F(stacks, threads_exit)
{
	record_process(variant->clock);
	for (int round = 0; round < 6 || !lbr_collect(); round++)
		lbr_match(3);
	EXPECT_WHOLE_STACKS();
}

static long times_preempted(void)
{
	struct rusage usage;

	must(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nivcsw;
}

/* A context switch while the event is off ends the stack, so such a try does not count. */
TEST_F(stacks, event_is_switched_off_and_on)
{
	int fd = record_process(variant->clock);

	for (int undisturbed = 0; undisturbed < 10;) {
		long before = times_preempted();

		do
			lbr_visit(0, LBR_ANY_DEPTH, STEP_IOCTL(fd, PERF_EVENT_IOC_DISABLE),
				  STEP_IOCTL(fd, PERF_EVENT_IOC_ENABLE), STEP_SPIN);
		while (!lbr_collect());

		if (times_preempted() == before) {
			EXPECT_WHOLE_STACKS();
			undisturbed++;
		} else {
			EXPECT_NO_WRONG_STACK();
		}
	}
}

TEST_F(stacks, thread_was_there_before)
{
	struct lbr_peer *peer = lbr_peer_start(2);

	record_process(variant->clock);
	play(peer, 10);
	EXPECT_NO_WRONG_STACK();
}

TEST_MAIN(200)
