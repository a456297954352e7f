// SPDX-License-Identifier: GPL-2.0
/*
 * What the debug store adds to an event, when no other hardware event is open.
 * Boot with nmi_watchdog=0, and vary the number of possible and online CPUs.
 *
 * Memory is the zeroed, unmovable pages that kmem:mm_page_alloc reports during
 * the open. A time is the least of several runs, each after a pause in which
 * the kernel frees idle buffers; a reopen follows a close with no pause. Work
 * that a close defers is not in its time.
 */
#include "bench.h"
#include "x86_ds_pages.h"

#define RUNS		5
#define PAUSE_US	300000

static const struct scenario {
	const char	*name;
	enum ds_event	event;
	int		cpu;
} scenarios[] = {
	{ "counting event",	DS_COUNTING,	ANY_CPU },
	{ "PEBS on one CPU",	DS_PEBS,	0 },
	{ "PEBS on a task",	DS_PEBS,	ANY_CPU },
	{ "BTS on a task",	DS_BTS,		ANY_CPU },
	{}
};

static void row(const struct scenario *s, const char *what, double value, const char *unit)
{
	bench_row(value, unit, "%s, %d of %d CPUs online: %s", s->name, get_nprocs(),
		  get_nprocs_conf(), what);
}

static int timed_open(const struct scenario *s, double *us)
{
	double start = now_us();
	int fd = must(ds_open(s->event, s->cpu));

	*us = now_us() - start;
	return fd;
}

static void measure_time(const struct scenario *s)
{
	double opens[RUNS], closes[RUNS], reopens[RUNS], start;

	for (int run = 0, fd; run < RUNS; run++) {
		usleep(PAUSE_US);
		fd = timed_open(s, &opens[run]);

		start = now_us();
		close(fd);
		closes[run] = now_us() - start;

		close(timed_open(s, &reopens[run]));
	}
	row(s, "first open", ranked(opens, RUNS, 0), "us");
	row(s, "last close", ranked(closes, RUNS, 0), "us");
	row(s, "reopen", ranked(reopens, RUNS, 0), "us");
}

static void measure_memory(const struct scenario *s)
{
	struct ds_pages pages;

	usleep(PAUSE_US);
	pages = ds_open_pages(s->event, s->cpu);
	close(pages.fd);
	row(s, "DS memory", pages.nr_pages * (getpagesize() / 1024), "KiB");
}

int main(void)
{
	/* The first event of a task pays for its context and the scheduler hooks. */
	move_to_cpu(0);
	must_open(event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), 0, ANY_CPU, -1);

	/* In this order, because the tracepoint stays registered. */
	for (const struct scenario *s = scenarios; s->name; s++)
		measure_time(s);
	for (const struct scenario *s = scenarios; s->name; s++)
		measure_memory(s);
	return 0;
}
