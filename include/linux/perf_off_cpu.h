/* SPDX-License-Identifier: GPL-2.0 */
/* The scheduler's hooks for kernel/events/off_cpu.c. */
#ifndef _LINUX_PERF_OFF_CPU_H
#define _LINUX_PERF_OFF_CPU_H

#include <linux/jump_label.h>
#include <linux/sched.h>
#include <linux/sched/clock.h>

#ifdef CONFIG_PERF_EVENTS

DECLARE_STATIC_KEY_FALSE(perf_off_cpu_events);

void __perf_off_cpu_arrive(void);

/* @task leaves its CPU, or has been created. */
static __always_inline void perf_off_cpu_leave(struct task_struct *task)
{
	if (static_branch_unlikely(&perf_off_cpu_events))
		task->perf_left_at = local_clock();
}

static __always_inline void perf_off_cpu_wake(struct task_struct *task)
{
	if (static_branch_unlikely(&perf_off_cpu_events))
		task->perf_woken_at = local_clock();
}

/* Current has been switched in, and so have its events. */
static __always_inline void perf_off_cpu_arrive(void)
{
	if (static_branch_unlikely(&perf_off_cpu_events))
		__perf_off_cpu_arrive();
}

#else /* !CONFIG_PERF_EVENTS */

static inline void perf_off_cpu_leave(struct task_struct *task) { }
static inline void perf_off_cpu_wake(struct task_struct *task) { }
static inline void perf_off_cpu_arrive(void) { }

#endif /* CONFIG_PERF_EVENTS */

#endif /* _LINUX_PERF_OFF_CPU_H */
