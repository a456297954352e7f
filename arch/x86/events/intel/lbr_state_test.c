// SPDX-License-Identifier: GPL-2.0
/*
 * lbr_reconcile() on made-up CPUs and tasks.
 *
 * A set of registers is reduced to a span: which task made its entries, in which
 * mode, and over which stretch of that task's life. The reference knows nothing
 * of registers. It says for each task since when it has been recorded without a
 * break, and the span that the task finds must be exactly that.
 */

#include <kunit/test.h>
#include <linux/module.h>
#include <linux/prandom.h>

#include "lbr_state.h"

#define STACK		(LBR_MODE_ON | LBR_MODE_FOLLOWS | LBR_MODE_USER_STACK | 0x200)
#define BRANCHES	(LBR_MODE_ON | 0x1)
#define GUEST		(LBR_MODE_ON | LBR_MODE_FOLLOWS | LBR_MODE_GUEST)

#define NR_SIM_CPUS	2
#define NR_SIM_TASKS	4

static unsigned int seed = 1;
module_param(seed, uint, 0644);
MODULE_PARM_DESC(seed, "Seed of the random histories");

struct span {
	struct sim_task		*task;		/* NULL if there are no entries */
	u64			mode;
	unsigned int		begin, end;
	bool			foreign_info;
};

struct sim_task {
	struct lbr_stamp	stamp;
	struct span		saved;
	unsigned long		switches;
	bool			has_data, running;
	unsigned int		clock;		/* how much user code it has run */

	/* The reference */
	u64			mode;
	unsigned int		since;
};

struct sim_cpu {
	struct lbr_state	lbr;
	struct span		regs;
	struct sim_task		*curr;
	int			id;
	unsigned int		done[LBR_DO_RESTORE_IF_LOST + 1];
};

struct sim {
	struct kunit		*test;
	struct sim_cpu		cpus[NR_SIM_CPUS];
	struct sim_task		tasks[NR_SIM_TASKS];
};

static void step(struct sim_cpu *cpu, enum lbr_step step)
{
	struct sim_task *task = cpu->curr;
	enum lbr_action action = lbr_reconcile(&cpu->lbr, step, &(struct lbr_task){
		.task		= (void *)task,
		.switches	= task->switches,
		.saved		= task->has_data ? &task->stamp : NULL,
		.cpu		= cpu->id,
	});

	cpu->done[action]++;
	switch (action) {
	case LBR_DO_NOTHING:
		break;
	case LBR_DO_WIPE:
		cpu->regs = (struct span){};
		break;
	case LBR_DO_WIPE_INFO:
		cpu->regs.foreign_info = false;
		break;
	case LBR_DO_SAVE:
		task->saved = cpu->regs;
		break;
	case LBR_DO_RESTORE_IF_LOST:
		if (cpu->regs.task)
			break;
		fallthrough;
	case LBR_DO_RESTORE:
		cpu->regs = task->saved;
		cpu->regs.foreign_info = !cpu->lbr.want.info;
		break;
	}
}

static void reference_break(struct sim_task *task, u64 mode)
{
	task->mode = mode;
	task->since = task->clock;
}

static void want(struct sim_cpu *cpu, u64 mode, bool info, enum lbr_step when)
{
	cpu->lbr.want = (struct lbr_want){ .mode = mode, .info = info };
	step(cpu, when);

	if (when == LBR_STEP_RUN && cpu->curr->mode != mode)
		reference_break(cpu->curr, mode);
	if (when == LBR_STEP_BETWEEN && mode == BRANCHES)
		cpu->regs = (struct span){ .task = cpu->curr, .mode = mode };
}

/* The driver gets the calls of a context switch only while the LBR has users. */
static void switch_out(struct sim_cpu *cpu)
{
	struct sim_task *task = cpu->curr;

	task->switches++;
	task->running = false;
	if (cpu->lbr.want.mode)
		step(cpu, LBR_STEP_OUT);
	if (!task->has_data || !(task->mode & LBR_MODE_FOLLOWS))
		reference_break(task, 0);
}

static void switch_in(struct sim_cpu *cpu, struct sim_task *task)
{
	cpu->curr = task;
	task->running = true;
	if (cpu->lbr.want.mode)
		step(cpu, LBR_STEP_IN);
	if (task->mode != cpu->lbr.want.mode)
		reference_break(task, cpu->lbr.want.mode);
}

static void run_and_check(struct sim *sim, struct sim_cpu *cpu)
{
	struct sim_task *task = cpu->curr;
	struct span *regs = &cpu->regs;
	u64 mode = cpu->lbr.want.mode;

	KUNIT_ASSERT_EQ(sim->test, cpu->lbr.mode, mode);
	KUNIT_ASSERT_EQ(sim->test, lbr_has_stack_of(&cpu->lbr, (void *)task), mode == STACK);
	if (!mode) {
		task->clock++;
		return;
	}

	if (!regs->task)
		*regs = (struct span){ task, mode, task->clock, task->clock };
	KUNIT_ASSERT_PTR_EQ(sim->test, regs->task, task);
	KUNIT_ASSERT_EQ(sim->test, regs->mode, mode);
	KUNIT_ASSERT_EQ(sim->test, regs->begin, task->since);
	KUNIT_ASSERT_EQ(sim->test, regs->end, task->clock);
	KUNIT_ASSERT_FALSE(sim->test, regs->foreign_info && cpu->lbr.want.info);
	regs->end = ++task->clock;
}

static int sim_init(struct kunit *test)
{
	struct sim *sim = kunit_kzalloc(test, sizeof(*sim), GFP_KERNEL);

	if (!sim)
		return -ENOMEM;

	for (int i = 0; i < NR_SIM_TASKS; i++)
		sim->tasks[i].has_data = true;
	for (int i = 0; i < NR_SIM_CPUS; i++) {
		sim->cpus[i].id = i;
		switch_in(&sim->cpus[i], &sim->tasks[i]);
	}
	sim->test = test;
	test->priv = sim;
	return 0;
}

static unsigned int below(struct rnd_state *rnd, unsigned int limit)
{
	return prandom_u32_state(rnd) % limit;
}

static void want_any(struct rnd_state *rnd, struct sim_cpu *cpu, enum lbr_step when)
{
	static const u64 modes[] = { 0, 0, STACK, STACK, STACK, STACK, BRANCHES, GUEST };

	want(cpu, modes[below(rnd, ARRAY_SIZE(modes))], below(rnd, 2), when);
}

static void switch_at_random(struct sim *sim, struct rnd_state *rnd, struct sim_cpu *cpu)
{
	struct sim_task *next;

	switch_out(cpu);
	for (int changes = below(rnd, 3); changes; changes--)
		want_any(rnd, cpu, LBR_STEP_BETWEEN);
	/* A deep C-state */
	if (!below(rnd, 8))
		cpu->regs = (struct span){};

	do
		next = &sim->tasks[below(rnd, NR_SIM_TASKS)];
	while (next->running);
	switch_in(cpu, next);
}

static void test_random_histories(struct kunit *test)
{
	struct sim *sim = test->priv;
	struct rnd_state rnd;

	prandom_seed_state(&rnd, seed);
	for (int i = 0; i < 50000; i++) {
		struct sim_cpu *cpu = &sim->cpus[below(&rnd, NR_SIM_CPUS)];
		struct sim_task *task = cpu->curr;

		switch (below(&rnd, 12)) {
		case 0 ... 1:
			want_any(&rnd, cpu, LBR_STEP_RUN);
			break;
		case 2:
			/* The data is freed, or comes back at the same address. */
			task->stamp = (struct lbr_stamp){};
			task->has_data = below(&rnd, 4);
			break;
		case 3:
			/* exec */
			task->stamp = (struct lbr_stamp){};
			reference_break(task, 0);
			switch_in(cpu, task);
			break;
		default:
			switch_at_random(sim, &rnd, cpu);
		}
		/* A task can be switched out again before it reaches user code. */
		if (below(&rnd, 4))
			run_and_check(sim, cpu);
	}

	for (int action = 0; action <= LBR_DO_RESTORE_IF_LOST; action++)
		KUNIT_EXPECT_GT(test, sim->cpus[0].done[action], 0);
}

static void test_rescheduling_costs_nothing(struct kunit *test)
{
	struct sim *sim = test->priv;
	struct sim_cpu *cpu = &sim->cpus[0];

	for (int i = 0; i < 10; i++)
		want(cpu, STACK, i % 2, LBR_STEP_RUN);

	KUNIT_EXPECT_EQ(test, cpu->done[LBR_DO_WIPE], 1);
	KUNIT_EXPECT_EQ(test, cpu->done[LBR_DO_NOTHING], 9);
}

static void test_undisturbed_entries_are_not_restored(struct kunit *test)
{
	struct sim *sim = test->priv;
	struct sim_cpu *cpu = &sim->cpus[0];
	struct sim_task *task = cpu->curr;

	want(cpu, STACK, false, LBR_STEP_RUN);
	run_and_check(sim, cpu);
	switch_out(cpu);
	want(cpu, 0, false, LBR_STEP_BETWEEN);
	switch_in(cpu, &sim->tasks[NR_SIM_CPUS]);
	switch_out(cpu);
	want(cpu, STACK, false, LBR_STEP_BETWEEN);
	switch_in(cpu, task);
	run_and_check(sim, cpu);

	KUNIT_EXPECT_EQ(test, cpu->done[LBR_DO_WIPE], 1);
	KUNIT_EXPECT_EQ(test, cpu->done[LBR_DO_RESTORE], 0);
}

static void expect_merge(struct kunit *test, const struct lbr_want *a, const struct lbr_want *b,
			 u64 mode, unsigned int br_sel)
{
	for (int order = 0; order < 2; order++) {
		struct lbr_want all = {};

		lbr_want_add(&all, order ? a : b);
		lbr_want_add(&all, order ? b : a);
		KUNIT_EXPECT_EQ(test, all.mode, mode);
		KUNIT_EXPECT_EQ(test, all.br_sel, br_sel);
		KUNIT_EXPECT_EQ(test, all.info, a->info || b->info);
		KUNIT_EXPECT_EQ(test, all.vlbr, a->vlbr || b->vlbr);
	}
}

static void test_whose_filter_counts(struct kunit *test)
{
	const struct lbr_want host = { .mode = BRANCHES, .br_sel = 1 };
	const struct lbr_want vlbr = { .mode = STACK, .br_sel = 2, .vlbr = true };
	const struct lbr_want guest = { .mode = GUEST, .br_sel = 2, .info = true, .vlbr = true };

	expect_merge(test, &host, &host, BRANCHES, 1);
	expect_merge(test, &host, &vlbr, BRANCHES, 1);
	expect_merge(test, &host, &guest, GUEST, 1);
	expect_merge(test, &vlbr, &guest, GUEST, 2);
}

static struct kunit_case lbr_state_cases[] = {
	KUNIT_CASE(test_random_histories),
	KUNIT_CASE(test_rescheduling_costs_nothing),
	KUNIT_CASE(test_undisturbed_entries_are_not_restored),
	KUNIT_CASE(test_whose_filter_counts),
	{}
};

static struct kunit_suite lbr_state_suite = {
	.name		= "perf_lbr_state",
	.init		= sim_init,
	.test_cases	= lbr_state_cases,
};

kunit_test_suite(lbr_state_suite);
