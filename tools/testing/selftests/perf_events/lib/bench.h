/* SPDX-License-Identifier: GPL-2.0 */
/* Timing and reporting, with the parts of the library that most benchmarks use. */
#ifndef PERF_EVENTS_BENCH_H
#define PERF_EVENTS_BENCH_H

#include "machine.h"
#include "ring.h"
#include "task.h"
#include "workload.h"

/* One row of output: label, value and unit, separated by tabs. Lower values are better. */
__printf(3, 4) void bench_row(double value, const char *unit, const char *label, ...);

/* Sort @values and return the one at @rank, where 0 is the least. */
double ranked(double *values, int nr, int rank);

static inline double median(double *values, int nr)
{
	return ranked(values, nr, nr / 2);
}

static inline double now_us(void)
{
	return now_ns() / 1e3;
}

/* The median of @nr times, in microseconds, to create and join a thread that does nothing. */
double thread_life_us(int nr);

#endif /* PERF_EVENTS_BENCH_H */
