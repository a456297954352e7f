/*
 * What the parts of the emulated Intel PMU share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef I386_TCG_PMU_INTERNAL_H
#define I386_TCG_PMU_INTERNAL_H

#include "tcg/pmu.h"

#define PMU_COUNTER_BITS        48
#define PMU_COUNTER_MASK        MAKE_64BIT_MASK(0, PMU_COUNTER_BITS)

/* A counter goes by its bit in IA32_PERF_GLOBAL_CTRL. */
#define PMU_FIXED_BIT           32
#define PMU_SLOTS_COUNTER       (PMU_FIXED_BIT + 3)

/* In IA32_PERF_GLOBAL_CTRL and IA32_PERF_GLOBAL_STATUS */
#define GLOBAL_METRICS          BIT_ULL(48)

#define STATUS_ARCH_THRESHOLD   BIT_ULL(54)
#define STATUS_LBR_FROZEN       BIT_ULL(58)
#define STATUS_COUNTERS_FROZEN  BIT_ULL(59)
#define STATUS_UNCORE           BIT_ULL(61)
#define STATUS_PEBS_THRESHOLD   BIT_ULL(62)
#define STATUS_COND_CHANGED     BIT_ULL(63)

#define DEBUGCTL_LBR            BIT_ULL(0)
#define DEBUGCTL_BTF            BIT_ULL(1)
#define DEBUGCTL_TR             BIT_ULL(6)
#define DEBUGCTL_BTS            BIT_ULL(7)
#define DEBUGCTL_BTINT          BIT_ULL(8)
#define DEBUGCTL_BTS_OFF_OS     BIT_ULL(9)
#define DEBUGCTL_BTS_OFF_USR    BIT_ULL(10)
#define DEBUGCTL_FREEZE_LBR     BIT_ULL(11)
#define DEBUGCTL_FREEZE_PERFMON BIT_ULL(12)

#define LBR_CTL_WRITABLE        (MAKE_64BIT_MASK(0, 4) | MAKE_64BIT_MASK(16, 7))

/* MSR_PEBS_DATA_CFG */
#define DATA_CFG_MEMORY         BIT_ULL(0)
#define DATA_CFG_GPRS           BIT_ULL(1)
#define DATA_CFG_XMMS           BIT_ULL(2)
#define DATA_CFG_LBRS           BIT_ULL(3)

/* Version 6 has four MSRs for each counter, from these on. */
#define MSR_V6_GP               0x1900
#define MSR_V6_FIXED            0x1980
enum { V6_COUNTER, V6_CFG_A, V6_CFG_B, V6_CFG_C, V6_STRIDE };

#define PEBS_FORMAT_ARCH        0xf

/* The groups of architectural PEBS, in CFG_C and in a record's header */
#define ARCH_PEBS_LBRS          MAKE_64BIT_MASK(40, 2)
#define ARCH_PEBS_XMMS          BIT_ULL(49)
#define ARCH_PEBS_GPRS          BIT_ULL(61)
#define ARCH_PEBS_MEMORY        BIT_ULL(62)
#define ARCH_PEBS_GROUPS        (ARCH_PEBS_LBRS | ARCH_PEBS_XMMS | \
                                 ARCH_PEBS_GPRS | ARCH_PEBS_MEMORY)

/* Sets of PMUBranch */
#define BR(kind)        (1u << PMU_BR_##kind)
#define BR_ALL          ((1u << PMU_NR_BRANCHES) - 1)
#define BR_TAKEN        (BR_ALL & ~BR(COND_NOT_TAKEN))
#define BR_DIRECT_CALL  (BR(CALL) | BR(CALL_NEXT))

/* Such a set can also have the instructions that access memory. */
#define MEM(op)         (1u << (PMU_NR_BRANCHES + (op)))
#define MEM_ALL         (MEM(PMU_LOAD) | MEM(PMU_STORE))

/* There is no cache.  Every access is said to take so many cycles. */
#define PMU_MEMORY_LATENCY      100

/* Event select and umask, of the events that fixed counters have */
#define EVENT_CYCLES            0x003c
#define EVENT_REF_CYCLES        0x013c
#define EVENT_INSNS             0x00c0
#define EVENT_SLOTS             0x01a4
#define EVENT_BAD_SPECULATION   0x0073
#define EVENT_FRONTEND_BOUND    0x019c
#define EVENT_RETIRING          0x02c2

typedef enum PMUEventKind {
    PMU_EVENT_NONE,
    PMU_EVENT_CYCLES,       /* also instructions, and the slots that retire */
    PMU_EVENT_SLOTS,
    PMU_EVENT_FRONTEND_BOUND,
    PMU_EVENT_BACKEND_BOUND,
    PMU_EVENT_LOADS,
    PMU_EVENT_STORES,
    PMU_EVENT_LOAD_LATENCY, /* the loads that are slower than a threshold */
    PMU_EVENT_STORE_LATENCY,
} PMUEventKind;

/* A list of these ends with PMU_EVENT_NONE. */
typedef struct PMUEventCode {
    uint16_t code;
    PMUEventKind kind;
} PMUEventCode;

/* How often an event occurs in a cycle */
typedef struct PMUEvent {
    uint32_t set;           /* of BR() and MEM() */
    uint8_t hit;            /* if the cycle's instruction is in the set */
    uint8_t other;          /* if it is not */
} PMUEvent;

/* What a PEBS record says about the access that it samples */
typedef struct PMUMemoryInfo {
    uint64_t address;
    uint64_t source;
    uint64_t latency;
} PMUMemoryInfo;

/* The largest is an adaptive PEBS record with all groups and 256 branches. */
typedef struct PMURecord {
    unsigned size;
    uint8_t data[8 * (4 + 4 + 18 + 32 + 3 * 256)];
} PMURecord;

/* A register, as the part that owns it describes it for RDMSR and WRMSR. */
typedef struct PMURegister {
    uint64_t *value;        /* NULL if this model lacks the register */
    uint64_t writable;      /* setting any other bit faults */
} PMURegister;

static inline PMUAccess pmu_access(PMURegister reg, uint64_t *val, bool write)
{
    if (!reg.value || (write && (*val & ~reg.writable))) {
        return PMU_ACCESS_FAULT;
    }
    if (write) {
        *reg.value = *val;
    } else {
        *val = *reg.value;
    }
    return PMU_ACCESS_OK;
}

static inline uint64_t pmu_canonical(CPUX86State *env, uint64_t addr)
{
    bool la57 = env->features[FEAT_7_0_ECX] & CPUID_7_0_ECX_LA57;

    return sextract64(addr, 0, la57 ? 57 : 48);
}

/* All counters of a model. */
static inline uint64_t pmu_counter_mask(const PMUModel *model)
{
    return MAKE_64BIT_MASK(0, model->nr_gp) |
           (uint64_t)model->fixed << PMU_FIXED_BIT;
}

static inline bool pmu_has_arch_pebs(const PMUModel *model)
{
    return model->pebs_format == PEBS_FORMAT_ARCH;
}

/* The counter that has @msr as this one of its four, or else -1 */
static inline int pmu_v6_counter(const PMUModel *model, uint32_t msr,
                                 unsigned which)
{
    uint32_t counter = (msr - MSR_V6_GP) / V6_STRIDE;

    QEMU_BUILD_BUG_ON(MSR_V6_FIXED != MSR_V6_GP + PMU_FIXED_BIT * V6_STRIDE);
    return model->version >= 6 && msr % V6_STRIDE == which && counter < 64 &&
           extract64(pmu_counter_mask(model), counter, 1) ? counter : -1;
}

/* The valid bits of IA32_PERF_GLOBAL_CTRL */
static inline uint64_t pmu_global_mask(const PMUModel *model)
{
    return pmu_counter_mask(model) | (model->nr_metrics ? GLOBAL_METRICS : 0);
}

/* The cycles of a ring since the last pmu_sync() */
static inline uint32_t pmu_ring_cycles(const PMUState *pmu, bool user)
{
    return pmu->granted[user] - pmu->budget[user];
}

/* Core cycles since reset: one for each instruction retired while active. */
static inline uint64_t pmu_cycles(const PMUState *pmu)
{
    return pmu->cycles + (pmu->granted[0] - pmu->budget[0]) +
                         (pmu->granted[1] - pmu->budget[1]);
}

/* pmu.c */
void pmu_reconfigured(CPUX86State *env, bool was_active);

/* pmu_models.c */
uint64_t pmu_capabilities(const PMUModel *model);

/* pmu_events.c */
PMUEvent pmu_event_of_kind(const PMUModel *model, PMUEventKind kind);
PMUEventKind pmu_event_kind(const PMUModel *model, uint16_t code);
PMUEvent pmu_event(CPUX86State *env, uint16_t code);
uint32_t pmu_hits(const PMUState *pmu, uint32_t set, bool user);
PMUMemoryInfo pmu_memory_info(CPUX86State *env, PMUEventKind kind);

/* pmu_pmi.c */
void pmu_request_pmi(CPUX86State *env);
void pmu_deliver_pmi(CPUX86State *env);

/* pmu_topdown.c */
void pmu_metrics_count(CPUX86State *env, bool user);
bool pmu_metrics_overflow(PMUState *pmu);
uint64_t pmu_metrics_read(CPUX86State *env);
PMUAccess pmu_metrics_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                          bool write);

/* pmu_absent.c */
PMUAccess pmu_absent_msr(uint32_t msr);

/* pmu_lbr.c */
PMUAccess pmu_lbr_entry_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                            bool write);
PMUAccess pmu_lbr_control_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                              bool write);
bool pmu_lbr_enabled(CPUX86State *env);
void pmu_lbr_disable(CPUX86State *env);
void pmu_lbr_clear(PMUState *pmu);
void pmu_lbr_update_filter(CPUX86State *env);
void pmu_lbr_record(CPUX86State *env, PMUBranch kind, bool from_user);
PMULBREntry *pmu_lbr_entry(PMUState *pmu, unsigned age);

/* pmu_record.c */
void pmu_record_format_3(CPUX86State *env, PMURecord *record, uint64_t counters,
                         PMUEventKind kind);
void pmu_record_adaptive(CPUX86State *env, PMURecord *record, uint64_t counters,
                         uint64_t groups, PMUEventKind kind);
void pmu_record_arch(CPUX86State *env, PMURecord *record, unsigned counter,
                     uint64_t groups, PMUEventKind kind);

/* pmu_arch_pebs.c */
PMUAccess pmu_arch_pebs_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                            bool write);
bool pmu_arch_pebs_record(CPUX86State *env, unsigned counter,
                          PMUEventKind kind);
uint64_t pmu_arch_pebs_reset_value(PMUState *pmu, unsigned counter);

/* pmu_ds.c */
PMUAccess pmu_ds_msr(CPUX86State *env, uint32_t msr, uint64_t *val, bool write);
bool pmu_bts_enabled(const PMUState *pmu, bool user);
bool pmu_bts_record(CPUX86State *env);
bool pmu_pebs_record(CPUX86State *env, uint64_t counters, bool adaptive,
                     PMUEventKind kind);
bool pmu_pebs_reset_value(CPUX86State *env, unsigned counter, uint64_t *val);

/* pmu_counters.c */
PMUAccess pmu_counter_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                          bool write);
uint8_t pmu_take_logged_events(CPUX86State *env);
void pmu_sync(CPUX86State *env);
void pmu_rearm(CPUX86State *env);
void pmu_update_hflags(CPUX86State *env);

#endif /* I386_TCG_PMU_INTERNAL_H */
