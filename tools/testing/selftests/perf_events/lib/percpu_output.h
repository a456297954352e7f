/* SPDX-License-Identifier: GPL-2.0 */
/* Sources, which have perf_event_attr::percpu_output, and the sinks that own their rings. */
#ifndef PERF_EVENTS_PERCPU_OUTPUT_H
#define PERF_EVENTS_PERCPU_OUTPUT_H

#include "ring.h"

#define SOURCE_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)

bool has_percpu_output(void);
/* Skip the test unless a source can sample marks on two CPUs. Moves to @cpus[0]. */
void require_percpu_output(int cpus[2]);

/* An inherited event that samples each mark(). */
struct perf_event_attr source_attr(bool percpu_output);

/* A dummy_attr() event on the caller, whose ring decodes the records of source_attr(). */
struct ring *sink_open(int cpu, size_t pages);
/* Give the event of @sink a new ring, which takes the place of @sink. */
struct ring *sink_remap(struct ring *sink, size_t pages);
/* Empty the ring. Returns the number of its samples, or -1 if it had a stray. */
int sink_samples(struct ring *sink);

void sinks_open(struct ring *sink[2], const int cpus[2], size_t pages);
/* Have @source write to both. Returns @source. */
int sinks_add(struct ring *sink[2], int source);

#endif /* PERF_EVENTS_PERCPU_OUTPUT_H */
