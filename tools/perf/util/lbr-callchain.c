// SPDX-License-Identifier: GPL-2.0
/*
 * Turn a sample with an LBR call stack into an ordinary call chain.
 *
 * A precise sample has two moments. Its address comes from PEBS, and its chain,
 * registers and stack from the interrupt, some instructions later. The LBR is
 * from either, depending on the CPU.
 */
#include "lbr-callchain.h"

#include <stdio.h>
#include <string.h>

#include <linux/bits.h>
#include <linux/kernel.h>

#include "../../arch/x86/include/uapi/asm/perf_regs.h"
#include "branch.h"
#include "code-insn.h"
#include "event.h"
#include "perf_regs.h"
#include "sample.h"
#include "tail-call.h"
#include "user-stack.h"

/* How many calls the code may have made between the two moments. */
#define MAX_SKID_CALLS	4

static u64 nr_stacks, nr_whole, nr_copied;

static void read_stack_copy(struct perf_sample *sample, struct frame_state *state)
{
	static const int by_dwarf_number[] = {
		PERF_REG_X86_AX, PERF_REG_X86_DX, PERF_REG_X86_CX, PERF_REG_X86_BX,
		PERF_REG_X86_SI, PERF_REG_X86_DI, PERF_REG_X86_BP, PERF_REG_X86_SP,
		PERF_REG_X86_R8, PERF_REG_X86_R9, PERF_REG_X86_R10, PERF_REG_X86_R11,
		PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15,
	};
	struct regs_dump *regs = sample->user_regs;

	if (!regs || !regs->regs || !sample->user_stack.size ||
	    regs->abi != PERF_SAMPLE_REGS_ABI_64)
		return;

	for (size_t i = 0; i < ARRAY_SIZE(by_dwarf_number); i++) {
		if (!perf_reg_value(&state->regs[i], regs, by_dwarf_number[i]))
			state->known |= BIT(i);
	}

	if (state->known & BIT(FRAME_REG_SP)) {
		state->stack = sample->user_stack.data;
		state->stack_start = state->regs[FRAME_REG_SP];
		state->stack_size = sample->user_stack.size;
	}
}

/* The address of the call to @callee that @frame's function has likely made last, or 0. */
static u64 find_call(struct maps *maps, const struct place *frame, struct code_func *callee)
{
	struct code_func *func = place__func(frame);
	struct code_insn insn;
	u64 found = 0;

	if (!func)
		return 0;

	for (u64 at = func->start; at < func->end && elf_code__insn(func->code, at, &insn);
	     at += insn.len) {
		if (found && at >= frame->addr)
			break;
		if (insn.op == CODE_OP_CALL && insn.target &&
		    tail_call__reaches(maps, func->code, insn.target, callee) == REACH_YES)
			found = at - frame->addr + frame->ip;
	}
	return found;
}

/* Put @ip in the place of the first @drop frames. */
static void replace_top(struct user_stack *stack, unsigned int drop, u64 ip)
{
	unsigned int keep = min(stack->nr_frames - drop, stack->max_frames - 1);

	memmove(stack->frames + 1, stack->frames + drop, keep * sizeof(ip));
	stack->frames[0] = ip;
	stack->nr_frames = keep + 1;
}

/* Has the innermost call of the LBR led to @func, rather than to @late_func? */
static bool lbr_is_early(struct user_stack *stack, struct code_func *func,
			 struct code_func *late_func)
{
	struct place callee;

	if (!stack->nr_lbr || !func || func == late_func)
		return false;

	callee = place__find(stack->maps, stack->lbr->to);
	if (place__func(&callee) == func)
		return true;

	return callee.code && place__func(&callee) != late_func &&
	       tail_call__reaches(stack->maps, callee.code, callee.addr, func) == REACH_YES;
}

/*
 * Walk again from @ip, with an LBR from that moment. The first walk may have got
 * further by other means, and is right from the first frame that both have.
 */
static void walk_from_early_lbr(struct user_stack *stack, u64 ip)
{
	static u64 frames[LBR_CALLCHAIN_MAX];
	struct user_stack late = *stack;

	late.frames = memcpy(frames, stack->frames, stack->nr_frames * sizeof(ip));
	stack->fp_is_late = true;
	user_stack__walk(stack, ip);

	for (unsigned int i = 1; i < stack->nr_frames && i <= MAX_SKID_CALLS; i++) {
		struct place frame = place__find(stack->maps, stack->frames[i]);

		for (unsigned int j = 0; j < late.nr_frames && j <= MAX_SKID_CALLS; j++) {
			struct place other = place__find(stack->maps, late.frames[j]);
			unsigned int nr = i + late.nr_frames - j;

			if (!place__func(&frame) || place__func(&frame) != place__func(&other))
				continue;
			if (nr >= stack->nr_frames && nr <= stack->max_frames) {
				memcpy(stack->frames + i + 1, late.frames + j + 1,
				       (nr - i - 1) * sizeof(ip));
				stack->nr_frames = nr;
				stack->is_whole = late.is_whole;
			}
			return;
		}
	}
}

/* @func has returned. Go on from the frame that calls it, if only one does. */
static bool undo_return(struct user_stack *stack, u64 ip, struct code_func *func)
{
	unsigned int caller = 0;
	u64 call = 0;

	for (unsigned int i = 0; i < stack->nr_frames && i <= MAX_SKID_CALLS; i++) {
		struct place frame = place__find(stack->maps, stack->frames[i]);
		u64 found = find_call(stack->maps, &frame, func);

		if (found && call)
			return false;
		if (found) {
			call = found;
			caller = i;
		}
	}
	if (!call)
		return false;

	stack->frames[caller] = call;
	replace_top(stack, caller, ip);
	return true;
}

/* The stack at @ip, from one that has been walked from the later @late_ip. */
static void undo_skid(struct user_stack *stack, u64 ip, u64 late_ip)
{
	struct place early = place__find(stack->maps, ip), late = place__find(stack->maps, late_ip);
	struct code_func *func = place__func(&early), *late_func = place__func(&late);
	struct code_insn insn = {};
	unsigned int first;

	if (early.code)
		elf_code__insn(early.code, early.addr, &insn);

	if (lbr_is_early(stack, func, late_func)) {
		walk_from_early_lbr(stack, ip);
		return;
	}

	/* The function has returned, and nothing more has happened. */
	if (insn.op == CODE_OP_RET && late.code) {
		u64 call = elf_code__call_before(late.code, late.addr);
		struct code_insn made;

		/* More has happened if that is a call of another function. */
		if (call && func && elf_code__insn(late.code, call, &made) && made.target &&
		    tail_call__reaches(stack->maps, late.code, made.target, func) < REACH_MAYBE)
			call = 0;

		if (call) {
			stack->frames[0] -= late.addr - call;
			replace_top(stack, 0, ip);
			return;
		}
	}

	/* It is still running, or has made calls. */
	first = stack->nr_frames > 1 && stack->frames[1] == ip;
	for (unsigned int i = first; i < stack->nr_frames && i <= MAX_SKID_CALLS; i++) {
		struct place frame = place__find(stack->maps, stack->frames[i]);

		if (place__func(&frame) == func && frame.code == early.code) {
			replace_top(stack, i + 1, ip);
			return;
		}
	}

	/* It has made a tail call. */
	if (func && late_func &&
	    (insn.op == CODE_OP_JUMP || insn.op == CODE_OP_BRANCH || insn.op == CODE_OP_JUMP_SLOT ||
	     (insn.op == CODE_OP_JUMP_ANY && early.rule->is_bare))) {
		if (late.addr == late_func->start || insn.target == late.addr ||
		    tail_call__reaches(stack->maps, early.code, early.addr,
				       late_func) == REACH_YES) {
			replace_top(stack, 1, ip);
			return;
		}
	}

	if (func && insn.op != CODE_OP_CALL && undo_return(stack, ip, func))
		return;

	/* Only the LBR can help, if it is from the same moment or from just after a call. */
	if (stack->nr_lbr && stack->lbr->from == ip) {
		stack->lbr++;
		stack->nr_lbr--;
	}
	stack->fp_is_late = true;
	user_stack__walk(stack, ip);
}

/**
 * lbr_callchain__build - Make the call chain of a sample with an LBR call stack.
 * @maps: Those of the sample's process.
 * @sample: Has a call chain and a branch stack, and may have a copy of the stack.
 *
 * A user frame is given by an address within its call instruction.
 *
 * Return: a chain that is valid until the next call, or NULL if the sample's own
 * has no user part to replace.
 */
struct ip_callchain *lbr_callchain__build(struct maps *maps, struct perf_sample *sample)
{
	static u64 room[1 + LBR_CALLCHAIN_MAX];
	struct ip_callchain *from = sample->callchain, *to = (struct ip_callchain *)room;
	bool in_user = sample->cpumode == PERF_RECORD_MISC_USER && sample->ip;
	struct user_stack stack = { .maps = maps };
	u64 user = 0, ip;

	while (user < from->nr && from->ips[user] != PERF_CONTEXT_USER)
		user++;
	if (user + 1 >= from->nr || user > LBR_CALLCHAIN_MAX / 2)
		return NULL;

	to->nr = in_user ? 0 : user;
	memcpy(to->ips, from->ips, to->nr * sizeof(u64));
	if (!user && sample->cpumode == PERF_RECORD_MISC_KERNEL && sample->ip &&
	    !sample->evsel->core.attr.exclude_callchain_kernel) {
		to->ips[to->nr++] = PERF_CONTEXT_KERNEL;
		to->ips[to->nr++] = sample->ip;
	}

	/* Late in exec, the user registers are still those of the old program. */
	ip = from->ips[user + 1];
	if (to->nr && !sample->branch_stack->nr && !place__find(maps, ip).mapped)
		return to;

	to->ips[to->nr++] = PERF_CONTEXT_USER;
	stack.fp = (const u64 *)&from->ips[user + 2];
	stack.nr_fp = from->nr - user - 2;
	stack.lbr = perf_sample__branch_entries(sample);
	stack.nr_lbr = sample->branch_stack->nr;
	stack.frames = (u64 *)&to->ips[to->nr];
	stack.max_frames = LBR_CALLCHAIN_MAX - to->nr;
	read_stack_copy(sample, &stack.state);

	user_stack__walk(&stack, ip);
	if (in_user && sample->ip != ip)
		undo_skid(&stack, sample->ip, ip);

	nr_stacks++;
	nr_whole += stack.is_whole;
	nr_copied += !!stack.state.stack;
	to->nr += stack.nr_frames;
	return to;
}

/* What to tell the user about the stacks so far, for free(), or NULL. */
char *lbr_callchain__advice(void)
{
	double early = nr_stacks ? 100.0 * (nr_stacks - nr_whole) / nr_stacks : 0;
	char *advice;

	if (early < 1 ||
	    asprintf(&advice, "%.0f%% of the call stacks end early. %s", early,
		     nr_copied ? "A larger size, as in '-g lbr+dwarf,65528', may complete them." :
				 "'perf record -g lbr+dwarf' completes them.") < 0)
		return NULL;

	return advice;
}
