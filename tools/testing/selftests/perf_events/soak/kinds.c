// SPDX-License-Identifier: GPL-2.0
/* The kinds of event: which the machine has, and which a round uses. */
#include <linux/hw_breakpoint.h>

#include "process.h"
#include "soak.h"
#include "x86_ds.h"

/* The mask of the kinds that can be opened. */
uint64_t probe_kinds(void)
{
	uint64_t kinds = 0;

	for (enum kind kind = 0; kind < NR_KINDS; kind++) {
		/* Without BTS, its attributes would mean an interrupt at each branch. */
		if (kind == BTS && !(kinds & BIT(PEBS)))
			continue;
		if ((kind == LBR || kind == CALL_STACK) && soak->lbr_depth <= 0)
			continue;
		if (event_available(soak->attrs[kind]))
			kinds |= BIT(kind);
	}
	return kinds;
}

void setup_kinds(void)
{
	struct perf_event_attr *attrs = soak->attrs;

	attrs[SOFTWARE] = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
	attrs[CLOCK] = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, MSEC);
	attrs[TRACEPOINT] = event_attr(PERF_TYPE_TRACEPOINT,
				       marks_available() ? mark_attr().config : -1);
	attrs[WAKING] = event_attr(PERF_TYPE_TRACEPOINT, tracepoint_id("sched/sched_waking"));
	attrs[BREAKPOINT] = user_attr(PERF_TYPE_BREAKPOINT, 0, 1);
	attrs[BREAKPOINT].bp_type = HW_BREAKPOINT_W;
	attrs[BREAKPOINT].bp_addr = (uintptr_t)watched;
	attrs[BREAKPOINT].bp_len = sizeof(watched[0]);
	attrs[COUNTING] = user_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0);
	attrs[SAMPLING] = user_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 100000);
	attrs[PEBS] = ds_attr(DS_PEBS);
	attrs[BTS] = ds_attr(DS_BTS);
	attrs[INTEL_BTS] = ds_attr(DS_INTEL_BTS);
	attrs[LBR] = attrs[SAMPLING];
	attrs[LBR].sample_type = PERF_SAMPLE_BRANCH_STACK;
	attrs[LBR].branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_COND;
	attrs[CALL_STACK] = attrs[LBR];
	attrs[CALL_STACK].branch_sample_type = PERF_SAMPLE_BRANCH_USER |
					       PERF_SAMPLE_BRANCH_CALL_STACK;
	attrs[SINK] = dummy_attr();

	soak->lbr_depth = file_number(CORE_PMU("caps/branches"), "");
	soak->hybrid = pmu_type("cpu_core") >= 0;
	soak->available = probe_kinds();
	skip_unless(soak->available & BIT(SOFTWARE), "needs perf events");
	for (enum kind kind = 0; kind < NR_KINDS; kind++) {
		if (!(soak->available & BIT(kind)))
			ksft_print_msg("left out: %s events\n", kind_names[kind]);
	}
	if (!(soak->available & (BIT(TRACEPOINT) | BIT(WAKING))))
		leave_out(BIT(OP_FILTER), "filters");
	if (!(soak->available & BIT(BREAKPOINT)))
		leave_out(BIT(OP_MODIFY), "changes of attributes");
	if (!has_percpu_output())
		leave_out(BIT(OP_OPEN_PERCPU_OUTPUT) | BIT(OP_ADD_SINK) | BIT(OP_SHARE_SINKS),
			  "percpu_output");
	if (!has_process_events())
		leave_out(BIT(OP_OPEN_PROCESS) | BIT(OP_JOIN_PROCESS), "process events");
}

unsigned int pick_kinds(bool overtime)
{
	unsigned int kinds = random_bits() | BIT(pick(NR_KINDS));
	bool intel_bts = one_in(4), contended = one_in(3);

	if (soak->round == 1) {
		kinds = ~0U;
		intel_bts = false;
	} else if (overtime && missing_kinds()) {
		kinds = missing_kinds();
		intel_bts = kinds & BIT(INTEL_BTS) && (kinds == BIT(INTEL_BTS) || one_in(2));
	}
	/* intel_bts seldom gets its turn among the other users of branch records. */
	kinds &= ~BIT(INTEL_BTS);
	if (intel_bts && soak->available & BIT(INTEL_BTS)) {
		kinds |= BIT(INTEL_BTS);
		if (!contended)
			kinds &= ~(BIT(BTS) | BIT(LBR) | BIT(CALL_STACK));
	}
	return (kinds & soak->available & ~BIT(SINK)) ?: BIT(SOFTWARE);
}
