// SPDX-License-Identifier: GPL-2.0
/* The LBR goes on recording after a debug exception, which turns it off. */
#include <asm/processor-flags.h>
#include <linux/hw_breakpoint.h>
#include <sys/ptrace.h>

#include "harness.h"
#include "x86_lbr_frames.h"

enum { TRAPPING = 1, AFTER };

static char watched;

static lbr_frame void trap(const struct lbr_step *cause)
{
	lbr_do(TRAPPING, *cause);
}

static lbr_frame void go_on(void)
{
	lbr_look(AFTER);
}

static lbr_frame void outer(void *cause)
{
	trap(cause);
	go_on();
}

FIXTURE(debug) {};

FIXTURE_VARIANT(debug) {
	pid_t pid;
	bool plain;	/* record the latest calls, not a stack */
};

FIXTURE_VARIANT_ADD(debug, per_task) { .pid = 0 };
FIXTURE_VARIANT_ADD(debug, cpu_wide) { .pid = -1 };
FIXTURE_VARIANT_ADD(debug, plain_branches) { .plain = true };

FIXTURE_SETUP(debug)
{
	struct perf_event_attr attr = lbr_frames_attr(lbr_attr());

	require_call_stacks();
	if (variant->plain)
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL;
	lbr_record_attr(attr, variant->pid, 0);
}

NO_TEARDOWN(debug)

/* A context switch wipes plain branches, so one sample that has the calls will do. */
static bool has_new_branches(void)
{
	for_each_stack(stack, AFTER) {
		if (stack->nr >= 2 && stack->entries[0].to == (uintptr_t)lbr_leaf &&
		    stack->entries[1].to == (uintptr_t)go_on)
			return true;
	}
	return false;
}

static int runs;

/* Run @fn again if a context switch has wiped the calls before their first sample. */
static bool gives_new_branches(void (*fn)(void *arg), void *arg)
{
	do
		lbr_run(fn, arg);
	while (++runs < 4 && !has_new_branches());

	return has_new_branches();
}

/* Whether the samples of a run of @fn see the calls that it makes after its trap. */
static bool goes_on(bool plain, void (*fn)(void *arg), void *arg)
{
	if (plain)
		return gives_new_branches(fn, arg);

	lbr_run(fn, arg);
	runs++;
	return lbr_frames_are(AFTER, FRAMES(lbr_leaf, go_on, fn), false);
}

static int open_breakpoint(int type, const void *address, bool in_kernel)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_BREAKPOINT, 0);

	attr.bp_type = type;
	attr.bp_addr = (uintptr_t)address;
	attr.bp_len = type == HW_BREAKPOINT_X ? sizeof(long) : 1;
	attr.exclude_user = in_kernel;
	attr.exclude_kernel = !in_kernel;
	return open_or_skip(attr, 0, -1, -1);
}

TEST_F(debug, watchpoint_in_user_mode)
{
	int fd = open_breakpoint(HW_BREAKPOINT_W, &watched, false);

	EXPECT_TRUE(goes_on(variant->plain, outer, &STEP_STORE(&watched)));
	EXPECT_EQ(runs, event_count(fd));
}

TEST_F(debug, watchpoint_in_kernel_mode)
{
	int zero = must(open("/dev/zero", O_RDONLY)), fd;

	watched = 1;
	fd = open_breakpoint(HW_BREAKPOINT_W, &watched, true);
	EXPECT_TRUE(goes_on(variant->plain, outer, &STEP_READ(zero, &watched)));
	EXPECT_EQ(runs, event_count(fd));
}

TEST_F(debug, instruction_breakpoint)
{
	int fd = open_breakpoint(HW_BREAKPOINT_X, lbr_leaf_store, false);

	EXPECT_TRUE(goes_on(variant->plain, outer, &STEP_STORE(&watched)));
	EXPECT_EQ(runs, event_count(fd));
}

static _Atomic int steps;

static void count_step(int sig)
{
	steps++;
}

static lbr_frame void step_self(void *arg)
{
	asm volatile("pushfq; orq %0, (%%rsp); popfq" : : "i" (X86_EFLAGS_TF) : "cc", "memory");
	trap(&STEP_END);
	asm volatile("pushfq; andq %0, (%%rsp); popfq" : : "i" (~X86_EFLAGS_TF) : "cc", "memory");
	go_on();
}

TEST_F(debug, single_step_with_signals)
{
	signal(SIGTRAP, count_step);
	EXPECT_TRUE(goes_on(variant->plain, step_self, NULL));
	EXPECT_GT(steps, 10);
}

static lbr_frame void be_stepped(void *pid)
{
	/* Stop in this frame, and be stepped into and out of others. */
	lbr_do(TRAPPING, STEP(SYS_kill, pid, SIGSTOP, 0));
	for (int i = 0; i < 100; i++)
		trap(&STEP_END);
	go_on();
}

static lbr_frame void step_child(void *arg)
{
	pid_t child = fork_child();

	if (!child) {
		must(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		be_stepped((void *)(long)getpid());
		_exit(0);
	}
	for (int i = 0; i < 100; i++) {
		check_eq(waitpid(child, NULL, 0), child);
		must(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL));
	}
	check_eq(waitpid(child, NULL, 0), child);
	must(ptrace(PTRACE_DETACH, child, NULL, NULL));
	check(reap(child));
}

TEST_F(debug, single_step_by_debugger)
{
	if (variant->plain) {
		EXPECT_TRUE(gives_new_branches(step_child, NULL));
		return;
	}
	lbr_run(step_child, NULL);
	EXPECT_TRUE(lbr_frames_are(AFTER, FRAMES(lbr_leaf, go_on, be_stepped), true));
}

TEST_MAIN(120)
