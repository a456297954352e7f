// SPDX-License-Identifier: GPL-2.0
/*
 * LBR call stacks of a single task, compared whole with known call chains.
 *
 * An interpreter in assembly runs a script, one character a step:
 *
 *	a b c	call directly, each from its own site to its own target
 *	r m	call indirectly, through a register or through memory
 *	)	return
 *	z	call the next instruction, which is no frame
 *	s	sleep
 *	x	move to the other one of two CPUs
 *	.	spin for long enough to be sampled
 *
 * A sample holds the position in the script, which gives its stack.
 */
#include "harness.h"
#include "x86_pmu.h"

#define PERIOD		50021
#define SPIN_LAPS	(PERIOD + PERIOD / 4)	/* two or three samples */
#define MAX_SCRIPT	512

static struct program {
	struct timespec sleep;
	cpu_set_t cpus[2];
	char script[MAX_SCRIPT];
} program = { .sleep.tv_nsec = 2 * MSEC };

_Static_assert(offsetof(struct program, cpus) == 16 && offsetof(struct program, script) == 272,
	       "interpret() has the wrong offsets");

label_t call_a, call_b, call_c, call_r, call_m;
label_t enter_a, enter_b, enter_c, enter_r, enter_m;
label_t spin_start, spin_end;

/* %r8: the next step. %r9: the program. %r10: the laps of a spin. */
ROUTINE(interpret,
"		mov	%rdi, %r10\n"
"		mov	%rsi, %r9\n"
"		lea	272(%r9), %r8\n"
"enter_a:	nop\n"
"enter_b:	nop\n"
"enter_c:	nop\n"
"enter_r:	nop\n"
"enter_m:	nop\n"
"step:		movzbl	(%r8), %eax\n"
"		inc	%r8\n"
"		lea	enter_r(%rip), %rdx\n"
"		cmp	$'a', %al; je call_a\n"
"		cmp	$'b', %al; je call_b\n"
"		cmp	$'c', %al; je call_c\n"
"		cmp	$'r', %al; je call_r\n"
"		cmp	$'m', %al; je call_m\n"
"		cmp	$'z', %al; je call_next\n"
"		cmp	$'s', %al; je do_sleep\n"
"		cmp	$'x', %al; je do_move\n"
"		cmp	$'.', %al; je do_spin\n"
"		test	%al, %al; jnz 1f\n"
"		dec	%r8\n"			/* the end returns from every frame */
"1:		ret\n"
"call_a:	call	enter_a; jmp step\n"
"call_b:	call	enter_b; jmp step\n"
"call_c:	call	enter_c; jmp step\n"
"call_r:	call	*%rdx; jmp step\n"
"call_m:	call	*target_m(%rip); jmp step\n"
"call_next:	call	1f\n"
"1:		pop	%rax\n"
"		jmp	step\n"
"do_sleep:	mov	%r9, %rdi\n"
"		xor	%esi, %esi\n"
"		mov	$35, %eax\n"		/* nanosleep */
"		syscall\n"
"		jmp	step\n"
"do_move:	xorq	$128, cpus_offset(%rip)\n"
"		mov	cpus_offset(%rip), %rdx\n"
"		lea	16(%r9, %rdx), %rdx\n"
"		xor	%edi, %edi\n"
"		mov	$128, %esi\n"
"		mov	$203, %eax\n"		/* sched_setaffinity */
"		syscall\n"
"		jmp	step\n"
"do_spin:	mov	%r10, %rcx\n"
"spin_start:	dec	%rcx\n"
"		jnz	spin_start\n"
"spin_end:	jmp	step\n"
".pushsection .data\n"
"		.balign	8\n"
"target_m:	.quad	enter_m\n"
"cpus_offset:	.quad	0\n"
".popsection\n");

static const char call_steps[] = "abcrm";

static const struct frame {
	const void *from, *to;
} call_frames[] = {
	{ call_a, enter_a }, { call_b, enter_b }, { call_c, enter_c },
	{ call_r, enter_r }, { call_m, enter_m },
};

/*
 * What the LBR holds after @steps steps, the oldest frame first. A call that
 * finds it full pushes the oldest frame out for good.
 */
static int model_stack(const char *script, int steps, struct frame *stack)
{
	int depth = 0;

	stack[depth++] = (struct frame){ run_call, interpret };
	for (int i = 0; i < steps; i++) {
		const char *call = strchr(call_steps, script[i]);

		if (script[i] == ')' && depth)
			depth--;
		if (!call)
			continue;
		if (depth == pmu.lbr_depth)
			memmove(stack, stack + 1, --depth * sizeof(*stack));
		stack[depth++] = call_frames[call - call_steps];
	}
	return depth;
}

static bool stack_matches(const struct sample *s, struct frame *stack, int depth)
{
	bool same = s->nr_branches == depth;

	for (int i = 0; same && i < depth; i++)
		same = is_branch(&s->branches[depth - 1 - i], stack[i].from, stack[i].to);
	return same;
}

static void check_script(struct __test_metadata *_metadata, const char *script)
{
	struct perf_event_attr attr = raw_attr(EVENT_INSNS, IN_USER, PERIOD);
	bool sampled[MAX_SCRIPT] = {};
	struct frame stack[MAX_SCRIPT];
	struct ring *ring;

	ASSERT_LT(snprintf(program.script, MAX_SCRIPT, "%s", script), MAX_SCRIPT);
	attr.sample_type |= PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_INTR;
	attr.sample_regs_intr = 1ULL << PERF_REG_X86_R8;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;
	ring = pmu_ring(attr, -1);
	run_enabled(ring->fd, interpret, SPIN_LAPS, &program);

	for_each_pmu_sample(s, ring) {
		size_t at = intr_reg(s, PERF_REG_X86_R8) - 1 - (uintptr_t)program.script;
		int depth;

		if (!is_within(s->ip, spin_start, spin_end))
			continue;
		ASSERT_LT(at, strlen(script));
		depth = model_stack(script, at, stack);
		ASSERT_TRUE(stack_matches(s, stack, depth)) {
			TH_LOG("after \"%.*s\", expected:", (int)at, script);
			for (int i = 0; i < depth; i++)
				TH_LOG("%2d: %p -> %p", i, stack[depth - 1 - i].from,
				       stack[depth - 1 - i].to);
			log_branches(s);
		}
		sampled[at] = true;
	}
	ring_close(ring);

	for (int i = 0; script[i]; i++) {
		ASSERT_EQ(script[i] == '.', sampled[i])
			TH_LOG("step %d of \"%s\"", i, script);
	}
}

#define TEST_SCRIPT(name, script)					\
	TEST_F(callstack, name) { check_script(_metadata, script); }	\
	struct takes_semicolon

/* Append @steps steps, taken from @cycle in turn. */
static void append(char *script, const char *cycle, int steps)
{
	script += strlen(script);
	for (int i = 0; i < steps; i++)
		*script++ = cycle[i % strlen(cycle)];
	*script = '\0';
}

PMU_FIXTURE(callstack, require_lbr);

TEST_SCRIPT(direct_calls,	".a.b.c.).).).");
TEST_SCRIPT(indirect_calls,	"ar.bm.)).).m.");
TEST_SCRIPT(recursion,		"baaaaaa.))).aaaaaaaaa.c.");
TEST_SCRIPT(zero_length_call,	"az.bzzc.).).");
TEST_SCRIPT(across_sleeps,	"ab.s.rcs.ssam.s.)).)).");

TEST_F(callstack, finished_calls_leave_nothing)
{
	char script[MAX_SCRIPT] = "ab";

	append(script, "c)rm))", 6 * pmu.lbr_depth);
	append(script, ".", 1);
	check_script(_metadata, script);
}

/* One frame short of full, full, beyond it, back to an empty LBR, and down again. */
TEST_F(callstack, deeper_than_the_lbr)
{
	char script[MAX_SCRIPT] = "";

	append(script, call_steps, pmu.lbr_depth - 2);
	append(script, ".a.b.crm.s.).", 13);
	append(script, ")", pmu.lbr_depth - 2);
	append(script, ".).).ab.", 8);
	check_script(_metadata, script);
}

/* Unlike a sleep on one CPU, this makes the driver write the stack back. */
TEST_F(callstack, across_migrations)
{
	char script[MAX_SCRIPT] = "ab.x.rcx.";

	skip_unless(pmu.other_cpu >= 0, "needs two CPUs");
	CPU_SET(sched_getcpu(), &program.cpus[0]);
	CPU_SET(pmu.other_cpu, &program.cpus[1]);

	append(script, call_steps, pmu.lbr_depth);
	append(script, "x.).))).a.", 10);
	check_script(_metadata, script);
	EXPECT_EQ(pmu.other_cpu, sched_getcpu());
}

TEST_F(callstack, random_chains)
{
	unsigned int seed = test_seed();

	for (int round = 0; round < 4; round++) {
		char script[MAX_SCRIPT] = "";
		int depth = 0;

		/* Mostly calls in the first half, mostly returns in the second. */
		for (int i = 0; i < 300; i++) {
			const char *steps = i < 150 ? "abcrmabcrmz))))." : "abcrz)))))))))).";
			char step = steps[rand_r(&seed) % strlen(steps)];

			if (step == ')' && !depth)
				step = 'a';
			depth += !!strchr(call_steps, step) - (step == ')');
			script[i] = step;
		}
		append(script, ".", 1);
		check_script(_metadata, script);
	}
}

TEST_MAIN(300)
