/*
 * Intel PMU test: late PMIs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define MAX_SKID    7
#define PLACE       20

static uint64_t sled_skid(void)
{
    check_eq(irqs, 1);
    return irq_ip - ADDR(work_sled + PLACE);
}

static void test_range(bool early)
{
    uint64_t seen = 0, series = 0;

    for (int i = 0; i < 100; i++) {
        uint64_t skid;

        wrmsr(MSR_DEBUGCTL, DEBUGCTL_FRZ_CTR);
        set_counter(0, INSNS | SEL_USR | SEL_INT, -(LEAD_IN(true) + PLACE));
        run(work_sled, 0, true);
        skid = sled_skid();
        check_eq(counter(0), early ? 0 : skid);
        seen |= BIT(skid % 64);
        series = series << 3 | skid;
        pmu_clear();
    }
    check_eq(seen, BITS(0, MAX_SKID + 1));
    ml_printf("# series 0x%lx\n", series);
    result("skid: takes each value, and the freeze comes %s",
           early ? "before it" : "after it");
}

static void test_pebs_skid(void)
{
    uint64_t most = 0;

    for (int i = 0; i < 30; i++) {
        uint64_t records;

        pebs_prepare(PAGE_SIZE, PEBS_SIZE);
        wrmsr(MSR_DEBUGCTL, DEBUGCTL_FRZ_CTR);
        pebs_counter(0, INSNS | SEL_USR, LEAD_IN(true) + PLACE, 3);
        run(work_sled, 0, true);
        records = (ds.pebs.index - ds.pebs.base) / PEBS_SIZE;
        check_eq(pebs_ip(0), ADDR(work_sled + PLACE - 1));
        check_eq(records, 1 + sled_skid() / 3);
        most = records > most ? records : most;
        pmu_clear();
    }
    check_eq(most, 1 + MAX_SKID / 3);
    result("skid: PEBS records are exact, and go on until the PMI");
}

/* This needs pmu-skid=7.  The option "early" says that it freezes early. */
void test_skid(void)
{
    bool early = option("early", 0);

    test_range(early);
    if (!early) {
        test_pebs_skid();
    }

    for (int i = 0; i < 30; i++) {
        set_counter(0, INSNS | SEL_OS | SEL_INT, -KERNEL_RUN_INSNS);
        run(work_empty, 0, false);
        check_eq(rdmsr(MSR_STATUS), 1);
        check_eq(irqs, 1);
        pmu_clear();
    }
    result("skid: the PMI comes after the counters have stopped");

    for (int i = 0; i < 30; i++) {
        set_counter(0, INSNS | SEL_OS | SEL_INT, -(LEAD_IN(false) + 2));
        start_timer(0, 2000000000);
        run(work_hlt, 0, false);
        check_eq(irq_ip, ADDR(work_hlt + 2));
        check(apic_read(APIC_TIMER_LEFT));
        pmu_clear();
    }
    result("skid: ends at HLT");
}
