// SPDX-License-Identifier: GPL-2.0
/*
 * An inherited remove_on_exec event hands all that it counted to its parent
 * at the exec, and leaves the events of other tasks as they are.
 */
#include <limits.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "harness.h"

#define WORK_NS		(50 * MSEC)

/* Allow for the scheduler and perf reading their clocks at different points. */
#define MOST_OF(ns)	((ns) * 9 / 10)

static char test_path[PATH_MAX];
static int program;

static int find_loader(struct dl_phdr_info *info, size_t size, void *path)
{
	if (info->dlpi_addr && info->dlpi_addr == getauxval(AT_BASE))
		*(const char **)path = info->dlpi_name;
	return 0;
}

/*
 * An exec does no I/O up to the removal of events if the program is in memory
 * and needs no interpreter. Copy the loader, or this test if it is static.
 */
static void prepare_program(void)
{
	const char *path = test_path;
	int fd;

	check(realpath("/proc/self/exe", test_path));
	dl_iterate_phdr(find_loader, &path);
	fd = must(open(path, O_RDONLY | O_CLOEXEC));
	program = must(memfd_create("inherit_exec", MFD_CLOEXEC));
	while (sendfile(program, fd, NULL, 1 << 20) > 0)
		;
	close(fd);
}

static void *exec_now(void *arg)
{
	static char * const argv[] = { "inherit_exec", test_path, "--exit", NULL };

	fexecve(program, argv, environ);
	die("exec: %m");
}

/* Any switch brings the count up to date, so try to reach the exec without. */
static void *work_and_exec(void *arg)
{
	struct sched_param param = { .sched_priority = 1 };

	sched_setscheduler(0, SCHED_FIFO, &param);
	spin(WORK_NS);
	return exec_now(arg);
}

static void *in_child(void *arg)
{
	run_process(work_and_exec, NULL);
	return NULL;
}

/* Exec, and leave a child that works when it gets a byte from the socket pair @arg. */
static void *fork_and_exec(void *arg)
{
	int *pair = arg;
	char byte;

	if (fork())
		return exec_now(NULL);
	close(pair[0]);
	/* Part of each switch counts for spin() but not for the event, so try to have none. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	if (read(pair[1], &byte, 1) == 1)
		spin(WORK_NS);
	return NULL;
}

static void race_prctl_with_exec(struct perf_event_attr attr, int other_cpu)
{
	pid_t root = start_stopped(exec_now, NULL);
	int fd[16];

	for (int i = 0; i < ARRAY_SIZE(fd); i++)
		fd[i] = must_open(attr, root, -1, -1);
	must(pin_to_cpu(root, other_cpu));
	resume(root);
	while (!waitpid(root, NULL, WNOHANG))
		prctl(PR_TASK_PERF_EVENTS_DISABLE);
	for (int i = 0; i < ARRAY_SIZE(fd); i++)
		close(fd[i]);
}

FIXTURE(exec) {
	struct perf_event_attr attr;
	int cpu[2];
};

FIXTURE_SETUP(exec)
{
	self->attr = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	self->attr.remove_on_exec = 1;
	require_two_cpus(self->cpu);
	require_event(self->attr);
	prepare_program();
}

NO_TEARDOWN(exec);

TEST_F(exec, keeps_count_and_times)
{
	pid_t root = start_stopped(in_child, NULL);
	int here = must_open(self->attr, root, self->cpu[0], -1);
	int there = must_open(self->attr, root, self->cpu[1], -1);
	int any = must_open(self->attr, root, -1, -1);

	prevent_swap(root);
	ASSERT_TRUE(run_to_exit(root));

	EXPECT_LE(MOST_OF(WORK_NS), event_reading(any).value);
	EXPECT_LE(MOST_OF(WORK_NS), event_reading(here).value);
	EXPECT_LE(MOST_OF(WORK_NS), event_reading(here).running);
	EXPECT_LE(MOST_OF(WORK_NS), event_reading(there).enabled);
	EXPECT_EQ(0, event_reading(there).value);
	EXPECT_EQ(0, event_reading(there).running);
}

TEST_F(exec, reports_count_in_read_record)
{
	pid_t root = start_stopped(in_child, NULL);
	struct ring *ring;
	uint64_t reported;

	self->attr.inherit_stat = 1;
	ring = ring_open(self->attr, root, self->cpu[0], -1, 1);
	prevent_swap(root);
	ASSERT_TRUE(run_to_exit(root));

	reported = ring_expect(ring, PERF_RECORD_READ)->read.value;
	EXPECT_LE(MOST_OF(WORK_NS), reported);
	EXPECT_GE(event_reading(ring->fd).value, reported);
	EXPECT_EQ(NULL, ring_next(ring));
}

/* The switch to a new child is where contexts can be swapped. */
TEST_F(exec, spares_the_group_of_the_parent)
{
	self->attr.read_format = PERF_FORMAT_GROUP;

	for (int i = 0; i < 4; i++) {
		int leader = must_open(self->attr, 0, self->cpu[0], -1);
		int sibling = must_open(self->attr, 0, self->cpu[0], leader);
		struct reading group;

		run_process(work_and_exec, NULL);
		group = event_read(leader, PERF_FORMAT_GROUP);
		ASSERT_EQ(2, group.nr);
		EXPECT_LE(MOST_OF(WORK_NS), group.member[0].value);
		EXPECT_LE(MOST_OF(WORK_NS), group.member[1].value);
		close(sibling);
		close(leader);
	}
}

TEST_F(exec, leaves_the_event_to_its_owner)
{
	int pair[2], fd;
	pid_t root;
	char byte;

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	root = start_stopped(fork_and_exec, pair);
	close(pair[1]);
	self->attr.disabled = 1;
	fd = must_open(self->attr, root, -1, -1);
	ASSERT_TRUE(run_to_exit(root));

	must(prctl(PR_TASK_PERF_EVENTS_ENABLE));
	ASSERT_EQ(1, write(pair[0], "", 1));
	ASSERT_EQ(0, read(pair[0], &byte, 1));
	ASSERT_LE(MOST_OF(WORK_NS), event_reading(fd).value);

	/* Not a case of its own: a kernel that fails above would hang here for good. */
	for (int i = 0; i < 20; i++)
		race_prctl_with_exec(self->attr, self->cpu[1]);
}

int main(int argc, char **argv)
{
	return strcmp(argv[argc - 1], "--exit") ? run_cases(argc, argv, 240) : 0;
}
