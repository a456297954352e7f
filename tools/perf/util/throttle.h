/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_THROTTLE_H
#define __PERF_THROTTLE_H

#include <linux/types.h>

struct evlist;
struct intlist;
struct perf_sample;
union perf_event;

/**
 * struct throttle_stats - how the kernel has throttled one event
 * @weight:	the periods of all its samples
 * @streams:	from the first throttle on, the state for each CPU or thread
 * @stopped_ns:	how long it has been throttled
 * @run_ns:	the time from each unthrottle to the next throttle
 * @run_weight:	the periods of the samples in that time
 */
struct throttle_stats {
	u64		weight;
	struct intlist	*streams;
	u64		stopped_ns, run_ns, run_weight;
};

void throttle_stats__note(struct throttle_stats *stats, union perf_event *event,
			  struct perf_sample *sample);
void throttle_stats__exit(struct throttle_stats *stats);
void evlist__warn_throttled(struct evlist *evlist);

#endif /* __PERF_THROTTLE_H */
