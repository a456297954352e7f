// SPDX-License-Identifier: GPL-2.0
/*
 * The cost of a ring for each of N CPUs, for events that follow a process tree.
 *
 * It uses one percpu_output event where the kernel has that, and otherwise an
 * event for each CPU. The labels are the same. The CPUs need only be possible,
 * not online. The largest N is their number, up to 256.
 *
 *   memory       growth of the unreclaimable slabs while a process starts
 *                threads that then wait, less that of a process without events.
 *                Nothing is freed until all of these rows are done.
 *   create+join  median time for a thread that does nothing, with a counting
 *                event, and with one that samples and tracks as perf record does
 *   sample       fastest batch of system calls with a tracepoint that samples,
 *                less the fastest with one that only counts
 *
 * Those rows need root and tracefs. With the argument "record" it measures the
 * perf in PATH instead, for which N is the number of online CPUs:
 *
 *   create+join  as above, under perf record with its default event
 *   descriptors  the events that perf record -p holds while it records
 */
#include <glob.h>

#include "bench.h"
#include "percpu_output.h"

#define MAX_CPUS	256
#define TIMED_THREADS	101
#define WAITING_THREADS	400
#define TARGET_THREADS	50
#define BATCH		50
#define BATCHES		60

struct setup {
	struct perf_event_attr attr;
	int nr_cpus;
};

static int sizes[] = { 1, 2, 16, 64, MAX_CPUS };
static size_t nr_sizes;
static bool percpu_output;
static struct {
	struct op_cost cost;
	double kb;
} *result;
static pid_t waiting[ARRAY_SIZE(sizes) + 2];
static int nr_waiting;

/* Returns the ring of CPU 0. The events last as long as the caller. */
static struct ring *profile(struct perf_event_attr attr, pid_t pid, int nr_cpus, size_t pages)
{
	struct ring *first = NULL;
	int source = -1;

	attr.percpu_output = percpu_output;
	if (percpu_output && nr_cpus)
		source = must_open(attr, pid, -1, -1);
	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		size_t size = cpu ? 1 : pages;
		struct ring *ring = percpu_output ? sink_open(cpu, size) :
						    ring_open(attr, pid, cpu, -1, size);

		check(!percpu_output || !set_output(source, ring->fd));
		first = first ?: ring;
	}
	return first;
}

/* A process of its own closes the events of each measurement. */
static struct op_cost measure(workload_fn fn, void *arg)
{
	run_process(fn, arg);
	return result->cost;
}

static void *start_waiting_threads(void *done)
{
	long before = meminfo_kb("SUnreclaim:");

	start_idle_threads(WAITING_THREADS);
	result->kb = (double)(meminfo_kb("SUnreclaim:") - before) / WAITING_THREADS;
	must(write(*(int *)done, "", 1));
	return sleep_forever(NULL);
}

static double kb_per_thread(struct perf_event_attr *attr, int nr_cpus)
{
	int done[2];
	pid_t pid;
	char byte;

	must(pipe(done));
	pid = start_stopped(start_waiting_threads, &done[1]);
	waiting[nr_waiting++] = pid;
	close(done[1]);
	profile(*attr, pid, nr_cpus, 1);
	resume(pid);
	check(read(done[0], &byte, 1) == 1);
	return result->kb;
}

static void *bench_memory(void *attr)
{
	double base;

	/* The first process uses up what the caches have to spare. */
	kb_per_thread(attr, 1);
	base = kb_per_thread(attr, 0);
	for (size_t i = 0; i < nr_sizes; i++)
		bench_row(kb_per_thread(attr, sizes[i]) - base, "kB",
			  "kernel memory per thread, %d CPUs", sizes[i]);
	for (int i = 0; i < nr_waiting; i++)
		kill_process(waiting[i]);
	return NULL;
}

static void *time_threads(void *arg)
{
	result->cost = thread_life(TIMED_THREADS);
	return NULL;
}

static void *profile_threads(void *arg)
{
	struct setup *setup = arg;
	pid_t pid = start_stopped(time_threads, NULL);

	profile(setup->attr, pid, setup->nr_cpus, 16);
	check(run_to_exit(pid));
	return NULL;
}

static void bench_threads(const char *name, struct perf_event_attr attr, double unprofiled)
{
	for (size_t i = 0; i < nr_sizes; i++) {
		struct op_cost cost = measure(profile_threads, &(struct setup){ attr, sizes[i] });

		cost_row(cost, "us", "create+join, %s, %d CPUs", name, sizes[i]);
		bench_row(cost.us / unprofiled, "x", "create+join, %s, %d CPUs, over unprofiled",
			  name, sizes[i]);
	}
}

static void mark_batch(void *ring)
{
	bench_begin();
	mark(BATCH);
	bench_end(BATCH);
	ring_discard(ring);
}

static void *time_marks(void *attr)
{
	struct ring *ring = profile(*(struct perf_event_attr *)attr, 0, 1, 64);

	result->cost = bench_least(mark_batch, ring, BATCHES);
	return NULL;
}

static void bench_sample(struct perf_event_attr attr, const char *how)
{
	struct op_cost counting = measure(time_marks, &attr);

	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
	cost_row(cost_over(measure(time_marks, &attr), counting), "ns", "sample, %s", how);
}

static void limit_sizes(void)
{
	int possible = 0;

	while (possible < MAX_CPUS && !open_error(dummy_attr(), 0, possible, -1))
		possible++;
	while (sizes[nr_sizes] < possible)
		nr_sizes++;
	sizes[nr_sizes++] = possible;
}

static void bench_events(void)
{
	struct perf_event_attr clock = inherited_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	struct perf_event_attr marks = mark_attr();
	struct op_cost unprofiled;

	result = shared_alloc(sizeof(*result));
	percpu_output = has_percpu_output();
	limit_sizes();
	run_process(bench_memory, &clock);

	unprofiled = measure(profile_threads, &(struct setup){ clock, 0 });
	cost_row(unprofiled, "us", "create+join, unprofiled");
	bench_threads("counting", clock, unprofiled.us);

	clock.sample_period = 1000 * MSEC;
	clock.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	clock.sample_id_all = 1;
	clock.task = 1;
	clock.comm = 1;
	clock.mmap = 1;
	bench_threads("sampling", clock, unprofiled.us);

	bench_sample(marks, "into the ring of the current CPU");
	percpu_output = false;
	bench_sample(marks, "of an event bound to a CPU");
}

static int events_of(pid_t pid)
{
	int events = 0;
	glob_t fds;

	check(!glob(path_of("/proc/%d/fd/*", pid), 0, NULL, &fds));
	for (size_t i = 0; i < fds.gl_pathc; i++) {
		char link[64] = "";

		if (readlink(fds.gl_pathv[i], link, sizeof(link) - 1) > 0)
			events += !strcmp(link, "anon_inode:[perf_event]");
	}
	globfree(&fds);
	return events;
}

/* The workloads of perf record are this program, and print its rows. */
#define PERF_RECORD_ARGS "perf", "record", "-qNB", "--no-bpf-event", "-o", "/dev/null"

static void *record_command(void *self)
{
	execlp("perf", PERF_RECORD_ARGS, "--", self, "threads", NULL);
	die("perf: %m");
}

static void *record_parent(void *self)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", getppid());
	execlp("perf", PERF_RECORD_ARGS, "-e", "minor-faults,major-faults", "-p", pid,
	       "--", self, "descriptors", NULL);
	die("perf: %m");
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";

	move_to_cpu(0);
	if (argc == 1) {
		bench_events();
	} else if (!strcmp(mode, "record")) {
		run_process(record_command, argv[0]);
		start_idle_threads(TARGET_THREADS - 1);
		run_process(record_parent, argv[0]);
	} else if (!strcmp(mode, "threads")) {
		cost_row(thread_life(TIMED_THREADS), "us", "create+join, perf record, %ld CPUs",
			 sysconf(_SC_NPROCESSORS_ONLN));
	} else if (!strcmp(mode, "descriptors")) {
		bench_row(events_of(getppid()), "fds",
			  "descriptors, perf record -p, %d threads, 2 events, %ld CPUs",
			  TARGET_THREADS, sysconf(_SC_NPROCESSORS_ONLN));
	} else {
		die("usage: %s [record]", argv[0]);
	}
	return 0;
}
