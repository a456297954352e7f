/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_ATTACH_H
#define __PERF_ATTACH_H

#include "synthetic-events.h"

struct evlist;
struct intlist;
struct perf_thread_map;

enum attach_rings {
	ATTACH_RINGS_UNREAD,	/* they hold every record so far */
	ATTACH_RINGS_IDLE,	/* some records have been consumed */
	ATTACH_RINGS_BUSY,	/* other threads are consuming them */
};

void evlist__use_threads(struct evlist *evlist, struct perf_thread_map *threads);
int attach__list_threads(const char *pids, struct intlist **tids);
int evlist__attach(struct evlist *evlist, const char *pids,
		   int (*open_events)(void *arg), void *arg, bool (*stopped)(void));
struct intlist *evlist__unmapped_threads(struct evlist *evlist, const char *pids);
void evlist__synthesize_newcomers(struct evlist *evlist, const char *pids,
				  struct perf_thread_map *map, enum attach_rings rings,
				  const struct perf_tool *tool, perf_event__handler_t process,
				  struct machine *machine);

#endif /* __PERF_ATTACH_H */
