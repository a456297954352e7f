/* SPDX-License-Identifier: GPL-2.0 */
/* Watching the pages that the kernel allocates for debug store buffers. */
#ifndef PERF_EVENTS_X86_DS_PAGES_H
#define PERF_EVENTS_X86_DS_PAGES_H

#include <sys/sysinfo.h>

#include "x86_ds.h"

#define DS_BUFFER_PAGES	16

/* What an open has returned and allocated: totals, and the first few blocks. */
struct ds_pages {
	int fd, error;
	long nr_pages;
	unsigned int max_order, nr_blocks;
	unsigned long pfn[64];
};

/* Open @attr on the calling thread. ds_open_pages() must succeed. */
struct ds_pages ds_open_traced(struct perf_event_attr attr, int cpu);
struct ds_pages ds_open_pages(enum ds_event event, int cpu);
/* Close the event. Returns whether its pages are freed within ten seconds. */
bool ds_close_frees(const struct ds_pages *pages);
/* Wait until the kernel holds no idle buffer. Fails if PEBS is in use. */
bool ds_settle(void);
/* require_ds() and ds_settle(). */
void require_idle_ds(enum ds_event event);

#endif /* PERF_EVENTS_X86_DS_PAGES_H */
