/*
 * Intel PMU test: topdown slots and PERF_METRICS
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define MSR_SLOTS       (MSR_FIXED + 3)

/* Ring 3 runs CALL, 100 times DEC and JNZ, RET, INT. */
#define LOOP_INSNS      203
#define LOOP_TAKEN      101

static void run_metrics(Workload work, uint64_t arg)
{
    run_msr(work, arg, true, MSR_GLOBAL_CTRL, all_counters | GLOBAL_METRICS);
}

/* The metrics are those of so many instructions and taken branches. */
static void check_metrics(uint64_t insns, uint64_t taken)
{
    uint64_t slots = insns * model->slots, value = rdmsr(MSR_METRICS), read;
    unsigned retiring = 255 / model->slots;
    unsigned frontend = 255 * taken * (model->slots - 1) / slots;

    check_eq(rdmsr(MSR_SLOTS), slots);
    check_in(METRIC(value, 0), retiring, retiring + 1);
    check_eq(METRIC(value, 1), 0);
    check_in(METRIC(value, 2), frontend, frontend + 1);
    check_eq(METRIC(value, 0) + METRIC(value, 2) + METRIC(value, 3), 255);
    check_eq(value >> 32, model->nr_metrics > 4 ? METRIC(value, 2) << 16 : 0);
    check_eq(try_rdpmc(RDPMC_METRICS, false, &read), 0);
    check_eq(read, value);
}

static void test_events(void)
{
    bool atom = model->core == GRACEMONT;
    uint64_t frontend = atom ? EVENT(0x71, 0) : EVENT(0x9c, 1);
    unsigned lost = model->slots - 1;

    set_counter(0, EVENT(0xc2, atom ? 0 : 2) | SEL_USR, 0);
    set_counter(1, frontend | SEL_USR, 0);
    set_counter(2, (atom ? EVENT(0x74, 0) : EVENT(0xa4, 2)) | SEL_USR, 0);
    set_counter(3, frontend | SEL_USR | SEL_CMASK(lost), 0);
    run(work_loop, 100, true);
    check_eq(counter(0), LOOP_INSNS);
    check_eq(counter(1), LOOP_TAKEN * lost);
    check_eq(counter(2), (LOOP_INSNS - LOOP_TAKEN) * lost);
    check_eq(counter(3), LOOP_TAKEN);
    result("topdown: events share out the slots");

    /* The CALL and two rounds */
    set_counter(0, frontend | SEL_USR | SEL_INT, -2L * lost - 1);
    set_counter(1, INSNS | SEL_USR, 0);
    wrmsr(MSR_DEBUGCTL, DEBUGCTL_FRZ_CTR);
    run(work_loop, 100, true);
    check_eq(counter(0), lost - 1);
    check_eq(counter(1), 5);
    result("topdown: a PMI from front-end slots has no skid");
}

static void test_fixed(void)
{
    wrmsr(MSR_FIXED_CTRL, FIXED_USR(4) | FIXED_USR(5) | FIXED_USR(6));
    run(work_loop, 100, true);
    check_eq(rdmsr(MSR_FIXED + 4), 0);
    check_eq(rdmsr(MSR_FIXED + 5), LOOP_TAKEN * (model->slots - 1));
    check_eq(rdmsr(MSR_FIXED + 6), LOOP_INSNS);
    result("topdown: fixed counters 4 to 6");
}

static void test_slots(void)
{
    uint64_t value;

    set_counter(0, SLOTS | SEL_USR, 0);
    wrmsr(MSR_FIXED_CTRL, FIXED_USR(3));
    run(work_loop, 100, true);
    check_eq(counter(0), LOOP_INSNS * model->slots);
    check_eq(try_rdpmc(RDPMC_FIXED | 3, false, &value), 0);
    check_eq(value, counter(0));
    check_eq(rdmsr(MSR_METRICS), 0);
    result("topdown: slots count, and the metrics need their enable bit");

    for (int i = 0; i <= model->slots; i++) {
        wrmsr(MSR_SLOTS, -(10UL * model->slots + i) & COUNTER_MASK);
        wrmsr(MSR_FIXED_CTRL, FIXED_USR(3) | FIXED_PMI(3));
        run(work_sled, 0, true);
        check_eq(irq_ip, ADDR(work_sled + 9 + !!i));
        check_eq(rdmsr(MSR_STATUS), GLOBAL_FIXED(3));
        pmu_clear();
    }
    result("topdown: a PMI from slots has no skid");
}

static void test_metrics(void)
{
    uint64_t slots, metrics;

    wrmsr(MSR_FIXED_CTRL, FIXED_USR(3));
    run_metrics(work_loop, 100);
    check_metrics(LOOP_INSNS, LOOP_TAKEN);
    slots = rdmsr(MSR_SLOTS);
    metrics = rdmsr(MSR_METRICS);
    result("metrics: the shares of a loop");

    wrmsr(MSR_FIXED_CTRL, FIXED_USR(3));
    run_metrics(work_sled, 0);
    check_metrics(SLED_LENGTH + USER_RUN_INSNS, 2);
    wrmsr(MSR_SLOTS, slots);
    wrmsr(MSR_METRICS, metrics);
    check_eq(rdmsr(MSR_METRICS), metrics);
    run_metrics(work_sled, 0);
    check_metrics(LOOP_INSNS + SLED_LENGTH + USER_RUN_INSNS, LOOP_TAKEN + 2);
    result("metrics: go on from what software has restored");

    check_eq(try_wrmsr(MSR_METRICS, BIT(32)),
             model->nr_metrics > 4 ? 0 : VECTOR_GP);
    wrmsr(MSR_FIXED_CTRL, FIXED_USR(3));
    wrmsr(MSR_SLOTS, COUNTER_MASK - 10);
    wrmsr(MSR_METRICS, metrics);
    run_metrics(work_sled, 0);
    check_eq(rdmsr(MSR_STATUS), GLOBAL_FIXED(3) | GLOBAL_METRICS);
    result("metrics: reserved bits, and overflow");
}

void test_topdown(void)
{
    if (model->slots) {
        test_events();
    }
    if (has_fixed(4)) {
        test_fixed();
    }
    if (model->nr_metrics) {
        test_slots();
        test_metrics();
    }
}
