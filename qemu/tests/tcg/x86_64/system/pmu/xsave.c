/*
 * Intel PMU test: the compacted XSAVE format, and the LBR in it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define CR0_TS          BIT(3)
#define MXCSR_INIT      0x1f80
#define MXCSR_OTHER     0x7f80
#define POISON          0x5a5a5a5a5a5a5a5a
#define HEADER_END      576
#define AVX_WORDS       32

static XSaveArea area;
static uint64_t xcr0;

void xsave_enable(void)
{
    uint32_t r[4];

    cpuid(0xd, r);
    xcr0 = r[0] & (XSTATE_X87 | XSTATE_SSE | XSTATE_AVX | XSTATE_PKRU);
    change_cr4(CR4_OSXSAVE, true);
    asm volatile("xsetbv" : : "a"(xcr0), "d"(0), "c"(0));
    wrmsr(MSR_XSS, arch_lbr ? XSTATE_LBR : 0);
}

int try_xsave(Workload work, void *where, uint64_t components)
{
    work_components = components;
    return try_work(work, ADDR(where), false);
}

static void save(Workload work, uint64_t components)
{
    fill(&area, POISON & 0xff, sizeof(area));
    fill(area.reserved, 0, sizeof(area.reserved));
    check_eq(try_xsave(work, &area, components), 0);
}

/* Put @seed plus 0 to 3 into YMM1. */
static void set_vector(uint64_t seed, uint32_t mxcsr)
{
    uint64_t words[4] = { seed, seed + 1, seed + 2, seed + 3 };

    asm volatile("vmovdqu %0, %%ymm1; ldmxcsr %1" : : "m"(words), "m"(mxcsr));
}

static void check_vector(uint64_t low, uint64_t high, uint32_t expected_mxcsr)
{
    uint64_t words[4];
    uint32_t mxcsr;

    asm volatile("vmovdqu %%ymm1, %0; stmxcsr %1" : "=m"(words), "=m"(mxcsr));
    check_eq(words[0], low);
    check_eq(words[2], high);
    check_eq(mxcsr, expected_mxcsr);
}

static uint32_t swap_pkru(uint32_t value)
{
    uint32_t old;

    change_cr4(CR4_PKE, true);
    asm volatile("rdpkru" : "=a"(old) : "c"(0) : "edx");
    asm volatile("wrpkru" : : "a"(value), "c"(0), "d"(0));
    change_cr4(CR4_PKE, false);
    return old;
}

static void test_enumeration(void)
{
    unsigned size = HEADER_END + 8 * AVX_WORDS + (xcr0 & XSTATE_PKRU ? 8 : 0);
    uint32_t r[4];

    cpuid_count(0xd, 1, r);
    check_eq(r[0], 0xf);
    check_eq(r[1], size + (arch_lbr ? sizeof(LBRState) : 0));
    check_eq(r[2], arch_lbr ? XSTATE_LBR : 0);
    cpuid_count(0xd, 15, r);
    check_eq(r[0], arch_lbr ? sizeof(LBRState) : 0);
    check_eq(r[1], 0);
    check_eq(r[2], arch_lbr);
    for (int i = 0; i < 64; i++) {
        check_eq(try_wrmsr(MSR_XSS, BIT(i)),
                 arch_lbr && i == 15 ? 0 : VECTOR_GP);
    }
    wrmsr(MSR_XSS, 0);
    cpuid_count(0xd, 1, r);
    check_eq(r[1], size);
    xsave_enable();
    result("xsave: CPUID, and the valid bits of IA32_XSS");
}

static void test_format(const char *name, Workload store, Workload load)
{
    set_vector(0x100, MXCSR_OTHER);
    save(store, XSTATE_SSE | XSTATE_AVX);
    check_eq(area.format, XSTATE_COMPACTED | XSTATE_SSE | XSTATE_AVX);
    check_eq(area.present, XSTATE_SSE | XSTATE_AVX);
    check_eq(area.st[0], POISON);
    check_eq(area.xmm[2], 0x100);
    check_eq(area.extended[2], 0x102);
    check_eq(area.extended[AVX_WORDS], POISON);

    set_vector(0x200, MXCSR_INIT);
    check_eq(try_xsave(load, &area, XSTATE_AVX), 0);
    check_vector(0x200, 0x102, MXCSR_INIT);
    check_eq(try_xsave(load, &area, xcr0), 0);
    check_vector(0x100, 0x102, MXCSR_OTHER);
    result("xsave: %s saves and loads what is asked for", name);

    area.present = 0;
    check_eq(try_xsave(load, &area, xcr0), 0);
    check_vector(0, 0, MXCSR_INIT);
    save(store, xcr0);
    check_eq(area.format, XSTATE_COMPACTED | xcr0);
    check_eq(area.present & ~(XSTATE_X87 | XSTATE_SSE), 0);
    check_eq(area.extended[0] & area.extended[AVX_WORDS], POISON);
    result("xsave: %s and the initial state", name);

    if (xcr0 & XSTATE_PKRU) {
        for (int avx = 0; avx < 2; avx++) {
            swap_pkru(0x5550);
            save(store, XSTATE_PKRU | (avx ? XSTATE_AVX : 0));
            check_eq((uint32_t)area.extended[avx * AVX_WORDS], 0x5550);
            swap_pkru(0);
            check_eq(try_xsave(load, &area, XSTATE_PKRU), 0);
            check_eq(swap_pkru(0), 0x5550);
        }
        result("xsave: %s packs PKRU behind what comes before it", name);
    }
}

/* Flip bits in a good area.  The load must fault, and change nothing. */
static void check_refused(Workload load, uint64_t *word, uint64_t bits)
{
    set_vector(0x100, MXCSR_OTHER);
    save(work_xsaves, XSTATE_SSE);
    *word ^= bits;
    set_vector(0x200, MXCSR_INIT);
    check_eq(try_xsave(load, &area, -1), VECTOR_GP);
    check_vector(0x200, 0x202, MXCSR_INIT);
}

static void test_faults(void)
{
    const char *all[] = { work_xsavec, work_xsaves, work_xrstor, work_xrstors };
    uint64_t cr0;

    for (int i = 2; i < ARRAY_SIZE(all); i++) {
        check_refused(all[i], &area.format, XSTATE_COMPACTED);
        check_refused(all[i], &area.format, BIT(8));
        check_refused(all[i], &area.present, XSTATE_AVX);
        check_refused(all[i], &area.present, XSTATE_COMPACTED);
        check_refused(all[i], &area.reserved[0], 1);
        check_refused(all[i], &area.reserved[5], BIT(63));
        check_refused(all[i], (uint64_t *)&area.mxcsr, BIT(16));
    }
    check_refused(work_xrstor, &area.format, XSTATE_LBR);
    check_refused(work_xrstors, &area.format, XSTATE_COMPACTED | XSTATE_SSE);
    result("xsave: a bad header or MXCSR raises GP");

    save(work_xsavec, XSTATE_SSE);
    set_gate(VECTOR_UD, long_ud_entry);
    asm volatile("mov %%cr0, %0" : "=r"(cr0));
    for (int i = 0; i < ARRAY_SIZE(all); i++) {
        check_eq(try_work(all[i], ADDR(&area), true), i & 1 ? VECTOR_GP : 0);
        check_eq(try_work(all[i], ADDR(&area) + 32, false), VECTOR_GP);
        asm volatile("mov %0, %%cr0" : : "r"(cr0 | CR0_TS));
        check_eq(try_work(all[i], ADDR(&area), false), VECTOR_NM);
        change_cr4(CR4_OSXSAVE, false);
        check_eq(try_work(all[i], ADDR(&area), false), VECTOR_UD);
        change_cr4(CR4_OSXSAVE, true);
        asm volatile("clts");
    }
    set_gate(VECTOR_UD, ud_entry);
    result("xsave: privilege, alignment, CR0.TS and CR4.OSXSAVE");
}

static void fill_lbr(void)
{
    run_msr(work_loop, 50, false, MSR_ARCH_LBR_CTL,
            lbr_prepare(LBR_OS, LBR_ALL_KINDS, false));
    wrmsr(MSR_ARCH_LBR_CTL, BIT(16));
    wrmsr(MSR_LER_TO, 0x1234);
}

/* The first @valid entries are as in @state, and the others are clear. */
static void check_lbr(const LBRState *state, unsigned valid)
{
    check_eq(rdmsr(MSR_ARCH_LBR_CTL), state->ctl);
    check_eq(rdmsr(MSR_LER_TO), state->ler.to);
    for (int age = 0; age < rdmsr(MSR_ARCH_LBR_DEPTH); age++) {
        Branch want = age < valid ? state->entries[age] : (Branch) { };

        check_eq(lbr_entry(age).from, want.from);
        check_eq(lbr_entry(age).to, want.to);
        check_eq(lbr_entry(age).info, want.info);
    }
}

static void test_lbr_state(void)
{
    static const LBRState initial;

    for (int depth = 8; depth <= NR_LBR; depth *= 2) {
        wrmsr(MSR_ARCH_LBR_DEPTH, depth);
        fill_lbr();
        save(work_xsaves, XSTATE_LBR);
        check_eq(area.present, XSTATE_LBR);
        check_eq(area.lbr.depth, depth);
        check_eq(area.lbr.entries[1].from, ADDR(loop_branch));
        check_eq(area.extended[5 + 3 * depth], POISON);
        check_lbr(&area.lbr, depth);
        wrmsr(MSR_ARCH_LBR_CTL, 0);
        wrmsr(MSR_ARCH_LBR_DEPTH, depth);
        wrmsr(MSR_LER_TO, 0);
        check_eq(try_xsave(work_xrstors, &area, XSTATE_LBR), 0);
        check_lbr(&area.lbr, depth);
    }
    result("xsave: the LBR is saved and loaded at each depth");

    wrmsr(MSR_ARCH_LBR_DEPTH, 16);
    fill_lbr();
    area.lbr.ctl = BIT(17);
    check_eq(try_xsave(work_xrstors, &area, XSTATE_LBR), 0);
    check_eq(rdmsr(MSR_ARCH_LBR_DEPTH), 16);
    check_lbr(&area.lbr, 0);
    result("xsave: records of another depth are dropped");

    fill_lbr();
    area.present = 0;
    check_eq(try_xsave(work_xrstors, &area, XSTATE_LBR), 0);
    check_lbr(&initial, 0);
    save(work_xsaves, XSTATE_LBR);
    check_eq(area.present, 0);
    check_eq(area.lbr.ctl, POISON);
    result("xsave: the initial state of the LBR is loaded, and not saved");

    fill_lbr();
    save(work_xsavec, XSTATE_LBR);
    check_eq(area.format, XSTATE_COMPACTED);
    save(work_xsaves, XSTATE_AVX | XSTATE_LBR);
    check_eq(area.extended[AVX_WORDS], BIT(16));
    area.extended[AVX_WORDS] = BIT(4);
    check_eq(try_xsave(work_xrstors, &area, XSTATE_LBR), VECTOR_GP);
    check_eq(rdmsr(MSR_ARCH_LBR_CTL), BIT(16));
    result("xsave: only XSAVES takes the LBR, and reserved bits raise GP");

    fill_lbr();
    save(work_xsaves, XSTATE_LBR);
    area.lbr.ctl = lbr_prepare(LBR_OS, BIT(KIND_RET), false);
    run_msr(work_xrstors, ADDR(&area), false, MSR_ARCH_LBR_CTL, 0);
    check_eq(lbr_entry(0).to, ADDR(exit_entry));
    check_eq(lbr_entry(0).info & 0xffff, 3);
    check_eq(lbr_entry(2).from, ADDR(loop_branch));
    result("xsave: XRSTORS starts the LBR, on top of what it loads");
}

void test_xsave(void)
{
    xsave_enable();
    test_enumeration();
    test_format("XSAVEC", work_xsavec, work_xrstor);
    test_format("XSAVES", work_xsaves, work_xrstors);
    test_faults();
    if (arch_lbr) {
        test_lbr_state();
    }
}
