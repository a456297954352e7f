// SPDX-License-Identifier: GPL-2.0
/*
 * Give each task that appears in a recording its name and its mappings.
 *
 * The records of each round are replayed in the order of their times, to know what
 * a reader of the file will know. A task that is seen and is not known gets a debt.
 * That is paid before the round ends, with records dated just before the sample.
 *
 * They come from /proc. But it shows the task as it is now, if at all, so the ring
 * buffers are scanned once more afterwards. They tell of an exec and, with
 * perf_event_attr::describe, hold the name and the mappings that have gone.
 */
#include "describe.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "evlist.h"
#include "evsel.h"
#include "hashmap.h"
#include "machine.h"
#include "mmap.h"
#include "namespaces.h"
#include "perf_api_probe.h"
#include "record.h"
#include "ring-notes.h"
#include "sample.h"
#include "tool.h"

#define NEVER		ULLONG_MAX
#define MAX_TASKS	(1 << 20)

/* How long /proc may wait. With the kernel's help, only munmap() is a race. */
#define PATIENCE_MS		250
#define PATIENCE_ALONE_MS	20

enum fact { NAME, MAPS, NR_FACTS };

struct owed_record {
	struct list_head	node;
	bool			from_proc;
	union perf_event	*record;	/* without a trailer */
};

struct debt {
	struct list_head	node;
	enum fact		fact;
	pid_t			pid, tid;
	u64			time;		/* of the first sample that lacks it */
	bool			read;		/* /proc has been tried */
	bool			replaced;	/* by an exec, or by a new task with that id */
	bool			continues;	/* an earlier debt, unless an exec was lost */
	struct list_head	records;
};

/* The maps of a process are with its first thread. */
struct task {
	u64			since[NR_FACTS];
	struct debt		*debt[NR_FACTS];
};

struct describer {
	struct perf_tool	collector;
	struct debt		*collecting;
	struct ring_notes	notes;
	struct hashmap		tasks;
	struct list_head	debts;
	/* All of /proc has been written, and nothing has been lost since. */
	bool			all_known;
	/* There may be tasks that no record has told of. */
	bool			has_strangers;
	bool			wants[NR_FACTS], data_maps;
	/* The events have perf_event_attr::describe. */
	bool			kernel_helps;
	const struct perf_tool	*tool;
	perf_event__handler_t	process;
	struct machine		*machine;
	union perf_event	*buffer;
};

/* Can the records be scanned, and are names wanted at all? */
bool evlist__can_describe(struct evlist *evlist, const struct record_opts *opts)
{
	return (opts->synth & PERF_SYNTH_TASK) && !opts->tail_synthesize && !opts->full_auxtrace &&
	       ring_notes__can_scan(evlist) && nsinfo__is_in_root_namespace();
}

/* Will readers ask only for the tasks that have samples? */
bool evlist__can_describe_late(struct evlist *evlist, const struct record_opts *opts)
{
	const struct target *target = &opts->target;
	struct evsel *evsel;
	bool samples = false;

	if (opts->record_namespaces || opts->no_samples || opts->inherit_stat)
		return false;

	/* That is for perf inject --jit, whose mappings a late anonymous one would replace. */
	if (opts->use_clockid)
		return false;

	/* Such a kernel needs a visit to each thread anyway, and cannot name one that has gone. */
	if (target->pid && !evlist__first(evlist)->describe)
		return false;

	/* The last thread tells of the mappings, and may not have the events. */
	if (!target__has_cpu(target) &&
	    ((target->tid && !target->pid) || target->per_thread || opts->no_inherit))
		return false;

	evlist__for_each_entry(evlist, evsel) {
		/* These are about other tasks too. */
		if (strstarts(evsel__name(evsel), "sched:"))
			return false;
		samples |= !evsel__is_dummy_event(evsel);
	}
	return samples;
}

/* Before the events are opened. */
void evlist__config_describe(struct evlist *evlist)
{
	bool known = perf_can_describe();
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		const struct perf_event_attr *attr = &evsel->core.attr;

		/* The kernel cannot read the other clocks in NMI. */
		evsel->describe = known && (!attr->use_clockid ||
					    attr->clockid == CLOCK_MONOTONIC ||
					    attr->clockid == CLOCK_MONOTONIC_RAW);
	}
}

static size_t tid_hash(long tid, void *ctx __maybe_unused)
{
	return tid;
}

static bool tid_equal(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

static u64 known_since(struct describer *d, pid_t id, enum fact fact)
{
	struct task *task;

	/* The idle task has its name, and an outsider must have no mappings. */
	if (!d->wants[fact] || !id || id == -1 || (id < 0 && fact == MAPS))
		return 0;
	if (hashmap__find(&d->tasks, id, &task))
		return task->since[fact];
	return d->all_known && id > 0 ? 0 : NEVER;
}

static bool is_known(struct ring_notes *notes, const struct note *seen)
{
	struct describer *d = container_of(notes, struct describer, notes);

	return known_since(d, seen->tid, NAME) <= seen->time &&
	       known_since(d, seen->pid, MAPS) <= seen->time;
}

static struct task *task_of(struct describer *d, pid_t id)
{
	struct task *task;

	if (hashmap__find(&d->tasks, id, &task))
		return task;

	task = zalloc(sizeof(*task));
	if (!task)
		return NULL;

	task->since[NAME] = known_since(d, id, NAME);
	task->since[MAPS] = known_since(d, id, MAPS);
	if (hashmap__add(&d->tasks, id, task))
		zfree(&task);
	return task;
}

static void debt__delete(struct describer *d, struct debt *debt)
{
	struct owed_record *owed, *next;
	struct task *task;

	if (hashmap__find(&d->tasks, debt->tid, &task) && task->debt[debt->fact] == debt)
		task->debt[debt->fact] = NULL;

	list_for_each_entry_safe(owed, next, &debt->records, node) {
		free(owed->record);
		free(owed);
	}
	list_del(&debt->node);
	free(debt);
}

/* Takes over @record. */
static void debt__add(struct debt *debt, union perf_event *record, bool from_proc)
{
	struct owed_record *owed = record ? malloc(sizeof(*owed)) : NULL;

	if (!owed) {
		free(record);
		return;
	}
	*owed = (struct owed_record){ .from_proc = from_proc, .record = record };
	list_add_tail(&owed->node, &debt->records);
}

/* The reader may lack anything. Debts go on collecting. */
static void forget(struct describer *d)
{
	struct hashmap_entry *entry, *next;
	size_t bucket;

	d->all_known = false;
	d->has_strangers = true;

	hashmap__for_each_entry_safe(&d->tasks, entry, next, bucket) {
		struct task *task = entry->pvalue;

		task->since[NAME] = NEVER;
		task->since[MAPS] = NEVER;
		if (!task->debt[NAME] && !task->debt[MAPS]) {
			hashmap__delete(&d->tasks, entry->key, NULL, NULL);
			free(task);
		}
	}
}

static void need(struct describer *d, const struct note *seen, enum fact fact)
{
	pid_t id = fact == NAME ? seen->tid : seen->pid;
	struct task *task;
	struct debt *debt;

	if (known_since(d, id, fact) <= seen->time)
		return;

	task = task_of(d, id);
	if (!task)
		return;

	/* A debt from before a loss stays as it is: an exec may be among what was lost. */
	debt = task->debt[fact];
	if (!debt || debt->time < seen->time) {
		bool continues = debt && fact == MAPS && d->kernel_helps;

		if (debt && !continues)
			debt->replaced = true;

		debt = zalloc(sizeof(*debt));
		if (!debt)
			return;

		*debt = (struct debt){
			.fact = fact, .pid = seen->pid, .tid = id, .continues = continues,
		};
		INIT_LIST_HEAD(&debt->records);
		list_add_tail(&debt->node, &d->debts);
		task->debt[fact] = debt;
	}
	debt->time = seen->time;
	task->since[fact] = seen->time;
}

/* From @time on, @fact of the task is another one, and is @known or not. */
static void replace(struct describer *d, pid_t id, enum fact fact, u64 time, bool known)
{
	struct task *task = task_of(d, id);

	if (!task)
		return;

	if (task->debt[fact] && task->debt[fact]->time <= time) {
		task->debt[fact]->replaced = true;
		task->debt[fact] = NULL;
	}
	if (!task->debt[fact])
		task->since[fact] = known ? time : NEVER;
}

static struct debt *debt_of(struct describer *d, pid_t id, enum fact fact)
{
	struct task *task;

	return hashmap__find(&d->tasks, id, &task) ? task->debt[fact] : NULL;
}

/* Takes over the record of @note. */
static void replay_record(struct describer *d, struct note *note)
{
	union perf_event *record = note->record;
	struct debt *debt = NULL;
	struct task *task;

	if (record->header.type == PERF_RECORD_FORK) {
		struct perf_record_fork *fork = &record->fork;
		/* A parent outside the pid namespace passes nothing on. */
		bool heir = (pid_t)fork->ppid > 0;

		replace(d, fork->tid, NAME, note->time,
			heir && known_since(d, fork->ptid, NAME) <= note->time);
		if (fork->pid != fork->ppid)
			replace(d, fork->pid, MAPS, note->time,
				heir && known_since(d, fork->ppid, MAPS) <= note->time);
	} else if (record->header.type != PERF_RECORD_COMM) {
		debt = debt_of(d, record->mmap.pid, MAPS);
	} else if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		replace(d, record->comm.tid, NAME, note->time, true);
		replace(d, record->comm.pid, MAPS, note->time, true);
	} else {
		/* The first name after a sample is nearer to it than the one in /proc. */
		debt = debt_of(d, record->comm.tid, NAME);
		replace(d, record->comm.tid, NAME, note->time, true);
		if (debt && !debt->replaced)
			debt = NULL;

		/* This may be the kernel's sign that an exec has not found room. */
		task = d->notes.crowded ? task_of(d, record->comm.pid) : NULL;
		if (task)
			task->since[MAPS] = NEVER;
	}

	if (debt)
		debt__add(debt, record, /*from_proc=*/false);
	else
		free(record);
}

static void replay(struct describer *d)
{
	ring_notes__scan_all(&d->notes);

	for (size_t i = 0; i < d->notes.nr; i++) {
		struct note *note = &d->notes.notes[i];

		if (note->kind == NOTE_RECORD) {
			replay_record(d, note);
		} else if (note->kind == NOTE_LOSS) {
			forget(d);
		} else {
			need(d, note, NAME);
			need(d, note, MAPS);
			/* Reports by process take its name from the first thread. */
			note->tid = note->pid;
			need(d, note, NAME);
		}
	}
	d->notes.nr = 0;
}

static int collect(const struct perf_tool *tool, union perf_event *record,
		   struct perf_sample *sample __maybe_unused, struct machine *machine)
{
	struct describer *d = container_of(tool, struct describer, collector);
	union perf_event *copy = memdup(record, record->header.size);

	if (copy)
		copy->header.size -= machine->id_hdr_size;
	debt__add(d->collecting, copy, /*from_proc=*/true);
	return 0;
}

/* It may fail, as the task may be gone. */
static void debt__read(struct describer *d, struct debt *debt)
{
	union perf_event *record = d->buffer;

	debt->read = true;
	d->collecting = debt;

	if (debt->replaced)
		return;

	if (debt->fact == MAPS) {
		perf_event__synthesize_mmap_events(&d->collector, record, debt->pid, debt->pid,
						   collect, d->machine, d->data_maps);
	} else if ((u32)debt->tid != PERF_PID_OUTSIDE) {
		perf_event__synthesize_comm(&d->collector, record, debt->tid, collect, d->machine);
	} else {
		record->comm = (struct perf_record_comm){
			.header.type = PERF_RECORD_COMM,
			.header.size = sizeof(record->comm) + d->machine->id_hdr_size,
			.pid = debt->tid,
			.tid = debt->tid,
			.comm = "[outside]",
		};
		collect(&d->collector, record, NULL, d->machine);
	}
}

/* Write those records of @from that are @from_proc, or the others, for @debt. */
static int debt__write(struct describer *d, struct debt *debt, struct debt *from, bool from_proc)
{
	struct perf_sample ids = { .pid = debt->pid, .tid = debt->tid, .time = debt->time - 1 };
	u64 type = evlist__first(d->notes.evlist)->core.attr.sample_type;
	union perf_event *record = d->buffer;
	struct owed_record *owed;

	list_for_each_entry(owed, &from->records, node) {
		size_t size = owed->record->header.size;

		if (owed->from_proc != from_proc)
			continue;

		memcpy(record, owed->record, size);
		record->header.size += perf_event__synthesize_id_sample((void *)record + size, type,
									&ids);
		if (perf_tool__process_synth_event(d->tool, record, d->machine, d->process))
			return -1;
	}
	return 0;
}

/* The next debt that may be for the same mappings as @debt, or NULL. */
static struct debt *debt__sequel(struct describer *d, struct debt *debt)
{
	struct debt *later = debt;

	if (debt->fact != MAPS || debt->replaced || debt_of(d, debt->pid, MAPS) == debt)
		return NULL;

	list_for_each_entry_continue(later, &d->debts, node) {
		if (later->fact == MAPS && later->pid == debt->pid)
			return later->continues ? later : NULL;
	}
	return NULL;
}

/* A record replaces those before it, so the surest come last. */
static int debt__pay(struct describer *d, struct debt *debt)
{
	struct debt *later, *last = debt;

	while ((later = debt__sequel(d, last)))
		last = later;

	if (!last->replaced && debt__write(d, debt, debt, /*from_proc=*/true))
		return -1;

	for (later = debt__sequel(d, debt); later; later = debt__sequel(d, later)) {
		if (debt__write(d, debt, later, /*from_proc=*/false))
			return -1;
	}
	return debt__write(d, debt, debt, /*from_proc=*/false);
}

/**
 * describer__new - Watch the ring buffers of a recording.
 * @evlist: Its events, which are mapped and fit for evlist__can_describe().
 * @opts: Its options.
 * @late: No task has been described in advance.
 * @tool: For @process.
 * @process: Writes a record to the file.
 * @machine: The host.
 *
 * Return: NULL if there is no memory.
 */
struct describer *describer__new(struct evlist *evlist, const struct record_opts *opts, bool late,
				 const struct perf_tool *tool, perf_event__handler_t process,
				 struct machine *machine)
{
	struct describer *d = malloc(sizeof(*d));

	if (!d)
		return NULL;

	*d = (struct describer){
		.notes.is_known	= is_known,
		.debts		= LIST_HEAD_INIT(d->debts),
		.all_known	= !late,
		.has_strangers	= late && !target__none(&opts->target),
		.wants		= { [NAME] = true, [MAPS] = opts->synth & PERF_SYNTH_MMAP },
		.data_maps	= opts->record_data_mmap,
		.kernel_helps	= evlist__first(evlist)->describe,
		.tool		= tool,
		.process	= process,
		.machine	= machine,
		.buffer		= malloc(PERF_SAMPLE_MAX_SIZE),
	};
	hashmap__init(&d->tasks, tid_hash, tid_equal, NULL);

	if (ring_notes__init(&d->notes, evlist) || !d->buffer) {
		describer__delete(d);
		return NULL;
	}
	return d;
}

static void forget_debts(struct describer *d)
{
	while (!list_empty(&d->debts))
		debt__delete(d, list_first_entry(&d->debts, struct debt, node));
	forget(d);
}

void describer__delete(struct describer *d)
{
	if (!d)
		return;

	forget_debts(d);
	hashmap__clear(&d->tasks);
	ring_notes__exit(&d->notes);
	free(d->buffer);
	free(d);
}

void describer__begin_round(struct describer *d)
{
	if (d)
		ring_notes__begin_round(&d->notes);
}

/* Watch @map too, which is not of the evlist. Returns 0, or -1 if there is no memory. */
int describer__add_ring(struct describer *d, struct mmap *map)
{
	if (!d)
		return 0;

	/* Nothing has told of what tasks have done on its CPU so far. */
	forget(d);
	return ring_notes__add_ring(&d->notes, &map->core) < 0 ? -1 : 0;
}

/* A part of @map is about to be consumed. */
void describer__scan(struct describer *d, struct mmap *map)
{
	if (d)
		ring_notes__scan(&d->notes, ring_notes__index(&d->notes, map));
}

/* Write what the samples so far need. Call it before PERF_RECORD_FINISHED_ROUND. */
int describer__end_round(struct describer *d)
{
	struct debt *debt, *next;
	int err = 0;

	if (!d)
		return 0;

	replay(d);
	if (!list_empty(&d->debts)) {
		list_for_each_entry(debt, &d->debts, node)
			debt__read(d, debt);
		replay(d);
	}

	/* The samples of the new debts are still in the ring buffers. */
	list_for_each_entry_safe(debt, next, &d->debts, node) {
		if (debt->read) {
			err = err ?: debt__pay(d, debt);
			debt__delete(d, debt);
		}
	}

	/* What has been learnt while a ring buffer was full may be only a part. */
	if (d->notes.crowded || hashmap__size(&d->tasks) > MAX_TASKS)
		forget(d);
	return err;
}

/* Events have been disabled, so tasks may change unseen. */
int describer__pause(struct describer *d)
{
	int err;

	describer__begin_round(d);
	err = describer__end_round(d);
	if (d)
		forget(d);
	return err;
}

/* Have the kernel tell of each task again. The events must be enabled. */
void describer__renew(struct describer *d)
{
	struct evsel *evsel;

	if (!d)
		return;

	evlist__for_each_entry(d->notes.evlist, evsel) {
		if (evsel->describe && evsel->core.attr.comm && !evsel->disabled)
			evsel__enable(evsel);
	}
}

/* The records from here on go to a file that has none. */
void describer__new_file(struct describer *d)
{
	if (!d)
		return;

	forget_debts(d);
	ring_notes__rewind(&d->notes);
}

/* How long the ring buffers may go unread, for poll(). */
int describer__timeout(struct describer *d)
{
	if (!d || !d->has_strangers)
		return -1;

	return d->kernel_helps ? PATIENCE_MS : PATIENCE_ALONE_MS;
}
