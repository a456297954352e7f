// SPDX-License-Identifier: GPL-2.0
/*
 * Open each event once for each process, with PERF_FLAG_PID_PROCESS.
 *
 * The thread map of the evlist then holds the processes. A dummy event on each,
 * the anchor, shows that perf may do this, and the others join it, so that they
 * all follow the same children.
 *
 * Only the kernel knows every event that needs a thread of its own. Once it has
 * refused one, the tool is told that the rest have opened, and all is undone.
 */
#include "process-events.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <perf/threadmap.h>

#include "../perf-sys.h"
#include "attach.h"
#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "intlist.h"
#include "namespaces.h"
#include "open-target.h"
#include "percpu-output.h"
#include "strlist.h"
#include "target.h"
#include "tool_pmu.h"

struct process_events {
	struct intlist	*anchors;	/* by pid; priv is the descriptor */
	bool		refused;
};

/* Another kernel may use the flag for something else, so it must also refuse a CPU. */
static int open_anchor(pid_t pid)
{
	const unsigned long flags = PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_PROCESS;
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_DUMMY,
		.disabled	= 1,
		.inherit	= 1,
		.exclude_kernel	= 1,
		.exclude_hv	= 1,
	};
	int fd = sys_perf_event_open(&attr, pid, /*cpu=*/0, -1, flags);

	if (fd >= 0) {
		close(fd);
		errno = EINVAL;
		return -1;
	}
	return sys_perf_event_open(&attr, pid, /*cpu=*/-1, -1, flags);
}

/* -p takes the id of any thread, and several of them may name one process. */
static bool add_process(struct process_events *events, pid_t tid)
{
	struct nsinfo *nsi = nsinfo__new(tid);
	pid_t pid = nsi ? nsinfo__tgid(nsi) : tid;
	struct int_node *node = NULL;
	int fd;

	nsinfo__put(nsi);
	if (intlist__has_entry(events->anchors, pid))
		return true;

	fd = open_anchor(pid);
	if (fd < 0) {
		pr_debug("process events: not for %d: %m\n", pid);
		return false;
	}

	node = intlist__findnew(events->anchors, pid);
	if (node)
		node->priv = (void *)(long)fd;
	else
		close(fd);
	return node;
}

static bool add_processes(struct process_events *events, struct evlist *evlist, const char *pids)
{
	struct str_node *pid;
	struct strlist *list;
	bool ok;

	if (!pids) {
		pid_t workload = perf_thread_map__pid(evlist__core(evlist)->threads, 0);

		return workload > 0 && add_process(events, workload);
	}

	list = strlist__new(pids, NULL);
	ok = list && !strlist__empty(list);
	if (ok) {
		strlist__for_each_entry(pid, list)
			ok = ok && atoi(pid->s) > 0 && add_process(events, atoi(pid->s));
	}
	strlist__delete(list);
	return ok;
}

static struct perf_thread_map *process_map(struct process_events *events)
{
	struct perf_thread_map *map;
	struct int_node *node;
	int i = 0;

	map = perf_thread_map__new_array(intlist__nr_entries(events->anchors), NULL);
	if (map) {
		intlist__for_each_entry(node, events->anchors)
			perf_thread_map__set_pid(map, i++, node->i);
	}
	return map;
}

/* An event on any CPU sees only the wakeups in its own task, and perf stat counts those. */
static bool evlist__counts_alike(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel__is_tool(evsel))
			continue;
		if (evsel->core.system_wide || !perf_cpu_map__has_any_cpu(evsel->core.cpus) ||
		    evsel__may_have_target_task(evsel))
			return false;
	}
	return true;
}

/* Returns false if the evlist is closed and as it was. */
static bool try_open(struct process_events *events, struct evlist *evlist,
		     const struct target_opener *opener, int *err)
{
	struct perf_thread_map *threads = perf_thread_map__get(evlist__core(evlist)->threads);
	struct perf_thread_map *processes;
	struct evsel *evsel;

	/* The map of a command is what perf stat -r updates, and is right as it is. */
	processes = opener->target->pid ? process_map(events) : perf_thread_map__get(threads);
	events->refused = !processes;
	if (processes) {
		evlist__use_threads(evlist, processes);
		evlist__for_each_entry(evlist, evsel)
			evsel->process_events = events;
		*err = opener->open(opener->arg);
	}

	evlist__for_each_entry(evlist, evsel) {
		evsel->process_events = NULL;
		evsel->whole_process = !events->refused;
	}

	if (events->refused) {
		evlist__close(evlist);
		evlist__use_threads(evlist, threads);
		evlist__drop_percpu_output(evlist);
	}
	perf_thread_map__put(processes);
	perf_thread_map__put(threads);
	return !events->refused;
}

/**
 * evlist__open_on_processes - Open the events on whole processes, if that is possible.
 * @evlist: The events.
 * @opener: How. Its target is -p or a command.
 * @err: Gets the result of the opener's function.
 *
 * Return: whether that has been done. If not, @evlist can be opened in another way.
 */
bool evlist__open_on_processes(struct evlist *evlist, const struct target_opener *opener,
			       int *err)
{
	struct process_events events = { .anchors = intlist__new(NULL) };
	struct int_node *node;
	bool done;

	if (!events.anchors)
		return false;

	done = (opener->rings || evlist__counts_alike(evlist)) &&
	       add_processes(&events, evlist, opener->target->pid) &&
	       (!opener->rings || evlist__use_percpu_output(evlist, opener->rings, true)) &&
	       try_open(&events, evlist, opener, err);
	if (done)
		pr_debug("process events: in use\n");

	intlist__for_each_entry(node, events.anchors)
		close((long)node->priv);
	intlist__delete(events.anchors);
	return done;
}

/* In place of the system call, while evlist__open_on_processes() is at work. */
int evsel__open_on_process(struct evsel *evsel, pid_t pid, int group_fd)
{
	struct process_events *events = evsel->process_events;
	int anchor = (long)intlist__find(events->anchors, pid)->priv, fd;
	unsigned long flags = evsel->open_flags | PERF_FLAG_PID_PROCESS;

	if (!events->refused && evsel->core.attr.inherit) {
		fd = sys_perf_event_open(&evsel->core.attr, pid, /*cpu=*/-1,
					 group_fd < 0 ? anchor : group_fd,
					 flags | (group_fd < 0 ? PERF_FLAG_FD_NO_GROUP : 0));
		if (fd >= 0 || (errno != EXDEV && errno != ENOSPC))
			return fd;
	}

	if (!events->refused)
		pr_debug("process events: not for %s\n", evsel__name(evsel));
	events->refused = true;
	return fcntl(anchor, F_DUPFD_CLOEXEC, 0);
}
