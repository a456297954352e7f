// SPDX-License-Identifier: GPL-2.0
/*
 * x86_bench_bias KIND SEED: work whose split is known, for a profiler to measure.
 *
 * It prints the user instructions that each of its functions has run. SEED varies
 * the amount of work. KIND says where first() and second() run:
 *
 *   threads    one after the other in each of many short threads; steady() in one
 *   processes  the same with processes
 *   loop       in turn, in a loop of 1,000 instructions
 *   bursts     first() for long, and second() briefly between sleeps
 *   late       first() on CPU 0, and second() on CPU 1, which it brings online
 */
#include "bench.h"

#define TOTAL 20000000L

enum { FIRST, SECOND, STEADY, NR_FUNCTIONS };

static const char * const names[NR_FUNCTIONS] = { "first", "second", "steady" };
static long counts[NR_FUNCTIONS], job;

/* Each takes an even number, and runs two instructions more than that. */
#define DEFINE_WORK(name)						\
static __attribute__((__naked__, __noipa__)) void name(long nr)		\
{									\
	asm("shr %rdi; 1: dec %rdi; jnz 1b; ret");			\
}

DEFINE_WORK(first)
DEFINE_WORK(second)
DEFINE_WORK(steady)

static void *brief_job(void *arg)
{
	first(job);
	second(job);
	return NULL;
}

static void brief_jobs(bool threads, long seed)
{
	long nr = 200 + seed;

	job = TOTAL / 800;
	for (int i = 0; i < nr; i++) {
		if (threads)
			run_thread(brief_job, NULL);
		else
			run_process(brief_job, NULL);
	}
	steady(TOTAL / 2);

	counts[FIRST] = nr * job;
	counts[SECOND] = nr * job;
	counts[STEADY] = TOTAL / 2;
}

static void loop(long seed)
{
	long rounds = TOTAL / 1000 + seed;

	/* Each line has 500 instructions. */
	asm volatile("sub $128, %%rsp\n"
		     "1: mov $494, %%edi; call first; nop; nop\n"
		     "mov $494, %%edi; call second; dec %0; jnz 1b\n"
		     "add $128, %%rsp"
		     : "+b"(rounds) : : "rdi", "cc", "memory");

	counts[FIRST] = TOTAL / 2;
	counts[SECOND] = TOTAL / 2;
}

static void bursts(long seed)
{
	long nr = 100 + seed;

	first(TOTAL / 2);
	for (int i = 0; i < nr; i++) {
		usleep(5000);
		second(TOTAL / 200);
	}
	counts[FIRST] = TOTAL / 2;
	counts[SECOND] = nr * (TOTAL / 200);
}

static void late(long seed)
{
	counts[FIRST] = TOTAL / 2 + 2000 * seed;
	counts[SECOND] = TOTAL / 2;

	move_to_cpu(0);
	first(counts[FIRST]);
	check(!system("echo 1 > /sys/devices/system/cpu/cpu1/online"));
	usleep(100000);
	move_to_cpu(1);
	second(counts[SECOND]);
}

int main(int argc, char **argv)
{
	const char *kind = argc == 3 ? argv[1] : "";

	if (!strcmp(kind, "threads") || !strcmp(kind, "processes"))
		brief_jobs(!strcmp(kind, "threads"), atol(argv[2]));
	else if (!strcmp(kind, "loop"))
		loop(atol(argv[2]));
	else if (!strcmp(kind, "bursts"))
		bursts(atol(argv[2]));
	else if (!strcmp(kind, "late"))
		late(atol(argv[2]));
	else
		die("usage: %s threads|processes|loop|bursts|late SEED", argv[0]);

	for (int i = 0; i < NR_FUNCTIONS; i++) {
		if (counts[i])
			printf("%ld %s\n", counts[i], names[i]);
	}
	return 0;
}
