/* SPDX-License-Identifier: GPL-2.0 */
/* Describing, opening, controlling and reading events. */
#ifndef PERF_EVENTS_EVENT_H
#define PERF_EVENTS_EVENT_H

#include <linux/perf_event.h>

#include "test.h"

#define FORMAT_TIMES	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define MAX_GROUP	32

/* An enabled event that counts everywhere. */
struct perf_event_attr event_attr(__u32 type, __u64 config);
/* A disabled event that looks at user space only. With @period 0 it does not sample. */
struct perf_event_attr user_attr(__u32 type, __u64 config, __u64 period);
/* An enabled, inherited event with FORMAT_TIMES. Only a tracepoint looks at the kernel. */
struct perf_event_attr inherited_attr(__u32 type, __u64 config);
/* user_attr() of PERF_COUNT_SW_DUMMY. */
struct perf_event_attr dummy_attr(void);

/* The id of a tracepoint such as "sched/sched_waking", or -1. */
long tracepoint_id(const char *name);
/* event_attr() of a tracepoint. Skips the test if there is none. */
struct perf_event_attr tracepoint_attr(const char *name);
/* The type of a PMU such as "intel_bts", or -1. */
long pmu_type(const char *name);

/* The system call, with PERF_FLAG_FD_CLOEXEC. Both return -1 and set errno. */
int event_open_flags(struct perf_event_attr *attr, pid_t pid, int cpu, int group,
		     unsigned long flags);
int event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group);

int must_open(struct perf_event_attr attr, pid_t pid, int cpu, int group);
/* Skips the test if the machine or the user cannot have the event. Other errors fail it. */
int open_or_skip(struct perf_event_attr attr, pid_t pid, int cpu, int group);
/* Try an open and close it again. Returns 0 or an error number. */
int open_error(struct perf_event_attr attr, pid_t pid, int cpu, int group);

/* Whether this task may open @attr on itself. require_event() skips like open_or_skip(). */
bool event_available(struct perf_event_attr attr);
void require_event(struct perf_event_attr attr);

/*
 * The kernel swaps the contexts of two tasks at a switch between them, unless
 * one has an event that the other lacks. Give @pid such an event, or skip.
 */
int prevent_swap(pid_t pid);

void event_enable(int fd);
void event_disable(int fd);
void event_pause(int fd, bool paused);
/* Returns @fd. */
__printf(2, 3) int event_filter(int fd, const char *format, ...);
/* PERF_EVENT_IOC_SET_OUTPUT. Returns 0 or an error number. */
int set_output(int fd, int output);
uint64_t event_id(int fd);
/* The revents of a poll() for POLLIN that waits up to @ms milliseconds. */
int event_poll(int fd, int ms);
/* Block @sig, and have @fd send it to this process. Returns a set of just @sig. */
sigset_t event_signal(int fd, int sig);

/* The values of any read_format. Those that it lacks are 0. */
struct reading {
	uint64_t value, id, lost;	/* those of member[0] */
	uint64_t enabled, running;
	uint64_t nr;			/* 1 without PERF_FORMAT_GROUP */
	struct {
		uint64_t value, id, lost;
	} member[MAX_GROUP];
};

/* Decode the start of @nr words. Returns how many that took, or 0 if they are too few. */
size_t reading_decode(struct reading *reading, uint64_t format, const uint64_t *word, size_t nr);

/* Read an event whose read_format is @format. */
struct reading event_read(int fd, uint64_t format);
/* The value of an event without PERF_FORMAT_GROUP, or -1. */
int64_t event_count(int fd);

static inline struct reading event_reading(int fd)
{
	return event_read(fd, FORMAT_TIMES);
}

static inline uint64_t event_lost(int fd)
{
	return event_read(fd, PERF_FORMAT_LOST).lost;
}

#endif /* PERF_EVENTS_EVENT_H */
