// SPDX-License-Identifier: GPL-2.0
/*
 * Records name tasks by their ids in the pid namespace that the event was
 * opened in, also those of descendants that were forked in an inner one.
 */
#include "harness.h"

/* The init of the inner namespace, and its child. */
#define NR_TASKS	2

/* Store this task's pid as /proc knows it, then cause a sample and a COMM. */
static void *announce(void *outer_pid)
{
	*(pid_t *)outer_pid = must(file_number("/proc/self/status", "Pid:"));
	cause_fault();
	cause_comm();
	return NULL;
}

static void *inner_init(void *arg)
{
	pid_t *pids = arg;

	check(getpid() == 1);
	announce(&pids[0]);
	run_process(announce, &pids[1]);
	return NULL;
}

static void *enter_namespace(void *pids)
{
	if (!unshare(CLONE_NEWPID) || !unshare(CLONE_NEWUSER | CLONE_NEWPID))
		run_process(inner_init, pids);
	return NULL;
}

TEST(ids_are_the_owners)
{
	struct perf_event_attr attr = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	const uint32_t all = 1 << PERF_RECORD_SAMPLE | 1 << PERF_RECORD_COMM |
			     1 << PERF_RECORD_FORK | 1 << PERF_RECORD_EXIT | 1 << PERF_RECORD_READ;
	pid_t *pids = shared_alloc(NR_TASKS * sizeof(*pids));
	int cpu = stay_on_this_cpu();
	pid_t root = start_stopped(enter_namespace, pids);
	uint32_t seen[NR_TASKS] = {};
	struct ring *ring;

	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_TID;
	attr.comm = 1;
	attr.task = 1;
	attr.inherit_stat = 1;
	ring = ring_open(attr, root, cpu, -1, 16);
	prevent_swap(root);
	ASSERT_TRUE(run_to_exit(root));
	skip_unless(pids[0], "cannot create a pid namespace");

	/* The body of each of these records starts with the pid of its task. */
	for_each_record(record, ring) {
		pid_t pid = record->body ? *(const pid_t *)record->body : record->pid;
		int task = pid == pids[1];

		if (pid == root)
			continue;
		ASSERT_EQ(pids[task], pid)
			TH_LOG("in a record of type %u", record->header.type);
		seen[task] |= 1 << record->header.type;
	}
	for (int task = 0; task < NR_TASKS; task++)
		EXPECT_EQ(all, seen[task]);
}

TEST_MAIN(120)
