// SPDX-License-Identifier: GPL-2.0
/*
 * The decisions about the LBR. lbr.c carries them out; nothing here touches a
 * register.
 *
 * Events come and go while the PMU is disabled, so only the net change counts.
 * lbr_state::want is worked out anew from those that are on the PMU in the end,
 * and lbr_reconcile() brings the registers in line before they record again.
 *
 * It keeps three invariants:
 *
 *  1. If there is an @owner, the registers hold what it has done in @mode, from
 *     some point until now and without a break, and nothing of another task.
 *
 *  2. A stamp with a mode stands for such entries as of the task's switch
 *     number @switches. A task can run where the LBR is off and nobody is told,
 *     but it cannot do that without being switched out once more.
 *
 *  3. If @copy points to a stamp and that stamp names this CPU, the registers
 *     equal its entries or have been cleared.
 *
 * All of it belongs to one CPU and changes with interrupts off and the PMU
 * disabled. The PMI only reads it.
 */

#include "lbr_state.h"

/**
 * lbr_want_add - take one more user of the LBR into account
 * @all: starts out zeroed
 * @user: an event that is on the PMU
 *
 * The scheduler has seen to it that all but vLBR events have the same hardware
 * filter. A guest overrides that filter; any other vLBR event gives way to it.
 */
void lbr_want_add(struct lbr_want *all, const struct lbr_want *user)
{
	bool decides = !user->vlbr || !all->mode;

	if (decides)
		all->br_sel = user->br_sel;
	if ((decides && !(all->mode & LBR_MODE_GUEST)) || (user->mode & LBR_MODE_GUEST))
		all->mode = user->mode;
	all->info |= user->info;
	all->vlbr |= user->vlbr;
}

static enum lbr_action lbr_start_afresh(struct lbr_state *lbr, const struct lbr_task *task)
{
	lbr->owner = task->task;
	lbr->copy = NULL;
	lbr->info = true;
	return LBR_DO_WIPE;
}

static enum lbr_action lbr_go_on(struct lbr_state *lbr, const struct lbr_task *task)
{
	if (lbr->owner != task->task)
		return lbr_start_afresh(lbr, task);

	if (lbr->info || !lbr->want.info)
		return LBR_DO_NOTHING;

	lbr->info = true;
	return LBR_DO_WIPE_INFO;
}

/* The task stays the owner: it can be sampled until it is no longer current. */
static enum lbr_action lbr_switch_out(struct lbr_state *lbr, const struct lbr_task *task)
{
	if (!task->saved || lbr->owner != task->task || !(lbr->mode & LBR_MODE_FOLLOWS))
		return LBR_DO_NOTHING;

	*task->saved = (struct lbr_stamp){
		.mode		= lbr->mode,
		.switches	= task->switches,
		.cpu		= task->cpu,
	};
	lbr->copy = task->saved;
	return LBR_DO_SAVE;
}

static enum lbr_action lbr_switch_in(struct lbr_state *lbr, const struct lbr_task *task)
{
	struct lbr_stamp *saved = task->saved;
	bool in_place;

	if (!saved || saved->mode != lbr->mode || saved->switches != task->switches)
		return lbr_start_afresh(lbr, task);

	in_place = lbr->copy == saved && saved->cpu == task->cpu &&
		   (lbr->info || !lbr->want.info);

	/* The registers change from here on, and may never be saved. */
	saved->mode = 0;
	lbr->copy = NULL;
	lbr->owner = task->task;
	lbr->info = lbr->want.info;
	return in_place ? LBR_DO_RESTORE_IF_LOST : LBR_DO_RESTORE;
}

/**
 * lbr_reconcile - bring the registers in line with what is wanted
 * @lbr: the state of this CPU, with an up-to-date @want
 * @step: the occasion
 * @task: current
 *
 * Return: what the caller must do before the LBR records again.
 */
enum lbr_action lbr_reconcile(struct lbr_state *lbr, enum lbr_step step,
			      const struct lbr_task *task)
{
	if (step == LBR_STEP_OUT)
		return lbr_switch_out(lbr, task);

	if (lbr->mode != lbr->want.mode) {
		lbr->mode = lbr->want.mode;
		lbr->owner = NULL;
		/* Other modes may record the rest of a context switch. */
		if (lbr->mode && !(lbr->mode & LBR_MODE_USER_STACK))
			lbr->copy = NULL;
	}

	if (!lbr->mode || step == LBR_STEP_BETWEEN)
		return LBR_DO_NOTHING;

	return step == LBR_STEP_IN ? lbr_switch_in(lbr, task) : lbr_go_on(lbr, task);
}
