// SPDX-License-Identifier: GPL-2.0
/*
 * A random mix of all that can be done to events, while tasks and CPUs come and
 * go and allocations fail. Every record and every error is checked. It finds
 * most on a kernel with KASAN, lockdep and kmemleak.
 *
 * The mix runs in rounds, each with new workers and some of the kinds of event.
 * No event outlives its round, so what the kernel sets up for the first user of
 * a feature is torn down again and again, and a long run needs no more memory
 * than a short one.
 *
 * PERF_TEST_SECONDS is the least time to run. PERF_TEST_SEED decides the
 * choices, as far as they do not depend on who wins a race. Only with
 * PERF_TEST_SUSPEND_SECONDS is the machine suspended now and then, for that long.
 */
#include <limits.h>

#include "soak.h"
#include "x86_ds.h"

#define DEFAULT_SECONDS		15
#define STEPS_PER_ROUND		120	/* of each worker */
#define ROUNDS_PER_SUSPEND	16
/* How long to go on for what has not happened when the time is up. */
#define MAX_EXTRA_ROUNDS	100
/* The kernel frees some things in the background. What lasts this long has leaked. */
#define RELEASE_MS		60000

struct soak *soak;
__thread uint64_t random_state;
static uint64_t deadline;
static unsigned int had_ds;

static bool time_is_up(void)
{
	return clock_ns(CLOCK_BOOTTIME) >= deadline;
}

void give_up(int signal)
{
	soak->failed = true;
	soak->stop = true;
}

/* Reap workers, and the orphans of their trees. Returns whether any task is left. */
static bool reap_some(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		bool legal = !status || status == SIGKILL;

		for_each(worker, soak->workers) {
			if (*worker == pid) {
				legal = !status;
				*worker = 0;
			}
		}
		if (!legal) {
			ksft_print_msg("round %u: process %d ended with status %#x\n",
				       soak->round, pid, status);
			give_up(0);
		}
	}
	return !pid;
}

static void run_round(void)
{
	/* In overtime, short rounds get to what is missing sooner. */
	int steps = time_is_up() ? STEPS_PER_ROUND / 3 : STEPS_PER_ROUND;
	unsigned long next_hotplug, next_suspend = ULONG_MAX;

	random_state = (uint64_t)test_seed() << 32 | ++soak->round;
	soak->kinds = pick_kinds(time_is_up());
	for (worker_number = 0; worker_number < NR_WORKERS; worker_number++) {
		uint64_t seed = random_bits();
		pid_t pid = fork_child();

		if (!pid) {
			random_state = seed;
			worker_main(steps);
		}
		soak->workers[worker_number] = pid;
	}

	/* Hotplug keeps pace with the workers, so a slow machine gets the same mix. */
	next_hotplug = soak->steps + pick(NR_WORKERS * steps);
	if (possible(OP_SUSPEND) && (!soak->done[OP_SUSPEND] || one_in(ROUNDS_PER_SUSPEND)))
		next_suspend = soak->steps + pick(NR_WORKERS * steps);
	while (reap_some()) {
		if (time_is_up() && !missing())
			soak->stop = true;
		if (!soak->stop && possible(OP_HOTPLUG) && soak->steps >= next_hotplug) {
			toggle_cpu();
			next_hotplug = soak->steps + pick(cpu_is_offline() ? steps : 4 * steps);
		}
		if (!soak->stop && soak->steps >= next_suspend) {
			suspend();
			next_suspend = ULONG_MAX;
		}
		usleep(20000);
	}
	if (cpu_is_offline())
		toggle_cpu();
}

/* The mask of the CPUs that have a debug store. */
static unsigned int cpus_with_ds(void)
{
	unsigned int cpus = 0;

	for (int i = 0; i < soak->nr_cpus; i++)
		cpus |= !!ds_area(soak->cpus[i]) << i;
	return cpus;
}

static bool pmu_is_released(void)
{
	return eventually(!(cpus_with_ds() & ~had_ds), RELEASE_MS) &&
	       probe_kinds() == soak->available;
}

static void setup(void)
{
	require_root();
	must(prctl(PR_SET_CHILD_SUBREAPER, 1));
	signal(SIGHUP, give_up);
	signal(SIGINT, give_up);
	signal(SIGPIPE, give_up);
	signal(SIGTERM, give_up);

	soak->nr_cpus = allowed_cpus(soak->cpus, MAX_CPUS);
	soak->supervisor = getpid();
	soak->pid_max = file_number(SYSCTL("pid_max"), "");
	had_ds = cpus_with_ds();
	setup_kinds();
	setup_upsets();
	setup_overwrite();
	setup_cgroups();
	setup_programs();
}

int main(int argc, char **argv)
{
	const char *length = getenv("PERF_TEST_SECONDS");
	unsigned long seconds = length ? strtoul(length, NULL, 0) : DEFAULT_SECONDS;
	bool execed = argc == 4 && !strcmp(argv[1], "--exec");
	bool had_warned;

	if (!execed)
		must(ftruncate(dup2(memfd_create("x86_soak", 0), SOAK_FD), sizeof(*soak)));
	soak = mmap(NULL, sizeof(*soak), PROT_READ | PROT_WRITE, MAP_SHARED, SOAK_FD, 0);
	check(soak != MAP_FAILED);
	if (execed)
		return exec_main(argv[2], argv[3]);

	ksft_print_header();
	had_warned = kernel_warned();
	setup();
	ksft_set_plan(6);
	ksft_print_msg("PERF_TEST_SEED=%u PERF_TEST_SECONDS=%lu\n", test_seed(), seconds);

	deadline = clock_ns(CLOCK_BOOTTIME) + seconds * 1000 * MSEC;
	for (int extra = 0; !soak->stop && extra < MAX_EXTRA_ROUNDS; extra += time_is_up())
		run_round();

	print_totals();
	ksft_test_result(!soak->failed, "records_and_errors_are_legal\n");
	ksft_test_result(!missing(), "everything_happened\n");
	ksft_test_result(pmu_is_released(), "pmu_is_released\n");
	ksft_test_result(eventually(cgroups_are_released(), RELEASE_MS), "cgroups_are_released\n");
	close_counters();
	ksft_test_result(eventually(programs_are_released(), RELEASE_MS),
			 "programs_are_released\n");
	ksft_test_result(kernel_warned() == had_warned, "kernel_did_not_warn\n");
	ksft_finished();
}
