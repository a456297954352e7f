// SPDX-License-Identifier: GPL-2.0
/* A worker takes random steps, on a fixed number of events. */
#include "worker.h"

int worker_number;

static void op_act(struct event *event)
{
	act();
}

static const struct {
	operation *run;
	unsigned int weight;	/* out of 20 */
} operations[] = {
	{ op_open, 18 }, { op_open_sibling, 8 }, { op_close, 7 }, { op_read, 8 },
	{ op_switch, 8 }, { op_period, 5 }, { op_match, 4 }, { op_act, 12 },
	{ op_mmap, 4 }, { op_munmap, 3 }, { op_direct, 6 }, { op_poll, 2 },
	{ op_pause, 3 }, { op_drain, 8 },
	{ op_kill, 1 },
	{ op_enter_cgroup, 4 }, { op_remove_cgroup, 4 },
	{ op_program, 6 },
};

static operation *pick_operation(void)
{
	unsigned int i;

	do
		i = pick(ARRAY_SIZE(operations));
	while (pick(20) >= operations[i].weight);
	return operations[i].run;
}

/* The exit of the worker takes down whatever is left. */
void worker_main(int steps)
{
	injects = possible(OP_INJECT);
	for (; steps && !soak->stop; steps--, soak->steps++) {
		struct event *event = pick_slot(true);

		if (one_in(2))
			poke_target();
		(event ? pick_operation() : op_open)(event);
	}
	op_drain(NULL);
	_exit(0);
}
