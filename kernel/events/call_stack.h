/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_CALL_STACK_H
#define _KERNEL_EVENTS_CALL_STACK_H

#include <linux/percpu.h>
#include <linux/perf_call_stack.h>
#include <linux/perf_event.h>

/**
 * struct perf_call_stack_cpu - why a CPU records call stacks without a counter
 * @holds:	running software events, contexts with a waiting event, and @lingers
 * @lingers:	an event has stopped since the last context switch
 * @switching_in: the core is putting on the events of a task that is switched in
 */
struct perf_call_stack_cpu {
	unsigned int	holds;
	bool		lingers;
	bool		switching_in;
};

DECLARE_PER_CPU(struct perf_call_stack_cpu, perf_call_stack_cpu);

bool perf_call_stack_accept(struct perf_event *event);
int perf_call_stack_get(struct perf_event *event);
void perf_call_stack_put(struct perf_event *event);
struct kmem_cache *perf_call_stack_cache(void);

void perf_call_stack_start(struct perf_event *event);
void perf_call_stack_stop(struct perf_event *event);
void perf_call_stack_wait(struct perf_event *leader);
void perf_call_stack_end_wait(struct perf_event_pmu_context *epc);
void perf_call_stack_disabled(struct perf_event *event);
void perf_call_stack_end_linger(void);

void perf_call_stack_sample(struct perf_event *event, struct perf_sample_data *data);
void perf_call_stack_fork(struct task_struct *child);

/* Does @event sample call stacks, with a counter or without? */
static inline bool has_call_stack(struct perf_event *event)
{
	return event->attach_state & PERF_ATTACH_TASK_DATA;
}

/* Is it an event of another PMU that reads them through the driver? */
static inline bool borrows_call_stack(struct perf_event *event)
{
	return event->attach_state & PERF_ATTACH_CALL_STACK;
}

#endif /* _KERNEL_EVENTS_CALL_STACK_H */
