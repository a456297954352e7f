/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_UNWIND_H
#define __PERF_RECORD_UNWIND_H

#include <stdbool.h>
#include <stddef.h>

struct evlist;
struct mmap;
struct perf_env;
struct record_opts;
struct record_unwind;
union perf_event;

/* Write @size bytes of whole records to the file. */
typedef int record_unwind_write_t(void *arg, void *buf, size_t size);

bool evlist__has_lbr_dwarf(struct evlist *evlist);
void record_unwind__config(struct evlist *evlist, const struct record_opts *opts);

struct record_unwind *record_unwind__new(struct evlist *evlist, struct perf_env *env,
					 record_unwind_write_t *write, void *arg);
void record_unwind__delete(struct record_unwind *unwind);

int record_unwind__note(struct record_unwind *unwind, union perf_event *event);
int record_unwind__read(struct record_unwind *unwind, struct mmap *map, int idx);
int record_unwind__flush(struct record_unwind *unwind, bool all);

#endif /* __PERF_RECORD_UNWIND_H */
