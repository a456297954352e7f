// SPDX-License-Identifier: GPL-2.0
/*
 * The layout of a frame at an address, worked out once and then kept. That makes
 * a step of unwinding cheap enough to take while recording.
 */
#include "frame-rule.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include <linux/bits.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "code-insn.h"
#include "hashmap.h"

/* rbx, rbp and r12 to r15 */
#define CALLEE_SAVED	(BIT(3) | BIT(FRAME_REG_BP) | GENMASK(15, 12))

/* The dynamic loader's entry code has neither a size nor a frame description. */
#define ENTRY_CODE_SIZE	96

/* Go gives the functions that are written in assembly a suffix. */
static bool is_named(const struct code_func *func, const char *name)
{
	size_t len = strlen(name);

	return func->name && !strncmp(func->name, name, len) &&
	       (!func->name[len] || !strcmp(func->name + len, ".abi0"));
}

static bool is_root_function(const struct code_func *func)
{
	static const char * const names[] = {
		"main", "__libc_start_call_main", "__libc_start_main", "start_thread",
		"__start_context", "runtime.goexit", "runtime.mcall", "runtime.morestack",
		"runtime.mstart", "runtime.rt0_go",
	};

	if (func->start == func->code->entry)
		return true;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (is_named(func, names[i]))
			return true;
	}
	return false;
}

static bool cfa_is(Dwarf_Frame *cfi, unsigned int reg, u64 offset)
{
	Dwarf_Op *ops;
	size_t nr;

	return !dwarf_frame_cfa(cfi, &ops, &nr) && nr == 1 && ops->atom == DW_OP_bregx &&
	       ops->number == reg && ops->number2 == offset;
}

static void frame_rule__read_cfi(struct frame_rule *rule)
{
	dwarf_frame_info(rule->cfi, NULL, NULL, &rule->is_signal);

	for (int reg = 0; reg < FRAME_NR_REGS; reg++) {
		Dwarf_Op room[3], *ops;
		size_t nr;

		if (reg != FRAME_REG_SP &&
		    !dwarf_frame_register(rule->cfi, reg, room, &ops, &nr) && nr)
			rule->saved |= BIT(reg);
	}

	rule->is_last = !(rule->saved & BIT(FRAME_REG_IP));
	rule->is_root |= rule->is_last;
	rule->is_bare = cfa_is(rule->cfi, FRAME_REG_SP, 8);

	if (cfa_is(rule->cfi, FRAME_REG_BP, 16))
		rule->fp = FRAME_FP_OWN;
	else if (rule->is_bare || rule->is_signal || !(rule->saved & BIT(FRAME_REG_BP)))
		rule->fp = FRAME_FP_UNTOUCHED;
	else
		rule->fp = FRAME_FP_REUSED;
}

/*
 * Go keeps frame pointers and has no .eh_frame. A function has a frame from its
 * prologue to each epilogue, but not in the code at its end that grows the stack,
 * to which the check before the prologue branches.
 */
static enum frame_fp go_frame_pointer(const struct code_func *func, u64 addr)
{
	bool set_up = false, restored = false;
	struct code_insn insn;

	for (u64 at = func->start; elf_code__insn(func->code, at, &insn); at += insn.len) {
		if (at + insn.len > addr)
			break;

		if (insn.op == CODE_OP_BRANCH && !set_up && insn.target > at && insn.target <= addr)
			return FRAME_FP_UNTOUCHED;
		if (insn.op == CODE_OP_SET_FP)
			set_up = true;
		else if (insn.op == CODE_OP_RESTORE_FP)
			restored = true;
		else if (insn.op == CODE_OP_RET || insn.op == CODE_OP_JUMP)
			restored = false;
	}
	return set_up && !restored ? FRAME_FP_OWN : FRAME_FP_UNTOUCHED;
}

/* The rule at @addr, which lies within an instruction. NULL if memory is short. */
struct frame_rule *elf_code__rule(struct elf_code *code, u64 addr)
{
	struct frame_rule *rule;

	code->rules = code->rules ?: address_map__new();
	if (!code->rules)
		return NULL;
	if (hashmap__find(code->rules, addr, &rule))
		return rule;

	rule = zalloc(sizeof(*rule));
	if (!rule || hashmap__add(code->rules, addr, rule)) {
		free(rule);
		return NULL;
	}

	rule->call = -1;
	rule->func = elf_code__func(code, addr);
	rule->is_root = rule->func ? is_root_function(rule->func) :
				     addr - code->entry < ENTRY_CODE_SIZE;

	if (code->cfi && !dwarf_cfi_addrframe(code->cfi, addr, &rule->cfi)) {
		frame_rule__read_cfi(rule);
	} else if (code->is_go && rule->func) {
		rule->fp = go_frame_pointer(rule->func, addr);
		/* A new thread still has the frame pointer of the one that made it. */
		rule->is_last = is_named(rule->func, "runtime.mstart");
	}

	return rule;
}

void frame_rules__delete(struct hashmap *rules)
{
	struct hashmap_entry *entry;
	size_t bucket;

	if (!rules)
		return;

	hashmap__for_each_entry(rules, entry, bucket) {
		struct frame_rule *rule = entry->pvalue;

		free(rule->cfi);
		free(rule);
	}
	hashmap__free(rules);
}

/* The length of the call whose last byte is at @addr and has @rule, or 0. */
unsigned int frame_rule__call(struct frame_rule *rule, struct elf_code *code, u64 addr)
{
	if (rule->call < 0) {
		u64 call = elf_code__call_before(code, addr + 1);

		rule->call = call ? addr + 1 - call : 0;
	}
	return rule->call;
}

bool frame_state__read(const struct frame_state *state, u64 addr, u64 *value)
{
	u64 offset = addr - state->stack_start;

	if (offset >= state->stack_size || state->stack_size - offset < sizeof(*value))
		return false;

	memcpy(value, state->stack + offset, sizeof(*value));
	return true;
}

static bool binary_op(u8 atom, u64 *left, u64 right)
{
	switch (atom) {
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_ge:
		*left = (s64)*left >= (s64)right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_shl:
		*left <<= right & 63;
		return true;
	default:
		return false;
	}
}

static bool register_value(const struct frame_state *state, u64 reg, u64 offset, u64 *value)
{
	if (reg >= FRAME_NR_REGS || !(state->known & BIT(reg)))
		return false;

	*value = state->regs[reg] + offset;
	return true;
}

/* The operations of PLTs, signal frames and realigned stacks, beside the plain ones. */
static bool evaluate(const struct frame_state *state, const Dwarf_Op *op, size_t nr, u64 cfa,
		     u64 *result)
{
	u64 values[8];
	size_t n = 0;
	bool ok = true;

	for (; ok && nr && n < ARRAY_SIZE(values); op++, nr--) {
		switch (op->atom) {
		case DW_OP_call_frame_cfa:
			values[n++] = cfa;
			break;
		case DW_OP_lit0 ... DW_OP_lit31:
			values[n++] = op->atom - DW_OP_lit0;
			break;
		case DW_OP_const1u ... DW_OP_consts:
			values[n++] = op->number;
			break;
		case DW_OP_breg0 ... DW_OP_breg31:
			ok = register_value(state, op->atom - DW_OP_breg0, op->number,
					    &values[n++]);
			break;
		case DW_OP_bregx:
		case DW_OP_regx:
			ok = register_value(state, op->number, op->number2, &values[n++]);
			break;
		case DW_OP_plus_uconst:
			ok = n && binary_op(DW_OP_plus, &values[n - 1], op->number);
			break;
		case DW_OP_deref:
			ok = n && frame_state__read(state, values[n - 1], &values[n - 1]);
			break;
		case DW_OP_stack_value:
			break;
		default:
			ok = n >= 2 && binary_op(op->atom, &values[n - 2], values[n - 1]);
			n--;
		}
	}

	if (!ok || nr || !n)
		return false;

	*result = values[n - 1];
	return true;
}

static bool saved_register(const struct frame_state *state, const struct frame_rule *rule,
			   int reg, u64 cfa, u64 *value)
{
	Dwarf_Op room[3], *ops;
	size_t nr;

	if (dwarf_frame_register(rule->cfi, reg, room, &ops, &nr) ||
	    !evaluate(state, ops, nr, cfa, value))
		return false;

	if (ops[nr - 1].atom == DW_OP_stack_value || ops[nr - 1].atom == DW_OP_regx)
		return true;

	/* Compilers leave the rule in place after an epilogue has popped the register. */
	if (*value < state->stack_start && reg != FRAME_REG_IP)
		return register_value(state, reg, 0, value);

	return frame_state__read(state, *value, value);
}

/**
 * frame_state__unwind - Go from a frame to that of its caller.
 * @state: Becomes the caller's, or stays as it is on failure.
 * @rule: For the address in the frame.
 *
 * Return: whether the return address is known.
 */
bool frame_state__unwind(struct frame_state *state, const struct frame_rule *rule)
{
	struct frame_state caller = *state;
	Dwarf_Op *ops;
	size_t nr;
	u64 cfa;

	if (!rule->cfi || dwarf_frame_cfa(rule->cfi, &ops, &nr) ||
	    !evaluate(state, ops, nr, 0, &cfa))
		return false;

	caller.known &= CALLEE_SAVED & ~rule->saved;
	for (int reg = 0; reg < FRAME_NR_REGS; reg++) {
		if ((rule->saved & BIT(reg)) &&
		    saved_register(state, rule, reg, cfa, &caller.regs[reg]))
			caller.known |= BIT(reg);
	}
	if (!(caller.known & BIT(FRAME_REG_IP)))
		return false;

	caller.regs[FRAME_REG_SP] = cfa;
	caller.known |= BIT(FRAME_REG_SP);
	*state = caller;
	return true;
}
