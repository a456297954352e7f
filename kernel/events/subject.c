// SPDX-License-Identifier: GPL-2.0
/* Samples about a task that is not the running one. */

#include <linux/cgroup.h>
#include <linux/perf_event.h>

#include "internal.h"
#include "subject.h"

/**
 * perf_sample_for_subject - keep current out of a sample
 * @event: has a perf_event_subject()
 * @data: the sample, not yet prepared
 * @callchain: the call chain to give, or NULL for the kernel frames of current
 *
 * perf_prepare_sample() describes current, which here may belong to anybody.
 * Settle every field that it would take from there: name the subject, and leave
 * the rest empty. A LOST record in front takes its pid and tid from the sample.
 *
 * The caller is under RCU.
 */
void perf_sample_for_subject(struct perf_event *event, struct perf_sample_data *data,
			     struct perf_callchain_entry *callchain)
{
	struct task_struct *task = perf_event_subject(event);
	u64 type = event->attr.sample_type;
	u64 empty = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_AUX;

	if (type & PERF_SAMPLE_TID) {
		data->tid_entry.pid = perf_event_pid(event, task);
		data->tid_entry.tid = perf_event_tid(event, task);
		data->sample_flags |= PERF_SAMPLE_TID;
	}

#ifdef CONFIG_CGROUP_PERF
	if (type & PERF_SAMPLE_CGROUP) {
		data->cgroup = cgroup_id(task_css(task, perf_event_cgrp_id)->cgroup);
		data->sample_flags |= PERF_SAMPLE_CGROUP;
	}
#endif

	/* Without user registers there is no user stack dump either. */
	data->regs_user = (struct perf_regs){ .abi = PERF_SAMPLE_REGS_ABI_NONE };
	data->regs_intr = data->regs_user;
	data->aux_size = 0;

	/* An empty field is one word of zero. */
	data->dyn_size += hweight64(type & empty) * sizeof(u64);
	data->sample_flags |= empty;

	if (callchain && (type & PERF_SAMPLE_CALLCHAIN)) {
		data->callchain = callchain;
		data->dyn_size += (1 + callchain->nr) * sizeof(u64);
		data->sample_flags |= PERF_SAMPLE_CALLCHAIN;
	}
}
