/* SPDX-License-Identifier: GPL-2.0 */
/* What all processes of the soak test share. main.c describes the test. */
#ifndef PERF_EVENTS_SOAK_H
#define PERF_EVENTS_SOAK_H

#include <semaphore.h>
#include <stdatomic.h>

#include "machine.h"
#include "task.h"
#include "workload.h"

#define MAX_CPUS	4
#define NR_WORKERS	3
#define NR_TARGETS	2	/* for each worker */
#define SOAK_FD		3	/* holds struct soak, and outlasts exec */

#define BIT(n)		(1ULL << (n))
#define for_each(item, array) \
	for (typeof(&(array)[0]) item = (array); item < (array) + ARRAY_SIZE(array); item++)

/* kind_names[] and op_names[] follow these line by line. */
enum kind {
	SOFTWARE, CLOCK, TRACEPOINT, WAKING, BREAKPOINT, COUNTING, SAMPLING,
	PEBS, BTS, INTEL_BTS, LBR, CALL_STACK,
	SINK,
	NR_KINDS
};

enum op {
	OP_OPEN_TASK, OP_OPEN_CPU, OP_OPEN_TASK_CPU, OP_OPEN_SIBLING, OP_CLOSE, OP_READ,
	OP_ENABLE, OP_DISABLE, OP_RESET, OP_REFRESH, OP_PERIOD, OP_FILTER, OP_MODIFY,
	OP_MMAP, OP_MUNMAP, OP_REDIRECT, OP_POLL, OP_PAUSE,
	OP_OPEN_INHERIT, OP_OPEN_INHERIT_STAT, OP_OPEN_REMOVE_ON_EXEC,
	OP_FORK, OP_THREAD, OP_EXEC, OP_KILL, OP_MIGRATE,
	OP_HOTPLUG, OP_INJECT,
	OP_OPEN_PERCPU_OUTPUT, OP_ADD_SINK, OP_SHARE_SINKS,
	OP_SNAPSHOT, OP_SNAPSHOT_WRAPPED,
	OP_OPEN_CGROUP, OP_MAKE_CGROUP, OP_ENTER_CGROUP, OP_REMOVE_CGROUP,
	OP_SET_BPF, OP_LINK_BPF, OP_UNLINK_BPF,
	OP_SUSPEND,
	OP_OPEN_PROCESS, OP_JOIN_PROCESS,
	NR_OPS
};

/* Where a BPF program runs. */
enum hook { ON_OVERFLOW, ON_TRACEPOINT, NR_HOOKS };

extern struct soak {
	/* The machine. */
	int cpus[MAX_CPUS], nr_cpus;
	struct perf_event_attr attrs[NR_KINDS];
	uint64_t available, left_out;		/* masks of kinds, and of operations */
	long pid_max;
	long lbr_depth;
	bool hybrid;
	pid_t supervisor;
	uint64_t top_cgroup;			/* the id of the oldest of the test's */

	/* The round. */
	unsigned int round, kinds;
	pid_t workers[NR_WORKERS];
	sem_t pokes[NR_WORKERS * NR_TARGETS];
	atomic_ulong steps;
	atomic_ulong hotplugs;			/* odd while a CPU may be offline */
	atomic_bool stop, failed;

	/* What has happened. */
	atomic_ulong done[NR_OPS], refused[NR_OPS], opened[NR_KINDS];
	atomic_ulong samples[NR_KINDS], records[PERF_RECORD_MAX];
	atomic_ulong branches;
	atomic_ulong sink_samples, cgroup_samples;
} *soak;

#define possible(op)		(!(soak->left_out & BIT(op)))
#define cpu_is_offline()	(soak->hotplugs % 2)

/* Each thread has its own sequence of choices. */
extern __thread uint64_t random_state;

/* SplitMix64: states that are close give unrelated sequences. */
static inline uint64_t random_bits(void)
{
	uint64_t bits = random_state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

#define pick(n)		((unsigned int)(random_bits() % (n)))
#define one_in(n)	(!pick(n))
#define PICK(array)	((array)[pick(ARRAY_SIZE(array))])
#define pick_cpu()	(soak->cpus[pick(soak->nr_cpus)])

/* A set of error numbers, in which 0 stands for success. */
#define ERR(error)		((error) < 64 ? BIT((error) % 64) : 0)
#define OK			ERR(0)
#define ERR_IF(cond, error)	((cond) ? ERR(error) : 0)

/* End the calling process, and have all others stop. */
#define fail(format, ...) \
	(give_up(0), die("round %u, task %d: " format, soak->round, gettid(), ##__VA_ARGS__))

/* main.c */
void give_up(int signal);

/* totals.c */
extern const char * const kind_names[NR_KINDS], * const op_names[NR_OPS];
bool outcome(enum op op, int error, uint64_t legal);
void leave_out(uint64_t ops, const char *what);
unsigned int missing_kinds(void);
const char *missing(void);
void print_totals(void);

/* upsets.c */
extern __thread bool injects;
void setup_upsets(void);
void maybe_inject(unsigned int range);
bool disarm(void);
void toggle_cpu(void);
void suspend(void);
bool hotplug_since(unsigned long then);

/* kinds.c */
void setup_kinds(void);
uint64_t probe_kinds(void);
unsigned int pick_kinds(bool overtime);

/* overwrite.c */
void setup_overwrite(void);

/* cgroups.c */
void setup_cgroups(void);
bool cgroups_are_released(void);

/* programs.c */
void setup_programs(void);
uint64_t program_runs(enum hook hook);
void close_counters(void);
bool programs_are_released(void);

/* tasks.c */
extern long watched[2];
void work(void);
void act(void);
pid_t pick_task(void);
bool may_be_gone(pid_t pid);
void poke_target(void);
int exec_main(const char *target, const char *seed);

/* worker.c */
extern int worker_number;
__noreturn void worker_main(int steps);

#endif /* PERF_EVENTS_SOAK_H */
