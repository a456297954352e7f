/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_CODE_INSN_H
#define __PERF_CODE_INSN_H

#include <stdbool.h>
#include <linux/types.h>

struct elf_code;

/* What an x86-64 instruction means for the call stack. */
enum code_op {
	CODE_OP_OTHER,
	CODE_OP_NOP,
	CODE_OP_TRAP,
	CODE_OP_RET,
	CODE_OP_CALL,		/* to @target, or indirect if that is 0 */
	CODE_OP_BRANCH,		/* conditional, to @target */
	CODE_OP_JUMP,		/* to @target */
	CODE_OP_JUMP_SLOT,	/* to the address that is stored at @target */
	CODE_OP_JUMP_ANY,	/* any other indirect one */
	CODE_OP_JUMP_TABLE,	/* indirect, and marked as that of a switch */
	CODE_OP_ADD,		/* of two registers */
	CODE_OP_LOAD_SP,	/* from anything but the frame pointer */
	CODE_OP_SET_FP,		/* from the stack pointer */
	CODE_OP_RESTORE_FP,	/* from the stack */
};

struct code_insn {
	enum code_op	op;
	unsigned int	len;
	u64		target;
};

bool elf_code__insn(const struct elf_code *code, u64 addr, struct code_insn *insn);
u64 elf_code__call_before(const struct elf_code *code, u64 addr);

#endif /* __PERF_CODE_INSN_H */
