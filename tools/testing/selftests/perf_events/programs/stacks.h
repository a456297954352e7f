/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The programs spend their time in functions named *_leaf. Each of those has one
 * stack, which the tests know.
 */
#ifndef PERF_EVENTS_STACKS_H
#define PERF_EVENTS_STACKS_H

#include <sys/cdefs.h>

/* A function that keeps its name, and whose calls are calls unless it is to make tail calls. */
#define __frame		__attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define __tail_caller	__attribute__((noipa))

/* Some tens of samples at a period of 100003 cycles. The counter is on the stack. */
static __always_inline void spin(void)
{
	long laps = 1000 * 1000;

	asm volatile("1: decq %0; jnz 1b" : "+m" (laps) : : "cc");
}

#define LEAF(name) static __frame void name(void) { spin(); }

/* A system call that is made by the caller itself. */
static __always_inline long own_syscall(long nr, long a, long b)
{
	asm volatile("syscall" : "+a" (nr) : "D" (a), "S" (b) : "rcx", "r11", "memory");
	return nr;
}

#endif /* PERF_EVENTS_STACKS_H */
