/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_DESCRIBE_H
#define _KERNEL_EVENTS_DESCRIBE_H

#include <linux/perf_event.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#include "internal.h"

/* In signal_struct::perf_owed, while the mappings are written */
#define PERF_DESCRIBE_PAYING ULONG_MAX

extern atomic_long_t perf_describe_gen;

typedef void (perf_iterate_f)(struct perf_event *event, void *data);

void perf_describe_open(struct perf_event *event);
void perf_describe_again(struct perf_event *event);
void __perf_describe_current(struct perf_event *event);
void perf_describe_lost(struct perf_event *event, struct task_struct *task);
void perf_describe_fork(struct task_struct *child);
void perf_describe_exec(void);

/* @event is about to write a sample. May be called in NMI. */
static __always_inline void perf_describe_current(struct perf_event *event)
{
	unsigned long gen = atomic_long_read(&perf_describe_gen);

	if (READ_ONCE(current->perf_told) != gen || READ_ONCE(current->signal->perf_told) != gen)
		__perf_describe_current(event);
}

/* Has @event started to listen after generation @told? */
static inline bool perf_describe_wanted(struct perf_event *event, unsigned long told)
{
	return READ_ONCE((event->parent ?: event)->describe_gen) > told;
}

/* The part of @rb that is kept for the mappings of processes that it has samples of. */
static inline unsigned long perf_describe_spare(struct perf_buffer *rb)
{
	return min(perf_data_size(rb) / 8, SZ_32K);
}

/* How much room a record of @event must leave in @rb. */
static __always_inline unsigned long perf_describe_margin(struct perf_event *event,
							  struct perf_buffer *rb)
{
	if (!event->attr.describe || READ_ONCE(current->signal->perf_owed) == PERF_DESCRIBE_PAYING)
		return 0;

	return perf_describe_spare(rb);
}

/* In core.c */
void perf_iterate_sb(perf_iterate_f output, void *data, struct perf_event_context *task_ctx);
void perf_event_mmap_since(struct vm_area_struct *vma, unsigned long told);

#endif /* _KERNEL_EVENTS_DESCRIBE_H */
