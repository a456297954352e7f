// SPDX-License-Identifier: GPL-2.0
/* Precise events whose interrupt comes late, never, or from another event. */
#include <asm/perf_regs.h>

#include "harness.h"

#define NEVER		(1 << 30)
#define PLAIN_PERIOD	100003

static struct perf_event_attr sampler(uint64_t config, uint64_t period, int precise_ip)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE, config, period);

	attr.sample_type = PERF_SAMPLE_IP;
	attr.precise_ip = precise_ip;
	return attr;
}

static struct ring *sample_branches(uint64_t period, int precise_ip, int group)
{
	struct perf_event_attr attr = sampler(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, period,
					      precise_ip);

	attr.disabled = group < 0;
	return ring_open(attr, 0, -1, group, 16);
}

/* The rate can be written only while the kernel may lower it by itself. */
static void lower_sample_rate(void)
{
	require_root();
	must(setting_write(SYSCTL("perf_cpu_time_max_percent"), "99"));
	must(setting_write(SYSCTL("perf_event_max_sample_rate"), "1000"));
}

static void run_until_throttled(struct ring *leader)
{
	for (int throttled = 0, tries = 0; throttled <= 0; tries++) {
		struct tally tally;

		check(tries < 10000);
		cause_branches(1000);
		tally = ring_drain(leader);
		throttled += tally.records[PERF_RECORD_THROTTLE];
		throttled -= tally.records[PERF_RECORD_UNTHROTTLE];
	}
}

TEST(counter_samples_after_a_throttled_group)
{
	stay_on_this_cpu();
	lower_sample_rate();
	for (int round = 0; round < 10; round++) {
		struct ring *leader = sample_branches(NEVER, 1, -1);
		struct ring *member = sample_branches(1009, 0, leader->fd);
		struct ring *next = sample_branches(PLAIN_PERIOD, 0, -1);

		event_enable(leader->fd);
		run_until_throttled(leader);
		event_disable(leader->fd);

		event_enable(next->fd);
		cause_branches(20 * PLAIN_PERIOD);
		EXPECT_GT(ring_drain(next).samples, 0);
		ring_close(next);
		ring_close(member);
		ring_close(leader);
	}
}

TEST(count_grows_without_a_record)
{
	struct ring *ring = sample_branches(NEVER, 1, -1);
	int64_t before;

	event_enable(ring->fd);
	for (int round = 0; round < 10; round++) {
		before = event_count(ring->fd);
		cause_branches(1000);
		EXPECT_GE(event_count(ring->fd) - before, 1000);
	}
}

/* Most of the loop is a system call, so that is where a late interrupt arrives. */
TEST(user_registers_are_not_the_kernels)
{
	struct perf_event_attr attr = sampler(PERF_COUNT_HW_INSTRUCTIONS, 1009, 2);
	struct ring *ring;
	int samples = 0;

	attr.sample_type |= PERF_SAMPLE_REGS_USER;
	attr.sample_regs_user = 1 << PERF_REG_X86_SP;
	attr.wakeup_events = 1;
	ring = ring_open(attr, 0, -1, -1, 16);

	event_enable(ring->fd);
	for (int i = 0; i < 10000; i++)
		syscall(SYS_getppid);
	event_disable(ring->fd);

	for_each_sample(s, ring) {
		if (!s->user_regs.abi)
			continue;
		ASSERT_FALSE(is_kernel(sample_reg(&s->user_regs, PERF_REG_X86_SP)));
		samples++;
	}
	EXPECT_GT(samples, 0);
}

TEST_MAIN(120)
