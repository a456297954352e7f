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

/* CPUID.07H:EDX */
#define CPUID_HYBRID            BIT(15)

/* CPUID.(07H,1):EAX */
#define CPUID_PERFMON_EXT       BIT(8)

/* The subleaves of CPUID leaf 23H */
enum { EXT_SUBLEAVES, EXT_COUNTERS, EXT_PEBS_GROUPS = 4, EXT_PEBS_COUNTERS };

/* CPUID.1AH:EAX */
#define ATOM(native_id)         (0x20 << 24 | (native_id))
#define CORE(native_id)         (0x40 << 24 | (native_id))

/* CPUID.0AH:EBX: LLC references, LLC misses, mispredictions */
#define EVENTS_ABSENT           (BIT(3) | BIT(4) | BIT(6))
#define SLOTS_ABSENT            BIT(7)
#define ANYTHREAD_DEPRECATED    BIT(15)

/* CPUID.1CH:EAX */
#define LBR_DEEP_CSTATE_RESET   BIT(30)

static const PMUEventCode skylake_events[] = {
    { 0x81d0, PMU_EVENT_LOADS },
    { 0x82d0, PMU_EVENT_STORES },
    { 0x01cd, PMU_EVENT_LOAD_LATENCY },
    { }
};

static const PMUEventCode cove_events[] = {
    { 0x81d0, PMU_EVENT_LOADS },
    { 0x82d0, PMU_EVENT_STORES },
    { 0x01cd, PMU_EVENT_LOAD_LATENCY },
    { 0x02cd, PMU_EVENT_STORE_LATENCY },
    { EVENT_SLOTS, PMU_EVENT_SLOTS },
    { EVENT_RETIRING, PMU_EVENT_CYCLES },
    { EVENT_FRONTEND_BOUND, PMU_EVENT_FRONTEND_BOUND },
    { 0x02a4, PMU_EVENT_BACKEND_BOUND },    /* TOPDOWN.BACKEND_BOUND_SLOTS */
    { }
};

static const PMUEventCode gracemont_events[] = {
    { 0x81d0, PMU_EVENT_LOADS },
    { 0x82d0, PMU_EVENT_STORES },
    { 0x05d0, PMU_EVENT_LOAD_LATENCY },
    { 0x06d0, PMU_EVENT_STORE_LATENCY },
    { 0x00c2, PMU_EVENT_CYCLES },           /* TOPDOWN_RETIRING.ALL */
    { 0x0071, PMU_EVENT_FRONTEND_BOUND },   /* TOPDOWN_FE_BOUND.ALL */
    { 0x0074, PMU_EVENT_BACKEND_BOUND },    /* TOPDOWN_BE_BOUND.ALL */
    { }
};

static const PMUEventCode darkmont_events[] = {
    { 0x81d0, PMU_EVENT_LOADS },
    { 0x82d0, PMU_EVENT_STORES },
    { 0x05d0, PMU_EVENT_LOAD_LATENCY },
    { 0x06d0, PMU_EVENT_STORE_LATENCY },
    { EVENT_RETIRING, PMU_EVENT_CYCLES },
    { EVENT_FRONTEND_BOUND, PMU_EVENT_FRONTEND_BOUND },
    { 0x02a4, PMU_EVENT_BACKEND_BOUND },    /* TOPDOWN_BE_BOUND.ALL */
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
    .instruction_latency = true,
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
    .instruction_latency = true,
    .branch_umask = SUNNY_COVE_BRANCHES,
};

static const PMUModel gracemont = {
    .version = 5,
    .core_type = ATOM(1),
    .nr_gp = 6,
    .fixed = 0x7,
    .slots = 5,
    .events = gracemont_events,
    .arch_lbr = true,
    .pebs_format = 4,
    .adaptive_pebs = true,
    .instruction_latency = true,
    .inverted_umask = true,
    .branch_umask = {
        [0] = BR(COND_TAKEN),
        [1] = BR_DIRECT_CALL,
        [2] = BR(CALL_IND),
        [3] = BR(RET),
        [4] = BR(JMP_IND),
        [5] = BR(JMP),
        [6] = BR(FAR),
        [7] = BR(COND_NOT_TAKEN),
    },
};

static const PMUModel alder_lake = {
    .version = 5,
    .core_type = CORE(1),
    .efficient = &gracemont,
    .nr_gp = 8,
    .fixed = 0xf,
    .slots = 6,
    .nr_metrics = 8,
    .events = cove_events,
    .arch_lbr = true,
    .pebs_format = 4,
    .adaptive_pebs = true,
    .instruction_latency = true,
    .branch_umask = SUNNY_COVE_BRANCHES,
};

static const PMUModel clearwater_forest = {
    .version = 6,
    .core_type = ATOM(4),
    .nr_gp = 8,
    .fixed = 0x77,
    .slots = 8,
    .events = darkmont_events,
    .arch_lbr = true,
    .lbr_logging = true,
    .pebs_format = PEBS_FORMAT_ARCH,
    .instruction_latency = true,
    .branch_umask = {
        [0] = BR(COND_TAKEN),               /* should be only backward */
        [1] = BR(COND_TAKEN),               /* should be only forward */
        [2] = BR(COND_NOT_TAKEN),
        [3] = BR(RET),
        [4] = BR(CALL_IND),
        [5] = BR_DIRECT_CALL,
        [6] = BR(JMP_IND),
        [7] = BR(JMP),
    },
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
    case 151:
        return &alder_lake;
    case 173:
        return &granite_rapids;
    case 221:
        return &clearwater_forest;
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
    if (cpu->pmu_model->efficient) {
        unsigned core = CPU(cpu)->cpu_index / env->topo_info.threads_per_core;

        env->features[FEAT_7_0_EDX] |= CPUID_HYBRID;
        if (extract64(cpu->pmu_efficient_cores, core % 64, 1)) {
            cpu->pmu_model = cpu->pmu_model->efficient;
        }
    }
    env->features[FEAT_1_EDX] |= CPUID_DTS;
    env->features[FEAT_1_ECX] |= CPUID_EXT_DTES64 | CPUID_EXT_DSCPL |
                                 CPUID_EXT_PDCM;
    if (cpu->pmu_model->version >= 6) {
        env->features[FEAT_7_1_EAX] |= CPUID_PERFMON_EXT;
    }
    if (cpu->pmu_model->arch_lbr) {
        env->features[FEAT_7_0_EDX] |= CPUID_7_0_EDX_ARCH_LBR;
        if (env->features[FEAT_XSAVE] & CPUID_XSAVE_XSAVES) {
            env->features[FEAT_XSAVE_XSS_LO] |= XSTATE_ARCH_LBR_MASK;
        }
    }
}

static void counters_leaf(const PMUModel *model, uint32_t *eax, uint32_t *ebx,
                          uint32_t *ecx, uint32_t *edx)
{
    unsigned nr_events = model->version >= 5 ? 8 : 7;
    bool slots = pmu_event_kind(model, EVENT_SLOTS);

    *eax = model->version | model->nr_gp << 8 | PMU_COUNTER_BITS << 16 |
           nr_events << 24;
    *ebx = extract32(EVENTS_ABSENT | (slots ? 0 : SLOTS_ABSENT), 0, nr_events);
    *edx = cto32(model->fixed) | PMU_COUNTER_BITS << 5;
    if (model->version >= 5) {
        *ecx = model->fixed;
        *edx |= ANYTHREAD_DEPRECATED;
    }
}

static void extended_leaf(const PMUModel *model, uint32_t subleaf,
                          uint32_t *eax, uint32_t *ebx, uint32_t *ecx,
                          uint32_t *edx)
{
    uint32_t gp = MAKE_64BIT_MASK(0, model->nr_gp);

    switch (subleaf) {
    case EXT_SUBLEAVES:
        *eax = BIT(EXT_SUBLEAVES) | BIT(EXT_COUNTERS) | BIT(EXT_PEBS_GROUPS) |
               BIT(EXT_PEBS_COUNTERS);
        break;
    case EXT_COUNTERS:
        *eax = gp;
        *ebx = model->fixed;
        break;
    case EXT_PEBS_GROUPS:
        *ebx = ARCH_PEBS_GROUPS >> 32;
        break;
    case EXT_PEBS_COUNTERS:
        /* All have PEBS, and with precise distribution. */
        *eax = *ebx = gp;
        *ecx = *edx = model->fixed;
        break;
    }
}

void x86_pmu_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf,
                   uint32_t *eax, uint32_t *ebx, uint32_t *ecx, uint32_t *edx)
{
    const PMUModel *model = x86_pmu_model(env);

    *eax = *ebx = *ecx = *edx = 0;
    if (leaf == 0xa) {
        /* The cores of a hybrid CPU all list what they have in common. */
        counters_leaf(model->efficient ?: model, eax, ebx, ecx, edx);
    } else if (leaf == 0x23 && model->version >= 6) {
        extended_leaf(model, subleaf, eax, ebx, ecx, edx);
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
