/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_CPU_WATCH_H
#define __PERF_CPU_WATCH_H

int cpu_watch__open(void);
int cpu_watch__next(int watch);

#endif /* __PERF_CPU_WATCH_H */
