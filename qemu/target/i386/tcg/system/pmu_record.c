/*
 * Emulated Intel PMU: the formats of PEBS records
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"

#define HEADER_64BIT    BIT_ULL(30)
#define HEADER_BASIC    BIT_ULL(63)

static void put(PMURecord *record, uint64_t val)
{
    stq_le_p(record->data + record->size, val);
    record->size += sizeof(val);
}

static void put_zeros(PMURecord *record, unsigned words)
{
    while (words--) {
        put(record, 0);
    }
}

/* The state after the instruction that made the counter overflow. */
static void put_gprs(CPUX86State *env, PMURecord *record, const int order[8])
{
    put(record, cpu_compute_eflags(env));
    put(record, env->eip);
    for (int i = 0; i < 16; i++) {
        put(record, i < 8 ? env->regs[order[i]] :
                    i < CPU_NB_REGS ? env->regs[i] : 0);
    }
}

static uint64_t guest_tsc(CPUX86State *env)
{
    return cpu_get_tsc(env) + env->tsc_offset;
}

static void put_memory_info(CPUX86State *env, PMURecord *record,
                            PMUEventKind kind)
{
    PMUMemoryInfo info = pmu_memory_info(env, kind);

    put(record, info.address);
    put(record, info.source);
    put(record, info.latency);
}

void pmu_record_format_3(CPUX86State *env, PMURecord *record, uint64_t counters,
                         PMUEventKind kind)
{
    static const int order[8] = {
        R_EAX, R_EBX, R_ECX, R_EDX, R_ESI, R_EDI, R_EBP, R_ESP
    };

    record->size = 0;
    put_gprs(env, record, order);
    put(record, counters);
    put_memory_info(env, record, kind);
    put(record, env->pmu.last_ip);
    put(record, 0);                     /* TSX abort information */
    put(record, guest_tsc(env));
}

static void put_gpr_group(CPUX86State *env, PMURecord *record)
{
    static const int order[8] = {
        R_EAX, R_ECX, R_EDX, R_EBX, R_ESP, R_EBP, R_ESI, R_EDI
    };

    put_gprs(env, record, order);
}

static void put_xmms(CPUX86State *env, PMURecord *record)
{
    for (int i = 0; i < CPU_NB_REGS; i++) {
        put(record, env->xmm_regs[i].ZMM_Q(0));
        put(record, env->xmm_regs[i].ZMM_Q(1));
    }
    put_zeros(record, 2 * (16 - CPU_NB_REGS));
}

static void put_branch(PMURecord *record, const PMULBREntry *entry)
{
    put(record, entry->from);
    put(record, entry->to);
    put(record, entry->info);
}

static void put_branches(PMUState *pmu, PMURecord *record, unsigned wanted)
{
    unsigned age;

    for (age = 0; age < MIN(wanted, pmu->lbr_depth); age++) {
        put_branch(record, pmu_lbr_entry(pmu, age));
    }
    put_zeros(record, 3 * (wanted - age));
}

void pmu_record_adaptive(CPUX86State *env, PMURecord *record, uint64_t counters,
                         uint64_t groups, PMUEventKind kind)
{
    record->size = 0;
    put(record, 0);                     /* groups and size: see below */
    put(record, env->pmu.last_ip);
    put(record, counters);
    put(record, guest_tsc(env));

    if (groups & DATA_CFG_MEMORY) {
        put_memory_info(env, record, kind);
        put(record, 0);                 /* TSX abort information */
    }
    if (groups & DATA_CFG_GPRS) {
        put_gpr_group(env, record);
    }
    if (groups & DATA_CFG_XMMS) {
        put_xmms(env, record);
    }
    if (groups & DATA_CFG_LBRS) {
        put_branches(&env->pmu, record, extract64(groups, 24, 8) + 1);
    }
    stq_le_p(record->data, groups | (uint64_t)record->size << 48);
}

/* A record of architectural PEBS, always in one fragment */
void pmu_record_arch(CPUX86State *env, PMURecord *record, unsigned counter,
                     uint64_t groups, PMUEventKind kind)
{
    unsigned lbrs = extract64(groups, ctz64(ARCH_PEBS_LBRS), 2);
    PMUState *pmu = &env->pmu;

    record->size = 0;
    put_zeros(record, 2);               /* the header: see below */
    put(record, pmu->last_ip);
    put(record, BIT_ULL(counter));
    put(record, guest_tsc(env));
    put_zeros(record, 3);               /* no valid retire latency */

    if (groups & ARCH_PEBS_MEMORY) {
        PMUMemoryInfo info = pmu_memory_info(env, kind);

        put(record, info.address);
        put_zeros(record, 4);
        put(record, info.source);
        put(record, info.latency);
        put(record, 0);                 /* TSX abort information */
    }
    if (groups & ARCH_PEBS_GPRS) {
        put_gpr_group(env, record);
        put_zeros(record, 2);           /* no shadow stack */
    }
    if (groups & ARCH_PEBS_XMMS) {
        put(record, XSTATE_SSE_MASK);
        put(record, 0);
        put_xmms(env, record);
    }
    if (lbrs) {
        put(record, 0);
        put(record, pmu->lbr_ctl);
        put(record, pmu->lbr_depth);
        put_branch(record, &pmu->ler);
        put_branches(pmu, record, lbrs == 3 ? pmu->lbr_depth : 8 * lbrs);
    }
    stq_le_p(record->data, HEADER_BASIC | groups | record->size |
                           (env->hflags & HF_CS64_MASK ? HEADER_64BIT : 0));
}
