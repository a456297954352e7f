// SPDX-License-Identifier: GPL-2.0
/*
 * Estimate what a profile lacks because the kernel has throttled its events.
 *
 * A throttled event does not count either. So take the time for which it was
 * throttled, at the rate that it had between an unthrottle and the next throttle.
 */
#include "throttle.h"

#include <stdlib.h>

#include <linux/time64.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "intlist.h"
#include "sample.h"

/* The next tick lifts a throttle. In a longer time, the task has not run throughout. */
#define LONGEST_TICK_NS (11 * NSEC_PER_MSEC)

struct stream {
	u64	stopped_at, started_at;
	u64	weight;
};

/* @event is a sample, a PERF_RECORD_THROTTLE or a PERF_RECORD_UNTHROTTLE. */
void throttle_stats__note(struct throttle_stats *stats, union perf_event *event,
			  struct perf_sample *sample)
{
	bool has_cpu = sample->evsel->core.attr.sample_type & PERF_SAMPLE_CPU;
	struct int_node *node = NULL;
	struct stream *stream;
	u64 now;

	if (event->header.type == PERF_RECORD_SAMPLE)
		stats->weight += sample->period;
	else if (!stats->streams)
		stats->streams = intlist__new(NULL);

	if (stats->streams)
		node = intlist__findnew(stats->streams, has_cpu ? sample->cpu : sample->tid);
	if (node && !node->priv)
		node->priv = zalloc(sizeof(*stream));
	stream = node ? node->priv : NULL;
	if (!stream)
		return;

	if (event->header.type == PERF_RECORD_SAMPLE) {
		stream->weight += sample->period;
		return;
	}

	now = event->throttle.time;
	if (event->header.type == PERF_RECORD_THROTTLE) {
		stream->stopped_at = now;
		return;
	}

	/* The sample that has caused the throttle comes after its record. */
	if (stream->stopped_at && now - stream->stopped_at <= LONGEST_TICK_NS) {
		stats->stopped_ns += now - stream->stopped_at;

		if (stream->stopped_at - stream->started_at <= LONGEST_TICK_NS) {
			stats->run_ns += stream->stopped_at - stream->started_at;
			stats->run_weight += stream->weight;
		}
	}
	*stream = (struct stream){ .started_at = now };
}

void throttle_stats__exit(struct throttle_stats *stats)
{
	struct int_node *node;

	if (!stats->streams)
		return;

	intlist__for_each_entry(node, stats->streams)
		free(node->priv);
	intlist__delete(stats->streams);
}

void evlist__warn_throttled(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		struct throttle_stats *stats = &evsel->throttle;
		double missing, percent;

		if (!stats->run_ns || !stats->weight)
			continue;

		missing = (double)stats->stopped_ns * stats->run_weight / stats->run_ns;
		percent = 100 * missing / (missing + stats->weight);
		if (percent < 1)
			continue;

		ui__warning("The kernel has throttled %s: about %.0f%% of it is missing,\n"
			    "most of all where it is dense. Sample less often (-F, -c), or raise\n"
			    "/proc/sys/kernel/perf_event_max_sample_rate.\n\n",
			    evsel__name(evsel), percent);
	}
}
