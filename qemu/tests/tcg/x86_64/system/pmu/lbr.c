/*
 * Intel PMU test: last branch records, legacy and architectural
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define FROM_MSR        (arch_lbr ? MSR_ARCH_LBR_FROM : MSR_LBR_FROM)
#define TO_MSR          (arch_lbr ? MSR_ARCH_LBR_TO : MSR_LBR_TO)
#define INFO_MSR        (arch_lbr ? MSR_ARCH_LBR_INFO : MSR_LBR_INFO)

#define BOTH_RINGS      (LBR_OS | LBR_USR)
#define STACK_KINDS     (BIT(KIND_CALL) | BIT(KIND_CALL_IND) | BIT(KIND_RET))

#define INFO_CYCLES     0xffff
#define INFO_TYPE(type) ((uint64_t)(type) << 56)
#define INFO_VALID      BIT(60)

static const struct {
    const char *name;
    unsigned select_bit;    /* in MSR_LBR_SELECT */
    unsigned type;          /* in IA32_LBR_x_INFO */
} kind_info[] = {
    [KIND_COND]     = { "conditional branches", 2, 0 },
    [KIND_JMP]      = { "relative jumps", 7, 2 },
    [KIND_JMP_IND]  = { "indirect jumps", 6, 1 },
    [KIND_CALL]     = { "relative calls", 3, 4 },
    [KIND_CALL_IND] = { "indirect calls", 4, 3 },
    [KIND_RET]      = { "returns", 5, 5 },
    [KIND_FAR]      = { "far branches", 8, 8 },
};

uint64_t lbr_prepare(unsigned rings, unsigned kinds, bool call_stack)
{
    uint64_t select = (~rings & BOTH_RINGS) | call_stack << 9;

    if (arch_lbr) {
        return 1 | rings << 1 | call_stack << 3 | kinds << 16;
    }
    for (int i = 0; i < ARRAY_SIZE(kind_info); i++) {
        select |= kinds & BIT(i) ? 0 : BIT(kind_info[i].select_bit);
    }
    wrmsr(MSR_LBR_SELECT, select);
    return DEBUGCTL_LBR | rdmsr(MSR_DEBUGCTL);
}

Branch lbr_entry(unsigned age)
{
    unsigned i = arch_lbr ? age : (rdmsr(MSR_LBR_TOS) - age) % NR_LBR;

    return (Branch) {
        rdmsr(FROM_MSR + i), rdmsr(TO_MSR + i), rdmsr(INFO_MSR + i)
    };
}

void lbr_clear(void)
{
    if (arch_lbr) {
        wrmsr(MSR_ARCH_LBR_CTL, 0);
        wrmsr(MSR_ARCH_LBR_DEPTH, NR_LBR);
        return;
    }
    wrmsr(MSR_LBR_SELECT, 0);
    wrmsr(MSR_LBR_TOS, 0);
    for (int i = 0; i < NR_LBR; i++) {
        wrmsr(MSR_LBR_FROM + i, 0);
        wrmsr(MSR_LBR_TO + i, 0);
        wrmsr(MSR_LBR_INFO + i, 0);
    }
}

static void record(Workload work, uint64_t arg, bool user, unsigned rings,
                   unsigned kinds)
{
    run_msr(work, arg, user, LBR_ENABLE_MSR, lbr_prepare(rings, kinds, false));
}

static void check_entry(unsigned age, const char *from, const char *to)
{
    check_eq(lbr_entry(age).from, ADDR(from));
    check_eq(lbr_entry(age).to, ADDR(to));
}

/* Compare all fields of all entries with the steps that pass the filters. */
static void check_steps(Workload work, bool user, const Step *step,
                        unsigned rings, unsigned kinds)
{
    Branch expected[NR_LBR];
    unsigned n = 0, cycles = 0;

    lbr_clear();
    record(work, 0, user, rings, kinds);

    for (; step->from; step++) {
        cycles += step->insns;
        if (!(kinds & BIT(step->kind)) || !(rings & BIT(step->to_user))) {
            continue;
        }
        expected[n] = (Branch) { step->from, step->to, cycles };
        if (arch_lbr) {
            expected[n].info |= INFO_VALID |
                                INFO_TYPE(kind_info[step->kind].type);
            expected[n].from |= rings & BIT(step->from_user) ? 0 : -1UL;
        }
        cycles = 0;
        n++;
    }
    for (int age = 0; age < NR_LBR; age++) {
        Branch want = age < n ? expected[n - 1 - age] : (Branch) { };
        Branch got = lbr_entry(age);

        check_eq(got.from, want.from);
        check_eq(got.to, want.to);
        check_eq(got.info, want.info);
    }
    if (!arch_lbr) {
        check_eq(rdmsr(MSR_LBR_TOS), n);
    }
}

static void check_filter(unsigned rings, unsigned kinds)
{
    check_steps(work_mix, false, mix_kernel_steps, rings, kinds);
    check_steps(work_mix, true, mix_user_steps, rings, kinds);
    check_steps(work_syscall, true, syscall_steps, rings, kinds);
}

static void test_filters(void)
{
    check_filter(BOTH_RINGS, LBR_ALL_KINDS);
    result("lbr: addresses, cycles and types of all branches");
    for (int i = 0; i < ARRAY_SIZE(kind_info); i++) {
        check_filter(BOTH_RINGS, BIT(i));
        check_filter(BOTH_RINGS, LBR_ALL_KINDS & ~BIT(i));
        result("lbr: filter for %s", kind_info[i].name);
    }
    check_filter(LBR_OS, LBR_ALL_KINDS);
    result("lbr: ring 0 only");
    check_filter(LBR_USR, LBR_ALL_KINDS);
    result("lbr: ring 3 only");
    check_filter(0, LBR_ALL_KINDS);
    check_filter(BOTH_RINGS, 0);
    result("lbr: no ring, or no kind");

    set_counter(0, INSNS | SEL_RINGS, 0);
    run_msr(work_mix, 0, false, MSR_GLOBAL_CTRL, 1);
    run_msr(work_mix, 0, false, arch_lbr ? MSR_DEBUGCTL : MSR_LBR_SELECT,
            arch_lbr);
    check_entry(0, 0, 0);
    result("lbr: nothing is recorded while it is disabled");
}

static void test_events(void)
{
    /* The youngest two are the IRET of the handler and the way out. */
    record(work_ipi, 0, true, BOTH_RINGS, BIT(KIND_FAR));
    check_entry(2, ipi_after, irq_entry);
    check_eq(lbr_entry(1).to, ADDR(ipi_after));
    result("lbr: an interrupt and its IRET");

    fault_expected = true;
    record(work_ud, 0, true, BOTH_RINGS, BIT(KIND_FAR));
    check_entry(2, ud_insn, ud_entry);
    check_eq(lbr_entry(1).to, ADDR(ud_insn + 2));
    result("lbr: a fault and its IRET");

    fault_expected = true;
    record(work_ud, 0, false, BOTH_RINGS, LBR_ALL_KINDS);
    check_eq(rdmsr(MSR_LER_FROM), ADDR(enabling_wrmsr + 2));
    check_eq(rdmsr(MSR_LER_TO), ADDR(work_ud));
    result("lbr: the last exception record has the branch before a fault");

    record(work_step, 0, false, BOTH_RINGS, LBR_ALL_KINDS);
    check_entry(0, enabling_wrmsr + 2, work_step);
    wrmsr(LBR_ENABLE_MSR, lbr_prepare(BOTH_RINGS, LBR_ALL_KINDS, false));
    run(work_step, 0, false);
    check_eq(rdmsr(LBR_ENABLE_MSR) & 1, 0);
    result("lbr: a debug exception disables it, and is not recorded");

    record(work_rep, 70000, false, BOTH_RINGS, LBR_ALL_KINDS & ~BIT(KIND_RET));
    check_entry(0, enabling_wrmsr + 2, work_rep);
    result("lbr: REP is not a branch");
}

static void test_cycles(void)
{
    record(work_loop, 40000, false, BOTH_RINGS, BIT(KIND_RET));
    check_eq(lbr_entry(0).info & BITS(0, 32), INFO_CYCLES);
    result("lbr: the cycle count saturates");

    set_counter(0, INSNS | SEL_RINGS, 0);
    wrmsr(MSR_GLOBAL_CTRL, 1);
    check_steps(work_mix, false, mix_kernel_steps, BOTH_RINGS, LBR_ALL_KINDS);
    result("lbr: cycles start with recording, also while a counter runs");
}

static void test_depth(void)
{
    for (int depth = arch_lbr ? 8 : NR_LBR; depth <= NR_LBR; depth *= 2) {
        uint64_t value;

        if (arch_lbr) {
            wrmsr(MSR_ARCH_LBR_DEPTH, depth);
            check_eq(rdmsr(MSR_ARCH_LBR_DEPTH), depth);
            check_eq(try_rdmsr(FROM_MSR + depth, &value), VECTOR_GP);
            check_eq(try_wrmsr(TO_MSR + depth, 0), VECTOR_GP);
        }
        /* CALL, 42 taken branches, RET */
        record(work_loop, 43, false, BOTH_RINGS, LBR_ALL_KINDS);
        check_entry(0, loop_branch + 2, exit_entry);
        for (int age = 1; age < depth; age++) {
            check_entry(age, loop_branch, work_loop);
        }
        if (!arch_lbr) {
            check_eq(rdmsr(MSR_LBR_TOS), 44 % NR_LBR);
        }
        result("lbr: keeps the youngest %d branches", depth);
    }

    if (arch_lbr) {
        record(work_loop, 50, false, BOTH_RINGS, LBR_ALL_KINDS);
        for (int depth = 0; depth <= 72; depth++) {
            if (depth != 8 && depth != 16 && depth != 32) {
                check_eq(try_wrmsr(MSR_ARCH_LBR_DEPTH, depth), VECTOR_GP);
            }
        }
        check_entry(1, loop_branch, work_loop);
        wrmsr(MSR_ARCH_LBR_DEPTH, NR_LBR);
        for (int age = 0; age < NR_LBR; age++) {
            check_entry(age, 0, 0);
        }
        result("lbr: a valid depth clears the entries, and others raise GP");
    }

    for (int i = 0; i < NR_LBR; i++) {
        unsigned slot = arch_lbr ? i : NR_LBR - 1 - i;

        wrmsr(FROM_MSR + slot, -0x1000 + i);
        wrmsr(TO_MSR + slot, 0x2000 + i);
        wrmsr(INFO_MSR + slot, i);
    }
    if (!arch_lbr) {
        wrmsr(MSR_LBR_TOS, NR_LBR - 1);
    }
    record(work_empty, 0, false, BOTH_RINGS, BIT(KIND_RET));
    check_entry(0, work_empty, exit_entry);
    for (int i = 0; i < NR_LBR - 1; i++) {
        check_eq(lbr_entry(i + 1).from, -0x1000 + i);
        check_eq(lbr_entry(i + 1).to, 0x2000 + i);
        check_eq(lbr_entry(i + 1).info, i);
    }
    result("lbr: recording goes on from entries that software has restored");
}

static void test_call_stack(bool user)
{
    uint64_t enable = lbr_prepare(BIT(user), STACK_KINDS, true);

    /* work_mix, with its call to the next instruction, leaves no trace. */
    run_msr(work_nest, 3, user, LBR_ENABLE_MSR, enable);
    for (int age = 0; age < 3; age++) {
        check_entry(age, nest_call, nest_bottom);
    }
    check_eq(lbr_entry(3).to, ADDR(work_nest));
    for (int age = 4; age < NR_LBR; age++) {
        check_entry(age, 0, 0);
    }
    result("lbr: call-stack mode keeps the open calls, ring %d", RING(user));

    enable = lbr_prepare(BIT(user), STACK_KINDS, true);
    run_msr(work_nest, 40, user, LBR_ENABLE_MSR, enable);
    run_msr(work_empty, 0, user, LBR_ENABLE_MSR, enable);
    for (int age = 0; age < NR_LBR - 1; age++) {
        check_entry(age, nest_call, nest_bottom);
    }
    check_entry(NR_LBR - 1, 0, 0);
    result("lbr: a deep call stack loses its oldest, ring %d", RING(user));
}

static void test_freeze(void)
{
    for (int freeze = 0; freeze < 2; freeze++) {
        wrmsr(MSR_DEBUGCTL, freeze ? DEBUGCTL_FRZ_LBR : 0);
        set_counter(0, BRANCHES | SEL_USR | SEL_INT, -4);
        wrmsr(LBR_ENABLE_MSR, lbr_prepare(LBR_USR, LBR_ALL_KINDS, false));
        run(work_loop, 10, true);
        check_eq(irqs, 1);
        check_eq(rdmsr(MSR_STATUS), 1 | (freeze ? STATUS_LBR_FRZ : 0));
        check_eq(rdmsr(LBR_ENABLE_MSR) & 1, 1);
        if (freeze) {
            check_entry(0, loop_branch, work_loop);
            check_eq(lbr_entry(3).to, ADDR(work_loop));
            check_entry(5, 0, 0);
            wrmsr(MSR_STATUS_RESET, STATUS_LBR_FRZ);
            run(work_empty, 0, true);
        }
        check_eq(lbr_entry(0).from,
                 ADDR(freeze ? work_empty : loop_branch + 2));
        result(freeze ? "lbr: a PMI freezes it until the status bit is reset"
                      : "lbr: a PMI does not freeze it unless asked to");
    }
}

/* Counter 0 has instructions, 1 and 3 have branches, and 2 does not log. */
static void check_logged(unsigned kinds, uint64_t start)
{
    uint8_t expected[NR_LBR];
    unsigned n = 0, insns = 0, branches = 0;

    pmu_clear();
    set_counter(0, INSNS | SEL_OS | SEL_LBR_LOG, start);
    set_counter(1, BRANCHES | SEL_OS | SEL_LBR_LOG, start);
    set_counter(2, INSNS | SEL_OS, 0);
    set_counter(3, BRANCHES | SEL_USR | SEL_LBR_LOG, 0);
    wrmsr(MSR_ARCH_LBR_CTL, lbr_prepare(LBR_OS, kinds, false));
    run(work_mix, 0, false);
    wrmsr(MSR_ARCH_LBR_CTL, 0);

    for (const Step *step = mix_kernel_steps; step->from; step++) {
        insns += step->insns;
        branches++;
        if (kinds & BIT(step->kind)) {
            expected[n++] = (insns < 3 ? insns : 3) |
                            (branches < 3 ? branches : 3) << 2;
            insns = branches = 0;
        }
    }
    for (int age = 0; age < n; age++) {
        check_eq((uint8_t)(lbr_entry(age).info >> 32), expected[n - 1 - age]);
    }
}

/* The C code around run() has none of these kinds after the workload. */
static void test_logging(void)
{
    check_logged(BIT(KIND_COND) | BIT(KIND_JMP_IND) | BIT(KIND_FAR), 0);
    check_logged(BIT(KIND_JMP_IND) | BIT(KIND_CALL_IND), 0);
    result("lbr: logs the events since the entry before, up to three");

    for (int start = 1; start < 20; start++) {
        check_logged(BIT(KIND_COND) | BIT(KIND_JMP_IND), -start);
    }
    result("lbr: an overflow does not disturb the log");
}

void test_lbr(void)
{
    test_filters();
    test_events();
    test_cycles();
    test_depth();
    test_call_stack(false);
    test_call_stack(true);
    test_freeze();
    if (model->logging) {
        test_logging();
    }
}
