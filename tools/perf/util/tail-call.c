// SPDX-License-Identifier: GPL-2.0
/*
 * Can a call of one address end up in a given function without another call?
 *
 * It can through tail calls, PLT stubs and the cold parts of functions, all of
 * which are jumps. This follows them through the machine code.
 */
#include "tail-call.h"

#include <stdlib.h>

#include <linux/hash.h>
#include <linux/kernel.h>

#include "code-insn.h"
#include "elf-code.h"
#include "frame-rule.h"
#include "hashmap.h"
#include "map.h"
#include "maps.h"

/* The limits of one search */
#define MAX_FILES	1024
#define MAX_VISITS	512
#define MAX_DEPTH	16

/**
 * struct func_jumps - the ways out of a function that leave no frame behind
 * @search:	the last search that came here
 * @anywhere:	one of them is an indirect tail call
 * @leaps:	the function loads the stack pointer
 * @nr:		the number of @to
 * @to:		the others, as CODE_OP_JUMP or CODE_OP_JUMP_SLOT
 */
struct func_jumps {
	unsigned int		search;
	bool			anywhere;
	bool			leaps;
	unsigned int		nr;
	struct code_insn	to[];
};

struct search {
	struct maps		*maps;
	struct code_func	*goal;
	unsigned int		id;
	unsigned int		visits;
	unsigned int		depth;
	enum reach		found;
	struct elf_code		**files;	/* of @maps, once an import needs them */
	unsigned int		nr_files;
};

static bool add_jump(struct func_jumps **jumps, enum code_op op, u64 target)
{
	unsigned int nr = (*jumps)->nr;
	struct func_jumps *more = realloc(*jumps, sizeof(*more) + (nr + 1) * sizeof(more->to[0]));

	if (!more)
		return false;

	more->to[more->nr++] = (struct code_insn){ .op = op, .target = target };
	*jumps = more;
	return true;
}

/* A tail call comes after the epilogue, and the jump of a switch after an addition. */
static bool may_be_tail_call(struct elf_code *code, u64 addr, enum code_op before)
{
	struct frame_rule *rule = elf_code__rule(code, addr);

	return before != CODE_OP_ADD && (!rule || !rule->cfi || rule->is_bare);
}

static struct func_jumps *find_jumps(struct code_func *func)
{
	struct func_jumps *jumps = calloc(1, sizeof(*jumps));
	bool indirect = false, switches_stack = false, ok = true;
	enum code_op last = CODE_OP_OTHER;
	struct code_insn insn;

	if (!jumps)
		return NULL;

	for (u64 at = func->start; ok && at < func->end; at += insn.len) {
		ok = elf_code__insn(func->code, at, &insn);
		if (!ok || insn.op == CODE_OP_NOP)
			continue;

		if (insn.op == CODE_OP_JUMP_SLOT)
			ok = add_jump(&jumps, insn.op, insn.target);
		else if ((insn.op == CODE_OP_JUMP || insn.op == CODE_OP_BRANCH) &&
			 (insn.target < func->start || insn.target >= func->end))
			ok = add_jump(&jumps, CODE_OP_JUMP, insn.target);
		else if (insn.op == CODE_OP_JUMP_ANY)
			indirect = indirect || may_be_tail_call(func->code, at, last);
		else if (insn.op == CODE_OP_LOAD_SP)
			switches_stack = true;
		last = insn.op;
	}

	/* Assembly code can run on into the next function. */
	if (ok && (last == CODE_OP_OTHER || last == CODE_OP_BRANCH || last == CODE_OP_ADD) &&
	    func + 1 < func->code->funcs + func->code->nr_funcs)
		ok = add_jump(&jumps, CODE_OP_JUMP, func[1].start);

	/* The jump of longjmp() and its kin is just what leaves dead frames. */
	jumps->anywhere = !ok || (indirect && !switches_stack);
	jumps->leaps = switches_stack;
	return jumps;
}

static struct func_jumps *func__jumps(struct code_func *func)
{
	func->jumps = func->jumps ?: find_jumps(func);
	return func->jumps;
}

static void found(struct search *search, enum reach how)
{
	search->found = max(search->found, how);
}

static void follow(struct search *search, struct elf_code *code, u64 addr);

/*
 * The loader picks one of the file's own functions for an IFUNC, or one of the
 * vDSO.
 */
static void follow_ifunc(struct search *search, struct elf_code *code)
{
	if (search->goal->code == code || search->goal->code->is_vdso)
		found(search, REACH_MAYBE);
}

static int collect_file(struct map *map, void *arg)
{
	struct search *search = arg;
	struct elf_code *code = dso__code(map__dso(map), maps__machine(search->maps));

	if (code && (!search->nr_files || search->files[search->nr_files - 1] != code))
		search->files[search->nr_files++] = code;

	return search->nr_files == MAX_FILES;
}

/* Which definition wins is not recorded, so each counts. Returns false for none. */
static bool follow_definitions(struct search *search, const char *name)
{
	struct hashmap_entry *entry;
	bool defined = false;

	if (!search->nr_files)
		maps__for_each_map(search->maps, collect_file, search);

	for (unsigned int i = 0; i < search->nr_files; i++) {
		struct elf_code *code = search->files[i];
		struct hashmap *exports = elf_code__exports(code);

		if (!exports)
			continue;

		hashmap__for_each_key_entry(exports, entry, (long)name) {
			const Elf64_Sym *sym = entry->pvalue;

			if (ELF64_ST_TYPE(sym->st_info) == STT_GNU_IFUNC)
				follow_ifunc(search, code);
			else
				follow(search, code, sym->st_value);
			defined = true;
		}
	}
	return defined;
}

static void follow_slot(struct search *search, struct elf_code *code, u64 slot)
{
	struct hashmap *imports = elf_code__imports(code);
	const char *name;

	/* A pointer to a function in a variable */
	if (!imports || !hashmap__find(imports, slot, &name)) {
		found(search, REACH_MAYBE);
		return;
	}
	if (!name) {
		follow_ifunc(search, code);
		return;
	}

	/* The first call goes to the loader. */
	if (!follow_definitions(search, name) || search->goal->code->is_loader)
		found(search, REACH_MAYBE);
}

/* A PLT is one function to .eh_frame, but each of its stubs has one way out. */
static bool is_stub(struct elf_code *code, u64 addr, struct code_insn *insn)
{
	if (!elf_code__insn(code, addr, insn))
		return false;

	if (insn->op == CODE_OP_NOP && !elf_code__insn(code, addr + insn->len, insn))
		return false;

	return insn->op == CODE_OP_JUMP_SLOT;
}

static void follow_func(struct search *search, struct code_func *func)
{
	struct func_jumps *jumps = func ? func__jumps(func) : NULL;

	if (!jumps || jumps->anywhere)
		found(search, REACH_MAYBE);
	else if (jumps->leaps)
		found(search, REACH_LEAP);
	if (!jumps || jumps->search == search->id)
		return;

	jumps->search = search->id;
	for (unsigned int i = 0; i < jumps->nr; i++) {
		if (jumps->to[i].op == CODE_OP_JUMP_SLOT)
			follow_slot(search, func->code, jumps->to[i].target);
		else
			follow(search, func->code, jumps->to[i].target);
	}
}

static void follow(struct search *search, struct elf_code *code, u64 addr)
{
	struct code_func *func = elf_code__func(code, addr);
	struct code_insn insn;

	if (func == search->goal)
		found(search, REACH_YES);
	if (++search->visits > MAX_VISITS || search->depth == MAX_DEPTH)
		found(search, REACH_MAYBE);
	if (search->found == REACH_YES || search->visits > MAX_VISITS || search->depth == MAX_DEPTH)
		return;

	search->depth++;
	if (is_stub(code, addr, &insn))
		follow_slot(search, code, insn.target);
	else
		follow_func(search, func);
	search->depth--;
}

/* A cold part that only a switch or an exception leads to still jumps back. */
static bool is_part_of(struct code_func *part, struct code_func *func)
{
	struct func_jumps *jumps = func && func->code == part->code ? func__jumps(part) : NULL;

	for (unsigned int i = 0; jumps && i < jumps->nr; i++) {
		u64 target = jumps->to[i].target;
		struct code_insn insn;

		if (jumps->to[i].op == CODE_OP_JUMP && target > func->start && target < func->end &&
		    !is_stub(func->code, target, &insn))
			return true;
	}
	return false;
}

/**
 * tail_call__reaches - Can a call of @addr lead to @goal by jumps alone?
 * @maps: Where imports are looked up.
 * @code: The file that holds @addr.
 * @addr: The target of the call.
 * @goal: A function of any file.
 */
enum reach tail_call__reaches(struct maps *maps, struct elf_code *code, u64 addr,
			      struct code_func *goal)
{
	static struct answer {
		unsigned int		from, to;	/* elf_code::id */
		u64			addr, goal;
		enum reach		reach;
	} answers[1 << 12];
	static unsigned int searches;
	struct elf_code *files[MAX_FILES];
	struct search search = { .maps = maps, .goal = goal, .files = files };
	struct answer *answer;

	if (code == goal->code && addr >= goal->start && addr < goal->end)
		return REACH_YES;

	answer = &answers[hash_64(addr ^ (goal->start << 20), 12)];
	if (answer->from == code->id && answer->addr == addr && answer->to == goal->code->id &&
	    answer->goal == goal->start)
		return answer->reach;

	search.id = ++searches;
	follow(&search, code, addr);
	if (search.found != REACH_YES && is_part_of(goal, elf_code__func(code, addr)))
		search.found = REACH_YES;

	*answer = (struct answer){ code->id, goal->code->id, addr, goal->start, search.found };
	return search.found;
}
