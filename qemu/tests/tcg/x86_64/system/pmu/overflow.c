/*
 * Intel PMU test: overflow and the PMI
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

/* Make counter 0 overflow at instruction @n of a workload, with a PMI. */
static void overflow_at(uint64_t n, bool user)
{
    set_counter(0, INSNS | SEL_RING(user) | SEL_INT, -(LEAD_IN(user) + n));
}

/* One PMI has come, right before @ip.  Get ready for the next. */
static void check_pmi(const char *ip, uint64_t status)
{
    check_eq(irqs, 1);
    check_eq(irq_ip, ADDR(ip));
    check_eq(rdmsr(MSR_STATUS), status);
    pmu_clear();
}

static void test_status(void)
{
    uint64_t bits = all_counters | STATUS_BUFFER | STATUS_LBR_FRZ;

    for (int i = 0; i < nr_gp; i++) {
        set_counter(i, INSNS | SEL_OS, -KERNEL_RUN_INSNS - 1);
        run(work_empty, 0, false);
        check_eq(counter(i), COUNTER_MASK);
        check_eq(rdmsr(MSR_STATUS), BIT(i) - 1);
        run(work_empty, 0, false);
        check_eq(counter(i), KERNEL_RUN_INSNS - 1);
        check_eq(rdmsr(MSR_STATUS), BIT(i + 1) - 1);
    }
    check_eq(irqs, 0);
    result("overflow: wraps and sets a sticky status bit, without a PMI");

    set_counter(0, INSNS | SEL_OS | SEL_INT, -KERNEL_RUN_INSNS);
    run(work_empty, 0, false);
    check_eq(irqs, 1);
    check_eq(rdmsr(MSR_STATUS), 1);
    result("overflow: at the last instruction before the disabling WRMSR");

    wrmsr(MSR_STATUS_SET, bits);
    for (int i = 0; i < 64; i++) {
        check_eq(rdmsr(MSR_STATUS), bits);
        wrmsr(MSR_STATUS_RESET, bits & BIT(i));
        bits &= ~BIT(i);
    }
    check_eq(irqs, 0);
    result("overflow: status bits are set and reset one by one");
}

static void test_no_skid(bool user)
{
    static const unsigned places[] = { 0, 1, 2, 77, 511, 512, 513, 600 };

    for (int i = 0; i < ARRAY_SIZE(places); i++) {
        overflow_at(places[i], user);
        run(work_sled, 0, user);
        check_pmi(work_sled + places[i], 1);
    }
    result("pmi: no skid for instructions, ring %d", RING(user));

    for (int i = 0; i < 2; i++) {
        wrmsr(MSR_FIXED + i, -(LEAD_IN(user) + 40UL) & COUNTER_MASK);
        wrmsr(MSR_FIXED_CTRL,
              FIXED_PMI(i) | (user ? FIXED_USR(i) : FIXED_OS(i)));
        run(work_sled, 0, user);
        check_pmi(work_sled + 40, GLOBAL_FIXED(i));
    }
    result("pmi: no skid for fixed counters, ring %d", RING(user));

    for (int n = 1;; n++) {
        const Step *step = (user ? mix_user_steps : mix_kernel_steps) + n - 1;

        if (!step->from) {
            break;
        }
        set_counter(0, BRANCHES | SEL_RINGS | SEL_INT, -n);
        run(work_mix, 0, user);
        check_pmi((const char *)step->to, 1);
    }
    result("pmi: no skid for any kind of branch, ring %d", RING(user));

    overflow_at(3, user);
    run(work_rep, 70000, user);
    check_pmi(work_rep_store - 1, 1);
    result("pmi: after the whole of a REP, ring %d", RING(user));
}

static void test_pmi(void)
{
    set_counter(0, INSNS | SEL_OS | SEL_INT, -1);
    run(work_empty, 0, false);
    check_pmi(enabling_wrmsr + 2, 1);
    result("pmi: at the enabling WRMSR");

    set_counter(0, INSNS | SEL_OS | SEL_INT, 0);
    run(work_rewrite, -12, false);
    check_pmi(work_sled + 10, 1);
    result("pmi: after a write to a running counter");

    /* Without the PMI, nothing would end the HLT but the timer. */
    overflow_at(2, false);
    start_timer(0, 2000000000);
    run(work_hlt, 0, false);
    check_pmi(work_hlt + 2, 1);
    result("pmi: an overflow at HLT wakes the CPU");

    set_counter(0, BRANCHES | SEL_USR | SEL_INT, -1200001);
    run(work_loop, 1200000, true);
    check_pmi(loop_branch + 2, 1);
    result("pmi: after a long period of branches");

    overflow_at(9, true);
    set_counter(1, CYCLES | SEL_USR | SEL_INT, -10);
    run(work_sled, 0, true);
    check_pmi(work_sled + 9, 3);
    result("pmi: one for two counters that overflow together");

    wrmsr(MSR_FIXED + 2, -100000 & COUNTER_MASK);
    wrmsr(MSR_FIXED_CTRL, FIXED_RINGS(2) | FIXED_PMI(2));
    start_timer(0, 2000000000);
    run(work_wait, 1, true);
    check(apic_read(APIC_TIMER_LEFT));
    check_eq(irqs, 1);
    check_eq(rdmsr(MSR_STATUS), GLOBAL_FIXED(2));
    result("pmi: from reference cycles");
}

static void test_lvt(void)
{
    overflow_at(10, true);
    set_counter(1, INSNS | SEL_USR | SEL_INT, -100);
    run(work_sled, 0, true);
    check_eq(apic_read(APIC_LVT_PMI), APIC_NMI | APIC_MASKED);
    check_pmi(work_sled + 10, 3);
    result("lvt: a PMI masks the entry, and the next one is lost");

    apic_write(APIC_LVT_PMI, APIC_NMI | APIC_MASKED);
    overflow_at(10, true);
    run(work_sled, 0, true);
    apic_write(APIC_LVT_PMI, APIC_NMI);
    check_eq(irqs, 0);
    check_eq(rdmsr(MSR_STATUS), 1);
    result("lvt: unmasking does not deliver an earlier PMI");

    apic_write(APIC_LVT_PMI, VECTOR_IRQ);
    overflow_at(10, false);
    run(work_sled, 0, false);
    check_eq(irqs, 0);
    asm volatile("sti; nop; cli" : : : "memory");
    check_eq(irqs, 1);
    check_eq(apic_read(APIC_LVT_PMI), VECTOR_IRQ | APIC_MASKED);
    result("lvt: a fixed vector waits for EFLAGS.IF");

    reload_value = -1009;
    apic_write(APIC_LVT_PMI, VECTOR_RELOAD);
    set_counter(0, INSNS | SEL_USR | SEL_INT, reload_value);
    set_counter(1, INSNS | SEL_USR, 0);
    run(work_wait, 100, true);
    check_eq(irqs, 100);
    check_eq(counter(1), USER_RUN_INSNS + 4 + 3 * work_result);
    check_eq(counter(0), (counter(1) - 101 * 1009) & COUNTER_MASK);
    result("lvt: a handler that reloads and unmasks gets an exact period");
}

static void test_freeze(void)
{
    wrmsr(MSR_DEBUGCTL, DEBUGCTL_FRZ_CTR);
    overflow_at(10, false);
    set_counter(1, INSNS | SEL_OS, 0);
    wrmsr(MSR_FIXED_CTRL, FIXED_OS(0));
    run(work_sled, 0, false);
    check_eq(counter(0), 0);
    check_eq(counter(1), LEAD_IN(false) + 10);
    check_eq(rdmsr(MSR_FIXED), LEAD_IN(false) + 10);
    check_pmi(work_sled + 10, 1 | STATUS_CTR_FRZ);
    result("freeze: a PMI stops all counters");

    wrmsr(MSR_DEBUGCTL, DEBUGCTL_FRZ_CTR);
    set_counter(0, INSNS | SEL_OS, -1);
    run(work_empty, 0, false);
    check_eq(counter(0), KERNEL_RUN_INSNS - 1);
    check_eq(rdmsr(MSR_STATUS), 1);
    result("freeze: an overflow without a PMI does not");

    wrmsr(MSR_DEBUGCTL, DEBUGCTL_FRZ_CTR);
    set_counter(0, INSNS | SEL_OS | SEL_INT, -1);
    wrmsr(MSR_GLOBAL_CTRL, 1);
    check_eq(rdmsr(MSR_GLOBAL_CTRL), 1);
    check_eq(counter(0), 0);
    wrmsr(MSR_GLOBAL_CTRL, 0);
    wrmsr(MSR_STATUS_RESET, STATUS_CTR_FRZ);
    run(work_empty, 0, false);
    check_eq(counter(0), KERNEL_RUN_INSNS);
    result("freeze: leaves GLOBAL_CTRL alone, and ends with its status bit");
}

void test_overflow(void)
{
    test_status();
    test_no_skid(false);
    test_no_skid(true);
    test_pmi();
    test_lvt();
    test_freeze();
}
