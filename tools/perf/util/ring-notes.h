/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RING_NOTES_H
#define __PERF_RING_NOTES_H

#include <stdbool.h>
#include <sys/types.h>

#include <linux/types.h>

struct evlist;
struct mmap;
struct perf_mmap;
union perf_event;

enum note_kind {
	NOTE_SEEN,	/* a sample or a context switch of the task */
	NOTE_RECORD,	/* a FORK, COMM or MMAP record */
	NOTE_LOSS,	/* later records of this ring buffer may be lost */
};

struct note {
	u64			time;
	enum note_kind		kind;
	pid_t			pid, tid;
	union perf_event	*record;	/* without its trailer; the reader frees it */
};

/**
 * struct ring_notes - what the ring buffers of an evlist say about tasks
 * @evlist:	mapped, and fit for ring_notes__can_scan()
 * @is_known:	whether a task that is seen at a time needs no note
 * @rings:	for each ring buffer, how far it has been scanned and read
 * @nr_rings:	their number
 * @notes:	those since the reader has last set @nr to 0
 * @nr:		their number
 * @room:	how many are allocated
 * @crowded:	some ring buffer has been too full for a long record in this round
 */
struct ring_notes {
	struct evlist		*evlist;
	bool			(*is_known)(struct ring_notes *notes, const struct note *seen);
	struct ring_cursor	*rings;
	int			nr_rings;
	struct note		*notes;
	size_t			nr, room;
	bool			crowded;
};

bool ring_notes__can_scan(struct evlist *evlist);
int ring_notes__init(struct ring_notes *notes, struct evlist *evlist);
int ring_notes__add_ring(struct ring_notes *notes, struct perf_mmap *map);
int ring_notes__index(struct ring_notes *notes, struct mmap *map);
void ring_notes__exit(struct ring_notes *notes);

void ring_notes__begin_round(struct ring_notes *notes);
void ring_notes__rewind(struct ring_notes *notes);
void ring_notes__scan(struct ring_notes *notes, int idx);
void ring_notes__scan_all(struct ring_notes *notes);

#endif /* __PERF_RING_NOTES_H */
