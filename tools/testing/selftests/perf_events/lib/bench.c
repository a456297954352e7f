// SPDX-License-Identifier: GPL-2.0
/*
 * The counts come from ftrace, since a perf event would turn on the very hooks
 * that are measured. Each count has a trace instance with one event in it, and
 * is the number of entries written there; nothing reads the entries. The event
 * is enabled only for the runs that count, and its buffer only between
 * bench_begin() and bench_end().
 */
#include <math.h>
#include <sys/stat.h>

#include "bench.h"

#define INSTANCE(name)	"/sys/kernel/tracing/instances/perf_bench_" name

/* All but the MSRs that follow time and scheduling, whether or not there are events. */
#define MSR_FILTER								\
	"(msr < 0x800 || msr > 0x8ff) && "		/* x2APIC */		\
	"msr != 0x6e0 && "				/* TSC deadline */	\
	"msr != 0xe7 && msr != 0xe8 && "		/* MPERF, APERF */	\
	"msr != 0x199 && msr != 0x774 && "		/* P-states */		\
	"msr != 0x48 && msr != 0x49 && "		/* speculation */	\
	"(msr < 0xc0000100 || msr > 0xc0000102)"	/* FS and GS base */

/*
 * Requests are counted, and not the interrupts that carry them: whether one is
 * needed depends on how the target idles, and on what else it has queued. The
 * scheduler's requests for a wakeup or for balancing are left out.
 */
#define IPI_FILTER	"func.function != sched_ttwu_pending && func.function != nohz_csd_func"

static struct meter {
	const char *instance, *event, *filter;
	int gate;	/* its tracing_on while it counts, or else 0 */
} meters[NR_COUNTS] = {
	[MSR_READS]	= { INSTANCE("reads"),	"msr/read_msr",		MSR_FILTER },
	[MSR_WRITES]	= { INSTANCE("writes"),	"msr/write_msr",	MSR_FILTER },
	[IPIS]		= { INSTANCE("ipis"),	"csd/csd_queue_cpu",	IPI_FILTER },
};

#define for_each_meter(m) for (struct meter *m = meters; m < meters + NR_COUNTS; m++)

/* The latest run. */
static struct {
	uint64_t start, ns;
	int ops;
} span;

static const char *instance_file(struct meter *m, const char *name)
{
	return path_of("%s/%s", m->instance, name);
}

static const char *event_file(struct meter *m, const char *name)
{
	return path_of("%s/events/%s/%s", m->instance, m->event, name);
}

static void close_gate(struct meter *m)
{
	if (m->gate)
		close(m->gate);
	m->gate = 0;
}

static int remove_instance(const char *path, const char *unused)
{
	/* An open file keeps an instance busy. */
	for_each_meter(m)
		close_gate(m);
	return rmdir(path);
}

/* The instance is shared by all processes of the program, and goes at its exit. */
static void meter_create(struct meter *m)
{
	if (tracepoint_id(m->event) < 0 || mkdir(m->instance, 0700))
		return;

	if (file_write(event_file(m, "filter"), m->filter)) {
		must(rmdir(m->instance));
		return;
	}
	undo_later(remove_instance, m->instance, "");
	must(file_write(instance_file(m, "tracing_on"), "0"));
	must(file_write(instance_file(m, "buffer_size_kb"), "16"));
	must(file_write(instance_file(m, "options/overwrite"), "1"));
}

/* The header of a trace has the sum for all CPUs, overwritten entries included. */
static long meter_read(struct meter *m)
{
	char text[256], *line;
	long written;

	must(file_read(instance_file(m, "trace"), text, sizeof(text)));
	line = strstr(text, "entries-written:");
	check(line && sscanf(line, "entries-written: %*d/%ld", &written) == 1);
	return written;
}

/* Both return the entries so far, or NAN if there is no instance to use. */
static double meter_start(struct meter *m)
{
	if (file_write(event_file(m, "enable"), "1"))
		return NAN;
	m->gate = must(open(instance_file(m, "tracing_on"), O_WRONLY | O_CLOEXEC));
	return meter_read(m);
}

static double meter_stop(struct meter *m)
{
	if (!m->gate)
		return NAN;
	close_gate(m);
	must(file_write(event_file(m, "enable"), "0"));
	return meter_read(m);
}

static void set_gates(const char *state)
{
	for_each_meter(m) {
		if (m->gate)
			must(write(m->gate, state, 1));
	}
}

void bench_begin(void)
{
	set_gates("1");
	span.start = now_ns();
}

void bench_end_deferred(int ops, long us)
{
	span.ns = now_ns() - span.start;
	span.ops = ops;
	if (us)
		usleep(us);
	set_gates("0");
}

void bench_end(int ops)
{
	bench_end_deferred(ops, 0);
}

static int compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

/* The time is the one at @rank, where 0 is the least. */
static struct op_cost measure(void (*run)(void *arg), void *arg, int runs, int rank)
{
	struct op_cost cost;
	double us[runs];
	long ops = 0;

	for (int i = 0; i < runs; i++) {
		run(arg);
		us[i] = span.ns / 1e3 / span.ops;
	}
	qsort(us, runs, sizeof(*us), compare);
	cost.us = us[rank];

	for (int i = 0; i < NR_COUNTS; i++) {
		meter_create(&meters[i]);
		cost.count[i] = meter_start(&meters[i]);
	}
	for (int i = 0; i < runs; i += 2) {
		run(arg);
		ops += span.ops;
	}
	for (int i = 0; i < NR_COUNTS; i++)
		cost.count[i] = (meter_stop(&meters[i]) - cost.count[i]) / ops;
	return cost;
}

struct op_cost bench_least(void (*run)(void *arg), void *arg, int runs)
{
	return measure(run, arg, runs, 0);
}

struct op_cost bench_median(void (*run)(void *arg), void *arg, int runs)
{
	return measure(run, arg, runs, runs / 2);
}

static void run_one_thread(void *unused)
{
	bench_begin();
	run_thread(do_nothing, NULL);
	bench_end(1);
}

struct op_cost thread_life(int runs)
{
	return bench_median(run_one_thread, NULL, runs);
}

void allow_many_tasks(void)
{
	static const char * const limits[] = { SYSCTL("pid_max"), SYSCTL("threads-max") };

	for (int i = 0; i < ARRAY_SIZE(limits); i++) {
		if (file_number(limits[i], "") < 1 << 20)
			must(setting_write_number(limits[i], 1 << 20));
	}
}

struct op_cost cost_over(struct op_cost cost, struct op_cost base)
{
	cost.us -= base.us;
	for (int i = 0; i < NR_COUNTS; i++)
		cost.count[i] -= base.count[i];
	return cost;
}

static void print_row(double value, const char *unit, const double *count, const char *label,
		      va_list args)
{
	vprintf(label, args);
	printf("\t%.3f\t%s", value, unit);
	for (int i = 0; i < NR_COUNTS; i++) {
		if (count && !isnan(count[i]))
			printf("\t%.3f", count[i]);
		else
			printf("\t-");
	}
	printf("\t%ld\n", sysconf(_SC_NPROCESSORS_ONLN));
	fflush(stdout);
}

void cost_row(struct op_cost cost, const char *unit, const char *label, ...)
{
	va_list args;

	va_start(args, label);
	print_row(strcmp(unit, "ns") ? cost.us : cost.us * 1e3, unit, cost.count, label, args);
	va_end(args);
}

void bench_row(double value, const char *unit, const char *label, ...)
{
	va_list args;

	va_start(args, label);
	print_row(value, unit, NULL, label, args);
	va_end(args);
}
