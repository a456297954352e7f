/* SPDX-License-Identifier: GPL-2.0 */
/* The assembly routines of x86_branch_records.c */
#ifndef X86_BRANCH_WALK_H
#define X86_BRANCH_WALK_H

/* Each block of a lap is straight code that ends in a taken branch. */
void walk(unsigned long laps);
extern const char walk_top[], walk_indirect[], walk_end[], guest_from[], guest_to[];

#endif
