/*
 * Emulated Intel PMU: register access and life cycle
 *
 * docs/system/i386/pmu.rst says what is modelled and what is simplified.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"
#include "migration/vmstate.h"

#define MSR_IA32_DEBUGCTL       0x1d9

#define DEBUGCTL_WRITABLE       (DEBUGCTL_LBR | DEBUGCTL_BTF | \
                                 MAKE_64BIT_MASK(6, 7))

#define MISC_ENABLE_PERFMON     BIT_ULL(7)
#define MISC_ENABLE_NO_BTS      BIT_ULL(11)
#define MISC_ENABLE_NO_PEBS     BIT_ULL(12)

#define RDPMC_METRICS           BIT(29)
#define RDPMC_FIXED             BIT(30)

static PMUAccess common_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                            bool write)
{
    switch (msr) {
    case MSR_IA32_DEBUGCTL:
        /* The architectural LBR has its own enable bit; this one reads as 0. */
        if (write && x86_pmu_model(env)->arch_lbr) {
            *val &= ~DEBUGCTL_LBR;
        }
        return pmu_access((PMURegister) { &env->pmu.debugctl,
                                          DEBUGCTL_WRITABLE }, val, write);
    case MSR_IA32_PERF_CAPABILITIES:
        *val = pmu_capabilities(x86_pmu_model(env));
        return write ? PMU_ACCESS_FAULT : PMU_ACCESS_OK;
    case MSR_IA32_MISC_ENABLE:
        if (write) {
            return PMU_ACCESS_UNCLAIMED;
        }
        *val = (env->msr_ia32_misc_enable | MISC_ENABLE_PERFMON) &
               ~(MISC_ENABLE_NO_BTS | MISC_ENABLE_NO_PEBS);
        /* This bit is about PEBS in the debug store. */
        *val |= pmu_has_arch_pebs(x86_pmu_model(env)) ? MISC_ENABLE_NO_PEBS : 0;
        return PMU_ACCESS_OK;
    default:
        return PMU_ACCESS_UNCLAIMED;
    }
}

/*
 * The current instruction has changed the controls, and ends its block.  It
 * retires under the settings that it made.  Plain code does not report that.
 */
void pmu_reconfigured(CPUX86State *env, bool was_active)
{
    pmu_update_hflags(env);
    if (!was_active) {
        env->pmu.last_ip = env->eip;
        x86_pmu_retire(env);
    }
}

static PMUAccess access_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                            bool write)
{
    PMUAccess result = pmu_lbr_entry_msr(env, msr, val, write);
    bool was_active = x86_pmu_active(env);

    if (result != PMU_ACCESS_UNCLAIMED) {
        return result;
    }

    pmu_sync(env);
    result = pmu_counter_msr(env, msr, val, write) ?:
             pmu_metrics_msr(env, msr, val, write) ?:
             pmu_lbr_control_msr(env, msr, val, write) ?:
             pmu_ds_msr(env, msr, val, write) ?:
             pmu_arch_pebs_msr(env, msr, val, write) ?:
             common_msr(env, msr, val, write) ?:
             pmu_absent_msr(msr);
    pmu_rearm(env);

    if (write && result == PMU_ACCESS_OK) {
        pmu_reconfigured(env, was_active);
    }
    return result;
}

PMUAccess x86_pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val)
{
    return access_msr(env, msr, val, false);
}

PMUAccess x86_pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val)
{
    return access_msr(env, msr, &val, true);
}

/* Returns false if there is no such counter. */
bool x86_pmu_rdpmc(CPUX86State *env, uint32_t index, uint64_t *val)
{
    const PMUModel *model = x86_pmu_model(env);
    uint32_t fixed = index - RDPMC_FIXED;

    x86_pmu_settle(env);
    if (index < model->nr_gp) {
        *val = env->pmu.gp[index];
    } else if (fixed < PMU_MAX_FIXED && (model->fixed & BIT(fixed))) {
        *val = env->pmu.fixed[fixed];
    } else if (index == RDPMC_METRICS && model->nr_metrics) {
        *val = pmu_metrics_read(env);
    } else {
        return false;
    }
    return true;
}

/* RESET has zeroed the state. */
void x86_pmu_reset(CPUX86State *env)
{
    env->pmu.global_ctrl = MAKE_64BIT_MASK(0, x86_pmu_model(env)->nr_gp);
    env->pmu.lbr_depth = PMU_MAX_LBR;
}

/* INIT has kept the state.  It stops branch tracing and PEBS, nothing else. */
void x86_pmu_init(CPUX86State *env)
{
    env->pmu.debugctl = 0;
    env->pmu.pebs_enable = 0;
    x86_pmu_settle(env);
    env->pmu.pmi_due = 0;
    pmu_update_hflags(env);
}

/* A state deeper than C1 loses the branch records, and keeps the controls. */
void x86_pmu_deep_sleep(CPUX86State *env)
{
    pmu_lbr_clear(&env->pmu);
    env->pmu.ler = (PMULBREntry) { };
}

static bool pmu_needed(void *opaque)
{
    X86CPU *cpu = opaque;

    return cpu->pmu_model;
}

/* Refuse what would index past an array, or make a budget useless. */
static int pmu_post_load(void *opaque, int version_id)
{
    X86CPU *cpu = opaque;
    PMUState *pmu = &cpu->env.pmu;
    uint64_t values = 0;

    for (int i = 0; i < PMU_MAX_GP; i++) {
        values |= pmu->gp[i] | pmu->fixed[i % PMU_MAX_FIXED];
    }
    if (!cpu->pmu_model || values > PMU_COUNTER_MASK ||
        (pmu->global_ctrl & ~pmu_global_mask(cpu->pmu_model)) ||
        (pmu->running & ~pmu_counter_mask(cpu->pmu_model)) ||
        !is_power_of_2(pmu->lbr_depth) || pmu->lbr_depth > PMU_MAX_LBR ||
        pmu->lbr_tos >= pmu->lbr_depth) {
        return -EINVAL;
    }
    return 0;
}

static const VMStateDescription vmstate_lbr_entry = {
    .name = "cpu/tcg_pmu/lbr",
    .version_id = 1,
    .minimum_version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(from, PMULBREntry),
        VMSTATE_UINT64(to, PMULBREntry),
        VMSTATE_UINT64(info, PMULBREntry),
        VMSTATE_END_OF_LIST()
    }
};

/*
 * What pmu_sync() has yet to see travels too: it can write guest memory and
 * raise an interrupt, so it cannot run while the state is being saved.
 */
const VMStateDescription vmstate_x86_pmu = {
    .name = "cpu/tcg_pmu",
    .version_id = 2,
    .minimum_version_id = 2,
    .needed = pmu_needed,
    .post_load = pmu_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_INT32_ARRAY(env.pmu.budget, X86CPU, PMU_NR_RINGS),
        VMSTATE_INT32_ARRAY(env.pmu.granted, X86CPU, PMU_NR_RINGS),
        VMSTATE_UINT32_ARRAY(env.pmu.branches, X86CPU,
                             PMU_NR_RINGS * PMU_NR_BRANCHES),
        VMSTATE_UINT32_ARRAY(env.pmu.traced, X86CPU, PMU_NR_RINGS),
        VMSTATE_UINT32(env.pmu.branch_budget, X86CPU),
        VMSTATE_UINT64(env.pmu.last_ip, X86CPU),
        VMSTATE_UINT32_ARRAY(env.pmu.accesses, X86CPU,
                             PMU_NR_RINGS * PMU_NR_MEMORY_OPS),
        VMSTATE_UINT64_ARRAY(env.pmu.last_address, X86CPU, PMU_NR_MEMORY_OPS),
        VMSTATE_UINT64(env.pmu.cycles, X86CPU),
        VMSTATE_UINT64(env.pmu.tsc, X86CPU),
        VMSTATE_UINT64(env.pmu.running, X86CPU),
        VMSTATE_UINT64(env.pmu.asserted, X86CPU),
        VMSTATE_BOOL(env.pmu.timed, X86CPU),
        VMSTATE_BOOL(env.pmu.user, X86CPU),
        VMSTATE_BOOL(env.pmu.bts_interrupt, X86CPU),
        VMSTATE_UINT64(env.pmu.pmi_due, X86CPU),
        VMSTATE_UINT64(env.pmu.skids, X86CPU),

        VMSTATE_UINT64_ARRAY(env.pmu.gp, X86CPU, PMU_MAX_GP),
        VMSTATE_UINT64_ARRAY(env.pmu.evtsel, X86CPU, PMU_MAX_GP),
        VMSTATE_UINT64_ARRAY(env.pmu.fixed, X86CPU, PMU_MAX_FIXED),
        VMSTATE_UINT64(env.pmu.fixed_ctrl, X86CPU),
        VMSTATE_UINT64(env.pmu.global_ctrl, X86CPU),
        VMSTATE_UINT64(env.pmu.global_status, X86CPU),
        VMSTATE_UINT64(env.pmu.debugctl, X86CPU),
        VMSTATE_UINT64_ARRAY(env.pmu.metrics, X86CPU, PMU_MAX_METRICS),

        VMSTATE_STRUCT_ARRAY(env.pmu.lbr, X86CPU, PMU_MAX_LBR, 1,
                             vmstate_lbr_entry, PMULBREntry),
        VMSTATE_STRUCT(env.pmu.ler, X86CPU, 1, vmstate_lbr_entry, PMULBREntry),
        VMSTATE_UINT64(env.pmu.lbr_ctl, X86CPU),
        VMSTATE_UINT64(env.pmu.lbr_cycles, X86CPU),
        VMSTATE_INT64_ARRAY(env.pmu.lbr_events, X86CPU, PMU_NR_LOGGED),
        VMSTATE_UINT32(env.pmu.lbr_depth, X86CPU),
        VMSTATE_UINT32(env.pmu.lbr_tos, X86CPU),
        VMSTATE_UINT32_ARRAY(env.pmu.lbr_filter, X86CPU, PMU_NR_RINGS),

        VMSTATE_UINT64(env.pmu.ds_area, X86CPU),
        VMSTATE_UINT64(env.pmu.pebs_enable, X86CPU),
        VMSTATE_UINT64(env.pmu.pebs_data_cfg, X86CPU),
        VMSTATE_UINT64(env.pmu.latency_threshold, X86CPU),
        VMSTATE_UINT64_ARRAY(env.pmu.pebs_cfg, X86CPU,
                             PMU_MAX_GP + PMU_MAX_FIXED),
        VMSTATE_UINT64(env.pmu.pebs_base, X86CPU),
        VMSTATE_UINT64(env.pmu.pebs_index, X86CPU),
        VMSTATE_END_OF_LIST()
    }
};
