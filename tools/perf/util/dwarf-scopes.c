// SPDX-License-Identifier: GPL-2.0
/*
 * Find the function at an address, and those inlined there, without decoding DIEs.
 *
 * The first search in a compilation unit or a function lists the address ranges of
 * what it contains, in the order in which cu_walk_functions_at() would try them.
 * The lists hang on the user data of the Dwfl module.
 */
#include "dwarf-scopes.h"

#include <errno.h>
#include <stdlib.h>

#include <linux/err.h>
#include <linux/zalloc.h>

#include "dwarf-aux.h"
#include "hashmap.h"

struct scope_range {
	Dwarf_Addr	start, end;
	Dwarf_Die	die;
};

struct scope {
	struct scope_range	*ranges;
	size_t			nr, room;
	bool			incomplete;
};

static size_t die_hash(long die, void *ctx __maybe_unused)
{
	return die;
}

static bool die_equal(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

static void scope__add(struct scope *scope, Dwarf_Die *die)
{
	struct scope_range range = { .die = *die };
	ptrdiff_t next = 0;
	Dwarf_Addr base;

	while ((next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0) {
		if (scope->nr == scope->room) {
			void *more = reallocarray(scope->ranges, 2 * scope->nr + 4, sizeof(range));

			if (!more) {
				scope->incomplete = true;
				return;
			}
			scope->ranges = more;
			scope->room = 2 * scope->nr + 4;
		}
		scope->ranges[scope->nr++] = range;
	}
}

static int add_function(Dwarf_Die *die, void *scope)
{
	if (dwarf_tag(die) == DW_TAG_subprogram)
		scope__add(scope, die);
	return DWARF_CB_OK;
}

static int add_inlined(Dwarf_Die *die, void *scope)
{
	if (dwarf_tag(die) == DW_TAG_inlined_subroutine)
		scope__add(scope, die);
	return DIE_FIND_CB_CONTINUE;
}

static void scope__delete(struct scope *scope)
{
	free(scope->ranges);
	free(scope);
}

/* Returns NULL if there is no memory. */
static struct scope *scope_of(struct hashmap *scopes, Dwarf_Die *die, bool is_cu)
{
	struct scope *scope;
	Dwarf_Die child;

	if (hashmap__find(scopes, die->addr, &scope))
		return scope;

	scope = zalloc(sizeof(*scope));
	if (!scope)
		return NULL;

	if (is_cu)
		dwarf_getfuncs(die, add_function, scope, 0);
	else
		die_find_child(die, add_inlined, scope, &child);

	if (!scope->incomplete && !hashmap__add(scopes, die->addr, scope))
		return scope;

	scope__delete(scope);
	return NULL;
}

/* As cu_walk_functions_at(), for a @cu_die of @mod. */
int dwarf_scopes__walk(Dwfl_Module *mod, Dwarf_Die *cu_die, Dwarf_Addr addr,
		       int (*callback)(Dwarf_Die *die, void *data), void *data)
{
	Dwarf_Die die = *cu_die;
	void **scopes;

	dwfl_module_info(mod, &scopes, NULL, NULL, NULL, NULL, NULL, NULL);
	if (IS_ERR_OR_NULL(*scopes))
		*scopes = hashmap__new(die_hash, die_equal, NULL);
	if (IS_ERR(*scopes))
		return -ENOMEM;

	for (bool is_cu = true;; is_cu = false) {
		struct scope *scope = scope_of(*scopes, &die, is_cu);
		size_t i = 0;
		int ret;

		if (!scope)
			return -ENOMEM;

		while (i < scope->nr &&
		       (addr < scope->ranges[i].start || addr >= scope->ranges[i].end))
			i++;
		if (i == scope->nr)
			return is_cu ? -ENOENT : 0;

		die = scope->ranges[i].die;
		ret = callback(&die, data);
		if (ret)
			return ret;
	}
}

static int free_module(Dwfl_Module *mod __maybe_unused, void **userdata,
		       const char *name __maybe_unused, Dwarf_Addr start __maybe_unused,
		       void *arg __maybe_unused)
{
	struct hashmap *scopes = *userdata;
	struct hashmap_entry *entry;
	size_t bucket;

	if (!IS_ERR_OR_NULL(scopes)) {
		hashmap__for_each_entry(scopes, entry, bucket)
			scope__delete(entry->pvalue);
		hashmap__free(scopes);
	}
	*userdata = NULL;
	return DWARF_CB_OK;
}

/* Call this before dwfl_end(). */
void dwarf_scopes__free(Dwfl *dwfl)
{
	dwfl_getmodules(dwfl, free_module, NULL, 0);
}
