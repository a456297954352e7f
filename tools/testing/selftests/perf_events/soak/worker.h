/* SPDX-License-Identifier: GPL-2.0 */
/* What a worker tracks of its events: enough to know how each call may end. */
#ifndef PERF_EVENTS_SOAK_WORKER_H
#define PERF_EVENTS_SOAK_WORKER_H

#include "ring.h"
#include "soak.h"

#define NR_EVENTS	16
#define NR_OUTPUTS	16
#define MAX_WRITERS	32
#define MAX_FRAMES	16
#define SOAK_CLOCK	CLOCK_MONOTONIC_RAW

/* An event, as it was opened. */
struct writer {
	enum kind kind;
	struct perf_event_attr attr;
	pid_t pid;		/* -1 for all of a CPU */
	int cpu;
	bool process;		/* all threads of @pid */
	const char *cgroup;	/* limits all of a CPU to that, or NULL */
	uint64_t id;
	uint64_t birth;
};

extern struct output {
	struct ring *ring;	/* NULL in a free slot */
	unsigned long hotplugs;	/* when it was mapped */
	/*
	 * All events that were ever directed here, the owner first. One that is
	 * closed lives on in a mapping, or in the descriptors of a child.
	 */
	struct writer writers[MAX_WRITERS];
	int nr_writers;
	/* Only for an overwrite ring. */
	int pause_fd;		/* the owner's, which lasts as long as the mapping */
	uint64_t last_head;	/* at the last snapshot */
} outputs[NR_OUTPUTS];

extern struct event {
	int fd;			/* 0 in a free slot */
	struct writer is;
	struct output *output;	/* its own or another's */
	bool sibling, filtered, new_period;
	bool has_sinks;		/* with percpu_output, in place of an output */
	bool has_program, had_link;
	int link;		/* holds the program, or 0 */
	uint64_t running;	/* at the last read() */
	unsigned long hotplugs;	/* before the open */
} events[NR_EVENTS];

/* attrs.c */
uint64_t pick_period(const struct writer *is);
void pick_output(struct writer *is);
struct writer pick_event(const struct event *leader);

/* events.c */
__noreturn void event_broke(const struct writer *is, const char *rule);
bool expect(const struct event *event, enum op op, bool failed, uint64_t legal);
struct event *pick_slot(bool open);
struct event *open_event(struct writer is, const struct event *leader);
bool reading_is_sane(const struct writer *is, const struct reading *reading);

/* rings.c */
const struct writer *find_writer(const struct output *output, uint64_t id);
void add_writer(struct output *output, const struct event *event);
bool is_mapped(const struct event *event);
void unmap_output(struct output *output);
void direct(struct event *event, struct event *to);
void connect_event(struct event *event);

/* records.c */
void check_record(const struct output *output, const struct record *next);
void check_outputs(struct output *first, int nr);

/* overwrite.c */
bool worker_overwrites(void);
size_t pick_overwrite_pages(void);
void take_snapshots(struct output *first, int nr);

/* sinks.c */
void direct_to_sinks(struct event *source, struct event *to);
void connect_sinks(struct event *source);

/* cgroups.c */
const char *pick_cgroup(void);
int open_cgroup(const char *name);

/* What a step can do, given an open event. */
typedef void operation(struct event *event);
operation op_open, op_open_sibling, op_close, op_read, op_switch, op_period, op_match;
operation op_mmap, op_munmap, op_direct, op_poll, op_pause, op_drain;
operation op_kill;
operation op_enter_cgroup, op_remove_cgroup;
operation op_program;

#endif /* PERF_EVENTS_SOAK_WORKER_H */
