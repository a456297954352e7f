/*
 * Intel PMU test: options and TAP output
 *
 * The command line (-append) names the groups to run, and may set "seed=N" and
 * "rounds=N" for the random one.  Without a group, "basic", "bad-ds" and
 * "random" run.  The machine should have two CPUs, and must be able to reboot.
 * The groups "sleep" and "skid" need the CPU properties that run.sh gives them.
 *
 * The exact counts rest on the rules in docs/system/i386/pmu.rst, so a real CPU
 * is not expected to pass.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define MAX_DIAGNOSTICS 8

static const Model models[] = {
    { 94, SKYLAKE, 4, 4, 0x7, 3 },
    { 106, COVE, 5, 8, 0xf, 4, 5, 4 },
    { 143, COVE, 5, 8, 0xf, 4, 6, 8, .arch_lbr = true },
    { 151, COVE, 5, 8, 0xf, 4, 6, 8, true, .core_type = 0x40000001 },
    { 151, GRACEMONT, 5, 6, 0x7, 4, 5, 0, true, .core_type = 0x20000001 },
    { 173, COVE, 5, 8, 0xf, 5, 6, 8, .arch_lbr = true, .logging = true },
    { 221, DARKMONT, 6, 8, 0x77, 15, 8, 0, true, true, 0x20000004 },
};

const Model *model;
bool arch_lbr, adaptive, arch_pebs;
unsigned nr_gp;
uint64_t all_counters, metrics_bit;

static char cmdline[256];
static unsigned tests, failed_tests, failed_checks;

/* The value of "name=N", 1 for a plain "name", or else @otherwise */
uint64_t option(const char *name, uint64_t otherwise)
{
    for (const char *word = cmdline; *word; word++) {
        const char *p = word, *n = name;
        uint64_t value = 0;

        if (word != cmdline && word[-1] != ' ') {
            continue;
        }
        while (*n && *p == *n) {
            p++, n++;
        }
        if (!*n && (!*p || *p == ' ')) {
            return 1;
        }
        if (!*n && *p == '=') {
            while (*++p >= '0' && *p <= '9') {
                value = value * 10 + *p - '0';
            }
            return value;
        }
    }
    return otherwise;
}

void pmu_clear(void)
{
    wrmsr(MSR_GLOBAL_CTRL, 0);
    wrmsr(MSR_DEBUGCTL, 0);
    if (arch_pebs) {
        for (uint64_t left = all_counters; left; left &= left - 1) {
            wrmsr(MSR_V6_CFG_C(__builtin_ctzl(left)), 0);
        }
        wrmsr(MSR_PEBS_BASE, 0);
        wrmsr(MSR_PEBS_INDEX, 0);
    } else {
        wrmsr(MSR_PEBS_ENABLE, 0);
    }
    wrmsr(MSR_DS_AREA, 0);
    wrmsr(MSR_PEBS_LD_LAT, 0);
    if (adaptive) {
        wrmsr(MSR_PEBS_DATA_CFG, 0);
    }
    lbr_clear();
    for (int i = 0; i < nr_gp; i++) {
        set_counter(i, 0, 0);
    }
    wrmsr(MSR_FIXED_CTRL, 0);
    for (int i = 0; i < MAX_FIXED; i++) {
        if (has_fixed(i)) {
            wrmsr(MSR_FIXED + i, 0);
        }
    }
    if (metrics_bit) {
        wrmsr(MSR_METRICS, 0);
    }
    wrmsr(MSR_STATUS_RESET, rdmsr(MSR_STATUS));
    machine_quiesce();
}

void set_counter(unsigned n, uint64_t select, uint64_t value)
{
    wrmsr(MSR_EVTSEL + n, select);
    wrmsr(MSR_FULL_PMC + n, value & COUNTER_MASK);
}

uint64_t counter(unsigned n)
{
    return rdmsr(MSR_PMC + n);
}

void run(Workload work, uint64_t arg, bool user)
{
    run_msr(work, arg, user, MSR_GLOBAL_CTRL, all_counters);
}

bool check_range(uint64_t value, uint64_t min, uint64_t max, const char *what,
                 const char *func, int line)
{
    if (value >= min && value <= max) {
        return true;
    }
    if (failed_checks++ < MAX_DIAGNOSTICS) {
        ml_printf("# %s:%d: %s is 0x%lx, not 0x%lx", func, line, what, value,
                  min);
        ml_printf(min == max ? "\n" : " to 0x%lx\n", max);
    }
    return false;
}

bool failing(void)
{
    return failed_checks;
}

void begin_result(void)
{
    ml_printf("%s %d ", failing() ? "not ok" : "ok", ++tests);
    failed_tests += failing();
    failed_checks = 0;
}

void end_result(void)
{
    ml_printf("\n");
    pmu_clear();
}

/* unexpected_entry calls this. */
void bail_out(uint64_t top, uint64_t next)
{
    ml_printf("Bail out! Unexpected exception, stack 0x%lx 0x%lx\n", top, next);
    outb(0xf4, 1);
    asm volatile("cli; hlt");
}

static void identify(void)
{
    uint32_t regs[4];
    unsigned number;

    cpuid(1, regs);
    number = (regs[0] >> 4 & 0xf) | (regs[0] >> 12 & 0xf0);
    cpuid(0x1a, regs);
    model = &models[0];
    for (int i = 0; i < ARRAY_SIZE(models); i++) {
        if (models[i].number == number &&
            (!models[i].core_type || models[i].core_type == regs[0])) {
            model = &models[i];
        }
    }
    arch_lbr = model->arch_lbr;
    arch_pebs = model->pebs_format == 15;
    adaptive = model->pebs_format >= 4 && !arch_pebs;
    nr_gp = model->nr_gp;
    all_counters = BITS(0, nr_gp) | (uint64_t)model->fixed << 32;
    metrics_bit = model->nr_metrics ? GLOBAL_METRICS : 0;
}

int main(void)
{
    bool all;

    fw_cfg_read(FW_CFG_CMDLINE, cmdline, sizeof(cmdline) - 1);
    all = !option("basic", 0) && !option("bad-ds", 0) && !option("random", 0) &&
          !option("off", 0) && !option("endless", 0) && !option("sleep", 0) &&
          !option("skid", 0);

    machine_init();
    identify();

    if (option("basic", all)) {
        test_reset();
        test_registers();
        test_counting();
        test_overflow();
        test_topdown();
        test_lbr();
        test_xsave();
        test_bts();
        if (arch_pebs) {
            test_arch_pebs();
        } else {
            test_pebs();
        }
        test_memory();
        test_init();
    }
    pmu_clear();
    if (option("bad-ds", all)) {
        test_bad_ds();
    }
    if (option("random", all)) {
        test_random();
    }
    if (option("sleep", 0)) {
        test_suspend();
        test_sleep();
    }
    if (option("skid", 0)) {
        test_skid();
    }
    if (option("off", 0)) {
        test_off();
    }
    if (option("endless", 0)) {
        test_endless();
    }
    ml_printf("1..%d\n", tests);
    return failed_tests != 0;
}
