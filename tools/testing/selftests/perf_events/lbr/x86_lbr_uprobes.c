// SPDX-License-Identifier: GPL-2.0
/* A uprobe leaves an LBR call stack as it would be without it. */
#include "harness.h"
#include "x86_lbr_probed.h"

#define HITS 3	/* the first one may change how a probe works */

enum { AFTER = PROBED_INDIRECT + 1 };

static lbr_frame void inner(void)
{
	probed(STEPS(STEP_SPIN));
	lbr_look(AFTER);
}

static lbr_frame void outer(void *arg)
{
	for (int i = 0; i < HITS; i++)
		inner();
}

static uint64_t file_offset(const void *code)
{
	unsigned long start, end, offset, address = (uintptr_t)code;
	FILE *maps = fopen("/proc/self/maps", "r");

	check(maps);
	do {
		check_eq(fscanf(maps, "%lx-%lx %*s %lx%*[^\n]", &start, &end, &offset), 3);
	} while (address < start || address >= end);
	fclose(maps);
	return address - start + offset;
}

LBR_FIXTURE(uprobe);

FIXTURE_VARIANT(uprobe) {
	const void *at;
	bool on_return;
};

FIXTURE_VARIANT_ADD(uprobe, push) { .at = at_push };
FIXTURE_VARIANT_ADD(uprobe, nop5) { .at = at_nop5 };
FIXTURE_VARIANT_ADD(uprobe, direct_call) { .at = at_direct };
FIXTURE_VARIANT_ADD(uprobe, indirect_call) { .at = at_indirect };
FIXTURE_VARIANT_ADD(uprobe, call_of_next_instruction) { .at = at_next };
FIXTURE_VARIANT_ADD(uprobe, ret) { .at = at_ret };
FIXTURE_VARIANT_ADD(uprobe, return_probe) { .at = at_push, .on_return = true };

static struct perf_event_attr probe_attr(const void *at, bool on_return)
{
	long type = pmu_type("uprobe");
	struct perf_event_attr attr = event_attr(type, on_return);

	skip_unless(type >= 0, "needs CONFIG_UPROBE_EVENTS");
	attr.uprobe_path = (uintptr_t)"/proc/self/exe";
	attr.probe_offset = file_offset(at);
	return attr;
}

TEST_F(uprobe, leaves_no_trace)
{
	int fd = must_open(probe_attr(variant->at, variant->on_return), 0, -1, -1);

	lbr_record_frames(0);
	lbr_run(outer, NULL);
	EXPECT_EQ(HITS, event_count(fd));

	EXPECT_FRAMES(PROBED_DIRECT, lbr_leaf, probed_callee, probed, inner, outer);
	EXPECT_SOURCE(PROBED_DIRECT, 1, at_direct);
	EXPECT_FRAMES(PROBED_INDIRECT, lbr_leaf, probed_callee, probed, inner, outer);
	EXPECT_SOURCE(PROBED_INDIRECT, 1, at_indirect);
	EXPECT_FRAMES(AFTER, lbr_leaf, inner, outer);
}

TEST_F(uprobe, samples_the_stack)
{
	struct perf_event_attr attr = lbr_frames_attr(probe_attr(variant->at, variant->on_return));
	const void * const *frames = FRAMES(probed, inner, outer);
	struct ring *ring;

	attr.sample_period = 1;
	ring = ring_map(must_open(attr, 0, -1, -1), attr, 8);
	lbr_run(outer, NULL);
	EXPECT_EQ(HITS, event_count(ring->fd));

	lbr_gather(ring);
	EXPECT_TRUE(lbr_frames_are(LBR_OUTSIDE, frames + variant->on_return, false));
}

TEST_MAIN(120)
