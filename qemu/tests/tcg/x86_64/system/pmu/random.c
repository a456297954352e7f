/*
 * Intel PMU test: random register and debug store contents
 *
 * Whatever they are, QEMU has to go on, and some properties have to hold.  Only
 * the addresses that the debug store writes to are confined, to the window.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define PICK(array)     ((array)[below(ARRAY_SIZE(array))])

/* Pages of the window.  Those in between stay unmapped. */
#define AREA_PAGE       2       /* two pages, for the management area */
#define BUFFER_PAGE     6       /* two pages, for the buffers */
#define READ_ONLY_PAGE  8

#define CANARY          0xc7

/* The even pages are never writable through the window. */
static uint8_t memory[9][PAGE_SIZE] __attribute__((aligned(PAGE_SIZE)));
static uint64_t state;

/* A range of registers, one past the end of the largest model */
typedef struct MSRRange {
    uint32_t first, count;
    uint64_t likely;        /* the bits that are worth setting */
    bool steady;            /* only software changes it */
} MSRRange;

static const MSRRange ranges[] = {
    { MSR_PMC, 9, -1 },
    { MSR_FULL_PMC, 9, COUNTER_MASK },
    { MSR_EVTSEL, 9, BITS(0, 32), true },
    { MSR_EVTSEL, 4, BITS(0, 32), true },
    { MSR_FIXED, MAX_FIXED, COUNTER_MASK },
    { MSR_METRICS, 1, BITS(0, 32) },
    { MSR_FIXED_CTRL, 1, BITS(0, 12), true },
    { MSR_FIXED_CTRL, 1, BITS(0, 16), true },
    { MSR_GLOBAL_CTRL, 1, BITS(0, 4) | BITS(32, 3), true },
    { MSR_STATUS, 5, BITS(0, 4) | BITS(58, 2) },
    { MSR_STATUS_RESET, 1, BITS(0, 4) | BITS(58, 2) | STATUS_BUFFER },
    { MSR_DEBUGCTL, 1, BITS(0, 2) | BITS(6, 7) },
    { MSR_PEBS_ENABLE, 1, BITS(0, 4) | BITS(32, 3), true },
    { MSR_PEBS_DATA_CFG, 1, BITS(0, 4) | BITS(24, 8), true },
    { MSR_PEBS_LD_LAT, 1, BITS(0, 7), true },
    { MSR_LBR_SELECT, 1, BITS(0, 10), true },
    { MSR_LBR_TOS, 1, BITS(0, 6) },
    { MSR_LER_FROM, 4, -1 },
    { MSR_LBR_FROM, NR_LBR, -1 },
    { MSR_LBR_TO, NR_LBR, -1 },
    { MSR_LBR_INFO, NR_LBR + 1, -1 },
    { MSR_ARCH_LBR_CTL, 1, BITS(0, 4) | BITS(16, 7) },
    { MSR_ARCH_LBR_DEPTH, 1, BITS(3, 3), true },
    { MSR_ARCH_LBR_FROM, NR_LBR + 1, -1 },
    { MSR_ARCH_LBR_TO, NR_LBR + 1, -1 },
    { MSR_ARCH_LBR_INFO, NR_LBR + 1, -1 },
    { MSR_V6_COUNTER(0), 4 * 9, BITS(0, 32) },
    { MSR_V6_COUNTER(32), 4 * MAX_FIXED, BITS(0, 32) },
    { MSR_V6_CFG_C(1), 1, BITS(0, 32) | CFG_GROUPS | CFG_ENABLE, true },
    { MSR_PEBS_INDEX, 1, BITS(4, 9) | INDEX_THRESHOLD(BITS(4, 9)) },
    { 0x40, 8, -1, true },
};

/* What each workload adds to the counts of ring 3 */
static const struct {
    const char *work;
    uint64_t arg, insns, branches;
} workloads[] = {
    { work_loop, 30, 60, 30 },
    { work_sled, 0, SLED_LENGTH, 0 },
    { work_mix, 0, 24, 16 },
    { work_syscall, 0, 1, 1 },
    { work_ud, 0, 2, 0 },
    { work_rep, 20, 3, 0 },
    { work_ipi, 0, 4, 0 },
    { work_step, 0, 8, 0 },
    { work_pause, 0, 3, 0 },
    { work_mmio, 0, 3, 0 },
};

/* A linear congruential generator, of which only the upper halves are used */
static uint64_t next(void)
{
    uint64_t high;

    state = state * 6364136223846793005 + 1;
    high = state >> 32;
    state = state * 6364136223846793005 + 1;
    return high << 32 | state >> 32;
}

static uint64_t below(uint64_t limit)
{
    return next() % limit;
}

static uint64_t random_value(uint64_t likely)
{
    switch (below(8)) {
    case 0:
        return next();
    case 1:
        return BIT(below(64));
    case 2:
    case 3:
        return -below(300) & likely;
    default:
        return next() & likely;
    }
}

static uint64_t random_select(void)
{
    static const uint64_t events[] = {
        INSNS, CYCLES, REF_CYCLES, BRANCHES, BRANCHES, SLOTS, EVENT(0x9c, 1),
        EVENT(0xa4, 2), LOADS, STORES, EVENT(0xcd, 1),
    };
    uint64_t select = PICK(events);

    select |= select == BRANCHES && below(2) ? below(256) << 8 : 0;
    select |= below(2) ? SEL_CMASK(below(3)) : 0;
    return select | (next() & (SEL_RINGS | SEL_EDGE | SEL_INT | SEL_INV |
                               (adaptive ? SEL_ADAPTIVE : 0)));
}

static void random_access(void)
{
    const MSRRange *range = &PICK(ranges);
    uint32_t msr = range->first + below(range->count);
    uint64_t value = random_value(range->likely), before, after;
    int absent, refused;

    if (range->first == MSR_EVTSEL && below(4)) {
        value = random_select();
        value |= model->logging && below(2) ? SEL_LBR_LOG : 0;
    }
    absent = try_rdmsr(msr, &before);
    refused = try_wrmsr(msr, value);
    check_eq(try_rdmsr(msr, &after), absent);
    check(!absent || refused);
    check(!refused || refused == VECTOR_GP);
    if (range->steady && !absent) {
        check_eq(after, refused ? before : value);
    }
}

/* Load a damaged copy of the LBR.  That either faults or sets the control. */
static void random_xrstors(void)
{
    static XSaveArea area;
    uint64_t before = rdmsr(MSR_ARCH_LBR_CTL), after;
    int fault;

    fill(&area, 0, sizeof(area));
    check_eq(try_xsave(work_xsaves, &area, XSTATE_LBR), 0);
    area.present ^= below(4) ? 0 : random_value(XSTATE_LBR);
    area.lbr.ctl = random_value(BITS(0, 4) | BITS(16, 7));
    area.lbr.depth = below(2) ? area.lbr.depth : random_value(BITS(3, 3));
    area.lbr.entries[below(NR_LBR)].from = next();
    fault = try_xsave(work_xrstors, &area, XSTATE_LBR);
    after = area.present ? area.lbr.ctl : 0;
    check_eq(rdmsr(MSR_ARCH_LBR_CTL), fault ? before : after);
}

static uint64_t random_address(void)
{
    switch (below(12)) {
    case 0:
        return APIC_BASE + below(PAGE_SIZE);
    case 1:
        return next() | BIT(63);
    case 2:
        return -below(64) - 1;
    case 3:
        return WINDOW(BUFFER_PAGE + below(4)) - below(256);
    default:
        return WINDOW(BUFFER_PAGE) + below(2 * PAGE_SIZE);
    }
}

static void random_buffer(DSBuffer *b)
{
    b->base = random_address();
    b->index = below(4) ? b->base : random_address();
    b->maximum = below(4) ? b->base + below(2 * PAGE_SIZE) : random_value(-1);
    b->threshold = below(4) ? b->base + below(PAGE_SIZE) : random_value(-1);
}

static void check_buffer(const DSBuffer *now, const DSBuffer *before)
{
    check_eq(now->base, before->base);
    check_eq(now->maximum, before->maximum);
    check_eq(now->threshold, before->threshold);
    if (now->index != before->index) {
        check_in(now->index, now->base, now->maximum);
    }
}

/* Counter 0 is exact, whatever the rest of the PMU does short of freezing. */
static void run_with_witness(void)
{
    unsigned i = below(ARRAY_SIZE(workloads));
    bool branches = below(2);
    uint64_t start = random_value(-1) & COUNTER_MASK;
    uint64_t end = start + (branches ? workloads[i].branches + USER_RUN_BRANCHES
                                     : workloads[i].insns + USER_RUN_INSNS);

    pebs_disable(0);
    set_counter(0, (branches ? BRANCHES : INSNS) | SEL_USR, start);
    wrmsr(MSR_STATUS_RESET, 1 | STATUS_CTR_FRZ);
    apic_write(APIC_LVT_PMI, APIC_NMI);

    fault_expected = true;
    run_msr(workloads[i].work, workloads[i].arg, true, MSR_GLOBAL_CTRL,
            all_counters | metrics_bit);
    fault_expected = false;

    if (!(rdmsr(MSR_STATUS) & STATUS_CTR_FRZ)) {
        check_eq(counter(0), end & COUNTER_MASK);
        check_eq(rdmsr(MSR_STATUS) & 1, end > COUNTER_MASK);
    }
}

static void check_counters(void)
{
    uint64_t value;

    for (int i = 0; i < nr_gp; i++) {
        check_in(counter(i), 0, COUNTER_MASK);
        check_eq(try_rdpmc(i, false, &value), 0);
        check_eq(value, counter(i));
    }
    for (int i = 0; i < MAX_FIXED; i++) {
        if (has_fixed(i)) {
            check_in(rdmsr(MSR_FIXED + i), 0, COUNTER_MASK);
        }
    }
    value = metrics_bit ? rdmsr(MSR_METRICS) : 0;
    if (value) {
        check_eq(METRIC(value, 0) + METRIC(value, 1) + METRIC(value, 2) +
                 METRIC(value, 3), 255);
    }
    check_eq(rdmsr(MSR_STATUS) &
             ~(all_counters | metrics_bit | BITS(58, 2) | BITS(61, 2) |
               (arch_pebs ? STATUS_ARCH_BUFFER : 0)), 0);
}

static void random_round(void)
{
    /* The area may be misaligned, and lie across two pages. */
    DSArea *area = (DSArea *)(WINDOW(AREA_PAGE + 1) - below(sizeof(DSArea)));
    DSBuffer bts, pebs;

    random_buffer(&bts);
    random_buffer(&pebs);
    area->bts = bts;
    area->pebs = pebs;
    for (int i = 0; i < ARRAY_SIZE(area->reset); i++) {
        area->reset[i] = random_value(-1);
    }
    wrmsr(MSR_DS_AREA, below(16) ? ADDR(area) : WINDOW(AREA_PAGE - 1));
    if (arch_pebs) {
        unsigned n = 1 + below(nr_gp - 1);

        wrmsr(MSR_PEBS_BASE, below(8) ? ADDR(memory[5]) : APIC_BASE);
        wrmsr(MSR_PEBS_INDEX, next() & BITS(4, 8));
        pebs_counter(n, random_select(), 1 + below(30), 1 + below(30));
        wrmsr(MSR_V6_CFG_C(n), rdmsr(MSR_V6_CFG_C(n)) | (next() & CFG_GROUPS));
    }

    for (int i = 0; i < 12; i++) {
        random_access();
    }
    if (arch_lbr && !below(4)) {
        random_xrstors();
    }
    if (below(2)) {
        wrmsr(MSR_DEBUGCTL, DEBUGCTL_STORE | (next() & (BITS(8, 4) | 1)));
    }
    run_with_witness();
    wrmsr(MSR_DEBUGCTL, 0);

    check_counters();
    check_buffer(&area->bts, &bts);
    check_buffer(&area->pebs, &pebs);
}

void test_random(void)
{
    uint64_t seed = option("seed", 1), rounds = option("rounds", 300), round;

    ml_printf("# seed=%lu rounds=%lu\n", seed, rounds);
    state = seed;
    xsave_enable();
    fill(memory, CANARY, sizeof(memory));
    for (int i = 0; i < 2; i++) {
        map_window(AREA_PAGE + i, memory[1 + 2 * i], PTE_ALL);
        map_window(BUFFER_PAGE + i, memory[5 + 2 * i], PTE_ALL);
    }
    map_window(READ_ONLY_PAGE, memory[8], PTE_PRESENT);

    for (round = 0; round < rounds && !failing(); round++) {
        random_round();
    }
    if (failing()) {
        ml_printf("# in round %lu\n", round);
    }
    result("random: registers, counts and buffer limits hold");

    for (int page = 0; page < ARRAY_SIZE(memory); page += 2) {
        for (int i = 0; i < PAGE_SIZE; i++) {
            check_eq(memory[page][i], CANARY);
        }
    }
    result("random: nothing is stored outside the writable pages");

    set_counter(0, INSNS | SEL_RINGS, 0);
    run(work_loop, 100, false);
    check_eq(counter(0), 200 + KERNEL_RUN_INSNS);
    result("random: the PMU counts afterwards");
}
