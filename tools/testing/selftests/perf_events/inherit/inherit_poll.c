// SPDX-License-Identifier: GPL-2.0
/*
 * An inherited event hangs up when the last task that holds it exits. Earlier
 * exits leave a reader of its ring asleep.
 */
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "harness.h"

#define NR_EXITS	40

static void *leave_two_orphans(void *release)
{
	for (int i = 0; i < 2; i++) {
		if (!must(fork()))
			_exit(sem_wait(release));
	}
	return NULL;
}

static void *exit_slowly(void *arg)
{
	for (int i = 0; i < NR_EXITS; i++) {
		usleep(1000);
		run_thread(do_nothing, NULL);
	}
	return NULL;
}

FIXTURE(poll) {
	int cpu;
};

FIXTURE_VARIANT(poll) {
	bool swap;
};

FIXTURE_VARIANT_ADD(poll, plain) {};
FIXTURE_VARIANT_ADD(poll, swapping) { .swap = true };

FIXTURE_SETUP(poll)
{
	self->cpu = stay_on_this_cpu();
	must(prctl(PR_SET_CHILD_SUBREAPER, 1));
}

NO_TEARDOWN(poll);

static int attach(pid_t root, int cpu, bool swap)
{
	struct perf_event_attr attr = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	struct ring *ring = ring_open(attr, root, cpu, -1, 1);

	if (!swap)
		prevent_swap(root);
	return ring->fd;
}

/* Unlike poll(), epoll looks at an event again only after a wakeup. */
TEST_F(poll, last_descendant_hangs_up)
{
	sem_t *release = shared_alloc(sizeof(*release));
	pid_t root = start_stopped(leave_two_orphans, release);
	struct epoll_event ready = { .events = EPOLLIN };
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	sem_init(release, 1, 0);
	must(epoll_ctl(epoll, EPOLL_CTL_ADD, attach(root, self->cpu, variant->swap), &ready));
	ASSERT_TRUE(run_to_exit(root));

	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(0, epoll_wait(epoll, &ready, 1, 0));
		sem_post(release);
		EXPECT_LT(0, wait(NULL));
	}
	ASSERT_EQ(1, epoll_wait(epoll, &ready, 1, 0));
	EXPECT_EQ(EPOLLHUP, ready.events);
}

TEST_F(poll, earlier_exits_wake_nobody)
{
	pid_t root = start_stopped(exit_slowly, NULL);
	int fd = attach(root, self->cpu, variant->swap);
	struct rusage before, after;

	resume(root);
	getrusage(RUSAGE_THREAD, &before);
	EXPECT_EQ(POLLHUP, event_poll(fd, -1));
	getrusage(RUSAGE_THREAD, &after);

	EXPECT_GT(NR_EXITS / 4, after.ru_nvcsw - before.ru_nvcsw);
	EXPECT_TRUE(reap(root));
}

TEST_MAIN(120)
