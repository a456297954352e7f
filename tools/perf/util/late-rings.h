/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_LATE_RINGS_H
#define __PERF_LATE_RINGS_H

#include <stdbool.h>
#include <stddef.h>

#include <linux/types.h>

struct describer;
struct evlist;
struct late_rings;
struct target;

typedef int (*late_rings_write_fn)(void *arg, void *records, size_t size);

struct late_rings *late_rings__new(struct evlist *evlist, const struct target *target,
				   bool only_warn);

/* Each of these does nothing for NULL. */
void late_rings__update(struct late_rings *late, struct describer *describer);
int late_rings__read(struct late_rings *late, struct describer *describer,
		     late_rings_write_fn write, void *arg);
u64 late_rings__lost(struct late_rings *late);
bool late_rings__had_no_ring(struct late_rings *late);
void late_rings__delete(struct late_rings *late);

#endif /* __PERF_LATE_RINGS_H */
