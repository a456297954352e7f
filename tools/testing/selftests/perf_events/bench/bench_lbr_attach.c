// SPDX-License-Identifier: GPL-2.0
/*
 * bench_lbr_attach [THREADS]...: what LBR call-stack events cost. Run as root.
 *
 * All tasks run on one CPU. The first rows time a batch of context switches
 * (two threads hand a byte back and forth), thread lives or process lives, and
 * give the fastest of several batches. Those without an event come first, while
 * perf's scheduler hooks are still off.
 *
 * Then, for each THREADS in ascending order, that many threads sleep while a
 * CPU-wide call-stack event is opened and closed. Times are medians. Memory is
 * the growth of "Slab:" over the first open. Other events stay open throughout,
 * so that setting up the PMU is not part of the figures. Up to MAX_FAILING
 * threads, the open is also timed with failslab failing each non-sleeping
 * allocation of the opener.
 */
#include <err.h>

#include "bench.h"
#include "fault.h"

#define REPEATS		5
#define SWITCH_ROUNDS	1000
#define LIVES		50
#define MAX_FAILING	10000

static int cpu, ping[2], pong[2];

static int open_call_stack(pid_t pid)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);

	attr.sample_period = 1000000000;
	attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;
	attr.inherit = pid != -1;
	return must_open(attr, pid, cpu, -1);
}

static void *echo(void *arg)
{
	char byte;

	for (int i = 0; i < SWITCH_ROUNDS; i++)
		check(read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1);
	return NULL;
}

static double time_switch(void)
{
	pthread_t thread = start_thread(echo, NULL);
	double took = -now_us();
	char byte = 0;

	for (int i = 0; i < SWITCH_ROUNDS; i++)
		check(write(ping[1], &byte, 1) == 1 && read(pong[0], &byte, 1) == 1);
	took += now_us();
	join_thread(thread);
	return took / (2 * SWITCH_ROUNDS);
}

static double time_thread(void)
{
	double start = now_us();

	for (int i = 0; i < LIVES; i++)
		run_thread(do_nothing, NULL);
	return (now_us() - start) / LIVES;
}

static double time_process(void)
{
	double start = now_us();

	for (int i = 0; i < LIVES; i++)
		check(!fork_fails());
	return (now_us() - start) / LIVES;
}

static void fastest(const char *label, double (*measure)(void))
{
	double times[REPEATS];

	for (int i = 0; i < REPEATS; i++)
		times[i] = measure();
	bench_row(ranked(times, REPEATS, 0), "us", "%s", label);
}

static void bench_tasks(void)
{
	int fd;

	check(!pipe(ping) && !pipe(pong));
	fastest("context switch, no event", time_switch);
	fastest("thread create + exit, no event", time_thread);
	fastest("fork + exit, no event", time_process);

	fd = open_call_stack(-1);
	fastest("context switch, CPU-wide call stacks", time_switch);
	fastest("thread create + exit, CPU-wide call stacks", time_thread);
	close(fd);

	fd = open_call_stack(0);
	fastest("context switch, inherited call stacks", time_switch);
	close(fd);
}

/* Returns the growth of the slab in KiB. */
static long time_attach(double opens[REPEATS], double closes[REPEATS])
{
	long growth = 0;

	for (int i = 0; i < REPEATS; i++) {
		long slab;
		int fd;

		/* Let deferred freeing finish. */
		sleep(1);
		slab = file_number("/proc/meminfo", "Slab:");
		opens[i] = -now_us();
		fd = open_call_stack(-1);
		opens[i] += now_us();
		if (!i)
			growth = file_number("/proc/meminfo", "Slab:") - slab;
		closes[i] = -now_us();
		close(fd);
		closes[i] += now_us();
	}
	return growth > 0 ? growth : 0;
}

static void bench_attach(long threads)
{
	double opens[REPEATS], closes[REPEATS];
	long growth = time_attach(opens, closes);
	int settings = undo_mark();

	bench_row(median(opens, REPEATS), "us", "open, %ld threads", threads);
	bench_row(median(closes, REPEATS), "us", "close, %ld threads", threads);
	bench_row(growth, "KiB", "memory, %ld threads", threads);

	if (threads > MAX_FAILING || !failslab_setup())
		return;

	must(setting_write(FAILSLAB "ignore-gfp-wait", "1"));
	fail_all(true);
	time_attach(opens, closes);
	fail_all(false);
	undo_since(settings);
	bench_row(median(opens, REPEATS), "us", "open, failing allocations, %ld threads", threads);
}

static void raise_limit(const char *path, long wanted)
{
	long limit = file_number(path, "");

	if (limit >= 0 && limit < wanted)
		must(setting_write_number(path, wanted));
}

int main(int argc, char **argv)
{
	long threads = 0, most = argc > 1 ? atol(argv[argc - 1]) : 0;

	cpu = stay_on_this_cpu();
	bench_tasks();

	raise_limit(SYSCTL("pid_max"), most + 32768);
	raise_limit(SYSCTL("threads-max"), most + 4096);
	must_open(event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), 0, cpu, -1);
	must_open(event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS), -1, cpu, -1);

	for (int i = 1; i < argc; i++) {
		long wanted = atol(argv[i]);

		if (wanted <= threads)
			errx(2, "usage: bench_lbr_attach [THREADS]..., in ascending order");
		start_idle_threads(wanted - threads);
		threads = wanted;
		bench_attach(threads);
	}
	return 0;
}
