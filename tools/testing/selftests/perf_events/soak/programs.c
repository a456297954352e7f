// SPDX-License-Identifier: GPL-2.0
/*
 * BPF programs on events. Each is loaded for one event, so that the event, its
 * link or one of its clones drops the last reference.
 */
#include "bpf_prog.h"
#include "worker.h"

/* All programs of a hook count their runs in one map, and keep it alive. */
static struct {
	enum bpf_prog_type type;
	int counter;
	uint32_t counter_id;
} hooks[NR_HOOKS] = {
	[ON_OVERFLOW]	= { BPF_PROG_TYPE_PERF_EVENT },
	[ON_TRACEPOINT]	= { BPF_PROG_TYPE_TRACEPOINT },
};

void setup_programs(void)
{
	for_each(hook, hooks) {
		hook->counter = bpf_counter_create();
		if (hook->counter < 0 ||
		    close(bpf_prog_load_counting(hook->type, 1, hook->counter))) {
			leave_out(BIT(OP_SET_BPF) | BIT(OP_LINK_BPF) | BIT(OP_UNLINK_BPF),
				  "BPF programs");
			return;
		}
		hook->counter_id = bpf_counter_id(hook->counter);
	}
}

uint64_t program_runs(enum hook hook)
{
	return bpf_counter_read(hooks[hook].counter);
}

static uint64_t attach_errors(const struct event *event, enum hook hook)
{
	if (event->is.process && hook == ON_OVERFLOW)
		return ERR(EINVAL);
	if (event->has_program)
		return ERR(EEXIST);
	/* A new target holds a link for a moment. A tracepoint takes only so many programs. */
	return OK | ERR_IF(event->had_link, EEXIST) | ERR_IF(hook == ON_TRACEPOINT, E2BIG);
}

static void attach(struct event *event)
{
	enum hook hook = event->is.attr.type == PERF_TYPE_TRACEPOINT ? ON_TRACEPOINT : ON_OVERFLOW;
	/* On a tracepoint, 0 would silence the events of the whole machine. */
	int verdict = hook == ON_TRACEPOINT || !one_in(4);
	int prog = must(bpf_prog_load_counting(hooks[hook].type, verdict, hooks[hook].counter));
	enum op op = one_in(2) ? OP_SET_BPF : OP_LINK_BPF;
	int result;

	maybe_inject(4);
	if (op == OP_SET_BPF)
		result = ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, prog);
	else
		result = bpf_prog_link(prog, event->fd);
	if (expect(event, op, result < 0, attach_errors(event, hook))) {
		event->has_program = true;
		event->link = op == OP_LINK_BPF ? result : 0;
	}
	close(prog);
}

/* The event goes on, and its task may be forking. */
static void detach(struct event *event)
{
	expect(event, OP_UNLINK_BPF, close(event->link), OK);
	event->link = 0;
	event->has_program = false;
	event->had_link = true;
}

void op_program(struct event *event)
{
	if (event->link && !one_in(4))
		detach(event);
	else if (possible(OP_SET_BPF))
		attach(event);
}

void close_counters(void)
{
	for_each(hook, hooks) {
		if (hook->counter_id)
			close(hook->counter);
	}
}

/* For when no event is left, after close_counters(). */
bool programs_are_released(void)
{
	for_each(hook, hooks) {
		if (bpf_counter_exists(hook->counter_id))
			return false;
	}
	return true;
}
