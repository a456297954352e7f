/*
 * Intel PMU test: MWAIT and suspend, which lose the branch records
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define HINT_C1E        0x01
#define HINT_C6         0x20
#define HINT_C0         0xf0
#define BREAK_ON_IRQ    1

#define PM1_ENABLE      0x602
#define PM1_CONTROL     0x604
#define PM1_RTC         BIT(10)
#define PM1_SLEEP_S3    (BIT(13) | BIT(10))

#define SUSPEND_NOTE    ((uint64_t *)0x800100)
#define SUSPEND_MAGIC   0x646e6570737573

static uint32_t *const line = (uint32_t *)AP_LINE;

static void monitor(void *address)
{
    asm volatile("monitor" : : "a"(address), "c"(0), "d"(0) : "memory");
}

static void mwait(uint32_t hint, uint32_t extensions)
{
    asm volatile("mwait" : : "a"(hint), "c"(extensions) : "memory");
}

static void fill_lbr(void)
{
    run_msr(work_loop, 40, true, LBR_ENABLE_MSR,
            lbr_prepare(LBR_USR, LBR_ALL_KINDS, false));
    wrmsr(MSR_LER_FROM, 0x1234);
}

static void check_records(bool kept)
{
    for (int age = 0; age < NR_LBR; age++) {
        Branch entry = lbr_entry(age);

        check_eq(!!(entry.from | entry.to | entry.info), kept);
    }
    check_eq(rdmsr(MSR_LER_FROM), kept ? 0x1234 : 0);
    if (!arch_lbr) {
        check_eq(rdmsr(MSR_LBR_TOS) != 0, kept);
    }
}

static void test_hint(uint32_t hint, bool kept)
{
    uint64_t enable;

    fill_lbr();
    enable = lbr_prepare(LBR_USR, LBR_ALL_KINDS, false);
    wrmsr(LBR_ENABLE_MSR, enable);
    set_counter(0, 0, 42);
    start_timer(0, 2000000);
    monitor(line);
    mwait(hint, BREAK_ON_IRQ);
    check_eq(apic_read(APIC_TIMER_LEFT), 0);
    check_eq(irqs, 0);
    check_records(kept);
    check_eq(rdmsr(LBR_ENABLE_MSR), enable);
    check_eq(counter(0), 42);
    result("mwait: hint 0x%x waits for a masked interrupt, and %s the LBR",
           hint, kept ? "keeps" : "clears");
}

/* A lost wake-up on either side leaves this waiting for the timer. */
static void test_stores(void)
{
    *line = 0;
    check(ap_start_at(ap_mwait, 5000));
    start_timer(0, 4000000000);
    for (int i = 0; i < 500 && apic_read(APIC_TIMER_LEFT); i++) {
        ++*line;
        for (monitor(line); *line & 1; monitor(line)) {
            mwait(HINT_C6, BREAK_ON_IRQ);
            if (!apic_read(APIC_TIMER_LEFT)) {
                break;
            }
        }
    }
    check_eq(*line, 1000);
    result("mwait: two CPUs wake each other with stores");
}

/* This needs deep-cstates=on. */
void test_sleep(void)
{
    uint32_t r[4];

    cpuid(1, r);
    check(r[2] & BIT(3));
    cpuid(5, r);
    check_eq(r[1], 64);
    check_eq(r[2], 3);
    check_eq(r[3], 0x1020);
    if (arch_lbr) {
        cpuid(0x1c, r);
        check(r[0] & BIT(30));
    }
    result("mwait: CPUID");

    test_hint(HINT_C0, true);
    test_hint(HINT_C1E, true);
    test_hint(HINT_C6, false);

    fill_lbr();
    mwait(HINT_C6, 0);
    monitor(line);
    line[15] = 0;
    mwait(HINT_C6, 0);
    check_records(true);
    result("mwait: does not wait without MONITOR, or after a store");

    start_timer(0, 2000000);
    monitor(line);
    line[16] = 0;
    asm volatile("sti; mwait; cli" : : "a"(HINT_C6), "c"(0) : "memory");
    check_eq(irqs, 1);
    result("mwait: a store to the next line does not end it");

    test_stores();
}

/* The firmware's waking vector, in the FACS */
static uint32_t *waking_vector(void)
{
    for (uint32_t *p = (uint32_t *)0x1000000; ADDR(p) < 0x2000000; p += 16) {
        if (p[0] == 0x53434146 && p[1] == 64) {
            return &p[3];
        }
    }
    return 0;
}

static void write_cmos(uint8_t reg, uint8_t value)
{
    outb(0x70, reg);
    outb(0x71, value);
}

/* The program starts over in the middle of this.  It needs 32 MiB of RAM. */
void test_suspend(void)
{
    uint32_t *note = (uint32_t *)RESUME_NOTE;

    if (*SUSPEND_NOTE != SUSPEND_MAGIC && check(waking_vector())) {
        *SUSPEND_NOTE = SUSPEND_MAGIC;
        *note = 0;
        ap_load(ap_resume);
        *waking_vector() = AP_CODE;
        fill_lbr();
        set_counter(0, 0, 42);

        /* An alarm in each second */
        for (int reg = 1; reg <= 5; reg += 2) {
            write_cmos(reg, 0xff);
        }
        write_cmos(0xb, 0x22);
        outw(PM1_ENABLE, PM1_RTC);
        outw(PM1_CONTROL, PM1_SLEEP_S3);
        for (;;) {
            asm volatile("hlt");
        }
    }
    check_eq(*note, UINT32_MAX);
    result("suspend: the records and the counters are lost");
}
