// SPDX-License-Identifier: GPL-2.0
/*
 * Enabling or disabling an inherited event reaches every task, also one that
 * a descendant is creating at that moment.
 */
#include <semaphore.h>

#include "harness.h"

#define NR_ROUNDS	12

/* The steps of a round, each with a semaphore. */
enum { CREATE, CREATING, SWITCHED, JOINED, NR_STEPS };
static sem_t *step;

/*
 * Closing the last event of a tracepoint waits for a grace period, under a
 * mutex that cloning any tracepoint event needs. This stalls forks half way.
 */
static void *stall_forks(void *arg)
{
	long id = tracepoint_id("syscalls/sys_exit_getppid");

	for (;;)
		close(must_open(inherited_attr(PERF_TYPE_TRACEPOINT, id), 0, -1, -1));
	return NULL;
}

static void *mark_once(void *arg)
{
	sem_wait(&step[SWITCHED]);
	mark(1);
	return NULL;
}

static void *create_threads(void *arg)
{
	prevent_swap(0);
	for (;;) {
		sem_wait(&step[CREATE]);
		sem_post(&step[CREATING]);
		run_thread(mark_once, NULL);
		sem_post(&step[JOINED]);
	}
	return NULL;
}

TEST(reaches_a_task_being_created)
{
	struct perf_event_attr attr = mark_attr();
	unsigned int seed = test_seed();
	uint64_t marks = 0;
	int fd;

	step = shared_alloc(NR_STEPS * sizeof(*step));
	for (int i = 0; i < NR_STEPS; i++)
		sem_init(&step[i], 1, 0);

	start_process(stall_forks, NULL);
	fd = must_open(attr, 0, -1, -1);
	/* The task that forks must hold a clone, not the event that was opened. */
	prevent_swap(0);
	start_process(create_threads, NULL);

	for (int round = 0; round < NR_ROUNDS; round++) {
		unsigned long request = round % 2 ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

		/* Any delays are valid; these tend to put the ioctl inside a stall. */
		usleep(rand_r(&seed) % 20000);
		sem_post(&step[CREATE]);
		sem_wait(&step[CREATING]);
		usleep(rand_r(&seed) % 5000);
		must(ioctl(fd, request, 0));
		sem_post(&step[SWITCHED]);
		sem_wait(&step[JOINED]);

		marks += request == PERF_EVENT_IOC_ENABLE;
		ASSERT_EQ(marks, event_count(fd))
			TH_LOG("in round %d", round);
	}
}

TEST_MAIN(400)
