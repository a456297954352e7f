/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_TAIL_CALL_H
#define __PERF_TAIL_CALL_H

#include <linux/types.h>

struct code_func;
struct elf_code;
struct maps;

enum reach {
	REACH_NO,
	REACH_LEAP,	/* no, but it leads to longjmp() or the like */
	REACH_MAYBE,	/* through a jump whose target is not known */
	REACH_YES,
};

enum reach tail_call__reaches(struct maps *maps, struct elf_code *code, u64 addr,
			      struct code_func *goal);

#endif /* __PERF_TAIL_CALL_H */
