// SPDX-License-Identifier: GPL-2.0
/* Process events on the core PMU: exact, nobody else's, and fair to other events. */
#include "harness.h"
#include "process.h"
#include "x86_pmu.h"

#define LAPS	1000000L
#define PERIOD	100003
#define CROWD	10	/* more events than any PMU has counters for them */

static int cpu[2];

FIXTURE(hardware) {};

FIXTURE_SETUP(hardware)
{
	require_process_events(cpu);
	require_pmu();
	avoid_throttling();
}

NO_TEARDOWN(hardware);

static struct perf_event_attr branches_attr(void)
{
	return inherited_attr(PERF_TYPE_RAW, EVENT_BRANCHES);
}

/* Gives way now and then, so that threads and processes alternate on the CPU. */
static void *branches(void *laps)
{
	for (int i = 0; i < 20; i++) {
		cause_branches((long)laps / 20);
		sched_yield();
	}
	return NULL;
}

static void *branches_forever(void *arg)
{
	for (;;)
		branches((void *)LAPS);
	return NULL;
}

static void *branches_in_threads(void *arg)
{
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		threads[i] = start_thread(branches, (void *)LAPS);
	for (int i = 0; i < 3; i++)
		join_thread(threads[i]);
	return NULL;
}

TEST_F(hardware, counts_no_other_process)
{
	struct puppet puppet = puppet_start(1);
	int fd = process_open(branches_attr(), puppet.pid);

	start_process(branches_forever, NULL);
	puppet_run(puppet, 0, branches_in_threads, 0);

	EXPECT_GE(event_count(fd), 3 * LAPS);
	EXPECT_LT(event_count(fd), 3 * LAPS + LAPS / 20);
}

static void expect_own_samples(struct __test_metadata *_metadata, int precise_ip)
{
	struct perf_event_attr attr = branches_attr();
	struct puppet puppet = puppet_start(1);
	int samples = 0, fd;
	struct ring *sink[2];

	attr.sample_period = PERIOD;
	attr.sample_type = SOURCE_FIELDS;
	attr.precise_ip = precise_ip;
	require_event(attr);
	sinks_open(sink, cpu, 16);
	fd = sinks_add(sink, process_open(attr, puppet.pid));

	start_process(branches_forever, NULL);
	puppet_run(puppet, 0, branches_in_threads, 0);
	event_disable(fd);

	for_each_sample(sample, sink[0]) {
		EXPECT_EQ(sample->pid, puppet.pid);
		EXPECT_GT((int)sample->tid, 0);
		samples++;
	}
	EXPECT_COUNT(event_count(fd) / PERIOD, samples, 3);
}

TEST_F(hardware, samples_no_other_process)
{
	expect_own_samples(_metadata, 0);
}

/* These wait in the PEBS buffer, also while their thread exits. */
TEST_F(hardware, batched_samples_are_all_there)
{
	expect_own_samples(_metadata, 1);
}

/* Two sessions and the task's own events each want the whole PMU. */
TEST_F(hardware, contexts_take_turns)
{
	int fd[3][CROWD];

	for (int i = 0; i < CROWD; i++) {
		fd[2][i] = must_open(branches_attr(), 0, -1, -1);
		for (int j = 0; j < 2; j++)
			fd[j][i] = must(process_try_open(branches_attr(), 0, i ? fd[j][0] : -1,
							 PERF_FLAG_FD_NO_GROUP));
	}

	for (int i = 0; i < 3 * CROWD; i++) {
		struct reading seen;
		int tries = 500;

		do {
			spin(20 * MSEC);
			seen = event_reading(fd[i / CROWD][i % CROWD]);
		} while ((!seen.value || seen.running == seen.enabled) && --tries);
		EXPECT_GT(seen.value, 0);
		EXPECT_LT(seen.running, seen.enabled);
	}
}

TEST_F(hardware, pinned_comes_after_the_cpu_and_before_the_flexible)
{
	struct perf_event_attr pinned = branches_attr(), cpu_wide = branches_attr();
	int fd, hogs[CROWD];
	struct reading times;
	uint64_t word[3];

	for (int i = 0; i < CROWD; i++)
		must_open(branches_attr(), 0, -1, -1);
	pinned.pinned = 1;
	fd = process_open(pinned, 0);
	for (int i = 0; i < 5; i++) {
		spin(10 * MSEC);
		usleep(1000);
	}
	EXPECT_GT(event_count(fd), 0);
	times = event_reading(fd);
	EXPECT_EQ(times.running, times.enabled);

	cpu_wide.inherit = 0;
	cpu_wide.pinned = 1;
	for (int i = 0; i < CROWD; i++)
		hogs[i] = open_or_skip(cpu_wide, -1, sched_getcpu(), -1);
	EXPECT_EQ(read(fd, word, sizeof(word)), 0);
	EXPECT_EQ(read(hogs[0], word, sizeof(word)), sizeof(word));
}

TEST_MAIN(200)
