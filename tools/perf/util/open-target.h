/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_OPEN_TARGET_H
#define __PERF_OPEN_TARGET_H

#include <stdbool.h>

struct evlist;
struct record_opts;
struct target;

/**
 * struct target_opener - how a tool opens its events
 * @target:	what they are for
 * @follow:	they are to cover the threads and children that the target gets
 * @rings:	the options of the ring buffers, or NULL if the events only count
 * @per_cpu:	each event must be opened for each CPU
 * @open:	opens each evsel on its own maps, may change or remove those that do
 *		not work, and reports errors. May be called several times
 * @arg:	for @open
 * @stopped:	once this is true, as after a signal, a long attach gives up. The
 *		events may then be open on perf itself, and are not to be enabled
 */
struct target_opener {
	const struct target	*target;
	bool			follow;
	struct record_opts	*rings;
	bool			per_cpu;
	int			(*open)(void *arg);
	void			*arg;
	bool			(*stopped)(void);
};

int evlist__open_target(struct evlist *evlist, const struct target_opener *opener);

#endif /* __PERF_OPEN_TARGET_H */
