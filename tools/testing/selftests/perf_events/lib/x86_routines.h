/* SPDX-License-Identifier: GPL-2.0 */
/*
 * x86-64 routines whose every instruction and branch is known, for the tests
 * of the Intel PMU. Each makes @laps (at least 1) laps of a loop and returns.
 */
#ifndef PERF_EVENTS_X86_ROUTINES_H
#define PERF_EVENTS_X86_ROUTINES_H

typedef void routine_t(unsigned long laps, const void *arg);

/* An address within a routine. */
typedef void label_t(void);

#define ROUTINE(name, code)	\
	routine_t name;		\
	asm(".pushsection .text\n.globl " #name "\n" #name ":\n" code ".popsection\n")

/* Repeat @lap, with @arg in %r9. That adds two instructions to it, and three outside. */
#define LAP_ROUTINE(name, lap)			\
	ROUTINE(name, "	mov	%rdi, %r8\n"	\
		      "	mov	%rsi, %r9\n"	\
		      "1:\n" lap		\
		      "	dec	%r8\n"		\
		      "	jnz	1b\n"		\
		      "	ret\n")

/*
 * Enable the event @fd, call @routine, and disable the event. With an @fd of
 * -1 this only faults the code in.
 */
void run_enabled(int fd, routine_t *routine, unsigned long laps, const void *arg);
label_t run_call, run_return;

/* What user mode retires in run_enabled(): before the routine, and in all. */
#define RUN_INSNS_BEFORE	3
#define RUN_INSNS		8
#define RUN_BRANCHES		2

/* A lap takes every kind of near branch. One more, the first jnz, is not taken. */
routine_t tour;
label_t tour_exit, tour_end;

#define TOUR_HOPS	15
#define TOUR_INSNS	38

/* A taken branch. @insns counts from the previous one's target, this one included. */
struct hop {
	const void *from, *to;
	int type;
	int insns;
};

extern const struct hop tour_hops[TOUR_HOPS];

/* A lap is two instructions. */
routine_t countdown;
label_t countdown_jnz;

/* A lap makes one system call. */
routine_t syscalls;
label_t syscall_insn, syscall_next;

/* A lap raises SIGILL, or SIGTRAP. These need catch_traps(). */
routine_t invalid_opcodes, breakpoints;
label_t ud2_insn, ud2_next, int3_insn, int3_next;
void catch_traps(void);

#endif /* PERF_EVENTS_X86_ROUTINES_H */
