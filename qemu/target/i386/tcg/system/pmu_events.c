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

static PMUEventKind event_kind(const PMUModel *model, uint16_t code)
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

    for (uint8_t bits = umask; bits; bits &= bits - 1) {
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
    default:
        return (PMUEvent) { };
    }
}

/* Any event but reference cycles, which do not go by instructions */
PMUEvent pmu_event(const PMUModel *model, uint16_t code)
{
    if ((uint8_t)code == EVENT_BRANCHES) {
        return (PMUEvent) { selected_branches(model, code >> 8), .hit = 1 };
    }
    return pmu_event_of_kind(model, event_kind(model, code));
}

/* How often a ring has done something in @set since the last pmu_sync() */
uint32_t pmu_hits(const PMUState *pmu, uint32_t set, bool user)
{
    uint32_t hits = 0;

    for (; set; set &= set - 1) {
        hits += pmu->branches[user * PMU_NR_BRANCHES + ctz32(set)];
    }
    return hits;
}
