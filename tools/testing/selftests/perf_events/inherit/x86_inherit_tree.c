// SPDX-License-Identifier: GPL-2.0
/*
 * Random process trees fork, create threads, exec, migrate and exit under
 * inherited events. Each task keeps a tally of what it does on each CPU, and
 * the events must agree with the tallies, and with each other, exactly.
 *
 * PERF_TEST_SEED picks other trees.
 */
#include "harness.h"

#define NR_TREES	3
#define NR_TASKS	12
#define NR_STEPS	10
#define NR_RIVALS	12

/* Where an event counts: on one of two CPUs, or on any. */
enum { CPU0, CPU1, ANY, NR_PLACES };

/*
 * A task makes its choices from its own seed, and hands a part of its range
 * of free slots to each child. So a tree does not depend on the scheduler.
 */
struct task {
	unsigned int seed;
	int steps;
	int next_free, end_free;
	int place;
	bool thread;
	bool after_exec;	/* of its own, or of an ancestor before the fork */
	bool finished;
	pid_t tid;
	uint64_t marks[2];
	uint64_t marks_before_exec[2];
	uint64_t loops[2];
};

/* In a memfd, where a task finds it again after an exec. */
static struct tree {
	int fd;
	int cpu[NR_PLACES];
	struct task task[NR_TASKS];
} *tree;

struct threads {
	pthread_t id[NR_TASKS];
	int nr;
};

static void *run_task(void *arg);

static unsigned int pick(struct task *task, unsigned int choices)
{
	return rand_r(&task->seed) % choices;
}

static void work(struct task *task)
{
	int marks = 1 + pick(task, 20), loops = pick(task, 200000);

	mark(marks);
	task->marks[task->place] += marks;
	if (!task->after_exec)
		task->marks_before_exec[task->place] += marks;

	for (int i = 0; i < loops; i++)
		asm volatile("");
	task->loops[task->place] += loops;
}

static void spawn(struct task *task, struct threads *threads)
{
	int first = task->next_free;
	struct task *child;

	if (first == task->end_free)
		return;
	task->next_free += 1 + pick(task, (task->end_free - first + 1) / 2);

	child = &tree->task[first];
	child->seed = rand_r(&task->seed);
	child->thread = pick(task, 2);
	child->steps = pick(task, NR_STEPS);
	child->next_free = first + 1;
	child->end_free = task->next_free;
	child->place = task->place;
	child->after_exec = task->after_exec;

	if (child->thread) {
		threads->id[threads->nr++] = start_thread(run_task, child);
	} else if (!must(fork())) {
		run_task(child);
		_exit(0);
	}
}

static void join(struct threads *threads)
{
	while (threads->nr)
		join_thread(threads->id[--threads->nr]);
}

static void exec(struct task *task, struct threads *threads)
{
	char fd[24], slot[24];

	if (task->thread)
		return;
	join(threads);
	task->after_exec = true;
	snprintf(fd, sizeof(fd), "%d", tree->fd);
	snprintf(slot, sizeof(slot), "%td", task - tree->task);
	execl("/proc/self/exe", "x86_inherit_tree", "--task", fd, slot, NULL);
	die("execl: %m");
}

/* Processes that their parents do not wait for are reaped by the test. */
static void *run_task(void *arg)
{
	struct threads threads = {};
	struct task *task = arg;

	task->tid = syscall(__NR_gettid);
	while (task->steps-- > 0 || task->next_free < task->end_free) {
		switch (pick(task, 16)) {
		case 0 ... 5:
			work(task);
			break;
		case 6 ... 8:
			task->place = !task->place;
			move_to_cpu(tree->cpu[task->place]);
			break;
		case 9 ... 12:
			spawn(task, &threads);
			break;
		case 13:
			exec(task, &threads);
			break;
		case 14:
			sched_yield();
			break;
		default:
			wait(NULL);
		}
	}
	join(&threads);
	task->finished = true;
	return NULL;
}

static void map_tree(int fd)
{
	tree = mmap(NULL, sizeof(*tree), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	check(tree != MAP_FAILED);
	tree->fd = fd;
}

enum { MARKS, MARKS_BEFORE_EXEC, INSTRUCTIONS, BRANCHES, NR_KINDS };

static struct perf_event_attr attr[NR_KINDS];
static int event[NR_KINDS][NR_PLACES];
static int rival[NR_RIVALS], nr_rivals;
static struct ring *ring[2];

FIXTURE(tree) {};

FIXTURE_VARIANT(tree) {
	bool remove_on_exec, inherit_stat, multiplexed;
};

FIXTURE_VARIANT_ADD(tree, plain) {};
FIXTURE_VARIANT_ADD(tree, remove_on_exec) { .remove_on_exec = true };
FIXTURE_VARIANT_ADD(tree, inherit_stat) { .inherit_stat = true };
FIXTURE_VARIANT_ADD(tree, multiplexed) { .multiplexed = true };

FIXTURE_SETUP(tree)
{
	int fd = must(memfd_create("tree", 0));

	must(ftruncate(fd, sizeof(*tree)));
	map_tree(fd);
	require_two_cpus(tree->cpu);
	tree->cpu[ANY] = -1;

	attr[MARKS] = mark_attr();
	attr[MARKS].inherit_stat = variant->inherit_stat;
	attr[MARKS_BEFORE_EXEC] = mark_attr();
	attr[MARKS_BEFORE_EXEC].remove_on_exec = variant->remove_on_exec;
	attr[INSTRUCTIONS] = inherited_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	attr[BRANCHES] = inherited_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
	require_event(attr[BRANCHES]);
	nr_rivals = variant->multiplexed ? NR_RIVALS : 0;

	must(prctl(PR_SET_CHILD_SUBREAPER, 1));
	/* Keep the tracepoint registered, which is slow to undo, between trees. */
	must_open(attr[MARKS], -1, tree->cpu[CPU0], -1);
}

NO_TEARDOWN(tree);

static void open_events(pid_t root)
{
	for (int kind = 0; kind < NR_KINDS; kind++) {
		for (int place = 0; place < NR_PLACES; place++)
			event[kind][place] = must_open(attr[kind], root, tree->cpu[place], -1);
	}
	for (int i = 0; i < nr_rivals; i++)
		rival[i] = must_open(attr[BRANCHES], root, -1, -1);
	for (int place = CPU0; place <= CPU1; place++)
		ring[place] = ring_map(event[MARKS][place], attr[MARKS], 1);
}

static void close_events(void)
{
	ring_free(ring[CPU0]);
	ring_free(ring[CPU1]);
	for (int kind = 0; kind < NR_KINDS; kind++) {
		for (int place = 0; place < NR_PLACES; place++)
			close(event[kind][place]);
	}
	for (int i = 0; i < nr_rivals; i++)
		close(rival[i]);
}

static void check_tallies(struct __test_metadata *_metadata, int place)
{
	uint64_t marks = 0, before_exec = 0, loops = 0;

	for (struct task *task = tree->task; task < tree->task + NR_TASKS; task++) {
		ASSERT_TRUE(task->finished);
		marks += task->marks[place];
		before_exec += task->marks_before_exec[place];
		loops += task->loops[place];
	}
	EXPECT_EQ(marks, event_reading(event[MARKS][place]).value);
	EXPECT_EQ(attr[MARKS_BEFORE_EXEC].remove_on_exec ? before_exec : marks,
		  event_reading(event[MARKS_BEFORE_EXEC][place]).value);
	/* The C library adds instructions that the tallies do not know of. */
	if (!nr_rivals)
		EXPECT_LE(loops, event_reading(event[INSTRUCTIONS][place]).value);
}

/* Each task but the root, which holds the events that were opened, reports once. */
static void check_read_records(struct __test_metadata *_metadata, int place)
{
	int reports[NR_TASKS] = {};

	for_each_record(record, ring[place]) {
		int slot = 0;

		ASSERT_EQ(PERF_RECORD_READ, record->header.type);
		while (slot < NR_TASKS && tree->task[slot].tid != record->read_tid)
			slot++;
		ASSERT_GT(NR_TASKS, slot);
		EXPECT_EQ(tree->task[slot].marks[place], record->read.value);
		reports[slot]++;
	}
	for (int slot = 0; slot < NR_TASKS; slot++)
		EXPECT_EQ(slot > 0, reports[slot]);
}

static void check_sums(struct __test_metadata *_metadata, int kind)
{
	uint64_t total = event_reading(event[MARKS][ANY]).enabled;
	bool multiplexed = nr_rivals && kind >= INSTRUCTIONS;
	struct reading at[NR_PLACES];

	for (int place = 0; place < NR_PLACES; place++)
		at[place] = event_reading(event[kind][place]);

	if (!multiplexed)
		EXPECT_EQ(at[ANY].value, at[CPU0].value + at[CPU1].value);
	/* An exec removes events one by one, while time goes on. */
	if (attr[kind].remove_on_exec)
		return;
	for (int place = 0; place < NR_PLACES; place++)
		EXPECT_EQ(total, at[place].enabled);
	if (!multiplexed)
		EXPECT_EQ(total, at[CPU0].running + at[CPU1].running);
}

TEST_F(tree, exact_totals)
{
	unsigned int seed = test_seed();

	for (int i = 0; i < NR_TREES; i++) {
		pid_t root;
		int status;

		memset(tree->task, 0, sizeof(tree->task));
		tree->task[0] = (struct task){
			.seed		= rand_r(&seed),
			.steps		= NR_STEPS,
			.next_free	= 1,
			.end_free	= NR_TASKS,
		};
		root = start_stopped(run_task, &tree->task[0]);
		open_events(root);
		resume(root);
		while (wait(&status) > 0)
			ASSERT_EQ(0, status);

		for (int place = CPU0; place <= CPU1; place++) {
			check_tallies(_metadata, place);
			if (variant->inherit_stat)
				check_read_records(_metadata, place);
		}
		for (int kind = 0; kind < NR_KINDS; kind++)
			check_sums(_metadata, kind);
		ASSERT_TRUE(__test_passed(_metadata))
			TH_LOG("in tree %d of seed %u", i, test_seed());
		close_events();
	}
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "--task")) {
		map_tree(atoi(argv[2]));
		run_task(&tree->task[atoi(argv[3])]);
		return 0;
	}
	return run_cases(argc, argv, 120);
}
