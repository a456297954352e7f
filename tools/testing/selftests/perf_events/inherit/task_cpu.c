// SPDX-License-Identifier: GPL-2.0
/*
 * An event that is bound to a task and a CPU counts only while that task runs
 * on that CPU, however it came to be switched on.
 */
#include <stdatomic.h>

#include "harness.h"

#define MARKS	100
#define DONE	(-1)

static struct perf_event_attr attr;
static atomic_int *next_cpu;
static pid_t target;
static int cpu[2];

/* The target spins, so that it is running whenever its events are changed. */
static void *obey(void *arg)
{
	for (;;) {
		while (*next_cpu == DONE)
			;
		mark_on(*next_cpu, MARKS);
		*next_cpu = DONE;
	}
	return NULL;
}

static void target_marks_on(int cpu)
{
	*next_cpu = cpu;
	while (*next_cpu != DONE)
		usleep(1000);
}

FIXTURE(task_cpu) {};

FIXTURE_VARIANT(task_cpu) {
	bool inherit, pinned;
};

FIXTURE_VARIANT_ADD(task_cpu, plain) {};
FIXTURE_VARIANT_ADD(task_cpu, inherited_pinned) { .inherit = true, .pinned = true };

/* The test runs on cpu[0], and the target starts on cpu[1]. */
FIXTURE_SETUP(task_cpu)
{
	require_two_cpus(cpu);
	attr = mark_attr();
	attr.inherit = variant->inherit;
	attr.pinned = variant->pinned;
	next_cpu = shared_alloc(sizeof(*next_cpu));
	*next_cpu = DONE;
	target = start_process(obey, NULL);
	target_marks_on(cpu[1]);
}

NO_TEARDOWN(task_cpu);

/* @fd was switched on for cpu[0] while the target ran on cpu[1]. */
static void expect_only_on_cpu0(struct __test_metadata *_metadata, int fd)
{
	struct reading reading;

	target_marks_on(cpu[1]);
	reading = event_reading(fd);
	EXPECT_EQ(0, reading.value);
	EXPECT_EQ(0, reading.running);
	EXPECT_LT(0, reading.enabled);

	target_marks_on(cpu[0]);
	target_marks_on(cpu[1]);
	reading = event_reading(fd);
	EXPECT_EQ(MARKS, reading.value);
	EXPECT_LT(0, reading.running);
	EXPECT_LT(reading.running, reading.enabled);
}

TEST_F(task_cpu, installed_while_elsewhere)
{
	expect_only_on_cpu0(_metadata, must_open(attr, target, cpu[0], -1));
}

TEST_F(task_cpu, enabled_while_elsewhere)
{
	int fd;

	attr.disabled = 1;
	fd = must_open(attr, target, cpu[0], -1);
	target_marks_on(cpu[0]);
	target_marks_on(cpu[1]);
	EXPECT_EQ(0, event_reading(fd).enabled);

	event_enable(fd);
	expect_only_on_cpu0(_metadata, fd);
}

TEST_F(task_cpu, switched_while_on_its_cpu)
{
	int fd = must_open(attr, target, cpu[1], -1);

	target_marks_on(cpu[1]);
	EXPECT_EQ(MARKS, event_count(fd));

	event_disable(fd);
	target_marks_on(cpu[1]);
	EXPECT_EQ(MARKS, event_count(fd));

	event_enable(fd);
	target_marks_on(cpu[1]);
	EXPECT_EQ(2 * MARKS, event_count(fd));
}

TEST_F(task_cpu, sum_equals_any_cpu)
{
	int fd0 = must_open(attr, target, cpu[0], -1);
	int fd1 = must_open(attr, target, cpu[1], -1);
	int any = must_open(attr, target, -1, -1);

	for (int i = 0; i < 5; i++)
		target_marks_on(cpu[i % 2]);

	EXPECT_EQ(3 * MARKS, event_count(fd0));
	EXPECT_EQ(2 * MARKS, event_count(fd1));
	EXPECT_EQ(5 * MARKS, event_count(any));
}

TEST_MAIN(120)
