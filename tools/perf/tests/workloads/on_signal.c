// SPDX-License-Identifier: GPL-2.0
/*
 * on_signal FAULTS [now | leaderless | crowded N]: take page faults in one function.
 *
 * It prints its pid. At each SIGUSR1 it then takes the faults in on_signal_faults(),
 * and prints "done". With "now" it takes them at once and exits. With "leaderless"
 * the first thread exits at the start. With "crowded" it has N data mappings, at
 * low addresses.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>

#include <internal/lib.h>
#include <linux/compiler.h>

#include "../tests.h"

static sigset_t usr1;
static long faults;

static noinline void on_signal_faults(char *page)
{
	WRITE_ONCE(*page, 1);
}

static void take_faults(void)
{
	char *page = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	for (long i = 0; i < faults; i++) {
		on_signal_faults(page);
		madvise(page, page_size, MADV_DONTNEED);
	}
}

static void *serve(void *arg)
{
	int sig;

	dprintf(STDOUT_FILENO, "%d\n", getpid());
	while (!sigwait(&usr1, &sig)) {
		take_faults();
		dprintf(STDOUT_FILENO, "done\n");
	}
	return arg;
}

static int on_signal(int argc, const char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	faults = argc ? atol(argv[0]) : 0;
	if (!strcmp(mode, "now")) {
		take_faults();
		return 0;
	}

	/* The gaps keep them from merging. */
	for (long i = 0; argc > 2 && i < atol(argv[2]); i++) {
		if (mmap((void *)(0x10000000 + 2 * i * page_size), page_size, PROT_READ,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
			return 1;
	}

	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	signal(SIGUSR1, SIG_DFL);
	sigprocmask(SIG_BLOCK, &usr1, NULL);

	if (!strcmp(mode, "leaderless") && !pthread_create(&thread, NULL, serve, NULL))
		pthread_exit(NULL);
	serve(NULL);
	return 1;
}

DEFINE_WORKLOAD(on_signal);
