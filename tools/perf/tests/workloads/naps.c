// SPDX-License-Identifier: GPL-2.0
/*
 * naps ROUNDS: threads with known shares of sleep, or no end if ROUNDS is 0.
 *
 * In each round "producer" sleeps for 60 ms in naps_long() and for 20 ms in
 * naps_short(), works in naps_work(), and wakes "consumer", which waits in
 * naps_take(). A third thread, "idler", never wakes.
 */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <sys/prctl.h>

#include <linux/compiler.h>

#include "../tests.h"

static sem_t goods, started;

static noinline void naps_long(void)
{
	poll(NULL, 0, 60);
	barrier();
}

static noinline void naps_short(void)
{
	poll(NULL, 0, 20);
	barrier();
}

static noinline void naps_work(void)
{
	for (int i = 0; i < 2000000; i++)
		barrier();
}

static noinline void naps_take(void)
{
	sem_wait(&goods);
	barrier();
}

static void *consumer(void *arg)
{
	prctl(PR_SET_NAME, "consumer");
	sem_post(&started);
	for (;;)
		naps_take();
	return arg;
}

static void *idler(void *arg)
{
	prctl(PR_SET_NAME, "idler");
	sem_post(&started);
	for (;;)
		pause();
	return arg;
}

static int naps(int argc, const char **argv)
{
	int rounds = argc ? atoi(argv[0]) : 10;
	pthread_t thread;

	sem_init(&goods, 0, 0);
	sem_init(&started, 0, 0);
	if (pthread_create(&thread, NULL, consumer, NULL) ||
	    pthread_create(&thread, NULL, idler, NULL))
		return 1;
	sem_wait(&started);
	sem_wait(&started);
	prctl(PR_SET_NAME, "producer");
	puts("ready");
	fflush(stdout);

	for (int i = 0; !rounds || i < rounds; i++) {
		naps_long();
		naps_short();
		naps_work();
		sem_post(&goods);
	}
	return 0;
}

DEFINE_WORKLOAD(naps);
