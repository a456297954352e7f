// SPDX-License-Identifier: GPL-2.0
/*
 * Look through ring buffers for what tells of tasks, and consume nothing.
 *
 * A PERF_RECORD_LOST comes only with the next record of its ring buffer, which may
 * be never. So a loss is assumed wherever a buffer has been nearly full.
 */
#include "ring-notes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/zalloc.h>

#include "evlist.h"
#include "evsel.h"
#include "mmap.h"
#include "sample.h"
#include "util.h"

/* The longest record of a mapping */
#define LONG_RECORD (PATH_MAX + 256)

struct ring_cursor {
	struct perf_mmap	*map;
	u64			scanned;
	u64			tail;	/* when the round began */
	bool			lost;	/* has had its NOTE_LOSS in this round */
};

/* Are the task and the time in every record, and at one place in every sample? */
bool ring_notes__can_scan(struct evlist *evlist)
{
	const u64 needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	u64 first = evlist__first(evlist)->core.attr.sample_type & PERF_SAMPLE_IDENTIFIER;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		struct perf_event_attr *attr = &evsel->core.attr;

		if ((attr->sample_type & (needed | PERF_SAMPLE_IDENTIFIER)) != (needed | first) ||
		    !attr->sample_id_all || attr->write_backward)
			return false;
	}
	return true;
}

static struct perf_mmap *ring_notes__map(struct ring_notes *notes, int idx)
{
	struct perf_mmap *map = notes->rings[idx].map;

	return map->base ? map : NULL;
}

/* Returns the index of @map, or -1 if there is no memory. */
int ring_notes__add_ring(struct ring_notes *notes, struct perf_mmap *map)
{
	struct ring_cursor *rings = reallocarray(notes->rings, notes->nr_rings + 1, sizeof(*rings));

	if (!rings)
		return -1;

	notes->rings = rings;
	rings[notes->nr_rings] = (struct ring_cursor){ .map = map };
	return notes->nr_rings++;
}

/* The ring buffers of @evlist keep their indexes. */
int ring_notes__init(struct ring_notes *notes, struct evlist *evlist)
{
	notes->evlist = evlist;

	for (int idx = 0; idx < evlist__core(evlist)->nr_mmaps; idx++) {
		if (ring_notes__add_ring(notes, &evlist__mmap(evlist)[idx].core) < 0)
			return -1;
	}
	return 0;
}

int ring_notes__index(struct ring_notes *notes, struct mmap *map)
{
	for (int idx = evlist__core(notes->evlist)->nr_mmaps; idx < notes->nr_rings; idx++) {
		if (notes->rings[idx].map == &map->core)
			return idx;
	}
	return map - evlist__mmap(notes->evlist);
}

static void ring_notes__drop(struct ring_notes *notes)
{
	while (notes->nr)
		free(notes->notes[--notes->nr].record);
}

void ring_notes__exit(struct ring_notes *notes)
{
	ring_notes__drop(notes);
	zfree(&notes->notes);
	zfree(&notes->rings);
}

static bool is_crowded(struct perf_mmap *map, u64 used)
{
	size_t size = map->mask + 1;

	/* perf_event_attr::describe keeps some room for the mappings of a process that ends. */
	size -= min_t(size_t, SZ_32K, size / 8);

	return used > size - min_t(size_t, LONG_RECORD, size / 8);
}

/* Call this before any ring buffer is read. */
void ring_notes__begin_round(struct ring_notes *notes)
{
	notes->crowded = false;

	for (int idx = 0; idx < notes->nr_rings; idx++) {
		struct perf_mmap *map = ring_notes__map(notes, idx);

		if (!map)
			continue;

		notes->rings[idx].tail = map->prev;
		notes->rings[idx].lost = false;
		notes->crowded |= is_crowded(map, perf_mmap__read_head(map) - map->prev);
	}
}

/* Have the records that are still unread scanned again. */
void ring_notes__rewind(struct ring_notes *notes)
{
	ring_notes__drop(notes);

	for (int idx = 0; idx < notes->nr_rings; idx++)
		notes->rings[idx].scanned = notes->rings[idx].map->prev;
}

/* Without memory, a task is described later or not at all. The recording goes on. */
static void ring_notes__add(struct ring_notes *notes, struct note note)
{
	if (realloc_array_as_needed(notes->notes, notes->room, notes->nr, NULL))
		free(note.record);
	else
		notes->notes[notes->nr++] = note;
}

static void *ring_at(struct perf_mmap *map, u64 pos)
{
	return (char *)map->base + page_size + (pos & map->mask);
}

static union perf_event *ring_copy(struct perf_mmap *map, u64 pos, size_t size)
{
	size_t first = min_t(size_t, size, map->mask + 1 - (pos & map->mask));
	char *copy = malloc(size);

	if (copy) {
		memcpy(copy, ring_at(map, pos), first);
		memcpy(copy + first, ring_at(map, 0), size - first);
	}
	return (union perf_event *)copy;
}

/* Fill in @note from a record other than a sample. Returns false if it is of no interest. */
static bool note_record(struct ring_notes *notes, struct note *note, struct perf_mmap *map, u64 pos)
{
	struct perf_event_header *header = ring_at(map, pos);
	union perf_event *record;
	struct perf_sample sample;
	bool parsed;

	switch (header->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		note->kind = NOTE_RECORD;
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		break;
	default:
		return false;
	}

	record = ring_copy(map, pos, header->size);
	perf_sample__init(&sample, /*all=*/false);
	parsed = record && !evlist__parse_sample(notes->evlist, record, &sample);
	if (parsed) {
		note->time = sample.time;
		note->pid = sample.pid;
		note->tid = sample.tid;
		record->header.size -= evsel__id_hdr_size(sample.evsel);
	}
	perf_sample__exit(&sample);

	if (parsed && note->kind == NOTE_RECORD)
		note->record = record;
	else
		free(record);
	return parsed;
}

/* Scan a ring buffer up to its head. Call this before a part of it is consumed. */
void ring_notes__scan(struct ring_notes *notes, int idx)
{
	bool identifier = evlist__first(notes->evlist)->core.attr.sample_type &
			  PERF_SAMPLE_IDENTIFIER;
	struct perf_mmap *map = ring_notes__map(notes, idx);
	struct ring_cursor *ring = &notes->rings[idx];
	struct note last = { .kind = NOTE_RECORD };
	u64 head = map ? perf_mmap__read_head(map) : 0;

	while (ring->scanned < head) {
		struct perf_event_header *header = ring_at(map, ring->scanned);
		struct note note = { .kind = NOTE_SEEN };
		bool counts = true;

		if (header->type == PERF_RECORD_SAMPLE) {
			u64 ids = ring->scanned + sizeof(*header) + (1 + identifier) * sizeof(u64);

			note.pid = ((u32 *)ring_at(map, ids))[0];
			note.tid = ((u32 *)ring_at(map, ids))[1];
			note.time = *(u64 *)ring_at(map, ids + sizeof(u64));
		} else {
			counts = note_record(notes, &note, map, ring->scanned);
		}
		ring->scanned = header->size ? ring->scanned + header->size : head;

		if (counts) {
			bool repeats = note.kind == NOTE_SEEN && last.kind == NOTE_SEEN &&
				       note.tid == last.tid;

			if (!repeats && (note.kind != NOTE_SEEN || notes->crowded ||
					 !notes->is_known(notes, &note)))
				ring_notes__add(notes, note);
			last = note;
		}

		if (unlikely(is_crowded(map, ring->scanned - ring->tail)) && !ring->lost) {
			ring_notes__add(notes, (struct note){
				.time = last.time + 1,
				.kind = NOTE_LOSS,
			});
			notes->crowded = true;
			ring->lost = true;
			last.kind = NOTE_LOSS;
		}
	}
}

static int note_cmp(const void *left, const void *right)
{
	const struct note *a = left, *b = right;

	return a->time < b->time ? -1 : a->time > b->time;
}

/* Scan them all, and put the notes in the order of their times. */
void ring_notes__scan_all(struct ring_notes *notes)
{
	for (int idx = 0; idx < notes->nr_rings; idx++)
		ring_notes__scan(notes, idx);

	if (notes->nr)
		qsort(notes->notes, notes->nr, sizeof(*notes->notes), note_cmp);
}
