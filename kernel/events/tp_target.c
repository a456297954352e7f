// SPDX-License-Identifier: GPL-2.0
/*
 * Deliver a tracepoint to the events of the task that it is about.
 *
 * A wakeup fires in the waker, or in an interrupt. The events of the woken task,
 * the target, are not scheduled in on this CPU, so nothing that rests on an
 * event being ACTIVE holds here. The lock of their context takes its place.
 */

#include <linux/cleanup.h>
#include <linux/jiffies.h>
#include <linux/perf_event.h>
#include <linux/rcupdate.h>
#include <linux/sched.h>

#include "process.h"
#include "subject.h"
#include "tp_target.h"

void perf_tp_target_init(struct perf_event *event)
{
	if (!is_sampling_event(event) || !is_tp_target_event(event))
		return;

	event->hw.tp_tick = jiffies;
	/* Whoever may watch a whole CPU can have these stacks anyway. */
	if (!event->parent && (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
		event->hw.tp_any_stack = !perf_allow_cpu();
}

/*
 * perf_callchain() leaves out the user stack of another task by itself. The raw
 * record has the pid of current, but needs perf_allow_tracepoint().
 */
static void perf_tp_target_prepare(struct perf_event *event, struct perf_sample_data *data)
{
	static struct perf_callchain_entry no_callchain;
	struct perf_event *parent = event->parent ?: event;

	perf_sample_for_subject(event, data, parent->hw.tp_any_stack ? NULL : &no_callchain);
}

static void __perf_tp_target_throttle(struct perf_event *event, bool throttle)
{
	if (event->state != PERF_EVENT_STATE_INACTIVE)
		return;

	/* No member may lift the throttle within the jiffy that set it. */
	if (throttle && is_tp_target_event(event))
		event->hw.tp_tick = jiffies;

	if (throttle == (event->hw.interrupts == MAX_INTERRUPTS))
		return;

	event->hw.interrupts = throttle ? MAX_INTERRUPTS : 0;
	if (event == event->group_leader)
		perf_log_throttle(event, perf_event_subject(event), !throttle);
}

/*
 * Throttle or unthrottle a group that is not scheduled in. There is no PMU to
 * tell, and event_sched_in() lifts the throttle like any other.
 */
static void perf_tp_target_throttle(struct perf_event *event, bool throttle)
{
	struct perf_event *sibling, *leader = event->group_leader;

	__perf_tp_target_throttle(leader, throttle);
	for_each_sibling_event(sibling, leader)
		__perf_tp_target_throttle(sibling, throttle);
}

/*
 * The tick unthrottles events and adjusts their frequency, but it visits only
 * ACTIVE ones, and is stopped on an idle CPU that still wakes tasks. Catch up
 * at the first hit of each jiffy.
 */
static void perf_tp_target_tick(struct perf_event *event)
{
	struct hw_perf_event *hwc = &event->hw;
	unsigned long ticks = jiffies - hwc->tp_tick;

	if (!ticks)
		return;
	hwc->tp_tick += ticks;

	if (hwc->interrupts == MAX_INTERRUPTS)
		perf_tp_target_throttle(event, false);
	hwc->interrupts = 0;

	if (event->attr.freq) {
		u64 count = local64_read(&event->count);
		s64 delta = count - hwc->freq_count_stamp;

		hwc->freq_count_stamp = count;
		if (delta > 0)
			perf_adjust_period(event, (u64)ticks * TICK_NSEC, delta, false);
	}
}

static void perf_tp_target_sample(struct perf_event *event, u64 count,
				  struct pt_regs *regs,
				  struct perf_sample_data *data,
				  struct perf_raw_record *raw)
{
	struct hw_perf_event *hwc = &event->hw;

	if (event->state != PERF_EVENT_STATE_ACTIVE)
		perf_tp_target_tick(event);

	/* A new period starts in pmu::add(), which may never come on this CPU. */
	if (local64_read(&hwc->period_left) >= 0) {
		hwc->last_period = hwc->sample_period;
		perf_swevent_set_period(event);
	}

	perf_sample_data_init(data, 0, 0);
	perf_sample_save_raw_data(data, event, raw);
	perf_tp_target_prepare(event, data);

	if (!perf_swevent_sample(event, count, data, regs) ||
	    event->state == PERF_EVENT_STATE_ACTIVE)
		return;

	/* The overflow code leaves it to us to stop an INACTIVE event. */
	if (event->pending_disable) {
		event->pending_disable = 0;
		perf_event_disable_inactive(event);
	} else {
		perf_tp_target_throttle(event, true);
	}
}

/*
 * Are @event and its group enabled, but not scheduled in? An ACTIVE event was on
 * the list of this CPU, and has had its turn.
 */
static bool perf_tp_target_listens(struct perf_event *event)
{
	return event->state == PERF_EVENT_STATE_INACTIVE &&
	       event->group_leader->state > PERF_EVENT_STATE_OFF;
}

/*
 * Lock the context of @task, if it may have events for tracepoint @id. The
 * caller has interrupts disabled and is in an RCU read-side critical section.
 */
static struct perf_event_context *perf_tp_target_lock(struct task_struct *task, u16 id)
{
	struct perf_event_context *ctx;

	for (;;) {
		ctx = rcu_dereference_raw(task->perf_event_ctxp);
		if (!ctx || !perf_tp_index_may_have(&ctx->tp_index, id))
			return NULL;

		/* Until it is locked, a context can be swapped with a clone. */
		raw_spin_lock(&ctx->lock);
		if (likely(ctx->task == task))
			return ctx;
		raw_spin_unlock(&ctx->lock);
	}
}

/*
 * The context is started if current is a member too. Its events then see the hit
 * twice, once for each task, as those of two threads would.
 */
static void perf_tp_target_member(struct perf_member *member, struct task_struct *task,
				  u16 id, u64 count, struct pt_regs *regs,
				  struct perf_sample_data *data, struct perf_raw_record *raw)
{
	struct perf_process_ctx *pctx = perf_member_ctx(member);
	struct perf_tp_node *node;

	if (!pctx || !perf_tp_index_may_have(&pctx->ctx.tp_index, id))
		return;

	guard(raw_spinlock)(&pctx->ctx.lock);
	if (!pctx->ctx.is_active)
		perf_process_pass_gates(pctx, member->gates);

	perf_tp_index_for_each(node, &pctx->ctx.tp_index, id, 0) {
		struct perf_event *event = container_of(node, struct perf_event, hw.tp_node);

		if (!perf_member_has_enabled(member, event) ||
		    !perf_tp_event_match(event, raw, regs))
			continue;

		local64_add(count, &event->count);
		if (!is_sampling_event(event))
			continue;

		WRITE_ONCE(event->subject, task);
		perf_tp_target_sample(event, count, regs, data, raw);
		WRITE_ONCE(event->subject, NULL);
	}
}

/*
 * Deliver a tracepoint that is about @task to the events that @task has for
 * this CPU, which keeps this CPU the only writer of their counts and rings.
 *
 * RCU does not suffice to use those events: _free_event() flushes their
 * irq_work and tears them down before the grace period. But an event leaves the
 * index, and changes its state or its group, only under ctx->lock, and the same
 * goes for a context that leaves its task.
 */
void perf_tp_event_target_task(struct task_struct *task, u16 id, u64 count,
			       struct pt_regs *regs, struct perf_sample_data *data,
			       struct perf_raw_record *raw)
{
	struct perf_event_context *ctx;
	struct perf_tp_node *node;

	guard(rcu)();
	guard(irqsave)();

	if (atomic_read(&perf_nr_watches)) {
		struct perf_watch_set *set = perf_task_watches(task);

		for_each_watch(member, set)
			perf_tp_target_member(member, task, id, count, regs, data, raw);
	}

	ctx = perf_tp_target_lock(task, id);
	if (!ctx)
		return;

	perf_tp_index_for_each(node, &ctx->tp_index, id, smp_processor_id()) {
		struct perf_event *event = container_of(node, struct perf_event, hw.tp_node);

		if (!perf_tp_target_listens(event) || !perf_tp_event_match(event, raw, regs))
			continue;

		local64_add(count, &event->count);
		if (is_sampling_event(event))
			perf_tp_target_sample(event, count, regs, data, raw);
	}
	raw_spin_unlock(&ctx->lock);
}
