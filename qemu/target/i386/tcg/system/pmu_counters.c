/*
 * Emulated Intel PMU: counters and their overflow
 *
 * See PMUState for how translated code reports instructions, and pmu_events.c
 * for the events that they make.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"
#include "tcg/tcg.h"

#define MSR_CORE_PERF_GLOBAL_STATUS_SET 0x391
#define MSR_CORE_PERF_GLOBAL_INUSE      0x392
#define MSR_IA32_A_PMC0                 0x4c1

/* So many MSRs are set aside for each kind of counter. */
#define GP_MSRS                 12
#define FIXED_MSRS              8

#define EVTSEL_USR              BIT_ULL(16)
#define EVTSEL_OS               BIT_ULL(17)
#define EVTSEL_EDGE             BIT_ULL(18)
#define EVTSEL_INT              BIT_ULL(20)
#define EVTSEL_EN               BIT_ULL(22)
#define EVTSEL_INV              BIT_ULL(23)
#define EVTSEL_ADAPTIVE         BIT_ULL(34)
#define EVTSEL_LBR_LOG          BIT_ULL(35)

#define FIXED_OS                BIT_ULL(0)
#define FIXED_USR               BIT_ULL(1)
#define FIXED_PMI               BIT_ULL(3)
#define FIXED_FIELD             MAKE_64BIT_MASK(0, 4)
#define FIXED_ADAPTIVE          BIT_ULL(32)

#define INUSE_PMI               BIT_ULL(63)

#define MAX_BUDGET              (1 << 30)
/* A counter this close to overflow has a helper count down its branches. */
#define BRANCH_HEADROOM         (1 << 20)
/* Reference cycles are polled at least once in so many instructions. */
#define REF_POLL_INSNS          (1 << 14)

#define for_each_counter(counter, set)                                  \
    for (uint64_t left_ = (set), counter;                               \
         left_ && (counter = ctz64(left_), true); left_ &= left_ - 1)

static uint64_t *counter_value(PMUState *pmu, unsigned counter)
{
    return counter < PMU_FIXED_BIT ? &pmu->gp[counter]
                                   : &pmu->fixed[counter - PMU_FIXED_BIT];
}

/* A counter's IA32_PERFEVTSELx; for a fixed counter, its equivalent. */
static uint64_t counter_select(const PMUState *pmu, unsigned counter)
{
    static const uint16_t events[PMU_MAX_FIXED] = {
        EVENT_INSNS, EVENT_CYCLES, EVENT_REF_CYCLES, EVENT_SLOTS,
        EVENT_BAD_SPECULATION, EVENT_FRONTEND_BOUND, EVENT_RETIRING,
    };
    uint64_t ctrl;

    if (counter < PMU_FIXED_BIT) {
        return pmu->evtsel[counter];
    }
    counter -= PMU_FIXED_BIT;
    ctrl = pmu->fixed_ctrl >> (4 * counter);
    return events[counter] | EVTSEL_EN |
           (ctrl & FIXED_OS ? EVTSEL_OS : 0) |
           (ctrl & FIXED_USR ? EVTSEL_USR : 0) |
           (ctrl & FIXED_PMI ? EVTSEL_INT : 0) |
           (ctrl & FIXED_ADAPTIVE ? EVTSEL_ADAPTIVE : 0);
}

/* Which of the counters in @set have one of @bits in their event select? */
static uint64_t counters_with(const PMUState *pmu, uint64_t set, uint64_t bits)
{
    uint64_t found = 0;

    for_each_counter(counter, set) {
        if (counter_select(pmu, counter) & bits) {
            found |= BIT_ULL(counter);
        }
    }
    return found;
}

static uint64_t enabled_counters(const PMUState *pmu)
{
    uint64_t counters = pmu->global_ctrl & ~GLOBAL_METRICS;

    return counters_with(pmu, counters_with(pmu, counters, EVTSEL_EN),
                         EVTSEL_OS | EVTSEL_USR);
}

static bool is_ref_cycles(uint64_t select)
{
    return (uint16_t)select == EVENT_REF_CYCLES;
}

static bool counts_ring(uint64_t select, bool user)
{
    return select & (user ? EVTSEL_USR : EVTSEL_OS);
}

/* What a cycle in which the event @occurs so often adds, short of edges */
static unsigned step(uint64_t select, bool user, unsigned occurs)
{
    unsigned cmask = extract64(select, 24, 8);

    if (!counts_ring(select, user)) {
        return 0;
    }
    return cmask ? (occurs >= cmask) != !!(select & EVTSEL_INV) : occurs;
}

/* What a run of @cycles alike adds to a counter. */
static uint64_t count_run(PMUState *pmu, unsigned counter, uint64_t select,
                          bool user, unsigned occurs, uint64_t cycles)
{
    bool was = extract64(pmu->asserted, counter, 1);
    unsigned each = step(select, user, occurs);

    if (!cycles) {
        return 0;
    }
    pmu->asserted = deposit64(pmu->asserted, counter, 1, each != 0);
    if (select & EVTSEL_EDGE) {
        return each && !was;
    }
    return each * cycles;
}

/*
 * What one ring has added to a counter since the last pmu_sync().  The order of
 * the cycles matters only with edge detection, and then pmu_rearm() has seen to
 * it that a hit is the last of them.
 */
static uint64_t count_ring(PMUState *pmu, unsigned counter, uint64_t select,
                           PMUEvent event, bool user)
{
    uint32_t cycles = pmu_ring_cycles(pmu, user);
    uint32_t hits = pmu_hits(pmu, event.set, user);
    uint64_t count;

    /* An interrupt is a branch that takes no cycle. */
    count = count_run(pmu, counter, select, user, event.other,
                      cycles - MIN(cycles, hits));
    return count + count_run(pmu, counter, select, user, event.hit, hits);
}

/* What both rings have added, in which the TSC has made so many @ticks */
static uint64_t count_events(CPUX86State *env, unsigned counter, uint64_t ticks)
{
    PMUState *pmu = &env->pmu;
    uint64_t select = counter_select(pmu, counter), count;
    PMUEvent event;

    if (is_ref_cycles(select)) {
        return count_run(pmu, counter, select, pmu->user, 1, ticks);
    }
    event = pmu_event(env, select);
    count = count_ring(pmu, counter, select, event, pmu->user);
    return count + count_ring(pmu, counter, select, event, !pmu->user);
}

static bool is_logged(const PMUState *pmu, unsigned counter)
{
    return counter < PMU_NR_LOGGED && (pmu->evtsel[counter] & EVTSEL_LBR_LOG);
}

/*
 * For a new entry of the LBR: two bits for each counter, with its events since
 * the entry before.  The branch has yet to be recorded, so an overflow must not
 * be acted on, and this leaves the counters as they are.
 */
uint8_t pmu_take_logged_events(CPUX86State *env)
{
    PMUState *pmu = &env->pmu;
    uint64_t asserted = pmu->asserted;
    uint8_t fields = 0;

    for (int i = 0; i < PMU_NR_LOGGED; i++) {
        int64_t pending = 0;

        if (is_logged(pmu, i)) {
            if (pmu->running & BIT(i)) {
                pending = count_events(env, i, 0);
            }
            fields |= MIN((uint64_t)(pmu->lbr_events[i] + pending), 3) << 2 * i;
        }
        pmu->lbr_events[i] = -pending;
    }
    pmu->asserted = asserted;
    return fields;
}

/* The metrics run with the slots counter.  Returns true for a PMI. */
static bool count_metrics(CPUX86State *env)
{
    PMUState *pmu = &env->pmu;
    uint64_t select = counter_select(pmu, PMU_SLOTS_COUNTER);

    if (!(pmu->running & BIT_ULL(PMU_SLOTS_COUNTER)) ||
        !(pmu->global_ctrl & GLOBAL_METRICS)) {
        return false;
    }
    for (int ring = 0; ring < PMU_NR_RINGS; ring++) {
        if (counts_ring(select, ring)) {
            pmu_metrics_count(env, ring);
        }
    }
    return pmu_metrics_overflow(pmu) && (select & EVTSEL_INT);
}

/* The counter has a record.  Reference cycles and slots can be past zero. */
static void reload(PMUState *pmu, unsigned counter, uint64_t reset)
{
    uint64_t *value = counter_value(pmu, counter);

    *value = reset + *value % (PMU_COUNTER_MASK + 1 - reset);
}

/* Without a record, the counters and their status bits stay as they are. */
static void sample(CPUX86State *env, uint64_t counters, PMUEventKind kind)
{
    PMUState *pmu = &env->pmu;
    uint64_t reset;

    if (!pmu_pebs_record(env, counters,
                         counters_with(pmu, counters, EVTSEL_ADAPTIVE), kind)) {
        return;
    }
    pmu->global_status &= ~counters;
    for_each_counter(counter, counters) {
        if (pmu_pebs_reset_value(env, counter, &reset)) {
            reload(pmu, counter, reset);
        }
    }
}

static void sample_arch(CPUX86State *env, unsigned counter, PMUEventKind kind)
{
    PMUState *pmu = &env->pmu;

    if (pmu_arch_pebs_record(env, counter, kind)) {
        pmu->global_status &= ~BIT_ULL(counter);
        reload(pmu, counter, pmu_arch_pebs_reset_value(pmu, counter));
    }
}

static uint64_t threshold_bit(const PMUModel *model)
{
    return pmu_has_arch_pebs(model) ? STATUS_ARCH_THRESHOLD
                                    : STATUS_PEBS_THRESHOLD;
}

/* Returns true if the overflow of these counters calls for a PMI. */
static bool overflow(CPUX86State *env, uint64_t counters)
{
    const PMUModel *model = x86_pmu_model(env);
    PMUState *pmu = &env->pmu;
    uint64_t precise = counters & pmu->pebs_enable, shared = 0;
    bool pmi = counters_with(pmu, counters, EVTSEL_INT);

    if (model->pebs_format < 4) {
        precise = (uint32_t)precise;
    }
    pmu->global_status |= counters;

    /* In the debug store they share a record, unless it describes an access. */
    for_each_counter(counter, precise) {
        PMUEventKind kind = pmu_event_kind(model, counter_select(pmu, counter));

        if (pmu_has_arch_pebs(model)) {
            sample_arch(env, counter, kind);
        } else if (pmu_event_of_kind(model, kind).set & MEM_ALL) {
            sample(env, BIT_ULL(counter), kind);
        } else {
            shared |= BIT_ULL(counter);
        }
    }
    if (shared) {
        sample(env, shared, PMU_EVENT_NONE);
    }
    return pmi || (precise && (pmu->global_status & threshold_bit(model)));
}

/*
 * Bring the counters up to date and act on overflows.  The CPU must be between
 * two instructions, or at the start of one; pmu_rearm() must follow.
 */
void pmu_sync(CPUX86State *env)
{
    PMUState *pmu = &env->pmu;
    uint64_t overflowed = 0, ticks = 0;
    bool pmi = pmu->bts_interrupt;

    if (pmu->timed) {
        ticks = cpu_get_tsc(env) - pmu->tsc;
        pmu->tsc += ticks;
    }
    for_each_counter(counter, pmu->running) {
        uint64_t *value = counter_value(pmu, counter);
        uint64_t count = count_events(env, counter, ticks);

        if (is_logged(pmu, counter)) {
            pmu->lbr_events[counter] += count;
        }
        *value += count;
        if (*value > PMU_COUNTER_MASK) {
            *value &= PMU_COUNTER_MASK;
            overflowed |= BIT_ULL(counter);
        }
    }
    pmi |= count_metrics(env);
    pmu->cycles = pmu_cycles(pmu);
    memcpy(pmu->granted, pmu->budget, sizeof(pmu->granted));
    memset(pmu->branches, 0, sizeof(pmu->branches));
    memset(pmu->accesses, 0, sizeof(pmu->accesses));
    pmu->bts_interrupt = false;

    if (overflowed) {
        pmi |= overflow(env, overflowed);
    }
    if (pmi) {
        pmu_request_pmi(env);
    }
    if (pmu->pmi_due && pmu->pmi_due <= pmu->cycles) {
        pmu_deliver_pmi(env);
    }
}

/* Limit the budgets so that @counter cannot overflow unnoticed. */
static void limit_budgets(CPUX86State *env, unsigned counter)
{
    PMUState *pmu = &env->pmu;
    uint64_t select = counter_select(pmu, counter);
    uint64_t headroom = PMU_COUNTER_MASK + 1 - *counter_value(pmu, counter);
    PMUEvent event = pmu_event(env, select);
    bool user = pmu->user, memory = event.set & MEM_ALL;
    unsigned hit = event.set ? step(select, user, event.hit) : 0;
    unsigned other = step(select, user, event.other);
    uint64_t insns = MAX_BUDGET;

    if ((event.set & BR_ALL) && (select & EVTSEL_EDGE)) {
        pmu->traced[user] |= event.set;
        pmu->branch_budget = 1;
    }

    if (is_ref_cycles(select)) {
        /* Guess at 16 ticks an instruction, but never cut a block short. */
        insns = MIN(headroom / 16, REF_POLL_INSNS) + TCG_MAX_INSNS;
    } else if (memory && (select & EVTSEL_EDGE)) {
        insns = 1;
    } else if (other || (hit && (memory || headroom > BRANCH_HEADROOM))) {
        insns = DIV_ROUND_UP(headroom, MAX(hit, other));
    } else if (hit) {
        pmu->traced[user] |= event.set;
        pmu->branch_budget = MIN(pmu->branch_budget,
                                 DIV_ROUND_UP(headroom, hit));
    }
    pmu->budget[user] = MIN(pmu->budget[user], insns);
}

/*
 * Work out how far translated code may run on its own.  The other ring gets no
 * budget, so that its first block comes back here.
 */
void pmu_rearm(CPUX86State *env)
{
    PMUState *pmu = &env->pmu;
    bool user = x86_pmu_user(env), timed = false;

    pmu->user = user;
    pmu->running = pmu->global_status & STATUS_COUNTERS_FROZEN
                   ? 0 : enabled_counters(pmu);
    pmu->asserted &= pmu->running;
    pmu->budget[user] = MAX_BUDGET;
    pmu->budget[!user] = 0;
    pmu->branch_budget = UINT32_MAX;

    /* Only the helper knows in which ring a far branch ends. */
    pmu->traced[user] = BR(FAR) | (pmu_bts_enabled(pmu, user) ? BR_TAKEN : 0);

    for_each_counter(counter, pmu->running) {
        limit_budgets(env, counter);
        timed |= is_ref_cycles(counter_select(pmu, counter));
    }
    if (pmu->pmi_due) {
        pmu->budget[user] = MIN(pmu->budget[user], pmu->pmi_due - pmu->cycles);
    }
    memcpy(pmu->granted, pmu->budget, sizeof(pmu->granted));

    pmu_lbr_update_filter(env);
    pmu->traced[user] |= pmu->lbr_filter[user];

    if (timed && !pmu->timed) {
        pmu->tsc = cpu_get_tsc(env);
    }
    pmu->timed = timed;
}

/*
 * Choose between instrumented and plain code.  The caller must go back to the
 * main loop without chaining, so a PMI's freeze does not take part in this.
 */
void pmu_update_hflags(CPUX86State *env)
{
    PMUState *pmu = &env->pmu;
    uint64_t enabled = enabled_counters(pmu);

    env->hflags &= ~(HF_PMU_MASK | HF_PMU_MEM_MASK);
    for_each_counter(counter, enabled) {
        if (pmu_event(env, counter_select(pmu, counter)).set & MEM_ALL) {
            env->hflags |= HF_PMU_MEM_MASK;
        }
    }
    if (enabled || pmu_lbr_enabled(env) || pmu->pmi_due ||
        pmu_bts_enabled(pmu, false) || pmu_bts_enabled(pmu, true)) {
        env->hflags |= HF_PMU_MASK;
    }
}

static uint64_t counters_in_use(CPUX86State *env)
{
    uint64_t all = pmu_counter_mask(x86_pmu_model(env)), gp = (uint32_t)all;
    PMUState *pmu = &env->pmu;
    bool pmi = counters_with(pmu, all, EVTSEL_INT) || pmu->pebs_enable;

    return counters_with(pmu, gp, UINT8_MAX) |
           counters_with(pmu, all & ~gp, EVTSEL_OS | EVTSEL_USR) |
           (pmi ? INUSE_PMI : 0);
}

/* IA32_PERF_GLOBAL_STATUS_RESET and _SET, which read as zero. */
static PMUAccess change_status(CPUX86State *env, bool set, uint64_t *val,
                               bool write)
{
    uint64_t bits = 0;
    PMURegister reg = {
        &bits, pmu_global_mask(x86_pmu_model(env)) | STATUS_LBR_FROZEN |
               STATUS_COUNTERS_FROZEN | STATUS_UNCORE | STATUS_PEBS_THRESHOLD |
               threshold_bit(x86_pmu_model(env)) |
               (set ? 0 : STATUS_COND_CHANGED)
    };
    PMUAccess result = pmu_access(reg, val, write);

    env->pmu.global_status &= ~bits;
    env->pmu.global_status |= set ? bits : 0;
    return result;
}

static uint64_t *gp_register(CPUX86State *env, uint64_t *array, unsigned index)
{
    return index < x86_pmu_model(env)->nr_gp ? &array[index] : NULL;
}

/* Version 6 has second addresses for the counters and the event selects. */
static uint32_t resolve_alias(const PMUModel *model, uint32_t msr)
{
    int counter = pmu_v6_counter(model, msr, V6_COUNTER);
    int select = pmu_v6_counter(model, msr, V6_CFG_A);

    if (counter >= PMU_FIXED_BIT) {
        return MSR_CORE_PERF_FIXED_CTR0 + counter - PMU_FIXED_BIT;
    } else if (counter >= 0) {
        return MSR_IA32_A_PMC0 + counter;
    } else if (select >= 0 && select < PMU_FIXED_BIT) {
        return MSR_P6_EVNTSEL0 + select;
    }
    return msr;
}

PMUAccess pmu_counter_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                          bool write)
{
    const PMUModel *model = x86_pmu_model(env);
    PMURegister reg = { .writable = PMU_COUNTER_MASK };
    PMUState *pmu = &env->pmu;

    msr = resolve_alias(model, msr);
    switch (msr) {
    case MSR_P6_PERFCTR0 ... MSR_P6_PERFCTR0 + GP_MSRS - 1:
        reg.value = gp_register(env, pmu->gp, msr - MSR_P6_PERFCTR0);
        if (write) {
            *val = sextract64(*val, 0, 32) & PMU_COUNTER_MASK;
        }
        break;
    case MSR_IA32_A_PMC0 ... MSR_IA32_A_PMC0 + GP_MSRS - 1:
        reg.value = gp_register(env, pmu->gp, msr - MSR_IA32_A_PMC0);
        break;
    case MSR_P6_EVNTSEL0 ... MSR_P6_EVNTSEL0 + GP_MSRS - 1:
        reg.value = gp_register(env, pmu->evtsel, msr - MSR_P6_EVNTSEL0);
        reg.writable = UINT32_MAX |
                       (model->adaptive_pebs ? EVTSEL_ADAPTIVE : 0);
        if (model->lbr_logging && msr - MSR_P6_EVNTSEL0 < PMU_NR_LOGGED) {
            reg.writable |= EVTSEL_LBR_LOG;
        }
        break;
    case MSR_CORE_PERF_FIXED_CTR0 ... MSR_CORE_PERF_FIXED_CTR0 + FIXED_MSRS - 1:
        if (model->fixed & BIT(msr - MSR_CORE_PERF_FIXED_CTR0)) {
            reg.value = &pmu->fixed[msr - MSR_CORE_PERF_FIXED_CTR0];
        }
        break;
    case MSR_CORE_PERF_FIXED_CTR_CTRL:
        reg.value = &pmu->fixed_ctrl;
        reg.writable = 0;
        for_each_counter(i, model->fixed) {
            reg.writable |= (FIXED_FIELD |
                             (model->adaptive_pebs ? FIXED_ADAPTIVE : 0))
                            << (4 * i);
        }
        break;
    case MSR_CORE_PERF_GLOBAL_CTRL:
        reg = (PMURegister) { &pmu->global_ctrl, pmu_global_mask(model) };
        break;
    case MSR_CORE_PERF_GLOBAL_OVF_CTRL:
        return change_status(env, false, val, write);
    case MSR_CORE_PERF_GLOBAL_STATUS_SET:
        return change_status(env, true, val, write);
    case MSR_CORE_PERF_GLOBAL_STATUS:
        *val = pmu->global_status;
        return write ? PMU_ACCESS_FAULT : PMU_ACCESS_OK;
    case MSR_CORE_PERF_GLOBAL_INUSE:
        *val = counters_in_use(env);
        return write ? PMU_ACCESS_FAULT : PMU_ACCESS_OK;
    default:
        return PMU_ACCESS_UNCLAIMED;
    }
    return pmu_access(reg, val, write);
}
