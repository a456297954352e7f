/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ending a test from anywhere: a case, a helper, a workload or a benchmark.
 *
 * A library function that has no way to return an error fails the test, and a
 * require_*() skips it. Each case is a process of its own, so its descriptors,
 * mappings and children need no teardown. Nor does what it has changed in the
 * machine through this library: see undo_later().
 */
#ifndef PERF_EVENTS_TEST_H
#define PERF_EVENTS_TEST_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "kselftest.h"

#define MSEC	1000000ULL
#define NOBODY	65534

/* Both end the calling process, without FIXTURE_TEARDOWN(). A parent sees that in reap(). */
__noreturn __printf(1, 2) void die(const char *format, ...);
__noreturn __printf(1, 2) void skip_test(const char *format, ...);

/* Say what the process is doing. A later die() prints it too. */
__printf(1, 2) void die_context(const char *format, ...);

#define skip_unless(cond, ...)	((cond) ? (void)0 : skip_test(__VA_ARGS__))

/* Like ASSERT_TRUE() and ASSERT_EQ(), but these need no _metadata. */
#define check(cond)	((cond) ? (void)0 : die("%s:%d: %s (%m)", __FILE__, __LINE__, #cond))

#define check_eq(a, b) do {							\
	long long __a = (a), __b = (b);						\
										\
	if (__a != __b)								\
		die("%s:%d: %s is %lld, but %s is %lld",			\
		    __FILE__, __LINE__, #a, __a, #b, __b);			\
} while (0)

/* The result of @call, which must not be negative. */
#define must(call) ({								\
	typeof(call) __result = (call);						\
										\
	if (__result < 0)							\
		die("%s:%d: %s: %m", __FILE__, __LINE__, #call);		\
	__result;								\
})

/* Whether @cond comes true within @ms milliseconds. */
#define eventually(cond, ms) ({							\
	uint64_t __end = now_ns() + (ms) * MSEC;				\
	bool __met;								\
										\
	while (!(__met = (cond)) && now_ns() < __end)				\
		usleep(1000);							\
	__met;									\
})

uint64_t clock_ns(clockid_t clock);

static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* The seed of a property test: fixed, unless PERF_TEST_SEED names another. */
unsigned int test_seed(void);

/*
 * Have the program's first process call @undo, which returns 0 for success:
 * after the case, however that ends, or at exit if there are no cases. The
 * latest comes first, and only the first request for a @path counts.
 */
void undo_later(int (*undo)(const char *path, const char *text), const char *path,
		const char *text);

/* Undo now what was requested since undo_mark() returned @mark, or with 0 everything. */
int undo_mark(void);
void undo_since(int mark);

/* For harness.h: each fork of the caller starts a case, which reports a skip to @note_skip. */
void cases_begin(void (*note_skip)(const char *reason));

#endif /* PERF_EVENTS_TEST_H */
