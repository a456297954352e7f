// SPDX-License-Identifier: GPL-2.0
/* PEBS and BTS records stay exact while CPUs and other buffers come and go. */
#include <stdatomic.h>

#include "harness.h"
#include "x86_ds.h"

/* For the threads of a case. */
static atomic_bool stop;
static atomic_long steps;

FIXTURE(records) {};

FIXTURE_VARIANT(records) {
	enum ds_event event, other;
	int cpu;
};

FIXTURE_VARIANT_ADD(records, pebs_on_task) { DS_PEBS, DS_BTS, ANY_CPU };
FIXTURE_VARIANT_ADD(records, pebs_on_cpu) { DS_PEBS, DS_INTEL_BTS, 1 };
FIXTURE_VARIANT_ADD(records, bts_on_task) { DS_BTS, DS_PEBS, ANY_CPU };
FIXTURE_VARIANT_ADD(records, intel_bts_on_task) { DS_INTEL_BTS, DS_PEBS, ANY_CPU };
NO_TEARDOWN(records)

FIXTURE_SETUP(records)
{
	require_ds(variant->event);
	require_ds(variant->other);
}

TEST_F(records, follow_hotplug)
{
	struct ring *ring;

	ds_unplug();
	ring = ds_record(variant->event, variant->cpu);
	must(cpu_set_online(1, true));
	EXPECT_EQ(ds_errors_on(ring, 1), 0);

	must(cpu_set_online(1, false));
	if (variant->cpu == ANY_CPU)
		EXPECT_EQ(ds_errors_on(ring, 0), 0);
	/* Let the kernel free the buffer, as a rule. Either way must work. */
	usleep(200000);

	must(cpu_set_online(1, true));
	EXPECT_EQ(ds_errors_on(ring, 1), 0);
}

/* From CPU 0, give CPU 1 a resource and take it away again. */
static void *come_and_go(void *event)
{
	unsigned int seed = test_seed();

	move_to_cpu(0);
	while (!stop) {
		int fd = must(ds_open((long)event, rand_r(&seed) % 2 ? 1 : ANY_CPU));

		steps++;
		close(fd);
		steps++;
	}
	return NULL;
}

TEST_F(records, survive_the_other_kind)
{
	pthread_t thread;

	move_to_cpu(1);
	thread = start_thread(come_and_go, (void *)variant->other);
	for (long overlapped = 0; overlapped < 40;) {
		struct ring *ring = ds_record(variant->event, variant->cpu);

		overlapped -= steps;
		ds_run(ring);
		overlapped += steps;
		ASSERT_EQ(ds_errors(ring), 0);
		ring_close(ring);
	}
	stop = true;
	join_thread(thread);
}

/* The same, at a known point: the buffer holds records that are not yet drained. */
TEST_F(records, pending_ones_survive_the_other_kind)
{
	struct ring *ring;

	move_to_cpu(1);
	ring = ds_record(variant->event, variant->cpu);
	event_enable(ring->fd);
	ds_loop(variant->event == DS_PEBS ? DS_PEBS_LOOPS : DS_BTS_LOOPS);
	close(must(ds_open(variant->other, 1)));
	event_disable(ring->fd);
	EXPECT_EQ(ds_errors(ring), 0);
}

FIXTURE(churn) {};
NO_TEARDOWN(churn)

FIXTURE_SETUP(churn)
{
	require_ds(DS_PEBS);
}

static void *run(void *ring)
{
	ds_run(ring);
	return NULL;
}

/* A child that runs under inherited events drops no reference of its parent. */
TEST_F(churn, children_share_the_buffers)
{
	struct perf_event_attr attr = ds_attr(DS_PEBS);
	struct ring *ring;

	/* A swap would trade the periods too. */
	prevent_swap(0);
	move_to_cpu(1);
	attr.inherit = 1;
	ring = ds_map(DS_PEBS, event_open(&attr, 0, 1, -1));

	for (int i = 0; i < 3; i++) {
		run_process(run, ring);
		EXPECT_EQ(ds_errors(ring), 0);
	}
	EXPECT_EQ(ds_errors_on(ring, 1), 0);

	ring_close(ring);
	EXPECT_TRUE(eventually(!ds_area(1), 10000));
}

/* The kinds of event that there are: page table isolation rules out the last. */
static int nr_events;

/* Open, use and close events of random kinds, on random CPUs. */
static void *use_at_random(void *number)
{
	for (unsigned int seed = test_seed() + (long)number; !stop; steps++) {
		enum ds_event event = rand_r(&seed) % nr_events;
		int cpu = rand_r(&seed) % 3 - 1, fd;
		struct ring *ring;

		/* Fails while CPU 1 is offline. */
		pin_to_cpu(0, cpu == ANY_CPU ? rand_r(&seed) % 2 : cpu);

		/* The two ways to use BTS exclude each other. For ENOENT see DS_NOT_OFFLINE. */
		fd = ds_open(event, cpu);
		if (fd < 0 && (errno == EBUSY || errno == ENOENT))
			continue;
		ring = ds_map(event, fd);
		ds_run(ring);
		if (cpu == ANY_CPU && (event == DS_BTS || event == DS_INTEL_BTS))
			check(!ds_errors(ring));
		ring_close(ring);
	}
	return NULL;
}

TEST_F_TIMEOUT(churn, open_close_and_hotplug, 300)
{
	bool warned = kernel_warned();
	pthread_t threads[2];

	ds_unplug();
	nr_events = event_available(ds_attr(DS_INTEL_BTS)) ? DS_NR_EVENTS : DS_INTEL_BTS;
	for (long i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(use_at_random, (void *)i);
	for (int round = 0; round < 21; round++) {
		long before = steps;

		EXPECT_EQ(cpu_set_online(1, round % 2 == 0), 0);
		while (steps < before + 4)
			usleep(1000);
	}
	stop = true;
	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		join_thread(threads[i]);

	EXPECT_TRUE(eventually(!ds_area(0) && !ds_area(1), 10000));
	for (enum ds_event event = DS_PEBS; event < nr_events; event++) {
		struct ring *ring = ds_record(event, ANY_CPU);

		EXPECT_EQ(ds_errors_on(ring, 0), 0);
		EXPECT_EQ(ds_errors_on(ring, 1), 0);
		ring_close(ring);
	}
	EXPECT_EQ(kernel_warned(), warned);
}

TEST_MAIN(120)
