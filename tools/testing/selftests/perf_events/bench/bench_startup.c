// SPDX-License-Identifier: GPL-2.0
/*
 * bench_startup PROCESSES THREADS...: a whole perf record beside sleeping tasks.
 *
 * It runs the perf in PATH with LBR call stacks on the command "true", beside one process
 * with each number of threads, and then beside the first number of processes and
 * PROCESSES. The first run of a kind is not counted, and the least of the rest is.
 *
 *   instructions  of all CPUs, kernel included, and of SETTLE_US afterwards
 *   time          until perf has exited
 *   size          of perf.data
 *
 * Without process events, -p is left out above MAX_ATTACH threads.
 */
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "bench.h"
#include "process.h"

#define MAX_ATTACH	10000
#define SETTLE_US	200000
#define PERF		"/tmp/bench_startup.perf"
#define DATA		"/tmp/bench_startup.data"

static int counter[CPU_SETSIZE], nr_cpus;

static int64_t instructions(void)
{
	int64_t sum = 0;

	for (int cpu = 0; cpu < nr_cpus; cpu++)
		sum += event_count(counter[cpu]);
	return sum;
}

static void *run_perf(void *target)
{
	execl(PERF, "perf", "record", "-q", "-o", DATA, target, "--call-graph", "lbr", "--", "true",
	      NULL);
	die("perf: %m");
}

static void measure(const char *name, const char *target, long nr, const char *tasks, int runs)
{
	int64_t least = INT64_MAX, fastest = INT64_MAX, smallest = INT64_MAX;
	struct stat file;

	while (runs--) {
		int64_t count = instructions(), time = now_ns();

		run_process(run_perf, (void *)target);
		time = now_ns() - time;
		usleep(SETTLE_US);
		count = instructions() - count;
		must(stat(DATA, &file));
		must(unlink(DATA));

		least = MIN(least, count);
		fastest = MIN(fastest, time);
		smallest = MIN(smallest, file.st_size);
	}
	if (!nr)
		return;

	bench_row(least / 1e6, "M", "perf record %s, %ld %s, instructions", name, nr, tasks);
	bench_row(fastest / 1e6, "ms", "perf record %s, %ld %s, time", name, nr, tasks);
	bench_row(smallest / 1024.0, "kB", "perf record %s, %ld %s, size", name, nr, tasks);
}

static void *add_threads(void *nr)
{
	start_idle_threads((long)nr);
	return NULL;
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	bool flat = has_process_events();
	int cpus[CPU_SETSIZE];
	struct puppet puppet;
	char attach[32];
	long tasks = 1;

	if (argc < 3)
		die("usage: %s PROCESSES THREADS...", argv[0]);

	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1 << 20, 1 << 20 }));
	allow_many_tasks();
	nr_cpus = allowed_cpus(cpus, CPU_SETSIZE);
	for (int i = 0; i < nr_cpus; i++)
		counter[i] = must_open(attr, -1, cpus[i], -1);

	/* A file of the host would make the guest wait. */
	check(!system("cp \"$(command -v perf)\" " PERF));

	puppet = puppet_start(1);
	snprintf(attach, sizeof(attach), "-p%d", puppet.pid);
	measure("-a", "-a", 0, "", 1);
	measure("-p", attach, 0, "", 1);

	for (int i = 2; i < argc; i++) {
		int runs = flat || atol(argv[i]) <= 1000 ? 5 : 1;

		puppet_run(puppet, 0, add_threads, atol(argv[i]) - tasks);
		tasks = atol(argv[i]);
		measure("-a", "-a", tasks, "threads", runs);
		if (flat || tasks <= MAX_ATTACH)
			measure("-p", attach, tasks, "threads", runs);
	}
	kill_process(puppet.pid);

	tasks = 0;
	for (int i = 2; i > 0; i--) {
		for (; tasks < atol(argv[i]); tasks++)
			start_process(sleep_forever, NULL);
		/* For them to fall asleep, and for the threads to be freed. */
		sleep(5);
		measure("-a", "-a", tasks, "processes", flat || tasks <= 1000 ? 5 : 1);
	}
	return 0;
}
