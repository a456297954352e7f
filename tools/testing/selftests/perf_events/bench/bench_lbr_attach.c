// SPDX-License-Identifier: GPL-2.0
/*
 * bench_lbr_attach [THREADS]...: what LBR call-stack events cost. Run as root.
 *
 * All tasks run on one CPU. The first rows time a batch of context switches
 * (two threads hand a byte back and forth), thread lives, process lives or
 * restarts of an event, and give the fastest of several batches. Those without
 * an event come first, while perf's scheduler hooks are still off. An event that
 * waits does so because pinned events hold all counters.
 *
 * Next an event on this task is opened and closed: as the only hardware event,
 * beside a counter, and beside another like it. Boot with nmi_watchdog=0 to tell
 * the first two apart. Here and below, work that a close defers is in its counts,
 * but not in its time.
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
#define RESTARTS	50
#define MAX_FAILING	10000
#define MAX_COUNTERS	24	/* more than any PMU has */
#define PAUSE_US	1000000	/* for deferred freeing to finish */

static int cpu, ping[2], pong[2];

static struct perf_event_attr counter_attr(void)
{
	return event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

static int open_call_stack(pid_t pid)
{
	struct perf_event_attr attr = counter_attr();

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

static void switches(void *unused)
{
	pthread_t thread = start_thread(echo, NULL);
	char byte = 0;

	bench_begin();
	for (int i = 0; i < SWITCH_ROUNDS; i++)
		check(write(ping[1], &byte, 1) == 1 && read(pong[0], &byte, 1) == 1);
	bench_end(2 * SWITCH_ROUNDS);
	join_thread(thread);
}

static void switches_after_disable(void *fd)
{
	event_enable(*(int *)fd);
	event_disable(*(int *)fd);
	switches(NULL);
}

static void thread_lives(void *unused)
{
	bench_begin();
	for (int i = 0; i < LIVES; i++)
		run_thread(do_nothing, NULL);
	bench_end(LIVES);
}

static void process_lives(void *unused)
{
	bench_begin();
	for (int i = 0; i < LIVES; i++)
		check(!fork_fails());
	bench_end(LIVES);
}

static void restarts(void *fd)
{
	bench_begin();
	for (int i = 0; i < RESTARTS; i++) {
		event_disable(*(int *)fd);
		event_enable(*(int *)fd);
	}
	bench_end(RESTARTS);
}

#define fastest(run, arg, ...)	cost_row(bench_least(run, arg, REPEATS), "us", __VA_ARGS__)

static void bench_running(pid_t pid, const char *scope)
{
	int fd = open_call_stack(pid);

	fastest(switches, NULL, "context switch, %s call stacks", scope);
	fastest(thread_lives, NULL, "thread create + exit, %s call stacks", scope);
	fastest(restarts, &fd, "DISABLE + ENABLE, %s call stacks", scope);
	close(fd);
}

static void bench_waiting(pid_t pid, const char *scope)
{
	struct perf_event_attr attr = counter_attr();
	int pinned[MAX_COUNTERS], fd;

	attr.pinned = 1;
	for (int i = 0; i < MAX_COUNTERS; i++)
		pinned[i] = must_open(attr, -1, cpu, -1);
	fd = open_call_stack(pid);

	fastest(switches, NULL, "context switch, %s call stacks waiting for a counter", scope);
	fastest(switches_after_disable, &fd,
		"context switch, %s call stacks disabled while waiting", scope);
	check_eq(event_count(fd), 0);

	close(fd);
	for (int i = 0; i < MAX_COUNTERS; i++)
		close(pinned[i]);
}

static void bench_tasks(void)
{
	int settings;

	check(!pipe(ping) && !pipe(pong));
	fastest(switches, NULL, "context switch, no event");
	fastest(thread_lives, NULL, "thread create + exit, no event");
	fastest(process_lives, NULL, "fork + exit, no event");

	bench_running(-1, "CPU-wide");
	bench_running(0, "inherited");

	/* A rotation would add its own cost, and tidy up after a disabled event. */
	settings = undo_mark();
	if (setting_write(PMU_DIR "cpu/perf_event_mux_interval_ms", "1000"))
		warn("cannot slow down rotation");
	bench_waiting(-1, "CPU-wide");
	bench_waiting(0, "inherited");
	undo_since(settings);
}

static void open_and_close(void *unused)
{
	bench_begin();
	close(open_call_stack(0));
	bench_end_deferred(1, PAUSE_US);
}

/* Leaves a counter open. */
static void bench_first_event(void)
{
	pid_t other = start_stopped(do_nothing, NULL);
	int fd;

	usleep(PAUSE_US);
	fastest(open_and_close, NULL, "open + close, first LBR event");
	must_open(counter_attr(), -1, cpu, -1);
	fastest(open_and_close, NULL, "open + close, first LBR event beside a counter");

	/* On a task that does not run, so that no switch pays for it. */
	fd = open_call_stack(other);
	fastest(open_and_close, NULL, "open + close, further LBR event");
	close(fd);
	kill_process(other);
}

static void attach(void *unused)
{
	int fd;

	usleep(PAUSE_US);
	bench_begin();
	fd = open_call_stack(-1);
	bench_end(1);
	close(fd);
}

static void attach_failing(void *unused)
{
	fail_all(true);
	attach(NULL);
	fail_all(false);
}

static void detach(void *unused)
{
	int fd = open_call_stack(-1);

	bench_begin();
	close(fd);
	bench_end_deferred(1, PAUSE_US);
}

static long attach_kib(void)
{
	long growth;
	int fd;

	usleep(PAUSE_US);
	growth = -file_number("/proc/meminfo", "Slab:");
	fd = open_call_stack(-1);
	growth += file_number("/proc/meminfo", "Slab:");
	close(fd);
	return growth > 0 ? growth : 0;
}

static void bench_attach(long threads)
{
	long growth = attach_kib();
	int settings;

	cost_row(bench_median(attach, NULL, REPEATS), "us", "open, %ld threads", threads);
	cost_row(bench_median(detach, NULL, REPEATS), "us", "close, %ld threads", threads);
	bench_row(growth, "KiB", "memory, %ld threads", threads);

	settings = undo_mark();
	if (threads <= MAX_FAILING && failslab_setup()) {
		must(setting_write(FAILSLAB "ignore-gfp-wait", "1"));
		cost_row(bench_median(attach_failing, NULL, REPEATS), "us",
			 "open, failing allocations, %ld threads", threads);
	}
	undo_since(settings);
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
	bench_first_event();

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
