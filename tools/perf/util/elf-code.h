/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_ELF_CODE_H
#define __PERF_ELF_CODE_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/compiler.h>
#include <linux/types.h>

struct dso;

#ifdef HAVE_LIBDW_SUPPORT

#include <elfutils/libdw.h>
#include <gelf.h>

struct hashmap;
struct machine;

/**
 * struct code_func - a function, or a part of one that lies elsewhere
 * @start:	its first address
 * @end:	one past its last
 * @code:	the file that holds it
 * @name:	if the file has one for it
 * @jumps:	for tail-call.c
 * @history:	for lbr-callchain.c
 */
struct code_func {
	u64			start;
	u64			end;
	struct elf_code		*code;
	const char		*name;
	struct func_jumps	*jumps;
	struct func_history {
		u32		visits;
		u32		seams;
		u32		trials;
		u32		last_walk;
		bool		recursive;
	} history;
};

/**
 * struct elf_code - the machine code of an x86-64 ELF file
 *
 * All addresses are the file's own virtual addresses.
 */
struct elf_code {
	Elf			*elf;
	const u8		*image;
	size_t			image_size;
	GElf_Phdr		*segments;	/* the executable ones */
	size_t			nr_segments;
	u64			entry;
	unsigned int		id;		/* never reused */
	bool			is_go;
	bool			is_vdso;
	bool			is_loader;	/* ld.so */

	struct code_func	*funcs;		/* sorted, and disjoint */
	size_t			nr_funcs;
	struct hashmap		*exports;	/* name to Elf64_Sym, more than once */
	struct hashmap		*imports;	/* GOT slot to name; NULL if chosen at run time */

	Dwarf_CFI		*cfi;
	struct hashmap		*rules;		/* for frame-rule.c */
	struct func_history	history;	/* of all its functions */
};

struct elf_code *dso__code(struct dso *dso, struct machine *machine);
void dso__free_code(struct dso *dso);
int dso__add_unnamed_functions(struct dso *dso);

bool elf_code__address(const struct elf_code *code, u64 offset, u64 *addr);
const u8 *elf_code__bytes(const struct elf_code *code, u64 addr, size_t *size);
struct code_func *elf_code__func(const struct elf_code *code, u64 addr);
struct hashmap *elf_code__exports(struct elf_code *code);
struct hashmap *elf_code__imports(struct elf_code *code);

/* In elf-funcs.c */
int elf_code__read_funcs(struct elf_code *code);
Elf_Data *elf_code__section(const struct elf_code *code, const char *name, GElf_Shdr *shdr);

struct hashmap *address_map__new(void);

#else /* !HAVE_LIBDW_SUPPORT */

static inline void dso__free_code(struct dso *dso __maybe_unused)
{
}

static inline int dso__add_unnamed_functions(struct dso *dso __maybe_unused)
{
	return 0;
}

#endif /* HAVE_LIBDW_SUPPORT */

#endif /* __PERF_ELF_CODE_H */
