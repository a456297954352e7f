// SPDX-License-Identifier: GPL-2.0
/*
 * What the debug store adds to an event, when no other hardware event is open,
 * or just a counter such as the NMI watchdog holds. Boot with nmi_watchdog=0,
 * and vary the number of possible and online CPUs.
 *
 * Memory is the zeroed, unmovable pages that kmem:mm_page_alloc reports during
 * the open. A time is the least of several runs. A first open follows a pause
 * in which the kernel frees idle buffers; a reopen follows a close with no
 * pause, and so does each open of a steady batch. Work that the last close
 * defers is in its counts, but not in its time.
 */
#include "bench.h"
#include "x86_ds_pages.h"

#define RUNS		5
#define STEADY_ROUNDS	100
#define PAUSE_US	2000000

static struct scenario {
	const char	*name;
	enum ds_event	event;
	int		cpu;
	bool		beside_counter;
} scenarios[] = {
	{ "counting event",			DS_COUNTING,	ANY_CPU },
	{ "PEBS on one CPU",			DS_PEBS,	0 },
	{ "PEBS on a task",			DS_PEBS,	ANY_CPU },
	{ "BTS on a task",			DS_BTS,		ANY_CPU },
	{ "PEBS on a task beside a counter",	DS_PEBS,	ANY_CPU, true },
	{}
};

static int open_event(const struct scenario *s)
{
	return must(ds_open(s->event, s->cpu));
}

static void measure_open(const struct scenario *s)
{
	int fd;

	bench_begin();
	fd = open_event(s);
	bench_end(1);
	close(fd);
}

static void first_open(void *s)
{
	usleep(PAUSE_US);
	measure_open(s);
}

static void last_close(void *s)
{
	int fd = open_event(s);

	bench_begin();
	close(fd);
	bench_end_deferred(1, PAUSE_US);
}

static void reopen(void *s)
{
	close(open_event(s));
	measure_open(s);
}

static void steady(void *s)
{
	close(open_event(s));
	bench_begin();
	for (int i = 0; i < STEADY_ROUNDS; i++)
		close(open_event(s));
	bench_end(STEADY_ROUNDS);
}

#define LABEL(s, what) \
	"%s, %d of %d CPUs online: " what, (s)->name, get_nprocs(), get_nprocs_conf()

static void measure_costs(struct scenario *s)
{
	cost_row(bench_least(first_open, s, RUNS), "us", LABEL(s, "first open"));
	cost_row(bench_least(last_close, s, RUNS), "us", LABEL(s, "last close"));
	cost_row(bench_least(reopen, s, RUNS), "us", LABEL(s, "reopen"));
	if (s->beside_counter)
		cost_row(bench_least(steady, s, RUNS), "us", LABEL(s, "steady open + close"));
}

static void measure_memory(struct scenario *s)
{
	struct ds_pages pages;

	usleep(PAUSE_US);
	pages = ds_open_pages(s->event, s->cpu);
	close(pages.fd);
	bench_row(pages.nr_pages * (getpagesize() / 1024), "KiB", LABEL(s, "DS memory"));
}

static void measure_all(void (*measure)(struct scenario *s))
{
	for (struct scenario *s = scenarios; s->name; s++) {
		int counter = s->beside_counter ? must_open(ds_attr(DS_COUNTING), -1, 0, -1) : -1;

		measure(s);
		if (counter >= 0)
			close(counter);
	}
}

int main(void)
{
	/* The first event of a task pays for its context and the scheduler hooks. */
	move_to_cpu(0);
	must_open(event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), 0, ANY_CPU, -1);

	/* In this order, because the tracepoint stays registered. */
	measure_all(measure_costs);
	measure_all(measure_memory);
	return 0;
}
