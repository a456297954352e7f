// SPDX-License-Identifier: GPL-2.0
/*
 * Which events of a sleeping task count its wakeups.
 *
 * The sleeper runs on another CPU than the waker, so the events for the CPU of
 * the waker are never scheduled in.
 */
#include "harness.h"
#include "wakeup.h"

static struct perf_event_attr waking;
static struct sleeper *sleeper;
static int cpus[2];

FIXTURE(wakeup_count) {};

FIXTURE_SETUP(wakeup_count)
{
	require_wakeups(cpus);
	waking = tracepoint_attr(WAKING);
	sleeper = sleeper_start(cpus[1], 0);
}

NO_TEARDOWN(wakeup_count);

static int open_software(__u64 config, int leader)
{
	return sleeper_open(sleeper, event_attr(PERF_TYPE_SOFTWARE, config), leader);
}

TEST_F(wakeup_count, alone)
{
	EXPECT_EQ(WAKEUPS, wakeups_counted(sleeper, sleeper_open(sleeper, waking, -1)));
}

TEST_F(wakeup_count, pinned)
{
	waking.pinned = 1;
	EXPECT_EQ(WAKEUPS, wakeups_counted(sleeper, sleeper_open(sleeper, waking, -1)));
}

TEST_F(wakeup_count, under_cpu_clock)
{
	int fd = sleeper_open(sleeper, waking, open_software(PERF_COUNT_SW_CPU_CLOCK, -1));

	EXPECT_EQ(WAKEUPS, wakeups_counted(sleeper, fd));
}

TEST_F(wakeup_count, leading_cpu_clock)
{
	int fd = sleeper_open(sleeper, waking, -1);

	open_software(PERF_COUNT_SW_CPU_CLOCK, fd);
	EXPECT_EQ(WAKEUPS, wakeups_counted(sleeper, fd));
}

TEST_F(wakeup_count, under_dummy_and_after_it_closed)
{
	int leader = open_software(PERF_COUNT_SW_DUMMY, -1);
	int fd = sleeper_open(sleeper, waking, leader);

	EXPECT_EQ(WAKEUPS, wakeups_counted(sleeper, fd));
	close(leader);
	EXPECT_EQ(WAKEUPS, wakeups_counted(sleeper, fd));
}

TEST_F(wakeup_count, twins_outlive_the_first)
{
	int fd[3];

	for (int i = 0; i < 3; i++)
		fd[i] = sleeper_open(sleeper, waking, -1);
	close(fd[0]);
	EXPECT_EQ(WAKEUPS, wakeups_counted(sleeper, fd[1]));
	EXPECT_EQ(WAKEUPS, event_count(fd[2]));
}

TEST_F(wakeup_count, not_by_other_tracepoint_or_cpu)
{
	int new_task = sleeper_open(sleeper, tracepoint_attr("sched/sched_wakeup_new"), -1);
	int other_cpu = sleeper_open_on(sleeper, waking, cpus[1], -1);

	EXPECT_EQ(WAKEUPS, wakeups_counted(sleeper, sleeper_open(sleeper, waking, -1)));
	EXPECT_EQ(0, event_count(new_task));
	EXPECT_EQ(0, event_count(other_cpu));
}

TEST_F(wakeup_count, not_by_any_cpu_event)
{
	EXPECT_EQ(0, wakeups_counted(sleeper, sleeper_open_on(sleeper, waking, -1, -1)));
}

TEST_F(wakeup_count, not_by_sigtrap_event)
{
	waking.sample_period = 1;
	waking.sigtrap = 1;
	waking.remove_on_exec = 1;
	EXPECT_EQ(0, wakeups_counted(sleeper, sleeper_open(sleeper, waking, -1)));
}

/* The tracepoint fires on either CPU, depending on how the wakeup is queued. */
TEST_F(wakeup_count, sched_wakeup)
{
	struct perf_event_attr attr = tracepoint_attr("sched/sched_wakeup");
	int here = sleeper_open(sleeper, attr, -1);
	int there = sleeper_open_on(sleeper, attr, cpus[1], -1);

	sleeper_wake(sleeper, WAKEUPS);
	EXPECT_EQ(WAKEUPS, event_count(here) + event_count(there));
}

TEST_MAIN(120)
