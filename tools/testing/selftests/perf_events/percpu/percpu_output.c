// SPDX-License-Identifier: GPL-2.0
/* The interface of events that write to the ring of the CPU they run on. */
#include <poll.h>

#include "harness.h"
#include "percpu_output.h"

/* Two sinks, and a source on the test itself that has neither yet. */
static struct ring *sink[2];
static int source, cpu[2];

FIXTURE(percpu) {
	struct perf_event_attr attr;	/* for more sources */
};

FIXTURE_SETUP(percpu)
{
	require_percpu_output(cpu);
	self->attr = source_attr(true);
	source = must_open(self->attr, 0, -1, -1);
	sinks_open(sink, cpu, 1);
}

NO_TEARDOWN(percpu);

/* Returns 0 or an error number. */
static int map_error(int fd)
{
	return ring_try_map(fd, dummy_attr(), 1) ? 0 : errno;
}

static void *mark_3_and_5(void *arg)
{
	mark_on(cpu[0], 3);
	mark_on(cpu[1], 5);
	return NULL;
}

TEST_F(percpu, samples_go_to_the_ring_of_their_cpu)
{
	sinks_add(sink, source);
	mark_3_and_5(NULL);
	run_thread(mark_3_and_5, NULL);
	run_process(mark_3_and_5, NULL);

	EXPECT_EQ(sink_samples(sink[0]), 9);
	EXPECT_EQ(sink_samples(sink[1]), 15);
	EXPECT_EQ(event_lost(source), 0);
}

TEST_F(percpu, inherit_is_optional)
{
	self->attr.inherit = 0;
	source = must_open(self->attr, 0, -1, -1);
	EXPECT_EQ(map_error(source), EINVAL);
	sinks_add(sink, source);
	mark_3_and_5(NULL);
	run_process(mark_3_and_5, NULL);

	EXPECT_EQ(sink_samples(sink[0]), 3);
	EXPECT_EQ(sink_samples(sink[1]), 5);
}

static void *rename_on_second_cpu(void *arg)
{
	move_to_cpu(cpu[1]);
	cause_comm();
	return NULL;
}

TEST_F(percpu, side_band_goes_to_the_ring_of_its_cpu)
{
	struct tally first, second;

	self->attr.comm = 1;
	self->attr.task = 1;
	self->attr.inherit_stat = 1;
	sinks_add(sink, must_open(self->attr, 0, -1, -1));
	run_process(rename_on_second_cpu, NULL);
	first = ring_drain(sink[0]);
	second = ring_drain(sink[1]);

	EXPECT_EQ(first.records[PERF_RECORD_FORK], 1);
	EXPECT_EQ(first.records[PERF_RECORD_READ], 0);
	EXPECT_EQ(second.records[PERF_RECORD_COMM], 1);
	EXPECT_EQ(second.records[PERF_RECORD_EXIT], 1);
	EXPECT_EQ(second.records[PERF_RECORD_READ], 1);
	EXPECT_EQ(first.strays + second.strays, 0);
}

TEST_F(percpu, cpu_without_a_sink_loses_its_records)
{
	/* Without any sink it is like an event without a ring. */
	mark_3_and_5(NULL);
	EXPECT_EQ(event_lost(source), 0);

	ASSERT_EQ(set_output(source, sink[0]->fd), 0);
	run_process(mark_3_and_5, NULL);
	EXPECT_EQ(sink_samples(sink[0]), 3);
	EXPECT_EQ(event_lost(source), 5);

	ASSERT_EQ(set_output(source, sink[1]->fd), 0);
	run_process(mark_3_and_5, NULL);
	EXPECT_EQ(sink_samples(sink[1]), 5);
	EXPECT_EQ(event_lost(source), 5);
}

TEST_F(percpu, full_ring_reports_its_own_losses)
{
	int marks = getpagesize() / 8, kept;
	struct tally tally;

	sinks_add(sink, source);
	mark_on(cpu[1], marks);
	kept = sink_samples(sink[1]);
	ASSERT_GT(kept, 0);
	ASSERT_LT(kept, marks);
	EXPECT_EQ(event_lost(source), marks - kept);

	mark_3_and_5(NULL);
	EXPECT_EQ(ring_drain(sink[0]).lost, 0);
	tally = ring_drain(sink[1]);
	EXPECT_EQ(tally.lost, marks - kept);
	EXPECT_EQ(tally.samples, 5);
	EXPECT_EQ(tally.strays, 0);
}

TEST_F(percpu, each_sink_is_paused_by_itself)
{
	sinks_add(sink, source);
	EXPECT_EQ(ioctl(source, PERF_EVENT_IOC_PAUSE_OUTPUT, 1), -1);
	event_pause(sink[1]->fd, true);
	mark_3_and_5(NULL);

	EXPECT_EQ(sink_samples(sink[0]), 3);
	EXPECT_EQ(sink_samples(sink[1]), 0);
	EXPECT_EQ(event_lost(source), 5);
}

TEST_F(percpu, closed_sink_works_while_it_is_mapped)
{
	sinks_add(sink, source);
	close(sink[1]->fd);
	mark_3_and_5(NULL);
	EXPECT_EQ(sink_samples(sink[1]), 5);

	ring_unmap(sink[1]);
	mark_3_and_5(NULL);
	EXPECT_EQ(sink_samples(sink[0]), 6);
	EXPECT_EQ(event_lost(source), 5);
}

TEST_F(percpu, closed_source_leaves_its_sinks_usable)
{
	sinks_add(sink, source);
	mark_3_and_5(NULL);
	close(source);
	mark_3_and_5(NULL);
	EXPECT_EQ(sink_samples(sink[1]), 5);

	sinks_add(sink, must_open(self->attr, 0, -1, -1));
	mark_3_and_5(NULL);
	EXPECT_EQ(sink_samples(sink[1]), 5);
}

TEST_F(percpu, later_ring_of_a_sink_has_to_be_set_again)
{
	sinks_add(sink, source);
	sink[1] = sink_remap(sink[1], 1);
	mark_3_and_5(NULL);
	EXPECT_EQ(sink_samples(sink[1]), 0);
	EXPECT_EQ(event_lost(source), 5);

	ASSERT_EQ(set_output(source, sink[1]->fd), 0);
	mark_3_and_5(NULL);
	EXPECT_EQ(sink_samples(sink[1]), 5);
}

TEST_F(percpu, redirected_sink_opens_no_way_into_another_ring)
{
	struct ring *other = sink_open(cpu[1], 1);

	sinks_add(sink, source);
	ring_unmap(sink[1]);
	ASSERT_EQ(set_output(sink[1]->fd, other->fd), 0);
	EXPECT_EQ(set_output(source, sink[1]->fd), EINVAL);
	mark_3_and_5(NULL);

	EXPECT_EQ(sink_samples(other), 0);
	EXPECT_EQ(event_lost(source), 5);
}

TEST_F(percpu, source_opens_no_way_into_the_rings)
{
	sinks_add(sink, source);
	EXPECT_EQ(map_error(source), EINVAL);
	EXPECT_EQ(set_output(must_open(source_attr(false), 0, -1, -1), source), EINVAL);
	EXPECT_EQ(set_output(must_open(source_attr(false), 0, cpu[0], -1), source), EINVAL);
}

TEST_F(percpu, sink_is_set_once)
{
	struct ring *other = sink_open(cpu[1], 1);

	sinks_add(sink, source);
	EXPECT_EQ(set_output(source, sink[1]->fd), 0);
	EXPECT_EQ(set_output(source, other->fd), EBUSY);
	EXPECT_EQ(set_output(source, -1), EINVAL);
	mark_3_and_5(NULL);

	EXPECT_EQ(sink_samples(sink[1]), 5);
	EXPECT_EQ(sink_samples(other), 0);
}

TEST_F(percpu, sink_is_a_mapped_dummy_on_a_task_and_a_cpu)
{
	struct perf_event_attr clock = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0);
	struct perf_event_attr dummy = dummy_attr();

	EXPECT_EQ(set_output(source, must_open(dummy, 0, cpu[0], -1)), EINVAL);
	EXPECT_EQ(set_output(source, ring_open(clock, 0, cpu[0], -1, 1)->fd), EINVAL);
	EXPECT_EQ(set_output(source, ring_open(dummy, 0, -1, -1, 1)->fd), EINVAL);
	if (!open_error(dummy, -1, cpu[0], -1))
		EXPECT_EQ(set_output(source, ring_open(dummy, -1, cpu[0], -1, 1)->fd), EINVAL);
	EXPECT_EQ(set_output(source, source), EINVAL);

	/* None of these has taken the place. */
	EXPECT_EQ(set_output(source, sink[0]->fd), 0);
}

/* A source and a sink of the kind that @make_odd gives fit each other, and no others. */
static struct ring *expect_odd_pair(struct __test_metadata *_metadata,
				    struct perf_event_attr (*make_odd)(struct perf_event_attr))
{
	struct ring *odd_sink = ring_open(make_odd(dummy_attr()), 0, cpu[1], -1, 1);
	int odd_source = must_open(make_odd(source_attr(true)), 0, -1, -1);

	EXPECT_EQ(set_output(source, odd_sink->fd), EINVAL);
	EXPECT_EQ(set_output(odd_source, sink[1]->fd), EINVAL);
	ASSERT_EQ(set_output(odd_source, odd_sink->fd), 0);
	EXPECT_EQ(set_output(source, odd_source), EINVAL);
	return odd_sink;
}

static struct perf_event_attr monotonic(struct perf_event_attr attr)
{
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	return attr;
}

TEST_F(percpu, clocks_have_to_match)
{
	expect_odd_pair(_metadata, monotonic);
}

static struct perf_event_attr backward(struct perf_event_attr attr)
{
	attr.write_backward = 1;
	return attr;
}

TEST_F(percpu, directions_have_to_match)
{
	struct perf_event_mmap_page *page = expect_odd_pair(_metadata, backward)->page;
	const struct perf_event_header *latest;

	mark_on(cpu[1], 5);
	latest = (void *)page + page->data_offset + page->data_head % page->data_size;
	EXPECT_EQ(latest->type, PERF_RECORD_SAMPLE);
	EXPECT_EQ((long)page->data_head, -5L * latest->size);
}

TEST_F(percpu, open_refuses_a_cpu_and_aux)
{
	struct perf_event_attr bts = user_attr(pmu_type("intel_bts"), 0, 0);

	EXPECT_EQ(open_error(self->attr, 0, cpu[0], -1), EINVAL);
	EXPECT_EQ(open_error(self->attr, -1, cpu[0], -1), EINVAL);
	self->attr.aux_sample_size = 8;
	EXPECT_EQ(open_error(self->attr, 0, -1, -1), EINVAL);

	if (event_available(bts)) {
		bts.percpu_output = 1;
		EXPECT_EQ(open_error(bts, 0, -1, -1), EINVAL);
	}
}

TEST_F(percpu, sinks_can_be_shared)
{
	int second = must_open(self->attr, 0, -1, -1);

	EXPECT_EQ(set_output(second, source), EINVAL);
	sinks_add(sink, source);
	ASSERT_EQ(set_output(second, source), 0);
	EXPECT_EQ(set_output(second, source), 0);
	mark_3_and_5(NULL);
	EXPECT_EQ(sink_samples(sink[1]), 10);

	close(source);
	mark_3_and_5(NULL);
	EXPECT_EQ(sink_samples(sink[1]), 5);
}

TEST_F(percpu, sinks_can_be_shared_at_open)
{
	sinks_add(sink, source);
	must(event_open_flags(&self->attr, 0, -1, source,
			      PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP));
	mark_3_and_5(NULL);

	EXPECT_EQ(sink_samples(sink[0]), 6);
	EXPECT_EQ(sink_samples(sink[1]), 10);
}

TEST_F(percpu, one_event_cannot_redirect_another)
{
	int second = must_open(self->attr, 0, -1, -1);
	int third = must_open(self->attr, 0, -1, -1);

	ASSERT_EQ(set_output(source, sink[0]->fd), 0);
	ASSERT_EQ(set_output(second, source), 0);
	EXPECT_EQ(set_output(second, sink[1]->fd), EBUSY);
	EXPECT_EQ(set_output(source, sink[1]->fd), EBUSY);

	ASSERT_EQ(set_output(third, sink[1]->fd), 0);
	EXPECT_EQ(set_output(third, source), EBUSY);
}

TEST_F(percpu, sink_reports_data)
{
	sigset_t sigio = event_signal(sink[1]->fd, SIGIO);

	self->attr.wakeup_events = 1;
	source = sinks_add(sink, must_open(self->attr, 0, -1, -1));
	mark_on(cpu[1], 1);

	EXPECT_EQ(sigwaitinfo(&sigio, NULL), SIGIO);
	EXPECT_EQ(event_poll(source, 0), 0);
	EXPECT_EQ(event_poll(sink[0]->fd, 0), 0);
	EXPECT_EQ(event_poll(sink[1]->fd, -1), POLLIN);
}

static pid_t test_pid;
static int go[2];

/* Once told to, wait until the test sleeps, then leave a mark and exit. */
static void *mark_behind_sleeper(void *arg)
{
	char byte;

	check(read(go[0], &byte, 1) == 1);
	check(eventually(task_state(test_pid) == 'S', 60000));
	mark_on(cpu[1], 1);
	return NULL;
}

static void *leave_an_orphan(void *arg)
{
	if (must(fork()))
		return NULL;
	alarm(60);
	return mark_behind_sleeper(NULL);
}

static pid_t start_marker(workload_fn workload)
{
	test_pid = getpid();
	must(pipe(go));
	return start_stopped(workload, NULL);
}

/* Poll @fd, and have the mark made once that has gone to sleep. */
static int poll_during_mark(int fd)
{
	must(write(go[1], "", 1));
	return event_poll(fd, -1);
}

TEST_F(percpu, sink_wakes_its_reader)
{
	pid_t pid = start_marker(mark_behind_sleeper);

	self->attr.wakeup_events = 1;
	sinks_add(sink, must_open(self->attr, pid, -1, -1));
	resume(pid);
	EXPECT_EQ(poll_during_mark(sink[1]->fd), POLLIN);
	EXPECT_TRUE(reap(pid));
}

TEST_F(percpu, source_hangs_up_with_its_last_task)
{
	pid_t pid = start_marker(leave_an_orphan);

	source = must_open(self->attr, pid, -1, -1);
	EXPECT_EQ(event_poll(source, 0), 0);
	sinks_add(sink, source);
	ASSERT_TRUE(run_to_exit(pid));
	EXPECT_EQ(event_poll(source, 0), 0);

	EXPECT_EQ(poll_during_mark(source), POLLHUP);
	EXPECT_EQ(sink_samples(sink[1]), 1);
	EXPECT_EQ(event_poll(sink[1]->fd, 0), 0);
}

static long pinned_kb(void)
{
	return file_number("/proc/self/status", "VmPin:");
}

TEST_F(percpu, locked_memory_goes_with_the_mapping)
{
	long free_kb = file_number(SYSCTL("perf_event_mlock_kb"), "") *
		       sysconf(_SC_NPROCESSORS_ONLN);
	long before, mapped, pages = 1;

	/* Only what exceeds the allowance of the user shows in VmPin. */
	while (pages * (getpagesize() / 1024) <= free_kb)
		pages *= 2;
	ring_unmap(sink[1]);
	before = pinned_kb();
	sink[1] = sink_remap(sink[1], pages);
	mapped = pinned_kb();
	ASSERT_GT(mapped, before);

	sinks_add(sink, source);
	mark_3_and_5(NULL);
	EXPECT_EQ(pinned_kb(), mapped);

	ring_unmap(sink[1]);
	EXPECT_EQ(pinned_kb(), before);
}

TEST_F(percpu, bit_gives_no_access_to_a_task)
{
	struct perf_event_attr without = dummy_attr(), with = dummy_attr();

	require_root();
	become_user(NOBODY);
	with.percpu_output = 1;

	EXPECT_EQ(open_error(with, getppid(), -1, -1), EACCES);
	EXPECT_EQ(open_error(with, 0, -1, -1), open_error(without, 0, -1, -1));
	with.exclude_kernel = 0;
	without.exclude_kernel = 0;
	EXPECT_EQ(open_error(with, 0, -1, -1), open_error(without, 0, -1, -1));
}

FIXTURE(hotplug) {};

FIXTURE_SETUP(hotplug)
{
	require_percpu_output(cpu);
	source = must_open(source_attr(true), 0, -1, -1);
	skip_unless(!cpu_set_online(cpu[1], false), "cannot take a CPU offline");
}

NO_TEARDOWN(hotplug);

TEST_F(hotplug, sink_lasts_while_its_cpu_comes_and_goes)
{
	sinks_open(sink, cpu, 1);
	sinks_add(sink, source);

	for (int round = 0; round < 2; round++) {
		must(cpu_set_online(cpu[1], true));
		skip_unless(!pin_to_cpu(0, cpu[1]), "the CPU has not returned to this cpuset");
		mark_3_and_5(NULL);

		/* This moves the test to any other CPU. */
		must(cpu_set_online(cpu[1], false));
		mark_on(cpu[0], 1);
		EXPECT_EQ(sink_samples(sink[0]), 4);
		EXPECT_EQ(sink_samples(sink[1]), 5);
	}
	EXPECT_EQ(event_lost(source), 0);
}

TEST(nothing_changes_without_the_bit)
{
	struct ring *ring = sink_open(stay_on_this_cpu(), 1);
	struct perf_event_attr attr = dummy_attr();
	int fd;

	attr.inherit = 1;
	attr.disabled = 0;
	attr.comm = 1;
	attr.read_format = PERF_FORMAT_LOST;
	fd = open_or_skip(attr, 0, -1, -1);

	EXPECT_EQ(map_error(fd), EINVAL);
	EXPECT_EQ(set_output(fd, ring->fd), EINVAL);
	EXPECT_EQ(set_output(fd, -1), 0);
	EXPECT_EQ(event_poll(fd, 0), POLLHUP);
	cause_comm();
	EXPECT_EQ(event_lost(fd), 0);
	EXPECT_EQ(ring_head(ring), 0);
}

TEST_MAIN(120)
