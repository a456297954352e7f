/*
 * Intel PMU test: version 6, and architectural PEBS
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define HEADER          (BIT(63) | BIT(30))     /* basic group, 64-bit mode */
#define NEVER           (8 * PAGE_SIZE)

#define RECORDS         ((const uint64_t *)ds.pebs.base)

static void test_version_6(void)
{
    uint32_t r[4];

    cpuid_count(7, 1, r);
    check(r[0] & BIT(8));
    cpuid(0x23, r);
    check_eq(r[0], 0x33);
    cpuid_count(0x23, 1, r);
    check_eq(r[0] | (uint64_t)r[1] << 32, all_counters);
    cpuid_count(0x23, 4, r);
    check_eq((uint64_t)r[1] << 32, CFG_GROUPS);
    cpuid_count(0x23, 5, r);
    check_eq(r[0] | (uint64_t)r[2] << 32, all_counters);
    result("version 6: CPUID");

    wrmsr(MSR_V6_COUNTER(7), 0x123480000000);
    wrmsr(MSR_V6_CFG_A(7), INSNS);
    wrmsr(MSR_V6_COUNTER(38), 42);
    check_eq(counter(7), 0x123480000000);
    check_eq(rdmsr(MSR_EVTSEL + 7), INSNS);
    check_eq(rdmsr(MSR_FIXED + 6), 42);
    result("version 6: the aliases of counters and event selects");
}

/* Counter 0 samples the 10th instruction of the sled, and every @period on. */
static void sample_sled(uint64_t period)
{
    pebs_counter(0, INSNS | SEL_USR, LEAD_IN(true) + 10, period);
    run(work_sled, 0, true);
}

static void test_buffer(void)
{
    pebs_prepare(PAGE_SIZE, NEVER);
    sample_sled(100);
    check_eq(pebs_used(), 6 * PEBS_SIZE);
    for (int i = 0; i < 6; i++) {
        check_eq(RECORDS[8 * i], HEADER | PEBS_SIZE);
        check_eq(pebs_ip(i), ADDR(work_sled + 9 + 100 * i));
        check_eq(RECORDS[8 * i + 3], 1);
    }
    check_eq(rdmsr(MSR_STATUS) | irqs, 0);
    result("arch pebs: records and reloads without a PMI");

    pebs_prepare(PAGE_SIZE, 3 * PEBS_SIZE);
    sample_sled(100);
    check_eq(irq_ip, ADDR(work_sled + 210));
    check_eq(rdmsr(MSR_STATUS), STATUS_ARCH_BUFFER);
    result("arch pebs: a PMI at the threshold");

    pebs_prepare(PAGE_SIZE, NEVER);
    wrmsr(MSR_PEBS_INDEX, 0);
    sample_sled(1);
    check_eq(rdmsr(MSR_PEBS_INDEX), PAGE_SIZE | INDEX_FULL);
    check_eq(RECORDS[PAGE_SIZE / 8], RECORDS[PAGE_SIZE / 8 + 1]);
    check_eq(rdmsr(MSR_STATUS), 1);
    check_eq(irqs, 0);
    result("arch pebs: a full buffer takes no more; the threshold can be off");

    pebs_prepare(PAGE_SIZE, NEVER);
    wrmsr(MSR_FIXED, -(LEAD_IN(true) + 10UL) & COUNTER_MASK);
    wrmsr(MSR_FIXED_CTRL, FIXED_USR(0));
    wrmsr(MSR_V6_CFG_C(32), CFG_ENABLE);
    sample_sled(1000);
    check_eq(pebs_used(), 2 * PEBS_SIZE);
    check_eq(RECORDS[3], 1);
    check_eq(RECORDS[8 + 3], GLOBAL_FIXED(0));
    check_eq(rdmsr(MSR_FIXED), SLED_LENGTH - 10 + 2);
    result("arch pebs: a record for each counter, and a reload with zero");
}

static void check_groups(uint64_t groups)
{
    static const uint64_t xmm[2] = { 0x1111, 0x2222 };
    unsigned lbrs = groups >> 40 & 3;
    const uint64_t *p;

    pmu_clear();
    run_msr(work_loop, 50, true, MSR_ARCH_LBR_CTL,
            lbr_prepare(LBR_USR, LBR_ALL_KINDS, false));
    pebs_prepare(PAGE_SIZE, NEVER);
    pebs_counter(0, INSNS | SEL_USR, LEAD_IN(true) + REGS_INSNS, 1000);
    wrmsr(MSR_V6_CFG_C(0), CFG_ENABLE | groups);
    asm volatile("movdqu %0, %%xmm15" : : "m"(xmm));
    run(work_regs, 0, true);

    check_eq(pebs_ip(0), ADDR(regs_insn));
    p = RECORDS + 8 + (groups & CFG_MEMORY ? 8 : 0);
    if (groups & CFG_GPRS) {
        check_gprs(p);
        p += 20;
    }
    if (groups & CFG_XMMS) {
        check_eq(p[2 + 31], xmm[1]);
        p += 2 + 32;
    }
    if (lbrs) {
        check_eq(p[2], NR_LBR);
        p += 6;
        for (int age = 0; age < 4 << lbrs; age++, p += 3) {
            check_eq(p[0], lbr_entry(age).from);
            check_eq(p[2], lbr_entry(age).info);
        }
    }
    check_eq(pebs_used(), (p - RECORDS) * 8);
    check_eq(RECORDS[0], HEADER | groups | pebs_used());
}

void test_arch_pebs(void)
{
    test_version_6();
    test_buffer();
    for (int i = 0; i < 32; i++) {
        check_groups(CFG_LBRS(i & 3) | (i & 4 ? CFG_XMMS : 0) |
                     (i & 8 ? CFG_GPRS : 0) | (i & 16 ? CFG_MEMORY : 0));
    }
    result("arch pebs: records with each set of groups");
}
