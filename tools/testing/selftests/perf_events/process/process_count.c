// SPDX-License-Identifier: GPL-2.0
/* A process event counts each of its threads once, and nobody else. */
#include <linux/sched.h>
#include <poll.h>
#include <stdatomic.h>

#include "harness.h"
#include "process.h"

#define THREADS	4
#define RELAYS	4
#define LAPS	50

static int cpu[2];

FIXTURE(counts) {
	struct puppet puppet;
};

FIXTURE_SETUP(counts)
{
	require_process_events(cpu);
	self->puppet = puppet_start(THREADS);
}

NO_TEARDOWN(counts);

static void *marks_on_both(void *times)
{
	mark_on(cpu[1], (long)times);
	mark_on(cpu[0], (long)times);
	return NULL;
}

static void *marks_in_thread(void *times)
{
	return run_thread(do_marks, times);
}

static void *marks_in_child(void *times)
{
	run_process(marks_in_thread, times);
	return NULL;
}

static void *end_thread(void *arg)
{
	return (void *)syscall(SYS_exit, 0);
}

TEST_F(counts, old_and_new_threads)
{
	struct puppet bystander = puppet_start(1);
	int fd = process_open(mark_attr(), puppet_tid(self->puppet, 2));
	struct reading reading;

	for (int i = 0; i < THREADS; i++) {
		puppet_run(self->puppet, i, marks_on_both, 5);
		puppet_run(self->puppet, i, marks_in_thread, 100);
		puppet_run(bystander, 0, marks_on_both, 7);
		mark(3);
	}
	reading = event_reading(fd);
	EXPECT_EQ(reading.value, THREADS * 110);
	EXPECT_GT(reading.running, 0);
	EXPECT_EQ(reading.running, reading.enabled);
}

TEST_F(counts, own_process)
{
	int fd = process_open(mark_attr(), 0);

	mark(3);
	event_disable(fd);
	mark(10);
	event_enable(fd);
	marks_in_thread((void *)4);
	EXPECT_EQ(event_count(fd), 7);
	must(ioctl(fd, PERF_EVENT_IOC_RESET, 0));
	EXPECT_EQ(event_count(fd), 0);
}

TEST_F(counts, children_only_with_inherit)
{
	struct perf_event_attr attr = mark_attr();
	int all = process_open(attr, self->puppet.pid), threads_only, alone;

	attr.inherit_thread = 1;
	threads_only = process_open(attr, self->puppet.pid);
	attr.inherit_thread = 0;
	attr.inherit = 0;
	alone = process_open(attr, self->puppet.pid);

	puppet_run(self->puppet, 1, marks_in_child, 100);
	puppet_run(self->puppet, 2, marks_in_thread, 5);
	EXPECT_EQ(event_count(all), 105);
	EXPECT_EQ(event_count(threads_only), 5);
	EXPECT_EQ(event_count(alone), 5);
}

TEST_F(counts, pidfd)
{
	struct perf_event_attr attr = mark_attr();
	int pidfd = must(syscall(SYS_pidfd_open, self->puppet.pid, 0));
	int fd = must(event_open_flags(&attr, pidfd, -1, -1, PERF_FLAG_PID_PIDFD));

	puppet_run(self->puppet, 3, do_marks, 9);
	EXPECT_EQ(event_count(fd), 9);

	EXPECT_EQ(process_open_error(attr, fd, -1, PERF_FLAG_PID_PIDFD), EBADF);
	kill_process(self->puppet.pid);
	EXPECT_EQ(process_open_error(attr, pidfd, -1, PERF_FLAG_PID_PIDFD), ESRCH);
}

TEST_F(counts, without_first_thread)
{
	int fd;

	puppet_post(self->puppet, 0, end_thread, 0);
	ASSERT_TRUE(eventually(task_state(self->puppet.pid) == 'Z', 20000));

	fd = process_open(mark_attr(), self->puppet.pid);
	puppet_run(self->puppet, 1, do_marks, 6);
	EXPECT_EQ(event_count(fd), 6);

	for (int i = 1; i < THREADS; i++) {
		EXPECT_EQ(event_poll(fd, 0), 0);
		puppet_post(self->puppet, i, end_thread, 0);
	}
	EXPECT_EQ(event_poll(fd, 20000), POLLHUP);
	EXPECT_EQ(process_open_error(mark_attr(), self->puppet.pid, -1, 0), ESRCH);
}

static void *spin_then_mark(void *flag)
{
	move_to_cpu(cpu[1]);
	atomic_store((atomic_int *)flag, 1);
	while (atomic_load((atomic_int *)flag) != 2)
		;
	mark(8);
	return NULL;
}

/* There is no context switch to start the event. */
TEST_F(counts, running_thread)
{
	atomic_int *flag = shared_alloc(sizeof(*flag));
	pid_t pid = start_process(spin_then_mark, flag);
	int fd;

	ASSERT_TRUE(eventually(*flag, 20000));
	fd = process_open(mark_attr(), pid);
	*flag = 2;
	ASSERT_TRUE(reap(pid));
	EXPECT_EQ(event_count(fd), 8);
}

static struct {
	atomic_int started, watched, marks, ended;
} *race;

/* Each thread starts its successor and exits, from before the open until after it. */
static void *relay(void *arg)
{
	long laps = (long)arg;

	pthread_detach(pthread_self());
	move_to_cpu(cpu[race->started++ % 2]);
	if (race->watched) {
		mark(1);
		race->marks++;
		laps++;
	}
	if (laps < LAPS)
		start_thread(relay, (void *)laps);
	else
		race->ended++;
	return NULL;
}

static void *start_relays(void *arg)
{
	for (int i = 0; i < RELAYS; i++)
		start_thread(relay, NULL);
	return sleep_forever(NULL);
}

TEST_F(counts, threads_come_and_go)
{
	int fd[16];
	pid_t pid;

	race = shared_alloc(sizeof(*race));
	pid = start_process(start_relays, NULL);
	ASSERT_TRUE(eventually(race->started > 2 * RELAYS, 20000));

	for (int i = 0; i < ARRAY_SIZE(fd); i++)
		fd[i] = process_open(mark_attr(), pid);
	race->watched = 1;

	ASSERT_TRUE(eventually(race->ended == RELAYS, 100000));
	for (int i = 0; i < ARRAY_SIZE(fd); i++)
		EXPECT_EQ(event_count(fd[i]), RELAYS * LAPS);
}

TEST_F(counts, id_is_reused)
{
	int fd = process_open(mark_attr(), self->puppet.pid);
	struct clone_args args = { .exit_signal = SIGCHLD, .set_tid_size = 1 };
	pid_t tid = puppet_tid(self->puppet, 1), heir;

	require_root();
	puppet_run(self->puppet, 1, do_marks, 2);
	puppet_post(self->puppet, 1, end_thread, 0);
	ASSERT_TRUE(eventually(!task_state(tid), 20000));

	args.set_tid = (uintptr_t)&tid;
	ASSERT_TRUE(eventually((heir = syscall(SYS_clone3, &args, sizeof(args))) >= 0, 20000));
	if (!heir) {
		mark(50);
		_exit(0);
	}
	ASSERT_EQ(heir, tid);
	ASSERT_TRUE(reap(heir));
	EXPECT_EQ(event_count(fd), 2);
}

TEST_F(counts, hotplug)
{
	int fd;

	require_hotplug(cpu[1]);
	must(cpu_set_online(cpu[1], false));
	fd = process_open(mark_attr(), self->puppet.pid);

	for (int round = 0; round < 2; round++) {
		must(cpu_set_online(cpu[1], true));
		puppet_run(self->puppet, round, marks_on_both, 10);
		must(cpu_set_online(cpu[1], false));
	}
	EXPECT_EQ(event_count(fd), 40);
}

static void *spin_ms(void *ms)
{
	/* Part of each switch counts for spin() but not for the event, so try to have none. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	spin((long)ms * MSEC);
	return NULL;
}

TEST_F(counts, clock_stops_while_no_thread_runs)
{
	int fd = process_open(inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK),
			      self->puppet.pid);
	struct reading before;

	for (int i = 0; i < THREADS; i++) {
		puppet_run(self->puppet, i, spin_ms, 20);
		ASSERT_TRUE(eventually(task_state(puppet_tid(self->puppet, i)) == 'S', 20000));
	}
	usleep(100000);
	before = event_reading(fd);
	EXPECT_GT(before.value, THREADS * 18 * MSEC);

	spin(50 * MSEC);
	EXPECT_EQ(event_reading(fd).value, before.value);
	EXPECT_EQ(event_reading(fd).enabled, before.enabled);
}

TEST_F(counts, group)
{
	struct perf_event_attr attr = mark_attr();
	int leader, sibling;
	struct reading reading;

	attr.read_format = PERF_FORMAT_GROUP;
	attr.disabled = 1;
	leader = process_open(attr, self->puppet.pid);
	attr.disabled = 0;
	sibling = must(process_try_open(attr, self->puppet.pid, leader, 0));

	puppet_run(self->puppet, 1, do_marks, 100);
	event_enable(leader);
	puppet_run(self->puppet, 2, marks_on_both, 3);
	reading = event_read(leader, PERF_FORMAT_GROUP);
	ASSERT_EQ(reading.nr, 2);
	EXPECT_EQ(reading.member[0].value, 6);
	EXPECT_EQ(reading.member[1].value, 6);

	close(leader);
	EXPECT_EQ(event_read(sibling, PERF_FORMAT_GROUP).value, 6);
}

TEST_F(counts, joins_with_earlier_children)
{
	int first = process_open(mark_attr(), 0), joined, late;
	struct puppet child = puppet_start(1);

	joined = must(process_try_open(mark_attr(), 0, first, PERF_FLAG_FD_NO_GROUP));
	late = process_open(mark_attr(), 0);
	close(first);

	puppet_run(child, 0, do_marks, 4);
	puppet_run(self->puppet, 0, do_marks, 100);
	EXPECT_EQ(event_count(joined), 4);
	EXPECT_EQ(event_count(late), 0);
	EXPECT_EQ(process_open_error(mark_attr(), self->puppet.pid, joined, 0), EINVAL);
}

TEST_MAIN(200)
