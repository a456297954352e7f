// SPDX-License-Identifier: GPL-2.0
/* The LBR as the core's source of user call stacks; see kernel/events/call_stack.c. */

#include <linux/perf_call_stack.h>
#include <linux/perf_event.h>

#include "../perf_event.h"

static_assert(MAX_LBR_ENTRIES <= PERF_CALL_STACK_MAX);

static int lbr_stack_get(void)
{
	/* The PMU has failed to start after all. */
	if (!x86_pmu.lbr_nr)
		return -EOPNOTSUPP;

	return x86_add_exclusive(x86_lbr_exclusive_lbr);
}

static void lbr_stack_put(void)
{
	x86_del_exclusive(x86_lbr_exclusive_lbr);
}

static void lbr_stack_hold(bool on)
{
	struct cpu_hw_events *cpuc = this_cpu_ptr(&cpu_hw_events);
	struct pmu *pmu = cpuc->pmu;

	/* A kind of core that the driver does not know */
	if (!pmu)
		return;

	cpuc->lbr_held = on;
	cpuc->lbr_changed = true;
	if (on)
		perf_sched_cb_inc(pmu);
	else
		perf_sched_cb_dec(pmu);

	/* An event overrides the hold, and pmu::sched_task() takes it up by itself. */
	if (cpuc->lbr_users || (on && perf_call_stack_switching()))
		return;

	perf_pmu_disable(pmu);
	perf_pmu_enable(pmu);
}

static bool lbr_stack_active(void)
{
	return lbr_has_stack_of(this_cpu_ptr(&cpu_hw_events.lbr), current);
}

static void lbr_stack_edit(struct lbr_entry *top)
{
	struct pmu *pmu = x86_get_pmu(smp_processor_id());

	perf_pmu_disable(pmu);
	intel_pmu_lbr_edit_stack(top);
	perf_pmu_enable(pmu);
}

static void lbr_stack_push(unsigned long from, unsigned long to)
{
	/*
	 * User space chooses both, and the registers take only addresses. An empty
	 * source would end the stack.
	 */
	lbr_stack_edit(&(struct lbr_entry){
		.from	= clamp(from, 1, TASK_SIZE_MAX - 1),
		.to	= clamp(to, 1, TASK_SIZE_MAX - 1),
	});
}

static void lbr_stack_pop(void)
{
	lbr_stack_edit(NULL);
}

static void lbr_stack_copy(void *ctx)
{
	x86_pmu.lbr_save(ctx);
	*task_context_stamp(ctx) = (struct lbr_stamp){
		.mode	= this_cpu_read(cpu_hw_events.lbr.mode),
		.cpu	= -1,
	};
}

static struct perf_call_stack_ops lbr_stack_ops __ro_after_init = {
	.get	= lbr_stack_get,
	.put	= lbr_stack_put,
	.hold	= lbr_stack_hold,
	.active	= lbr_stack_active,
	.read	= intel_pmu_lbr_read_stack,
	.push	= lbr_stack_push,
	.pop	= lbr_stack_pop,
	.copy	= lbr_stack_copy,
};

void __init intel_pmu_lbr_stack_init(void)
{
	lbr_stack_ops.cache = x86_get_pmu(smp_processor_id())->task_ctx_cache;
	if (lbr_stack_ops.cache && x86_pmu_has_lbr_callstack())
		perf_call_stack_register(&lbr_stack_ops);
}
