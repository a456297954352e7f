/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_DESCRIBE_H
#define __PERF_DESCRIBE_H

#include <stdbool.h>

#include "synthetic-events.h"

struct describer;
struct evlist;
struct mmap;
struct record_opts;

bool evlist__can_describe(struct evlist *evlist, const struct record_opts *opts);
bool evlist__can_describe_late(struct evlist *evlist, const struct record_opts *opts);
void evlist__config_describe(struct evlist *evlist);

struct describer *describer__new(struct evlist *evlist, const struct record_opts *opts, bool late,
				 const struct perf_tool *tool, perf_event__handler_t process,
				 struct machine *machine);
void describer__delete(struct describer *describer);

/* Each of these does nothing for NULL. */
int describer__add_ring(struct describer *describer, struct mmap *map);
void describer__begin_round(struct describer *describer);
void describer__scan(struct describer *describer, struct mmap *map);
int describer__end_round(struct describer *describer);
int describer__pause(struct describer *describer);
void describer__renew(struct describer *describer);
void describer__new_file(struct describer *describer);
int describer__timeout(struct describer *describer);

#endif /* __PERF_DESCRIBE_H */
