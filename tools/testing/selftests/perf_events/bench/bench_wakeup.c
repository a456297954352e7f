// SPDX-License-Identifier: GPL-2.0
/*
 * The cost of waking a task that has perf events, and of inheriting the events
 * that a wakeup can reach.
 *
 * A wakeup is the median time inside one write() to an eventfd that a task on
 * another CPU sleeps on. That task has one counting sched_waking event for the
 * CPU of the waker, unless the label says otherwise. "Unrelated" events are of
 * sched_process_exec, for the same CPU. The row without a listener should match
 * the row without events, since neither has a reason to take a lock.
 *
 * A thread is the median time of pthread_create() and pthread_join() on one CPU,
 * under inherited events of sched_stat_* tracepoints. Schedstats are off, so
 * they never fire and only their upkeep is timed. Each row is repeated with
 * "plain" tracepoints, which do not fire either but name no target task. Their
 * events stay out of the index, so the ratio of the two is what the index costs.
 * On a kernel that looks up the tracepoint of each clone, it shows that instead.
 */
#include <sys/resource.h>

#include "bench.h"
#include "wakeup.h"

#define ROUNDS		101
#define MAX_EVENTS	4096
#define NR_TRACEPOINTS	4

static const struct {
	const char *name, *tracepoints[NR_TRACEPOINTS];
} kinds[] = {
	{ "sched_stat", { STAT_SLEEP, "sched/sched_stat_wait", "sched/sched_stat_blocked",
			  "sched/sched_stat_iowait" } },
	{ "plain", { "sched/sched_process_exec", "sched/sched_pi_setprio",
		     "sched/sched_kthread_stop", "sched/sched_kthread_stop_ret" } },
};

static int cpus[2], fds[MAX_EVENTS], nr_fds;

static void open_events(int nr, struct perf_event_attr attr, pid_t pid, int cpu)
{
	while (nr-- && nr_fds < MAX_EVENTS)
		fds[nr_fds++] = must_open(attr, pid, cpu, -1);
}

static void close_events(void)
{
	while (nr_fds)
		close(fds[--nr_fds]);
}

static void wake(void *sleeper)
{
	/* Let the other CPU go idle. */
	usleep(1000);
	bench_begin();
	sleeper_poke(sleeper);
	bench_end(1);
	sleeper_settle(sleeper);
}

/* Measure the wakeups of @sleeper with @listeners events of WAKING and @nr of @other. */
static struct op_cost wakeup(struct sleeper *sleeper, int listeners, int nr, const char *other)
{
	struct op_cost cost;

	open_events(listeners, tracepoint_attr(WAKING), sleeper->pid, cpus[0]);
	open_events(nr, tracepoint_attr(other), sleeper->pid, cpus[0]);
	cost = bench_median(wake, sleeper, ROUNDS);
	close_events();
	return cost;
}

static void bench_wakeups(void)
{
	const char *unrelated = "sched/sched_process_exec";
	struct sleeper *sleeper = sleeper_start(cpus[1], 0);
	/* Keep the tracepoint on for all rows. This event is not on our CPU. */
	int holder = must_open(tracepoint_attr(WAKING), 0, cpus[1], -1);
	static const int beside[] = { 0, 100, 1000 };

	cost_row(wakeup(sleeper, 0, 0, unrelated), "us", "wakeup of a task without events");
	cost_row(wakeup(sleeper, 0, 1000, unrelated), "us",
		 "wakeup with no listener and 1000 unrelated events");
	for (size_t i = 0; i < ARRAY_SIZE(beside); i++)
		cost_row(wakeup(sleeper, 1, beside[i], unrelated), "us",
			 "wakeup beside %d unrelated events", beside[i]);
	cost_row(wakeup(sleeper, 1, 1000, "sched/sched_wakeup_new"), "us",
		 "wakeup beside 1000 sched_wakeup_new events");

	close(holder);
	kill_process(sleeper->pid);
}

static void inherit_event(const char *tracepoint, int cpu)
{
	struct perf_event_attr attr = tracepoint_attr(tracepoint);

	attr.inherit = 1;
	open_events(1, attr, 0, cpu);
}

/* As under perf record, only one event is for the CPU that we run on. */
static void on_two_cpus(const char * const *tracepoints, int nr_events)
{
	for (int i = 0; i < nr_events; i++)
		inherit_event(tracepoints[0], cpus[i > 0]);
}

/* No two events have the same key, which is the worst case for the index. */
static void on_each_cpu(const char * const *tracepoints, int nr_events)
{
	for (int i = 0; i < nr_events; i++)
		inherit_event(tracepoints[i % NR_TRACEPOINTS], i / NR_TRACEPOINTS);
}

static void compare_threads(void (*inherit)(const char * const *, int), int nr_events,
			    const char *keys)
{
	struct op_cost cost[2];

	for (int i = 0; i < 2; i++) {
		inherit(kinds[i].tracepoints, nr_events);
		cost[i] = thread_life(ROUNDS);
		cost_row(cost[i], "us", "thread with %d %s events, %s",
			 nr_events, kinds[i].name, keys);
		close_events();
	}
	bench_row(100 * cost[0].us / cost[1].us, "%", "sched_stat over plain, %d events, %s",
		  nr_events, keys);
}

int main(void)
{
	struct rlimit files = { 2 * MAX_EVENTS, 2 * MAX_EVENTS };
	static const int inherited[] = { 1, 64, 256 };

	require_wakeups(cpus);
	if (file_number(SCHEDSTATS, ""))
		die("needs CONFIG_SCHEDSTATS, and 0 in " SCHEDSTATS);
	must(setrlimit(RLIMIT_NOFILE, &files));

	bench_wakeups();
	cost_row(thread_life(ROUNDS), "us", "thread without events");
	for (size_t i = 0; i < ARRAY_SIZE(inherited); i++)
		compare_threads(on_two_cpus, inherited[i], "one tracepoint");
	compare_threads(on_each_cpu, NR_TRACEPOINTS * sysconf(_SC_NPROCESSORS_CONF),
			"all different");
	return 0;
}
