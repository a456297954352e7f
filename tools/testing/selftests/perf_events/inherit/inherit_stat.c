// SPDX-License-Identifier: GPL-2.0
/*
 * With inherit_stat, each count and time stays with its event and its task
 * while a parent and a child take turns on one CPU.
 */
#include "harness.h"

#define TURNS		21
#define PARENT_MARKS	3
#define CHILD_MARKS	10

static int ping[2], pong[2];
static char token;

static void *child(void *arg)
{
	for (int i = 0; i < TURNS; i++) {
		check(read(ping[0], &token, 1) == 1);
		mark(CHILD_MARKS);
		check(write(pong[1], &token, 1) == 1);
	}
	return NULL;
}

static void *parent(void *arg)
{
	pid_t *child_pid = arg;

	check(!pipe(ping) && !pipe(pong));
	*child_pid = start_process(child, NULL);
	for (int i = 0; i < TURNS; i++) {
		mark(PARENT_MARKS);
		check(write(ping[1], &token, 1) == 1);
		check(read(pong[0], &token, 1) == 1);
	}
	check(reap(*child_pid));
	return NULL;
}

/* The tasks run on the first CPU, so only MARKS_HERE has anything to count. */
enum { MARKS_HERE, MARKS_THERE, DUMMY_HERE, DUMMY_THERE, NR_EVENTS };

FIXTURE(stat) {
	struct ring *ring[NR_EVENTS];
	pid_t *child;
};

FIXTURE_VARIANT(stat) {
	int order[NR_EVENTS];
};

FIXTURE_VARIANT_ADD(stat, opened_by_event) {
	.order = { MARKS_HERE, MARKS_THERE, DUMMY_HERE, DUMMY_THERE },
};

FIXTURE_VARIANT_ADD(stat, opened_by_cpu) {
	.order = { DUMMY_HERE, MARKS_HERE, DUMMY_THERE, MARKS_THERE },
};

FIXTURE_VARIANT_ADD(stat, opened_last_cpu_first) {
	.order = { DUMMY_THERE, MARKS_THERE, DUMMY_HERE, MARKS_HERE },
};

FIXTURE_SETUP(stat)
{
	struct perf_event_attr dummy = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int cpu[2];
	pid_t root;

	require_two_cpus(cpu);
	self->child = shared_alloc(sizeof(*self->child));
	root = start_stopped(parent, self->child);
	for (int i = 0; i < NR_EVENTS; i++) {
		int event = variant->order[i];
		struct perf_event_attr attr = event < DUMMY_HERE ? mark_attr() : dummy;

		attr.inherit_stat = 1;
		self->ring[event] = ring_open(attr, root, cpu[event % 2], -1, 1);
	}
	ASSERT_TRUE(run_to_exit(root));
}

NO_TEARDOWN(stat);

TEST_F(stat, totals)
{
	for (int event = 0; event < NR_EVENTS; event++) {
		uint64_t marks = event == MARKS_HERE ? TURNS * (PARENT_MARKS + CHILD_MARKS) : 0;
		struct reading reading = event_reading(self->ring[event]->fd);

		EXPECT_EQ(marks, reading.value)
			TH_LOG("event %d", event);
		EXPECT_EQ(event % 2 ? 0 : reading.enabled, reading.running)
			TH_LOG("event %d", event);
	}
}

TEST_F(stat, share_of_the_child)
{
	uint64_t enabled = 0;

	for (int event = 0; event < NR_EVENTS; event++) {
		const struct sample *record = ring_expect(self->ring[event], PERF_RECORD_READ);

		enabled = enabled ?: record->read.enabled;
		EXPECT_EQ(*self->child, record->read_tid);
		EXPECT_EQ(event == MARKS_HERE ? TURNS * CHILD_MARKS : 0, record->read.value);
		EXPECT_EQ(enabled, record->read.enabled);
		EXPECT_EQ(event % 2 ? 0 : enabled, record->read.running);
		EXPECT_EQ(NULL, ring_next(self->ring[event]));
	}
}

TEST_MAIN(120)
