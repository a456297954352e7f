/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNFINISHED_H
#define __PERF_UNFINISHED_H

#include <sys/types.h>

struct evlist;
struct perf_header;

void perf_header__recover_data(struct perf_header *header, int fd, off_t file_size);
void evlist__recover_tracepoints(struct evlist *evlist);

#endif /* __PERF_UNFINISHED_H */
