// SPDX-License-Identifier: GPL-2.0
/*
 * Code whose calls and returns do not pair up, and code that only looks like it.
 * Each scene is a process of its own, so that it starts with no dead frames.
 */
#include <err.h>
#include <search.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "stacks.h"

/* longjmp() */

LEAF(caught_leaf)
LEAF(later_leaf)

static sigjmp_buf landing;

static __frame void jump(void)
{
	siglongjmp(landing, 1);
}

static __frame void dive(void)
{
	jump();
}

static __frame void recover(void)
{
	caught_leaf();
}

static __frame void landing_leaf(void)
{
	if (!sigsetjmp(landing, 0))
		dive();
	spin();
	recover();
}

static __frame void long_jump(void)
{
	landing_leaf();
	later_leaf();
}

/* An interpreter, whose dead frames are those of a function that is still running */

LEAF(rescue_leaf)
LEAF(resume_leaf)
LEAF(finish_leaf)

static void eval(const char *program);

static __frame void protect(const char *program)
{
	if (!sigsetjmp(landing, 0))
		eval(program);
	else
		eval("r");
}

static __frame void eval(const char *program)
{
	switch (*program) {
	case '!':
		jump();
		break;
	case 'r':
		rescue_leaf();
		break;
	case 'p':
		protect(program + 1);
		resume_leaf();
		break;
	case 'f':
		eval(program + 1);
		finish_leaf();
		break;
	default:
		eval(program + 1);
	}
}

static __frame void interpret(void)
{
	for (int i = 0; i < 2; i++)
		eval("f(((p((((((!");
}

/* Coroutines */

LEAF(started_leaf)
LEAF(resumed_leaf)
LEAF(yielded_leaf)

static ucontext_t scheduler_context, coroutine_context;

static __frame void suspend(void)
{
	swapcontext(&coroutine_context, &scheduler_context);
}

static __frame void coroutine_step(void)
{
	started_leaf();
	suspend();
	resumed_leaf();
	suspend();
}

static __frame void coroutine(void)
{
	coroutine_step();
}

static __frame void resume(void)
{
	swapcontext(&scheduler_context, &coroutine_context);
}

static __frame void schedule(void)
{
	static char stack[65536];

	getcontext(&coroutine_context);
	coroutine_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&coroutine_context, coroutine, 0);
	for (int i = 0; i < 2; i++) {
		resume();
		yielded_leaf();
	}
}

/* Signals */

LEAF(handler_leaf)
LEAF(returned_leaf)
LEAF(escaped_leaf)

static __frame void handler(int sig)
{
	if (sig == SIGUSR2)
		jump();
	handler_leaf();
}

static __frame void interrupted(int sig)
{
	own_syscall(SYS_kill, getpid(), sig);
	returned_leaf();
}

static __frame void signals(void)
{
	signal(SIGUSR1, handler);
	signal(SIGUSR2, handler);
	interrupted(SIGUSR1);
	if (!sigsetjmp(landing, 1))
		interrupted(SIGUSR2);
	escaped_leaf();
}

/* Calls that arrive somewhere other than at their target */

LEAF(tail_leaf)
LEAF(tail_end_leaf)
LEAF(indirect_leaf)
LEAF(compare_leaf)
LEAF(ifunc_leaf)

static __frame void tail_callee(void)
{
	tail_leaf();
}

static __tail_caller void second_hop(void)
{
	tail_callee();
}

static __tail_caller void first_hop(void)
{
	second_hop();
}

static __tail_caller void hop_to_leaf(void)
{
	tail_end_leaf();
}

static __frame void indirect_callee(void)
{
	indirect_leaf();
}

static __tail_caller void indirect_hop(void (*fn)(void))
{
	fn();
}

static __frame int compare(const void *a, const void *b)
{
	compare_leaf();
	return 0;
}

static __frame void ifunc_choice(void)
{
	ifunc_leaf();
}

static __attribute_used__ void (*choose(void))(void)
{
	return ifunc_choice;
}

static void chosen(void) __attribute__((ifunc("choose")));

[[gnu::cold]] static __frame void cold_leaf(void)
{
	spin();
}

/* The compiler moves the call of a cold function to split.cold. */
static __frame int split(int rare)
{
	if (rare) {
		cold_leaf();
		getppid();
	}
	return getpid();
}

static __frame void detours(void)
{
	size_t nr = 1;

	first_hop();
	hop_to_leaf();
	indirect_hop(indirect_callee);
	/* The first call through the PLT also passes the dynamic linker. */
	for (int i = 0; i < 2; i++)
		lfind(&nr, &nr, &nr, sizeof(nr), compare);
	chosen();
	split(1);
}

int main(void)
{
	static void (* const scenes[])(void) = { detours, long_jump, interpret, schedule, signals };
	int status;

	for (int i = 0; i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!fork()) {
			scenes[i]();
			_exit(0);
		}
		if (wait(&status) < 0 || status)
			errx(1, "scene %d has failed", i);
	}
	return 0;
}
