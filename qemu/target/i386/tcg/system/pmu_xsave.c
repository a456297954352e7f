/*
 * Emulated Intel PMU: the LBR as a state component of XSAVES
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"

static bool entry_in_use(const PMULBREntry *entry)
{
    return entry->from | entry->to | entry->info;
}

/* In the initial state, all is zero but IA32_LBR_DEPTH. */
bool x86_pmu_lbr_in_use(CPUX86State *env)
{
    PMUState *pmu = &env->pmu;

    for (int i = 0; i < pmu->lbr_depth; i++) {
        if (entry_in_use(&pmu->lbr[i])) {
            return true;
        }
    }
    return pmu->lbr_ctl || entry_in_use(&pmu->ler);
}

/* This fills in only as many records as the LBR is deep. */
void x86_pmu_lbr_save(CPUX86State *env, XSavesArchLBR *state)
{
    PMUState *pmu = &env->pmu;

    state->lbr_ctl = pmu->lbr_ctl;
    state->lbr_depth = pmu->lbr_depth;
    state->ler_from = pmu->ler.from;
    state->ler_to = pmu->ler.to;
    state->ler_info = pmu->ler.info;
    for (int age = 0; age < pmu->lbr_depth; age++) {
        const PMULBREntry *entry = pmu_lbr_entry(pmu, age);

        state->lbr_records[age] = (LBREntry) {
            entry->from, entry->to, entry->info
        };
    }
}

bool x86_pmu_lbr_valid(const XSavesArchLBR *state)
{
    return !(state->lbr_ctl & ~LBR_CTL_WRITABLE);
}

static PMULBREntry make_entry(CPUX86State *env, uint64_t from, uint64_t to,
                              uint64_t info)
{
    return (PMULBREntry) {
        pmu_canonical(env, from), pmu_canonical(env, to), info
    };
}

/*
 * IA32_LBR_DEPTH is never loaded, and records that were saved at another depth
 * are dropped.  A @state of zeros therefore gives the initial state.
 */
void x86_pmu_lbr_restore(CPUX86State *env, const XSavesArchLBR *state)
{
    bool was_active = x86_pmu_active(env);
    PMUState *pmu = &env->pmu;

    pmu_sync(env);
    pmu->lbr_ctl = state->lbr_ctl;
    pmu->ler = make_entry(env, state->ler_from, state->ler_to, state->ler_info);
    pmu_lbr_clear(pmu);
    if (state->lbr_depth == pmu->lbr_depth) {
        for (int age = 0; age < pmu->lbr_depth; age++) {
            const LBREntry *saved = &state->lbr_records[age];

            *pmu_lbr_entry(pmu, age) = make_entry(env, saved->from, saved->to,
                                                  saved->info);
        }
    }
    pmu_rearm(env);
    pmu_reconfigured(env, was_active);
}
