// SPDX-License-Identifier: GPL-2.0
/* Choosing the attributes and the scope of an event. */
#include "worker.h"

uint64_t pick_period(const struct writer *is)
{
	if (is->attr.freq)
		return 20 + pick(80);
	if (is->kind == BTS)
		return 1;
	if (is->kind == CLOCK)
		return (5 + pick(20)) * MSEC;
	if (is->attr.type != PERF_TYPE_HARDWARE)
		return 1 + pick(3);
	/* Leave a slow kernel the time to do more than take samples. */
	return (is->attr.exclude_kernel ? 2000 : 2000000) * (1 + pick(10)) + 1;
}

static void pick_source(enum kind kind, struct perf_event_attr *attr)
{
	static const uint64_t software[] = {
		PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN,
		PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS,
	}, clocks[] = {
		PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK,
	}, hardware[] = {
		PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES,
		PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
	}, filters[] = {
		PERF_SAMPLE_BRANCH_ANY, PERF_SAMPLE_BRANCH_ANY_CALL, PERF_SAMPLE_BRANCH_ANY_RETURN,
		PERF_SAMPLE_BRANCH_IND_CALL, PERF_SAMPLE_BRANCH_COND,
	};

	if (kind == SOFTWARE || kind == CLOCK) {
		attr->config = kind == CLOCK ? PICK(clocks) : PICK(software);
		attr->exclude_kernel = one_in(4);
	} else if (kind == COUNTING || kind == SAMPLING) {
		attr->config = PICK(hardware);
		attr->exclude_kernel = !one_in(4);
		attr->freq = kind == SAMPLING && !attr->exclude_kernel && one_in(2);
	} else if (kind == PEBS) {
		attr->precise_ip = 1 + pick(2);
	} else if (kind == LBR) {
		attr->branch_sample_type = PICK(filters) | PERF_SAMPLE_BRANCH_USER;
		if (one_in(4))
			attr->branch_sample_type |= PERF_SAMPLE_BRANCH_KERNEL;
	}
}

void pick_output(struct writer *is)
{
	uint64_t fields = ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD;
	struct perf_event_attr *attr = &is->attr;

	attr->read_format = random_bits() & (FORMAT_TIMES | PERF_FORMAT_ID | PERF_FORMAT_LOST |
					     PERF_FORMAT_GROUP);

	/* BTS has no more to tell, and PEBS collects many records only without more. */
	if (is->kind != BTS && one_in(2))
		fields |= PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
			  PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR;
	if (is->kind != BTS && possible(OP_OPEN_CGROUP) && one_in(2))
		fields |= PERF_SAMPLE_CGROUP;
	attr->sample_type |= (random_bits() & fields) | PERF_SAMPLE_IDENTIFIER;
	if (!one_in(4) || (attr->inherit && attr->sample_type & PERF_SAMPLE_READ))
		attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_CPU;
	attr->sample_id_all = 1;
	attr->sample_max_stack = MAX_FRAMES;
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		attr->sample_regs_user = 1 + pick(255);
	if (attr->sample_type & PERF_SAMPLE_REGS_INTR)
		attr->sample_regs_intr = 1 + pick(255);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		attr->sample_stack_user = 8 * pick(64);

	attr->task = one_in(4);
	attr->comm = one_in(4);
	attr->mmap = one_in(4);
	attr->mmap2 = attr->mmap && one_in(2);
	attr->context_switch = one_in(5);
	attr->cgroup = one_in(3);
	attr->bpf_event = one_in(3);
	attr->wakeup_events = pick(3);

	/* Events share a group or a ring only if they share a clock. */
	attr->use_clockid = (worker_number + soak->round) % 2;
	attr->clockid = attr->use_clockid ? SOAK_CLOCK : 0;
	attr->write_backward = worker_overwrites();
}

static enum kind pick_kind(pid_t pid)
{
	unsigned int kinds = soak->kinds;
	enum kind kind;

	/* BTS would refill an overwrite ring with the branches that it takes to check one. */
	if (worker_overwrites() && (pid == -1 || pid == getpid()))
		kinds = (kinds & ~BIT(BTS)) ?: BIT(SOFTWARE);
	do
		kind = pick(NR_KINDS);
	while (!(kinds & BIT(kind)));
	return kind;
}

/* Take away most of what only an event on a single thread can have. */
static void fit_to_process(struct writer *is, const struct event *leader)
{
	struct perf_event_attr *attr = &is->attr;

	attr->percpu_output = 1;
	attr->inherit_stat = 0;
	attr->sample_type &= ~PERF_SAMPLE_READ;
	if (leader) {
		attr->remove_on_exec = leader->is.attr.remove_on_exec;
		attr->enable_on_exec &= !attr->remove_on_exec;
	}
}

struct writer pick_event(const struct event *leader)
{
	struct writer is = { .pid = leader ? leader->is.pid : one_in(4) ? -1 : pick_task() };
	struct perf_event_attr *attr = &is.attr;

	is.kind = pick_kind(is.pid);
	*attr = soak->attrs[is.kind];

	if (leader) {
		is.cpu = leader->is.cpu;
		is.cgroup = leader->is.cgroup;
		is.process = leader->is.process;
		/* The leader decides which tasks inherit a group. */
		attr->inherit = leader->is.attr.inherit;
		attr->inherit_thread = leader->is.attr.inherit_thread;
	} else {
		if (is.pid == -1 && possible(OP_OPEN_CGROUP) && one_in(2))
			is.cgroup = pick_cgroup();
		/* Only an event that is bound to a CPU sees its task being woken. */
		is.cpu = is.pid == -1 || one_in(2) || is.kind == WAKING ? pick_cpu() : -1;
		is.process = is.pid != -1 && possible(OP_OPEN_PROCESS) && one_in(4);
		if (is.process)
			is.cpu = -1;
		attr->inherit = is.pid != -1 && one_in(2);
		attr->inherit_thread = attr->inherit && one_in(8);
		attr->pinned = one_in(10);
	}
	attr->disabled = one_in(8);
	attr->inherit_stat = attr->inherit && one_in(2);
	attr->remove_on_exec = is.pid != -1 && one_in(5);
	attr->enable_on_exec = attr->disabled && !attr->remove_on_exec && one_in(2);
	attr->percpu_output = is.cpu == -1 && is.kind != INTEL_BTS &&
			      one_in(4) != attr->inherit && possible(OP_OPEN_PERCPU_OUTPUT);

	pick_source(is.kind, attr);
	pick_output(&is);
	if (is.process)
		fit_to_process(&is, leader);
	attr->sample_period = 0;
	if (is.kind != COUNTING && is.kind != INTEL_BTS &&
	    (attr->type == PERF_TYPE_HARDWARE || !one_in(6)))
		attr->sample_period = pick_period(&is);
	return is;
}
