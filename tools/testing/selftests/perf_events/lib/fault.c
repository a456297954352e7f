// SPDX-License-Identifier: GPL-2.0
#include "fault.h"
#include "machine.h"
#include "task.h"

/* Opened before the failures start, since an open allocates. */
static __thread int nth_fd = -1, all_fd = -1;

/* The probability comes last, so it is restored while the filters still hold. */
static bool setup_slab(const char *filter, const char *probability)
{
	return !setting_write(filter, "Y") &&
	       !setting_write(FAILSLAB "ignore-gfp-wait", "N") &&
	       !setting_write(FAILSLAB "verbose", "0") &&
	       !setting_write(FAILSLAB "interval", "1") &&
	       !setting_write(FAILSLAB "space", "0") &&
	       !setting_write(FAILSLAB "times", "-1") &&
	       !setting_write(FAILSLAB "probability", probability);
}

bool failslab_setup(void)
{
	return setup_slab(FAILSLAB "task-filter", "100");
}

bool fail_page_alloc_setup(void)
{
	return !setting_write(FAIL_PAGE_ALLOC "min-order", "0") &&
	       !setting_write(FAIL_PAGE_ALLOC "ignore-gfp-wait", "N") &&
	       !setting_write(FAIL_PAGE_ALLOC "verbose", "0");
}

bool failslab_cache_setup(const char *cache)
{
	return !setting_write(path_of("/sys/kernel/slab/%s/failslab", cache), "1") &&
	       !setting_write(FAILSLAB "task-filter", "N") &&
	       setup_slab(FAILSLAB "cache-filter", "0");
}

/* A descriptor that came through a fork is the parent's file, so each start opens anew. */
static void start_failing(int *fd, const char *path, int value)
{
	char text[16];
	int len = sprintf(text, "%d", value);

	*fd = must(open(path, O_RDWR | O_CLOEXEC));
	must(write(*fd, text, len));
}

static void stop_failing(int *fd)
{
	int error = errno;

	must(write(*fd, "0", 1));
	close(*fd);
	*fd = -1;
	errno = error;
}

void fail_nth(int nth)
{
	start_failing(&nth_fd, "/proc/thread-self/fail-nth", nth);
}

bool fail_nth_stop(void)
{
	char left;

	must(pread(nth_fd, &left, 1, 0));
	stop_failing(&nth_fd);
	return left == '0';
}

void fail_all(bool fail)
{
	if (fail)
		start_failing(&all_fd, "/proc/thread-self/make-it-fail", 1);
	else
		stop_failing(&all_fd);
}

void fail_cache(bool fail)
{
	must(file_write(FAILSLAB "probability", fail ? "100" : "0"));
}

bool fork_fails(void)
{
	pid_t pid = fork();

	if (!pid)
		_exit(0);
	reap(pid);
	return pid < 0;
}
