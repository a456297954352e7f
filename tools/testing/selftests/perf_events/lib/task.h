/* SPDX-License-Identifier: GPL-2.0 */
/* Processes and threads for events to watch. */
#ifndef PERF_EVENTS_TASK_H
#define PERF_EVENTS_TASK_H

#include "test.h"

typedef void *(*workload_fn)(void *arg);

void *do_nothing(void *arg);
void *sleep_forever(void *arg);

/* Zeroed memory that is shared with the processes forked afterwards. */
void *shared_alloc(size_t size);

/* Like fork(), but cannot fail, and the child does not outlive the calling thread. */
pid_t fork_child(void);
/* Run @fn in such a child, which then exits with status 0. */
pid_t start_process(workload_fn fn, void *arg);
/* Wait for @pid. Returns whether it exited with status 0. */
bool reap(pid_t pid);
/* Start and reap. The child must succeed. */
void run_process(workload_fn fn, void *arg);
/* Kill and reap @pid, if it is positive. */
void kill_process(pid_t pid);

/*
 * Start a process that runs @fn once resume() is called. Until then it is off
 * the CPU, so all events opened on it start at the same instant of its time.
 */
pid_t start_stopped(workload_fn fn, void *arg);
/* Wait until child @pid has stopped itself with SIGSTOP, and is off the CPU. */
void wait_stopped(pid_t pid);
void resume(pid_t pid);
/* resume() and reap(). */
bool run_to_exit(pid_t pid);

/* Both join_thread() and run_thread() return what @fn returned. */
pthread_t start_thread(workload_fn fn, void *arg);
void *join_thread(pthread_t thread);
void *run_thread(workload_fn fn, void *arg);
/* Add @nr threads with small stacks that sleep for good. Returns once all have run. */
void start_idle_threads(long nr);

/* The state in /proc/PID/stat, such as 'S' or 'Z', or 0 if there is no such task. */
char task_state(pid_t pid);
/* Give up root for good. The process stays dumpable, and still dies with its parent. */
void become_user(uid_t uid);

#endif /* PERF_EVENTS_TASK_H */
