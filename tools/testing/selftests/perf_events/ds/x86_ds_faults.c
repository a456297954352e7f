// SPDX-License-Identifier: GPL-2.0
/* A debug store buffer that cannot be allocated costs that one request alone. */
#include "harness.h"
#include "fault.h"
#include "x86_ds_pages.h"

/*
 * An allocation within the first buffer, even if slab caches take pages before
 * it, as they often do when KASAN keeps freed objects in quarantine.
 */
#define IN_BUFFER	DS_BUFFER_PAGES

FIXTURE(fault) {};

FIXTURE_VARIANT(fault) {
	enum ds_event event, other;
	int cpu;
};

FIXTURE_VARIANT_ADD(fault, pebs_on_cpu) { DS_PEBS, DS_BTS, 1 };
FIXTURE_VARIANT_ADD(fault, pebs_on_task) { DS_PEBS, DS_BTS, ANY_CPU };
FIXTURE_VARIANT_ADD(fault, bts_on_task) { DS_BTS, DS_PEBS, ANY_CPU };
NO_TEARDOWN(fault)

FIXTURE_SETUP(fault)
{
	require_idle_ds(variant->event);
	skip_unless(fail_page_alloc_setup(), "needs CONFIG_FAIL_PAGE_ALLOC and debugfs");
}

/* Whether the last open_failing() got to the allocation that was to fail. */
static bool reached;

static int open_failing(enum ds_event event, int cpu, int nth)
{
	struct perf_event_attr attr = ds_attr(event);
	int fd;

	fail_nth(nth);
	fd = event_open(&attr, 0, cpu, -1);
	reached = fail_nth_stop();
	return fd;
}

static void starve(enum ds_event event, int cpu)
{
	check(open_failing(event, cpu, IN_BUFFER) == -1 && errno == ENOMEM);
}

TEST_F(fault, each_allocation_fails_cleanly)
{
	long max_precise = file_number(DS_MAX_PRECISE, "");
	int failures = 0;

	/* Large machines take strides after the first few CPUs. */
	for (int nth = 1; nth == 1 || reached; nth += 1 + nth / 64 * 16) {
		int fd = open_failing(variant->event, variant->cpu, nth);
		struct ring *ring;

		if (fd < 0) {
			EXPECT_EQ(errno, ENOMEM);
			ASSERT_TRUE(reached);
			EXPECT_EQ(file_number(DS_MAX_PRECISE, ""), max_precise);
			EXPECT_EQ(ds_area(0) | ds_area(1), 0);
			failures++;
			continue;
		}

		/* Either nothing failed, or something that has a fallback. */
		ring = ds_map(variant->event, fd);
		EXPECT_EQ(ds_errors_on(ring, 1), 0);
		ring_close(ring);
		ASSERT_TRUE(!reached || ds_settle());
	}
	EXPECT_GE(failures, DS_BUFFER_PAGES / 2);
}

/* A counter that stays open, such as the NMI watchdog, prolongs no failure. */
TEST_F(fault, next_open_tries_again)
{
	ASSERT_GE(open_failing(DS_COUNTING, ANY_CPU, IN_BUFFER), 0);
	starve(variant->event, variant->cpu);
	EXPECT_EQ(ds_errors_of(variant->event, variant->cpu, 1), 0);
}

TEST_F(fault, other_kind_keeps_working)
{
	struct ring *ring;

	starve(variant->event, variant->cpu);
	ring = ds_record(variant->other, ANY_CPU);
	starve(variant->event, variant->cpu);
	EXPECT_EQ(ds_errors_on(ring, 0), 0);
	EXPECT_EQ(ds_errors_on(ring, 1), 0);
}

TEST_F(fault, events_without_buffers_keep_working)
{
	struct ring *counter;

	starve(variant->event, variant->cpu);
	starve(variant->other, variant->cpu);

	counter = ds_record(DS_COUNTING, ANY_CPU);
	ds_run(counter);
	EXPECT_GE(event_count(counter->fd), 2 * DS_BTS_LOOPS);

	/* There is none under page table isolation. */
	if (pmu_type("intel_bts") >= 0)
		EXPECT_EQ(ds_errors_of(DS_INTEL_BTS, variant->cpu, 1), 0);
}

TEST_F(fault, cpu_without_buffer_stays_offline)
{
	struct ring *ring;
	int online, written;

	require_hotplug(1);
	online = cpu_switch_open(1);
	ds_unplug();
	ring = ds_record(variant->event, variant->cpu);

	fail_nth(IN_BUFFER);
	written = write(online, "1", 1);
	fail_nth_stop();
	ASSERT_EQ(written, -1);
	EXPECT_EQ(errno, ENOMEM);
	EXPECT_EQ(pin_to_cpu(0, 1), -1);
	if (variant->cpu == ANY_CPU)
		EXPECT_EQ(ds_errors_on(ring, 0), 0);

	must(cpu_set_online(1, true));
	EXPECT_EQ(ds_errors_on(ring, 1), 0);
}

TEST_MAIN(120)
