// SPDX-License-Identifier: GPL-2.0
/*
 * Name the threads that were created during an attach.
 *
 * A reader takes the name of a new thread from its parent, so one thread that
 * no record names leaves all its descendants without a name too. Such a thread
 * was created while the events were off. Right after they are enabled, it is
 * either still in /proc, or all its records are still in the rings.
 */
#include "attach.h"

#include <stdlib.h>
#include <string.h>

#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <perf/threadmap.h>

#include "evlist.h"
#include "intlist.h"
#include "machine.h"
#include "mmap.h"
#include "sample.h"
#include "synthetic-events.h"

struct newcomer {
	struct newcomer	*parent;	/* if the rings hold its PERF_RECORD_FORK */
	pid_t		pid;
	bool		mapped;		/* is in the thread map */
	bool		listed;		/* was in /proc */
	bool		renamed;	/* the rings hold a PERF_RECORD_COMM */
	char		comm[sizeof(((struct perf_record_comm *)NULL)->comm)];
};

static struct newcomer *newcomer__findnew(struct intlist *threads, pid_t tid)
{
	struct int_node *node = intlist__findnew(threads, tid);

	if (node && !node->priv)
		node->priv = zalloc(sizeof(struct newcomer));
	return node ? node->priv : NULL;
}

static int discard_event(const struct perf_tool *tool __maybe_unused,
			 union perf_event *event __maybe_unused,
			 struct perf_sample *sample __maybe_unused,
			 struct machine *machine __maybe_unused)
{
	return 0;
}

/* Take the name that @tid has now, if it is still there. Overwrites @event. */
static void newcomer__read_comm(struct newcomer *thread, pid_t tid, union perf_event *event,
				struct machine *machine)
{
	pid_t pid = perf_event__synthesize_comm(NULL, event, tid, discard_event, machine);

	if (pid > 0) {
		thread->pid = pid;
		memcpy(thread->comm, event->comm.comm, sizeof(thread->comm));
	}
}

static void newcomers__note(struct intlist *threads, struct evlist *evlist,
			    union perf_event *event)
{
	struct newcomer *thread, *parent;
	struct perf_sample sample;

	switch (event->header.type) {
	case PERF_RECORD_FORK:
		thread = newcomer__findnew(threads, event->fork.tid);
		parent = newcomer__findnew(threads, event->fork.ptid);
		if (thread && parent) {
			thread->parent = parent;
			parent->pid = event->fork.ppid;
		}
		break;
	case PERF_RECORD_COMM:
		thread = newcomer__findnew(threads, event->comm.tid);
		if (thread)
			thread->renamed = true;
		break;
	case PERF_RECORD_SAMPLE:
		perf_sample__init(&sample, /*all=*/false);
		if (!evlist__parse_sample(evlist, event, &sample) && (pid_t)sample.tid > 0) {
			thread = newcomer__findnew(threads, sample.tid);
			if (thread)
				thread->pid = sample.pid;
		}
		perf_sample__exit(&sample);
		break;
	default:
		break;
	}
}

/* Consumes nothing. */
static void newcomers__scan(struct intlist *threads, struct evlist *evlist, struct perf_mmap *map)
{
	size_t size = perf_mmap__read_head(map) - map->prev;
	size_t start = map->prev & map->mask;
	size_t first = min(size, (size_t)map->mask + 1 - start);
	char *data = (char *)map->base + page_size, *copy = malloc(size);
	union perf_event *event;

	if (!copy)
		return;

	memcpy(copy, data + start, first);
	memcpy(copy + first, data, size - first);
	for (size_t pos = 0; pos < size; pos += event->header.size) {
		event = (union perf_event *)(copy + pos);
		if (!event->header.size)
			break;
		newcomers__note(threads, evlist, event);
	}
	free(copy);
}

/* A thread that has not renamed itself has the name that its parent had. */
static void newcomer__name_ancestors(struct newcomer *thread)
{
	for (; thread->comm[0] && !thread->renamed && thread->parent; thread = thread->parent) {
		struct newcomer *parent = thread->parent;

		if (parent->comm[0] || (parent->mapped && parent->listed))
			break;
		memcpy(parent->comm, thread->comm, sizeof(parent->comm));
	}
}

/**
 * evlist__synthesize_newcomers - Name the threads that no record tells of.
 * @evlist: The events. They have just been enabled.
 * @pids: The processes, separated by commas.
 * @map: The threads that have been named already.
 * @rings: What may be assumed of the rings of @evlist.
 * @tool: For @process.
 * @process: Is given a PERF_RECORD_COMM for each such thread.
 * @machine: The host.
 */
void evlist__synthesize_newcomers(struct evlist *evlist, const char *pids,
				  struct perf_thread_map *map, enum attach_rings rings,
				  const struct perf_tool *tool, perf_event__handler_t process,
				  struct machine *machine)
{
	size_t size = sizeof(struct perf_record_comm) + machine->id_hdr_size;
	union perf_event *event = malloc(size);
	struct mmap *mmaps = evlist__mmap(evlist);
	struct newcomer *thread;
	struct intlist *threads;
	struct int_node *node;

	if (attach__list_threads(pids, &threads) || !event)
		goto out;

	intlist__for_each_entry(node, threads) {
		thread = newcomer__findnew(threads, node->i);
		if (thread)
			thread->listed = true;
	}
	for (int i = 0; i < perf_thread_map__nr(map); i++) {
		thread = newcomer__findnew(threads, perf_thread_map__pid(map, i));
		if (thread)
			thread->mapped = true;
	}

	/* The youngest threads are the likeliest to exit soon. */
	for (struct rb_node *rb = rb_last(&threads->rblist.entries.rb_root); rb; rb = rb_prev(rb)) {
		node = rb_entry(rb, struct int_node, rb_node);
		thread = node->priv;
		if (thread && !thread->mapped)
			newcomer__read_comm(thread, node->i, event, machine);
	}

	for (int i = 0; i < evlist__core(evlist)->nr_mmaps; i++) {
		if (rings != ATTACH_RINGS_BUSY && mmaps && mmaps[i].core.base)
			newcomers__scan(threads, evlist, &mmaps[i].core);
	}

	intlist__for_each_entry(node, threads) {
		if (node->priv)
			newcomer__name_ancestors(node->priv);
	}

	intlist__for_each_entry(node, threads) {
		thread = node->priv;
		if (!thread || thread->parent || !thread->pid)
			continue;

		/* One that may have a name already gets neither a guess nor a later name. */
		if (thread->mapped || rings != ATTACH_RINGS_UNREAD) {
			if (thread->renamed)
				continue;
		} else if (!thread->comm[0]) {
			newcomer__read_comm(thread, thread->pid, event, machine);
		}
		if (!thread->comm[0])
			continue;

		memset(event, 0, size);
		event->header.type = PERF_RECORD_COMM;
		event->header.size = size;
		event->comm.pid = thread->pid;
		event->comm.tid = node->i;
		memcpy(event->comm.comm, thread->comm, sizeof(thread->comm));
		if (perf_tool__process_synth_event(tool, event, machine, process))
			break;
	}

	intlist__for_each_entry(node, threads)
		free(node->priv);
out:
	intlist__delete(threads);
	free(event);
}
