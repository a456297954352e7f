// SPDX-License-Identifier: GPL-2.0
/* percpu_output under workloads that fork and migrate. */
#include <stdatomic.h>

#include "harness.h"
#include "percpu_output.h"

#define DEPTH		3
#define CHILDREN	3
#define STEPS		4
#define MAX_MARKS	20
/* For 40 tasks that each make STEPS * MAX_MARKS marks, all on one CPU. */
#define PAGES		64

#define CHURNERS	3
#define CHURN_ROUNDS	40

static struct ring *sink[2];
static int cpu[2];

static struct {
	atomic_int marks, laps;
	atomic_bool stop;
} *shared;

/* Move to one of the CPUs, or leave the choice between them to the scheduler. */
static void migrate(unsigned int *seed)
{
	int mask = 1 + rand_r(seed) % 3;
	cpu_set_t set;

	CPU_ZERO(&set);
	for (int i = 0; i < 2; i++) {
		if (mask & (1 << i))
			CPU_SET(cpu[i], &set);
	}
	must(sched_setaffinity(0, sizeof(set), &set));
}

struct node {
	unsigned int seed;
	int depth;
	pid_t pid;	/* 0 for a thread */
	pthread_t thread;
};

static void *grow_tree(void *arg)
{
	struct node *self = arg, child[CHILDREN];
	int children = self->depth < DEPTH ? CHILDREN : 0;

	for (int i = 0; i < children; i++) {
		child[i] = (struct node){ .seed = rand_r(&self->seed), .depth = self->depth + 1 };
		if (rand_r(&self->seed) % 2)
			child[i].pid = start_process(grow_tree, &child[i]);
		else
			child[i].thread = start_thread(grow_tree, &child[i]);
	}
	for (int i = 0; i < STEPS; i++) {
		int marks;

		migrate(&self->seed);
		marks = 1 + rand_r(&self->seed) % MAX_MARKS;
		mark(marks);
		shared->marks += marks;
	}
	for (int i = 0; i < children; i++)
		check(child[i].pid ? reap(child[i].pid) : !join_thread(child[i].thread));
	return NULL;
}

FIXTURE(load) {};

FIXTURE_SETUP(load)
{
	require_percpu_output(cpu);
	shared = shared_alloc(sizeof(*shared));
}

NO_TEARDOWN(load);

/* Both kinds of event watch the same run, so they must agree on each CPU. */
TEST_F(load, same_samples_as_an_event_for_each_cpu)
{
	struct node root = { .seed = test_seed() };
	pid_t pid = start_stopped(grow_tree, &root);
	int total = 0, source = must_open(source_attr(true), pid, -1, -1);
	struct ring *bound[2];

	for (int i = 0; i < 2; i++)
		bound[i] = ring_open(source_attr(false), pid, cpu[i], -1, PAGES);
	sinks_open(sink, cpu, PAGES);
	sinks_add(sink, source);
	ASSERT_TRUE(run_to_exit(pid));

	for (int i = 0; i < 2; i++) {
		int samples = sink_samples(sink[i]);

		EXPECT_GT(samples, 0);
		EXPECT_EQ(samples, sink_samples(bound[i]));
		total += samples;
	}
	EXPECT_EQ(total, shared->marks);
	EXPECT_EQ(event_lost(source), 0);
}

static void *write_records(void *arg)
{
	mark(10);
	cause_comm();
	return NULL;
}

static void *churn_tasks(void *arg)
{
	unsigned int seed = test_seed() + (long)arg;

	for (; !shared->stop; shared->laps++) {
		migrate(&seed);
		write_records(NULL);
		if (rand_r(&seed) % 4)
			run_thread(write_records, NULL);
		else
			run_process(write_records, NULL);
	}
	return NULL;
}

static void let_tasks_run(int laps)
{
	laps += shared->laps;
	while (shared->laps < laps)
		usleep(1000);
}

static void session_open(int source[CHURNERS], const pid_t pids[CHURNERS])
{
	struct perf_event_attr attr = source_attr(true);

	attr.comm = 1;
	attr.task = 1;
	attr.context_switch = 1;
	attr.wakeup_events = 1;
	for (int i = 0; i < CHURNERS; i++) {
		attr.inherit_stat = i == 0;
		source[i] = must_open(attr, pids[i], -1, -1);
	}

	/* The first has sinks of its own, and the others share theirs. */
	sinks_open(sink, cpu, 2);
	sinks_add(sink, source[0]);
	sinks_add(sink, source[1]);
	for (int i = 2; i < CHURNERS; i++)
		check(!set_output(source[i], source[1]));
}

/*
 * Close the descriptors and unmap the rings in random order, under the writers.
 * Returns the samples that the rings held, where a stray fails the test.
 */
static int session_close(int source[CHURNERS], unsigned int *seed)
{
	int sink_fd[2] = { sink[0]->fd, sink[1]->fd }, samples = 0;
	const int steps = CHURNERS + 4;

	for (int done = 0; done != (1 << steps) - 1;) {
		int step = rand_r(seed) % steps;

		if (done & (1 << step))
			continue;
		done |= 1 << step;

		if (step < 2) {
			samples += must(sink_samples(sink[step]));
			ring_free(sink[step]);
		} else {
			close(step < 4 ? sink_fd[step - 2] : source[step - 4]);
		}
	}
	return samples;
}

TEST_F_TIMEOUT(load, sessions_come_and_go_under_writers, 240)
{
	int source[CHURNERS], samples = 0;
	unsigned int seed = test_seed();
	pid_t pids[CHURNERS];

	for (long i = 0; i < CHURNERS; i++)
		pids[i] = start_process(churn_tasks, (void *)i);

	/* The last close of a tracepoint is slow. */
	must_open(mark_attr(), 0, -1, -1);

	for (int round = 0; round < CHURN_ROUNDS; round++) {
		int i = rand_r(&seed) % 2;

		migrate(&seed);
		session_open(source, pids);
		let_tasks_run(CHURNERS + 1);

		samples += must(sink_samples(sink[i]));
		sink[i] = sink_remap(sink[i], 1);
		ASSERT_EQ(set_output(source[0], sink[i]->fd), 0);
		let_tasks_run(1);

		samples += session_close(source, &seed);
	}

	shared->stop = true;
	for (int i = 0; i < CHURNERS; i++)
		EXPECT_TRUE(reap(pids[i]));
	EXPECT_GT(samples, 0);
}

TEST_MAIN(120)
