// SPDX-License-Identifier: GPL-2.0
/*
 * Let perf record sample on CPUs that come online while it runs.
 *
 * Such a CPU gets a ring buffer outside the evlist. Events that follow their tasks
 * take it as one more sink. CPU-wide events are opened anew. The header of the file
 * has no room for their ids, so their records get that of the first CPU's event.
 */
#include "late-rings.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <internal/lib.h>
#include <linux/hash.h>
#include <linux/zalloc.h>
#include <perf/cpumap.h>

#include "cpu-watch.h"
#include "debug.h"
#include "describe.h"
#include "evlist.h"
#include "evsel.h"
#include "late-events.h"
#include "mmap.h"
#include "percpu-output.h"
#include "target.h"

struct late_ring {
	struct list_head	node;
	struct mmap		map;
	struct list_head	events;
};

/* While recording, the evlist knows the copies by their own ids. */
struct late_id {
	struct list_head	node;
	struct perf_sample_id	sid;
};

struct late_rings {
	struct evlist		*evlist;
	const struct target	*target;
	bool			only_warn, had_no_ring;
	int			watch;
	int			epoll;	/* of the watch and the rings */
	struct list_head	rings, ids;
	struct describer	*describer;
	char			*records;
	size_t			size;
	u64			lost;	/* by events that have been closed */
};

static int late_rings__poll(struct late_rings *late, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN };

	return epoll_ctl(late->epoll, EPOLL_CTL_ADD, fd, &readable);
}

/**
 * late_rings__new - Start to watch for CPUs, and have that wake evlist__poll().
 * @evlist: The events.
 * @target: What they are opened on.
 * @only_warn: The tool cannot take records from more ring buffers.
 *
 * Return: NULL if that is not possible.
 */
struct late_rings *late_rings__new(struct evlist *evlist, const struct target *target,
				   bool only_warn)
{
	struct late_rings *late = malloc(sizeof(*late));

	if (!late)
		return NULL;

	*late = (struct late_rings){
		.evlist		= evlist,
		.target		= target,
		.only_warn	= only_warn,
		.watch		= cpu_watch__open(),
		.epoll		= epoll_create1(EPOLL_CLOEXEC),
		.rings		= LIST_HEAD_INIT(late->rings),
		.ids		= LIST_HEAD_INIT(late->ids),
	};

	if (late_rings__poll(late, late->watch) ||
	    perf_evlist__add_pollfd(evlist__core(evlist), late->epoll, NULL, POLLIN,
				    fdarray_flag__nonfilterable |
				    fdarray_flag__non_perf_event) < 0) {
		late_rings__delete(late);
		return NULL;
	}
	return late;
}

static void late_ring__delete(struct late_ring *ring, int fd)
{
	late_events__close(&ring->events);
	perf_mmap__munmap(&ring->map.core);
	close(fd);
	free(ring);
}

static struct late_ring *late_rings__findnew(struct late_rings *late, struct perf_cpu cpu)
{
	size_t size = evlist__core(late->evlist)->mmap_len - page_size;
	struct perf_mmap_param param = { .prot = PROT_READ | PROT_WRITE, .mask = size - 1 };
	struct late_ring *ring;
	int fd, err;

	list_for_each_entry(ring, &late->rings, node) {
		if (ring->map.core.cpu.cpu == cpu.cpu)
			return ring;
	}

	late->records = late->records ?: malloc(size);
	ring = late->records ? zalloc(sizeof(*ring)) : NULL;
	if (!ring)
		return NULL;

	INIT_LIST_HEAD(&ring->events);
	fd = percpu_output__open_sink(late->evlist, cpu);
	if (fd < 0 || perf_mmap__mmap(&ring->map.core, &param, fd, cpu) ||
	    late_rings__poll(late, fd) || describer__add_ring(late->describer, &ring->map)) {
		err = errno;
		late_ring__delete(ring, fd);
		errno = err;
		return NULL;
	}

	/* With one reference left, perf_mmap__consume() would unmap it. */
	refcount_set(&ring->map.core.refcnt, 2);
	ring->map.core.flush = 1;
	list_add_tail(&ring->node, &late->rings);
	return ring;
}

static int late_rings__add_id(struct late_rings *late, struct late_event *event)
{
	struct late_id *id = zalloc(sizeof(*id));
	struct hlist_head *heads = evlist__core(late->evlist)->heads;

	if (!id || ioctl(event->fd, PERF_EVENT_IOC_ID, &id->sid.id)) {
		free(id);
		return -errno;
	}
	id->sid.evsel = &event->evsel->core;
	hlist_add_head(&id->sid.node, &heads[hash_64(id->sid.id, PERF_EVLIST__HLIST_BITS)]);
	list_add(&id->node, &late->ids);
	return 0;
}

static u64 late_ring__lost(struct late_ring *ring)
{
	struct late_event *event;
	u64 sum = 0;

	list_for_each_entry(event, &ring->events, node) {
		u64 format = event->evsel->core.attr.read_format, words[5];
		ssize_t size = 0;

		if ((format & PERF_FORMAT_LOST) && !(format & PERF_FORMAT_GROUP))
			size = read(event->fd, words, sizeof(words));
		if (size > 0)
			sum += words[size / sizeof(u64) - 1];
	}
	return sum;
}

static int late_ring__open_events(struct late_rings *late, struct late_ring *ring)
{
	struct late_event *event;
	int err;

	late->lost += late_ring__lost(ring);
	late_events__close(&ring->events);
	err = late_events__open(&ring->events, late->evlist, ring->map.core.cpu.cpu,
				/*counting=*/false);

	list_for_each_entry(event, &ring->events, node) {
		if (!err && ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->map.core.fd))
			err = -errno;
		err = err ?: late_rings__add_id(late, event);
	}
	if (err)
		late_events__close(&ring->events);
	return err;
}

static bool late_rings__can_record(struct late_rings *late)
{
	bool cpu_wide = target__has_cpu(late->target);
	struct evsel *evsel;

	evlist__for_each_entry(late->evlist, evsel) {
		if (evsel->core.attr.write_backward || !list_empty(&evsel->bpf_filters))
			return false;
		/* Readers subtract the successive counts of an id. */
		if (cpu_wide ? evsel->core.attr.sample_type & PERF_SAMPLE_READ :
			       !evsel->percpu_output)
			return false;
	}
	return !late->only_warn;
}

static int late_rings__arrive(struct late_rings *late, struct perf_cpu cpu)
{
	struct perf_cpu_map *cpus = evlist__core(late->evlist)->user_requested_cpus;
	bool cpu_wide = target__has_cpu(late->target);
	struct late_ring *ring;

	/* The events of a task outlast the time that their CPU is offline. */
	if (perf_cpu_map__has(cpus, cpu) ? !cpu_wide :
	    late->target->cpu_list || perf_cpu_map__has_any_cpu(cpus))
		return 0;

	late->had_no_ring |= !cpu_wide;
	if (!late_rings__can_record(late))
		return -EOPNOTSUPP;

	ring = late_rings__findnew(late, cpu);
	if (!ring)
		return -errno;

	return cpu_wide ? late_ring__open_events(late, ring) :
			  percpu_output__add_sink(late->evlist, ring->map.core.fd);
}

/* Call this after each poll, and after the evlist has been enabled or disabled. */
void late_rings__update(struct late_rings *late, struct describer *describer)
{
	struct late_ring *ring;
	int cpu;

	if (!late)
		return;

	late->describer = describer;
	while ((cpu = cpu_watch__next(late->watch)) >= 0) {
		int err = late_rings__arrive(late, (struct perf_cpu){ cpu });

		/* It may have gone again. */
		if (err && err != -ENODEV)
			pr_warning("CPU %d has come online, and is not recorded: %s\n", cpu,
				   err == -EOPNOTSUPP || err == -EBUSY ?
				   "start again to include it" : strerror(-err));
	}

	list_for_each_entry(ring, &late->rings, node)
		late_events__follow(&ring->events, late->evlist);
}

static int late_rings__copy(struct mmap *map, void *to, void *part, size_t size)
{
	struct late_rings *late = to;

	describer__scan(late->describer, map);
	memcpy(late->records + late->size, part, size);
	late->size += size;
	return 0;
}

static void late_rings__rewrite_ids(struct late_rings *late)
{
	struct evsel *first = evlist__first(late->evlist), *evsel;

	for (size_t pos = 0; first->id_pos >= 0 && pos < late->size;) {
		struct perf_record_sample *record = (void *)(late->records + pos);
		size_t words = (record->header.size - sizeof(record->header)) / sizeof(u64);
		bool is_sample = record->header.type == PERF_RECORD_SAMPLE;
		size_t at = is_sample ? (size_t)first->id_pos : words - first->is_pos;
		__u64 *id = &record->array[at];

		evsel = is_sample || first->core.attr.sample_id_all ?
			evlist__id2evsel_strict(late->evlist, *id) : NULL;
		if (evsel && evsel->core.ids)
			*id = evsel->core.id[0];
		pos += record->header.size;
	}
}

/* Pass what the ring buffers hold to @write. Returns 0, or a negative value. */
int late_rings__read(struct late_rings *late, struct describer *describer,
		     late_rings_write_fn write, void *arg)
{
	struct late_ring *ring;

	if (!late)
		return 0;

	late->describer = describer;
	list_for_each_entry(ring, &late->rings, node) {
		late->size = 0;
		if (perf_mmap__push(&ring->map, late, late_rings__copy) < 0)
			return -1;

		if (target__has_cpu(late->target))
			late_rings__rewrite_ids(late);
		if (late->size && write(arg, late->records, late->size))
			return -1;
	}
	return 0;
}

/* The samples that the copies of CPU-wide events have lost. */
u64 late_rings__lost(struct late_rings *late)
{
	struct late_ring *ring;
	u64 sum;

	if (!late)
		return 0;

	sum = late->lost;
	list_for_each_entry(ring, &late->rings, node)
		sum += late_ring__lost(ring);
	return sum;
}

/* May a task have run on a CPU without a ring buffer? Its samples count as lost. */
bool late_rings__had_no_ring(struct late_rings *late)
{
	return late && late->had_no_ring;
}

/* Call this while the evlist exists. */
void late_rings__delete(struct late_rings *late)
{
	struct late_ring *ring, *next_ring;
	struct late_id *id, *next_id;

	if (!late)
		return;

	list_for_each_entry_safe(ring, next_ring, &late->rings, node)
		late_ring__delete(ring, ring->map.core.fd);
	list_for_each_entry_safe(id, next_id, &late->ids, node) {
		hlist_del(&id->sid.node);
		free(id);
	}
	close(late->watch);
	close(late->epoll);
	free(late->records);
	free(late);
}
