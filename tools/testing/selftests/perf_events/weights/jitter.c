// SPDX-License-Identifier: GPL-2.0
/*
 * With attr.jitter each period has one sample, anywhere within it. The kernel draws
 * the places, so each bound is wide enough to fail less than once in a million runs.
 */
#include "harness.h"

#define PERIOD	10
#define PERIODS	400

FIXTURE(periods) {};

FIXTURE_SETUP(periods)
{
	stay_on_this_cpu();
	avoid_throttling();
	cause_fault();
}

NO_TEARDOWN(periods);

static struct perf_event_attr fault_attr(void)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS,
						PERIOD);

	attr.sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ;
	return attr;
}

static struct ring *jitter_open(struct perf_event_attr attr, int cpu)
{
	skip_unless(event_available(attr), "needs the event");
	attr.jitter = 1;
	skip_unless(event_available(attr), "needs attr.jitter");
	return ring_open(attr, 0, cpu, -1, 32);
}

static void take_faults(struct ring *ring)
{
	event_enable(ring->fd);
	for (int i = 0; i < PERIOD * PERIODS; i++)
		cause_fault();
	event_disable(ring->fd);
}

TEST_F(periods, reported_period_holds)
{
	struct ring *ring = ring_open(fault_attr(), 0, -1, -1, 32);
	int samples = 0;

	take_faults(ring);
	for_each_sample(sample, ring) {
		ASSERT_EQ(sample->period, PERIOD);
		ASSERT_EQ(sample->read.value, ++samples * PERIOD);
	}
	EXPECT_GE(samples, PERIODS);
}

/* Each sample lies in its own period, up to @slack later, and all fifths of one are hit. */
static void expect_spread(struct __test_metadata *_metadata, struct ring *ring, uint64_t slack)
{
	uint64_t period = ring->attr.sample_period, samples = 0;
	int fifths[5] = {};

	for_each_sample(sample, ring) {
		ASSERT_EQ(sample->period, period);
		ASSERT_GT(sample->read.value, samples * period);
		ASSERT_LE(sample->read.value, ++samples * period + slack);
		fifths[(sample->read.value - 1) % period * 5 / period]++;
	}
	EXPECT_GE(samples, PERIODS - 1);
	for (int i = 0; i < 5; i++)
		EXPECT_GT(fifths[i], samples / 12);
}

TEST_F(periods, software)
{
	struct ring *ring = jitter_open(fault_attr(), -1);

	take_faults(ring);
	expect_spread(_metadata, ring, 0);
}

#ifdef __x86_64__
TEST_F(periods, hardware)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS,
						200000);
	struct ring *ring;

	attr.sample_type = fault_attr().sample_type;
	ring = jitter_open(attr, -1);
	event_enable(ring->fd);
	cause_branches(PERIODS * attr.sample_period / 2);
	event_disable(ring->fd);
	expect_spread(_metadata, ring, attr.sample_period / 10);
}

/* A batch of large PEBS has one period, and the next has another. */
TEST_F(periods, large_pebs)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS,
						20000);
	uint64_t last = 0, sum = 0;
	int samples = 0, batches = 0;
	struct ring *ring;

	attr.precise_ip = 2;
	attr.sample_type = PERF_SAMPLE_PERIOD;
	ring = jitter_open(attr, -1);
	for (int i = 0; i < 20; i++) {
		event_enable(ring->fd);
		cause_branches(50 * attr.sample_period);
		event_disable(ring->fd);
	}

	for_each_sample(sample, ring) {
		ASSERT_GE(sample->period, attr.sample_period * 31 / 32);
		ASSERT_LE(sample->period, attr.sample_period * 33 / 32);
		batches += sample->period != last;
		last = sample->period;
		sum += last;
		samples++;
	}
	EXPECT_GE(batches, 10);
	EXPECT_LT(batches, samples / 4);
	EXPECT_LT(llabs(event_count(ring->fd) - (int64_t)sum), 4 * attr.sample_period);
}
#endif

TEST_F(periods, clock)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK,
						10 * MSEC);
	int samples = 0, short_gaps = 0;
	struct ring *ring;
	uint64_t last = 0;

	attr.sample_type = fault_attr().sample_type;
	ring = jitter_open(attr, -1);
	event_enable(ring->fd);
	/* Some samples fall into the kernel. The others have a header, a period and a count. */
	for (int i = 0; i < 10 * PERIODS && ring_head(ring) < PERIODS * 3 * sizeof(uint64_t); i++)
		spin(attr.sample_period);
	event_disable(ring->fd);

	/* One gap in eight is below half a period. */
	for_each_sample(sample, ring) {
		short_gaps += sample->read.value - last < attr.sample_period / 2;
		last = sample->read.value;
		samples++;
	}
	EXPECT_LE(samples, event_count(ring->fd) / attr.sample_period + 1);
	EXPECT_GT(short_gaps, samples / 50);
}

static void *two_faults(void *arg)
{
	cause_fault();
	cause_fault();
	return NULL;
}

TEST_F(periods, short_threads_get_their_share)
{
	struct perf_event_attr attr = fault_attr();
	struct ring *ring;
	int64_t samples;

	/* It keeps each event with its own thread. */
	attr.inherit = 1;
	attr.sample_type |= PERF_SAMPLE_TID;
	ring = jitter_open(attr, sched_getcpu());

	event_enable(ring->fd);
	for (int i = 0; i < 600; i++)
		run_thread(two_faults, NULL);
	event_disable(ring->fd);

	samples = ring_drain(ring).samples;
	EXPECT_GT(samples * PERIOD, event_count(ring->fd) * 55 / 100);
	EXPECT_LT(samples * PERIOD, event_count(ring->fd) * 145 / 100);
}

TEST_MAIN(200)
