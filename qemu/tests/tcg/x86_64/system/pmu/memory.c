/*
 * Intel PMU test: loads and stores, and their addresses in PEBS records
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define LATENCY         100
#define LOCAL_DRAM      0x0a

#define ATOM            (model->core >= GRACEMONT)
#define LOAD_LATENCY    (ATOM ? EVENT(0xd0, 5) : EVENT(0xcd, 1))
#define STORE_LATENCY   (ATOM ? EVENT(0xd0, 6) : EVENT(0xcd, 2))

/* The offsets that work_memory accesses.  The CALL and the RET come on top. */
static const unsigned loads[] = { 0, 16, 24, 32, 48, 8 };
static const unsigned stores[] = { 8, 16, 24, 32, 64 };

static uint64_t data[16] __attribute__((aligned(PAGE_SIZE)));

typedef struct Sample {
    uint64_t ip, address, source, latency;
} Sample;

static void start_sampling(unsigned n, uint64_t select, uint64_t period)
{
    pebs_counter(n, select | SEL_USR | (adaptive ? SEL_ADAPTIVE : 0), period,
                 period);
    if (adaptive) {
        wrmsr(MSR_PEBS_DATA_CFG, DATA_CFG_MEMORY);
    } else if (arch_pebs) {
        wrmsr(MSR_V6_CFG_C(n), rdmsr(MSR_V6_CFG_C(n)) | CFG_MEMORY);
    }
}

/* All zeros if there is no such record */
static Sample sample(unsigned n)
{
    unsigned words = arch_pebs ? 16 : adaptive ? 8 : 25;
    const uint64_t *p = (uint64_t *)ds.pebs.base + n * words;

    if (8 * n * words >= pebs_used()) {
        return (Sample) { };
    }
    if (arch_pebs) {
        return (Sample) { p[2], p[8], p[13], p[14] };
    }
    return adaptive ? (Sample) { p[1], p[4], p[5], p[6] }
                    : (Sample) { p[22], p[19], p[20], p[21] };
}

static void run_sampled(uint64_t select, uint64_t period)
{
    pebs_prepare(PAGE_SIZE, 2 * PAGE_SIZE);
    start_sampling(0, select, period);
    run(work_memory, ADDR(data), true);
}

static void test_addresses(const char *name, uint64_t select, bool store,
                           bool timed)
{
    const unsigned *offsets = store ? stores : loads;
    unsigned n = store ? ARRAY_SIZE(stores) : ARRAY_SIZE(loads);
    uint64_t latency = LATENCY | (arch_lbr ? (uint64_t)LATENCY << 32 : 0);

    run_sampled(select, 1);
    for (int i = 0; i < n; i++) {
        Sample s = sample(i + store);

        check_eq(s.address, ADDR(data) + offsets[i]);
        check_eq(s.source, timed ? LOCAL_DRAM : 0);
        check_eq(s.latency, timed ? latency : 0);
    }
    check(sample(n).ip);
    check_eq(sample(n + 1).ip, 0);
    if (!store) {
        check_eq(sample(0).ip, ADDR(memory_load));
    }

    run_sampled(select, 3);
    check_eq(sample(0).address, ADDR(data) + offsets[2 - store]);
    check_eq(sample(1).address, ADDR(data) + offsets[5 - store]);
    result("memory: the records of %s", name);
}

static void test_counts(bool user)
{
    set_counter(0, LOADS | SEL_RING(user), 0);
    set_counter(1, STORES | SEL_RING(user), 0);
    set_counter(2, LOADS | SEL_RING(user) | SEL_CMASK(1) | SEL_EDGE, 0);
    run(work_memory, ADDR(data), user);
    check_eq(counter(0), ARRAY_SIZE(loads) + 1);
    check_eq(counter(1), ARRAY_SIZE(stores) + 1);
    check_eq(counter(2), 4);
    result("memory: loads and stores count, ring %d", RING(user));
}

void test_memory(void)
{
    test_counts(false);
    test_counts(true);

    map_window(1, data, PTE_WRITE | PTE_USER);
    set_counter(0, STORES | SEL_USR, 0);
    run(work_store, WINDOW(1), true);
    check_eq(counter(0), 2);
    result("memory: a store that is restarted counts once");

    test_addresses("loads", LOADS, false, false);
    test_addresses("stores", STORES, true, false);
    test_addresses("load latency", LOAD_LATENCY, false, true);
    if (arch_lbr) {
        test_addresses("store latency", STORE_LATENCY, true, true);
    }

    for (int slow = 0; slow < 2; slow++) {
        wrmsr(MSR_PEBS_LD_LAT, LATENCY - slow);
        run_sampled(LOAD_LATENCY, 1);
        check_eq(sample(0).ip != 0, slow);
    }
    check_eq(try_wrmsr(MSR_PEBS_LD_LAT, BIT(16)), VECTOR_GP);
    result("memory: only loads above the threshold count");

    /* MOVS is the sixth of both. */
    pebs_prepare(PAGE_SIZE, 2 * PAGE_SIZE);
    start_sampling(0, LOADS, 6);
    start_sampling(1, STORES, 6);
    run(work_memory, ADDR(data), true);
    check_eq(sample(0).ip, sample(1).ip);
    check_eq(sample(0).address, ADDR(data) + 8);
    check_eq(sample(1).address, ADDR(data) + 64);
    result("memory: a load and a store that coincide get a record each");
}
