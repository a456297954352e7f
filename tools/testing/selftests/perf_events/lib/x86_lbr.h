/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A workload whose LBR call stack is known, and a checker for its samples.
 *
 * A visit descends some calls in one of several lanes, each with functions of
 * its own. At the bottom it takes a list of steps, without making any further
 * call. During a step two registers describe the stack, so each sample brings
 * along what it should contain, whichever task or image it comes from.
 */
#ifndef PERF_EVENTS_X86_LBR_H
#define PERF_EVENTS_X86_LBR_H

#include "ring.h"

#define LBR_CPUS	2
#define LBR_LANES	3
#define LBR_MAX_DEPTH	12	/* the smallest LBR with call stacks has 16 entries */
#define LBR_ANY_DEPTH	0	/* the thread's next random one */
#define LBR_PERIOD	20011

/* The CPUs that the tests use, as numbers and as masks. */
extern int lbr_cpu[LBR_CPUS];
extern cpu_set_t lbr_cpu_set[LBR_CPUS];

/* Pick the CPUs and move to the first, or skip the test. */
void require_call_stacks(void);

/* A fixture without data. */
#define LBR_FIXTURE(name)					\
	FIXTURE(name) {};					\
	FIXTURE_SETUP(name) { require_call_stacks(); }		\
	NO_TEARDOWN(name)					\
	struct takes_semicolon

/* The same, with a variant->pid for each kind of lbr_record(). */
#define LBR_SCOPE_FIXTURE(name)					\
	LBR_FIXTURE(name);					\
	FIXTURE_VARIANT(name) { pid_t pid; };			\
	FIXTURE_VARIANT_ADD(name, per_task) { .pid = 0 };	\
	FIXTURE_VARIANT_ADD(name, cpu_wide) { .pid = -1 };	\
	struct takes_semicolon

/* A system call, or one of these. */
enum { LBR_NR_END = -1, LBR_NR_SPIN = -2 };

struct lbr_step {
	long nr, arg[3];
};

#define STEP(nr, a, b, c)	((struct lbr_step){ nr, { (long)(a), (long)(b), (long)(c) } })
#define STEP_END		STEP(LBR_NR_END, 0, 0, 0)
#define STEP_SPIN		STEP(LBR_NR_SPIN, 2 * LBR_PERIOD, 0, 0)
#define STEP_NAP		STEP(SYS_nanosleep, &(struct timespec){ .tv_nsec = 2 * MSEC }, 0, 0)
#define STEP_READ(fd, byte)	STEP(SYS_read, fd, byte, 1)
#define STEP_WRITE(fd, text)	STEP(SYS_write, fd, text, 1)
#define STEP_IOCTL(fd, request)	STEP(SYS_ioctl, fd, request, 0)
#define STEP_MOVE(i)		STEP(SYS_sched_setaffinity, 0, sizeof(cpu_set_t), &lbr_cpu_set[i])
#define STEPS(...)		((const struct lbr_step[]){ __VA_ARGS__, STEP_END })

/*
 * Take @steps, which must succeed, with a stack of exactly @depth + 1 frames.
 * With @has_base, what the LBR already holds stays below them.
 */
void __lbr_visit(int lane, int depth, bool has_base, const struct lbr_step *steps);
#define lbr_visit(lane, depth, ...) __lbr_visit(lane, depth, false, STEPS(__VA_ARGS__))

/* Sleep and then spin, at a new depth each time. */
void lbr_nap(int rounds);

/* A thread that sleeps at the bottom of a visit until it gets a turn. */
struct lbr_peer {
	pthread_t thread;
	pid_t tid;
	int lane;
	int in[2], out[2];
};

struct lbr_peer *lbr_peer_start(int lane);
void lbr_peer_stop(struct lbr_peer *peer);
/* Take turns with @peer, or with a new thread. */
void lbr_play(struct lbr_peer *peer, int rounds);
void lbr_match(int rounds);

/* An event that samples user mode with the given branch filter. */
struct perf_event_attr lbr_filter_attr(__u64 filter);
/* As KVM's event for the LBR of a guest. It needs no counter, and gets on beside any filter. */
struct perf_event_attr lbr_guest_attr(void);

static inline struct perf_event_attr lbr_attr(void)
{
	return lbr_filter_attr(PERF_SAMPLE_BRANCH_CALL_STACK);
}

/* The recording: one event and ring for each CPU, and the verdicts on their samples so far. */
extern struct lbr_recording {
	struct ring *ring[LBR_CPUS];
	int whole;
	int cut;	/* lacks outer frames */
	int wrong;	/* has a frame that is stale or another task's */
} recording;

/* Record @pid and its descendants, or everything if it is -1. */
void lbr_record(pid_t pid);
void lbr_record_attr(struct perf_event_attr attr, pid_t pid, unsigned long flags);
void lbr_stop(void);

/* Judge the samples in the rings. Returns the number of verdicts so far. */
int lbr_collect(void);
/* Whether there were samples since the last call, none wrong and, unless @may_be_cut, all whole. */
bool lbr_stacks_hold(bool may_be_cut);

#define EXPECT_WHOLE_STACKS()	EXPECT_TRUE(lbr_stacks_hold(false))
#define EXPECT_NO_WRONG_STACK()	EXPECT_TRUE(lbr_stacks_hold(true))

#endif /* PERF_EVENTS_X86_LBR_H */
