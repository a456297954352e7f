/*
 * Emulated Intel PMU: what the events mean
 *
 * Every retired instruction takes one core cycle, and retires in one of its
 * topdown slots.  The other slots are lost to the front end if it is a taken
 * near branch, and to the back end if it is not.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"

#define EVENT_INSNS_PRECISE     0x01c0
#define EVENT_BRANCHES          0x00c4

#define BR_NEAR_TAKEN           (BR_TAKEN & ~BR(FAR))

#define SOURCE_LOCAL_DRAM       0x0a

PMUEventKind pmu_event_kind(const PMUModel *model, uint16_t code)
{
    const PMUEventCode *entry = model->events;

    if (code == EVENT_CYCLES || code == EVENT_INSNS ||
        code == EVENT_INSNS_PRECISE) {
        return PMU_EVENT_CYCLES;
    }
    while (entry->kind && entry->code != code) {
        entry++;
    }
    return entry->kind;
}

static uint32_t selected_branches(const PMUModel *model, uint8_t umask)
{
    uint32_t set = 0;
    uint8_t bits = model->inverted_umask ? ~umask : umask;

    for (; bits; bits &= bits - 1) {
        set |= model->branch_umask[ctz32(bits)];
    }
    return umask ? set : BR_ALL;
}

PMUEvent pmu_event_of_kind(const PMUModel *model, PMUEventKind kind)
{
    switch (kind) {
    case PMU_EVENT_CYCLES:
        return (PMUEvent) { .other = 1 };
    case PMU_EVENT_SLOTS:
        return (PMUEvent) { .other = model->slots };
    case PMU_EVENT_FRONTEND_BOUND:
        return (PMUEvent) { BR_NEAR_TAKEN, .hit = model->slots - 1 };
    case PMU_EVENT_BACKEND_BOUND:
        return (PMUEvent) { BR_NEAR_TAKEN, .other = model->slots - 1 };
    case PMU_EVENT_LOADS:
    case PMU_EVENT_LOAD_LATENCY:
        return (PMUEvent) { MEM(PMU_LOAD), .hit = 1 };
    case PMU_EVENT_STORES:
    case PMU_EVENT_STORE_LATENCY:
        return (PMUEvent) { MEM(PMU_STORE), .hit = 1 };
    default:
        return (PMUEvent) { };
    }
}

/* Any event but reference cycles, which do not go by instructions */
PMUEvent pmu_event(CPUX86State *env, uint16_t code)
{
    const PMUModel *model = x86_pmu_model(env);
    PMUEventKind kind;
    PMUEvent event;

    if ((uint8_t)code == EVENT_BRANCHES) {
        return (PMUEvent) { selected_branches(model, code >> 8), .hit = 1 };
    }
    kind = pmu_event_kind(model, code);
    event = pmu_event_of_kind(model, kind);
    if (kind == PMU_EVENT_LOAD_LATENCY) {
        event.hit = PMU_MEMORY_LATENCY > env->pmu.latency_threshold;
    }
    return event;
}

/* How often a ring has done something in @set since the last pmu_sync() */
uint32_t pmu_hits(const PMUState *pmu, uint32_t set, bool user)
{
    uint32_t hits = 0;

    for (int op = 0; op < PMU_NR_MEMORY_OPS; op++) {
        if (set & MEM(op)) {
            hits += pmu->accesses[user * PMU_NR_MEMORY_OPS + op];
        }
    }
    for (set &= BR_ALL; set; set &= set - 1) {
        hits += pmu->branches[user * PMU_NR_BRANCHES + ctz32(set)];
    }
    return hits;
}

/* For an event of the instruction that has just retired */
PMUMemoryInfo pmu_memory_info(CPUX86State *env, PMUEventKind kind)
{
    const PMUModel *model = x86_pmu_model(env);
    uint32_t set = pmu_event_of_kind(model, kind).set;
    PMUMemoryInfo info = { };

    if (set & MEM_ALL) {
        info.address = env->pmu.last_address[set & MEM(PMU_STORE) ? PMU_STORE
                                                                  : PMU_LOAD];
    }
    if (kind == PMU_EVENT_LOAD_LATENCY || kind == PMU_EVENT_STORE_LATENCY) {
        info.source = SOURCE_LOCAL_DRAM;
        info.latency = PMU_MEMORY_LATENCY;
        if (model->instruction_latency) {
            info.latency |= (uint64_t)PMU_MEMORY_LATENCY << 32;
        }
    }
    return info;
}
