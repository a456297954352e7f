// SPDX-License-Identifier: GPL-2.0
/*
 * What inherited per-task-per-CPU events add to the life of a thread.
 *
 * N events are opened on a process, one for its own CPU and the others for a
 * second CPU, which stands in for the other CPUs of a machine with N. The
 * process then times pthread_create() plus pthread_join() of a thread that
 * does nothing, and prints the median. A non-inherited event keeps the kernel
 * from swapping contexts, so that each thread takes the same path.
 *
 *   cpu-clock     counting events
 *   tracepoint    the same for a tracepoint, which each clone has to look up
 *   polled        each event has a ring, and another process polls them all
 *   inherit_stat  each event has a ring, and each exit writes to them all
 */
#include <poll.h>

#include "bench.h"

#define MAX_EVENTS	256
#define NR_THREADS	51

struct setup {
	const char *name;
	struct perf_event_attr attr;
	bool rings, polled;
};

static int cpu[2], nr_events;

static void *time_threads(void *arg)
{
	struct setup *setup = arg;

	cost_row(thread_life(NR_THREADS), "us", "create+join, %d events, %s",
		 nr_events, setup->name);
	return NULL;
}

static void *measure(void *arg)
{
	struct setup *setup = arg;
	pid_t pid = start_stopped(time_threads, setup);
	struct pollfd fds[MAX_EVENTS];

	for (int i = 0; i < nr_events; i++) {
		fds[i] = (struct pollfd){ must_open(setup->attr, pid, cpu[i > 0], -1), POLLIN };
		if (setup->rings)
			ring_map(fds[i].fd, setup->attr, 1);
	}
	if (nr_events)
		prevent_swap(pid);

	resume(pid);
	if (setup->polled)
		must(poll(fds, nr_events, -1));
	check(reap(pid));
	return NULL;
}

int main(void)
{
	struct perf_event_attr clock = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	struct setup setups[] = {
		{ "cpu-clock", clock },
		{ "tracepoint", mark_attr() },
		{ "polled", clock, .rings = true, .polled = true },
		{ "inherit_stat", clock, .rings = true },
	};
	static const int counts[] = { 1, 64, MAX_EVENTS };

	setups[3].attr.inherit_stat = 1;
	require_two_cpus(cpu);

	/* A process of its own closes the events of each row. */
	run_process(measure, &setups[0]);
	for (size_t i = 0; i < ARRAY_SIZE(setups); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(counts); j++) {
			nr_events = counts[j];
			run_process(measure, &setups[i]);
		}
	}
	return 0;
}
