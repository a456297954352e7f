/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_LBR_CALLCHAIN_H
#define __PERF_LBR_CALLCHAIN_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/compiler.h>
#include <linux/types.h>

#include "evlist.h"
#include "evsel.h"

struct ip_callchain;
struct maps;
struct perf_sample;

/* The most frames of one stack that are kept. */
#define LBR_CALLCHAIN_MAX	1024

/* The stack bytes that "lbr+dwarf" asks for by default. */
#define LBR_DWARF_DUMP_SIZE	16376

/* Do the samples of @evsel hold LBR call stacks? */
static inline bool evsel__has_lbr_callchain(const struct evsel *evsel)
{
	return evsel__has_callchain(evsel) && evsel__has_br_stack(evsel) &&
	       evsel__has_branch_callstack(evsel);
}

/* Were its call chains made from those by perf record? It leaves the size behind. */
static inline bool evsel__is_unwound(const struct evsel *evsel)
{
	return evsel->core.attr.sample_stack_user &&
	       !(evsel->core.attr.sample_type & PERF_SAMPLE_STACK_USER) &&
	       evsel__has_callchain(evsel) && !evsel->core.attr.sample_regs_user;
}

/* Was any event of @evlist recorded with -g lbr or -g lbr+dwarf? */
static inline bool evlist__has_lbr_stacks(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel__has_lbr_callchain(evsel) || evsel__is_unwound(evsel))
			return true;
	}
	return false;
}

#ifdef HAVE_LIBDW_SUPPORT

struct ip_callchain *lbr_callchain__build(struct maps *maps, struct perf_sample *sample);
char *lbr_callchain__advice(void);

#else

static inline struct ip_callchain *lbr_callchain__build(struct maps *maps __maybe_unused,
							struct perf_sample *sample __maybe_unused)
{
	return NULL;
}

static inline char *lbr_callchain__advice(void)
{
	return NULL;
}

#endif /* HAVE_LIBDW_SUPPORT */

#endif /* __PERF_LBR_CALLCHAIN_H */
