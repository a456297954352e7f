// SPDX-License-Identifier: GPL-2.0
/*
 * Walk a user stack outwards with what an LBR sample holds. The stack may end
 * early, but no frame may be false.
 *
 * There are three sources for the caller of a frame, in this order:
 *
 *  - A copy of the stack, where the code has call frame information.
 *  - The frame pointer, where the code keeps one and it has not been lost.
 *  - The next LBR entry. It is misled by longjmp(), exceptions and coroutines,
 *    so it counts only if its call can have led to the function of the frame.
 *
 * Whichever gives the answer, the others move along as long as they agree.
 */
#include "user-stack.h"

#include <linux/bits.h>

#include "branch.h"
#include "map.h"
#include "maps.h"
#include "tail-call.h"

#define MAX_CALL_SIZE	15
#define MAX_LBR		32

/* How far to look up the stack for the return address of an LBR entry. */
#define MAX_SCAN	4096

/* A function is in doubt if the LBR is wrong there once in this many times. */
#define DOUBT_RATE	128

/* How often it must have been right there, in a program that has dead entries. */
#define PROBATION	48

struct walk {
	struct user_stack		*stack;
	unsigned int			id;
	const struct branch_entry	*lbr, *lbr_end;
	const u64			*fp, *fp_end;
	struct frame_state		state;
	/* The frame pointer is that of the next function that has one. */
	bool				fp_is_good;
	/* Code with no description has been seen to keep frame pointers. */
	bool				fp_is_kept;
	/* The steps that rest on the LBR alone */
	struct lbr_step {
		struct code_func	*func;
		enum reach		reach;
		unsigned int		nr_frames;
	} steps[MAX_LBR];
	unsigned int			nr_steps;
};

struct place place__find(struct maps *maps, u64 ip)
{
	struct map *map = maps__find(maps, ip);
	struct place place = { .ip = ip, .mapped = map };
	struct elf_code *code = map ? dso__code(map__dso(map), maps__machine(maps)) : NULL;

	if (code && elf_code__address(code, map__dso_map_ip(map, ip), &place.addr))
		place.rule = elf_code__rule(code, place.addr);
	if (place.rule)
		place.code = code;

	map__put(map);
	return place;
}

static bool returns_to(const struct branch_entry *call, u64 addr)
{
	return addr > call->from && addr - call->from <= MAX_CALL_SIZE;
}

static bool lbr_returns_to(const struct walk *walk, u64 addr)
{
	return walk->lbr < walk->lbr_end && returns_to(walk->lbr, addr);
}

static enum reach lbr_reaches(const struct walk *walk, const struct place *frame)
{
	struct code_func *func = place__func(frame);
	struct code_func nowhere = { .code = &(struct elf_code){} };
	struct place callee;

	if (func &&
	    walk->lbr->to - (frame->ip - frame->addr) - func->start < func->end - func->start)
		return REACH_YES;

	/* Generated code jumps as it likes. */
	callee = place__find(walk->stack->maps, walk->lbr->to);
	if (!callee.code || (frame->code && !func))
		return REACH_MAYBE;

	/* Only an indirect jump leads from a file to generated code. */
	return tail_call__reaches(walk->stack->maps, callee.code, callee.addr, func ?: &nowhere);
}

static void learn(const struct walk *walk, struct code_func *func, enum reach reach)
{
	struct func_history *own = &func->history, *all = &func->code->history;

	own->recursive |= own->last_walk == walk->id;
	own->last_walk = walk->id;

	/* The first frame also fails to fit when the interrupt comes late. */
	if (walk->stack->nr_frames == 1)
		return;

	own->visits++;
	/* Visits from before the first dead entry prove nothing. */
	own->trials += !!all->seams;
	own->seams += reach == REACH_NO;
	all->visits += all->last_walk != walk->id;
	all->last_walk = walk->id;
	all->seams += reach == REACH_NO;
}

static bool has_seams(const struct func_history *history)
{
	return (u64)history->seams * DOUBT_RATE > history->visits;
}

/*
 * Dead entries lie on top of that of a function that is still running. They pass
 * for its own if the function is recursive, or if their target can jump anywhere.
 * The sample cannot tell. But where that happens, there are also seams: entries
 * that plainly do not fit. The rate of those says whether to take the risk. The
 * entry of the leap itself does not count, as it never passes.
 */
static bool is_in_doubt(const struct lbr_step *step)
{
	const struct func_history *own = &step->func->history;

	if (!own->recursive)
		return step->reach == REACH_MAYBE && has_seams(own);

	return has_seams(own) || (own->trials < PROBATION && has_seams(&step->func->code->history));
}

/* At the end of the walk, so that all of this sample counts as evidence. */
static void cut_at_doubt(const struct walk *walk)
{
	for (unsigned int i = 0; i < walk->nr_steps; i++) {
		if (is_in_doubt(&walk->steps[i])) {
			walk->stack->nr_frames = walk->steps[i].nr_frames;
			walk->stack->is_whole = false;
			return;
		}
	}
}

static bool lbr_fits(struct walk *walk, const struct place *callee)
{
	enum reach reach = lbr_reaches(walk, callee);
	struct code_func *func = place__func(callee);

	if (func)
		learn(walk, func, reach);
	if (reach < REACH_MAYBE)
		return false;

	if (func && walk->nr_steps < MAX_LBR)
		walk->steps[walk->nr_steps++] = (struct lbr_step){
			func, reach, walk->stack->nr_frames
		};
	return true;
}

static bool knows(const struct walk *walk, int reg)
{
	return walk->state.known & BIT(reg);
}

/* The return address in the frame that the frame pointer points to, or 0. */
static u64 fp_return_address(const struct walk *walk)
{
	u64 addr;

	if (knows(walk, FRAME_REG_BP) &&
	    frame_state__read(&walk->state, walk->state.regs[FRAME_REG_BP] + 8, &addr))
		return addr;

	return walk->fp < walk->fp_end ? *walk->fp : 0;
}

/* Have the kernel's chain follow a step to @addr out of a frame of the kind @fp. */
static void follow_fp(struct walk *walk, enum frame_fp fp, u64 addr)
{
	bool agrees = walk->fp < walk->fp_end && *walk->fp == addr;

	if (fp == FRAME_FP_OWN)
		walk->fp = agrees ? walk->fp + 1 : walk->fp_end;
	else if (fp != FRAME_FP_UNTOUCHED && !knows(walk, FRAME_REG_BP))
		walk->fp_is_good = false;
}

/* Turn the return address @addr into the place of the call. */
static bool return_to(struct walk *walk, u64 addr, struct place *caller)
{
	bool in_lbr = lbr_returns_to(walk, addr);

	*caller = place__find(walk->stack->maps, in_lbr ? walk->lbr->from : addr - 1);
	if (in_lbr) {
		walk->lbr++;
		return true;
	}

	/* Go's signal trampoline is a function like any other. */
	if (caller->code && (caller->rule->is_signal ||
			     (caller->code->is_go && place__func(caller) &&
			      place__func(caller)->end == caller->addr + 1)))
		return true;

	walk->lbr = walk->lbr_end;
	if (!caller->code)
		return caller->mapped;

	/* Go and makecontext() plant return addresses that follow no call. */
	if (caller->code->is_go || caller->rule->is_root)
		return true;

	addr = frame_rule__call(caller->rule, caller->code, caller->addr);
	if (addr)
		*caller = place__find(walk->stack->maps, caller->ip + 1 - addr);
	return addr;
}

static bool step_by_cfi(struct walk *walk, const struct place *frame, struct place *caller)
{
	u64 addr;

	walk->state.regs[FRAME_REG_IP] = frame->ip;
	walk->state.known |= BIT(FRAME_REG_IP);
	if (!walk->state.stack || !frame->rule || !frame_state__unwind(&walk->state, frame->rule))
		return false;

	addr = walk->state.regs[FRAME_REG_IP];
	follow_fp(walk, frame->rule->fp, addr);
	if (!frame->rule->is_signal) {
		caller->mapped = return_to(walk, addr, caller);
		return true;
	}

	/* The interrupted instruction is still to run. */
	*caller = place__find(walk->stack->maps, addr);
	walk->lbr = walk->lbr < walk->lbr_end && walk->lbr->from == addr ?
		    walk->lbr + 1 : walk->lbr_end;
	return true;
}

static bool step_by_fp(struct walk *walk, const struct place *frame, struct place *caller)
{
	enum frame_fp fp = frame->rule ? frame->rule->fp : FRAME_FP_UNKNOWN;
	u64 addr = fp_return_address(walk), *regs = walk->state.regs;
	bool confirmed = lbr_returns_to(walk, addr);

	/* Go's callers of duffzero and duffcopy make a frame for them. */
	if (fp == FRAME_FP_UNTOUCHED && confirmed && frame->code->is_go)
		fp = FRAME_FP_OWN;

	if (fp == FRAME_FP_UNKNOWN) {
		if (walk->lbr < walk->lbr_end)
			walk->fp_is_kept = confirmed;
		if (!walk->fp_is_kept)
			return false;
	} else if (fp != FRAME_FP_OWN) {
		return false;
	}

	if (!addr || !(walk->fp_is_good || confirmed))
		return false;

	walk->fp_is_good = true;
	follow_fp(walk, FRAME_FP_OWN, addr);
	regs[FRAME_REG_SP] = regs[FRAME_REG_BP] + 16;
	walk->state.known = knows(walk, FRAME_REG_BP) &&
			    frame_state__read(&walk->state, regs[FRAME_REG_BP],
					      &regs[FRAME_REG_BP]) ?
			    BIT(FRAME_REG_BP) | BIT(FRAME_REG_SP) : 0;

	caller->mapped = return_to(walk, addr, caller);
	return true;
}

/* Find the stack pointer again, so that the copy is of use beyond this frame. */
static void find_frame_of(struct walk *walk, const struct branch_entry *call)
{
	u64 *sp = &walk->state.regs[FRAME_REG_SP], end = *sp + MAX_SCAN, word;

	while (knows(walk, FRAME_REG_SP) && *sp < end &&
	       frame_state__read(&walk->state, *sp, &word)) {
		*sp += sizeof(word);
		if (returns_to(call, word))
			return;
	}
	walk->state.known &= ~BIT(FRAME_REG_SP);
}

/* @callee is the frame that the entry has called, which differs for a signal. */
static bool step_by_lbr(struct walk *walk, const struct place *frame, const struct place *callee,
			struct place *caller)
{
	bool keeps_fp = frame != callee || (frame->rule && frame->rule->fp == FRAME_FP_UNTOUCHED);

	if (walk->lbr == walk->lbr_end || !lbr_fits(walk, callee))
		return false;

	walk->state.known &= BIT(FRAME_REG_SP) | (keeps_fp ? BIT(FRAME_REG_BP) : 0);
	walk->fp_is_good &= keeps_fp;
	find_frame_of(walk, walk->lbr);

	*caller = place__find(walk->stack->maps, walk->lbr++->from);
	caller->mapped = true;
	return true;
}

/* Is @frame the code to which a signal handler returns? */
static bool is_trampoline(const struct walk *walk, const struct place *frame)
{
	struct code_func *func = place__func(frame);

	if (!func || walk->stack->nr_frames == 0)
		return false;

	return frame->rule->is_signal || (frame->code->is_go && func->end == frame->addr + 1);
}

/**
 * user_stack__walk - Work out the frames of a stack.
 * @stack: Gets its results.
 * @ip: The innermost frame. It is the first of the results.
 */
void user_stack__walk(struct user_stack *stack, u64 ip)
{
	static unsigned int walks;
	struct walk walk = {
		.stack		= stack,
		.id		= ++walks,
		.lbr		= stack->lbr,
		.lbr_end	= stack->lbr + stack->nr_lbr,
		.fp		= stack->fp,
		.fp_end		= stack->fp + stack->nr_fp,
		.fp_is_good	= !stack->fp_is_late,
	};
	struct place frame = place__find(stack->maps, ip), inner = frame, caller;
	bool hidden = false;

	if (!stack->fp_is_late)
		walk.state = stack->state;
	stack->nr_frames = 0;
	stack->is_whole = false;

	while (stack->nr_frames < stack->max_frames) {
		/* A handler is shown right on top of the code that it has interrupted. */
		hidden = !hidden && is_trampoline(&walk, &frame);
		if (!hidden)
			stack->frames[stack->nr_frames++] = frame.ip;
		if (frame.rule && frame.rule->is_root)
			stack->is_whole = true;
		if (frame.rule && frame.rule->is_last)
			break;

		if (!step_by_cfi(&walk, &frame, &caller) &&
		    (hidden || !step_by_fp(&walk, &frame, &caller)) &&
		    !step_by_lbr(&walk, &frame, hidden ? &inner : &frame, &caller))
			break;
		if (!caller.mapped)
			break;

		inner = frame;
		frame = caller;
	}

	cut_at_doubt(&walk);
}
