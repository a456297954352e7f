/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_FRAME_RULE_H
#define __PERF_FRAME_RULE_H

#include "elf-code.h"

/* The registers of x86-64, by their DWARF numbers. */
enum {
	FRAME_REG_BP	= 6,
	FRAME_REG_SP	= 7,
	FRAME_REG_IP	= 16,
	FRAME_NR_REGS,
};

/* What a function has done with the frame pointer. */
enum frame_fp {
	FRAME_FP_UNKNOWN,
	FRAME_FP_OWN,		/* it points to this function's frame */
	FRAME_FP_UNTOUCHED,	/* it is the caller's */
	FRAME_FP_REUSED,	/* it has been saved, and may hold anything */
};

/**
 * struct frame_rule - how to find the caller from one address
 * @func:	the function around the address, or NULL
 * @cfi:	the call frame information there, or NULL
 * @saved:	the registers for which @cfi has a rule
 * @fp:		see above
 * @is_root:	a thread's own code starts here, or further in
 * @is_last:	nothing lies beyond
 * @is_signal:	this is the code to which a signal handler returns
 * @is_bare:	the stack pointer points to the return address
 * @call:	for frame_rule__call()
 */
struct frame_rule {
	struct code_func	*func;
	Dwarf_Frame		*cfi;
	u32			saved;
	enum frame_fp		fp;
	bool			is_root;
	bool			is_last;
	bool			is_signal;
	bool			is_bare;
	s8			call;
};

/* The registers in one frame, and a copy of the stack from @stack_start up. */
struct frame_state {
	u64			regs[FRAME_NR_REGS];
	u32			known;
	const char		*stack;
	u64			stack_start;
	u64			stack_size;
};

struct frame_rule *elf_code__rule(struct elf_code *code, u64 addr);
void frame_rules__delete(struct hashmap *rules);
unsigned int frame_rule__call(struct frame_rule *rule, struct elf_code *code, u64 addr);

bool frame_state__read(const struct frame_state *state, u64 addr, u64 *value);
bool frame_state__unwind(struct frame_state *state, const struct frame_rule *rule);

#endif /* __PERF_FRAME_RULE_H */
