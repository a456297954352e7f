/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PROC_MAPS_H
#define __PERF_PROC_MAPS_H

#include <sys/types.h>

struct perf_record_mmap2;

int proc_maps__open(const char *root_dir, pid_t pid);
int proc_maps__next_code(int fd, struct perf_record_mmap2 *map, size_t name_size);

#endif /* __PERF_PROC_MAPS_H */
