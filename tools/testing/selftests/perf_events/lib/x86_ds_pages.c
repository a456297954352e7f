// SPDX-License-Identifier: GPL-2.0
#include "x86_ds_pages.h"

/*
 * Within an open, only the buffers are zeroed (0x100 is __GFP_ZERO) and
 * unmovable. Slab pages are not zeroed, and user pages are movable.
 */
#define ALLOC_FILTER	"gfp_flags & 0x100 && migratetype == 0"

struct ds_pages ds_open_traced(struct perf_event_attr attr, int cpu)
{
	static struct ring *trace;
	struct ds_pages pages = {};

	if (!trace) {
		struct perf_event_attr allocs = tracepoint_attr("kmem/mm_page_alloc");

		allocs.disabled = 1;
		allocs.sample_period = 1;
		allocs.sample_type = PERF_SAMPLE_RAW;
		trace = ring_map(must_open(allocs, 0, ANY_CPU, -1), allocs, 256);
		event_filter(trace->fd, ALLOC_FILTER);
	}

	event_enable(trace->fd);
	pages.fd = event_open(&attr, 0, cpu, -1);
	pages.error = pages.fd < 0 ? errno : 0;
	event_disable(trace->fd);

	for_each_sample(s, trace) {
		struct { uint64_t common, pfn; uint32_t order; } alloc;

		memcpy(&alloc, s->raw, sizeof(alloc));
		if (alloc.pfn == UINT64_MAX)
			continue;
		pages.nr_pages += 1L << alloc.order;
		if (alloc.order > pages.max_order)
			pages.max_order = alloc.order;
		if (pages.nr_blocks < ARRAY_SIZE(pages.pfn))
			pages.pfn[pages.nr_blocks++] = alloc.pfn;
	}
	return pages;
}

struct ds_pages ds_open_pages(enum ds_event event, int cpu)
{
	struct ds_pages pages = ds_open_traced(ds_attr(event), cpu);

	skip_unless(pages.error != ENOENT, DS_NOT_OFFLINE);
	if (pages.error)
		die("perf_event_open: %s", strerror(pages.error));
	return pages;
}

bool ds_close_frees(const struct ds_pages *pages)
{
	struct perf_event_attr attr = tracepoint_attr("kmem/mm_page_free");
	int nr_cpus = get_nprocs_conf(), watch[nr_cpus], nr = 0;
	char filter[2048] = "pfn == 0";
	int64_t freed = 0;

	for (int i = 0; i < pages->nr_blocks; i++)
		sprintf(filter + strlen(filter), " || pfn == %lu", pages->pfn[i]);

	attr.disabled = 1;
	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		watch[nr] = event_open(&attr, -1, cpu, -1);
		if (watch[nr] >= 0)
			event_enable(event_filter(watch[nr++], "%s", filter));
	}

	close(pages->fd);
	for (int tries = 0; freed < pages->nr_blocks && tries < 1000; tries++) {
		usleep(10000);
		freed = 0;
		for (int i = 0; i < nr; i++)
			freed += event_count(watch[i]);
	}

	while (nr--)
		close(watch[nr]);
	return freed >= pages->nr_blocks;
}

/* The kernel frees all idle buffers together, so it is enough to see one come and go. */
bool ds_settle(void)
{
	struct ds_pages pages = ds_open_traced(ds_attr(DS_PEBS), 0);

	if (pages.error || !ds_area(0))
		return false;
	if (pages.nr_pages >= DS_BUFFER_PAGES)
		return ds_close_frees(&pages);
	close(pages.fd);
	return eventually(!ds_area(0), 10000);
}

void require_idle_ds(enum ds_event event)
{
	require_ds(event);
	skip_unless(ds_settle(), "needs DS based PEBS, and no other user of it");
}
