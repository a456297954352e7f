// SPDX-License-Identifier: GPL-2.0
/*
 * Find out which tasks have inherited events from a given thread.
 *
 * The kernel cannot be asked. Nor does PERF_RECORD_FORK tell: it is written
 * well after the events are copied, so also for an event that came too late.
 *
 * A mark is an inheritable dummy event that records context switches. A task
 * that has a copy writes such a record, with its own tid and the id of the
 * original, as soon as it first runs. That makes it an heir of the mark.
 *
 * A mark needs an event for each CPU, unless the kernel has percpu_output.
 */
#include "lineage.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <internal/lib.h>
#include <linux/perf_event.h>
#include <linux/ring_buffer.h>
#include <linux/zalloc.h>
#include <perf/cpumap.h>

#include "../perf-sys.h"
#include "intlist.h"
#include "rlimit.h"

#define RING_SIZE	(256 * 1024)

struct switch_record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 id;
};

struct ring {
	int cpu;
	int fd;
	struct perf_event_mmap_page *page;
};

struct lineage {
	struct intlist *marks;		/* by the ids of their events */
	int sinks;			/* an event with the rings as its sinks, or -1 */
	int nr_rings;
	struct ring rings[];
};

struct lineage_mark {
	struct lineage *lineage;
	pid_t tid;
	struct intlist *heirs;
	int nr_events;
	struct {
		int fd;
		u64 id;
	} events[];			/* at most one for each ring */
};

enum dummy_flags {
	DUMMY_MARK	= 1 << 0,
	DUMMY_HAS_SINKS	= 1 << 1,
};

static int open_dummy(pid_t tid, int cpu, enum dummy_flags flags)
{
	enum rlimit_action raised = NO_CHANGE;
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_DUMMY,
		.sample_type	= PERF_SAMPLE_TID | PERF_SAMPLE_ID,
		.sample_id_all	= 1,
		.exclude_kernel	= 1,
		.exclude_hv	= 1,
		.inherit	= !!(flags & DUMMY_MARK),
		.context_switch	= !!(flags & DUMMY_MARK),
		.percpu_output	= !!(flags & DUMMY_HAS_SINKS),
	};
	int fd;

	do {
		fd = sys_perf_event_open(&attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	} while (fd < 0 && errno == EMFILE && rlimit__increase_nofile(&raised));

	return fd;
}

/**
 * lineage__pin_context - Keep the events of a thread with that thread.
 * @tid: The thread.
 *
 * On a switch between a thread and a child that has inherited all its events,
 * the kernel swaps their contexts, after which a group can take no further
 * members. An event that is not inherited prevents that.
 *
 * Return: a descriptor to close when the groups are complete, or -1.
 */
int lineage__pin_context(pid_t tid)
{
	return open_dummy(tid, /*cpu=*/-1, /*flags=*/0);
}

static int ring__open(struct ring *ring, int cpu)
{
	ring->cpu = cpu;
	ring->fd = open_dummy(/*tid=*/0, cpu, /*flags=*/0);
	if (ring->fd < 0)
		return -1;

	ring->page = mmap(NULL, page_size + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			  ring->fd, 0);
	if (ring->page == MAP_FAILED) {
		close(ring->fd);
		return -1;
	}
	return 0;
}

/* Records are multiples of 8 bytes long, so no field wraps around. */
static void *ring__at(struct ring *ring, u64 offset)
{
	return (char *)ring->page + page_size + offset % RING_SIZE;
}

static int ring__read(struct ring *ring, struct intlist *marks)
{
	u64 head = ring_buffer_read_head(ring->page);
	u64 start = ring->page->data_tail;
	struct perf_event_header *header;

	for (u64 pos = start; pos != head; pos += header->size) {
		struct lineage_mark *mark;
		struct int_node *node;
		pid_t tid;
		u64 id;

		header = ring__at(ring, pos);
		if (header->type != PERF_RECORD_SWITCH)
			continue;

		id = *(u64 *)ring__at(ring, pos + offsetof(struct switch_record, id));
		node = intlist__find(marks, id);
		if (!node)
			continue;

		mark = node->priv;
		tid = *(u32 *)ring__at(ring, pos + offsetof(struct switch_record, tid));
		if (tid != mark->tid && !intlist__findnew(mark->heirs, tid))
			return -ENOMEM;
	}
	ring_buffer_write_tail(ring->page, head);

	/*
	 * PERF_RECORD_LOST comes only with the next record, which may be too
	 * late. Any ring that got close to full before it was freed is suspect.
	 */
	return ring_buffer_read_head(ring->page) - start > RING_SIZE - 256 ? -ENOBUFS : 0;
}

static int lineage__open_sinks(struct lineage *lineage)
{
	int fd = open_dummy(/*tid=*/0, /*cpu=*/-1, DUMMY_HAS_SINKS);

	for (int i = 0; fd >= 0 && i < lineage->nr_rings; i++) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, lineage->rings[i].fd)) {
			close(fd);
			return -1;
		}
	}
	return fd;
}

/* Returns NULL, with errno set, on failure. */
struct lineage *lineage__new(void)
{
	struct perf_cpu_map *cpus = perf_cpu_map__new_online_cpus();
	int nr_cpus = perf_cpu_map__nr(cpus), error = ENOMEM;
	struct lineage *lineage = zalloc(sizeof(*lineage) + nr_cpus * sizeof(struct ring));

	if (!lineage)
		goto out_delete;

	lineage->sinks = -1;
	lineage->marks = intlist__new(NULL);
	if (!cpus || !lineage->marks)
		goto out_delete;

	for (int i = 0; i < nr_cpus; i++) {
		if (ring__open(&lineage->rings[i], perf_cpu_map__cpu(cpus, i).cpu)) {
			error = errno;
			goto out_delete;
		}
		lineage->nr_rings++;
	}
	lineage->sinks = lineage__open_sinks(lineage);
	perf_cpu_map__put(cpus);
	return lineage;

out_delete:
	perf_cpu_map__put(cpus);
	lineage__delete(lineage);
	errno = error;
	return NULL;
}

/* Its marks must be deleted first. */
void lineage__delete(struct lineage *lineage)
{
	if (!lineage)
		return;

	if (lineage->sinks >= 0)
		close(lineage->sinks);
	for (int i = 0; i < lineage->nr_rings; i++) {
		munmap(lineage->rings[i].page, page_size + RING_SIZE);
		close(lineage->rings[i].fd);
	}
	intlist__delete(lineage->marks);
	free(lineage);
}

/**
 * lineage__update - Add the tasks that have run since the last call to the heirs.
 * @lineage: The lineage.
 *
 * Return: 0, -ENOMEM, or -ENOBUFS if the call came too late to see them all.
 */
int lineage__update(struct lineage *lineage)
{
	int ret = 0;

	for (int i = 0; i < lineage->nr_rings && ret != -ENOMEM; i++)
		ret = ring__read(&lineage->rings[i], lineage->marks) ?: ret;

	return ret;
}

static int lineage_mark__add_event(struct lineage_mark *mark, int cpu, int output)
{
	int fd = open_dummy(mark->tid, cpu, DUMMY_MARK | (cpu == -1 ? DUMMY_HAS_SINKS : 0));
	struct int_node *node;
	u64 id;

	if (fd < 0)
		return -1;

	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, output))
		goto out_close;

	node = intlist__findnew(mark->lineage->marks, id);
	if (!node)
		goto out_close;

	node->priv = mark;
	mark->events[mark->nr_events].fd = fd;
	mark->events[mark->nr_events++].id = id;
	return 0;

out_close:
	close(fd);
	return -1;
}

static int lineage_mark__add_events(struct lineage_mark *mark)
{
	struct lineage *lineage = mark->lineage;

	if (lineage->sinks >= 0)
		return lineage_mark__add_event(mark, /*cpu=*/-1, lineage->sinks);

	for (int i = 0; i < lineage->nr_rings; i++) {
		if (lineage_mark__add_event(mark, lineage->rings[i].cpu, lineage->rings[i].fd))
			return -1;
	}
	return 0;
}

/**
 * lineage__mark - Put a mark on a thread.
 * @lineage: The lineage.
 * @tid: The thread.
 *
 * An heir of the mark has every inheritable event that the thread had before
 * this call. A task that has run and is no heir has none of those that the
 * thread gets after it.
 *
 * Return: the mark, or NULL with errno set.
 */
struct lineage_mark *lineage__mark(struct lineage *lineage, pid_t tid)
{
	struct lineage_mark *mark;
	int error = ENOMEM;

	mark = zalloc(sizeof(*mark) + lineage->nr_rings * sizeof(mark->events[0]));
	if (!mark)
		return NULL;

	mark->lineage = lineage;
	mark->tid = tid;
	mark->heirs = intlist__new(NULL);
	if (!mark->heirs)
		goto out_delete;

	if (lineage_mark__add_events(mark)) {
		error = errno;
		goto out_delete;
	}
	return mark;

out_delete:
	lineage_mark__delete(mark);
	errno = error;
	return NULL;
}

void lineage_mark__delete(struct lineage_mark *mark)
{
	if (!mark)
		return;

	for (int i = 0; i < mark->nr_events; i++) {
		struct intlist *marks = mark->lineage->marks;

		intlist__remove(marks, intlist__find(marks, mark->events[i].id));
		close(mark->events[i].fd);
	}
	intlist__delete(mark->heirs);
	free(mark);
}

/* The tids of the heirs, living or not, as of the last lineage__update(). */
struct intlist *lineage_mark__heirs(struct lineage_mark *mark)
{
	return mark->heirs;
}
