// SPDX-License-Identifier: GPL-2.0
/*
 * The off-CPU clocks book each moment once, to the right clock. The bounds come
 * from readings of the time around each step, so a slow machine only widens them.
 */
#include <sys/resource.h>

#include "harness.h"
#include "process.h"

enum { SLEEP_CLOCK, WAIT_CLOCK };

#define NAP_MS		200
#define SLEEPERS	300

static int cpu[2];

FIXTURE(clocks) {};

FIXTURE_SETUP(clocks)
{
	require_process_events(cpu);
	skip_unless(pmu_type("off_cpu") >= 0, "needs the off_cpu PMU");
}

NO_TEARDOWN(clocks);

static struct perf_event_attr clock_attr(int clock, uint64_t period)
{
	struct perf_event_attr attr = inherited_attr(pmu_type("off_cpu"), clock);

	attr.sample_period = period;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD |
			   PERF_SAMPLE_CALLCHAIN;
	attr.exclude_callchain_kernel = 1;
	return attr;
}

static struct ring *first_ring(int fd, struct perf_event_attr attr, size_t pages)
{
	struct ring *sink[2];

	sinks_open(sink, cpu, pages);
	sinks_add(sink, fd);
	sink[0]->attr = attr;
	return sink[0];
}

/* The kernel's two clocks may differ by a little. */
#define EXPECT_WITHIN(value, least, most) do {		\
	int64_t seen = (value);				\
							\
	EXPECT_GE(seen, (int64_t)(least) * 98 / 100);	\
	EXPECT_LE(seen, (int64_t)(most) * 102 / 100);	\
} while (0)

/* A timer of the sleeper's own would start before it has left the CPU. */
static void *let_sleep(void *pid)
{
	check(eventually(task_state((long)pid) == 'S', 60000));
	usleep(NAP_MS * 1000);
	return NULL;
}

TEST_F(clocks, ordinary_user_samples_a_sleep)
{
	struct perf_event_attr attr = clock_attr(SLEEP_CLOCK, 100 * MSEC);
	const struct sample *sample;
	struct puppet waker;
	struct ring *ring;
	uint64_t start;

	if (!geteuid()) {
		must(setting_write(SYSCTL("perf_event_paranoid"), "2"));
		become_user(NOBODY);
	}
	waker = puppet_start(1);
	ring = ring_open(attr, 0, cpu[0], -1, 4);
	ring_discard(ring);

	start = now_ns();
	puppet_run(waker, 0, let_sleep, getpid());
	sample = ring_next_sample(ring);
	ASSERT_TRUE(sample);
	EXPECT_WITHIN(sample->period, NAP_MS * MSEC * 9 / 10, now_ns() - start);
	EXPECT_EQ(sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK, PERF_RECORD_MISC_USER);
	EXPECT_TRUE(sample->ip && !is_kernel(sample->ip));
	EXPECT_EQ(sample->kernel_frames, 0);
	EXPECT_GT(sample->other_frames, 0);
}

static void *spin_forever(void *arg)
{
	for (;;)
		spin(MSEC);
	return NULL;
}

static long switches(void)
{
	struct rusage usage;

	must(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Work briefly. Returns for how long, or 0 if the thread was not on the CPU throughout. */
static int64_t unbroken_lap(void)
{
	long before = switches();
	int64_t start = now_ns(), time;

	spin(MSEC / 10);
	time = now_ns() - start;
	return switches() == before ? time : 0;
}

TEST_F(clocks, waiting_is_not_sleeping)
{
	pid_t rival = start_process(spin_forever, NULL);
	int asleep = process_open(clock_attr(SLEEP_CLOCK, 0), 0);
	int waiting = process_open(clock_attr(WAIT_CLOCK, 0), 0);
	int64_t start = now_ns(), slept = event_count(asleep), waited = event_count(waiting);
	int64_t ran = 0;

	/* The thread's CPU time will not do: part of each switch is both that and waiting. */
	while (ran < NAP_MS * MSEC || now_ns() - start - ran < NAP_MS * MSEC)
		ran += unbroken_lap();
	EXPECT_WITHIN(event_count(waiting) - waited, NAP_MS * MSEC / 4, now_ns() - start - ran);
	EXPECT_LT(event_count(asleep) - slept, NAP_MS * MSEC / 10);
	kill_process(rival);
}

TEST_F(clocks, short_sleeps_add_up)
{
	struct perf_event_attr attr = clock_attr(SLEEP_CLOCK, 50 * MSEC);
	struct ring *ring = ring_open(attr, 0, cpu[0], -1, 16);
	int64_t sum = 0;

	for (int i = 0; i < 100; i++)
		usleep(3000);
	event_disable(ring->fd);

	for_each_sample(sample, ring) {
		EXPECT_GE(sample->period, attr.sample_period);
		sum += sample->period;
	}
	EXPECT_GT(sum, 0);
	EXPECT_LE(sum, event_count(ring->fd));
	EXPECT_GT(sum + attr.sample_period, event_count(ring->fd));
}

TEST_F(clocks, only_while_enabled)
{
	struct perf_event_attr attr = clock_attr(SLEEP_CLOCK, 0);
	struct puppet puppet = puppet_start(1);
	uint64_t start;
	int fd;

	attr.disabled = 1;
	fd = process_open(attr, puppet.pid);
	usleep(2 * NAP_MS * 1000);

	start = now_ns();
	event_enable(fd);
	usleep(NAP_MS * 1000);
	puppet_run(puppet, 0, do_nothing, 0);
	EXPECT_WITHIN(event_count(fd), NAP_MS * MSEC, now_ns() - start);
}

static void *add_sleepers(void *nr)
{
	start_idle_threads((long)nr);
	return NULL;
}

/* Flush to the end. Returns the sum of the periods. */
static int64_t flush(int fd, struct ring *ring, pid_t pid, int *samples, int *stops)
{
	int64_t sum = 0;
	int err;

	do {
		err = ioctl(fd, PERF_EVENT_IOC_FLUSH, 0) ? errno : 0;
		check(!err || err == EAGAIN);
		*stops += !!err;
		for_each_record(record, ring) {
			check_eq(record->header.type, PERF_RECORD_SAMPLE);
			check_eq(record->pid, pid);
			check(record->ip && !is_kernel(record->ip) && record->other_frames);
			sum += record->period;
			++*samples;
		}
	} while (err);
	return sum;
}

TEST_F(clocks, flush_books_each_sleeper_once)
{
	struct perf_event_attr attr = clock_attr(SLEEP_CLOCK, 1);
	struct puppet puppet = puppet_start(1);
	int fd, samples = 0, stops = 0;
	uint64_t start, opened, before;
	struct ring *ring;
	int64_t sum;

	puppet_run(puppet, 0, add_sleepers, SLEEPERS - 1);
	usleep(NAP_MS * 1000);

	start = now_ns();
	fd = process_open(attr, puppet.pid);
	opened = now_ns();
	ring = first_ring(fd, attr, 1);
	usleep(NAP_MS * 1000);

	sum = flush(fd, ring, puppet.pid, &samples, &stops);
	EXPECT_EQ(samples, SLEEPERS);
	EXPECT_GT(stops, 2);

	/* One thread books for itself, and the others in a second flush. */
	puppet_run(puppet, 0, do_nothing, 0);
	before = now_ns();
	sum += flush(fd, ring, puppet.pid, &samples, &stops);
	EXPECT_WITHIN(sum, SLEEPERS * (before - opened), SLEEPERS * (now_ns() - start));
	EXPECT_EQ(sum, event_count(fd));
}

TEST_F(clocks, flush_needs_a_process_clock)
{
	int fds[] = {
		process_open(dummy_attr(), 0),
		must_open(clock_attr(SLEEP_CLOCK, 0), 0, -1, -1),
	};

	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_EQ(ioctl(fds[i], PERF_EVENT_IOC_FLUSH, 0), -1);
		EXPECT_EQ(errno, EINVAL);
	}
}

TEST_MAIN(200)
