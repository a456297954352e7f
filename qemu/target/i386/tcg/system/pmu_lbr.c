/*
 * Emulated Intel PMU: last branch records, legacy and architectural
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"

#define MSR_LBR_SELECT          0x1c8
#define MSR_LBR_TOS             0x1c9
#define MSR_LER_FROM            0x1dd
#define MSR_LER_TO              0x1de
#define MSR_LER_INFO            0x1e0
#define MSR_LBR_FROM_0          0x680
#define MSR_LBR_TO_0            0x6c0
#define MSR_LBR_INFO_0          0xdc0

/* MSR_LBR_SELECT: a set bit suppresses a ring (bits 0 and 1) or a kind. */
#define SELECT_CALL_STACK       BIT_ULL(9)
#define SELECT_WRITABLE         MAKE_64BIT_MASK(0, 10)

/* IA32_LBR_CTL: a set bit enables a ring (bits 1 and 2) or a kind. */
#define CTL_ENABLE              BIT_ULL(0)
#define CTL_CALL_STACK          BIT_ULL(3)

#define INFO_CYCLES_MAX         0xffff
#define INFO_EVENTS_SHIFT       32
#define INFO_TYPE_SHIFT         56
#define INFO_CYCLES_VALID       BIT_ULL(60)

static const struct {
    uint8_t select_bit;
    uint8_t ctl_bit;
    uint8_t type;           /* BR_TYPE in IA32_LBR_x_INFO */
} kinds[PMU_NR_BRANCHES] = {
    [PMU_BR_COND_TAKEN] = { 2, 16, 0 },
    [PMU_BR_JMP]        = { 7, 17, 2 },
    [PMU_BR_JMP_IND]    = { 6, 18, 1 },
    [PMU_BR_CALL]       = { 3, 19, 4 },
    [PMU_BR_CALL_NEXT]  = { 3, 19, 4 },
    [PMU_BR_CALL_IND]   = { 4, 20, 3 },
    [PMU_BR_RET]        = { 5, 21, 5 },
    [PMU_BR_FAR]        = { 8, 22, 8 },
};

static bool is_arch(CPUX86State *env)
{
    return x86_pmu_model(env)->arch_lbr;
}

static bool call_stack_mode(CPUX86State *env)
{
    return env->pmu.lbr_ctl &
           (is_arch(env) ? CTL_CALL_STACK : SELECT_CALL_STACK);
}

static bool ring_enabled(CPUX86State *env, bool user)
{
    uint64_t ctl = env->pmu.lbr_ctl;

    return is_arch(env) ? extract64(ctl, 1 + user, 1)
                        : !extract64(ctl, user, 1);
}

bool pmu_lbr_enabled(CPUX86State *env)
{
    return is_arch(env) ? env->pmu.lbr_ctl & CTL_ENABLE
                        : env->pmu.debugctl & DEBUGCTL_LBR;
}

void pmu_lbr_disable(CPUX86State *env)
{
    if (is_arch(env)) {
        env->pmu.lbr_ctl &= ~CTL_ENABLE;
    } else {
        env->pmu.debugctl &= ~DEBUGCTL_LBR;
    }
}

void pmu_lbr_clear(PMUState *pmu)
{
    memset(pmu->lbr, 0, sizeof(pmu->lbr));
    pmu->lbr_tos = 0;
}

void pmu_lbr_update_filter(CPUX86State *env)
{
    PMUState *pmu = &env->pmu;
    uint32_t filter = 0;

    /* The counts of the next entry start when recording does. */
    if (!(pmu->lbr_filter[0] | pmu->lbr_filter[1])) {
        pmu->lbr_cycles = pmu_cycles(pmu);
        memset(pmu->lbr_events, 0, sizeof(pmu->lbr_events));
    }
    if (pmu_lbr_enabled(env) && !(pmu->global_status & STATUS_LBR_FROZEN)) {
        for (int i = 0; i < PMU_NR_BRANCHES; i++) {
            if (is_arch(env) ? extract64(pmu->lbr_ctl, kinds[i].ctl_bit, 1)
                : !extract64(pmu->lbr_ctl, kinds[i].select_bit, 1)) {
                filter |= BIT(i);
            }
        }
        filter &= BR_TAKEN;
        /* Such a call only fetches the instruction pointer: no RET follows. */
        if (call_stack_mode(env)) {
            filter &= ~BR(CALL_NEXT);
        }
    }
    for (int ring = 0; ring < PMU_NR_RINGS; ring++) {
        pmu->lbr_filter[ring] = ring_enabled(env, ring) ? filter : 0;
    }
}

/* The entry that is @age branches older than the youngest. */
PMULBREntry *pmu_lbr_entry(PMUState *pmu, unsigned age)
{
    return &pmu->lbr[(pmu->lbr_tos - age) & (pmu->lbr_depth - 1)];
}

/* Record the branch from pmu.last_ip to the current instruction. */
void pmu_lbr_record(CPUX86State *env, PMUBranch kind, bool from_user)
{
    PMUState *pmu = &env->pmu;
    uint64_t now = pmu_cycles(pmu);
    PMULBREntry *entry;

    if (kind == PMU_BR_RET && call_stack_mode(env)) {
        *pmu_lbr_entry(pmu, 0) = (PMULBREntry) { };
        pmu->lbr_tos = (pmu->lbr_tos - 1) & (pmu->lbr_depth - 1);
        return;
    }

    pmu->lbr_tos = (pmu->lbr_tos + 1) & (pmu->lbr_depth - 1);
    entry = &pmu->lbr[pmu->lbr_tos];
    entry->from = pmu->last_ip;
    entry->to = env->eip;
    entry->info = MIN(now - pmu->lbr_cycles, INFO_CYCLES_MAX);
    pmu->lbr_cycles = now;

    if (x86_pmu_model(env)->lbr_logging) {
        entry->info |= (uint64_t)pmu_take_logged_events(env)
                       << INFO_EVENTS_SHIFT;
    }
    if (is_arch(env)) {
        entry->info |= INFO_CYCLES_VALID |
                       (uint64_t)kinds[kind].type << INFO_TYPE_SHIFT;
        /* A ring that is filtered out does not give away its addresses. */
        if (!ring_enabled(env, from_user)) {
            entry->from = UINT64_MAX;
        }
    }
}

/* Legacy MSRs name a slot of the ring, and architectural ones an age. */
static PMULBREntry *entry_of_msr(CPUX86State *env, uint32_t msr)
{
    bool arch_msr = msr >= MSR_ARCH_LBR_INFO_0;
    unsigned index = msr % (2 * PMU_MAX_LBR);

    if (arch_msr != is_arch(env) || index >= env->pmu.lbr_depth) {
        return NULL;
    }
    return arch_msr ? pmu_lbr_entry(&env->pmu, index) : &env->pmu.lbr[index];
}

/* The records.  Unlike the controls, they have no bearing on the counters. */
PMUAccess pmu_lbr_entry_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                            bool write)
{
    PMURegister reg = { .writable = UINT64_MAX };
    PMULBREntry *entry;
    bool address = true;

    switch (msr) {
    case MSR_LBR_FROM_0 ... MSR_LBR_FROM_0 + PMU_MAX_LBR:
    case MSR_ARCH_LBR_FROM_0 ... MSR_ARCH_LBR_FROM_0 + PMU_MAX_LBR:
        entry = entry_of_msr(env, msr);
        reg.value = entry ? &entry->from : NULL;
        break;
    case MSR_LBR_TO_0 ... MSR_LBR_TO_0 + PMU_MAX_LBR - 1:
    case MSR_ARCH_LBR_TO_0 ... MSR_ARCH_LBR_TO_0 + PMU_MAX_LBR:
        entry = entry_of_msr(env, msr);
        reg.value = entry ? &entry->to : NULL;
        break;
    case MSR_LBR_INFO_0 ... MSR_LBR_INFO_0 + PMU_MAX_LBR:
    case MSR_ARCH_LBR_INFO_0 ... MSR_ARCH_LBR_INFO_0 + PMU_MAX_LBR:
        entry = entry_of_msr(env, msr);
        reg.value = entry ? &entry->info : NULL;
        address = false;
        break;
    case MSR_LER_FROM:
        reg.value = &env->pmu.ler.from;
        break;
    case MSR_LER_TO:
        reg.value = &env->pmu.ler.to;
        break;
    case MSR_LER_INFO:
        reg.value = is_arch(env) ? &env->pmu.ler.info : NULL;
        address = false;
        break;
    default:
        return PMU_ACCESS_UNCLAIMED;
    }
    if (write && address && is_arch(env)) {
        *val = pmu_canonical(env, *val);
    }
    return pmu_access(reg, val, write);
}

PMUAccess pmu_lbr_control_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                              bool write)
{
    PMUState *pmu = &env->pmu;

    switch (msr) {
    case MSR_LBR_SELECT:
        return pmu_access((PMURegister) { is_arch(env) ? NULL : &pmu->lbr_ctl,
                                          SELECT_WRITABLE }, val, write);
    case MSR_ARCH_LBR_CTL:
        return pmu_access((PMURegister) { is_arch(env) ? &pmu->lbr_ctl : NULL,
                                          LBR_CTL_WRITABLE }, val, write);
    case MSR_LBR_TOS:
        if (is_arch(env) || (write && *val >= PMU_MAX_LBR)) {
            return PMU_ACCESS_FAULT;
        }
        if (write) {
            pmu->lbr_tos = *val;
        }
        *val = pmu->lbr_tos;
        return PMU_ACCESS_OK;
    case MSR_ARCH_LBR_DEPTH:
        if (!is_arch(env) || (write && *val != 8 && *val != 16 && *val != 32)) {
            return PMU_ACCESS_FAULT;
        }
        if (write) {
            pmu_lbr_clear(pmu);
            pmu->lbr_depth = *val;
        }
        *val = pmu->lbr_depth;
        return PMU_ACCESS_OK;
    default:
        return PMU_ACCESS_UNCLAIMED;
    }
}
