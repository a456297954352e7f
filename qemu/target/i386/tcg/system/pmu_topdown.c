/*
 * Emulated Intel PMU: PERF_METRICS
 *
 * Each byte is the share of the topdown slots that has gone to one cause.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"

#define MSR_PERF_METRICS    0x329

#define WHOLE               255

/* The bytes of the register.  The first four add up to the whole. */
enum {
    RETIRING,
    BAD_SPECULATION,
    FRONTEND_BOUND,
    BACKEND_BOUND,
    HEAVY_OPERATIONS,
    MISPREDICTS,
    FETCH_LATENCY,
    MEMORY_BOUND,
};

static const PMUEventKind sources[PMU_MAX_METRICS] = {
    [RETIRING]       = PMU_EVENT_CYCLES,
    [FRONTEND_BOUND] = PMU_EVENT_FRONTEND_BOUND,
    [BACKEND_BOUND]  = PMU_EVENT_BACKEND_BOUND,
    [FETCH_LATENCY]  = PMU_EVENT_FRONTEND_BOUND,
};

static uint64_t total_slots(const PMUState *pmu)
{
    uint64_t total = 0;

    for (int i = RETIRING; i <= BACKEND_BOUND; i++) {
        total += pmu->metrics[i];
    }
    return total / WHOLE;
}

/* Add what a ring has done since the last pmu_sync(). */
void pmu_metrics_count(CPUX86State *env, bool user)
{
    const PMUModel *model = x86_pmu_model(env);
    PMUState *pmu = &env->pmu;
    uint64_t cycles = pmu_ring_cycles(pmu, user);

    for (int i = 0; cycles && i < model->nr_metrics; i++) {
        PMUEvent event = pmu_event_of_kind(model, sources[i]);
        uint64_t hits = pmu_hits(pmu, event.set, user);

        pmu->metrics[i] += WHOLE * (hits * event.hit +
                                    (cycles - hits) * event.other);
    }
}

/* The metrics start over when they cover more slots than a counter holds. */
bool pmu_metrics_overflow(PMUState *pmu)
{
    if (total_slots(pmu) <= PMU_COUNTER_MASK) {
        return false;
    }
    memset(pmu->metrics, 0, sizeof(pmu->metrics));
    pmu->global_status |= GLOBAL_METRICS;
    return true;
}

uint64_t pmu_metrics_read(CPUX86State *env)
{
    PMUState *pmu = &env->pmu;
    uint64_t slots = total_slots(pmu), val = 0, left = WHOLE;

    for (int i = 0; slots && i < x86_pmu_model(env)->nr_metrics; i++) {
        uint64_t share = MIN((pmu->metrics[i] + slots / 2) / slots, WHOLE);

        /* The back end gets the errors of rounding. */
        if (i <= BACKEND_BOUND) {
            share = i == BACKEND_BOUND ? left : MIN(share, left);
            left -= share;
        }
        val |= share << (8 * i);
    }
    return val;
}

/* A write shares out the slots that fixed counter 3 holds at the time. */
PMUAccess pmu_metrics_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                          bool write)
{
    unsigned nr_metrics = x86_pmu_model(env)->nr_metrics;
    PMUState *pmu = &env->pmu;

    if (msr != MSR_PERF_METRICS || !nr_metrics) {
        return PMU_ACCESS_UNCLAIMED;
    }
    if (!write) {
        *val = pmu_metrics_read(env);
        return PMU_ACCESS_OK;
    }
    if (*val & ~MAKE_64BIT_MASK(0, 8 * nr_metrics)) {
        return PMU_ACCESS_FAULT;
    }
    for (int i = 0; i < nr_metrics; i++) {
        pmu->metrics[i] = extract64(*val, 8 * i, 8) *
                          pmu->fixed[PMU_SLOTS_COUNTER - PMU_FIXED_BIT];
    }
    return PMU_ACCESS_OK;
}
