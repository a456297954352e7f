// SPDX-License-Identifier: GPL-2.0
/* The bytes of the records that go with an AUX area, which intel_bts provides. */
#include "harness.h"
#include "layout.h"

#define AUX_PAGES 4

static struct perf_event_attr bts_attr(void)
{
	long type = pmu_type("intel_bts");

	skip_unless(type >= 0, "no intel_bts");
	return user_attr(type, 0, 0);
}

/* The event needs its AUX area before it starts, and it reports when it stops. */
static void trace(struct scene *scene)
{
	struct ring *ring = scene->ring;

	event_disable(ring->fd);
	if (!ring->aux)
		must(ring_map_aux(ring, AUX_PAGES));
	event_enable(ring->fd);
	event_disable(ring->fd);
}

static size_t aux_body(const struct scene *scene, const struct record *record)
{
	struct { uint64_t offset, size, flags; } body;

	memcpy(&body, record->word, sizeof(body));
	check_eq(body.offset, 0);
	check(body.size > 0 && body.size <= scene->ring->page->aux_size);
	check_eq(body.flags, 0);
	return sizeof(body);
}

TEST(aux)
{
	CHECK_LAYOUT(PERF_RECORD_AUX, bts_attr(), trace, aux_body);
}

static size_t start_body(const struct scene *scene, const struct record *record)
{
	return check_task(record->word, getpid());
}

TEST(itrace_start)
{
	CHECK_LAYOUT(PERF_RECORD_ITRACE_START, bts_attr(), trace, start_body);
}

TEST_MAIN(400)
