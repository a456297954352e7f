// SPDX-License-Identifier: GPL-2.0
/*
 * A task that exits leaves a PERF_RECORD_READ in the ring of each CPU. It has
 * to be written by that CPU, which may be writing samples at the same time.
 */
#include <stdatomic.h>

#include "harness.h"

#define MAX_EXITS	2000
#define MAX_STRESS_NS	(3000 * MSEC)

/* A PERF_RECORD_READ without its header: the ids, a reading and the trailer. */
#define READ_SIZE	(6 * sizeof(uint64_t))

/* The tasks exit on cpu[0]. The ring under test is that of cpu[1]. */
static int cpu[2];
static struct perf_event_attr attr;
static struct ring *ring;
static pid_t root;

static struct {
	int exits;
	atomic_bool stop;
	pid_t sampled, child;
} *work;

static void *one_exit(void *arg)
{
	work->child = cause_child();
	return NULL;
}

static void *exec_self(void *arg)
{
	execl("/proc/self/exe", "inherit_ring", "--exit", NULL);
	die("exec: %m");
}

static void *one_exec(void *arg)
{
	work->child = start_process(exec_self, NULL);
	check(reap(work->child));
	return NULL;
}

static void *fault_pages(void *arg)
{
	/* The first sample can come before fork() returns in the parent. */
	work->sampled = getpid();
	move_to_cpu(cpu[1]);
	while (!work->stop)
		cause_fault();
	return NULL;
}

static void *exits_beside_samples(void *arg)
{
	uint64_t end = now_ns() + MAX_STRESS_NS;

	work->sampled = start_process(fault_pages, NULL);
	do {
		run_thread(do_nothing, NULL);
	} while (++work->exits < MAX_EXITS && now_ns() < end);

	work->stop = true;
	check(reap(work->sampled));
	work->exits++;
	return NULL;
}

/* Leave more records than a page holds, and one more once resumed. */
static void *overflow_then_exit(void *arg)
{
	for (int i = 0; i <= getpagesize() / READ_SIZE; i++)
		cause_child();
	raise(SIGSTOP);
	return one_exit(arg);
}

FIXTURE(ring) {};

FIXTURE_SETUP(ring)
{
	require_two_cpus(cpu);
	attr = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	attr.inherit_stat = 1;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_CPU;
	attr.sample_id_all = 1;
	work = shared_alloc(sizeof(*work));
}

NO_TEARDOWN(ring);

static void attach(workload_fn workload, size_t pages)
{
	root = start_stopped(workload, NULL);
	ring = ring_open(attr, root, cpu[1], -1, pages);
	prevent_swap(root);
}

/* Run the workload, whose only child must leave one record, written on @writer. */
static void expect_one_read(struct __test_metadata *_metadata, int writer)
{
	const struct sample *record;

	ASSERT_TRUE(run_to_exit(root));
	record = ring_expect(ring, PERF_RECORD_READ);
	EXPECT_EQ(work->child, record->read_pid);
	EXPECT_EQ(work->child, record->read_tid);
	EXPECT_EQ(work->child, record->pid);
	EXPECT_EQ(work->child, record->tid);
	EXPECT_EQ(writer, record->cpu);
	EXPECT_EQ(NULL, ring_next(ring));
}

TEST_F(ring, owner_writes_at_exit)
{
	attach(one_exit, 1);
	expect_one_read(_metadata, cpu[1]);
}

TEST_F(ring, owner_writes_at_exec)
{
	attr.remove_on_exec = 1;
	attach(one_exec, 1);
	expect_one_read(_metadata, cpu[1]);
}

TEST_F(ring, offline_owner_loses_nothing)
{
	attach(one_exit, 1);
	skip_unless(!cpu_set_online(cpu[1], false), "cannot take a CPU offline");
	expect_one_read(_metadata, cpu[0]);
}

/* The ring's CPU is interrupted in some task that the event may not observe. */
TEST_F(ring, lost_record_names_the_exiting_task)
{
	const struct sample *lost;

	attach(overflow_then_exit, 1);
	resume(root);
	wait_stopped(root);
	for_each_record(record, ring)
		ASSERT_EQ(PERF_RECORD_READ, record->header.type);
	ASSERT_TRUE(run_to_exit(root));

	lost = ring_expect(ring, PERF_RECORD_LOST);
	EXPECT_EQ(work->child, lost->pid);
	EXPECT_EQ(work->child, lost->tid);
	EXPECT_EQ(cpu[1], lost->cpu);
}

TEST_F(ring, first_record_has_the_whole_group)
{
	attr.read_format = PERF_FORMAT_GROUP;
	attach(one_exit, 1);
	ASSERT_EQ(0, set_output(must_open(attr, root, cpu[1], ring->fd), ring->fd));
	ASSERT_TRUE(run_to_exit(root));

	EXPECT_EQ(2, ring_expect(ring, PERF_RECORD_READ)->read.nr);
	EXPECT_EQ(1, ring_expect(ring, PERF_RECORD_READ)->read.nr);
}

/* Every sample and every exit is in the ring, intact, or counted as lost. */
TEST_F(ring, exits_beside_samples)
{
	uint64_t samples = 0, reads = 0;
	struct reading total;
	int status;
	pid_t done;

	attr.sample_period = 1;
	attr.read_format = PERF_FORMAT_LOST;
	attach(exits_beside_samples, 64);
	resume(root);

	do {
		usleep(10000);
		done = waitpid(root, &status, WNOHANG);
		for_each_record(record, ring) {
			if (record->header.type == PERF_RECORD_LOST)
				continue;
			ASSERT_TRUE(record->pid == root || record->pid == work->sampled);
			if (record->header.type == PERF_RECORD_SAMPLE) {
				samples++;
				continue;
			}
			ASSERT_EQ(PERF_RECORD_READ, record->header.type);
			ASSERT_EQ(record->pid, record->read_pid);
			ASSERT_EQ(record->tid, record->read_tid);
			reads++;
		}
	} while (!done);
	ASSERT_EQ(0, status);

	total = event_read(ring->fd, PERF_FORMAT_LOST);
	EXPECT_LT(0, samples);
	EXPECT_GE(work->exits, reads);
	EXPECT_EQ(total.value + work->exits, samples + reads + total.lost);
}

TEST(no_ring_for_clones_on_any_cpu)
{
	struct ring *owner = ring_open(dummy_attr(), 0, -1, -1, 1);
	struct perf_event_attr inherited = dummy_attr();

	EXPECT_EQ(set_output(must_open(inherited, 0, -1, -1), owner->fd), 0);
	inherited.inherit = 1;
	EXPECT_EQ(set_output(must_open(inherited, 0, -1, -1), owner->fd), EINVAL);
}

int main(int argc, char **argv)
{
	return strcmp(argv[argc - 1], "--exit") ? run_cases(argc, argv, 120) : 0;
}
