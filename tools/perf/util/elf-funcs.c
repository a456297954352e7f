// SPDX-License-Identifier: GPL-2.0
/*
 * Where the functions of an ELF file begin and end. Stripping leaves the tables
 * that unwinders need: .eh_frame, and .gopclntab in Go. Symbols supply the rest.
 */
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include <linux/kernel.h>
#include <linux/unaligned.h>

#include "elf-code.h"

Elf_Data *elf_code__section(const struct elf_code *code, const char *name, GElf_Shdr *shdr)
{
	Elf_Scn *scn = NULL;
	size_t names;

	if (elf_getshdrstrndx(code->elf, &names))
		return NULL;

	while ((scn = elf_nextscn(code->elf, scn)) && gelf_getshdr(scn, shdr)) {
		const char *found = elf_strptr(code->elf, names, shdr->sh_name);

		if (found && !strcmp(found, name) && shdr->sh_type != SHT_NOBITS)
			return elf_getdata(scn, NULL);
	}
	return NULL;
}

static int add_func(struct elf_code *code, u64 start, u64 size, const char *name)
{
	size_t nr = code->nr_funcs, have;

	if (!size || !elf_code__bytes(code, start, &have) || size > have)
		return 0;

	/* The array is full at each power of two. */
	if (!(nr & (nr - 1))) {
		void *funcs = reallocarray(code->funcs, 2 * nr + 1, sizeof(*code->funcs));

		if (!funcs)
			return -1;
		code->funcs = funcs;
	}

	code->funcs[code->nr_funcs++] = (struct code_func){
		.start = start, .end = start + size, .code = code, .name = name,
	};
	return 0;
}

/* The size of a DW_EH_PE_* value, or 0 if it varies. */
static size_t encoded_size(u8 encoding)
{
	switch (encoding & 0xf) {
	case DW_EH_PE_udata4:
	case DW_EH_PE_sdata4:
		return 4;
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return 8;
	default:
		return 0;
	}
}

static u64 read_encoded(const u8 *p, u8 encoding)
{
	if (encoded_size(encoding) == 8)
		return get_unaligned_le64(p);
	if (encoding & DW_EH_PE_signed)
		return (s32)get_unaligned_le32(p);
	return get_unaligned_le32(p);
}

/* How the FDEs of @cie give their addresses. */
static u8 address_encoding(const Dwarf_CIE *cie)
{
	const u8 *data = cie->augmentation_data;
	size_t at = 0;

	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (*letter == 'z' || *letter == 'S')
			continue;
		if (at >= cie->augmentation_data_size)
			return DW_EH_PE_omit;
		if (*letter == 'R')
			return data[at];
		at += 1 + (*letter == 'P' ? encoded_size(data[at]) : 0);
	}
	return DW_EH_PE_absptr;
}

static int read_eh_frame(struct elf_code *code)
{
	const u8 *ident = (const u8 *)elf_getident(code->elf, NULL);
	Dwarf_CFI_Entry entry, cie;
	Dwarf_Off at, next, unused;
	GElf_Shdr shdr;
	Elf_Data *data = elf_code__section(code, ".eh_frame", &shdr);

	for (at = 0; data && !dwarf_next_cfi(ident, data, true, at, &next, &entry); at = next) {
		const u8 *p = entry.fde.start;
		u8 encoding;
		size_t size;
		u64 start;

		if (dwarf_cfi_cie_p(&entry) ||
		    dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &cie) ||
		    !dwarf_cfi_cie_p(&cie))
			continue;

		encoding = address_encoding(&cie.cie);
		size = encoded_size(encoding);
		if (!size || p + 2 * size > entry.fde.end)
			continue;

		start = read_encoded(p, encoding);
		if ((encoding & 0x70) == DW_EH_PE_pcrel)
			start += shdr.sh_addr + (p - (const u8 *)data->d_buf);
		if (add_func(code, start, read_encoded(p + size, encoding), NULL))
			return -1;
	}
	return 0;
}

static int read_symbols(struct elf_code *code)
{
	GElf_Shdr shdr;
	Elf_Data *data = elf_code__section(code, ".symtab", &shdr) ?:
			 elf_code__section(code, ".dynsym", &shdr);
	GElf_Sym sym;

	for (int i = 0; data && gelf_getsym(data, i, &sym); i++) {
		if (GELF_ST_TYPE(sym.st_info) == STT_FUNC && sym.st_shndx != SHN_UNDEF &&
		    add_func(code, sym.st_value, sym.st_size,
			     elf_strptr(code->elf, shdr.sh_link, sym.st_name)))
			return -1;
	}
	return 0;
}

/* The start of Go's function table, since Go 1.18. */
enum {
	GO_MAGIC_1_18	= 0xfffffff0,
	GO_MAGIC_1_20	= 0xfffffff1,
};

enum {
	GO_NR_FUNCS	= 8,
	GO_TEXT		= 24,
	GO_NAMES	= 32,
	GO_FUNCS	= 64,	/* pairs of a code offset and an offset to more */
	GO_HEADER_SIZE	= 72,
};

static const char *go_name(const u8 *table, size_t size, u64 info)
{
	u64 name;

	if (info > size - 8)
		return NULL;

	name = get_unaligned_le64(table + GO_NAMES) + get_unaligned_le32(table + info + 4);
	if (name >= size || !memchr(table + name, 0, size - name))
		return NULL;

	return (const char *)table + name;
}

static int read_go_table(struct elf_code *code)
{
	GElf_Shdr shdr;
	Elf_Data *data = elf_code__section(code, ".gopclntab", &shdr) ?:
			 elf_code__section(code, ".data.rel.ro.gopclntab", &shdr);
	u64 nr, text, funcs;
	const u8 *table;
	u32 magic;

	if (!data || data->d_size < GO_HEADER_SIZE)
		return 0;

	code->is_go = true;
	table = data->d_buf;
	magic = get_unaligned_le32(table);
	nr = get_unaligned_le64(table + GO_NR_FUNCS);
	text = get_unaligned_le64(table + GO_TEXT);
	funcs = get_unaligned_le64(table + GO_FUNCS);
	if ((magic != GO_MAGIC_1_18 && magic != GO_MAGIC_1_20) || funcs > data->d_size - 4 ||
	    nr > (data->d_size - 4 - funcs) / 8)
		return 0;

	if (!text && elf_code__section(code, ".text", &shdr))
		text = shdr.sh_addr;

	for (const u8 *p = table + funcs; nr--; p += 8) {
		u32 start = get_unaligned_le32(p), end = get_unaligned_le32(p + 8);

		if (add_func(code, text + start, end - start,
			     go_name(table, data->d_size, funcs + get_unaligned_le32(p + 4))))
			return -1;
	}
	return 0;
}

static int compare_funcs(const void *a, const void *b)
{
	const struct code_func *left = a, *right = b;

	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;

	/* The frame descriptions first: a symbol can cover several. */
	return !!left->name - !!right->name;
}

int elf_code__read_funcs(struct elf_code *code)
{
	size_t nr = 0;

	if (read_eh_frame(code) || read_go_table(code) || read_symbols(code))
		return -1;

	if (code->nr_funcs)
		qsort(code->funcs, code->nr_funcs, sizeof(*code->funcs), compare_funcs);

	for (size_t i = 0; i < code->nr_funcs; i++) {
		struct code_func *func = &code->funcs[i], *last = nr ? &code->funcs[nr - 1] : NULL;

		if (!last || func->start >= last->end)
			code->funcs[nr++] = *func;
		else if (!last->name)
			last->name = func->name;
	}
	code->nr_funcs = nr;
	return 0;
}
