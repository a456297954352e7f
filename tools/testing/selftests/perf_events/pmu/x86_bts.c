// SPDX-License-Identifier: GPL-2.0
/*
 * Every record of the Branch Trace Store for a known routine, both as samples
 * of branches:u with a period of 1 and in the AUX area of intel_bts.
 */
#include "harness.h"
#include "x86_pmu.h"

/* Over 9000 records: the driver's buffer of 64 KiB fills three times. */
#define LAPS		601

struct bts_record {
	uint64_t from, to, flags;
};

/* The branches of tour() for @laps laps, with the call and the return. */
static long tour_records(long laps)
{
	return laps * TOUR_HOPS + 1;
}

/* The last lap's jnz is not taken, so the return takes its place. */
static void check_record(long laps, long index, uint64_t from, uint64_t to)
{
	struct hop want = { run_call, tour };

	check(index < tour_records(laps));
	if (index == tour_records(laps) - 1)
		want = (struct hop){ tour_exit, run_return };
	else if (index)
		want = tour_hops[(index - 1) % TOUR_HOPS];
	if (from != (uintptr_t)want.from || to != (uintptr_t)want.to)
		die("record %ld is %#lx -> %#lx, not %p -> %p",
		    index, from, to, want.from, want.to);
}

/* The driver pads with zeros, and changes of ring are recorded with either ring. */
static bool is_user_branch(const struct bts_record *record)
{
	return record->from && !is_kernel(record->from) && !is_kernel(record->to);
}

PMU_FIXTURE(bts, require_pmu);

TEST_F(bts, branch_samples)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE,
						PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1);
	long laps[] = { 1, LAPS, 2 };
	struct ring *ring;

	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR;
	ring = pmu_ring(attr, -1);

	/* Nothing is traced between the runs, and nothing is left over. */
	for (int i = 0; i < ARRAY_SIZE(laps); i++) {
		long seen = 0;

		run_enabled(ring->fd, tour, laps[i], NULL);
		for_each_pmu_sample(s, ring)
			check_record(laps[i], seen++, s->ip, s->addr);
		EXPECT_EQ(tour_records(laps[i]), seen);
	}
}

/* A read-only AUX area is circular. */
static struct ring *open_aux(enum rings rings, size_t size, int prot, int watermark)
{
	struct perf_event_attr attr = raw_attr(0, rings, 0);
	long type = pmu_type("intel_bts");
	struct ring *ring;

	skip_unless(type >= 0, "needs intel_bts, which page table isolation rules out");
	attr.type = type;
	attr.aux_watermark = watermark;
	ring = pmu_ring(attr, -1);
	if (ring_map_aux_prot(ring, size / getpagesize(), prot))
		skip_unless(errno != EPERM, "needs a higher RLIMIT_MEMLOCK");
	check(ring->aux);
	return ring;
}

static long aux_head(struct ring *ring)
{
	return ring_aux_head(ring) / sizeof(struct bts_record);
}

#define for_each_branch(at, ring) \
	for (struct bts_record *at = (ring)->aux, *end = at + aux_head(ring); at < end; at++)

TEST_F(bts, aux_area)
{
	/* Each watermark is an interrupt, across which no record may be lost. */
	struct ring *ring = open_aux(IN_USER, 512 << 10, PROT_READ | PROT_WRITE, 32 << 10);
	long seen = 0, reports = 0;

	run_enabled(ring->fd, tour, LAPS, NULL);
	for_each_branch(at, ring) {
		ASSERT_FALSE(is_kernel(at->from) && is_kernel(at->to));
		if (is_user_branch(at))
			check_record(LAPS, seen++, at->from, at->to);
	}
	EXPECT_EQ(tour_records(LAPS), seen);

	for (; ring_find(ring, PERF_RECORD_AUX); reports++)
		EXPECT_EQ(0, ring->sample.body[2] & PERF_AUX_FLAG_TRUNCATED);
	EXPECT_GE(reports, seen * sizeof(struct bts_record) / (2 * ring->attr.aux_watermark));
}

/* Without interrupts the buffer wraps, and keeps the youngest records. */
TEST_F(bts, circular_aux_area)
{
	struct ring *ring = open_aux(IN_USER, getpagesize(), PROT_READ, 0);
	long slots = getpagesize() / sizeof(struct bts_record), seen = 0;
	struct bts_record *area = ring->aux;

	run_enabled(ring->fd, tour, LAPS, NULL);
	for (long age = 1; age <= slots; age++) {
		struct bts_record *at = &area[(aux_head(ring) + slots - age) % slots];

		ASSERT_NE(0, at->from);
		if (is_user_branch(at))
			check_record(LAPS, tour_records(LAPS) - ++seen, at->from, at->to);
	}
	EXPECT_GT(seen, slots / 2);
}

/* Each return from the kernel goes to where the entry left off. */
TEST_F(bts, both_rings)
{
	int laps = 5, calls = 0, in_kernel = 0, tries = 20;
	struct ring *ring = NULL;
	uint64_t left_at = 0;

	run_enabled(-1, syscalls, 1, NULL);
	/* Interrupts are traced too, and can fill the area. */
	do {
		if (ring)
			ring_close(ring);
		ring = open_aux(IN_BOTH, 4 << 20, PROT_READ | PROT_WRITE, 0);
		run_enabled(ring->fd, syscalls, laps, NULL);
	} while (ring_aux_head(ring) > 3 << 20 && --tries);

	for_each_branch(at, ring) {
		if (!at->from)
			continue;
		if (is_kernel(at->from) && is_kernel(at->to)) {
			in_kernel++;
		} else if (is_kernel(at->to)) {
			ASSERT_EQ(0, left_at);
			left_at = at->from;
			in_kernel = 0;
		} else if (!is_kernel(at->from)) {
			ASSERT_EQ(0, left_at);
		} else if (left_at) {
			ASSERT_GT(in_kernel, 0);
			if (left_at == (uintptr_t)syscall_insn && at->to != left_at) {
				left_at = (uintptr_t)syscall_next;
				calls++;
			}
			ASSERT_EQ(left_at, at->to);
			left_at = 0;
		}
	}
	EXPECT_EQ(laps, calls);
}

TEST_F(bts, ring_0_only)
{
	struct ring *ring = open_aux(IN_KERNEL, 4 << 20, PROT_READ | PROT_WRITE, 0);
	int in_kernel = 0;

	run_enabled(ring->fd, tour, 10, NULL);

	for_each_branch(at, ring) {
		ASSERT_FALSE(is_user_branch(at));
		in_kernel += is_kernel(at->from) && is_kernel(at->to);
	}
	EXPECT_GT(in_kernel, 0);
}

TEST_MAIN(300)
