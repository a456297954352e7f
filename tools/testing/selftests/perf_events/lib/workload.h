/* SPDX-License-Identifier: GPL-2.0 */
/* Things to do that cause known counts and records. */
#ifndef PERF_EVENTS_WORKLOAD_H
#define PERF_EVENTS_WORKLOAD_H

#include "event.h"

#define TEST_COMM "perf_records"

/* Use @ns of CPU time, mostly in user mode. */
void spin(uint64_t ns);

/* A mark is a system call that only the tests make, so its count is exact. */
void mark(int times);
/* Move to @cpu first. */
void mark_on(int cpu, int times);
/* inherited_attr() of the marks. Skips the test unless marks_available(). */
struct perf_event_attr mark_attr(void);
bool marks_available(void);

/* One page fault in user mode, and a few more in the first call. */
void cause_fault(void);
/* Rename the thread to TEST_COMM. */
void cause_comm(void);
/* Run a child to its end. A caller that is bound to one CPU is switched out. */
pid_t cause_child(void);

#ifdef __x86_64__
/* Take @n branches, in 2 * @n + 2 instructions. */
static inline void cause_branches(unsigned long n)
{
	n++;
	asm volatile("1: dec %0; jnz 1b" : "+r" (n) : : "cc");
}
#endif

#endif /* PERF_EVENTS_WORKLOAD_H */
