/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_TP_TARGET_H
#define _KERNEL_EVENTS_TP_TARGET_H

#include <linux/perf_event.h>
#include <linux/trace_events.h>

#include "internal.h"
#include "tp_index.h"

/* In core.c */
void perf_adjust_period(struct perf_event *event, u64 nsec, u64 count, bool disable);
void perf_event_disable_inactive(struct perf_event *event);
void perf_log_throttle(struct perf_event *event, struct task_struct *task, int enable);
bool perf_swevent_sample(struct perf_event *event, u64 nr,
			 struct perf_sample_data *data, struct pt_regs *regs);

#ifdef CONFIG_EVENT_TRACING

/*
 * Can a tracepoint that fires in another task reach @event? The answer does not
 * change during the life of the event.
 */
static inline bool is_tp_target_event(struct perf_event *event)
{
	if (!event->tp_event || !(event->tp_event->flags & TRACE_EVENT_FL_PERF_TASK))
		return false;

	/* The ring of an any-CPU event is written by the CPU its task runs on. */
	if (!(event->attach_state & PERF_ATTACH_TASK) || (event->cpu < 0 && !event->watch))
		return false;

	/* SIGTRAP is raised in the task that overflows, which is the wrong one. */
	return !event->attr.sigtrap;
}

static inline void perf_tp_target_add(struct perf_event *event, struct perf_event_context *ctx)
{
	/* hw.flags is read for the events of all PMUs. */
	BUILD_BUG_ON(offsetofend(struct hw_perf_event, tp_any_stack) >
		     offsetof(struct hw_perf_event, flags));

	/* A process context is for one CPU, and files its events under 0. */
	if (is_tp_target_event(event))
		perf_tp_index_add(&ctx->tp_index, &event->hw.tp_node,
				  event->attr.config, max(event->cpu, 0));
}

static inline void perf_tp_target_del(struct perf_event *event, struct perf_event_context *ctx)
{
	/* Nothing looks in a dead context or adds to it, so its index may dangle. */
	if (ctx->task == TASK_TOMBSTONE)
		return;

	if (is_tp_target_event(event))
		perf_tp_index_del(&ctx->tp_index, &event->hw.tp_node);
}

void perf_tp_target_init(struct perf_event *event);
void perf_tp_event_target_task(struct task_struct *task, u16 id, u64 count,
			       struct pt_regs *regs, struct perf_sample_data *data,
			       struct perf_raw_record *raw);

/* In core.c */
int perf_tp_event_match(struct perf_event *event, struct perf_raw_record *raw,
			struct pt_regs *regs);

#else

static inline void perf_tp_target_init(struct perf_event *event)
{
}

static inline void perf_tp_target_add(struct perf_event *event, struct perf_event_context *ctx)
{
}

static inline void perf_tp_target_del(struct perf_event *event, struct perf_event_context *ctx)
{
}

#endif /* CONFIG_EVENT_TRACING */

#endif /* _KERNEL_EVENTS_TP_TARGET_H */
