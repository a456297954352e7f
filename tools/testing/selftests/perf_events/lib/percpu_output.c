// SPDX-License-Identifier: GPL-2.0
#include "machine.h"
#include "percpu_output.h"
#include "workload.h"

bool has_percpu_output(void)
{
	struct perf_event_attr attr = dummy_attr();

	attr.percpu_output = 1;
	return event_available(attr);
}

void require_percpu_output(int cpus[2])
{
	require_two_cpus(cpus);
	require_event(mark_attr());
	skip_unless(has_percpu_output(), "needs percpu_output");
}

static void set_record_format(struct perf_event_attr *attr)
{
	attr->sample_type = SOURCE_FIELDS;
	attr->sample_id_all = 1;
	attr->read_format = PERF_FORMAT_LOST;
}

struct perf_event_attr source_attr(bool percpu_output)
{
	struct perf_event_attr attr = mark_attr();

	attr.percpu_output = percpu_output;
	attr.sample_period = 1;
	set_record_format(&attr);
	return attr;
}

struct ring *sink_open(int cpu, size_t pages)
{
	struct ring *sink = ring_open(dummy_attr(), 0, cpu, -1, pages);

	set_record_format(&sink->attr);
	return sink;
}

struct ring *sink_remap(struct ring *sink, size_t pages)
{
	struct ring *next;

	ring_unmap(sink);
	next = ring_map(sink->fd, sink->attr, pages);
	next->cpu = sink->cpu;
	ring_free(sink);
	return next;
}

int sink_samples(struct ring *sink)
{
	struct tally tally = ring_drain(sink);

	return tally.strays ? -1 : tally.samples;
}

void sinks_open(struct ring *sink[2], const int cpus[2], size_t pages)
{
	for (int i = 0; i < 2; i++)
		sink[i] = sink_open(cpus[i], pages);
}

int sinks_add(struct ring *sink[2], int source)
{
	for (int i = 0; i < 2; i++)
		check(!set_output(source, sink[i]->fd));
	return source;
}
