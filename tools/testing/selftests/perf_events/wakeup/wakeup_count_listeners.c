// SPDX-License-Identifier: GPL-2.0
/*
 * The wakeups of a sleeping task reach the events that listen to them, and no
 * others: events of that tracepoint, while they are enabled, unless a BPF
 * program refuses the wakeup.
 *
 * The sleeper runs on another CPU than the waker, so the events for the CPU of
 * the waker are never scheduled in.
 */
#include <linux/hw_breakpoint.h>

#include "harness.h"
#include "bpf_prog.h"
#include "wakeup.h"

FIXTURE(wakeup_count) {
	struct perf_event_attr waking;
	struct sleeper *sleeper;
};

FIXTURE_SETUP(wakeup_count)
{
	int cpus[2];

	require_wakeups(cpus);
	self->waking = tracepoint_attr(WAKING);
	self->sleeper = sleeper_start(cpus[1], 0);
}

NO_TEARDOWN(wakeup_count);

TEST_F(wakeup_count, not_by_breakpoint_with_same_config)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_BREAKPOINT, self->waking.config);
	int fd, leader = sleeper_open(self->sleeper, self->waking, -1);
	static char untouched;

	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = (uintptr_t)&untouched;
	attr.bp_len = HW_BREAKPOINT_LEN_1;
	fd = event_open(&attr, self->sleeper->pid, self->sleeper->waker_cpu, leader);
	skip_unless(fd >= 0, "no hardware breakpoint: %m");
	EXPECT_EQ(0, wakeups_counted(self->sleeper, fd));
	EXPECT_EQ(WAKEUPS, event_count(leader));
}

TEST_F(wakeup_count, only_while_enabled)
{
	int fd;

	self->waking.disabled = 1;
	fd = sleeper_open(self->sleeper, self->waking, -1);
	EXPECT_EQ(0, wakeups_counted(self->sleeper, fd));
	event_enable(fd);
	EXPECT_EQ(WAKEUPS, wakeups_counted(self->sleeper, fd));
	event_disable(fd);
	EXPECT_EQ(0, wakeups_counted(self->sleeper, fd));
}

TEST_F(wakeup_count, only_while_leader_enabled)
{
	int leader = sleeper_open(self->sleeper, self->waking, -1);
	int fd = sleeper_open(self->sleeper, self->waking, leader);

	event_disable(leader);
	EXPECT_EQ(0, wakeups_counted(self->sleeper, fd));
	event_enable(leader);
	EXPECT_EQ(WAKEUPS, wakeups_counted(self->sleeper, fd));
}

TEST_F(wakeup_count, as_bpf_program_decides)
{
	for (int accept = 0; accept < 2; accept++) {
		int program = bpf_prog_load(BPF_PROG_TYPE_TRACEPOINT, accept);
		int fd = sleeper_open(self->sleeper, self->waking, -1);

		must(ioctl(fd, PERF_EVENT_IOC_SET_BPF, program));
		EXPECT_EQ(accept ? WAKEUPS : 0, wakeups_counted(self->sleeper, fd));
		close(fd);
		close(program);
	}
}

TEST_MAIN(120)
