// SPDX-License-Identifier: GPL-2.0
/* perf record --off-cpu with the kernel's off_cpu PMU, which needs no BPF. */
#include "off-cpu-clock.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>

#include <internal/xyarray.h>

#include "evlist.h"
#include "evsel.h"
#include "parse-events.h"
#include "pmu.h"
#include "pmus.h"
#include "target.h"

bool off_cpu_clocks__exist(void)
{
	return perf_pmus__find("off_cpu");
}

static bool evsel__is_off_cpu_clock(struct evsel *evsel)
{
	return evsel->pmu && !strcmp(evsel->pmu->name, "off_cpu");
}

/* Without other events, add a clock for the time on the CPU too, so that all are alike. */
int evlist__add_off_cpu_clocks(struct evlist *evlist, const struct target *target)
{
	struct evsel *evsel;

	if (evlist__empty(evlist) &&
	    parse_event(evlist, target__has_cpu(target) ? "cpu-clock" : "task-clock"))
		return -EINVAL;

	if (parse_event(evlist, "off_cpu/sleep-clock,name=sleep-clock/") ||
	    parse_event(evlist, "off_cpu/wait-clock,name=wait-clock/"))
		return -EINVAL;

	/* Each sample has a weight of its own, also with -c. */
	evlist__for_each_entry(evlist, evsel) {
		if (evsel__is_off_cpu_clock(evsel))
			evsel__set_sample_bit(evsel, PERIOD);
	}
	return 0;
}

/**
 * evlist__flush_off_cpu_clocks - Get samples for the threads that are still away.
 * @evlist: The events, which are still enabled.
 * @read_rings: Makes room in the ring buffers.
 * @arg: For @read_rings.
 *
 * Return: 0, or the error of @read_rings.
 */
int evlist__flush_off_cpu_clocks(struct evlist *evlist, int (*read_rings)(void *arg), void *arg)
{
	struct evsel *evsel;
	int err = 0;

	evlist__for_each_entry(evlist, evsel) {
		if (!evsel->whole_process || !evsel__is_off_cpu_clock(evsel))
			continue;

		for (int i = 0; i < xyarray__max_y(evsel->core.fd); i++) {
			int fd = *(int *)xyarray__entry(evsel->core.fd, 0, i);

			while (!err && ioctl(fd, PERF_EVENT_IOC_FLUSH, 0) && errno == EAGAIN) {
				err = read_rings(arg);
				/* With --threads, the ring buffer may be another thread's. */
				sched_yield();
			}
		}
	}
	return err;
}
