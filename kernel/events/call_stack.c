// SPDX-License-Identifier: GPL-2.0
/*
 * User call stacks that the hardware records, beyond the events of its own PMU.
 *
 * Such a stack is only whole if the hardware has seen every call and return. It
 * needs no counter for that, so we have it go on, by taking a hold,
 *
 *  - while a software event is on that reads the stack,
 *  - while an event waits for a counter, and
 *  - from the moment an event stops until the next context switch.
 *
 * The holds belong to a CPU, and change with interrupts off. Each goes away with
 * the event that it was taken for, so the driver gets the calls of a context
 * switch for as long as there is one.
 */

#include <linux/cleanup.h>
#include <linux/irqflags.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>

#include "call_stack.h"
#include "internal.h"
#include "subject.h"

DEFINE_PER_CPU(struct perf_call_stack_cpu, perf_call_stack_cpu);

/*
 * The stack stands still in the kernel, so samples that nest store the same
 * entries, and can share one buffer.
 */
static DEFINE_PER_CPU(u64 [(sizeof(struct perf_branch_stack) +
			    PERF_CALL_STACK_MAX * sizeof(struct perf_branch_entry)) / sizeof(u64)],
		      sample_buffer);

static const struct perf_call_stack_ops *driver __ro_after_init;

void __init perf_call_stack_register(const struct perf_call_stack_ops *ops)
{
	driver = ops;
}

struct kmem_cache *perf_call_stack_cache(void)
{
	return driver->cache;
}

/* Is pmu::sched_task() still to be called for the task that comes next? */
bool perf_call_stack_switching(void)
{
	return __this_cpu_read(perf_call_stack_cpu.switching_in) || !task_curr(current);
}

static bool wants_user_stack(struct perf_event *event)
{
	const u64 mask = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER |
			 PERF_SAMPLE_BRANCH_KERNEL;

	return driver && !event->attr.exclude_host &&
	       (event->attr.branch_sample_type & mask) == (mask & ~PERF_SAMPLE_BRANCH_KERNEL);
}

/**
 * perf_call_stack_accept - can a software event have the branches that it asks for?
 * @event: has a branch stack, and is in pmu::event_init()
 */
bool perf_call_stack_accept(struct perf_event *event)
{
	const u64 allowed = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER |
			    PERF_SAMPLE_BRANCH_HV | PERF_SAMPLE_BRANCH_HW_INDEX |
			    PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;

	if (!wants_user_stack(event) || (event->attr.branch_sample_type & ~allowed))
		return false;

	event->attach_state |= PERF_ATTACH_TASK_DATA;
	return true;
}

/* After pmu::event_init(). An inherited event lives off its parent's reference. */
int perf_call_stack_get(struct perf_event *event)
{
	int err;

	if (!has_call_stack(event) || event->pmu->task_ctx_nr != perf_sw_context ||
	    !wants_user_stack(event))
		return 0;

	err = event->parent ? 0 : driver->get();
	if (!err)
		event->attach_state |= PERF_ATTACH_CALL_STACK;
	return err;
}

void perf_call_stack_put(struct perf_event *event)
{
	if (!event->parent)
		driver->put();
}

static void hold(void)
{
	lockdep_assert_irqs_disabled();

	if (__this_cpu_inc_return(perf_call_stack_cpu.holds) == 1)
		driver->hold(true);
}

static void unhold(void)
{
	lockdep_assert_irqs_disabled();

	if (!__this_cpu_dec_return(perf_call_stack_cpu.holds))
		driver->hold(false);
}

/* The event may be back before the task is switched out. */
static void linger(void)
{
	if (__this_cpu_read(perf_call_stack_cpu.lingers) || perf_call_stack_switching() ||
	    (current->flags & PF_EXITING))
		return;

	__this_cpu_write(perf_call_stack_cpu.lingers, true);
	hold();
}

/* At a context switch, and when an event leaves its context for good. */
void perf_call_stack_end_linger(void)
{
	if (!__this_cpu_read(perf_call_stack_cpu.lingers))
		return;

	__this_cpu_write(perf_call_stack_cpu.lingers, false);
	unhold();
}

/* @event has been put on its PMU. */
void perf_call_stack_start(struct perf_event *event)
{
	if (borrows_call_stack(event))
		hold();
}

/* @event is taken off its PMU, which is still disabled. */
void perf_call_stack_stop(struct perf_event *event)
{
	if (wants_user_stack(event))
		linger();
	if (borrows_call_stack(event))
		unhold();
}

static bool is_waiting(struct perf_event *event)
{
	return has_call_stack(event) && wants_user_stack(event) &&
	       event->state == PERF_EVENT_STATE_INACTIVE &&
	       event->group_leader->state == PERF_EVENT_STATE_INACTIVE;
}

/*
 * The flexible group of @leader did not get on, and waits for a rotation. One
 * hold serves a context, and epc->waiting is an event that justifies it.
 */
void perf_call_stack_wait(struct perf_event *leader)
{
	struct perf_event_pmu_context *epc = leader->pmu_ctx;
	struct perf_event *sibling;

	if (epc->waiting)
		return;

	if (is_waiting(leader))
		epc->waiting = leader;
	for_each_sibling_event(sibling, leader) {
		if (is_waiting(sibling))
			epc->waiting = sibling;
	}
	if (epc->waiting)
		hold();
}

void perf_call_stack_end_wait(struct perf_event_pmu_context *epc)
{
	epc->waiting = NULL;
	linger();
	unhold();
}

/* @event has been disabled, and so has its group if it is the leader. */
void perf_call_stack_disabled(struct perf_event *event)
{
	struct perf_event_pmu_context *epc = event->group_leader->pmu_ctx;
	struct perf_event *other;

	if (is_waiting(epc->waiting))
		return;

	list_for_each_entry(other, &event->ctx->event_list, event_entry) {
		if (other->group_leader->pmu_ctx == epc && is_waiting(other) &&
		    perf_event_applies_here(other)) {
			epc->waiting = other;
			return;
		}
	}
	perf_call_stack_end_wait(epc);
}

/* Give the sample of a software event the stack of current. */
void perf_call_stack_sample(struct perf_event *event, struct perf_sample_data *data)
{
	struct perf_branch_stack *stack;

	/* A wakeup is delivered to the events of the task that is woken. */
	if (perf_event_is_crosstask(event))
		return;

	guard(irqsave)();
	if (!driver->active())
		return;

	stack = (struct perf_branch_stack *)this_cpu_ptr(sample_buffer);
	driver->read(stack);
	perf_sample_save_brstack(data, event, stack, NULL);
}

/**
 * perf_call_stack_push - current is made to enter a function without a call
 * @from: where it was
 * @to: the function, which will return as if it had been called
 */
void perf_call_stack_push(unsigned long from, unsigned long to)
{
	guard(irqsave)();
	if (driver && driver->active())
		driver->push(from, to);
}

/**
 * perf_call_stack_pop - current is made to leave a function without a return
 */
void perf_call_stack_pop(void)
{
	guard(irqsave)();
	if (driver && driver->active())
		driver->pop();
}

static bool stack_is_recorded(void)
{
	guard(irqsave)();
	return driver->active();
}

static void copy_stack(void *data)
{
	guard(irqsave)();
	if (driver->active())
		driver->copy(data);
}

/* A child that goes on from its parent's stack pointer has its parent's frames. */
void perf_call_stack_fork(struct task_struct *child)
{
	if (driver && child->mm && stack_is_recorded() &&
	    user_stack_pointer(task_pt_regs(child)) == user_stack_pointer(current_pt_regs()))
		perf_ctx_data_fork(child, copy_stack);
}
