// SPDX-License-Identifier: GPL-2.0
/*
 * A wakeup tracepoint in a group with a hardware event, which moves the group
 * to the PMU of that event.
 */
#include "harness.h"
#include "wakeup.h"

FIXTURE(hardware_group) {
	struct sleeper *sleeper;
	int cycles, waking;
};

FIXTURE_VARIANT(hardware_group) {
	bool tracepoint_leads;
};

FIXTURE_VARIANT_ADD(hardware_group, cycles_first) {};
FIXTURE_VARIANT_ADD(hardware_group, tracepoint_first) { .tracepoint_leads = true };

FIXTURE_SETUP(hardware_group)
{
	struct perf_event_attr cycles = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	int cpus[2];

	require_wakeups(cpus);
	require_event(cycles);
	self->sleeper = sleeper_start(cpus[1], 0);
	if (variant->tracepoint_leads) {
		self->waking = sleeper_open(self->sleeper, tracepoint_attr(WAKING), -1);
		self->cycles = sleeper_open(self->sleeper, cycles, self->waking);
	} else {
		self->cycles = sleeper_open(self->sleeper, cycles, -1);
		self->waking = sleeper_open(self->sleeper, tracepoint_attr(WAKING), self->cycles);
	}
}

NO_TEARDOWN(hardware_group);

TEST_F(hardware_group, counts)
{
	EXPECT_EQ(WAKEUPS, wakeups_counted(self->sleeper, self->waking));
}

TEST_F(hardware_group, counts_after_cycles_closed)
{
	close(self->cycles);
	EXPECT_EQ(WAKEUPS, wakeups_counted(self->sleeper, self->waking));
}

TEST_F(hardware_group, follows_its_leader)
{
	int leader = variant->tracepoint_leads ? self->waking : self->cycles;

	event_disable(leader);
	EXPECT_EQ(0, wakeups_counted(self->sleeper, self->waking));
	event_enable(leader);
	EXPECT_EQ(WAKEUPS, wakeups_counted(self->sleeper, self->waking));
}

TEST_MAIN(120)
