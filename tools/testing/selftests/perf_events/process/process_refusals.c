// SPDX-License-Identifier: GPL-2.0
/* Who may open a process event, which ones, and how many. */
#include <linux/hw_breakpoint.h>

#include "fault.h"
#include "harness.h"
#include "process.h"

#define USER_LIMIT 256

FIXTURE(refusals) {};

FIXTURE_SETUP(refusals)
{
	int cpus[2];

	require_process_events(cpus);
}

NO_TEARDOWN(refusals);

TEST_F(refusals, arguments)
{
	struct perf_event_attr attr = dummy_attr();
	int fd = process_open(attr, 0), plain = must_open(attr, 0, -1, -1);

	EXPECT_EQ(event_open_flags(&attr, 0, 0, -1, PERF_FLAG_PID_PROCESS), -1);
	EXPECT_EQ(errno, EINVAL);
	EXPECT_EQ(process_open_error(attr, -1, -1, 0), EINVAL);
	EXPECT_EQ(process_open_error(attr, 0, -1, PERF_FLAG_PID_CGROUP), EINVAL);
	EXPECT_EQ(process_open_error(attr, 0, plain, 0), EINVAL);
	EXPECT_EQ(open_error(attr, 0, -1, fd), EINVAL);
	EXPECT_FALSE(ring_try_map(fd, attr, 1));

	attr.inherit = 1;
	EXPECT_EQ(process_open_error(attr, 0, fd, PERF_FLAG_FD_NO_GROUP), EINVAL);
}

TEST_F(refusals, events_for_one_thread)
{
	struct perf_event_attr attr = dummy_attr();
	static long watched;

	attr.sample_type = PERF_SAMPLE_READ;
	EXPECT_EQ(process_open_error(attr, 0, -1, 0), EXDEV);

	attr = dummy_attr();
	attr.sigtrap = 1;
	attr.remove_on_exec = 1;
	EXPECT_EQ(process_open_error(attr, 0, -1, 0), EXDEV);

	attr = user_attr(PERF_TYPE_BREAKPOINT, 0, 0);
	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = (uintptr_t)&watched;
	attr.bp_len = sizeof(watched);
	if (event_available(attr))
		EXPECT_EQ(process_open_error(attr, 0, -1, 0), EXDEV);
}

/* Unlike the C library, the system calls change one thread. */
static void *thread_drops_root(void *arg)
{
	must(syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY));
	must(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY));
	must(prctl(PR_SET_DUMPABLE, 1));
	return NULL;
}

static void *hide(void *arg)
{
	return (void *)(long)prctl(PR_SET_DUMPABLE, 0);
}

/* The result of an open by an ordinary user. */
static int user_error(pid_t pid, bool exclude_kernel)
{
	struct perf_event_attr attr = dummy_attr();
	pid_t opener = fork_child();
	int status;

	attr.exclude_kernel = exclude_kernel;
	if (!opener) {
		become_user(NOBODY);
		_exit(process_open_error(attr, pid, -1, 0));
	}
	must(waitpid(opener, &status, 0));
	return WEXITSTATUS(status);
}

TEST_F(refusals, needs_every_thread)
{
	struct puppet puppet = puppet_start(3);

	require_root();
	must(setting_write(SYSCTL("perf_event_paranoid"), "2"));

	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(user_error(puppet.pid, true), EACCES);
		puppet_run(puppet, i, thread_drops_root, 0);
	}
	EXPECT_EQ(user_error(puppet.pid, true), 0);
	EXPECT_EQ(user_error(puppet.pid, false), EACCES);

	puppet_run(puppet, 1, hide, 0);
	EXPECT_EQ(user_error(puppet.pid, true), EACCES);
	/* It has changed its user, and so no longer dies with us. */
	kill_process(puppet.pid);
}

/* The descriptor gives no access to the other processes that it watches. */
static void *join_as_user(void *fd)
{
	struct perf_event_attr attr = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	become_user(NOBODY);
	check_eq(process_open_error(attr, 0, (long)fd, PERF_FLAG_FD_NO_GROUP), EACCES);
	return NULL;
}

TEST_F(refusals, joining_needs_the_opener)
{
	struct perf_event_attr attr = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	require_root();
	must(setting_write(SYSCTL("perf_event_paranoid"), "2"));
	EXPECT_TRUE(reap(start_process(join_as_user, (void *)(long)process_open(attr, 0))));
}

static void *use_up_events(void *arg)
{
	int first, last = -1;

	become_user(NOBODY);
	first = process_open(dummy_attr(), 0);
	for (int i = 1; i < USER_LIMIT; i++)
		last = must(process_try_open(dummy_attr(), 0, first, PERF_FLAG_FD_NO_GROUP));

	check_eq(process_open_error(dummy_attr(), 0, -1, 0), ENOSPC);
	close(last);
	check_eq(process_open_error(dummy_attr(), 0, -1, 0), 0);
	return NULL;
}

TEST_F(refusals, too_many)
{
	require_root();
	must(setting_write(SYSCTL("perf_event_paranoid"), "2"));
	EXPECT_TRUE(reap(start_process(use_up_events, NULL)));
}

/* After each failure the group is as it was, and in the end the open works. */
TEST_F(refusals, no_memory)
{
	struct perf_event_attr attr = mark_attr();
	int leader, failures = 0, marks = 0;

	skip_unless(failslab_setup(), "needs fault injection");
	attr.read_format = PERF_FORMAT_GROUP;
	leader = process_open(attr, 0);

	for (int joins = 0; joins < 2; joins++) {
		for (int nth = 1, reached = true; reached; nth++) {
			int fd;

			fail_nth(nth);
			fd = process_try_open(attr, 0, joins ? leader : -1, 0);
			reached = fail_nth_stop();
			ASSERT_TRUE(fd >= 0 || (reached && (errno == ENOMEM || errno == EFAULT)));
			failures += fd < 0;
			close(fd);

			mark(1);
			EXPECT_EQ(event_read(leader, PERF_FORMAT_GROUP).nr, 1);
			EXPECT_EQ(event_read(leader, PERF_FORMAT_GROUP).value, ++marks);
		}
	}
	EXPECT_GT(failures, 10);
}

TEST_MAIN(200)
