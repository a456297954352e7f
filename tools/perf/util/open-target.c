// SPDX-License-Identifier: GPL-2.0
/* Open the events of a tool in the cheapest way that gives the same result. */
#include "open-target.h"

#include "attach.h"
#include "evlist.h"
#include "percpu-output.h"
#include "process-events.h"
#include "target.h"

/**
 * evlist__open_target - Open events that have been configured and given their maps.
 * @evlist: The events. Their maps may be replaced.
 * @opener: How.
 *
 * Return: 0, -ENOMEM, or the error of the opener's function.
 */
int evlist__open_target(struct evlist *evlist, const struct target_opener *opener)
{
	const struct target *target = opener->target;
	int err;

	if (evlist__empty(evlist))
		return opener->open(opener->arg);

	if (opener->follow && !opener->per_cpu && (target->pid || target__none(target)) &&
	    evlist__open_on_processes(evlist, opener, &err))
		return err;

	if (opener->rings && !opener->per_cpu)
		evlist__use_percpu_output(evlist, opener->rings, false);

	if (target->pid && opener->follow)
		return evlist__attach(evlist, target->pid, opener->open, opener->arg,
				      opener->stopped);

	return opener->open(opener->arg);
}
