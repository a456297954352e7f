/*
 * Intel PMU test: enumeration, register access and faults
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define CPUID_1_ECX_PMU     (BIT(2) | BIT(4) | BIT(15)) /* DTES64 DS-CPL PDCM */
#define CPUID_1_EDX_DS      BIT(21)
#define CPUID_7_EDX_HYBRID  BIT(15)
#define CPUID_7_EDX_LBR     BIT(19)

static void test_cpuid(void)
{
    static const uint64_t events[] = {
        CYCLES, INSNS, REF_CYCLES, EVENT(0x2e, 0x4f), EVENT(0x2e, 0x41),
        BRANCHES, EVENT(0xc5, 0), SLOTS,
    };
    uint64_t caps = rdmsr(MSR_CAPABILITIES);
    bool v5 = model->version >= 5;
    unsigned gp = HYBRID ? 6 : nr_gp, fixed = HYBRID ? 0x7 : model->fixed;
    uint32_t r[4];

    cpuid(1, r);
    check_eq(r[2] & CPUID_1_ECX_PMU, CPUID_1_ECX_PMU);
    check(r[3] & CPUID_1_EDX_DS);
    check_eq(rdmsr(MSR_MISC_ENABLE) & (BIT(7) | BIT(11) | BIT(12)),
             BIT(7) | (arch_pebs ? BIT(12) : 0));
    result("cpuid: debug store, BTS and PEBS are available");

    cpuid(0xa, r);
    check_eq(r[0], model->version | gp << 8 | 48 << 16 | (7 + v5) << 24);
    check_eq(r[2], v5 ? fixed : 0);
    check_eq(r[3], __builtin_ctz(~fixed) | 48 << 5 | (v5 ? BIT(15) : 0));
    result("cpuid: version, number and width of the counters");

    for (int i = 0; i < r[0] >> 24; i++) {
        set_counter(0, events[i] | SEL_RINGS, 0);
        run(work_loop, 1000, false);
        /* Only one kind of core has slots. */
        check_eq(counter(0) == 0 || (HYBRID && events[i] == SLOTS),
                 (r[1] >> i) & 1);
    }
    result("cpuid: exactly the events that count are marked present");

    cpuid(7, r);
    check_eq(!!(r[3] & CPUID_7_EDX_HYBRID), HYBRID);
    result("cpuid: hybrid or not");

    check_eq(r[3] & CPUID_7_EDX_LBR, arch_lbr ? CPUID_7_EDX_LBR : 0);
    if (arch_lbr) {
        cpuid(0, r);
        check(r[0] >= 0x1c);
        cpuid(0x1c, r);
        check_eq(r[0], 0xb);
        check_eq(r[1], 7);
        check_eq(r[2], 7 | (model->logging ? BITS(16, 4) : 0));
    }
    result("cpuid: kind of LBR");

    check_eq(caps & 0x3f, arch_lbr ? 0x3f : 5);
    check_eq((caps >> 8) & 0xf, model->pebs_format);
    check_eq(caps & (BITS(6, 2) | BITS(13, 2)),
             BITS(6, 2) | BIT(13) | (adaptive ? BIT(14) : 0));
    check_eq(caps & BIT(15), metrics_bit ? BIT(15) : 0);
    result("msr: capabilities");
}

static void check_absent(uint32_t msr)
{
    uint64_t value;

    if (!check_eq(try_rdmsr(msr, &value), VECTOR_GP) ||
        !check_eq(try_wrmsr(msr, 0), VECTOR_GP)) {
        ml_printf("# MSR 0x%x\n", msr);
    }
}

static void test_absent(void)
{
    check_absent(MSR_PMC + nr_gp);
    check_absent(MSR_FULL_PMC + nr_gp);
    check_absent(MSR_EVTSEL + nr_gp);
    for (int i = 0; i < MAX_FIXED; i++) {
        if (!has_fixed(i)) {
            check_absent(MSR_FIXED + i);
        }
    }
    if (!metrics_bit) {
        check_absent(MSR_METRICS);
    }
    result("msr: counters past the last raise GP");

    if (arch_lbr) {
        check_absent(MSR_LBR_SELECT);
        check_absent(MSR_LBR_TOS);
    } else {
        check_absent(MSR_ARCH_LBR_CTL);
        check_absent(MSR_ARCH_LBR_DEPTH);
        check_absent(MSR_LER_INFO);
    }
    if (arch_pebs) {
        check_absent(MSR_PEBS_ENABLE);
    } else {
        check_absent(MSR_PEBS_BASE);
        check_absent(MSR_PEBS_INDEX);
        check_absent(MSR_V6_COUNTER(0));
        check_absent(MSR_V6_CFG_C(0));
    }
    check_absent(MSR_V6_COUNTER(nr_gp));
    check_absent(MSR_V6_CFG_A(32));
    check_absent(MSR_V6_CFG_B(0));
    check_absent(MSR_V6_CFG_C(35));
    if (!adaptive) {
        check_absent(MSR_PEBS_DATA_CFG);
    }
    for (int i = 0; i < NR_LBR; i++) {
        check_absent((arch_lbr ? MSR_LBR_FROM : MSR_ARCH_LBR_FROM) + i);
        check_absent((arch_lbr ? MSR_LBR_TO : MSR_ARCH_LBR_TO) + i);
        check_absent((arch_lbr ? MSR_LBR_INFO : MSR_ARCH_LBR_INFO) + i);
    }
    result("msr: registers of the other model raise GP");

    check_eq(try_wrmsr(MSR_STATUS, 0), VECTOR_GP);
    check_eq(try_wrmsr(MSR_INUSE, 0), VECTOR_GP);
    check_eq(try_wrmsr(MSR_CAPABILITIES, rdmsr(MSR_CAPABILITIES)), VECTOR_GP);
    result("msr: writes to read-only registers raise GP");
}

static void test_foreign(void)
{
    static const struct {
        uint32_t first, count;
    } foreign[] = {
        { 0x11, 3 }, { 0x40, 8 }, { 0x60, 8 }, { 0x1a6, 2 }, { 0x1d7, 2 },
        { 0x1da, 3 }, { 0x300, 9 }, { 0x360, 18 }, { 0x394, 3 }, { 0x3a0, 66 },
        { 0x3f7, 1 }, { 0x570, 3 }, { 0x700, 8 }, { 0xe00, 3 }, { 0x2ff0, 1 },
        { MSR_LBR_INFO + NR_LBR, 32 }, { MSR_ARCH_LBR_INFO + NR_LBR, 32 },
        { MSR_ARCH_LBR_FROM + NR_LBR, 32 }, { MSR_ARCH_LBR_TO + NR_LBR, 32 },
        { 0xc0010000, 8 }, { 0xc0010200, 12 },
    };
    /* Speculation control, package C-states, HWP and the microcode */
    static const uint32_t neighbours[] = { 0x48, 0x3f8, 0x770, 0x79 };
    uint64_t value;

    for (int i = 0; i < ARRAY_SIZE(foreign); i++) {
        for (int j = 0; j < foreign[i].count; j++) {
            check_absent(foreign[i].first + j);
        }
    }
    result("msr: registers of older, uncore and AMD PMUs raise GP");

    for (int i = 0; i < ARRAY_SIZE(neighbours); i++) {
        check_eq(try_rdmsr(neighbours[i], &value), 0);
    }
    result("msr: their neighbours do not");
}

/* Each bit is @valid or faults.  A valid one reads back if it is @kept. */
static void test_bits(const char *name, uint32_t msr, uint64_t valid,
                      uint64_t kept)
{
    uint64_t accepted = 0, read = 0;

    for (int i = 0; i < 64; i++) {
        int fault = try_wrmsr(msr, BIT(i));

        check(!fault || fault == VECTOR_GP);
        accepted |= fault ? 0 : BIT(i);
        read |= rdmsr(msr);
        wrmsr(msr, 0);
    }
    check_eq(accepted, valid);
    check_eq(read, valid & kept);
    result("msr: valid and reserved bits of %s", name);
}

static void test_reserved(void)
{
    uint64_t status = all_counters | STATUS_LBR_FRZ | STATUS_CTR_FRZ |
                      STATUS_UNCORE | STATUS_BUFFER | metrics_bit |
                      (arch_pebs ? STATUS_ARCH_BUFFER : 0);
    uint64_t select = BITS(0, 32) | (adaptive ? SEL_ADAPTIVE : 0);
    uint64_t fixed_ctrl = 0;

    for (int i = 0; i < MAX_FIXED; i++) {
        if (has_fixed(i)) {
            fixed_ctrl |= BITS(4 * i, 4) | (adaptive ? FIXED_ADAPTIVE(i) : 0);
        }
    }
    test_bits("PERFEVTSEL3", MSR_EVTSEL + 3,
              select | (model->logging ? SEL_LBR_LOG : 0), -1);
    test_bits("the last PERFEVTSEL", MSR_EVTSEL + nr_gp - 1, select, -1);
    test_bits("A_PMC", MSR_FULL_PMC + nr_gp - 1, COUNTER_MASK, -1);
    test_bits("FIXED_CTR", MSR_FIXED + NR_FIXED - 1, COUNTER_MASK, -1);
    test_bits("FIXED_CTR_CTRL", MSR_FIXED_CTRL, fixed_ctrl, -1);
    test_bits("GLOBAL_CTRL", MSR_GLOBAL_CTRL, all_counters | metrics_bit, -1);
    test_bits("GLOBAL_STATUS_SET", MSR_STATUS_SET, status, 0);
    test_bits("GLOBAL_STATUS_RESET", MSR_STATUS_RESET,
              status | STATUS_COND_CHGD, 0);
    /* Next to an architectural LBR, the old enable bit reads as zero. */
    test_bits("DEBUGCTL", MSR_DEBUGCTL, BITS(0, 2) | BITS(6, 7),
              arch_lbr ? ~DEBUGCTL_LBR : -1);
    if (arch_pebs) {
        test_bits("CFG_C", MSR_V6_CFG_C(38),
                  BITS(0, 32) | CFG_GROUPS | CFG_ENABLE, -1);
        test_bits("PEBS_BASE", MSR_PEBS_BASE, BITS(0, 4) | BITS(12, 28), -1);
        test_bits("PEBS_INDEX", MSR_PEBS_INDEX,
                  INDEX_OFFSET | INDEX_FULL | INDEX_THRESHOLD(INDEX_OFFSET),
                  -1);
    } else {
        test_bits("PEBS_ENABLE", MSR_PEBS_ENABLE,
                  adaptive ? all_counters : BITS(0, 4) | BITS(32, 4), -1);
    }
    if (adaptive) {
        test_bits("PEBS_DATA_CFG", MSR_PEBS_DATA_CFG,
                  BITS(0, 4) | BITS(24, 8), -1);
    }
    if (arch_lbr) {
        test_bits("LBR_CTL", MSR_ARCH_LBR_CTL, BITS(0, 4) | BITS(16, 7), -1);
    } else {
        test_bits("LBR_SELECT", MSR_LBR_SELECT, BITS(0, 10), -1);
        test_bits("LASTBRANCH_TOS", MSR_LBR_TOS, NR_LBR - 1, -1);
    }

    check_eq(try_wrmsr(MSR_DS_AREA, -BIT(47)), 0);
    check_eq(try_wrmsr(MSR_DS_AREA, BIT(62)), VECTOR_GP);
    check_eq(rdmsr(MSR_DS_AREA), -BIT(47));
    result("msr: DS_AREA must be canonical");
}

static void test_writes(void)
{
    for (int i = 0; i < nr_gp; i++) {
        wrmsr(MSR_PMC + i, 0x80000000 + i);
        check_eq(counter(i), 0xffff80000000 + i);
        wrmsr(MSR_PMC + i, 0xdeadbeef7fffff00 + i);
        check_eq(rdmsr(MSR_FULL_PMC + i), 0x7fffff00 + i);
    }
    result("msr: a write to PMC extends the sign of bit 31");

    for (int i = 0; i < nr_gp; i++) {
        wrmsr(MSR_FULL_PMC + i, 0x123480000000 + i);
    }
    for (int i = 0; i < nr_gp; i++) {
        check_eq(counter(i), 0x123480000000 + i);
    }
    result("msr: a write to A_PMC has the full width");

    check_eq(rdmsr(MSR_INUSE), 0);
    wrmsr(MSR_EVTSEL + 1, 0xc0);
    wrmsr(MSR_EVTSEL + 2, SEL_EN | SEL_RINGS);
    wrmsr(MSR_FIXED_CTRL, FIXED_USR(2));
    check_eq(rdmsr(MSR_INUSE), BIT(1) | GLOBAL_FIXED(2));
    wrmsr(MSR_FIXED_CTRL, FIXED_PMI(0));
    check_eq(rdmsr(MSR_INUSE), BIT(1) | BIT(63));
    result("msr: GLOBAL_INUSE");
}

static void test_rdpmc(void)
{
    const uint32_t bad[] = {
        nr_gp, 0x100, 0x10000, RDPMC_FIXED + __builtin_ctz(~model->fixed),
        RDPMC_FIXED + 0x100, RDPMC_METRICS + !!metrics_bit, BIT(31),
        BIT(31) | RDPMC_FIXED, -1,
    };
    uint64_t value;

    for (int i = 0; i < nr_gp; i++) {
        set_counter(i, 0, 0x876543210000 + i);
        check_eq(try_rdpmc(i, false, &value), 0);
        check_eq(value, 0x876543210000 + i);
    }
    for (int i = 0; i < NR_FIXED; i++) {
        wrmsr(MSR_FIXED + i, 0xfedcba980000 + i);
        check_eq(try_rdpmc(BIT(32) | RDPMC_FIXED | i, false, &value), 0);
        check_eq(value, 0xfedcba980000 + i);
    }
    result("rdpmc: reads each counter, and ignores the top of RCX");

    for (int i = 0; i < ARRAY_SIZE(bad); i++) {
        check_eq(try_rdpmc(bad[i], false, &value), VECTOR_GP);
    }
    result("rdpmc: a bad index raises GP");

    check_eq(try_rdpmc(0, true, &value), VECTOR_GP);
    result("rdpmc: raises GP in ring 3 without CR4.PCE");

    change_cr4(CR4_PCE, true);
    check_eq(try_rdpmc(nr_gp, true, &value), VECTOR_GP);
    for (int user = 0; user < 2; user++) {
        set_counter(1, INSNS | SEL_RING(user), 100);
        run(work_rdpmc, 1, user);
        check_eq(work_result, 100 + LEAD_IN(user) + 1);
    }
    change_cr4(CR4_PCE, false);
    result("rdpmc: reads a running counter in both rings with CR4.PCE");
}

void test_registers(void)
{
    test_cpuid();
    test_absent();
    test_foreign();
    test_reserved();
    test_writes();
    test_rdpmc();
}

/* With pmu=off, TCG ignores the registers like any that it does not know. */
void test_off(void)
{
    static const uint32_t msrs[] = {
        MSR_PMC, MSR_PMC + 8, MSR_FULL_PMC, MSR_EVTSEL, MSR_FIXED,
        MSR_FIXED_CTRL, MSR_GLOBAL_CTRL, MSR_STATUS, MSR_STATUS_SET,
        MSR_CAPABILITIES, MSR_DEBUGCTL, MSR_DS_AREA, MSR_PEBS_ENABLE,
        MSR_LBR_SELECT, MSR_LBR_FROM, MSR_ARCH_LBR_CTL, MSR_ARCH_LBR_DEPTH,
        0x40, 0x360,
    };
    uint64_t value;
    uint32_t r[4];

    cpuid(1, r);
    check_eq(r[2] & CPUID_1_ECX_PMU, 0);
    check_eq(r[3] & CPUID_1_EDX_DS, 0);
    cpuid(7, r);
    check_eq(r[3] & CPUID_7_EDX_LBR, 0);
    cpuid(0xa, r);
    check_eq(r[0] | r[1] | r[2] | r[3], 0);
    check_eq(rdmsr(MSR_MISC_ENABLE) & BIT(7), 0);
    result("off: nothing is enumerated");

    for (int i = 0; i < ARRAY_SIZE(msrs); i++) {
        check_eq(try_wrmsr(msrs[i], -1), 0);
        check_eq(try_rdmsr(msrs[i], &value), 0);
        check_eq(value, 0);
    }
    result("off: the registers read as zero and ignore writes");

    check_eq(try_rdpmc(0, false, &value), VECTOR_UD);
    check_eq(try_rdpmc(0, true, &value), VECTOR_GP);
    result("off: RDPMC raises UD, or GP without the privilege");
}
