/*
 * Intel PMU test: reset, INIT, and a load to migrate
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

/* RAM that neither the firmware nor the loader touches */
#define REBOOT_NOTE     ((uint64_t *)0x800000)
#define REBOOT_MAGIC    0x746f6f6265722121

#define X2APIC(reg)     (MSR_X2APIC + (reg) / 16)

/* For counter 2 */
#define PEBS_ENABLE_MSR (arch_pebs ? MSR_V6_CFG_C(2) : MSR_PEBS_ENABLE)
#define PEBS_ENABLE_BIT (arch_pebs ? CFG_ENABLE : BIT(2))

typedef struct MSROp {
    uint32_t msr;
    uint32_t write;
    uint64_t value;
} MSROp;

static MSROp *const ap_ops = (MSROp *)AP_OPS;
static unsigned nr_ap_ops;

static void check_reset_state(void)
{
    check_eq(rdmsr(MSR_GLOBAL_CTRL), BITS(0, nr_gp));
    check_eq(rdmsr(MSR_STATUS), 0);
    check_eq(rdmsr(MSR_FIXED_CTRL), 0);
    check_eq(rdmsr(MSR_DEBUGCTL), 0);
    check_eq(rdmsr(MSR_DS_AREA), 0);
    check_eq(rdmsr(MSR_XSS), 0);
    check_eq(rdmsr(PEBS_ENABLE_MSR), 0);
    if (arch_pebs) {
        check_eq(rdmsr(MSR_PEBS_BASE) | rdmsr(MSR_PEBS_INDEX), 0);
    }
    for (int i = 0; i < nr_gp; i++) {
        check_eq(rdmsr(MSR_EVTSEL + i) | counter(i), 0);
    }
    for (int i = 0; i < NR_FIXED; i++) {
        check_eq(rdmsr(MSR_FIXED + i), 0);
    }
    if (adaptive) {
        check_eq(rdmsr(MSR_PEBS_DATA_CFG), 0);
    }
    if (arch_lbr) {
        check_eq(rdmsr(MSR_ARCH_LBR_CTL), 0);
        check_eq(rdmsr(MSR_ARCH_LBR_DEPTH), NR_LBR);
    } else {
        check_eq(rdmsr(MSR_LBR_SELECT) | rdmsr(MSR_LBR_TOS), 0);
    }
    check_eq(lbr_entry(0).from, 0);
}

static void reboot_while_busy(void)
{
    xsave_enable();
    bts_prepare(PAGE_SIZE, 2 * PAGE_SIZE);
    pebs_prepare(PAGE_SIZE, 2 * PAGE_SIZE);
    for (int i = 0; i < nr_gp; i++) {
        pebs_counter(i, INSNS | SEL_RINGS, 1000, 1000);
    }
    if (arch_lbr) {
        wrmsr(MSR_ARCH_LBR_DEPTH, 8);
    }
    if (adaptive) {
        wrmsr(MSR_PEBS_DATA_CFG, DATA_CFG_GPRS);
    }
    wrmsr(MSR_FIXED_CTRL, FIXED_RINGS(0) | FIXED_RINGS(1) | FIXED_RINGS(2));
    wrmsr(MSR_STATUS_SET, all_counters);
    wrmsr(MSR_GLOBAL_CTRL, all_counters);
    wrmsr(MSR_DEBUGCTL, DEBUGCTL_STORE);
    wrmsr(LBR_ENABLE_MSR, lbr_prepare(LBR_OS, LBR_ALL_KINDS, false));
    outb(0xcf9, 6);
    for (;;) {
        asm volatile("hlt");
    }
}

/* This comes first: the program starts over in the middle of it. */
void test_reset(void)
{
    if (REBOOT_NOTE[0] != REBOOT_MAGIC) {
        check_reset_state();
        REBOOT_NOTE[0] = REBOOT_MAGIC;
        REBOOT_NOTE[1] = failing();
        reboot_while_busy();
    }
    check_reset_state();
    result("reset: stops and clears a busy PMU");
    check_eq(REBOOT_NOTE[1], false);
    result("reset: the state at power-on is the same");
}

/* Queue an access for the second CPU.  A read leaves its value there. */
static uint64_t *ap_op(uint32_t msr, bool write, uint64_t value)
{
    ap_ops[nr_ap_ops] = (MSROp) { msr, write, value };
    return &ap_ops[nr_ap_ops++].value;
}

void nap(void)
{
    start_timer(0, 1000000);
    asm volatile("sti; hlt; cli" : : : "memory");
}

/* Copy the real-mode code, with a jump to @entry where a SIPI starts it. */
void ap_load(const char *entry)
{
    char *code = (char *)AP_CODE;

    for (int i = 0; i < ap_end - ap_code; i++) {
        code[i] = ap_code[i];
    }
    *(uint16_t *)(code + 1) = entry - ap_start;
}

bool ap_start_at(const char *entry, unsigned ms)
{
    uint32_t *done = (uint32_t *)AP_DONE;

    ap_load(entry);
    *done = false;
    apic_write(APIC_ICR_HIGH, 1 << 24);
    apic_write(APIC_ICR, APIC_INIT);
    nap();
    /* A CPU that has started ignores further SIPIs. */
    for (int i = 0; i < ms && !*done; i++) {
        apic_write(APIC_ICR, APIC_SIPI | AP_CODE / PAGE_SIZE);
        nap();
    }
    return *done;
}

static bool ap_run(unsigned ms)
{
    ap_op(0, false, 0);
    nr_ap_ops = 0;
    return ap_start_at(ap_start, ms);
}

static void test_init_state(void)
{
    uint64_t *select, *idle, *ctrl, *status, *area, *debugctl, *pebs, *count[2];

    set_counter(1, 0, 42);
    select = ap_op(MSR_EVTSEL, false, 0);
    idle = ap_op(MSR_PMC + 1, false, 0);
    ap_op(MSR_PMC + 1, true, 1234);
    ap_op(MSR_DS_AREA, true, 0x5000);
    ap_op(PEBS_ENABLE_MSR, true, PEBS_ENABLE_BIT);
    ap_op(MSR_STATUS_SET, true, BIT(3));
    ap_op(MSR_DEBUGCTL, true,
          DEBUGCTL_STORE | DEBUGCTL_OFF_OS | DEBUGCTL_OFF_USR);
    ap_op(MSR_GLOBAL_CTRL, true, 3);
    ap_op(MSR_EVTSEL, true, INSNS | SEL_OS);
    count[0] = ap_op(MSR_PMC, false, 0);
    check(ap_run(5000));
    check_eq(*select | *idle, 0);
    check_eq(*count[0], AP_OP_INSNS);
    check_eq(counter(1), 42);
    check_eq(rdmsr(MSR_EVTSEL), 0);
    result("init: the second CPU has its own PMU, and counts in real mode");

    select = ap_op(MSR_EVTSEL, false, 0);
    idle = ap_op(MSR_PMC + 1, false, 0);
    ctrl = ap_op(MSR_GLOBAL_CTRL, false, 0);
    status = ap_op(MSR_STATUS, false, 0);
    area = ap_op(MSR_DS_AREA, false, 0);
    debugctl = ap_op(MSR_DEBUGCTL, false, 0);
    pebs = ap_op(PEBS_ENABLE_MSR, false, 0);
    count[0] = ap_op(MSR_PMC, false, 0);
    count[1] = ap_op(MSR_PMC, false, 0);
    check(ap_run(5000));
    check_eq(*select, INSNS | SEL_OS);
    check_eq(*idle, 1234);
    check_eq(*ctrl, 3);
    check_eq(*status, BIT(3));
    check_eq(*area, 0x5000);
    check_eq(*count[1] - *count[0], AP_OP_INSNS + 1);
    result("init: the counters keep their state, and go on counting");

    check_eq(*debugctl & DEBUGCTL_STORE, 0);
    check_eq(*pebs, 0);
    result("init: BTS and PEBS stop");
}

static void test_other_kind(void)
{
    uint64_t *caps = ap_op(MSR_CAPABILITIES, false, 0);

    check(ap_run(5000));
    check_eq(*caps ^ rdmsr(MSR_CAPABILITIES), BIT(15));
    result("hybrid: only one of the two CPUs has metrics");
}

/* The counter overflows at the WRMSR by which the CPU sends itself INIT. */
static void test_init_overflow(void)
{
    uint32_t *nmi_vector = (uint32_t *)(4UL * VECTOR_NMI);
    uint32_t *nmis = (uint32_t *)AP_NMIS;

    *nmis = 0;
    *nmi_vector = AP_CODE + (ap_nmi - ap_code);
    ap_op(MSR_APIC_BASE, true, APIC_BASE | BIT(11) | BIT(10));
    ap_op(X2APIC(APIC_SVR), true, APIC_SVR_ON);
    ap_op(X2APIC(APIC_LVT_PMI), true, APIC_NMI);
    ap_op(MSR_EVTSEL, true, INSNS | SEL_OS | SEL_INT);
    ap_op(MSR_PMC, true, -(1 + AP_OP_INSNS));
    ap_op(X2APIC(APIC_ICR), true, BIT(32) | APIC_INIT);
    /* The list does not get to its end: each SIPI starts it over. */
    ap_run(50);
    check(ap_run(5000));
    check_eq(*nmis, 0);
    result("init: an overflow just before it sends no PMI after it");
}

void test_init(void)
{
    uint16_t cpus;

    fw_cfg_read(FW_CFG_NB_CPUS, &cpus, sizeof(cpus));
    if (cpus < 2) {
        result("init # SKIP needs two CPUs");
        return;
    }
    if (HYBRID) {
        test_other_kind();
    }
    test_init_state();
    test_init_overflow();
}

/*
 * Set the PMU up once, and then check it until it is wrong.  The counts add up
 * over the rounds, so an event that a migration loses makes a later one fail.
 */
void test_endless(void)
{
    const uint64_t loops = 200000, period = 10007;
    const uint64_t round_insns = 2 * loops + USER_RUN_INSNS;
    uint64_t start = rdtsc(), records = 0;
    uint32_t *line = (uint32_t *)AP_LINE, r[4];
    bool mwait;

    /* With deep-cstates=on, the second CPU migrates while it is in MWAIT. */
    cpuid(5, r);
    mwait = r[3];
    if (mwait) {
        *line = 0;
        check(ap_start_at(ap_mwait, 5000));
    }

    pebs_prepare(3 * PAGE_SIZE, 4 * PAGE_SIZE);
    pebs_counter(0, INSNS | SEL_USR, period, period);
    set_counter(1, BRANCHES | SEL_USR, 0);
    set_counter(2, LOADS | SEL_USR, 0);
    set_counter(nr_gp - 1, CYCLES | SEL_USR | SEL_CMASK(1) | SEL_EDGE, 0);
    wrmsr(MSR_FIXED_CTRL, FIXED_USR(0) | FIXED_USR(2) |
                          (metrics_bit ? FIXED_USR(3) : 0));
    wrmsr(MSR_STATUS_SET, BIT(2));
    wrmsr(LBR_ENABLE_MSR, lbr_prepare(LBR_USR, LBR_ALL_KINDS, false));

    for (uint64_t round = 1; !failing(); round++) {
        uint64_t insns = round * round_insns;

        pebs_rewind();
        run_msr(work_loop, loops, true, MSR_GLOBAL_CTRL,
                all_counters | metrics_bit);

        check_eq(rdmsr(MSR_FIXED), insns);
        if (metrics_bit) {
            check_eq(rdmsr(MSR_FIXED + 3), insns * model->slots);
            check_in(METRIC(rdmsr(MSR_METRICS), 2), 102, 106);
        }
        check_in(rdmsr(MSR_FIXED + 2), 1, rdtsc() - start);
        check_eq(counter(0), (insns % period - period) & COUNTER_MASK);
        check_eq(counter(1), round * (loops + USER_RUN_BRANCHES));
        check_eq(counter(nr_gp - 1), round);
        check_eq(counter(2), round);
        check_eq(rdmsr(MSR_STATUS), BIT(2));

        check_eq(pebs_used(), (insns / period - records) * PEBS_SIZE);
        for (int i = 0; records < insns / period; i++) {
            /* Instruction 1 of a round is the CALL, and 2 the first DEC. */
            uint64_t n = ++records * period - (insns - round_insns);

            if (n > 1 && n <= 2 * loops + 1) {
                check_eq(pebs_ip(i), ADDR(n & 1 ? loop_branch : work_loop));
            }
        }

        check_eq(lbr_entry(0).from, ADDR(loop_branch + 2));
        for (int age = 1; age < NR_LBR; age++) {
            check_eq(lbr_entry(age).from, ADDR(loop_branch));
            check_eq(lbr_entry(age).info & 0xffff, 2);
        }
        for (*line += mwait; mwait && (*line & 1);) {
            asm volatile("pause" : : : "memory");
        }
        if (!failing()) {
            ml_printf("# round %lu is right\n", round);
        }
    }
    result("endless: counters, LBR and PEBS stay exact");
}
