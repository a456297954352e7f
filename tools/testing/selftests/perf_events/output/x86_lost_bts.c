// SPDX-License-Identifier: GPL-2.0
/* Each branch of a BTS batch is either written or counted as lost. */
#include "harness.h"

#define BRANCHES	10000
/* The branches around the loop: calls of ioctl() and the checks of its result. */
#define SLACK		200

FIXTURE(bts) {
	struct ring *ring;
	uint64_t written, reported;
};

FIXTURE_VARIANT(bts) {
	size_t pages;
	bool paused, loses;
};

FIXTURE_VARIANT_ADD(bts, room) { .pages = 64 };
FIXTURE_VARIANT_ADD(bts, full) { .pages = 1, .loses = true };
FIXTURE_VARIANT_ADD(bts, paused) { .pages = 64, .paused = true, .loses = true };

FIXTURE_SETUP(bts)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE,
						PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1);

	skip_unless(pmu_type("intel_bts") >= 0, "no BTS");
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR;
	attr.read_format = PERF_FORMAT_LOST;
	self->ring = ring_open(attr, 0, -1, -1, variant->pages);
}

NO_TEARDOWN(bts)

static void trace(FIXTURE_DATA(bts) * self, unsigned long branches, bool paused)
{
	struct tally tally;

	event_pause(self->ring->fd, paused);
	event_enable(self->ring->fd);
	cause_branches(branches);
	event_disable(self->ring->fd);

	tally = ring_drain(self->ring);
	self->written += tally.samples;
	self->reported += tally.lost;
}

TEST_F(bts, written_plus_lost)
{
	trace(self, BRANCHES, variant->paused);
	/* A batch that fits brings out the LOST record. */
	trace(self, 1, false);

	EXPECT_EQ(self->reported, event_lost(self->ring->fd));
	EXPECT_EQ(self->reported > 0, variant->loses);
	EXPECT_GE(self->written + self->reported, BRANCHES);
	EXPECT_LE(self->written + self->reported, BRANCHES + SLACK);
}

TEST_MAIN(120)
