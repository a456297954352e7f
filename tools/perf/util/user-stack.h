/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_USER_STACK_H
#define __PERF_USER_STACK_H

#include <stdbool.h>
#include <linux/types.h>

#include "frame-rule.h"

struct branch_entry;
struct maps;

/* An address of a process, and what is known about the code there. */
struct place {
	u64			ip;
	struct elf_code		*code;	/* NULL for generated code, or a missing file */
	u64			addr;	/* within @code */
	struct frame_rule	*rule;	/* set if @code is */
	bool			mapped;
};

/**
 * struct user_stack - what a sample says about one, and the frames that follow
 * @maps:	of the process
 * @lbr:	the calls, innermost first
 * @nr_lbr:	their number
 * @fp:		the return addresses that the kernel found through frame pointers
 * @nr_fp:	their number
 * @fp_is_late:	@fp and @state were taken after the first frame was left
 * @state:	the registers and the copy of the stack; zero if there are none
 * @frames:	the result, innermost first
 * @max_frames:	the room there
 * @nr_frames:	how much of it is used
 * @is_whole:	the frames reach the start of the thread
 */
struct user_stack {
	struct maps			*maps;
	const struct branch_entry	*lbr;
	unsigned int			nr_lbr;
	const u64			*fp;
	unsigned int			nr_fp;
	bool				fp_is_late;
	struct frame_state		state;

	u64				*frames;
	unsigned int			max_frames;
	unsigned int			nr_frames;
	bool				is_whole;
};

struct place place__find(struct maps *maps, u64 ip);
void user_stack__walk(struct user_stack *stack, u64 ip);

static inline struct code_func *place__func(const struct place *place)
{
	return place->rule ? place->rule->func : NULL;
}

#endif /* __PERF_USER_STACK_H */
