/*
 * Emulated Intel PMU: the interrupt, and its skid
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "qemu/xxhash.h"
#include "pmu-internal.h"
#include "hw/i386/apic.h"

static void freeze(PMUState *pmu)
{
    if (pmu->debugctl & DEBUGCTL_FREEZE_LBR) {
        pmu->global_status |= STATUS_LBR_FROZEN;
    }
    if (pmu->debugctl & DEBUGCTL_FREEZE_PERFMON) {
        pmu->global_status |= STATUS_COUNTERS_FROZEN;
    }
}

/* A CPU's series of skids depends on nothing but its index and the seed. */
static uint32_t draw_skid(X86CPU *cpu)
{
    uint32_t random = qemu_xxhash5(cpu->pmu_skid_seed, cpu->env.pmu.skids++,
                                   CPU(cpu)->cpu_index);

    return random % (cpu->pmu_skid + 1ULL);
}

/* Both of these run between pmu_sync()'s counting and pmu_rearm(). */
void pmu_deliver_pmi(CPUX86State *env)
{
    X86CPU *cpu = env_archcpu(env);

    env->pmu.pmi_due = 0;
    if (!cpu->pmu_skid_early_freeze) {
        freeze(&env->pmu);
    }
    if (cpu->apic_state) {
        BQL_LOCK_GUARD();
        apic_deliver_pmi(cpu->apic_state);
    }
}

/* A request joins a PMI that is already on its way. */
void pmu_request_pmi(CPUX86State *env)
{
    X86CPU *cpu = env_archcpu(env);
    PMUState *pmu = &env->pmu;
    uint32_t skid;

    if (cpu->pmu_skid_early_freeze) {
        freeze(pmu);
    }
    if (pmu->pmi_due) {
        return;
    }
    skid = draw_skid(cpu);
    if (skid) {
        pmu->pmi_due = pmu->cycles + skid;
    } else {
        pmu_deliver_pmi(env);
    }
}
