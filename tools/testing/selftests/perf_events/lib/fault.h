/* SPDX-License-Identifier: GPL-2.0 */
/* Making allocations fail, see Documentation/fault-injection/fault-injection.rst. */
#ifndef PERF_EVENTS_FAULT_H
#define PERF_EVENTS_FAULT_H

#include "test.h"

#define FAILSLAB	"/sys/kernel/debug/failslab/"
#define FAIL_PAGE_ALLOC	"/sys/kernel/debug/fail_page_alloc/"

/*
 * Each prepares one kind of failure with setting_write(), and returns false if
 * the kernel lacks it. Nothing fails until it is asked for. To vary a kind, write
 * more settings afterwards.
 */
bool failslab_setup(void);			/* for fail_nth() and fail_all() */
bool fail_page_alloc_setup(void);		/* for fail_nth() */
bool failslab_cache_setup(const char *cache);	/* for fail_cache() */

/* Fail the calling thread's @nth allocation from now, up to fail_nth_stop(). */
void fail_nth(int nth);
/* Returns whether that allocation was reached. Keeps errno. */
bool fail_nth_stop(void);

/* Fail each slab allocation of the calling thread and of its new children, or stop. */
void fail_all(bool fail);
/* Fail each allocation from the cache, by any task, or stop. */
void fail_cache(bool fail);

/* Whether the fork of a child that exits at once fails. Call it with failures asked for. */
bool fork_fails(void);

#endif /* PERF_EVENTS_FAULT_H */
