// SPDX-License-Identifier: GPL-2.0
/* Which tasks get memory for their LBR call stack, and what if there is none. */
#include "fault.h"
#include "harness.h"
#include "x86_lbr.h"

#define CACHE		"/sys/kernel/slab/x86_lbr/"
#define THREADS		128
#define SLACK		(THREADS / 2)	/* for other tasks that happen to run */
#define FREEING_MS	30000		/* it takes a worker and a grace period */

/* The number of objects in use, once the allocator has let go of free ones. */
static long objects(void)
{
	file_write(CACHE "shrink", "1");
	return file_number(CACHE "objects", "");
}

static void require_cache(void)
{
	require_call_stacks();
	skip_unless(objects() >= 0 && !file_number(CACHE "aliases", ""),
		    "needs an unmerged x86_lbr cache in sysfs");
}

static pthread_barrier_t barrier;

static void *sleeper(void *arg)
{
	for (;;)
		pthread_barrier_wait(&barrier);
	return NULL;
}

/* Start threads that run ahead of the caller, so that they sleep when it goes on. */
static void start_sleepers(void)
{
	struct sched_param param = { .sched_priority = 1 };

	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		pthread_setschedparam(start_thread(sleeper, NULL), SCHED_FIFO, &param);
}

/* Only the second wait shows that all threads have run since the call. */
static void run_sleepers(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

FIXTURE(memory) {
	long limit;
};

FIXTURE_SETUP(memory)
{
	/* Keeps the buffers of the PMU itself, which share the cache, allocated. */
	struct perf_event_attr keeper = lbr_filter_attr(PERF_SAMPLE_BRANCH_ANY);

	require_cache();
	keeper.disabled = 1;
	must_open(keeper, -1, lbr_cpu[0], -1);

	/* Let the objects of earlier tests go. */
	eventually(objects() < sysconf(_SC_NPROCESSORS_CONF) + SLACK / 4, FREEING_MS);
	self->limit = objects() + SLACK;
}

NO_TEARDOWN(memory)

TEST_F(memory, cpu_wide)
{
	start_sleepers();
	lbr_record(-1);
	EXPECT_LT(objects(), self->limit);

	run_sleepers();
	EXPECT_GE(objects(), THREADS);

	/* An event on one task does not keep the memory of the others. */
	must_open(lbr_attr(), 0, -1, -1);
	lbr_stop();
	EXPECT_TRUE(eventually(objects() < self->limit, FREEING_MS));
}

TEST_F(memory, inherited)
{
	lbr_record(0);
	start_sleepers();
	run_sleepers();
	EXPECT_GE(objects(), THREADS);

	lbr_stop();
	EXPECT_TRUE(eventually(objects() < self->limit, FREEING_MS));
}

FIXTURE(no_memory) {};

FIXTURE_SETUP(no_memory)
{
	require_cache();
	skip_unless(failslab_cache_setup("x86_lbr"), "needs failslab");
}

NO_TEARDOWN(no_memory)

TEST_F(no_memory, per_task_open_fails)
{
	lbr_record(0);
	fail_cache(true);
	for (int i = 0; i < LBR_CPUS; i++)
		EXPECT_EQ(ENOMEM, open_error(lbr_attr(), 0, -1, -1));
	lbr_nap(5);
	EXPECT_WHOLE_STACKS();
}

static void *open_as_nobody(void *arg)
{
	int error;

	become_user(NOBODY);
	check(open_error(lbr_attr(), getppid(), -1, -1) == EACCES);
	error = open_error(lbr_attr(), -1, lbr_cpu[0], -1);
	check(!error || error == EACCES);
	return NULL;
}

/* An open that is refused does not get as far as to allocate. */
TEST_F(no_memory, refused_open_needs_none)
{
	fail_cache(true);
	run_process(open_as_nobody, NULL);
}

static void *nap(void *arg)
{
	lbr_nap(10);
	return NULL;
}

TEST_F(no_memory, stacks_are_cut_but_right)
{
	lbr_record(-1);
	fail_cache(true);
	lbr_match(10);
	/* A player who always finds its turn waiting never sleeps, and so loses nothing. */
	run_thread(nap, NULL);
	lbr_collect();
	EXPECT_GT(recording.cut, 0);
	EXPECT_NO_WRONG_STACK();
}

static void *recover(void *arg)
{
	fail_cache(false);
	/* Two moves, because each is sure to be a context switch. */
	move_to_cpu(lbr_cpu[1]);
	move_to_cpu(lbr_cpu[0]);
	lbr_match(10);
	return NULL;
}

TEST_F(no_memory, task_and_descendants_recover)
{
	lbr_record(-1);
	fail_cache(true);
	run_process(recover, NULL);
	EXPECT_WHOLE_STACKS();
}

TEST_MAIN(300)
