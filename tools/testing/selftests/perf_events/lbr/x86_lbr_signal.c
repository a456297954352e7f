// SPDX-License-Identifier: GPL-2.0
/* In an LBR call stack, a signal handler is called from the address that it interrupts. */
#include <sys/resource.h>
#include <ucontext.h>

#include "harness.h"
#include "x86_lbr_frames.h"

#define STEP_RAISE(sig)	STEP(SYS_tkill, gettid(), sig, 0)

enum { BEFORE = 1, HANDLING, NESTED, RESUMED, AFTER };

static void handle(int sig, void *handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	must(sigaction(sig, &action, NULL));
}

static lbr_frame void handler(int sig)
{
	lbr_look(HANDLING);
}

static lbr_frame void sleepy_handler(int sig)
{
	lbr_do(HANDLING, STEP_NAP, STEP_SPIN, STEP_MOVE(1), STEP_SPIN);
}

static lbr_frame void nested_handler(int sig)
{
	lbr_look(NESTED);
}

static lbr_frame void nesting_handler(int sig)
{
	lbr_do(HANDLING, STEP_RAISE(SIGUSR2), STEP_SPIN);
}

static lbr_frame void inner(const struct lbr_step *cause)
{
	lbr_do(RESUMED, *cause, STEP_SPIN);
}

static lbr_frame void outer(void *cause)
{
	inner(cause);
	lbr_look(AFTER);
}

/* @fn is to handle the signal that @cause brings on, while the leaf stands @at. */
static void check_signal(struct __test_metadata *_metadata, struct lbr_step cause, void *fn,
			 const void *at)
{
	lbr_run(outer, &cause);
	EXPECT_FRAMES(HANDLING, lbr_leaf, fn, lbr_leaf, inner, outer);
	EXPECT_SOURCE(HANDLING, 1, at);
	EXPECT_FRAMES(RESUMED, lbr_leaf, inner, outer);
	EXPECT_FRAMES(AFTER, lbr_leaf, outer);
}

LBR_SCOPE_FIXTURE(signals);

TEST_F(signals, after_system_call)
{
	lbr_record_frames(variant->pid);
	handle(SIGUSR1, handler, 0);
	check_signal(_metadata, STEP_RAISE(SIGUSR1), handler, lbr_leaf_syscall_return);
}

static void *guarded_page;

static lbr_frame void fault_handler(int sig)
{
	lbr_do(HANDLING, STEP_SPIN, STEP(SYS_mprotect, guarded_page, 1, PROT_READ | PROT_WRITE));
}

TEST_F(signals, after_fault)
{
	guarded_page = shared_alloc(1);
	must(mprotect(guarded_page, 1, PROT_NONE));
	lbr_record_frames(variant->pid);
	handle(SIGSEGV, fault_handler, 0);
	check_signal(_metadata, STEP_STORE(guarded_page), fault_handler, lbr_leaf_store);
}

TEST_F(signals, handler_sleeps_and_migrates)
{
	lbr_record_frames(variant->pid);
	handle(SIGUSR1, sleepy_handler, 0);
	check_signal(_metadata, STEP_RAISE(SIGUSR1), sleepy_handler, lbr_leaf_syscall_return);
}

TEST_F(signals, on_alternate_stack)
{
	stack_t stack = { .ss_sp = shared_alloc(1 << 17), .ss_size = 1 << 17 };

	must(sigaltstack(&stack, NULL));
	lbr_record_frames(variant->pid);
	handle(SIGUSR1, handler, SA_ONSTACK);
	check_signal(_metadata, STEP_RAISE(SIGUSR1), handler, lbr_leaf_syscall_return);
}

TEST_F(signals, nested)
{
	lbr_record_frames(variant->pid);
	handle(SIGUSR1, nesting_handler, 0);
	handle(SIGUSR2, nested_handler, 0);
	check_signal(_metadata, STEP_RAISE(SIGUSR1), nesting_handler, lbr_leaf_syscall_return);
	EXPECT_FRAMES(NESTED, lbr_leaf, nested_handler, lbr_leaf, nesting_handler,
		      lbr_leaf, inner, outer);
	EXPECT_SOURCE(NESTED, 1, lbr_leaf_syscall_return);
}

static void raise_two(const sigset_t *mask)
{
	must(sigprocmask(SIG_BLOCK, mask, NULL));
	raise(SIGUSR1);
	raise(SIGUSR2);
}

static lbr_frame void unblock(void *mask)
{
	register long size asm("r10") = 8;
	long ret = SYS_rt_sigprocmask;

	asm volatile("syscall" : "+a" (ret) : "D" (SIG_UNBLOCK), "S" (mask), "d" (0), "r" (size)
		     : "rcx", "r11", "memory");
	lbr_look(AFTER);
}

/* The second signal interrupts the first handler before its first instruction. */
TEST_F(signals, two_at_once)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	sigaddset(&mask, SIGUSR2);
	lbr_record_frames(variant->pid);
	handle(SIGUSR1, handler, 0);
	handle(SIGUSR2, nested_handler, 0);

	raise_two(&mask);
	lbr_run(unblock, &mask);
	EXPECT_FRAMES(NESTED, lbr_leaf, nested_handler, handler, unblock);
	EXPECT_SOURCE(NESTED, 1, handler);
	EXPECT_FRAMES(HANDLING, lbr_leaf, handler, unblock);
	EXPECT_FRAMES(AFTER, lbr_leaf, unblock);
}

TEST_F(signals, ignored)
{
	lbr_record_frames(variant->pid);
	handle(SIGUSR1, SIG_IGN, 0);
	lbr_run(outer, &STEP_RAISE(SIGUSR1));
	EXPECT_FRAMES(RESUMED, lbr_leaf, inner, outer);
}

static lbr_frame void descend(void *depth)
{
	if (depth) {
		descend(depth - 1);
		return;
	}
	lbr_look(BEFORE);
	lbr_do(RESUMED, STEP_RAISE(SIGUSR1), STEP_SPIN);
}

/* The handler and its callee push out two frames, as calls would. */
TEST_F(signals, full_lbr)
{
	const void *frames[LBR_MAX_ENTRIES + 1] = { lbr_leaf, handler, lbr_leaf };
	int size;

	lbr_record_frames(variant->pid);
	handle(SIGUSR1, handler, 0);
	/* The first call of a library function is several frames deep. */
	lbr_run(descend, NULL);
	lbr_run(descend, (void *)(LBR_MAX_ENTRIES + 5));
	ASSERT_TRUE(lbr_frames_are(BEFORE, FRAMES(lbr_leaf, descend), true));

	size = lbr_next_stack(BEFORE, NULL)->nr;
	for (int i = 3; i < size; i++)
		frames[i] = descend;
	EXPECT_TRUE(lbr_frames_are(HANDLING, frames, false));
	EXPECT_SOURCE(HANDLING, 1, lbr_leaf_syscall_return);
	EXPECT_TRUE(lbr_frames_are(RESUMED, frames + 2, false));
}

/* A program can name any address, also one that the registers of the LBR do not take. */
FIXTURE(bad_address) {};

FIXTURE_VARIANT(bad_address) {
	uint64_t address;
};

FIXTURE_VARIANT_ADD(bad_address, unmapped) { .address = 2 };
FIXTURE_VARIANT_ADD(bad_address, kernel) { .address = 0xffffffff81000000 };
FIXTURE_VARIANT_ADD(bad_address, not_canonical) { .address = 0x0123456789abcdef };
FIXTURE_VARIANT_ADD(bad_address, top_bit) { .address = 1ULL << 63 };

FIXTURE_SETUP(bad_address)
{
	require_call_stacks();
	must(setrlimit(RLIMIT_CORE, &(struct rlimit){}));
	/* The log line about a killed task looks like a report of the kernel's own fault. */
	setting_write("/proc/sys/debug/exception-trace", "0");
	lbr_record_frames(0);
}

NO_TEARDOWN(bad_address)

static lbr_frame void signal_child(void *status)
{
	pid_t child = fork_child();

	if (!child) {
		lbr_do(BEFORE, STEP_SPIN, STEP_RAISE(SIGUSR1));
		_exit(0);
	}
	must(waitpid(child, status, 0));
}

static void check_killed(struct __test_metadata *_metadata)
{
	int refused_writes = lbr_count_msrs("write_msr", "failed != 0");
	bool warned = kernel_warned();
	int status;

	lbr_run(signal_child, &status);
	EXPECT_TRUE(WIFSIGNALED(status));
	EXPECT_EQ(SIGSEGV, WTERMSIG(status));
	EXPECT_EQ(0, event_count(refused_writes));
	EXPECT_EQ(warned, kernel_warned());
}

TEST_F(bad_address, of_handler)
{
	handle(SIGUSR1, (void *)variant->address, 0);
	check_killed(_metadata);
}

static uint64_t return_address;

/* Leave a signal pending, to be delivered at the bad address. */
static void misdirect(int sig, siginfo_t *info, void *context)
{
	sigset_t mask;

	sigfillset(&mask);
	sigprocmask(SIG_BLOCK, &mask, NULL);
	raise(SIGUSR2);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] = return_address;
}

TEST_F(bad_address, to_return_to)
{
	return_address = variant->address;
	handle(SIGUSR1, misdirect, SA_SIGINFO);
	handle(SIGUSR2, handler, 0);
	check_killed(_metadata);

	EXPECT_TRUE(lbr_frames_are(HANDLING, FRAMES(lbr_leaf, handler, lbr_leaf), true));
	for_each_stack(stack, HANDLING)
		EXPECT_FALSE(stack->nr > 1 && is_kernel(stack->entries[1].from));
}

TEST_MAIN(120)
