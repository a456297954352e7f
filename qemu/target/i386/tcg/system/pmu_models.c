/*
 * Emulated Intel PMU: what each CPU has, and how it says so
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "pmu-internal.h"

#define CAP_LBR_INFO            0x05
#define CAP_LBR_ARCH            0x3f
#define CAP_PEBS_TRAP           BIT_ULL(6)
#define CAP_PEBS_ARCH_REGS      BIT_ULL(7)
#define CAP_PEBS_FORMAT(n)      ((n) << 8)
#define CAP_FULL_WIDTH_WRITE    BIT_ULL(13)
#define CAP_PEBS_BASELINE       BIT_ULL(14)
#define CAP_METRICS             BIT_ULL(15)

/* CPUID.0AH:EBX: LLC references, LLC misses, mispredictions */
#define EVENTS_ABSENT           (BIT(3) | BIT(4) | BIT(6))
#define SLOTS_ABSENT            BIT(7)
#define ANYTHREAD_DEPRECATED    BIT(15)

/* CPUID.1CH:EAX */
#define LBR_DEEP_CSTATE_RESET   BIT(30)

static const PMUEventCode skylake_events[] = {
    { }
};

static const PMUEventCode cove_events[] = {
    { EVENT_SLOTS, PMU_EVENT_SLOTS },
    { 0x02c2, PMU_EVENT_CYCLES },           /* UOPS_RETIRED.SLOTS */
    { 0x019c, PMU_EVENT_FRONTEND_BOUND },   /* IDQ_UOPS_NOT_DELIVERED.CORE */
    { 0x02a4, PMU_EVENT_BACKEND_BOUND },    /* TOPDOWN.BACKEND_BOUND_SLOTS */
    { }
};

static const PMUModel skylake = {
    .version = 4,
    .nr_gp = 4,
    .fixed = 0x7,
    .events = skylake_events,
    .pebs_format = 3,
    .branch_umask = {
        [0] = BR(COND_TAKEN) | BR(COND_NOT_TAKEN),
        [1] = BR_DIRECT_CALL | BR(CALL_IND),
        [2] = BR_ALL,
        [3] = BR(RET),
        [4] = BR(COND_NOT_TAKEN),
        [5] = BR_TAKEN & ~BR(FAR),
        [6] = BR(FAR),
    },
};

#define SUNNY_COVE_BRANCHES {                   \
    [0] = BR(COND_TAKEN),                       \
    [1] = BR_DIRECT_CALL | BR(CALL_IND),        \
    [3] = BR(RET),                              \
    [4] = BR(COND_NOT_TAKEN),                   \
    [5] = BR_TAKEN & ~BR(FAR),                  \
    [6] = BR(FAR),                              \
    [7] = BR(JMP_IND) | BR(CALL_IND),           \
}

static const PMUModel ice_lake = {
    .version = 5,
    .nr_gp = 8,
    .fixed = 0xf,
    .slots = 5,
    .nr_metrics = 4,
    .events = cove_events,
    .pebs_format = 4,
    .adaptive_pebs = true,
    .branch_umask = SUNNY_COVE_BRANCHES,
};

static const PMUModel sapphire_rapids = {
    .version = 5,
    .nr_gp = 8,
    .fixed = 0xf,
    .slots = 6,
    .nr_metrics = 8,
    .events = cove_events,
    .arch_lbr = true,
    .pebs_format = 4,
    .adaptive_pebs = true,
    .branch_umask = SUNNY_COVE_BRANCHES,
};

static const PMUModel granite_rapids = {
    .version = 5,
    .nr_gp = 8,
    .fixed = 0xf,
    .slots = 6,
    .nr_metrics = 8,
    .events = cove_events,
    .arch_lbr = true,
    .lbr_logging = true,
    .pebs_format = 5,
    .adaptive_pebs = true,
    .branch_umask = SUNNY_COVE_BRANCHES,
};

/* Guests infer much of the PMU from the family and model, so go by those. */
static const PMUModel *find_model(uint32_t cpuid_version)
{
    unsigned family = extract32(cpuid_version, 8, 4);
    unsigned model = extract32(cpuid_version, 4, 4) |
                     extract32(cpuid_version, 16, 4) << 4;

    switch (family == 6 ? model : 0) {
    case 85:
    case 94:
        return &skylake;
    case 106:
        return &ice_lake;
    case 143:
        return &sapphire_rapids;
    case 173:
        return &granite_rapids;
    default:
        return NULL;
    }
}

/* Give the CPU a PMU if it asks for one, after its features are filtered. */
void x86_pmu_realize(X86CPU *cpu)
{
    CPUX86State *env = &cpu->env;

    if (!cpu->enable_pmu || !IS_INTEL_CPU(env)) {
        return;
    }
    cpu->pmu_model = find_model(env->cpuid_version);
    if (!cpu->pmu_model) {
        warn_report_once("TCG has no PMU for this CPU's family and model "
                         "(Icelake-Server needs version 4 or later)");
        return;
    }
    env->features[FEAT_1_EDX] |= CPUID_DTS;
    env->features[FEAT_1_ECX] |= CPUID_EXT_DTES64 | CPUID_EXT_DSCPL |
                                 CPUID_EXT_PDCM;
    if (cpu->pmu_model->arch_lbr) {
        env->features[FEAT_7_0_EDX] |= CPUID_7_0_EDX_ARCH_LBR;
        if (env->features[FEAT_XSAVE] & CPUID_XSAVE_XSAVES) {
            env->features[FEAT_XSAVE_XSS_LO] |= XSTATE_ARCH_LBR_MASK;
        }
    }
}

void x86_pmu_cpuid(CPUX86State *env, uint32_t leaf, uint32_t *eax,
                   uint32_t *ebx, uint32_t *ecx, uint32_t *edx)
{
    const PMUModel *model = x86_pmu_model(env);

    *eax = *ebx = *ecx = *edx = 0;
    if (leaf == 0xa) {
        unsigned nr_events = model->version >= 5 ? 8 : 7;
        bool slots = pmu_event(model, EVENT_SLOTS).other;

        *eax = model->version | model->nr_gp << 8 | PMU_COUNTER_BITS << 16 |
               nr_events << 24;
        *ebx = extract32(EVENTS_ABSENT | (slots ? 0 : SLOTS_ABSENT), 0,
                         nr_events);
        *edx = cto32(model->fixed) | PMU_COUNTER_BITS << 5;
        if (model->version >= 5) {
            *ecx = model->fixed;
            *edx |= ANYTHREAD_DEPRECATED;
        }
    } else if (leaf == 0x1c && model->arch_lbr) {
        *eax = 0xb;     /* depths of 8, 16 and 32 */
        *eax |= env_archcpu(env)->deep_cstates ? LBR_DEEP_CSTATE_RESET : 0;
        *ebx = 0x7;     /* ring filter, branch filter, call-stack mode */
        *ecx = 0x7;     /* misprediction, cycle and branch type fields */
        *ecx |= model->lbr_logging ? MAKE_64BIT_MASK(16, PMU_NR_LOGGED) : 0;
    }
}

uint64_t pmu_capabilities(const PMUModel *model)
{
    return CAP_PEBS_TRAP | CAP_PEBS_ARCH_REGS | CAP_FULL_WIDTH_WRITE |
           (model->nr_metrics ? CAP_METRICS : 0) |
           (model->arch_lbr ? CAP_LBR_ARCH : CAP_LBR_INFO) |
           (model->adaptive_pebs ? CAP_PEBS_BASELINE : 0) |
           CAP_PEBS_FORMAT(model->pebs_format);
}
