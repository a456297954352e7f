// SPDX-License-Identifier: GPL-2.0
#include "layout.h"
#include "machine.h"

#define LAYOUT_CLOCK	CLOCK_MONOTONIC_RAW
#define MAX_TRIES	2000

size_t check_task(const void *at, pid_t pid)
{
	uint32_t task[2];

	memcpy(task, at, sizeof(task));
	check_eq(task[0], pid);
	check_eq(task[1], pid);
	return sizeof(task);
}

static void check_ids(const struct layout *layout, const struct scene *scene, uint64_t fields)
{
	pid_t writer = layout->by_child ? scene->child : getpid();
	const struct sample *s = &scene->ring->sample;

	if (fields & PERF_SAMPLE_TID) {
		check_eq(s->pid, writer);
		check_eq(s->tid, writer);
	}
	if (fields & PERF_SAMPLE_TIME)
		check(s->time >= scene->start && s->time <= scene->end);
	if (fields & PERF_SAMPLE_ID)
		check_eq(s->id, scene->id);
	/* Ids rise, and the event of a child is made after its parent. */
	if (fields & PERF_SAMPLE_STREAM_ID)
		check(layout->by_child ? s->stream_id > scene->id : s->stream_id == scene->id);
	if (fields & PERF_SAMPLE_CPU)
		check_eq(s->cpu, sched_getcpu());
	if (fields & PERF_SAMPLE_IDENTIFIER)
		check_eq(s->identifier, scene->id);
}

static void check_record(const struct layout *layout, struct perf_event_attr attr,
			 uint64_t fields, bool sample_id_all)
{
	const struct record *record;
	struct scene scene = {};
	int fd, tries = 0;

	die_context("with id fields %#llx and sample_id_all %d",
		    (unsigned long long)fields, sample_id_all);
	attr.sample_type |= fields;
	attr.sample_id_all = sample_id_all;
	fd = must_open(attr, layout->cpu_wide ? -1 : 0, sched_getcpu(), -1);
	scene.ring = ring_map(fd, attr, 2);
	scene.id = event_id(fd);

	scene.start = clock_ns(LAYOUT_CLOCK);
	event_enable(fd);
	do {
		if (tries++ == MAX_TRIES)
			die("no record of type %u", layout->type);
		layout->cause(&scene);
	} while (!ring_find(scene.ring, layout->type));
	scene.end = clock_ns(LAYOUT_CLOCK);
	event_disable(fd);

	if (!sample_id_all && layout->type != PERF_RECORD_SAMPLE)
		fields = 0;
	record = &scene.ring->record;
	check_eq(record->header.misc & ~layout->misc_ignored, layout->misc);
	check_eq(record->header.size,
		 sizeof(record->header) + layout->body(&scene, record) + ids_size(fields));
	check_ids(layout, &scene, fields);
	ring_close(scene.ring);
}

void check_layout(const struct layout *layout)
{
	struct perf_event_attr attr = layout->attr;
	int cpu = stay_on_this_cpu(), idle;
	uint64_t fields = 0;

	attr.size = sizeof(attr);
	attr.disabled = 1;
	attr.use_clockid = 1;
	attr.clockid = LAYOUT_CLOCK;

	prevent_swap(0);
	attr.inherit = 0;
	idle = open_or_skip(attr, layout->cpu_wide ? -1 : 0, cpu, -1);
	attr.inherit = layout->attr.inherit;
	/* While one software event stays open, the others need not patch kernel text. */
	if (attr.type != PERF_TYPE_SOFTWARE)
		close(idle);

	check_record(layout, attr, ID_FIELDS, false);
	do {
		check_record(layout, attr, fields, true);
		/* The next subset of ID_FIELDS. */
		fields = (fields - ID_FIELDS) & ID_FIELDS;
	} while (fields);
}
