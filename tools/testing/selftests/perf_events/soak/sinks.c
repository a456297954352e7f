// SPDX-License-Identifier: GPL-2.0
/* Giving an event with percpu_output a ring on each CPU. */
#include "worker.h"

static void add_sink(struct event *source, struct event *sink)
{
	uint64_t legal = ERR(EINVAL);

	if (sink && sink->is.kind == SINK && is_mapped(sink))
		legal = OK | ERR_IF(source->has_sinks, EBUSY);
	maybe_inject(1);
	if (expect(source, OP_ADD_SINK, set_output(source->fd, sink ? sink->fd : -1), legal)) {
		add_writer(sink->output, source);
		source->has_sinks = true;
	}
}

void direct_to_sinks(struct event *source, struct event *to)
{
	if (!to || to == source || !to->has_sinks) {
		add_sink(source, to);
	} else if (expect(source, OP_SHARE_SINKS, set_output(source->fd, to->fd),
			  OK | ERR_IF(source->has_sinks, EBUSY))) {
		source->has_sinks = true;
		for_each(output, outputs) {
			if (find_writer(output, to->is.id))
				add_writer(output, source);
		}
	}
}

static struct event *get_sink(int cpu)
{
	struct writer is = { .kind = SINK, .attr = soak->attrs[SINK], .pid = getpid(), .cpu = cpu };
	struct event *sink = NULL;

	for_each(event, events) {
		if (event->fd && event->is.kind == SINK && event->is.cpu == cpu)
			sink = event;
	}
	pick_output(&is);
	sink = sink ?: open_event(is, NULL);
	if (sink)
		op_mmap(sink);
	return sink;
}

void connect_sinks(struct event *source)
{
	if (source->has_sinks)
		return;
	for (int i = 0; i < soak->nr_cpus; i++)
		direct(source, one_in(8) ? NULL : get_sink(soak->cpus[i]));
}
