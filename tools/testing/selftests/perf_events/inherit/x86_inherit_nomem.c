// SPDX-License-Identifier: GPL-2.0
/*
 * Whichever allocation of a fork fails, the events of the parent go on taking
 * turns on the PMU.
 */
#include "harness.h"
#include "fault.h"

#define NR_EVENTS	3
#define MAX_ALLOCATIONS	1000

/* CPU time for hundreds of rotations. */
#define PATIENCE_MS	3000

FIXTURE(nomem) {
	struct perf_event_attr attr;
};

FIXTURE_VARIANT(nomem) {
	bool per_cpu, groups;
};

FIXTURE_VARIANT_ADD(nomem, any_cpu) {};
FIXTURE_VARIANT_ADD(nomem, per_cpu_groups) { .per_cpu = true, .groups = true };

FIXTURE_SETUP(nomem)
{
	self->attr = inherited_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
	require_event(self->attr);
	skip_unless(failslab_setup(), "needs failslab");
}

NO_TEARDOWN(nomem);

static bool each_gets_a_turn(const int *fd)
{
	uint64_t before[NR_EVENTS];
	int served = 0;

	for (int i = 0; i < NR_EVENTS; i++)
		before[i] = event_reading(fd[i]).running;

	for (int ms = 0; ms < PATIENCE_MS && served < NR_EVENTS; ms++) {
		spin(MSEC);
		while (served < NR_EVENTS && event_reading(fd[served]).running > before[served])
			served++;
	}
	return served == NR_EVENTS;
}

TEST_F(nomem, multiplexing_goes_on)
{
	struct perf_event_attr pinned = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	struct perf_event_attr leader = self->attr;
	int fd[NR_EVENTS], failures = 0, cpu = stay_on_this_cpu();
	bool failed, reached = true;

	if (!variant->per_cpu)
		cpu = -1;

	/* Pinned events are inherited by a loop of their own. */
	pinned.pinned = 1;
	must_open(pinned, 0, cpu, -1);

	/* Exclusive events take turns however many counters there are. */
	leader.exclusive = 1;
	for (int i = 0; i < NR_EVENTS; i++) {
		fd[i] = must_open(leader, 0, cpu, -1);
		if (variant->groups)
			must_open(self->attr, 0, cpu, fd[i]);
	}
	skip_unless(each_gets_a_turn(fd), "the PMU has another user, such as the NMI watchdog");

	for (int nth = 1; reached; nth++) {
		ASSERT_GT(MAX_ALLOCATIONS, nth);
		fail_nth(nth);
		failed = fork_fails();
		reached = fail_nth_stop();
		failures += failed;
		ASSERT_TRUE(!failed || each_gets_a_turn(fd))
			TH_LOG("after allocation %d failed", nth);
	}
	EXPECT_LT(NR_EVENTS, failures);
}

TEST_MAIN(400)
