/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERCPU_OUTPUT_H
#define __PERF_PERCPU_OUTPUT_H

#include <stdbool.h>

#include <perf/cpumap.h>

struct evlist;
struct evsel;
struct percpu_output;
struct perf_evlist_mmap_ops;
struct perf_mmap_param;
struct record_opts;

bool evsel__may_have_target_task(struct evsel *evsel);
bool evlist__use_percpu_output(struct evlist *evlist, struct record_opts *opts, bool process);
void evlist__drop_percpu_output(struct evlist *evlist);
int percpu_output__open_sink(struct evlist *evlist, struct perf_cpu cpu);
int percpu_output__add_sink(struct evlist *evlist, int sink);
void percpu_output__delete(struct percpu_output *output);
int percpu_output__mmap(struct percpu_output *output, struct evlist *evlist,
			struct perf_evlist_mmap_ops *ops, struct perf_mmap_param *mp);

#endif /* __PERF_PERCPU_OUTPUT_H */
