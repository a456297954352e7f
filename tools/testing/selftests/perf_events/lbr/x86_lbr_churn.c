// SPDX-License-Identifier: GPL-2.0
/*
 * Open and close LBR call-stack events of all kinds beside a storm of forks and
 * exits. The kernel must not warn, and a recording must not suffer.
 */
#include "harness.h"
#include "x86_lbr.h"

#define DURATION	(4000 * MSEC)
#define MIN_ROUNDS	20
#define BATCH		8

static struct {
	_Atomic bool raging, stop;
	_Atomic pid_t forker;		/* starts the threads and processes */
	_Atomic pid_t youngest;		/* is about to exit */
} storm;

static void *short_life(void *arg)
{
	storm.youngest = gettid();
	sched_yield();
	return NULL;
}

static void *storm_main(void *arg)
{
	move_to_cpu(lbr_cpu[1]);
	storm.forker = gettid();

	while (!storm.stop) {
		pthread_t threads[BATCH];
		pid_t child;

		for (int i = 0; i < BATCH; i++)
			threads[i] = start_thread(short_life, NULL);
		child = start_process(do_nothing, NULL);
		for (int i = 0; i < BATCH; i++)
			join_thread(threads[i]);
		check(reap(child));
		storm.raging = true;
	}
	return NULL;
}

static struct perf_event_attr quiet_attr(void)
{
	struct perf_event_attr attr = lbr_attr();

	attr.sample_period = 1000 * LBR_PERIOD;
	return attr;
}

/* Returns the new descriptor, or -1 if the open failed as it may. */
static int open_something(unsigned int *seed)
{
	struct perf_event_attr attr = quiet_attr();
	int fd;

	switch (rand_r(seed) % 6) {
	case 0:
		fd = event_open(&attr, storm.youngest, -1, -1);
		check(fd >= 0 || errno == ESRCH);
		return fd;
	case 1:
		attr.inherit = 1;
		return must_open(attr, storm.forker, -1, -1);
	case 2:
		attr.config = PERF_COUNT_HW_MAX;
		check(open_error(attr, 0, -1, -1));
		return -1;
	default:
		return must_open(attr, -1, lbr_cpu[rand_r(seed) % LBR_CPUS], -1);
	}
}

FIXTURE(churn) {
	pthread_t storm;
	uint64_t end;
	bool warned;
};

FIXTURE_SETUP(churn)
{
	require_call_stacks();
	self->warned = kernel_warned();

	/* Keep the PMU set up, so that the rounds are short. */
	must_open(event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS), -1, lbr_cpu[0], -1);
	self->storm = start_thread(storm_main, NULL);
	while (!storm.raging)
		sched_yield();
	self->end = now_ns() + DURATION;
}

FIXTURE_TEARDOWN(churn)
{
	storm.stop = true;
	join_thread(self->storm);
	EXPECT_EQ(self->warned, kernel_warned());
}

TEST_F(churn, last_close_races_with_exit)
{
	for (int round = 0; round < MIN_ROUNDS || now_ns() < self->end; round++)
		close(must_open(quiet_attr(), -1, lbr_cpu[round % LBR_CPUS], -1));
}

TEST_F(churn, recording_is_unharmed)
{
	unsigned int seed = test_seed();

	/* This recording is on one task, and so outlasts each CPU-wide event. */
	lbr_record(0);
	for (int round = 0; round < MIN_ROUNDS || now_ns() < self->end; round++) {
		int first = open_something(&seed);
		int second = round % 4 ? -1 : open_something(&seed);

		if (round % 8 == 0) {
			lbr_nap(1);
			lbr_collect();
		}
		if (first >= 0)
			close(first);
		if (second >= 0)
			close(second);
	}
	EXPECT_WHOLE_STACKS();
	lbr_stop();
}

TEST_MAIN(300)
