/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_SUBJECT_H
#define _KERNEL_EVENTS_SUBJECT_H

#include <linux/perf_event.h>

/* The task that a sample of @event is about, or NULL for whichever is running. */
static inline struct task_struct *perf_event_subject(struct perf_event *event)
{
	return READ_ONCE(event->subject) ?: READ_ONCE(event->ctx->task);
}

/* Must a sample of @event keep away from the state of current? */
static inline bool perf_event_is_crosstask(struct perf_event *event)
{
	struct task_struct *task = perf_event_subject(event);

	return task && task != current;
}

void perf_sample_for_subject(struct perf_event *event, struct perf_sample_data *data,
			     struct perf_callchain_entry *callchain);

#endif /* _KERNEL_EVENTS_SUBJECT_H */
