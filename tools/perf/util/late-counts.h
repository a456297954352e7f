/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_LATE_COUNTS_H
#define __PERF_LATE_COUNTS_H

#include <stdbool.h>

struct evlist;
struct evsel;
struct late_counts;
struct perf_counts_values;

struct late_counts *late_counts__new(struct evlist *evlist, bool new_cpus, bool one_sum);

/* Each of these does nothing for NULL. */
void late_counts__follow(struct late_counts *late);
void late_counts__add(struct late_counts *late, struct evsel *evsel, int cpu_map_idx,
		      struct perf_counts_values *count);
void late_counts__delete(struct late_counts *late);

#endif /* __PERF_LATE_COUNTS_H */
