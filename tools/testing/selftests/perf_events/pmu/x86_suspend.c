// SPDX-License-Identifier: GPL-2.0
/*
 * The events of a task work after a suspend to memory, which resets the PMU.
 * The boot CPU gets back only what the resume restores. The others go through
 * hotplug.
 *
 * Each case suspends the machine, so all skip without PERF_TEST_SUSPEND_SECONDS.
 */
#include "harness.h"
#include "x86_ds.h"
#include "x86_lbr.h"
#include "x86_pmu.h"

#define ATTEMPTS	5
#define LAPS_AFTER	100000

static struct vigil {
	uint64_t resumed, laps;
} *vigil;

/* Count laps in the vigil @arg until the resume, and then make @laps shorter ones. */
ROUTINE(keep_running,
"1:	incq	8(%rsi)\n"
"	cmpq	$0, (%rsi)\n"
"	je	1b\n"
"2:	dec	%rdi\n"
"	jnz	2b\n"
"	ret\n");

/* A byte in the first asks for the suspend, and one in the second tells of the resume. */
static int request[2], reply[2];

/* A process that no event watches, so that the watched task is the last to use its PMU. */
static void *suspender(void *arg)
{
	int result, attempts = ATTEMPTS;
	char byte;

	must(read(request[0], &byte, 1));
	do
		result = machine_suspend();
	while (result && errno == EBUSY && --attempts);

	__atomic_store_n(&vigil->resumed, 1, __ATOMIC_RELAXED);
	must(write(reply[1], ".", 1));
	if (result)
		die("cannot suspend: %m");
	return NULL;
}

FIXTURE(suspend) {
	pid_t suspender;
};

FIXTURE_VARIANT(suspend) {
	int cpu;
};

FIXTURE_VARIANT_ADD(suspend, boot_cpu) { .cpu = 0 };
FIXTURE_VARIANT_ADD(suspend, other_cpu) { .cpu = 1 };

FIXTURE_SETUP(suspend)
{
	skip_unless(suspend_seconds(), "suspends the machine: needs PERF_TEST_SUSPEND_SECONDS");
	require_root();
	skip_unless(can_suspend(), "needs CONFIG_SUSPEND and an RTC with an alarm");

	vigil = shared_alloc(sizeof(*vigil));
	check(!pipe(request) && !pipe(reply));
	self->suspender = start_process(suspender, NULL);
}

NO_TEARDOWN(suspend);

static void require_cpu(int cpu)
{
	skip_unless(!pin_to_cpu(0, cpu), "needs CPU %d", cpu);
}

/* The freezer finds the task running, with the event @fd enabled. */
static void run_through_suspend(int fd)
{
	must(write(request[1], ".", 1));
	run_enabled(fd, keep_running, LAPS_AFTER, vigil);
}

TEST_F(suspend, counting)
{
	int insns, conds;
	int64_t laps;

	require_pmu();
	require_cpu(variant->cpu);
	/* A real-time task that spins would starve the suspend. */
	must(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){}));

	/* A fixed counter and a general one. */
	insns = pmu_open(raw_attr(EVENT_INSNS, IN_USER, 0), -1);
	conds = pmu_open(raw_attr(pmu.cond_event, IN_USER, 0), insns);
	/* Fault the code and the vigil in. */
	run_enabled(-1, keep_running, 1, &(struct vigil){ .resumed = 1 });
	vigil->laps = 0;

	run_through_suspend(insns);
	ASSERT_TRUE(reap(self->suspender));
	laps = vigil->laps;
	EXPECT_COUNT(RUN_INSNS + 3 * laps + 2 * LAPS_AFTER + 1, event_count(insns), LAPS_AFTER / 2);
	EXPECT_COUNT(laps + LAPS_AFTER, event_count(conds), LAPS_AFTER / 2);
}

static void expect_records(struct __test_metadata *_metadata, enum ds_event event, int cpu,
			   pid_t suspender)
{
	struct ring *ring;

	require_ds(event);
	ring = ds_record(event, ANY_CPU);
	ASSERT_EQ(0, ds_errors_on(ring, cpu));

	run_through_suspend(ring->fd);
	ASSERT_TRUE(reap(suspender));
	ring_drain(ring);
	EXPECT_EQ(0, ds_errors_on(ring, cpu));
}

TEST_F(suspend, pebs)
{
	expect_records(_metadata, DS_PEBS, variant->cpu, self->suspender);
}

TEST_F(suspend, bts)
{
	expect_records(_metadata, DS_BTS, variant->cpu, self->suspender);
}

/* All samples come after the resume, and all their frames from before the suspend. */
TEST_F(suspend, call_stacks)
{
	char byte;

	require_call_stacks();
	move_to_cpu(lbr_cpu[variant->cpu]);
	lbr_record(0);
	lbr_visit(0, LBR_MAX_DEPTH, STEP_WRITE(request[1], "."), STEP_READ(reply[0], &byte),
		  STEP_SPIN);
	ASSERT_TRUE(reap(self->suspender));
	EXPECT_WHOLE_STACKS();
}

TEST_MAIN(300)
