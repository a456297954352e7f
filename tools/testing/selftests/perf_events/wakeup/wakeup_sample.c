// SPDX-License-Identifier: GPL-2.0
/*
 * Sampling the wakeups and sleeps of a task, whose events are not scheduled in
 * when the tracepoint fires. With the sleeper on the CPU of the waker they are
 * scheduled in between wakeups; with it on another CPU they never are.
 */
#include <sys/resource.h>

#include "harness.h"
#include "wakeup.h"

#define RING_PAGES	64

static struct perf_event_attr attr;
static struct sleeper *sleeper;
static int cpus[2];

FIXTURE(wakeup_sample) {
	bool schedstats;
};

FIXTURE_VARIANT(wakeup_sample) {
	int sleeper_cpu;	/* index into cpus[]; the waker is on cpus[0] */
};

FIXTURE_VARIANT_ADD(wakeup_sample, same_cpu) { .sleeper_cpu = 0 };
FIXTURE_VARIANT_ADD(wakeup_sample, other_cpu) { .sleeper_cpu = 1 };

FIXTURE_SETUP(wakeup_sample)
{
	require_wakeups(cpus);
	self->schedstats = !setting_write(SCHEDSTATS, "1");
	attr = tracepoint_attr(WAKING);
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_TID;
	sleeper = sleeper_start(cpus[variant->sleeper_cpu], 0);
}

NO_TEARDOWN(wakeup_sample);

static struct ring *open_ring(int cpu)
{
	return ring_map(sleeper_open_on(sleeper, attr, cpu, -1), attr, RING_PAGES);
}

static int sampled(struct ring *ring, int wakeups)
{
	sleeper_wake(sleeper, wakeups);
	return ring_drain(ring).samples;
}

TEST_F(wakeup_sample, every_wakeup_in_the_ring_of_its_cpu)
{
	struct ring *ring, *other;
	int nr = 0;

	attr.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_RAW;
	ring = open_ring(cpus[0]);
	other = open_ring(cpus[1]);
	sleeper_wake(sleeper, WAKEUPS);

	for_each_sample(sample, ring) {
		ASSERT_EQ(sleeper->pid, sample->tid);
		ASSERT_EQ(cpus[0], sample->cpu);
		nr++;
	}
	EXPECT_EQ(WAKEUPS, nr);
	EXPECT_EQ(0, ring_head(other));
}

TEST_F(wakeup_sample, sleep_times_add_up)
{
	uint64_t sum = 0, count = 0, system_wide = 0, nap_ns = 2 * MSEC;
	struct perf_event_attr counting = tracepoint_attr(STAT_SLEEP);
	struct ring *ring[2];
	int cpu_fd[2], nr = 0;

	skip_unless(self->schedstats, "needs CONFIG_SCHEDSTATS");
	attr.config = counting.config;
	attr.sample_type |= PERF_SAMPLE_PERIOD;

	/* The tracepoint fires on either CPU, depending on how the wakeup is queued. */
	for (int i = 0; i < 2; i++) {
		ring[i] = open_ring(cpus[i]);
		cpu_fd[i] = only_about(must_open(counting, -1, cpus[i], -1), sleeper->pid);
		/* Until it had its filter, it counted the sleep of any task. */
		must(ioctl(cpu_fd[i], PERF_EVENT_IOC_RESET, 0));
	}
	for (int i = 0; i < WAKEUPS; i++) {
		usleep(nap_ns / 1000);
		sleeper_wake(sleeper, 1);
	}
	for (int i = 0; i < 2; i++) {
		for (; ring_next_sample(ring[i]); nr++)
			sum += ring[i]->sample.period;
		count += event_count(ring[i]->fd);
		system_wide += event_count(cpu_fd[i]);
	}

	EXPECT_EQ(WAKEUPS, nr);
	EXPECT_EQ(count, sum);
	EXPECT_EQ(system_wide, sum);
	/* The scheduler has its own clock, which can be coarse. */
	EXPECT_LE(WAKEUPS * nap_ns / 2, sum);
}

TEST_F(wakeup_sample, period)
{
	uint64_t period = 10;
	struct ring *ring;

	attr.sample_period = 7;
	ring = open_ring(cpus[0]);
	EXPECT_EQ(0, sampled(ring, 6));
	EXPECT_EQ(1, sampled(ring, 1));
	EXPECT_EQ(3, sampled(ring, 25));

	must(ioctl(ring->fd, PERF_EVENT_IOC_PERIOD, &period));
	EXPECT_EQ(0, sampled(ring, 9));
	EXPECT_EQ(3, sampled(ring, 21));
}

TEST_F(wakeup_sample, frequency)
{
	int nr;

	attr.freq = 1;
	attr.sample_freq = 1;
	nr = sampled(open_ring(cpus[0]), 2 * WAKEUPS);
	EXPECT_LT(0, nr);
	EXPECT_GT(WAKEUPS, nr);
}

TEST_F(wakeup_sample, filter)
{
	struct ring *ring = ring_open(attr, sleeper->pid, cpus[0], -1, RING_PAGES);

	event_filter(ring->fd, "pid == %d && prio == 139", sleeper->pid);
	must(setpriority(PRIO_PROCESS, sleeper->pid, 0));
	EXPECT_EQ(0, sampled(ring, 10));
	must(setpriority(PRIO_PROCESS, sleeper->pid, 19));
	EXPECT_EQ(10, sampled(ring, 10));
	EXPECT_EQ(10, event_count(ring->fd));
}

static bool got_hangup(const sigset_t *set)
{
	struct timespec timeout = { .tv_sec = 5 };
	siginfo_t info;

	while (sigtimedwait(set, &info, &timeout) > 0) {
		if (info.si_code == POLL_HUP)
			return true;
	}
	return false;
}

TEST_F(wakeup_sample, event_limit)
{
	struct ring *ring;
	sigset_t set;

	attr.disabled = 1;
	ring = open_ring(cpus[0]);
	set = event_signal(ring->fd, SIGRTMIN);

	for (int round = 1; round <= 2; round++) {
		must(ioctl(ring->fd, PERF_EVENT_IOC_REFRESH, 3));
		ASSERT_EQ(3, sampled(ring, 10));
		EXPECT_EQ(3 * round, event_count(ring->fd));
		EXPECT_TRUE(got_hangup(&set));
	}

	/* Once the limit is used up, a plain enable has none. */
	event_enable(ring->fd);
	EXPECT_EQ(10, sampled(ring, 10));
}

/* With a period of 1 ns, each sleep is worth millions of samples. */
TEST_F(wakeup_sample, throttling)
{
	long rate = file_number(SYSCTL("perf_event_max_sample_rate"), "");
	struct sched_param param = {};
	bool throttled = false;
	struct ring *ring;

	skip_unless(self->schedstats, "needs CONFIG_SCHEDSTATS");
	skip_unless(rate <= 100000, "perf_event_max_sample_rate is too high for the ring");
	attr.config = tracepoint_id(STAT_SLEEP);
	attr.sample_id_all = 1;
	ring = open_ring(cpus[0]);
	/* It does not preempt us, so it can be moved between waking and running. */
	must(sched_setscheduler(sleeper->pid, SCHED_BATCH, &param));

	for (int round = 0; round < 5; round++) {
		int samples = 0, throttles = 0;

		must(pin_to_cpu(sleeper->pid, cpus[0]));
		usleep(30000);
		sleeper_poke(sleeper);
		must(pin_to_cpu(sleeper->pid, cpus[variant->sleeper_cpu]));
		sleeper_settle(sleeper);

		for_each_record(record, ring) {
			ASSERT_EQ(sleeper->pid, record->tid);
			if (record->header.type == PERF_RECORD_SAMPLE) {
				ASSERT_FALSE(throttled);
				samples++;
				continue;
			}
			ASSERT_EQ(throttled ? PERF_RECORD_UNTHROTTLE : PERF_RECORD_THROTTLE,
				  record->header.type);
			throttled = !throttled;
			throttles += throttled;
		}
		EXPECT_EQ(1, throttles);
		EXPECT_LT(0, samples);
		/* The limit is per tick, and HZ is at least 100. */
		EXPECT_GE(rate / 100 + 2, samples);
	}
}

/* On one CPU, the two tasks swap their contexts at every switch. */
TEST_F(wakeup_sample, waker_and_sleeper_inherit_one_event)
{
	int of_waker = 0, of_sleeper = 0;
	struct sleeper *child;
	struct ring *ring;

	attr.inherit = 1;
	attr.disabled = 1;
	ring = ring_open(attr, 0, cpus[0], -1, RING_PAGES);
	child = sleeper_start(cpus[variant->sleeper_cpu], 0);
	event_enable(only_about(ring->fd, child->pid));
	sleeper_wake(child, WAKEUPS);

	for_each_sample(sample, ring) {
		of_waker += sample->tid == getpid();
		of_sleeper += sample->tid == child->pid;
	}
	EXPECT_EQ(WAKEUPS, of_waker);
	EXPECT_EQ(WAKEUPS, of_sleeper);
}

TEST_MAIN(120)
