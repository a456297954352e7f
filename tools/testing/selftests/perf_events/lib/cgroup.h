/* SPDX-License-Identifier: GPL-2.0 */
/* Cgroups that events can follow. cgroup_util.h has cg_enter() and more to use them. */
#ifndef PERF_EVENTS_CGROUP_H
#define PERF_EVENTS_CGROUP_H

#include "test.h"
#include "cgroup_util.h"

/*
 * Make a cgroup that has the perf_event controller and return its directory, or
 * skip the test. It is removed, and what is left in it killed, like a setting.
 */
const char *cgroup_create(void);
/* The same, but in place of a skip this returns NULL and says @why. */
const char *cgroup_try_create(const char **why);
/* Have @cgroup removed in that way, if it exists by then. Ask for a parent first. */
void cgroup_remove_later(const char *cgroup);
/* The id by which samples and records name @cgroup. */
uint64_t cgroup_id(const char *cgroup);

#endif /* PERF_EVENTS_CGROUP_H */
