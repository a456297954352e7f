// SPDX-License-Identifier: GPL-2.0
/*
 * A CPU-wide event cannot be opened on an offline CPU, and stops for good when its
 * CPU goes offline. So a CPU that comes online gets copies. They stay outside the
 * evlist, whose maps and tables have been sized and written by then.
 */
#include "late-events.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <sys/ioctl.h>

#include <linux/zalloc.h>

#include "../perf-sys.h"
#include "cgroup.h"
#include "evlist.h"
#include "evsel.h"
#include "pmu.h"

static bool evsel__is_wanted_on(struct evsel *evsel, struct evlist *evlist, struct perf_cpu cpu)
{
	struct perf_cpu_map *all = evlist__core(evlist)->user_requested_cpus;

	/* An uncore PMU serves many CPUs, and the kernel moves its events. */
	if (!evsel->supported || !evsel->core.fd || evsel->core.requires_cpu ||
	    perf_pmu__kind(evsel->pmu) != PERF_PMU_KIND_PE)
		return false;

	if (perf_cpu_map__has(all, cpu))
		return perf_cpu_map__has(evsel->core.cpus, cpu);

	/* Not if the user has limited it. */
	return perf_cpu_map__equal(evsel->core.cpus, all) ||
	       perf_cpu_map__equal(evsel->core.cpus, evsel->core.pmu_cpus);
}

static int leader_fd(struct list_head *events, struct evsel *evsel)
{
	struct late_event *event;

	list_for_each_entry(event, events, node) {
		if (event->evsel == evsel__leader(evsel))
			return event->fd;
	}
	return -1;
}

static int late_event__open(struct list_head *events, struct evsel *evsel, int cpu, bool counting)
{
	struct perf_event_attr attr = evsel->core.attr;
	struct late_event *event = zalloc(sizeof(*event));
	int group_fd = leader_fd(events, evsel), err;

	if (!event)
		return -ENOMEM;

	attr.disabled = group_fd < 0;
	attr.enable_on_exec = 0;
	attr.describe = evsel->describe;
	attr.jitter = evsel->jitter;
	if (counting)
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

	event->evsel = evsel;
	event->fd = sys_perf_event_open(&attr, evsel->cgrp ? evsel->cgrp->fd : -1, cpu, group_fd,
					evsel->open_flags);
	if (event->fd < 0) {
		err = -errno;
		free(event);
		/* That is for the other kind of core of a hybrid machine. */
		return err == -ENOENT ? 0 : err;
	}
	event->enabled = !attr.disabled;
	list_add_tail(&event->node, events);

	if (evsel->filter && ioctl(event->fd, PERF_EVENT_IOC_SET_FILTER, evsel->filter))
		return -errno;
	return 0;
}

/**
 * late_events__open - Copy the CPU-wide events of an evlist to a CPU, disabled.
 * @events: An empty list, which gets them.
 * @evlist: Is open.
 * @cpu: Has come online.
 * @counting: Have each read as a struct perf_counts_values.
 *
 * Return: 0, or a negative error, after which @events is empty.
 */
int late_events__open(struct list_head *events, struct evlist *evlist, int cpu, bool counting)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		int err = evsel__is_wanted_on(evsel, evlist, (struct perf_cpu){ cpu }) ?
			  late_event__open(events, evsel, cpu, counting) : 0;

		if (err) {
			late_events__close(events);
			return err;
		}
	}
	return 0;
}

/* Enable or disable the copies, as their originals are. */
void late_events__follow(struct list_head *events, struct evlist *evlist)
{
	struct late_event *event;

	list_for_each_entry(event, events, node) {
		bool enable = evlist__enabled(evlist) && !event->evsel->disabled;

		if (enable != event->enabled && evsel__is_group_leader(event->evsel)) {
			ioctl(event->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
			      0);
			event->enabled = enable;
		}
	}
}

void late_events__close(struct list_head *events)
{
	struct late_event *event, *next;

	list_for_each_entry_safe_reverse(event, next, events, node) {
		close(event->fd);
		list_del(&event->node);
		free(event);
	}
}
