/* SPDX-License-Identifier: GPL-2.0 */
/* Starting a task with a known stack. */
#ifndef PERF_EVENTS_X86_LBR_SPAWN_H
#define PERF_EVENTS_X86_LBR_SPAWN_H

#include "x86_lbr_frames.h"

/* The child of this clone() calls lbr_leaf(@steps, @label), which must not return. */
long spawn(unsigned long flags, void *stack, const struct lbr_step *steps, int label);
/* Call @fn from a page that has no other code. */
void remote(void *arg, void (*fn)(void *arg));

#endif /* PERF_EVENTS_X86_LBR_SPAWN_H */
