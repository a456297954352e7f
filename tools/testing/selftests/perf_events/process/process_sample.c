// SPDX-License-Identifier: GPL-2.0
/* The records of a process event: which there are, whom they name, and where they go. */
#include <libgen.h>
#include <limits.h>

#include "harness.h"
#include "process.h"
#include "wakeup.h"

static int cpu[2];

FIXTURE(records) {
	struct ring *sink[2];
};

FIXTURE_SETUP(records)
{
	require_process_events(cpu);
	sinks_open(self->sink, cpu, 32);
}

NO_TEARDOWN(records);

static void *marks_on_second(void *times)
{
	mark_on(cpu[1], (long)times);
	return NULL;
}

TEST_F(records, name_thread_and_cpu)
{
	struct puppet puppet = puppet_start(3);
	int fd = sinks_add(self->sink, process_open(source_attr(false), puppet.pid));

	puppet_run(puppet, 1, do_marks, 10);
	puppet_run(puppet, 2, marks_on_second, 20);
	mark(5);

	for (int i = 0; i < 2; i++) {
		int samples = 0;

		for_each_sample(sample, self->sink[i]) {
			EXPECT_EQ(sample->pid, puppet.pid);
			EXPECT_EQ(sample->tid, puppet_tid(puppet, 1 + i));
			EXPECT_EQ(sample->cpu, cpu[i]);
			EXPECT_EQ(sample->id, event_id(fd));
			samples++;
		}
		EXPECT_EQ(samples, 10 * (1 + i));
	}
}

static void *brief_threads(void *nr)
{
	for (long i = 0; i < (long)nr; i++)
		run_thread(do_marks, (void *)3);
	return NULL;
}

TEST_F(records, period_passes_from_thread_to_thread)
{
	struct perf_event_attr attr = source_attr(false);
	struct puppet puppet = puppet_start(1);
	uint64_t period = 10;
	int fd;

	attr.sample_period = 1000;
	fd = sinks_add(self->sink, process_open(attr, puppet.pid));
	must(ioctl(fd, PERF_EVENT_IOC_PERIOD, &period));

	puppet_run(puppet, 0, brief_threads, 40);
	EXPECT_EQ(sink_samples(self->sink[0]), 12);
}

TEST_F(records, nothing_after_exit)
{
	struct perf_event_attr attr = source_attr(false);
	struct puppet puppet = puppet_start(1);
	int forks = 0, exits = 0, switches = 0;
	pid_t gone = 0;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	attr.task = 1;
	attr.context_switch = 1;
	sinks_add(self->sink, process_open(attr, puppet.pid));
	puppet_run(puppet, 0, brief_threads, 20);
	kill_process(puppet.pid);

	for_each_record(record, self->sink[0]) {
		EXPECT_EQ(record->pid, puppet.pid);
		EXPECT_NE(record->tid, gone);
		EXPECT_NE(record->header.type, PERF_RECORD_SWITCH_CPU_WIDE);
		forks += record->header.type == PERF_RECORD_FORK;
		switches += record->header.type == PERF_RECORD_SWITCH;
		if (record->header.type == PERF_RECORD_EXIT) {
			gone = record->tid;
			exits++;
		}
	}
	EXPECT_EQ(forks, 20);
	EXPECT_EQ(exits, 21);
	EXPECT_GE(switches, 40);
}

static int open_wakeups(struct ring *sink[2], pid_t pid, pid_t about)
{
	struct perf_event_attr attr = source_attr(false);

	attr.config = tracepoint_attr(WAKING).config;
	return only_about(sinks_add(sink, process_open(attr, pid)), about);
}

TEST_F(records, wakeup_from_outside)
{
	struct sleeper *sleeper;
	int fd, samples = 0;

	require_event(tracepoint_attr(WAKING));
	sleeper = sleeper_start(cpu[1], getuid());
	fd = open_wakeups(self->sink, sleeper->pid, sleeper->pid);

	EXPECT_EQ(wakeups_counted(sleeper, fd), WAKEUPS);
	for_each_sample(sample, self->sink[0]) {
		EXPECT_EQ(sample->tid, sleeper->pid);
		samples++;
	}
	EXPECT_EQ(samples, WAKEUPS);
}

TEST_F(records, wakeup_from_inside_names_both)
{
	int watch = process_open(mark_attr(), 0), wakers = 0, woken = 0, fd;
	struct perf_event_attr attr = source_attr(false);
	struct sleeper *sleeper;

	require_event(tracepoint_attr(WAKING));
	sleeper = sleeper_start(cpu[1], getuid());
	attr.config = tracepoint_attr(WAKING).config;
	fd = must(process_try_open(attr, 0, watch, PERF_FLAG_FD_NO_GROUP));
	/* The filter comes first, since an interrupt of this task can wake another. */
	sinks_add(self->sink, only_about(fd, sleeper->pid));

	sleeper_wake(sleeper, WAKEUPS);
	for_each_sample(sample, self->sink[0]) {
		wakers += sample->tid == getpid();
		woken += sample->tid == sleeper->pid;
	}
	EXPECT_EQ(wakers, WAKEUPS);
	EXPECT_EQ(woken, WAKEUPS);
}

static void *work_and_exit(void *arg)
{
	spin(2000 * MSEC);
	_exit(0);
}

TEST_F(records, documented_example)
{
	struct puppet puppet = puppet_start(2);
	char self_path[PATH_MAX], line[128];
	int out[2], pid, tid, samples = 0;
	pid_t example;
	FILE *lines;

	check(realpath("/proc/self/exe", self_path));
	must(pipe(out));
	example = fork_child();
	if (!example) {
		dup2(out[1], STDOUT_FILENO);
		dup2(out[1], STDERR_FILENO);
		must(chdir(dirname(self_path)));
		must(execl("./watch_process", "watch_process", path_of("%d", puppet.pid), NULL));
	}
	close(out[1]);
	lines = fdopen(out[0], "r");
	ASSERT_TRUE(fgets(line, sizeof(line), lines));
	ASSERT_STREQ(line, "watch_process: watching\n");

	puppet_post(puppet, 1, work_and_exit, 0);
	while (fscanf(lines, "pid %d tid %d ip %*x ", &pid, &tid) == 2) {
		EXPECT_EQ(pid, puppet.pid);
		samples += tid == puppet_tid(puppet, 1);
	}
	EXPECT_TRUE(reap(example));
	EXPECT_GT(samples, 3);
}

TEST_MAIN(200)
