/*
 * Emulated Intel PMU: what running code reports to it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"

void x86_pmu_settle(CPUX86State *env)
{
    pmu_sync(env);
    pmu_rearm(env);
}

/* No more instructions come that a PMI could wait for. */
void x86_pmu_halt(CPUX86State *env)
{
    pmu_sync(env);
    if (env->pmu.pmi_due) {
        pmu_deliver_pmi(env);
    }
    pmu_rearm(env);
}

/* The CPU leaves the halt state, in which no reference cycle counts. */
void x86_pmu_wake(CPUX86State *env)
{
    if (env->pmu.timed) {
        env->pmu.tsc = cpu_get_tsc(env);
    }
}

/*
 * The budget does not cover a block of @insns instructions, none of which has
 * run.  If the new one does not either, run a shorter block, so that the
 * overflow comes right after the instruction that causes it.
 */
void helper_pmu_deadline(CPUX86State *env, uint32_t insns)
{
    CPUState *cs = env_cpu(env);
    int32_t budget;

    /* Leave the block first: with icount, it may not read the clock. */
    cpu_restore_state(cs, GETPC());
    cs->neg.can_do_io = true;

    x86_pmu_settle(env);
    budget = env->pmu.budget[env->pmu.user];
    if (budget < insns) {
        cs->cflags_next_tb = cs->tcg_cflags | budget;
    }
    cpu_loop_exit_noexc(cs);
}

/* Make the next block call helper_pmu_deadline(). */
static void end_budget(PMUState *pmu)
{
    pmu->granted[pmu->user] -= pmu->budget[pmu->user];
    pmu->budget[pmu->user] = 0;
}

/* A branch from pmu.last_ip has retired.  Ring filters go by where it ends. */
void helper_pmu_branch(CPUX86State *env, uint32_t kind, uint32_t from_user)
{
    PMUState *pmu = &env->pmu;
    bool user = x86_pmu_user(env);

    if (pmu->lbr_filter[user] & BIT(kind)) {
        pmu_lbr_record(env, kind, from_user);
    }
    if (unlikely(pmu_bts_enabled(pmu, user)) &&
        kind != PMU_BR_COND_NOT_TAKEN && pmu_bts_record(env)) {
        pmu->bts_interrupt = true;
        end_budget(pmu);
    }
    if (!--pmu->branch_budget) {
        end_budget(pmu);
    }
}

/*
 * The CPU has entered the handler of an interrupt or exception.  The caller has
 * called x86_pmu_settle() while the interrupted state was still in place.
 */
void x86_pmu_interrupt(CPUX86State *env, int intno, bool is_int,
                       target_ulong from, bool from_user)
{
    PMUState *pmu = &env->pmu;
    /* Only INT n is a branch of the interrupted program's own. */
    bool user = is_int ? from_user : x86_pmu_user(env);

    if (is_int) {
        pmu->budget[user]--;
    }
    pmu->branches[user * PMU_NR_BRANCHES + PMU_BR_FAR]++;
    pmu->last_ip = from;

    if (intno == EXCP01_DB && !is_int) {
        /* The debugger gets to see the branches that led here. */
        pmu_lbr_disable(env);
        pmu_lbr_update_filter(env);
        pmu_update_hflags(env);
    } else if (pmu->lbr_filter[x86_pmu_user(env)] & BR(FAR)) {
        pmu->ler = *pmu_lbr_entry(pmu, 0);
    }
    helper_pmu_branch(env, PMU_BR_FAR, from_user);
    x86_pmu_settle(env);
}
