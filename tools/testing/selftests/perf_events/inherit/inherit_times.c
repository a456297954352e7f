// SPDX-License-Identifier: GPL-2.0
/*
 * When a task exits, all the time for which its inherited events were enabled
 * is added to their parents, whether or not those events were running.
 */
#include "harness.h"

#define WORK_NS		(30 * MSEC)

static struct perf_event_attr attr;
static int cpu[2];
static pid_t root;

static void *work(void *arg)
{
	spin(WORK_NS);
	return NULL;
}

static void *work_in_thread(void *arg)
{
	return run_thread(work, NULL);
}

static void *work_on_both_cpus(void *arg)
{
	work(NULL);
	move_to_cpu(cpu[1]);
	return work(NULL);
}

static void *in_child(void *workload)
{
	run_process(workload, NULL);
	return NULL;
}

FIXTURE(times) {};

FIXTURE_VARIANT(times) {
	workload_fn root, child;
	bool swap;
};

FIXTURE_VARIANT_ADD(times, process) { in_child, work };
FIXTURE_VARIANT_ADD(times, thread) { work_in_thread };
FIXTURE_VARIANT_ADD(times, grandchild) { in_child, work_in_thread };
FIXTURE_VARIANT_ADD(times, migrating) { in_child, work_on_both_cpus };
FIXTURE_VARIANT_ADD(times, swapping) { in_child, work_on_both_cpus, .swap = true };

FIXTURE_SETUP(times)
{
	attr = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	require_two_cpus(cpu);
	require_event(attr);
	root = start_stopped(variant->root, variant->child);
	if (!variant->swap)
		prevent_swap(root);
}

NO_TEARDOWN(times);

/* Events of one task share a clock, so these relations hold to the nanosecond. */
TEST_F(times, add_up_over_cpus)
{
	int fd0 = must_open(attr, root, cpu[0], -1);
	int fd1 = must_open(attr, root, cpu[1], -1);
	int any = must_open(attr, root, -1, -1);
	uint64_t total;

	ASSERT_TRUE(run_to_exit(root));
	total = event_reading(any).enabled;
	EXPECT_LE(WORK_NS / 2, total);
	EXPECT_EQ(total, event_reading(fd0).enabled);
	EXPECT_EQ(total, event_reading(fd1).enabled);
	EXPECT_EQ(total, event_reading(fd0).running + event_reading(fd1).running);
}

TEST_F(times, of_a_group)
{
	int leader, sibling, any = must_open(attr, root, -1, -1);
	struct perf_event_attr leading = attr;
	struct reading group;

	leading.read_format |= PERF_FORMAT_GROUP;
	leader = must_open(leading, root, cpu[1], -1);
	sibling = must_open(attr, root, cpu[1], leader);
	ASSERT_TRUE(run_to_exit(root));

	group = event_read(leader, leading.read_format);
	ASSERT_EQ(2, group.nr);
	EXPECT_EQ(event_reading(any).enabled, group.enabled);
	EXPECT_EQ(group.enabled, event_reading(sibling).enabled);
	EXPECT_EQ(group.running, event_reading(sibling).running);
}

TEST_F(times, stand_still_under_a_disabled_leader)
{
	struct perf_event_attr leading = attr;
	int leader, sibling;

	leading.disabled = 1;
	leader = must_open(leading, root, cpu[1], -1);
	sibling = must_open(attr, root, cpu[1], leader);
	ASSERT_TRUE(run_to_exit(root));

	EXPECT_EQ(0, event_reading(leader).enabled);
	EXPECT_EQ(0, event_reading(sibling).enabled);
}

TEST_MAIN(120)
