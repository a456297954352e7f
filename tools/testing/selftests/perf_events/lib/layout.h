/* SPDX-License-Identifier: GPL-2.0 */
/* Checking one type of record under every combination of id fields. */
#ifndef PERF_EVENTS_LAYOUT_H
#define PERF_EVENTS_LAYOUT_H

#include "ring.h"

/* One event, and what is known about the record that it is about to write. */
struct scene {
	struct ring *ring;
	uint64_t id, start, end;
	pid_t child;
};

struct layout {
	__u32 type;
	struct perf_event_attr attr;	/* the id fields and the clock are added */
	/* Called with the event enabled, until there is a record of @type. */
	void (*cause)(struct scene *scene);
	/* Checks all between header and trailer, and returns its size. */
	size_t (*body)(const struct scene *scene, const struct record *record);
	__u16 misc, misc_ignored;	/* of the header */
	bool cpu_wide;
	bool by_child;			/* scene::child writes the record */
};

void check_layout(const struct layout *layout);

#define CHECK_LAYOUT(...) check_layout(&(struct layout){ __VA_ARGS__ })

/* Check a pid and a tid, which are equal for a process of one thread. Returns their size. */
size_t check_task(const void *at, pid_t pid);

#endif /* PERF_EVENTS_LAYOUT_H */
