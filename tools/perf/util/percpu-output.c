// SPDX-License-Identifier: GPL-2.0
/*
 * Record into a ring buffer for each CPU without opening each event on each CPU.
 *
 * An event with perf_event_attr::percpu_output follows its thread to any CPU,
 * and writes to the ring buffer of that CPU's sink. The sinks are dummy events
 * on perf itself. They are not in the evlist, and the bit is not in the
 * attributes of the evsels, so neither shows in the file.
 *
 * The CPU map of the evlist stays as it is, and describes the ring buffers. That
 * of each evsel shrinks to the first of those CPUs, which stands for all: code
 * that walks the CPUs of the evlist then meets each descriptor once.
 */
#include "percpu-output.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <internal/lib.h>
#include <internal/mmap.h>
#include <internal/xyarray.h>
#include <linux/zalloc.h>
#include <perf/cpumap.h>
#include <perf/threadmap.h>

#include "../perf-sys.h"
#include "cpumap.h"
#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "pmu.h"
#include "pmus.h"
#include "record.h"
#include "rlimit.h"
#include "target.h"
#include "tp_pmu.h"

/* Sinks that events share cannot be added to. So many may each have their own. */
#define MAX_UNSHARED 16

struct percpu_output {
	int nr_sinks;
	int sinks[];	/* room for each CPU, forward and backward */
};

/*
 * Open a sink for @cpu or, for -1, an event that takes sinks and writes nothing.
 * Either is compatible with events that have the attributes @like.
 */
static int open_dummy(const struct perf_event_attr *like, int cpu)
{
	enum rlimit_action raised = NO_CHANGE;
	struct perf_event_attr attr = {
		.size		  = sizeof(attr),
		.type		  = PERF_TYPE_SOFTWARE,
		.config		  = PERF_COUNT_SW_DUMMY,
		.disabled	  = 1,
		.exclude_kernel	  = 1,
		.exclude_hv	  = 1,
		.percpu_output	  = cpu == -1,
		.watermark	  = like->watermark,
		.wakeup_watermark = like->wakeup_watermark,
		.write_backward	  = like->write_backward,
		.use_clockid	  = like->use_clockid,
		.stack_delta	  = like->stack_delta,
		.clockid	  = like->clockid,
	};
	int fd;

	do {
		fd = sys_perf_event_open(&attr, /*pid=*/0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	} while (fd < 0 && errno == EMFILE && rlimit__increase_nofile(&raised));

	return fd;
}

/* Go as far as adding a sink: another kernel may use the bit for something else. */
static bool kernel_has_percpu_output(const struct perf_event_attr *like, struct perf_cpu cpu)
{
	int source = open_dummy(like, -1), sink;
	bool works = false;
	void *page;

	if (source < 0)
		return false;

	sink = open_dummy(like, cpu.cpu);
	if (sink >= 0) {
		page = mmap(NULL, page_size, PROT_READ, MAP_SHARED, sink, 0);
		if (page != MAP_FAILED) {
			works = !ioctl(source, PERF_EVENT_IOC_SET_OUTPUT, sink);
			munmap(page, page_size);
		}
		close(sink);
	}
	close(source);
	return works;
}

/* These fire in one task and are delivered to the events of another that are bound to a CPU. */
bool evsel__may_have_target_task(struct evsel *evsel)
{
	static const char * const names[] = {
		"sched_waking", "sched_wakeup", "sched_wakeup_new",
		"sched_stat_wait", "sched_stat_sleep", "sched_stat_iowait", "sched_stat_blocked",
	};

	if (evsel->core.attr.type != PERF_TYPE_TRACEPOINT)
		return false;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		int known = tp_pmu__id("sched", names[i]);

		/* Each kernel has the first, so without it there is no telling. */
		if (known < 0 ? i == 0 : evsel->core.attr.config == (u64)known)
			return true;
	}
	return false;
}

static bool pmu_follows_task(struct evsel *evsel)
{
	switch (evsel->core.attr.type) {
	case PERF_TYPE_SOFTWARE:
		return !evsel__is_bpf_output(evsel);
	case PERF_TYPE_TRACEPOINT:
		return !evsel__may_have_target_task(evsel);
	case PERF_TYPE_BREAKPOINT:
		return true;
	case PERF_TYPE_HARDWARE:
	case PERF_TYPE_HW_CACHE:
	case PERF_TYPE_RAW:
		break;
	default:
		if (!evsel->pmu || !evsel->pmu->is_core)
			return false;
	}
	return perf_pmus__num_core_pmus() <= 1;
}

/* The core PMUs of a hybrid system each have a part of the CPUs. */
static bool evsel__has_all_of(struct evsel *evsel, struct perf_cpu_map *cpus, bool process)
{
	struct perf_cpu_map *own;
	bool all;

	if (!process || !evsel->pmu || !evsel->pmu->is_core || perf_pmus__num_core_pmus() <= 1)
		return perf_cpu_map__equal(evsel->core.cpus, cpus);

	own = perf_cpu_map__intersect(evsel->pmu->cpus, cpus);
	all = perf_cpu_map__equal(evsel->core.cpus, own);
	perf_cpu_map__put(own);
	return all;
}

/* Would one event give the profile that an event for each of @cpus gives? */
static bool evsel__can_follow_task(struct evsel *evsel, struct perf_cpu_map *cpus,
				   const struct record_opts *opts, bool process)
{
	const struct perf_event_attr *attr = &evsel->core.attr;

	if (evsel->core.system_wide || evsel->core.requires_cpu || evsel->cgrp ||
	    !evsel__has_all_of(evsel, cpus, process))
		return false;

	if (evsel__is_aux_event(evsel) || attr->aux_output || attr->aux_action ||
	    attr->aux_sample_size || !list_empty(&evsel->bpf_filters))
		return false;

	/* The kernel keeps a process event for each CPU, and refuses what does not fit. */
	if (process)
		return !attr->inherit_stat && !(attr->sample_type & PERF_SAMPLE_READ);

	/* A busy PMU on one CPU would stop the event on all of them. */
	if (attr->pinned)
		return false;

	/*
	 * Readers subtract successive counts, so they must be able to restore the
	 * order of samples from different ring buffers.
	 */
	if ((attr->sample_type & PERF_SAMPLE_READ) &&
	    (attr->write_backward || opts->mmap_flush > 1 ||
	     !(attr->sample_type & PERF_SAMPLE_TIME)))
		return false;

	return pmu_follows_task(evsel);
}

/**
 * evlist__use_percpu_output - Have the events opened once for all CPUs, if possible.
 * @evlist: The events, configured and not yet open.
 * @opts: What they were configured with.
 * @process: They will be opened on whole processes.
 *
 * Return: false if @evlist is unchanged.
 */
bool evlist__use_percpu_output(struct evlist *evlist, struct record_opts *opts, bool process)
{
	/* Where the target can run. The events, even all together, may cover less. */
	struct perf_cpu_map *cpus = evlist__core(evlist)->user_requested_cpus;
	struct perf_cpu_map *first;
	struct percpu_output *output;
	struct evsel *evsel;

	if (target__has_cpu(&opts->target) || perf_cpu_map__has_any_cpu_or_is_empty(cpus))
		return false;

	/* AUX area decoders and perf inject --guest-data take the CPU from the id. */
	if (opts->full_auxtrace || opts->sample_identifier)
		return false;

	evlist__for_each_entry(evlist, evsel) {
		if (!evsel__can_follow_task(evsel, cpus, opts, process)) {
			pr_debug("percpu output: not for %s\n", evsel__name(evsel));
			return false;
		}
	}

	if (!process && !kernel_has_percpu_output(&evlist__first(evlist)->core.attr,
						  perf_cpu_map__cpu(cpus, 0))) {
		pr_debug("percpu output: not in this kernel\n");
		return false;
	}

	output = zalloc(sizeof(*output) + 2 * perf_cpu_map__nr(cpus) * sizeof(output->sinks[0]));
	first = perf_cpu_map__new_int(perf_cpu_map__cpu(cpus, 0).cpu);
	if (output && first) {
		evlist__for_each_entry(evlist, evsel) {
			evsel->output_cpus = evsel->core.cpus;
			evsel->core.cpus = perf_cpu_map__get(first);
			evsel->percpu_output = true;
		}
		evlist__set_percpu_output(evlist, output);
	} else {
		zfree(&output);
	}
	perf_cpu_map__put(first);
	return output;
}

/* Undo that, while the events are closed. */
void evlist__drop_percpu_output(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (!evsel->percpu_output)
			continue;

		perf_cpu_map__put(evsel->core.cpus);
		evsel->core.cpus = evsel->output_cpus;
		evsel->output_cpus = NULL;
		evsel->percpu_output = false;
	}
	percpu_output__delete(RC_CHK_ACCESS(evlist)->percpu_output);
	evlist__set_percpu_output(evlist, NULL);
}

void percpu_output__delete(struct percpu_output *output)
{
	for (int i = 0; output && i < output->nr_sinks; i++)
		close(output->sinks[i]);
	free(output);
}

/* Map a ring buffer that suits @evsel for each CPU, and make them the sinks of @holder. */
static int map_sinks(struct percpu_output *output, struct evlist *evlist, struct evsel *evsel,
		     struct perf_evlist_mmap_ops *ops, struct perf_mmap_param *mp, int holder)
{
	struct perf_evlist *core = evlist__core(evlist);
	struct perf_event_attr like = evsel->core.attr;
	bool backward = like.write_backward;
	struct evsel *other;

	/* The event that maps a ring buffer decides whether it takes such stacks. */
	evlist__for_each_entry(evlist, other)
		like.stack_delta |= other->core.attr.stack_delta && !backward;

	mp->prot = backward ? PROT_READ : PROT_READ | PROT_WRITE;

	for (int idx = 0; idx < core->nr_mmaps; idx++) {
		struct perf_cpu cpu = perf_cpu_map__cpu(core->all_cpus, idx);
		struct perf_mmap *map = ops->get(core, backward, idx);
		int fd = map ? open_dummy(&like, cpu.cpu) : -1;

		if (fd < 0)
			return -1;
		output->sinks[output->nr_sinks++] = fd;

		/* With one reference left, perf_mmap__consume() would unmap it. */
		refcount_set(&map->refcnt, 2);
		ops->idx(core, &evsel->core, mp, idx);
		if (ops->mmap(map, mp, fd, cpu) < 0 || ioctl(holder, PERF_EVENT_IOC_SET_OUTPUT, fd))
			return -1;

		/* A sink does not hang up, so it must not keep the session going. */
		if (perf_evlist__add_pollfd(core, fd, map, backward ? 0 : POLLIN,
					    fdarray_flag__nonfilterable) < 0)
			return -1;
	}
	return 0;
}

/* Returns a sink for @cpu that the events of @evlist can write to, or -1. */
int percpu_output__open_sink(struct evlist *evlist, struct perf_cpu cpu)
{
	return open_dummy(&evlist__first(evlist)->core.attr, cpu.cpu);
}

/* Add the mapped @sink to each event. Returns 0, or a negative error. */
int percpu_output__add_sink(struct evlist *evlist, int sink)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		for (int thread = 0; thread < xyarray__max_y(evsel->core.fd); thread++) {
			int fd = *(int *)xyarray__entry(evsel->core.fd, 0, thread);

			if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, sink))
				return -errno;
		}
	}
	return 0;
}

/* Give @fd of @evsel the sinks of @holder, which are the last that have been mapped. */
static int set_sinks(struct evlist *evlist, struct evsel *evsel, int fd, int holder)
{
	struct percpu_output *output = RC_CHK_ACCESS(evlist)->percpu_output;
	int nr = evlist__core(evlist)->nr_mmaps;

	/* Only if a CPU may still come. */
	if (nr >= cpu__max_cpu().cpu || xyarray__max_y(evsel->core.fd) > MAX_UNSHARED)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, holder);

	for (int i = output->nr_sinks - nr; i < output->nr_sinks; i++) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, output->sinks[i]))
			return -1;
	}
	return 0;
}

/* Give each descriptor of @evsel the sinks of @holder, and wait for it to hang up. */
static int share_sinks(struct evlist *evlist, struct evsel *evsel, int holder)
{
	struct perf_evlist *core = evlist__core(evlist);
	bool has_ids = evsel->core.attr.read_format & PERF_FORMAT_ID;
	int nr_threads = xyarray__max_y(evsel->core.fd);

	if (has_ids && perf_evsel__alloc_id(&evsel->core, /*ncpus=*/1, nr_threads))
		return -1;

	for (int thread = 0; thread < nr_threads; thread++) {
		int fd = *(int *)xyarray__entry(evsel->core.fd, 0, thread);
		struct perf_sample_id *sid;

		if (set_sinks(evlist, evsel, fd, holder) ||
		    perf_evlist__add_pollfd(core, fd, /*ptr=*/NULL, 0, fdarray_flag__default) < 0)
			return -1;

		if (!has_ids)
			continue;

		if (perf_evlist__id_add_fd(core, &evsel->core, 0, thread, fd) < 0)
			return -1;

		sid = xyarray__entry(evsel->core.sample_id, 0, thread);
		sid->cpu.cpu = -1;
		sid->tid = perf_thread_map__pid(evsel->core.threads, thread);
	}
	return 0;
}

/*
 * The sinks are collected in an event of no other use, so that an event that is
 * already enabled gets all at once and counts no record as lost.
 */
static int mmap_direction(struct percpu_output *output, struct evlist *evlist,
			  struct perf_evlist_mmap_ops *ops, struct perf_mmap_param *mp,
			  bool backward)
{
	int holder = -1, err = 0, saved_errno;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel->core.attr.write_backward != backward)
			continue;

		if (holder < 0) {
			holder = open_dummy(&evsel->core.attr, -1);
			if (holder < 0)
				return -1;
			err = map_sinks(output, evlist, evsel, ops, mp, holder);
		}
		err = err ?: share_sinks(evlist, evsel, holder);
		if (err)
			break;
	}

	saved_errno = errno;
	if (holder >= 0)
		close(holder);
	errno = saved_errno;
	return err;
}

/* In place of perf_evlist__mmap_ops(). Returns 0, or -1 with errno set. */
int percpu_output__mmap(struct percpu_output *output, struct evlist *evlist,
			struct perf_evlist_mmap_ops *ops, struct perf_mmap_param *mp)
{
	struct perf_evlist *core = evlist__core(evlist);

	pr_debug("percpu output: in use\n");

	mp->mask = core->mmap_len - page_size - 1;
	core->nr_mmaps = perf_cpu_map__nr(core->all_cpus);

	return mmap_direction(output, evlist, ops, mp, /*backward=*/false) ?:
	       mmap_direction(output, evlist, ops, mp, /*backward=*/true);
}
