// SPDX-License-Identifier: GPL-2.0
/*
 * thread_churn IDLE RELAYS LIFE_US: a process that is hard to attach to.
 *
 * It has IDLE threads that only wait, and RELAYS chains of threads, each of
 * which lives for about LIFE_US, starts its successor and exits. It prints
 * "ready" when they all exist. Every thread is named "churn".
 *
 * On SIGUSR1 the current thread of each chain, and each idle thread, visits
 * every CPU and takes one page fault there, on a page that no other fault is
 * on, and exits. Then the main thread prints the range of those pages and their
 * number, and waits to be killed.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <internal/lib.h>

#include "../tests.h"

static pthread_attr_t attr;
static cpu_set_t cpus;
static long life_us;
static char *pages;
static atomic_long next_page;
static atomic_bool go;
static sem_t wake, finished;

static void spawn(void *(*fn)(void *), void *arg)
{
	pthread_t thread;

	while (pthread_create(&thread, &attr, fn, arg))
		usleep(1000);
}

static void fault_on_each_cpu(void)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		cpu_set_t one;

		if (!CPU_ISSET(cpu, &cpus))
			continue;

		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (sched_setaffinity(0, sizeof(one), &one))
			exit(1);
		pages[next_page++ * page_size] = 1;
	}
	sem_post(&finished);
}

static void *idle(void *arg)
{
	while (sem_wait(&wake))
		;
	fault_on_each_cpu();
	return arg;
}

static void *relay(void *arg)
{
	/* Lives of different lengths keep the chains out of step. */
	usleep(life_us + life_us * (long)arg / 16);

	if (go)
		fault_on_each_cpu();
	else
		spawn(relay, arg);
	return NULL;
}

static int thread_churn(int argc, const char **argv)
{
	long nr_idle, nr_relays, nr_pages;
	sigset_t usr1;
	int sig;

	if (argc != 3) {
		fprintf(stderr, "Error: expected IDLE RELAYS LIFE_US\n");
		return 1;
	}
	if (prctl(PR_SET_NAME, "churn") || sched_getaffinity(0, sizeof(cpus), &cpus))
		return 1;

	nr_idle = atol(argv[0]);
	nr_relays = atol(argv[1]);
	life_us = atol(argv[2]);
	nr_pages = (nr_idle + nr_relays) * CPU_COUNT(&cpus);
	pages = mmap(NULL, nr_pages * page_size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return 1;
	madvise(pages, nr_pages * page_size, MADV_NOHUGEPAGE);

	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usr1, NULL);
	sem_init(&wake, 0, 0);
	sem_init(&finished, 0, 0);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 256 * 1024);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);

	for (long i = 0; i < nr_idle; i++)
		spawn(idle, NULL);
	for (long i = 0; i < nr_relays; i++)
		spawn(relay, (void *)i);
	puts("ready");
	fflush(stdout);

	sigwait(&usr1, &sig);
	go = 1;
	for (long i = 0; i < nr_idle; i++)
		sem_post(&wake);
	for (long i = 0; i < nr_idle + nr_relays; i++) {
		while (sem_wait(&finished))
			;
	}

	printf("%lx %lx %ld\n", (unsigned long)pages,
	       (unsigned long)(pages + nr_pages * page_size), nr_pages);
	fflush(stdout);
	pause();
	return 0;
}

DEFINE_WORKLOAD(thread_churn);
