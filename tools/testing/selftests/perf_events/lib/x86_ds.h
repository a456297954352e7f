/* SPDX-License-Identifier: GPL-2.0 */
/* Events that use Intel's debug store, and a check of every record that they give. */
#ifndef PERF_EVENTS_X86_DS_H
#define PERF_EVENTS_X86_DS_H

#include "machine.h"
#include "ring.h"

#define DS_MAX_PRECISE	CORE_PMU("caps/max_precise")
#define ANY_CPU		(-1)
#define DS_NOT_OFFLINE	"a hybrid PMU takes no event for an offline CPU"

/* A run writes more than twice what a buffer holds. */
#define DS_PEBS_LOOPS	400000
#define DS_BTS_LOOPS	6000

enum ds_event { DS_COUNTING, DS_PEBS, DS_BTS, DS_INTEL_BTS, DS_NR_EVENTS };

/* A disabled event on the calling thread. ds_open() returns -1 and sets errno. */
struct perf_event_attr ds_attr(enum ds_event event);
int ds_open(enum ds_event event, int cpu);
/* The ring of @fd, which must be open, or of a new event. */
struct ring *ds_map(enum ds_event event, int fd);
struct ring *ds_record(enum ds_event event, int cpu);

/* Two instructions a turn, with the number of turns left in CX. */
void ds_loop(unsigned long turns);
extern const char ds_loop_top[], ds_loop_branch[];
/* Run the loop with the event enabled. */
void ds_run(struct ring *ring);
/* How many records of the last run are missing, wrong or surplus. */
long ds_errors(struct ring *ring);
/* Move to @cpu, run, and return ds_errors(). The second opens an event on @bound for it. */
long ds_errors_on(struct ring *ring, int cpu);
long ds_errors_of(enum ds_event event, int bound, int cpu);

/* MSR_IA32_DS_AREA of @cpu. All ones if it cannot be read. */
uint64_t ds_area(int cpu);
/* Skip the test unless it can use PEBS, BTS and @event on CPUs 0 and 1. */
void require_ds(enum ds_event event);
/* Take CPU 1 offline, or skip the test. */
void ds_unplug(void);

#endif /* PERF_EVENTS_X86_DS_H */
