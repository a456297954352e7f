// SPDX-License-Identifier: GPL-2.0
/*
 * What the file of a DSO says about its code, whether it has symbols or not:
 * the bytes, the functions, and what it imports and exports.
 */
#include "elf-code.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <linux/err.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "build-id.h"
#include "debug.h"
#include "dso.h"
#include "frame-rule.h"
#include "hashmap.h"
#include "symbol.h"
#include "vdso.h"

#define NO_CODE		((struct elf_code *)ERR_PTR(-ENOENT))

static size_t hash_address(long key, void *ctx __maybe_unused)
{
	return key;
}

static bool same_address(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

static size_t hash_name(long key, void *ctx __maybe_unused)
{
	return str_hash((const char *)key);
}

static bool same_name(long a, long b, void *ctx __maybe_unused)
{
	return !strcmp((const char *)a, (const char *)b);
}

struct hashmap *address_map__new(void)
{
	struct hashmap *map = hashmap__new(hash_address, same_address, NULL);

	return IS_ERR(map) ? NULL : map;
}

/* A file that was replaced after the recording would refute true frames. */
static bool is_recorded_file(struct dso *dso, Elf *elf)
{
	struct build_id bid;
	const void *id;
	ssize_t size;

	if (!dso__has_build_id(dso))
		return true;

	size = dwelf_elf_gnu_build_id(elf, &id);
	if (size <= 0)
		return false;

	build_id__init(&bid, id, min_t(size_t, size, BUILD_ID_SIZE));
	return dso__build_id_equal(dso, &bid);
}

static int elf_code__read_segments(struct elf_code *code)
{
	size_t nr;

	if (elf_getphdrnum(code->elf, &nr))
		return -1;

	code->segments = calloc(nr, sizeof(*code->segments));
	if (!code->segments)
		return -1;

	for (size_t i = 0; i < nr; i++) {
		GElf_Phdr *phdr = gelf_getphdr(code->elf, i, &code->segments[code->nr_segments]);

		if (phdr && phdr->p_type == PT_LOAD && (phdr->p_flags & PF_X) &&
		    phdr->p_offset <= code->image_size &&
		    phdr->p_filesz <= code->image_size - phdr->p_offset)
			code->nr_segments++;
	}
	return 0;
}

static void elf_code__delete(struct elf_code *code)
{
	frame_rules__delete(code->rules);
	if (code->cfi)
		dwarf_cfi_end(code->cfi);
	for (size_t i = 0; i < code->nr_funcs; i++)
		free(code->funcs[i].jumps);
	free(code->funcs);
	hashmap__free(code->exports);
	hashmap__free(code->imports);
	free(code->segments);
	elf_end(code->elf);
	free(code);
}

static struct elf_code *elf_code__new(struct dso *dso, struct machine *machine)
{
	struct elf_code *code = zalloc(sizeof(*code));
	static unsigned int last_id;
	GElf_Ehdr ehdr;
	int fd;

	if (!code)
		return NO_CODE;

	if (dso__data_get_fd(dso, machine, &fd)) {
		elf_version(EV_CURRENT);
		code->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
		if (code->elf && !elf_cntl(code->elf, ELF_C_FDREAD))
			code->image = (const u8 *)elf_rawfile(code->elf, &code->image_size);
		dso__data_put_fd(dso);
	}

	if (!code->image || !gelf_getehdr(code->elf, &ehdr) || ehdr.e_machine != EM_X86_64 ||
	    ehdr.e_ident[EI_CLASS] != ELFCLASS64 || !is_recorded_file(dso, code->elf) ||
	    elf_code__read_segments(code) || elf_code__read_funcs(code)) {
		pr_debug("cannot check call stacks against the code of %s\n", dso__long_name(dso));
		elf_code__delete(code);
		return NO_CODE;
	}

	code->id = ++last_id;
	code->entry = ehdr.e_entry;
	code->is_vdso = dso__is_vdso(dso);
	code->is_loader = strstarts(dso__short_name(dso), "ld-");
	code->cfi = dwarf_getcfi_elf(code->elf);
	return code;
}

/* The code of a user-space DSO, or NULL if it has no file that we can read. */
struct elf_code *dso__code(struct dso *dso, struct machine *machine)
{
	struct elf_code **code = &RC_CHK_ACCESS(dso)->code;

	if (!*code)
		*code = dso__kernel(dso) ? NO_CODE : elf_code__new(dso, machine);

	return *code == NO_CODE ? NULL : *code;
}

void dso__free_code(struct dso *dso)
{
	if (!IS_ERR_OR_NULL(RC_CHK_ACCESS(dso)->code))
		elf_code__delete(RC_CHK_ACCESS(dso)->code);
}

/* Translate an offset in the file, as a map gives it. */
bool elf_code__address(const struct elf_code *code, u64 offset, u64 *addr)
{
	for (size_t i = 0; i < code->nr_segments; i++) {
		const GElf_Phdr *segment = &code->segments[i];

		if (offset - segment->p_offset < segment->p_filesz) {
			*addr = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

/* The code at @addr, of which there are *@size bytes, or NULL. */
const u8 *elf_code__bytes(const struct elf_code *code, u64 addr, size_t *size)
{
	for (size_t i = 0; i < code->nr_segments; i++) {
		const GElf_Phdr *segment = &code->segments[i];
		u64 offset = addr - segment->p_vaddr;

		if (offset < segment->p_filesz) {
			*size = segment->p_filesz - offset;
			return code->image + segment->p_offset + offset;
		}
	}
	return NULL;
}

static int compare_address(const void *key, const void *element)
{
	const struct code_func *func = element;
	u64 addr = *(const u64 *)key;

	return addr < func->start ? -1 : addr >= func->end;
}

struct code_func *elf_code__func(const struct elf_code *code, u64 addr)
{
	if (!code->nr_funcs)
		return NULL;

	return bsearch(&addr, code->funcs, code->nr_funcs, sizeof(*code->funcs), compare_address);
}

struct hashmap *elf_code__exports(struct elf_code *code)
{
	struct hashmap *map;
	GElf_Shdr shdr;
	Elf_Data *data;

	if (code->exports)
		return code->exports;

	map = hashmap__new(hash_name, same_name, NULL);
	if (IS_ERR(map))
		return NULL;

	data = elf_code__section(code, ".dynsym", &shdr);
	for (size_t i = 0; data && i < data->d_size / sizeof(Elf64_Sym); i++) {
		Elf64_Sym *sym = (Elf64_Sym *)data->d_buf + i;
		const char *name = elf_strptr(code->elf, shdr.sh_link, sym->st_name);

		if (name && sym->st_shndx != SHN_UNDEF)
			hashmap__append(map, name, sym);
	}
	code->exports = map;
	return map;
}

static void elf_code__read_imports(struct elf_code *code, const char *section)
{
	GElf_Shdr shdr, dynsym;
	Elf_Data *relocs = elf_code__section(code, section, &shdr);
	Elf_Data *syms = elf_code__section(code, ".dynsym", &dynsym);
	GElf_Rela rela;
	GElf_Sym sym;

	for (int i = 0; relocs && gelf_getrela(relocs, i, &rela); i++) {
		const char *name = NULL;

		switch (GELF_R_TYPE(rela.r_info)) {
		case R_X86_64_JUMP_SLOT:
		case R_X86_64_GLOB_DAT:
			if (syms && gelf_getsym(syms, GELF_R_SYM(rela.r_info), &sym))
				name = elf_strptr(code->elf, dynsym.sh_link, sym.st_name);
			if (!name)
				break;
			fallthrough;
		case R_X86_64_IRELATIVE:
			hashmap__add(code->imports, rela.r_offset, name);
			break;
		default:
			break;
		}
	}
}

struct hashmap *elf_code__imports(struct elf_code *code)
{
	if (!code->imports) {
		code->imports = address_map__new();
		if (code->imports) {
			elf_code__read_imports(code, ".rela.plt");
			elf_code__read_imports(code, ".rela.dyn");
		}
	}
	return code->imports;
}

/**
 * dso__add_unnamed_functions - Give a symbol to each function that has none.
 * @dso: Its symbols have been loaded.
 *
 * The name is the address, in the form that perf report gives to a sample with
 * no symbol. Go keeps real names in its function table.
 *
 * Return: the number of new symbols.
 */
int dso__add_unnamed_functions(struct dso *dso)
{
	struct elf_code *code = dso__code(dso, NULL);
	int added = 0;

	for (size_t i = 0; code && i < code->nr_funcs; i++) {
		struct code_func *func = &code->funcs[i];
		u64 offset, len = func->end - func->start;
		struct symbol *sym;
		char name[32];
		const u8 *bytes;
		size_t size;

		bytes = elf_code__bytes(code, func->start, &size);
		if (!bytes)
			continue;

		offset = bytes - code->image;
		if (dso__find_symbol_nocache(dso, offset) ||
		    dso__find_symbol_nocache(dso, offset + len - 1))
			continue;

		snprintf(name, sizeof(name), "0x%016" PRIx64, offset);
		sym = symbol__new(offset, len, STB_LOCAL, STT_FUNC, func->name ?: name);
		if (!sym)
			break;

		dso__insert_symbol(dso, sym);
		added++;
	}
	return added;
}
