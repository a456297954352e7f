/* SPDX-License-Identifier: GPL-2.0 */
/* Events on a whole process, and a process for them that does as it is told. */
#ifndef PERF_EVENTS_PROCESS_H
#define PERF_EVENTS_PROCESS_H

#include "percpu_output.h"
#include "task.h"

bool has_process_events(void);
/* Like require_percpu_output(). */
void require_process_events(int cpus[2]);

/* Returns -1 and sets errno. */
int process_try_open(struct perf_event_attr attr, pid_t pid, int group, unsigned long flags);
/* Returns 0 or an error number, and closes the event. */
int process_open_error(struct perf_event_attr attr, pid_t pid, int group, unsigned long flags);

static inline int process_open(struct perf_event_attr attr, pid_t pid)
{
	return must(process_try_open(attr, pid, -1, 0));
}

/* A child process with some threads, each of which waits for a function to run. */
struct puppet {
	pid_t pid;
	struct puppet_thread *threads;
};

struct puppet puppet_start(int nr_threads);
pid_t puppet_tid(struct puppet puppet, int thread);
/* Have a thread call @fn. Thread 0 is the first of the process. */
void puppet_post(struct puppet puppet, int thread, workload_fn fn, long arg);
/* The same, and wait until @fn has returned. */
long puppet_run(struct puppet puppet, int thread, workload_fn fn, long arg);

/* A workload_fn that calls mark(). */
void *do_marks(void *times);

#endif /* PERF_EVENTS_PROCESS_H */
