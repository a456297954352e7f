// SPDX-License-Identifier: GPL-2.0
/*
 * Let perf stat count on CPUs that come online while it runs.
 *
 * The main thread may be in wait4(), so another opens the events. Their counts are
 * added to those of the same CPU or, for a new one, to those of the first.
 */
#include "late-counts.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/eventfd.h>

#include <internal/lib.h>
#include <linux/zalloc.h>
#include <perf/cpumap.h>

#include "cpu-watch.h"
#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "late-events.h"
#include "mutex.h"

struct late_cpu {
	struct list_head		node;
	struct perf_cpu			cpu;
	struct list_head		events;
	/* For each evsel, the counts of the times that the CPU was online before */
	struct perf_counts_values	earlier[];
};

struct late_counts {
	struct evlist		*evlist;
	bool			new_cpus, one_sum;
	int			watch, stop;
	pthread_t		thread;
	struct mutex		lock;
	struct list_head	cpus GUARDED_BY(lock);
};

static void add_values(struct perf_counts_values *sum, const struct perf_counts_values *more)
{
	sum->val += more->val;
	sum->ena += more->ena;
	sum->run += more->run;
}

static void add_reading(struct perf_counts_values *sum, struct late_event *event)
{
	struct perf_counts_values now;

	if (readn(event->fd, &now, 3 * sizeof(u64)) > 0)
		add_values(sum, &now);
}

static struct late_cpu *late_counts__findnew(struct late_counts *late, struct perf_cpu cpu)
	EXCLUSIVE_LOCKS_REQUIRED(late->lock)
{
	struct late_cpu *entry;

	list_for_each_entry(entry, &late->cpus, node) {
		if (entry->cpu.cpu == cpu.cpu)
			return entry;
	}

	entry = zalloc(sizeof(*entry) + evlist__nr_entries(late->evlist) * sizeof(*entry->earlier));
	if (entry) {
		entry->cpu = cpu;
		INIT_LIST_HEAD(&entry->events);
		list_add(&entry->node, &late->cpus);
	}
	return entry;
}

static void late_counts__arrive(struct late_counts *late, struct perf_cpu cpu)
	EXCLUSIVE_LOCKS_REQUIRED(late->lock)
{
	struct late_event *event;
	struct late_cpu *entry;
	int err = -ENOMEM;

	if (!perf_cpu_map__has(evlist__core(late->evlist)->user_requested_cpus, cpu)) {
		if (!late->new_cpus)
			return;
		if (!late->one_sum) {
			pr_warning("CPU %d has come online. It has no row, and is not counted.\n",
				   cpu.cpu);
			return;
		}
	}

	entry = late_counts__findnew(late, cpu);
	if (entry) {
		list_for_each_entry(event, &entry->events, node)
			add_reading(&entry->earlier[event->evsel->core.idx], event);
		late_events__close(&entry->events);

		err = late_events__open(&entry->events, late->evlist, cpu.cpu, /*counting=*/true);
		late_events__follow(&entry->events, late->evlist);
	}

	/* It may have gone again. */
	if (err && err != -ENODEV)
		pr_warning("CPU %d has come online, and is not counted: %s\n", cpu.cpu,
			   strerror(-err));
}

static void *late_counts__watch(void *arg)
{
	struct late_counts *late = arg;
	struct pollfd fds[] = { { late->watch, POLLIN, 0 }, { late->stop, POLLIN, 0 } };
	int cpu;

	while (poll(fds, ARRAY_SIZE(fds), -1) > 0 && !fds[1].revents) {
		mutex_lock(&late->lock);
		while ((cpu = cpu_watch__next(late->watch)) >= 0)
			late_counts__arrive(late, (struct perf_cpu){ cpu });
		mutex_unlock(&late->lock);
	}
	return NULL;
}

/* The CPU map is older than this run of perf stat -r. */
static void late_counts__catch_up(struct late_counts *late)
{
	struct perf_cpu_map *online = perf_cpu_map__new_online_cpus();
	struct perf_cpu cpu;
	unsigned int idx;

	mutex_lock(&late->lock);
	perf_cpu_map__for_each_cpu_skip_any(cpu, idx, online) {
		if (!perf_cpu_map__has(evlist__core(late->evlist)->user_requested_cpus, cpu))
			late_counts__arrive(late, cpu);
	}
	mutex_unlock(&late->lock);
	perf_cpu_map__put(online);
}

static void late_counts__free(struct late_counts *late)
	NO_THREAD_SAFETY_ANALYSIS
{
	struct late_cpu *entry, *next;

	list_for_each_entry_safe(entry, next, &late->cpus, node) {
		late_events__close(&entry->events);
		free(entry);
	}
	close(late->watch);
	close(late->stop);
	mutex_destroy(&late->lock);
	free(late);
}

/**
 * late_counts__new - Start to watch for CPUs.
 * @evlist: CPU-wide events, which are open.
 * @new_cpus: All CPUs are wanted, not only those in its map.
 * @one_sum: The counts of all CPUs will be added up.
 *
 * Return: NULL if that is not possible.
 */
struct late_counts *late_counts__new(struct evlist *evlist, bool new_cpus, bool one_sum)
{
	struct late_counts *late = malloc(sizeof(*late));
	sigset_t all, mask;
	bool started;

	if (!late)
		return NULL;

	*late = (struct late_counts){
		.evlist		= evlist,
		.new_cpus	= new_cpus,
		.one_sum	= one_sum,
		.watch		= cpu_watch__open(),
		.stop		= eventfd(0, EFD_CLOEXEC),
		.cpus		= LIST_HEAD_INIT(late->cpus),
	};
	mutex_init(&late->lock);

	late_counts__catch_up(late);

	/* Signals are for the main thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	started = late->watch >= 0 && late->stop >= 0 &&
		  !pthread_create(&late->thread, NULL, late_counts__watch, late);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);

	if (started)
		return late;

	late_counts__free(late);
	return NULL;
}

/* The events of the evlist have been enabled or disabled. */
void late_counts__follow(struct late_counts *late)
{
	struct late_cpu *entry;

	if (!late)
		return;

	mutex_lock(&late->lock);
	list_for_each_entry(entry, &late->cpus, node)
		late_events__follow(&entry->events, late->evlist);
	mutex_unlock(&late->lock);
}

/* @count has just been read from @evsel. Add what its copies have. */
void late_counts__add(struct late_counts *late, struct evsel *evsel, int cpu_map_idx,
		      struct perf_counts_values *count)
{
	struct late_event *event;
	struct late_cpu *entry;

	if (!late)
		return;

	mutex_lock(&late->lock);
	list_for_each_entry(entry, &late->cpus, node) {
		if (max(perf_cpu_map__idx(evsel->core.cpus, entry->cpu), 0) != cpu_map_idx)
			continue;

		add_values(count, &entry->earlier[evsel->core.idx]);
		list_for_each_entry(event, &entry->events, node) {
			if (event->evsel == evsel)
				add_reading(count, event);
		}
	}
	mutex_unlock(&late->lock);
}

void late_counts__delete(struct late_counts *late)
{
	if (!late)
		return;

	eventfd_write(late->stop, 1);
	pthread_join(late->thread, NULL);
	late_counts__free(late);
}
