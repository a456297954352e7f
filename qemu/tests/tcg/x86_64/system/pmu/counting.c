/*
 * Intel PMU test: what the counters count
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define KIND(name)      BIT(KIND_##name)
#define NEAR_TAKEN      BITS(KIND_COND, KIND_FAR)

static uint8_t pages[2][PAGE_SIZE] __attribute__((aligned(PAGE_SIZE)));

/* Count instructions and branches by ring, and the former in fixed counters. */
static void measure(Workload work, uint64_t arg, bool user)
{
    set_counter(0, INSNS | SEL_OS, 0);
    set_counter(1, INSNS | SEL_USR, 0);
    set_counter(2, BRANCHES | SEL_OS, 0);
    set_counter(3, BRANCHES | SEL_USR, 0);
    wrmsr(MSR_FIXED_CTRL, FIXED_RINGS(0) | (user ? FIXED_USR(1) : FIXED_OS(1)));
    run(work, arg, user);
}

/* The workload, less its RET, and the handlers, with their entry, took this. */
static void expect(const char *name, bool user, uint64_t insns,
                   uint64_t branches, uint64_t os_insns, uint64_t os_branches)
{
    if (user) {
        check_eq(counter(0), os_insns + USER_RUN_OS_INSNS);
        check_eq(counter(1), insns + USER_RUN_INSNS);
        check_eq(counter(2), os_branches + USER_RUN_OS_BRANCHES);
        check_eq(counter(3), branches + USER_RUN_BRANCHES);
    } else {
        check_eq(counter(0), insns + os_insns + KERNEL_RUN_INSNS);
        check_eq(counter(1), 0);
        check_eq(counter(2), branches + os_branches + KERNEL_RUN_BRANCHES);
        check_eq(counter(3), 0);
    }
    check_eq(rdmsr(MSR_FIXED), counter(0) + counter(1));
    check_eq(rdmsr(MSR_FIXED + 1), counter(user));
    result("count: %s, ring %d", name, RING(user));
}

static void test_plain(bool user)
{
    measure(work_empty, 0, user);
    expect("from WRMSR to WRMSR", user, 0, 0, 0, 0);
    measure(work_loop, 1500000, user);
    expect("a long loop", user, 3000000, 1500000, 0, 0);
    measure(work_sled, 0, user);
    expect("straight code", user, SLED_LENGTH, 0, 0, 0);
    measure(work_pause, 0, user);
    expect("PAUSE", user, 3, 0, 0, 0);
    measure(work_mmio, 0, user);
    expect("MMIO", user, 3, 0, 0, 0);
    measure(work_patch, 0, user);
    expect("self-modifying code", user, 3, 0, 0, 0);
    measure(work_rep, 0, user);
    expect("REP of nothing", user, 3, 0, 0, 0);
    measure(work_rep, 1, user);
    expect("REP of one", user, 3, 0, 0, 0);
    measure(work_rep, 70000, user);
    expect("a long REP", user, 3, 0, 0, 0);
    measure(work_rep_scan, 0, user);
    expect("REPNE that ends early", user, 4, 0, 0, 0);
}

static void page_1_absent(void)
{
    pages[1][0] = 0xc3;     /* RET */
    map_window(0, pages[0], PTE_ALL);
    map_window(1, pages[1], PTE_WRITE | PTE_USER);
}

static void test_transitions(bool user)
{
    measure(work_int, 0, user);
    expect("INT n", user, 1, 1, 1, 1);
    measure(work_int3, 0, user);
    expect("INT3", user, 1, 1, 1, 1);
    measure(work_step, 0, user);
    expect("single-step traps", user, 8, 0, 5, 10);

    fault_expected = true;
    measure(work_ud, 0, user);
    expect("an instruction that faults", user, 2, 0, 5, 3);
    page_1_absent();
    measure(work_store, WINDOW(1), user);
    expect("a store that is restarted", user, 3, 0, 3, 2);
    page_1_absent();
    measure(work_call, WINDOW(1), user);
    expect("a fetch that is restarted", user, 2, 2, 3, 2);
    page_1_absent();
    measure(work_rep_store, WINDOW(1) - 32, user);
    expect("a REP that is restarted", user, 2, 0, 3, 2);

    measure(work_ipi, 0, user);
    expect("an interrupt", user, 4, 0, IRQ_INSNS, 2);
    start_timer(APIC_PERIODIC, 200000);
    measure(work_wait, 10, user);
    expect("timer interrupts", user, 4 + 3 * work_result, work_result,
           IRQ_INSNS * irqs, 2 * irqs);

    if (user) {
        measure(work_syscall, 0, user);
        expect("SYSCALL and SYSRET", user, 1, 1, 1, 1);
    } else {
        start_timer(0, 1000000);
        measure(work_hlt, 0, user);
        expect("HLT", user, 3, 0, IRQ_INSNS, 2);
    }
}

static void test_enables(void)
{
    for (int i = 0; i < nr_gp; i++) {
        for (int j = 0; j < nr_gp; j++) {
            set_counter(j, (j & 1 ? CYCLES : INSNS) | SEL_RINGS, 0);
        }
        wrmsr(MSR_FIXED_CTRL, FIXED_RINGS(0));
        run_msr(work_empty, 0, false, MSR_GLOBAL_CTRL, BIT(i));
        for (int j = 0; j < nr_gp; j++) {
            check_eq(counter(j), i == j ? KERNEL_RUN_INSNS : 0);
        }
        check_eq(rdmsr(MSR_FIXED), 0);
    }
    result("count: GLOBAL_CTRL enables each counter by itself");

    set_counter(0, (INSNS | SEL_RINGS) & ~SEL_EN, 0);
    set_counter(1, INSNS, 0);
    run(work_empty, 0, true);
    check_eq(counter(0) | counter(1) | rdmsr(MSR_FIXED), 0);
    result("count: not without the enable bit, or without a ring");

    wrmsr(MSR_GLOBAL_CTRL, all_counters);
    run_msr(work_empty, 0, false, MSR_EVTSEL, INSNS | SEL_OS);
    check_eq(counter(0), KERNEL_RUN_INSNS);
    run_msr(work_empty, 0, false, MSR_FIXED_CTRL, FIXED_OS(0));
    check_eq(rdmsr(MSR_FIXED), KERNEL_RUN_INSNS);
    result("count: PERFEVTSEL and FIXED_CTR_CTRL start and stop a counter");

    set_counter(2, INSNS | SEL_OS, 0);
    wrmsr(MSR_GLOBAL_CTRL, all_counters);
    run_msr(work_empty, 0, false, MSR_EVTSEL, INSNS | SEL_OS);
    check_eq(counter(0), KERNEL_RUN_INSNS);
    result("count: the same while another counter runs");

    /* WRMSR, JMP, the sled, RET, and three more */
    set_counter(0, INSNS | SEL_OS, 5000);
    set_counter(1, INSNS | SEL_OS, 0);
    run(work_rewrite, 100, false);
    check_eq(counter(0), 100 + 2 + SLED_LENGTH + 4);
    check_eq(counter(1), 5 + SLED_LENGTH + KERNEL_RUN_INSNS);
    result("count: a write to a running counter");

    set_counter(0, INSNS | SEL_OS, BIT(32) - 1);
    run(work_empty, 0, false);
    check_eq(counter(0), BIT(32) - 1 + KERNEL_RUN_INSNS);
    check_eq(rdmsr(MSR_STATUS), 0);
    result("count: the carry out of bit 31");
}

static void test_umask(const char *name, unsigned umask, unsigned kinds)
{
    for (int user = 0; user < 2; user++) {
        const Step *step = user ? mix_user_steps : mix_kernel_steps;
        uint64_t expected[2] = { 0, 0 };

        for (; step->from; step++) {
            expected[step->from_user] += (kinds >> step->kind) & 1;
        }
        set_counter(0, EVENT(0xc4, umask) | SEL_OS, 0);
        set_counter(1, EVENT(0xc4, umask) | SEL_USR, 0);
        run(work_mix, 0, user);
        check_eq(counter(0), expected[0]);
        check_eq(counter(1), expected[1]);
    }
    result("branches: umask 0x%x, %s", umask, name);
}

static void test_umasks(void)
{
    test_umask("all", 0, -1);
    if (model->core == GRACEMONT) {
        test_umask("conditional", 0x7e, KIND(COND) | KIND(NOT_TAKEN));
        test_umask("near calls", 0xf9, KIND(CALL) | KIND(CALL_IND));
        test_umask("near returns", 0xf7, KIND(RET));
        test_umask("indirect", 0xeb, KIND(JMP_IND) | KIND(CALL_IND));
        test_umask("near and taken", 0xc0, NEAR_TAKEN);
        test_umask("far", 0xbf, KIND(FAR));
        return;
    }
    if (model->core == DARKMONT) {
        test_umask("conditional", 0x07, KIND(COND) | KIND(NOT_TAKEN));
        test_umask("near calls", 0x30, KIND(CALL) | KIND(CALL_IND));
        test_umask("near returns", 0x08, KIND(RET));
        test_umask("indirect", 0x50, KIND(JMP_IND) | KIND(CALL_IND));
        test_umask("near and taken", 0xfb, NEAR_TAKEN);
        return;
    }
    test_umask("near calls", 0x02, KIND(CALL) | KIND(CALL_IND));
    test_umask("near returns", 0x08, KIND(RET));
    test_umask("not taken", 0x10, KIND(NOT_TAKEN));
    test_umask("near and taken", 0x20, NEAR_TAKEN);
    test_umask("far", 0x40, KIND(FAR));
    test_umask("each branch once", 0x22, NEAR_TAKEN);
    if (model->core == COVE) {
        test_umask("conditional", 0x11, KIND(COND) | KIND(NOT_TAKEN));
        test_umask("conditional and taken", 0x01, KIND(COND));
        test_umask("indirect", 0x80, KIND(JMP_IND) | KIND(CALL_IND));
    } else {
        test_umask("conditional", 0x01, KIND(COND) | KIND(NOT_TAKEN));
        test_umask("all, precise", 0x04, -1);
    }
}

static void test_condition(const char *name, uint64_t select, uint64_t expected)
{
    set_counter(0, select, 0);
    run(work_loop, 100, true);
    check_eq(counter(0), expected);
    result("condition: %s", name);
}

/* Ring 3 runs CALL, 100 times DEC and JNZ, RET, INT. */
static void test_conditions(void)
{
    uint64_t insns = INSNS | SEL_USR, branches = BRANCHES | SEL_USR;

    test_condition("mask 1", branches | SEL_CMASK(1), 103);
    test_condition("mask 2 is never met", insns | SEL_CMASK(2), 0);
    test_condition("inverted mask 1", branches | SEL_CMASK(1) | SEL_INV, 100);
    test_condition("inverted mask 16 counts cycles",
                   EVENT(0xc0, model->core == SKYLAKE) | SEL_USR |
                   SEL_CMASK(16) | SEL_INV, 203);
    test_condition("invert needs a mask", branches | SEL_INV, 103);
    test_condition("edge", branches | SEL_CMASK(1) | SEL_EDGE, 101);
    test_condition("inverted edge",
                   branches | SEL_CMASK(1) | SEL_INV | SEL_EDGE, 100);
    test_condition("edge of a steady event",
                   insns | SEL_CMASK(1) | SEL_EDGE, 1);

    /* The start, SYSCALL and the exit */
    set_counter(0, CYCLES | SEL_OS | SEL_CMASK(1) | SEL_EDGE, 0);
    run(work_syscall, 0, true);
    check_eq(counter(0), 3);
    result("condition: edge counts the entries into ring 0");
}

static void test_ref_cycles(void)
{
    uint64_t ticks;

    for (int user = 0; user < 2; user++) {
        set_counter(0, REF_CYCLES | SEL_RING(user), 0);
        set_counter(1, REF_CYCLES | SEL_RING(!user), 0);
        wrmsr(MSR_FIXED_CTRL, FIXED_RINGS(2));
        ticks = rdtsc();
        run(work_tsc, 200000, user);
        ticks = rdtsc() - ticks;
        check_in(counter(0), work_result, ticks);
        check_in(rdmsr(MSR_FIXED + 2), work_result, ticks);
        check_eq(counter(0) + counter(1), rdmsr(MSR_FIXED + 2));
        check(user || !counter(1));
        result("reference cycles: follow the TSC, ring %d", RING(user));
    }

    /* The host may take the CPU away while it is awake, so try again. */
    wrmsr(MSR_FIXED_CTRL, FIXED_RINGS(2));
    for (int i = 0; i < 50; i++) {
        wrmsr(MSR_FIXED + 2, 0);
        start_timer(0, 10000000);
        ticks = rdtsc();
        run(work_hlt, 0, false);
        ticks = rdtsc() - ticks;
        if (rdmsr(MSR_FIXED + 2) <= ticks / 4) {
            break;
        }
    }
    check_in(rdmsr(MSR_FIXED + 2), 1, ticks / 4);
    result("reference cycles: stop while the CPU is halted");
}

void test_counting(void)
{
    for (int user = 0; user < 2; user++) {
        test_plain(user);
        test_transitions(user);
    }
    test_enables();
    test_umasks();
    test_conditions();
    test_ref_cycles();
}
