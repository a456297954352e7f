/* SPDX-License-Identifier: GPL-2.0 */
/* A function with each kind of instruction that a uprobe treats in a way of its own. */
#ifndef PERF_EVENTS_X86_LBR_PROBED_H
#define PERF_EVENTS_X86_LBR_PROBED_H

#define PROBED_DIRECT	1
#define PROBED_INDIRECT	2

#ifndef __ASSEMBLER__
#include "x86_lbr_frames.h"

/* Call probed_callee() in both ways. That is lbr_leaf() with one more frame. */
void probed(const struct lbr_step *steps);
long probed_callee(const struct lbr_step *steps, int label);

extern const char at_push[], at_nop5[], at_direct[], at_indirect[], at_next[], at_ret[];
#endif

#endif /* PERF_EVENTS_X86_LBR_PROBED_H */
