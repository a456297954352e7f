// SPDX-License-Identifier: GPL-2.0
/* What has happened, and what has yet to before the test may end. */
#include "soak.h"

const char * const kind_names[NR_KINDS] = {
	"software", "clock", "tracepoint", "sched_waking", "breakpoint", "counting", "sampling",
	"PEBS", "BTS", "intel_bts", "LBR filter", "LBR call stack",
	"sink",
};

const char * const op_names[NR_OPS] = {
	"open task", "open cpu", "open task_cpu", "open sibling", "close", "read",
	"enable", "disable", "reset", "refresh", "period", "filter", "modify",
	"mmap", "munmap", "redirect", "poll", "pause",
	"open inherit", "open inherit_stat", "open remove_on_exec",
	"fork", "thread", "exec", "kill", "migrate",
	"hotplug", "inject",
	"open percpu_output", "add_sink", "share_sinks",
	"snapshot", "snapshot wrapped",
	"open cgroup", "make cgroup", "enter cgroup", "remove cgroup",
	"set_bpf", "link bpf", "unlink bpf",
	"suspend",
	"open process", "join process",
};

#define RECORD(name, required)	{ PERF_RECORD_##name, #name, required }

static const struct {
	int type;
	const char *name;
	bool required;
} record_types[] = {
	RECORD(SAMPLE, true), RECORD(LOST, true), RECORD(THROTTLE, false),
	RECORD(UNTHROTTLE, false), RECORD(MMAP, true), RECORD(MMAP2, true), RECORD(COMM, true),
	RECORD(SWITCH, true), RECORD(SWITCH_CPU_WIDE, true),
	RECORD(FORK, true), RECORD(EXIT, true), RECORD(READ, true),
	RECORD(AUX, false), RECORD(ITRACE_START, false), RECORD(LOST_SAMPLES, false),
	RECORD(CGROUP, false), RECORD(BPF_EVENT, false),
};

/* Count a call that ended with @error. Returns whether that is one of @legal. */
bool outcome(enum op op, int error, uint64_t legal)
{
	if (disarm()) {
		/* The failure can also hit a copy from user space. */
		legal |= ERR(ENOMEM) | ERR(EFAULT);
		soak->done[OP_INJECT] += error == ENOMEM;
	}
	soak->refused[op] += !!error;
	soak->done[op] += !error;
	if (!(legal & ERR(error)))
		ksft_print_msg("%s: %s, not one of %#lx\n", op_names[op], strerror(error), legal);
	return legal & ERR(error);
}

void leave_out(uint64_t ops, const char *what)
{
	ksft_print_msg("left out: %s\n", what);
	soak->left_out |= ops;
}

/* The mask of the kinds that have yet to show that they work. */
unsigned int missing_kinds(void)
{
	unsigned int kinds = 0;

	for (enum kind kind = 0; kind < NR_KINDS; kind++)
		kinds |= !(kind == COUNTING ? soak->opened[kind] : soak->samples[kind]) << kind;
	kinds |= !soak->done[OP_MODIFY] << BREAKPOINT;
	kinds |= !soak->done[OP_FILTER] << TRACEPOINT;
	kinds |= (possible(OP_SNAPSHOT) && !soak->done[OP_SNAPSHOT_WRAPPED]) << SOFTWARE;
	kinds |= !soak->branches << LBR;
	if (possible(OP_SET_BPF)) {
		kinds |= !program_runs(ON_OVERFLOW) << SOFTWARE;
		kinds |= !program_runs(ON_TRACEPOINT) << TRACEPOINT;
	}
	return kinds & soak->available & ~BIT(SINK);
}

/* The name of something that has yet to happen, or NULL. */
const char *missing(void)
{
	if (missing_kinds())
		return kind_names[__builtin_ctz(missing_kinds())];
	for (enum op op = 0; op < NR_OPS; op++) {
		if (!soak->done[op] && possible(op))
			return op_names[op];
	}
	for_each(record, record_types) {
		if (!soak->records[record->type] && record->required)
			return record->name;
	}
	if (possible(OP_OPEN_CGROUP) && !soak->records[PERF_RECORD_CGROUP])
		return "CGROUP";
	if (possible(OP_OPEN_CGROUP) && !soak->cgroup_samples)
		return "a sample of a cgroup event";
	if (possible(OP_SET_BPF) && !soak->records[PERF_RECORD_BPF_EVENT])
		return "BPF_EVENT";
	return possible(OP_ADD_SINK) && !soak->sink_samples ? "a sample in a sink" : NULL;
}

void print_totals(void)
{
	ksft_print_msg("%u rounds, %lu steps\n", soak->round, soak->steps);
	for (enum op op = 0; op < NR_OPS; op++)
		ksft_print_msg("%-20s %10lu done %10lu refused\n", op_names[op], soak->done[op],
			       soak->refused[op]);
	for (enum kind kind = 0; kind < NR_KINDS; kind++)
		ksft_print_msg("%-20s %10lu opened %8lu samples\n", kind_names[kind],
			       soak->opened[kind], soak->samples[kind]);
	for_each(record, record_types)
		ksft_print_msg("%-20s %10lu checked\n", record->name, soak->records[record->type]);
	ksft_print_msg("%lu LBR entries\n", soak->branches);
	ksft_print_msg("%lu samples in sinks\n", soak->sink_samples);
	ksft_print_msg("%lu samples of cgroup events\n", soak->cgroup_samples);
	if (possible(OP_SET_BPF))
		ksft_print_msg("%lu runs of BPF programs on overflows, %lu on tracepoints\n",
			       program_runs(ON_OVERFLOW), program_runs(ON_TRACEPOINT));
	if (missing())
		ksft_print_msg("never seen: %s\n", missing());
}
