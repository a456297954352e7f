// SPDX-License-Identifier: GPL-2.0
/* Mapping rings, and directing events to them. */
#include <poll.h>

#include "worker.h"

#define AUX_PAGES	16

struct output outputs[NR_OUTPUTS];

const struct writer *find_writer(const struct output *output, uint64_t id)
{
	for (int i = 0; i < output->nr_writers; i++) {
		if (output->writers[i].id == id)
			return &output->writers[i];
	}
	return NULL;
}

void add_writer(struct output *output, const struct event *event)
{
	if (!find_writer(output, event->is.id))
		output->writers[output->nr_writers++] = event->is;
}

bool is_mapped(const struct event *event)
{
	return event->output && event->output->writers[0].id == event->is.id;
}

/* Such an event runs on several CPUs at once, and a ring takes one at a time. */
static bool runs_anywhere(const struct event *event)
{
	return event->is.attr.inherit && event->is.cpu == -1;
}

void unmap_output(struct output *output)
{
	if (!output->ring)
		return;
	check_outputs(output, 1);
	ring_free(output->ring);
	if (output->pause_fd)
		close(output->pause_fd);
	*output = (struct output){};
	for_each(event, events) {
		if (event->output == output)
			event->output = NULL;
	}
	soak->done[OP_MUNMAP]++;
}

void op_munmap(struct event *event)
{
	unmap_output(&PICK(outputs));
}

void op_mmap(struct event *event)
{
	bool refused = runs_anywhere(event) || event->is.attr.percpu_output;
	bool overwrite = event->is.attr.write_backward;
	size_t pages = 1 << pick(event->is.kind == BTS ? 8 : 5);
	struct output *output = &PICK(outputs);

	if (event->output)
		return;
	for_each(other, outputs) {
		if (!other->ring)
			output = other;
	}
	unmap_output(output);

	if (overwrite)
		pages = pick_overwrite_pages();
	output->hotplugs = soak->hotplugs;
	maybe_inject(32);
	output->ring = ring_try_map_prot(event->fd, event->is.attr, pages,
					 overwrite ? PROT_READ : PROT_READ | PROT_WRITE);
	if (!expect(event, OP_MMAP, !output->ring, refused ? ERR(EINVAL) : OK))
		return;
	add_writer(output, event);
	event->output = output;
	if (overwrite) {
		output->pause_fd = must(fcntl(event->fd, F_DUPFD_CLOEXEC, 0));
	} else if (event->is.kind == INTEL_BTS) {
		/* An AUX area is asked for by a write to the first page. */
		maybe_inject(16);
		expect(event, OP_MMAP, ring_map_aux(output->ring, AUX_PAGES), OK);
	}
}

static void redirect(struct event *event, struct event *to)
{
	bool legal = !is_mapped(event);

	if (to && runs_anywhere(event))
		return;
	if (to)
		legal &= to != event && to->output && to->is.cpu == event->is.cpu &&
			 (to->is.cpu != -1 || to->is.pid == event->is.pid);
	if (!expect(event, OP_REDIRECT, set_output(event->fd, to ? to->fd : -1),
		    legal ? OK : ERR(EINVAL)))
		return;
	event->output = to ? to->output : NULL;
	if (to)
		add_writer(to->output, event);
}

/* PERF_EVENT_IOC_SET_OUTPUT, whether or not @to fits. */
void direct(struct event *event, struct event *to)
{
	for_each(output, outputs) {
		if (output->nr_writers == MAX_WRITERS)
			return;
	}
	if (event->is.attr.percpu_output)
		direct_to_sinks(event, to);
	else
		redirect(event, to);
}

void op_direct(struct event *event)
{
	direct(event, one_in(4) ? NULL : pick_slot(true));
}

/* Give a new event somewhere to write, as a rule. */
void connect_event(struct event *event)
{
	bool share = one_in(3);

	for_each(other, events) {
		if (share && other->fd && other->is.cpu == event->is.cpu &&
		    !event->output && !event->has_sinks && (other->output || other->has_sinks))
			direct(event, other);
	}
	if (event->is.attr.percpu_output)
		connect_sinks(event);
	else if (!one_in(8))
		op_mmap(event);
}

void op_poll(struct event *event)
{
	if (event_poll(event->fd, 0) & POLLIN && !event->output)
		event_broke(&event->is, "POLLIN needs a ring");
	soak->done[OP_POLL]++;
}

/* Lose the records of some work. */
void op_pause(struct event *event)
{
	uint64_t legal = event->output ? OK : ERR(EINVAL);

	expect(event, OP_PAUSE, ioctl(event->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1L), legal);
	work();
	expect(event, OP_PAUSE, ioctl(event->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0L), legal);
}

void op_drain(struct event *event)
{
	check_outputs(outputs, NR_OUTPUTS);
}
