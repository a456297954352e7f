/* SPDX-License-Identifier: GPL-2.0 */
/* Who has the LBR, and what to do to its registers. See lbr_state.c. */
#ifndef _X86_EVENTS_INTEL_LBR_STATE_H
#define _X86_EVENTS_INTEL_LBR_STATE_H

#include <linux/bits.h>
#include <linux/types.h>

struct task_struct;

/*
 * A mode says what the LBR records. Its low half is the value of LBR_SELECT or
 * LBR_CTL, and 0 means off. Entries of one mode are of no use in another.
 */
#define LBR_MODE_ON		BIT_ULL(32)
#define LBR_MODE_FOLLOWS	BIT_ULL(33)	/* is saved and restored with the task */
#define LBR_MODE_USER_STACK	BIT_ULL(34)	/* stands still while in the kernel */
#define LBR_MODE_GUEST		BIT_ULL(35)	/* a guest programs the registers */

/**
 * struct lbr_want - what one user of the LBR asks for, or all of them together
 * @mode:	the hardware filter and LBR_MODE_*
 * @br_sel:	the software filter, X86_BR_*
 * @info:	the LBR_INFO registers are of interest
 * @vlbr:	there is a vLBR event, which gets on beside any filter
 */
struct lbr_want {
	u64			mode;
	unsigned int		br_sel;
	bool			info;
	bool			vlbr;
};

/**
 * struct lbr_stamp - says when a task's saved entries may be restored
 * @mode:	in which they were recorded, or 0 if there are none
 * @switches:	how often the task had been switched out then
 * @cpu:	where they were saved, or -1
 */
struct lbr_stamp {
	u64			mode;
	unsigned long		switches;
	int			cpu;
};

/**
 * struct lbr_task - the task that a step is about
 * @task:	only compared
 * @switches:	how often it has been switched out, this switch included
 * @saved:	the stamp in its PMU data, or NULL if it has no data
 * @cpu:	this CPU
 */
struct lbr_task {
	const struct task_struct	*task;
	unsigned long			switches;
	struct lbr_stamp		*saved;
	int				cpu;
};

/**
 * struct lbr_state - the LBR of one CPU
 * @want:	what its users ask for
 * @mode:	what it records while the PMU is enabled
 * @owner:	whose entries it holds, or NULL; only compared
 * @copy:	the saved entries that equal the registers, or NULL; only compared
 * @info:	the LBR_INFO registers belong to the entries
 */
struct lbr_state {
	struct lbr_want			want;
	u64				mode;
	const struct task_struct	*owner;
	const struct lbr_stamp		*copy;
	bool				info;
};

enum lbr_step {
	LBR_STEP_RUN,		/* the PMU is enabled, and the task goes on */
	LBR_STEP_OUT,		/* the task is switched out */
	LBR_STEP_BETWEEN,	/* the PMU is enabled, and LBR_STEP_IN is to come */
	LBR_STEP_IN,		/* the task is switched in, or has a new image */
};

enum lbr_action {
	LBR_DO_NOTHING,
	LBR_DO_WIPE,
	LBR_DO_WIPE_INFO,
	LBR_DO_SAVE,
	LBR_DO_RESTORE,
	LBR_DO_RESTORE_IF_LOST,	/* a deep C-state may have cleared the registers */
};

void lbr_want_add(struct lbr_want *all, const struct lbr_want *user);
enum lbr_action lbr_reconcile(struct lbr_state *lbr, enum lbr_step step,
			      const struct lbr_task *task);

/* Do the registers hold the user call stack of @task? */
static inline bool lbr_has_stack_of(const struct lbr_state *lbr,
				    const struct task_struct *task)
{
	return (lbr->mode & LBR_MODE_USER_STACK) && lbr->owner == task;
}

#endif /* _X86_EVENTS_INTEL_LBR_STATE_H */
