/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_LATE_EVENTS_H
#define __PERF_LATE_EVENTS_H

#include <stdbool.h>

#include <linux/list.h>

struct evlist;
struct evsel;

/**
 * struct late_event - a CPU-wide event on a CPU that has come online since the start
 * @node:	in the list of that CPU
 * @evsel:	what it is a copy of
 * @fd:		its descriptor
 * @enabled:	its state, if it leads a group
 */
struct late_event {
	struct list_head	node;
	struct evsel		*evsel;
	int			fd;
	bool			enabled;
};

int late_events__open(struct list_head *events, struct evlist *evlist, int cpu, bool counting);
void late_events__follow(struct list_head *events, struct evlist *evlist);
void late_events__close(struct list_head *events);

#endif /* __PERF_LATE_EVENTS_H */
