/*
 * Intel PMU test: the debug store, with BTS and PEBS
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define BUFFER_SIZE     (4 * PAGE_SIZE)
#define NEVER           (BUFFER_SIZE + 1)
#define BTS_SIZE        sizeof(Branch)
#define POISON          0x5a5a5a5a5a5a5a5a

#define ARITH_FLAGS     0x8d5
#define REGS_FLAGS      0x095

DSArea ds;
static uint64_t buffer[BUFFER_SIZE / 8] __attribute__((aligned(PAGE_SIZE)));
static Branch *const bts = (Branch *)buffer;

static void prepare(DSBuffer *b, uint64_t size, uint64_t threshold)
{
    uint64_t base = ADDR(buffer);

    fill(buffer, POISON & 0xff, sizeof(buffer));
    *b = (DSBuffer) { base, base, base + size, base + threshold };
    wrmsr(MSR_DS_AREA, ADDR(&ds));
}

static void move_buffer(DSBuffer *b, uint64_t base)
{
    *b = (DSBuffer) { base, base, base + BUFFER_SIZE, base + NEVER };
}

void bts_prepare(uint64_t size, uint64_t threshold)
{
    prepare(&ds.bts, size, threshold);
}

void pebs_prepare(uint64_t size, uint64_t threshold)
{
    prepare(&ds.pebs, size, threshold);
    if (arch_pebs) {
        /* The size is rounded up to a power of two. */
        wrmsr(MSR_PEBS_BASE, ADDR(buffer) | (size > 2 * PAGE_SIZE ? 2 :
                                             size > PAGE_SIZE));
        wrmsr(MSR_PEBS_INDEX, INDEX_THRESHOLD(threshold & INDEX_OFFSET));
    }
}

uint64_t pebs_used(void)
{
    return arch_pebs ? rdmsr(MSR_PEBS_INDEX) & INDEX_OFFSET
                     : ds.pebs.index - ds.pebs.base;
}

void pebs_rewind(void)
{
    ds.pebs.index = ds.pebs.base;
    if (arch_pebs) {
        wrmsr(MSR_PEBS_INDEX, rdmsr(MSR_PEBS_INDEX) & ~INDEX_OFFSET);
    }
}

void pebs_disable(unsigned n)
{
    if (arch_pebs) {
        wrmsr(MSR_V6_CFG_C(n), 0);
    } else {
        wrmsr(MSR_PEBS_ENABLE, rdmsr(MSR_PEBS_ENABLE) & ~BIT(n));
    }
}

static void check_used(const DSBuffer *b, uint64_t size)
{
    check_eq(b->index - b->base, size);
    check_eq(buffer[size / 8], POISON);
}

static void trace(Workload work, uint64_t arg, bool user, uint64_t flags)
{
    run_msr(work, arg, user, MSR_DEBUGCTL, DEBUGCTL_STORE | flags);
}

static void check_steps(Workload work, bool user, const Step *step,
                        uint64_t off)
{
    unsigned n = 0;

    bts_prepare(BUFFER_SIZE, NEVER);
    trace(work, 0, user, off);
    for (; step->from; step++) {
        if (step->kind != KIND_NOT_TAKEN &&
            !(off & (step->to_user ? DEBUGCTL_OFF_USR : DEBUGCTL_OFF_OS))) {
            check_eq(bts[n].from, step->from);
            check_eq(bts[n].to, step->to);
            check_eq(bts[n].info & ~BIT(4), 0);
            n++;
        }
    }
    check_used(&ds.bts, n * BTS_SIZE);
}

static void test_bts_rings(const char *name, uint64_t off)
{
    check_steps(work_mix, false, mix_kernel_steps, off);
    check_steps(work_mix, true, mix_user_steps, off);
    check_steps(work_syscall, true, syscall_steps, off);
    check_eq(irqs, 0);
    result("bts: every taken branch of %s", name);
}

void test_bts(void)
{
    test_bts_rings("both rings", 0);
    test_bts_rings("ring 0", DEBUGCTL_OFF_USR);
    test_bts_rings("ring 3", DEBUGCTL_OFF_OS);
    test_bts_rings("no ring", DEBUGCTL_OFF_OS | DEBUGCTL_OFF_USR);

    bts_prepare(BUFFER_SIZE, NEVER);
    run_msr(work_mix, 0, false, MSR_DEBUGCTL, DEBUGCTL_TR);
    run_msr(work_mix, 0, false, MSR_DEBUGCTL, DEBUGCTL_BTS);
    check_used(&ds.bts, 0);
    result("bts: needs both TR and BTS");

    bts_prepare(BUFFER_SIZE, NEVER);
    trace(work_ipi, 0, false, 0);
    check_used(&ds.bts, 4 * BTS_SIZE);
    check_eq(bts[1].from, ADDR(ipi_after));
    check_eq(bts[1].to, ADDR(irq_entry));
    check_eq(bts[2].to, ADDR(ipi_after));
    result("bts: an interrupt and its IRET");

    /* The manual has the maximum one byte past the end; Linux does not. */
    for (int extra = 0; extra < 2; extra++) {
        bts_prepare(8 * BTS_SIZE + extra, NEVER);
        trace(work_loop, 18, false, 0);
        check_eq(ds.bts.index - ds.bts.base, 19 % 8 * BTS_SIZE);
        for (int i = 0; i < 8; i++) {
            check_eq(bts[i].to, ADDR(i == 2 ? exit_entry : work_loop));
        }
        check_eq(bts[8].from, POISON);
    }
    check_eq(irqs, 0);
    result("bts: the buffer is circular without BTINT");

    bts_prepare(8 * BTS_SIZE, NEVER);
    trace(work_loop, 18, false, DEBUGCTL_BTINT);
    check_used(&ds.bts, 8 * BTS_SIZE);
    check_eq(bts[0].from, ADDR(enabling_wrmsr + 2));
    result("bts: a full buffer takes no more with BTINT");

    bts_prepare(BUFFER_SIZE, 4 * BTS_SIZE);
    trace(work_mix, 0, true, DEBUGCTL_BTINT | DEBUGCTL_OFF_OS);
    check_eq(irqs, 1);
    check_eq(irq_ip, bts[3].to);
    result("bts: a PMI at the threshold");

    /* As with page-table isolation, ring 3 has no access to the pages. */
    bts_prepare(BUFFER_SIZE, NEVER);
    map_window(2, (char *)buffer + PAGE_SIZE, PTE_PRESENT | PTE_WRITE);
    map_window(3, buffer, PTE_PRESENT | PTE_WRITE);
    move_buffer(&ds.bts, WINDOW(3) - 8);
    trace(work_empty, 0, true, DEBUGCTL_OFF_OS);
    check_eq(ds.bts.index - ds.bts.base, 3 * BTS_SIZE);
    check_eq(buffer[2 * PAGE_SIZE / 8 - 1], mix_user_steps[0].from);
    check_eq(buffer[0], mix_user_steps[0].to);
    result("bts: ring 3 stores through supervisor pages, and across them");
}

void pebs_counter(unsigned n, uint64_t select, uint64_t first, uint64_t period)
{
    set_counter(n, select, -first);
    if (arch_pebs) {
        wrmsr(MSR_V6_CFG_C(n), CFG_ENABLE | (uint32_t)-period);
        return;
    }
    ds.reset[n] = -period & COUNTER_MASK;
    wrmsr(MSR_PEBS_ENABLE, rdmsr(MSR_PEBS_ENABLE) | BIT(n));
}

/* Fields of format 3, or of a record with only the basic group */
uint64_t pebs_ip(unsigned record)
{
    return buffer[record * PEBS_SIZE / 8 + (arch_pebs ? 2 : adaptive ? 1 : 22)];
}

static uint64_t pebs_counters(unsigned record)
{
    return buffer[record * PEBS_SIZE / 8 + (adaptive ? 2 : 18)];
}

static uint64_t pebs_tsc(unsigned record)
{
    return buffer[record * PEBS_SIZE / 8 + (adaptive ? 3 : 24)];
}

/* Counter 0 samples the 10th instruction of the sled, and every 100th on. */
static void sample_sled(bool user)
{
    pebs_counter(0, INSNS | SEL_RING(user), LEAD_IN(user) + 10, 100);
    run(work_sled, 0, user);
}

static void test_pebs_period(bool user)
{
    uint64_t tsc = rdtsc();

    pebs_prepare(BUFFER_SIZE, NEVER);
    sample_sled(user);
    check_used(&ds.pebs, 6 * PEBS_SIZE);
    for (int i = 0; i < 6; i++) {
        check_eq(pebs_ip(i), ADDR(work_sled + 9 + 100 * i));
        check_eq(pebs_counters(i), 1);
        check_in(pebs_tsc(i), tsc, rdtsc());
        tsc = pebs_tsc(i);
    }
    check_eq(counter(0), (user ? -8 : -6) & COUNTER_MASK);
    check_eq(rdmsr(MSR_STATUS), 0);
    check_eq(irqs, 0);
    result("pebs: records and reloads without a PMI, ring %d", RING(user));
}

static void test_pebs_branches(bool user)
{
    const Step *steps = user ? mix_user_steps : mix_kernel_steps;
    unsigned umask = model->core == SKYLAKE ? 4 : 0, n;

    pebs_prepare(BUFFER_SIZE, NEVER);
    pebs_counter(1, EVENT(0xc4, umask) | SEL_RINGS, 1, 1);
    run(work_mix, 0, user);
    for (n = 0; steps[n].from; n++) {
        check_eq(pebs_ip(n), steps[n].from);
    }
    check_used(&ds.pebs, n * PEBS_SIZE);
    result("pebs: every branch with a period of 1, ring %d", RING(user));
}

static void test_pebs_buffer(void)
{
    pebs_prepare(BUFFER_SIZE, 3 * PEBS_SIZE);
    sample_sled(true);
    check_used(&ds.pebs, 6 * PEBS_SIZE);
    check_eq(irqs, 1);
    check_eq(irq_ip, ADDR(work_sled + 210));
    check_eq(rdmsr(MSR_STATUS), STATUS_BUFFER);
    result("pebs: a PMI at the threshold");

    pebs_prepare(BUFFER_SIZE, PEBS_SIZE);
    wrmsr(MSR_DEBUGCTL, DEBUGCTL_FRZ_CTR);
    sample_sled(true);
    check_used(&ds.pebs, PEBS_SIZE);
    check_eq(counter(0), -100 & COUNTER_MASK);
    check_eq(rdmsr(MSR_STATUS), STATUS_BUFFER | STATUS_CTR_FRZ);
    result("pebs: that PMI freezes the counters");

    pebs_prepare(3 * PEBS_SIZE - 8, NEVER);
    sample_sled(true);
    check_used(&ds.pebs, 2 * PEBS_SIZE);
    check_eq(pebs_ip(0), ADDR(work_sled + 9));
    check_eq(rdmsr(MSR_STATUS) & 1, 1);
    check_eq(counter(0), SLED_LENGTH - 210 + 2);
    result("pebs: a full buffer takes no more, and nothing is reloaded");

    pebs_prepare(BUFFER_SIZE, NEVER);
    pebs_counter(0, INSNS | SEL_USR, 201, 200);
    pebs_counter(nr_gp - 1, INSNS | SEL_USR, 301, 300);
    set_counter(1, INSNS | SEL_USR, -201);
    run(work_sled, 0, true);
    check_used(&ds.pebs, 4 * PEBS_SIZE);
    check_eq(pebs_counters(0), 1);
    check_eq(pebs_counters(1), BIT(nr_gp - 1));
    check_eq(pebs_counters(2), 1);
    check_eq(pebs_counters(3), 1 | BIT(nr_gp - 1));
    check_eq(rdmsr(MSR_STATUS), BIT(1));
    result("pebs: counters share the buffer, and a record if they coincide");

    pebs_prepare(BUFFER_SIZE, NEVER);
    pebs_counter(0, INSNS | SEL_OS, 1, 1000);
    run(work_empty, 0, false);
    check_used(&ds.pebs, PEBS_SIZE);
    check_eq(pebs_ip(0), ADDR(enabling_wrmsr));
    result("pebs: a record of the enabling WRMSR");

    /* Skylake has no PEBS on fixed counters; the bit means something else. */
    pebs_prepare(BUFFER_SIZE, NEVER);
    ds.reset[FIXED_RESET] = -250 & COUNTER_MASK;
    wrmsr(MSR_FIXED, -11 & COUNTER_MASK);
    wrmsr(MSR_FIXED_CTRL, FIXED_USR(0));
    wrmsr(MSR_PEBS_ENABLE, GLOBAL_FIXED(0));
    run(work_sled, 0, true);
    check_used(&ds.pebs, adaptive ? 3 * PEBS_SIZE : 0);
    for (int i = 0; adaptive && i < 3; i++) {
        check_eq(pebs_ip(i), ADDR(work_sled + 9 + 250 * i));
        check_eq(pebs_counters(i), GLOBAL_FIXED(0));
    }
    result("pebs: fixed counter 0 %s",
           adaptive ? "records" : "does not record");
}

static void sample_regs(uint64_t select)
{
    pebs_prepare(BUFFER_SIZE, NEVER);
    pebs_counter(0, INSNS | SEL_USR | select, LEAD_IN(true) + REGS_INSNS, 1000);
    run(work_regs, 0, true);
}

/* The order of the registers depends on the format. */
void check_gprs(const uint64_t *p)
{
    static const uint8_t format_3[8] = { 0, 3, 1, 2, 6, 7, 5, 4 };

    check_eq(p[0] & ARITH_FLAGS, REGS_FLAGS);
    check_eq(p[1], ADDR(regs_after));
    for (int i = 0; i < 16; i++) {
        unsigned reg = model->pebs_format > 3 || i >= 8 ? i : format_3[i];

        check_eq(p[2 + i], reg == 4 ? work_result : REGS_VALUE + reg);
    }
}

static void check_groups(uint64_t cfg)
{
    const uint64_t *p = buffer + 4;
    uint64_t xmms[32];

    for (int i = 0; i < ARRAY_SIZE(xmms); i++) {
        xmms[i] = 0x0101010101010101 * (i + 1);
    }
    asm volatile(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                 "movdqu 16 * \\n(%0), %%xmm\\n\n"
                 ".endr" : : "r"(xmms) : "memory");

    /* Fill the LBR, and then keep it as it is. */
    run_msr(work_mix, 0, true, LBR_ENABLE_MSR,
            lbr_prepare(LBR_OS | LBR_USR, LBR_ALL_KINDS, false));
    wrmsr(MSR_PEBS_DATA_CFG, cfg);
    sample_regs(SEL_ADAPTIVE);

    if (cfg & DATA_CFG_MEMORY) {
        check_eq(p[0] | p[1] | p[2] | p[3], 0);
        p += 4;
    }
    if (cfg & DATA_CFG_GPRS) {
        check_gprs(p);
        p += 18;
    }
    for (int i = 0; (cfg & DATA_CFG_XMMS) && i < ARRAY_SIZE(xmms); i++) {
        check_eq(*p++, xmms[i]);
    }
    for (int age = 0; (cfg & DATA_CFG_LBRS) && age <= cfg >> 24; age++) {
        check_eq(*p++, lbr_entry(age).from);
        check_eq(*p++, lbr_entry(age).to);
        check_eq(*p++, lbr_entry(age).info);
    }
    check_eq(buffer[0], cfg | (p - buffer) * 8 << 48);
    check_eq(buffer[1], ADDR(regs_insn));
    check_used(&ds.pebs, (p - buffer) * 8);
}

static void test_pebs_adaptive(void)
{
    for (int groups = 0; groups < 16; groups++) {
        check_groups(groups | (groups & DATA_CFG_LBRS ? DATA_CFG_NR_LBRS(5)
                                                      : 0));
        result("pebs: adaptive record with groups 0x%x", groups);
    }
    check_groups(DATA_CFG_LBRS | DATA_CFG_NR_LBRS(1));
    check_groups(DATA_CFG_LBRS | DATA_CFG_NR_LBRS(NR_LBR));
    result("pebs: adaptive record with one branch, and with all");

    wrmsr(MSR_PEBS_DATA_CFG, DATA_CFG_GPRS);
    sample_regs(0);
    check_used(&ds.pebs, 32);
    check_eq(buffer[0], 32UL << 48);
    result("pebs: only the basic group without the adaptive bit");

    pebs_prepare(BUFFER_SIZE, NEVER);
    ds.reset[FIXED_RESET] = 0;
    wrmsr(MSR_FIXED, -(LEAD_IN(true) + REGS_INSNS) & COUNTER_MASK);
    wrmsr(MSR_FIXED_CTRL, FIXED_USR(0) | FIXED_ADAPTIVE(0));
    wrmsr(MSR_PEBS_ENABLE, GLOBAL_FIXED(0));
    wrmsr(MSR_PEBS_DATA_CFG, DATA_CFG_GPRS);
    run(work_regs, 0, true);
    check_gprs(buffer + 4);
    result("pebs: adaptive record of a fixed counter");

    pebs_prepare(BUFFER_SIZE, NEVER);
    pebs_counter(0, BRANCHES | SEL_USR | SEL_ADAPTIVE, 2, 1000);
    wrmsr(MSR_PEBS_DATA_CFG, DATA_CFG_LBRS | DATA_CFG_NR_LBRS(2));
    wrmsr(LBR_ENABLE_MSR, lbr_prepare(LBR_USR, LBR_ALL_KINDS, false));
    run(work_loop, 10, true);
    check_eq(buffer[4], ADDR(loop_branch));
    check_eq(buffer[7], mix_user_steps[1].from);
    result("pebs: the LBR group starts with the sampled branch");
}

void test_pebs(void)
{
    for (int user = 0; user < 2; user++) {
        test_pebs_period(user);
        test_pebs_branches(user);
    }
    test_pebs_buffer();
    if (adaptive) {
        test_pebs_adaptive();
    } else {
        sample_regs(0);
        check_used(&ds.pebs, PEBS_SIZE);
        check_gprs(buffer);
        check_eq(pebs_ip(0), ADDR(regs_insn));
        check_eq(buffer[19] | buffer[20] | buffer[21] | buffer[23], 0);
        result("pebs: format 3 has the state after the instruction");
    }
}

/* Neither BTS nor PEBS may store at @addr, and neither may fault. */
static void check_dropped(uint64_t addr)
{
    bts_prepare(BUFFER_SIZE, NEVER);
    move_buffer(&ds.bts, addr);
    move_buffer(&ds.pebs, addr);
    trace(work_empty, 0, true, 0);
    sample_sled(true);
    check_eq(ds.bts.index, addr);
    check_eq(ds.pebs.index, addr);
    check_eq(buffer[0], POISON);
}

/* Put a page of the window into the TLB, through the debug store itself. */
static void use_page(unsigned page)
{
    bts_prepare(BUFFER_SIZE, NEVER);
    map_window(page, buffer, PTE_PRESENT | PTE_WRITE);
    move_buffer(&ds.bts, WINDOW(page));
    trace(work_empty, 0, false, 0);
    check_eq(bts[0].to, ADDR(work_empty));
}

/* QEMU logs each of these.  run.sh looks for the addresses. */
void test_bad_ds(void)
{
    check_dropped(WINDOW(2));
    result("bad ds: an unmapped buffer");

    map_window(3, buffer, PTE_PRESENT);
    check_dropped(WINDOW(3));
    result("bad ds: a read-only buffer");

    use_page(4);
    window_ptes[4] = 0;
    check_dropped(WINDOW(4));
    result("bad ds: a buffer that only the TLB still maps");

    use_page(5);
    window_ptes[5] += PAGE_SIZE;
    check_dropped(WINDOW(5));
    check_eq(buffer[PAGE_SIZE / 8], POISON);
    result("bad ds: a buffer that has moved without a TLB flush");

    check_dropped(APIC_BASE);
    result("bad ds: a buffer in MMIO");

    check_dropped(BIT(62));
    result("bad ds: a buffer that is not canonical");

    pebs_prepare(BUFFER_SIZE, NEVER);
    wrmsr(MSR_DS_AREA, WINDOW(6));
    trace(work_empty, 0, true, 0);
    sample_sled(true);
    check_used(&ds.pebs, 0);
    result("bad ds: an unmapped management area");
}
