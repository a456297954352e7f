// SPDX-License-Identifier: GPL-2.0
/* A sample from within a context switch has no frames of the previous task. */
#include "harness.h"
#include "x86_lbr.h"

#define ROUNDS 2000

static int ping[2], pong[2];

/*
 * A sample at the very entry to the kernel reports the user registers of the
 * entry before. So each thread makes a single visit, which outlasts the
 * recording, and those registers are never out of date.
 */
static void repeat(int lane, struct lbr_step first, struct lbr_step second, struct lbr_step last)
{
	struct lbr_step steps[2 * ROUNDS + 2], *step = steps;

	for (int round = 0; round < ROUNDS; round++) {
		*step++ = first;
		*step++ = second;
	}
	*step++ = last;
	*step = STEP_END;
	__lbr_visit(lane, 3 + lane, false, steps);
}

/* Like a peer, but it spends its time in the kernel. */
static void *echo(void *arg)
{
	char turn;

	repeat(1, STEP_READ(ping[0], &turn), STEP_WRITE(pong[1], "."), STEP_READ(ping[0], &turn));
	return NULL;
}

LBR_SCOPE_FIXTURE(context_switch);

TEST_F(context_switch, kernel_samples)
{
	struct perf_event_attr attr = lbr_attr();
	pthread_t thread;
	char turn;

	attr.exclude_kernel = 0;
	lbr_record_attr(attr, variant->pid, 0);
	check(!pipe(ping) && !pipe(pong));
	thread = start_thread(echo, NULL);

	repeat(0, STEP_WRITE(ping[1], "."), STEP_READ(pong[0], &turn),
	       STEP_IOCTL(recording.ring[0]->fd, PERF_EVENT_IOC_DISABLE));
	must(write(ping[1], ".", 1));
	join_thread(thread);

	lbr_collect();
	EXPECT_GT(recording.whole, recording.cut);
	EXPECT_NO_WRONG_STACK();
}

TEST_MAIN(300)
