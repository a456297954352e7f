/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PROCESS_EVENTS_H
#define __PERF_PROCESS_EVENTS_H

#include <stdbool.h>
#include <sys/types.h>

struct evlist;
struct evsel;
struct target_opener;

bool evlist__open_on_processes(struct evlist *evlist, const struct target_opener *opener,
			       int *err);
int evsel__open_on_process(struct evsel *evsel, pid_t pid, int group_fd);

#endif /* __PERF_PROCESS_EVENTS_H */
