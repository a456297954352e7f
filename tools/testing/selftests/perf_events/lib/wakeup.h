/* SPDX-License-Identifier: GPL-2.0 */
/* A task that is woken an exact number of times. */
#ifndef PERF_EVENTS_WAKEUP_H
#define PERF_EVENTS_WAKEUP_H

#include "event.h"

#define WAKEUPS		100
#define WAKING		"sched/sched_waking"
#define STAT_SLEEP	"sched/sched_stat_sleep"
#define SCHEDSTATS	"/proc/sys/kernel/sched_schedstats"

struct sleeper {
	pid_t pid;
	uid_t uid;
	int waker_cpu;
	int poke_fd, syscall_fd;
	unsigned long pokes, wakeups;
};

/* Skip the test unless wakeups can be traced. Moves to @cpus[0], the CPU of the waker. */
void require_wakeups(int cpus[2]);

/* Start a process of @uid on @cpu, and return once it is asleep. The caller is its waker. */
struct sleeper *sleeper_start(int cpu, uid_t uid);
void sleeper_poke(struct sleeper *sleeper);
/* Wait until the sleeper has taken the last poke and is asleep again. */
void sleeper_settle(struct sleeper *sleeper);
void sleeper_wake(struct sleeper *sleeper, int times);
/* How many of WAKEUPS more wakeups @fd counts. */
int64_t wakeups_counted(struct sleeper *sleeper, int fd);

/* Leave out what interrupts wake while the task of the event is running. Returns @fd. */
static inline int only_about(int fd, pid_t pid)
{
	return event_filter(fd, "pid == %d", pid);
}

/* Open an event on the sleeper. A tracepoint sees only what is about it. */
int sleeper_open_on(struct sleeper *sleeper, struct perf_event_attr attr, int cpu, int leader);

static inline int sleeper_open(struct sleeper *sleeper, struct perf_event_attr attr, int leader)
{
	return sleeper_open_on(sleeper, attr, sleeper->waker_cpu, leader);
}

#endif /* PERF_EVENTS_WAKEUP_H */
