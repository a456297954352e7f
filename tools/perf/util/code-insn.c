// SPDX-License-Identifier: GPL-2.0
/* Classify the x86-64 instructions that move between frames. */
#include "code-insn.h"

#include <linux/kernel.h>

#include "../../arch/x86/include/asm/insn.h"
#include "elf-code.h"

enum { X86_SP = 4, X86_BP = 5 };

#define NOTRACK_PREFIX	0x3e

static bool is_notrack(const struct insn *insn)
{
	for (int i = 0; i < 4; i++) {
		if (insn->prefixes.bytes[i] == NOTRACK_PREFIX)
			return true;
	}
	return false;
}

/* MOV and LEA between a 64-bit register and a register or memory. */
static enum code_op classify_move(const struct insn *insn, u8 opcode)
{
	u8 modrm = insn->modrm.bytes[0], rex = insn->rex_prefix.bytes[0];
	int reg = X86_MODRM_REG(modrm) + (X86_REX_R(rex) ? 8 : 0);
	int rm = X86_MODRM_RM(modrm) + (X86_REX_B(rex) ? 8 : 0);
	bool memory = X86_MODRM_MOD(modrm) != 3;
	bool on_stack = memory && rm == X86_SP && insn->sib.bytes[0] == 0x24;
	int to = opcode == 0x89 ? rm : reg, from = opcode == 0x89 ? reg : rm;

	if (!X86_REX_W(rex) || (opcode == 0x89 && memory))
		return CODE_OP_OTHER;

	if (to == X86_SP && opcode != 0x8d && (memory || from != X86_BP))
		return CODE_OP_LOAD_SP;
	if (to == X86_BP && (memory ? on_stack : from == X86_SP))
		return memory && opcode == 0x8b ? CODE_OP_RESTORE_FP : CODE_OP_SET_FP;

	return CODE_OP_OTHER;
}

static enum code_op classify_indirect(struct insn *insn)
{
	switch (X86_MODRM_REG(insn->modrm.bytes[0])) {
	case 2:
		return CODE_OP_CALL;
	case 4:
		if (insn_rip_relative(insn))
			return CODE_OP_JUMP_SLOT;
		return is_notrack(insn) ? CODE_OP_JUMP_TABLE : CODE_OP_JUMP_ANY;
	default:
		return CODE_OP_OTHER;
	}
}

static enum code_op classify(struct insn *insn)
{
	const u8 *opcode = insn->opcode.bytes;

	if (insn->vex_prefix.nbytes)
		return CODE_OP_OTHER;

	switch (opcode[0]) {
	case 0x01:
	case 0x03:
		return X86_MODRM_MOD(insn->modrm.bytes[0]) == 3 ? CODE_OP_ADD : CODE_OP_OTHER;
	case 0x0f:
		if (opcode[1] >= 0x80 && opcode[1] <= 0x8f)
			return CODE_OP_BRANCH;
		/* 1e is ENDBR. */
		if (opcode[1] == 0x1e || opcode[1] == 0x1f)
			return CODE_OP_NOP;
		return opcode[1] == 0x0b ? CODE_OP_TRAP : CODE_OP_OTHER;
	case 0x5d:
		return X86_REX_B(insn->rex_prefix.bytes[0]) ? CODE_OP_OTHER : CODE_OP_RESTORE_FP;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return CODE_OP_BRANCH;
	case 0x89:
	case 0x8b:
	case 0x8d:
		return classify_move(insn, opcode[0]);
	case 0x90:
		return CODE_OP_NOP;
	case 0xc2:
	case 0xc3:
		return CODE_OP_RET;
	case 0xc9:
		return CODE_OP_RESTORE_FP;
	case 0xcc:
	case 0xf4:
		return CODE_OP_TRAP;
	case 0xe8:
		return CODE_OP_CALL;
	case 0xe9:
	case 0xeb:
		return CODE_OP_JUMP;
	case 0xff:
		return classify_indirect(insn);
	default:
		return CODE_OP_OTHER;
	}
}

/* Decode the instruction at @addr. Returns false if there is none. */
bool elf_code__insn(const struct elf_code *code, u64 addr, struct code_insn *out)
{
	struct insn insn;
	const u8 *bytes;
	size_t size;

	bytes = elf_code__bytes(code, addr, &size);
	if (!bytes || insn_decode(&insn, bytes, min_t(size_t, size, MAX_INSN_SIZE), INSN_MODE_64))
		return false;

	*out = (struct code_insn){ .op = classify(&insn), .len = insn.length };
	if (out->op == CODE_OP_JUMP_SLOT)
		out->target = addr + insn.length + insn.displacement.value;
	else if (out->op == CODE_OP_BRANCH || out->op == CODE_OP_JUMP ||
		 insn.opcode.bytes[0] == 0xe8)
		out->target = addr + insn.length + insn.immediate.value;
	return true;
}

/* The address of a call that returns to @addr, or 0. Prefixes may be left out. */
u64 elf_code__call_before(const struct elf_code *code, u64 addr)
{
	static const unsigned int lengths[] = { 5, 2, 3, 6, 4, 7 };
	struct code_insn insn;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		if (elf_code__insn(code, addr - lengths[i], &insn) && insn.op == CODE_OP_CALL &&
		    insn.len == lengths[i])
			return addr - insn.len;
	}
	return 0;
}
