/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_OFF_CPU_CLOCK_H
#define __PERF_OFF_CPU_CLOCK_H

#include <stdbool.h>

struct evlist;
struct target;

bool off_cpu_clocks__exist(void);
int evlist__add_off_cpu_clocks(struct evlist *evlist, const struct target *target);
int evlist__flush_off_cpu_clocks(struct evlist *evlist, int (*read_rings)(void *arg), void *arg);

#endif /* __PERF_OFF_CPU_CLOCK_H */
