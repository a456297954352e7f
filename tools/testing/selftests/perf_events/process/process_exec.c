// SPDX-License-Identifier: GPL-2.0
/* An exec changes a process event for its own process and later children alone. */
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "harness.h"
#include "process.h"

/* The new program makes these itself, and ten times as many in a child. */
#define EXEC_MARKS 100

static int program;

FIXTURE(exec) {};

FIXTURE_SETUP(exec)
{
	int cpus[2], self_fd = must(open("/proc/self/exe", O_RDONLY));

	require_process_events(cpus);
	program = must(memfd_create("process_exec", MFD_CLOEXEC));
	while (sendfile(program, self_fd, NULL, 1 << 20) > 0)
		;
}

NO_TEARDOWN(exec);

static void *do_exec(void *arg)
{
	static char * const argv[] = { "process_exec", "--marks", NULL };

	mark(1);
	fexecve(program, argv, environ);
	die("exec: %m");
}

static void *exec_in_child(void *arg)
{
	run_process(do_exec, NULL);
	return NULL;
}

TEST_F(exec, by_a_second_thread)
{
	struct puppet puppet = puppet_start(3);
	int fd = process_open(mark_attr(), puppet.pid);

	puppet_post(puppet, 2, do_exec, 0);
	ASSERT_TRUE(reap(puppet.pid));
	EXPECT_EQ(event_poll(fd, 0), POLLHUP);
	EXPECT_EQ(event_count(fd), 1 + 11 * EXEC_MARKS);
}

TEST_F(exec, enables_for_the_child_alone)
{
	struct perf_event_attr attr = mark_attr();
	struct puppet puppet = puppet_start(2);
	int fd;

	attr.disabled = 1;
	attr.enable_on_exec = 1;
	fd = process_open(attr, puppet.pid);

	puppet_run(puppet, 1, do_marks, 5);
	EXPECT_EQ(event_reading(fd).enabled, 0);
	puppet_run(puppet, 1, exec_in_child, 0);
	puppet_run(puppet, 0, do_marks, 5);
	EXPECT_EQ(event_count(fd), 11 * EXEC_MARKS);

	event_disable(fd);
	puppet_run(puppet, 1, exec_in_child, 0);
	event_enable(fd);
	puppet_run(puppet, 0, do_marks, 7);
	EXPECT_EQ(event_count(fd), 11 * EXEC_MARKS + 7);
}

TEST_F(exec, removes_the_child_alone)
{
	struct perf_event_attr attr = mark_attr();
	struct puppet puppet = puppet_start(2);
	int fd, stays = process_open(attr, puppet.pid);

	attr.remove_on_exec = 1;
	fd = process_open(attr, puppet.pid);

	puppet_run(puppet, 1, exec_in_child, 0);
	puppet_run(puppet, 0, do_marks, 5);
	EXPECT_EQ(event_poll(fd, 0), 0);

	puppet_post(puppet, 0, do_exec, 0);
	ASSERT_TRUE(reap(puppet.pid));
	EXPECT_EQ(event_count(fd), 7);
	EXPECT_EQ(event_count(stays), 7 + 22 * EXEC_MARKS);
}

static void *drop_root(void *arg)
{
	become_user(NOBODY);
	return NULL;
}

TEST_F(exec, set_uid_leaves)
{
	struct puppet puppet;
	int fd;

	require_root();
	puppet = puppet_start(1);
	puppet_run(puppet, 0, drop_root, 0);
	fd = process_open(mark_attr(), puppet.pid);

	/* A memfd may ignore the bit. A program that cannot be read has the same effect. */
	must(fchmod(program, S_ISUID | 0711));
	puppet_run(puppet, 0, exec_in_child, 0);
	puppet_run(puppet, 0, do_marks, 5);
	EXPECT_EQ(event_count(fd), 6);

	puppet_post(puppet, 0, do_exec, 0);
	ASSERT_TRUE(reap(puppet.pid));
	EXPECT_EQ(event_count(fd), 7);
	EXPECT_EQ(event_poll(fd, 0), POLLHUP);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--marks")) {
		mark(EXEC_MARKS);
		run_process(do_marks, (void *)(10 * EXEC_MARKS));
		return 0;
	}
	return run_cases(argc, argv, 120);
}
