// SPDX-License-Identifier: GPL-2.0
/*
 * bench_process THREADS...: the cost of profiling a process with so many threads.
 *
 * It uses one process event where the kernel has those, and otherwise what perf
 * does then: an inherited event for each thread and CPU. The labels are the same.
 * That is left out, as "-", above MAX_FDS descriptors.
 *
 *   open+close   of a counter, on a process whose threads sleep
 *   memory       growth of the unreclaimable slabs while that event is open,
 *                less that for the first size, for each further thread
 *   create+join  median time for a thread that does nothing
 *   switch       two threads, or a thread and another process, yield to each other
 *   descriptors  all that each tool of the perf in PATH holds, once it runs
 */
#include <dirent.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "bench.h"
#include "process.h"

#define MAX_FDS		40000
#define TOOL_THREADS	200
#define SWITCHES	200
#define RUNS		7
#define KEYS		"/tmp/bench_process.keys"

static bool whole;
static int nr_cpus, fds[MAX_FDS], nr_fds;

static struct perf_event_attr counter_attr(void)
{
	return inherited_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

/* What perf record asks for, with a period that is never reached. */
static struct perf_event_attr sampler_attr(bool call_stacks)
{
	struct perf_event_attr attr = counter_attr();

	attr.sample_period = 1 << 30;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.sample_id_all = 1;
	attr.task = 1;
	if (call_stacks) {
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;
	}
	return attr;
}

static void attach(struct perf_event_attr attr, pid_t pid)
{
	struct dirent *entry;
	DIR *dir;

	if (whole) {
		fds[nr_fds++] = process_open(attr, pid);
		return;
	}

	dir = opendir(path_of("/proc/%d/task", pid));
	check(dir);
	while ((entry = readdir(dir))) {
		for (int cpu = 0; atoi(entry->d_name) && cpu < nr_cpus; cpu++)
			fds[nr_fds++] = must_open(attr, atoi(entry->d_name), cpu, -1);
	}
	closedir(dir);
}

static void detach(void)
{
	while (nr_fds)
		close(fds[--nr_fds]);
}

static void *add_threads(void *nr)
{
	start_idle_threads((long)nr);
	return NULL;
}

static void open_and_close(void *pid)
{
	bench_begin();
	attach(counter_attr(), (long)pid);
	detach();
	bench_end(1);
}

static void bench_attach(int argc, char **argv)
{
	struct puppet puppet = puppet_start(1);
	long threads = 1, first = atol(argv[1]), first_kb = 0;

	for (int i = 1; i < argc; i++) {
		long kb;

		puppet_run(puppet, 0, add_threads, atol(argv[i]) - threads);
		threads = atol(argv[i]);
		if (!whole && threads * nr_cpus > MAX_FDS)
			break;

		/* Let what the last round has closed be freed. */
		sleep(2);
		kb = meminfo_kb("SUnreclaim:");
		attach(counter_attr(), puppet.pid);
		kb = meminfo_kb("SUnreclaim:") - kb;
		detach();
		if (i == 1)
			first_kb = kb;
		else
			bench_row((double)(kb - first_kb) / (threads - first), "kB",
				  "kernel memory for a sleeping thread, %ld threads", threads);

		cost_row(bench_least(open_and_close, (void *)(long)puppet.pid, whole ? RUNS : 2),
			 "us", "open+close, %ld threads", threads);
	}
	kill_process(puppet.pid);
}

static void *yield_forever(void *arg)
{
	for (;;)
		sched_yield();
	return NULL;
}

static void yield_batch(void *arg)
{
	bench_begin();
	for (int i = 0; i < SWITCHES / 2; i++)
		sched_yield();
	bench_end(SWITCHES);
}

struct setup {
	const char *name;
	struct perf_event_attr attr;
};

static void *bench_threads(void *arg)
{
	struct setup *setup = arg;
	pid_t other = start_stopped(yield_forever, NULL);

	if (setup->attr.size)
		attach(setup->attr, getpid());
	if (setup->attr.sample_period) {
		/* The rings are overwritten, so that no record is cheaper for being lost. */
		int owner = whole ? must_open(dummy_attr(), getppid(), 0, -1) : fds[0];

		check(ring_try_map_prot(owner, setup->attr, 16, PROT_READ));
		check(!whole || !set_output(fds[0], owner));
	}

	cost_row(thread_life(101), "us", "create+join, %s", setup->name);

	resume(other);
	cost_row(bench_least(yield_batch, NULL, RUNS), "us", "switch to another process, %s",
		 setup->name);
	kill_process(other);

	start_thread(yield_forever, NULL);
	cost_row(bench_least(yield_batch, NULL, RUNS), "us", "switch between threads, %s",
		 setup->name);
	return NULL;
}

static int count_fds(pid_t pid, int *events)
{
	DIR *dir = opendir(path_of("/proc/%d/fd", pid));
	struct dirent *entry;
	int all = 0;

	*events = 0;
	while (dir && (entry = readdir(dir))) {
		char link[64] = "";

		all += readlinkat(dirfd(dir), entry->d_name, link, sizeof(link) - 1) > 0;
		*events += !strcmp(link, "anon_inode:[perf_event]");
	}
	if (dir)
		closedir(dir);
	return all;
}

static void *run_shell(void *command)
{
	execlp("sh", "sh", "-c", command, NULL);
	die("sh: %m");
}

static void bench_tool(const char *tool, const char *options, pid_t target)
{
	int now = 0, before, events = 0;
	char command[256];
	pid_t perf;

	snprintf(command, sizeof(command), "exec perf %s %s -p %d <>" KEYS " >/dev/null 2>&1",
		 tool, options, target);
	perf = start_process(run_shell, command);

	/* It has settled once it has events, sleeps, and has opened nothing for a second. */
	do {
		before = now;
		sleep(1);
		now = count_fds(perf, &events);
	} while (task_state(perf) != 'Z' && (!events || now != before || task_state(perf) != 'S'));

	if (events)
		bench_row(now, "fds", "descriptors, perf %s -p, %d threads", tool, TOOL_THREADS);
	kill_process(perf);
}

static void bench_tools(void)
{
	struct puppet puppet = puppet_start(1);

	must(mkfifo(KEYS, 0600));
	puppet_run(puppet, 0, add_threads, TOOL_THREADS - 1);
	bench_tool("record", "-o /dev/null", puppet.pid);
	bench_tool("record --off-cpu", "-o /dev/null", puppet.pid);
	bench_tool("stat", "", puppet.pid);
	bench_tool("top", "--stdio -d 100", puppet.pid);
	bench_tool("trace", "", puppet.pid);
	must(unlink(KEYS));
	kill_process(puppet.pid);
}

int main(int argc, char **argv)
{
	struct setup setups[] = {
		{ "no event" },
		{ "counting", counter_attr() },
		{ "sampling", sampler_attr(false) },
		{ "call stacks", sampler_attr(true) },
	};

	if (argc < 2)
		die("usage: %s THREADS...", argv[0]);

	move_to_cpu(0);
	nr_cpus = sysconf(_SC_NPROCESSORS_ONLN);
	whole = has_process_events();
	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2 * MAX_FDS, 2 * MAX_FDS }));
	allow_many_tasks();

	/* The scheduler's hooks stay on for a second after the last event. */
	sleep(2);
	for (int i = 0; i < ARRAY_SIZE(setups); i++)
		run_process(bench_threads, &setups[i]);

	/* The first event of the machine has more to set up. */
	must_open(counter_attr(), 0, -1, -1);
	bench_attach(argc, argv);
	bench_tools();
	return 0;
}
