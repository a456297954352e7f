/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Measuring and reporting, with the parts of the library that most benchmarks use.
 *
 * A row of output has these fields, separated by tabs. Lower values are better.
 *
 *   label, value, unit, MSR reads, MSR writes, IPIs, online CPUs
 *
 * The three counts are for one operation, and of all CPUs, so the machine should
 * be idle. They are "-" in a row that times nothing, and without root, tracefs or
 * the tracepoint. An IPI is a request that another CPU run a function. bench.c
 * lists the MSRs and functions that are left out.
 */
#ifndef PERF_EVENTS_BENCH_H
#define PERF_EVENTS_BENCH_H

#include "machine.h"
#include "ring.h"
#include "task.h"
#include "workload.h"

enum { MSR_READS, MSR_WRITES, IPIS, NR_COUNTS };

/* What one operation takes. A count that is not known is NAN. */
struct op_cost {
	double us, count[NR_COUNTS];
};

/* A run calls each of these once, around @ops operations. The rest of it is not measured. */
void bench_begin(void);
void bench_end(int ops);
/* Like bench_end(), but then sleep for @us, and count the deferred work of that time too. */
void bench_end_deferred(int ops, long us);

/*
 * Call @run @runs times, for the least or the median time. Then call it half as
 * often with tracing on, for the mean counts.
 */
struct op_cost bench_least(void (*run)(void *arg), void *arg, int runs);
struct op_cost bench_median(void (*run)(void *arg), void *arg, int runs);

/* bench_median() of creating and joining a thread that does nothing. */
struct op_cost thread_life(int runs);

/* Raise the limits on tasks to a million, where they are lower. */
void allow_many_tasks(void);

/* What @cost takes beyond @base. */
struct op_cost cost_over(struct op_cost cost, struct op_cost base);

/* Print a row. The @unit of a cost is "us" or "ns". */
__printf(3, 4) void cost_row(struct op_cost cost, const char *unit, const char *label, ...);
__printf(3, 4) void bench_row(double value, const char *unit, const char *label, ...);

#endif /* PERF_EVENTS_BENCH_H */
