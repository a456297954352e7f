// SPDX-License-Identifier: GPL-2.0
/* Each event takes the debug store buffers that it needs, and no others. */
#include "harness.h"
#include "cgroup.h"
#include "x86_ds_pages.h"

FIXTURE(user) {};

FIXTURE_VARIANT(user) {
	enum ds_event event;
	int cpu;
};

FIXTURE_VARIANT_ADD(user, counting) { DS_COUNTING, ANY_CPU };
FIXTURE_VARIANT_ADD(user, pebs_on_cpu) { DS_PEBS, 1 };
FIXTURE_VARIANT_ADD(user, pebs_on_task) { DS_PEBS, ANY_CPU };
FIXTURE_VARIANT_ADD(user, bts_on_cpu) { DS_BTS, 1 };
FIXTURE_VARIANT_ADD(user, bts_on_task) { DS_BTS, ANY_CPU };
FIXTURE_VARIANT_ADD(user, intel_bts_on_cpu) { DS_INTEL_BTS, 1 };
NO_TEARDOWN(user)

FIXTURE_SETUP(user)
{
	require_idle_ds(variant->event);
}

TEST_F(user, takes_single_pages_where_it_runs)
{
	struct ds_pages pages = ds_open_pages(variant->event, variant->cpu);
	int buffers = variant->cpu == ANY_CPU ? get_nprocs() : 1;

	if (variant->event != DS_PEBS && variant->event != DS_BTS)
		buffers = 0;
	EXPECT_EQ(pages.nr_pages, buffers * DS_BUFFER_PAGES);
	EXPECT_EQ(pages.max_order, 0);

	/* A second user shares them. intel_bts admits only one. */
	if (variant->event != DS_INTEL_BTS) {
		struct ds_pages second = ds_open_pages(variant->event, 1);

		EXPECT_EQ(second.nr_pages, 0);
		close(second.fd);
	}
	EXPECT_TRUE(ds_close_frees(&pages));
}

TEST_F(user, msr_is_set_only_while_needed)
{
	bool needed = variant->event != DS_COUNTING;
	int fd = must(ds_open(variant->event, variant->cpu));

	EXPECT_EQ(ds_area(0) != 0, needed && variant->cpu == ANY_CPU);
	EXPECT_EQ(ds_area(1) != 0, needed);
	close(fd);
	EXPECT_TRUE(eventually(!ds_area(0) && !ds_area(1), 10000));
}

/* Wakeups are calls to another CPU too. But no round is quiet if an open or a close makes one. */
TEST_F(user, steady_use_interrupts_no_cpu)
{
	int calls, quiet = 0;

	move_to_cpu(0);
	calls = event_filter(must_open(tracepoint_attr("csd/csd_queue_cpu"), 0, ANY_CPU, -1),
			     "cpu == 1");
	must(ds_open(DS_COUNTING, ANY_CPU));
	for (int round = 0; round < 50; round++) {
		int64_t before = event_count(calls);

		close(must(ds_open(variant->event, variant->cpu)));
		quiet += event_count(calls) == before;
	}
	EXPECT_GT(quiet, 0);
}

FIXTURE(idle) {};
NO_TEARDOWN(idle)

FIXTURE_SETUP(idle)
{
	require_idle_ds(DS_PEBS);
}

/* Whether @pfn is within a zone of @node. */
static bool node_spans(unsigned int node, unsigned long pfn)
{
	FILE *file = fopen("/proc/zoneinfo", "r");
	unsigned long spanned = 0, start;
	unsigned int this_node = 0;
	bool found = false;
	char line[256];

	check(file);
	while (!found && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "Node %u,", &this_node) == 1 ||
		    sscanf(line, " spanned %lu", &spanned) == 1)
			continue;
		if (sscanf(line, " start_pfn: %lu", &start) == 1)
			found = this_node == node && pfn - start < spanned;
	}
	fclose(file);
	return found;
}

static int node_of(int cpu)
{
	unsigned int node;

	return pin_to_cpu(0, cpu) || syscall(__NR_getcpu, NULL, &node, NULL) ? -1 : node;
}

/* Confine the memory of this process to @node. */
static void enter_cpuset(int node)
{
	const char *cgroup = cgroup_create();

	skip_unless(!cg_write_numeric(cgroup, "cpuset.mems", node),
		    "needs the cpuset controller in the root cgroup");
	check(!cg_enter_current(cgroup));
}

FIXTURE(node) {};
FIXTURE_VARIANT(node) { bool confined; };
FIXTURE_VARIANT_ADD(node, free) { false };
FIXTURE_VARIANT_ADD(node, in_cpuset) { true };
NO_TEARDOWN(node)

FIXTURE_SETUP(node)
{
	require_idle_ds(DS_PEBS);
}

TEST_F(node, buffers_are_on_that_of_their_cpu)
{
	int cpu[2] = { 0, 1 };

	while (cpu[1] < get_nprocs() && node_of(cpu[1]) == node_of(cpu[0]))
		cpu[1]++;
	skip_unless(node_of(cpu[1]) >= 0, "needs CPUs on two nodes");

	for (int side = 0; side < 2; side++) {
		int node = node_of(cpu[side]);

		/* Open from the other node, which a plain allocation would use. */
		move_to_cpu(cpu[!side]);
		if (variant->confined)
			enter_cpuset(node_of(cpu[!side]));
		for (enum ds_event event = DS_PEBS; event <= DS_BTS; event++) {
			struct ds_pages pages = ds_open_pages(event, cpu[side]);
			unsigned int local = 0;

			for (int i = 0; i < pages.nr_blocks; i++)
				local += node_spans(node, pages.pfn[i]) << pages.max_order;
			EXPECT_GE(local, DS_BUFFER_PAGES);
			close(pages.fd);
		}
	}
}

TEST_F(idle, offline_cpu_gets_no_buffer)
{
	ds_unplug();
	EXPECT_EQ(ds_open_pages(DS_PEBS, 1).nr_pages, 0);
	EXPECT_EQ(ds_open_pages(DS_PEBS, ANY_CPU).nr_pages, get_nprocs() * DS_BUFFER_PAGES);
}

TEST_F(idle, refused_event_takes_nothing)
{
	struct perf_event_attr pebs = ds_attr(DS_PEBS), bts = ds_attr(DS_BTS);
	struct ds_pages pages;

	pebs.sample_period = 0;
	pages = ds_open_traced(pebs, ANY_CPU);
	EXPECT_EQ(pages.error, EINVAL);
	EXPECT_EQ(pages.nr_pages, 0);

	bts.precise_ip = 1;
	pages = ds_open_traced(bts, ANY_CPU);
	EXPECT_EQ(pages.error, EOPNOTSUPP);
	EXPECT_EQ(pages.nr_pages, 0);
}

/* What an event needs is decided when it is opened. */
TEST_F(idle, event_cannot_turn_into_bts)
{
	struct perf_event_attr attr = ds_attr(DS_BTS);
	uint64_t period = 1;

	attr.sample_period = 100000;
	EXPECT_EQ(ioctl(must_open(attr, 0, ANY_CPU, -1), PERF_EVENT_IOC_PERIOD, &period), -1);
	EXPECT_EQ(errno, EINVAL);
}

TEST_F(idle, event_that_stops_being_bts_frees_its_buffer)
{
	struct ds_pages pages = ds_open_pages(DS_BTS, 1);
	uint64_t period = 100000;

	ASSERT_GT(pages.nr_pages, 0);
	ASSERT_EQ(ioctl(pages.fd, PERF_EVENT_IOC_PERIOD, &period), 0);
	EXPECT_TRUE(ds_close_frees(&pages));
}

TEST_F(idle, max_precise_tells_what_opens)
{
	long max_precise = file_number(DS_MAX_PRECISE, "");
	struct perf_event_attr attr = ds_attr(DS_PEBS);

	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	for (int level = 1, fd; level <= 3; level++) {
		attr.precise_ip = level;
		fd = event_open(&attr, 0, ANY_CPU, -1);
		EXPECT_EQ(fd < 0 ? errno : 0, level <= max_precise ? 0 : EOPNOTSUPP);
		EXPECT_EQ(file_number(DS_MAX_PRECISE, ""), max_precise);
		close(fd);
	}
}

TEST_MAIN(120)
