// SPDX-License-Identifier: GPL-2.0
/*
 * Clocks for the time that a task is off the CPU.
 *
 * While there are such events, the scheduler notes when each task leaves its CPU
 * and when it is woken. The time is booked when the task is back: its events are
 * running then, and its user stack is still the one with which it left.
 *
 * A note may be older than the event, and then counts as its start. So a task
 * that was already asleep needs no visit.
 *
 * See Documentation/admin-guide/perf-off-cpu.rst.
 */

#include <linux/init.h>
#include <linux/minmax.h>
#include <linux/perf_event.h>
#include <linux/perf_off_cpu.h>
#include <linux/pid_namespace.h>
#include <linux/sched/task_stack.h>

#include "call_stack.h"
#include "internal.h"
#include "process.h"
#include "sinks.h"
#include "subject.h"

enum { SLEEP_CLOCK, WAIT_CLOCK };

DEFINE_STATIC_KEY_FALSE(perf_off_cpu_events);

/* The running events. Only this CPU uses the list, with interrupts off. */
static DEFINE_PER_CPU(struct hlist_head, running);

static struct pmu off_cpu_pmu;

static struct perf_event *root_of(struct perf_event *event)
{
	return event->parent ?: event;
}

/* From when on the absence of @task is still to be booked to @event. */
static u64 booked_until(struct perf_event *event, struct task_struct *task)
{
	struct hw_perf_event *hwc = &root_of(event)->hw;
	/* Matches the releases in flush_locked() and perf_off_cpu_flush(). */
	bool passed = task->pid <= smp_load_acquire(&hwc->flush_pid);

	return max(max(passed ? atomic64_read(&hwc->flush_to) : 0, atomic64_read(&hwc->flushed)),
		   max(atomic64_read(&root_of(event)->enabled_at),
		       atomic64_read(&root_of(event->group_leader)->enabled_at)));
}

/* What the clock of @event gains from the absence of @task, up to @end. */
static u64 time_away(struct perf_event *event, struct task_struct *task, bool asleep, u64 end)
{
	u64 start = max(task->perf_left_at, booked_until(event, task));
	u64 woken;

	/* The clocks of two CPUs can differ a little. */
	if (start >= end)
		return 0;

	/* A task that was preempted has no wakeup after its leaving. */
	woken = asleep ? end : clamp(task->perf_woken_at, start, end);

	return event->attr.config == SLEEP_CLOCK ? woken - start : end - woken;
}

/*
 * Count @time, and return the weight of the sample that is due, or 0. A time of a
 * period or more has a sample of its own. Shorter ones add up, and the one that
 * completes a period stands for it, so the weights are true on average.
 */
static u64 book(struct perf_event *event, u64 time)
{
	struct hw_perf_event *hwc = &event->hw;

	local64_add(time, &event->count);

	if (!is_sampling_event(event) || !time)
		return 0;
	if (time >= hwc->sample_period)
		return time;
	if (local64_sub_return(time, &hwc->period_left) > 0)
		return 0;

	local64_add(hwc->sample_period, &hwc->period_left);
	return hwc->sample_period;
}

/* There is at most one for each context switch, so they need no throttle. */
static void sample(struct perf_event *event, u64 weight, struct pt_regs *regs)
{
	struct perf_sample_data data;

	if (event->attr.exclude_kernel) {
		if (!is_user_task(current))
			return;
		regs = task_pt_regs(current);
	}

	perf_sample_data_init(&data, 0, weight);
	perf_swevent_overflow(event, 1, &data, regs);
}

void __perf_off_cpu_arrive(void)
{
	struct hlist_head *head = this_cpu_ptr(&running);
	struct perf_event *event;
	struct pt_regs regs;
	u64 now;

	if (hlist_empty(head) || is_idle_task(current))
		return;

	now = local_clock();
	memset(&regs, 0, sizeof(regs));
	perf_fetch_caller_regs(&regs);

	hlist_for_each_entry(event, head, hlist_entry) {
		u64 weight = book(event, time_away(event, current, false, now));

		if (weight && !(event->hw.state & PERF_HES_STOPPED))
			sample(event, weight, &regs);
	}
}

/**
 * struct flush - the part of one task in a flush
 * @event:	the root of a process event
 * @regs:	the user registers of the task, if it has any
 * @time:	what it adds to the clock
 */
struct flush {
	struct perf_event	*event;
	struct pt_regs		regs;
	u64			time;
};

/* @task cannot be switched meanwhile, so either it or we book each moment. */
static int flush_locked(struct task_struct *task, void *arg)
{
	struct flush *flush = arg;
	struct hw_perf_event *hwc = &flush->event->hw;

	if (!task_curr(task) && !(READ_ONCE(task->__state) & TASK_NEW) &&
	    !READ_ONCE(task->perf_exited)) {
		flush->time = time_away(flush->event, task, !task_is_runnable(task),
					atomic64_read(&hwc->flush_to));
		flush->regs = *task_pt_regs(task);
	}

	/* Matches the acquire in booked_until(). */
	smp_store_release(&hwc->flush_pid, task->pid);
	return 0;
}

/* The stack is in another address space, so the call chain is just the address. */
static void flush_sample(struct flush *flush, struct task_struct *task, u64 weight)
{
	DEFINE_RAW_FLEX(struct perf_callchain_entry, callchain, ip, 2);
	struct perf_event *event = flush->event;
	struct perf_sample_data data;

	if (!event->attr.exclude_callchain_user) {
		callchain->ip[callchain->nr++] = PERF_CONTEXT_USER;
		callchain->ip[callchain->nr++] = instruction_pointer(&flush->regs);
	}

	guard(irqsave)();

	WRITE_ONCE(event->subject, task);
	perf_sample_data_init(&data, 0, weight);
	data.code_page_size = 0;
	data.sample_flags |= PERF_SAMPLE_CODE_PAGE_SIZE;
	perf_sample_for_subject(event, &data, callchain);
	perf_event_output(event, &data, &flush->regs);
	WRITE_ONCE(event->subject, NULL);
}

static void flush_task(struct perf_event *event, struct task_struct *task)
{
	struct perf_member *member = perf_watch_member(event->watch, task);
	struct flush flush = { .event = event };
	u64 weight;

	if (!member || !perf_member_has_enabled(member, event) || !try_get_task_stack(task))
		return;

	task_call_func(task, flush_locked, &flush);
	put_task_stack(task);

	weight = book(event, flush.time);
	if (weight && is_user_task(task) && user_mode(&flush.regs))
		flush_sample(&flush, task, weight);
}

/* Should the reader make room first? Half is left to the running tasks. */
static bool ring_is_crowded(struct perf_event *event)
{
	struct perf_sinks *sinks = READ_ONCE(event->sinks);
	struct perf_buffer *rb;

	guard(preempt)();
	rb = sinks && is_sampling_event(event) ? perf_sink_buffer(sinks) : NULL;

	return rb && perf_buffer_used(rb) > perf_data_size(rb) / 2;
}

/**
 * perf_off_cpu_flush - PERF_EVENT_IOC_FLUSH: book the tasks that are still away
 * @event: the caller holds the mutex of its context
 *
 * The walk goes by pid, so that it can stop and go on. Tasks up to hw.flush_pid
 * are booked until hw.flush_to, and the others until hw.flushed. It books to the
 * root, which never runs and so is ours.
 *
 * Return: 0, or -EAGAIN or -EINTR, after which the next call goes on.
 */
int perf_off_cpu_flush(struct perf_event *event)
{
	struct hw_perf_event *hwc = &event->hw;
	int nr = hwc->flush_pid;

	if (event->pmu != &off_cpu_pmu || !event->watch)
		return -EINVAL;

	if (!nr)
		atomic64_set(&hwc->flush_to, local_clock());

	for (;; cond_resched()) {
		struct task_struct *task;
		struct pid *pid;

		if (fatal_signal_pending(current))
			return -EINTR;

		guard(rcu)();

		pid = find_ge_pid(nr + 1, &init_pid_ns);
		if (!pid)
			break;
		if (ring_is_crowded(event))
			return -EAGAIN;

		nr = pid_nr(pid);
		task = pid_task(pid, PIDTYPE_PID);
		if (task)
			flush_task(event, task);
	}

	if (atomic64_read(&hwc->flush_to) > atomic64_read(&hwc->flushed))
		atomic64_set(&hwc->flushed, atomic64_read(&hwc->flush_to));
	/* Matches the acquire in booked_until(). */
	smp_store_release(&hwc->flush_pid, 0);
	return 0;
}

/* PERF_EVENT_IOC_RESET also drops the time of the tasks that are away. */
void perf_off_cpu_reset(struct perf_event *event)
{
	if (event->pmu == &off_cpu_pmu && !event->parent)
		atomic64_set(&event->hw.flushed, local_clock());
}

static void off_cpu_destroy(struct perf_event *event)
{
	static_branch_dec(&perf_off_cpu_events);
}

static int off_cpu_event_init(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	struct hw_perf_event *hwc = &event->hw;

	if (attr->type != off_cpu_pmu.type)
		return -ENOENT;

	/* Time away has no privilege level, but a sample needs registers. */
	if (attr->config > WAIT_CLOCK || (attr->exclude_user && attr->exclude_kernel))
		return -EINVAL;

	if (attr->sigtrap || (has_branch_stack(event) && !perf_call_stack_accept(event)))
		return -EOPNOTSUPP;

	/* As for the other clocks, a frequency is a fixed period. */
	if (attr->freq && attr->sample_freq) {
		attr->sample_period = max(div64_u64(NSEC_PER_SEC, attr->sample_freq), 1);
		hwc->sample_period = attr->sample_period;
		hwc->last_period = hwc->sample_period;
		local64_set(&hwc->period_left, hwc->sample_period);
	}
	attr->freq = 0;

	if (!event->parent) {
		static_branch_inc(&perf_off_cpu_events);
		event->destroy = off_cpu_destroy;
		atomic64_set(&event->enabled_at, local_clock());
	}
	return 0;
}

static void off_cpu_start(struct perf_event *event, int flags)
{
	event->hw.state = 0;
}

static void off_cpu_stop(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED;
}

static int off_cpu_add(struct perf_event *event, int flags)
{
	event->hw.state = flags & PERF_EF_START ? 0 : PERF_HES_STOPPED;
	hlist_add_head(&event->hlist_entry, this_cpu_ptr(&running));
	perf_event_update_userpage(event);

	return 0;
}

static void off_cpu_del(struct perf_event *event, int flags)
{
	hlist_del(&event->hlist_entry);
}

static void off_cpu_read(struct perf_event *event)
{
}

PMU_FORMAT_ATTR(event, "config:0");

static struct attribute *format_attrs[] = {
	&format_attr_event.attr,
	NULL,
};

PMU_EVENT_ATTR_STRING(sleep-clock, sleep_clock, "event=0");
PMU_EVENT_ATTR_STRING(sleep-clock.unit, sleep_unit, "msec");
PMU_EVENT_ATTR_STRING(sleep-clock.scale, sleep_scale, "1e-6");
PMU_EVENT_ATTR_STRING(wait-clock, wait_clock, "event=1");
PMU_EVENT_ATTR_STRING(wait-clock.unit, wait_unit, "msec");
PMU_EVENT_ATTR_STRING(wait-clock.scale, wait_scale, "1e-6");

static struct attribute *event_attrs[] = {
	&sleep_clock.attr.attr, &sleep_unit.attr.attr, &sleep_scale.attr.attr,
	&wait_clock.attr.attr, &wait_unit.attr.attr, &wait_scale.attr.attr,
	NULL,
};

static const struct attribute_group format_group = { .name = "format", .attrs = format_attrs };
static const struct attribute_group event_group = { .name = "events", .attrs = event_attrs };
static const struct attribute_group *attr_groups[] = { &format_group, &event_group, NULL };

static struct pmu off_cpu_pmu = {
	.task_ctx_nr	= perf_sw_context,
	.capabilities	= PERF_PMU_CAP_NO_NMI,
	.attr_groups	= attr_groups,

	.event_init	= off_cpu_event_init,
	.add		= off_cpu_add,
	.del		= off_cpu_del,
	.start		= off_cpu_start,
	.stop		= off_cpu_stop,
	.read		= off_cpu_read,
};

static int __init off_cpu_init(void)
{
	return perf_pmu_register(&off_cpu_pmu, "off_cpu", -1);
}
device_initcall(off_cpu_init);
