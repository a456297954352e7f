/*
 * Intel PMU test: what its C and assembly files share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef PMU_TEST_H
#define PMU_TEST_H

#define KERNEL_CS       0x08
#define USER_SS         0x1b
#define USER_CS         0x23
#define TSS_SELECTOR    0x28

#define VECTOR_DB       1
#define VECTOR_NMI      2
#define VECTOR_BP       3
#define VECTOR_UD       6
#define VECTOR_NM       7
#define VECTOR_GP       13
#define VECTOR_PF       14
#define VECTOR_IRQ      0x40
#define VECTOR_RELOAD   0x41
#define VECTOR_NOP      0x80
#define VECTOR_EXIT     0x81

/* The kinds of branches, in the order of the IA32_LBR_CTL filter bits */
#define KIND_COND       0
#define KIND_JMP        1
#define KIND_JMP_IND    2
#define KIND_CALL       3
#define KIND_CALL_IND   4
#define KIND_RET        5
#define KIND_FAR        6
#define KIND_NOT_TAKEN  7

#define SLED_LENGTH     600     /* more than fits in a translation block */
#define REGS_INSNS      24      /* of work_regs, up to regs_after */
#define REGS_VALUE      0x1234567800    /* plus the register's number */
#define IRQ_INSNS       7       /* of irq_entry */

/* Where the second CPU finds its code and data */
#define AP_CODE         0x8000
#define AP_DONE         0x8400
#define AP_NMIS         0x8404
#define AP_LINE         0x8800  /* what ap_mwait monitors */
#define AP_OPS          0x8410
#define AP_OP_INSNS     10      /* from one WRMSR to the next */

/* Low RAM that the firmware keeps over a reboot */
#define RESUME_NOTE     0x500

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <minilib.h>
#include "regs.h"

#define ARRAY_SIZE(a)   (sizeof(a) / sizeof((a)[0]))
#define ADDR(p)         ((uint64_t)(p))

/* entry.S */

/* Runs in either ring, and takes one argument. */
typedef const char Workload[];

/*
 * Write @value to @msr, call @work in ring 0 or 3, and write zero to @msr.
 * The counts below include the first WRMSR and the RET of @work.
 */
void run_msr(Workload work, uint64_t arg, bool user, uint32_t msr,
             uint64_t value);
#define KERNEL_RUN_INSNS        6
#define KERNEL_RUN_BRANCHES     2
#define USER_RUN_INSNS          3
#define USER_RUN_BRANCHES       3
#define USER_RUN_OS_INSNS       5
#define USER_RUN_OS_BRANCHES    1
/* The instructions in the ring of @work that come before it */
#define LEAD_IN(user)           ((user) ? 1 : 2)

extern const char unexpected_entry[], nop_entry[], ud_entry[], gp_entry[],
    pf_entry[], irq_entry[], reload_entry[], exit_entry[], syscall_entry[],
    nm_entry[], long_ud_entry[], enabling_wrmsr[], ap_code[], ap_start[],
    ap_nmi[], ap_mwait[], ap_resume[], ap_end[];

/*
 * #UD, #NM and #GP skip two bytes if a fault is expected, or else end the test.
 * All but ud_entry go to fault_resume instead, if a workload has set it.
 */
extern uint64_t fault_expected, fault_vector;
/* NMIs and VECTOR_IRQ are counted, and the last interrupted address is kept. */
extern uint64_t irqs, irq_ip;
/* VECTOR_RELOAD also writes this to counter 0 and unmasks the LVT entry. */
extern uint64_t reload_value;

/* workloads.S */

/* A branch, and the instructions since the one before, itself included */
typedef struct Step {
    uint64_t from, to;
    uint8_t kind, insns, from_user, to_user;
} Step;

/* All branches of a run_msr(), up to a step whose source is zero */
extern const Step mix_kernel_steps[], mix_user_steps[], syscall_steps[];

extern Workload work_empty, work_loop, work_sled, work_mix, work_int,
    work_int3, work_syscall, work_ud, work_store, work_call, work_rep,
    work_rep_store, work_rep_scan, work_ipi, work_wait, work_hlt, work_pause,
    work_mmio, work_patch, work_step, work_tsc, work_rdpmc, work_rewrite,
    work_regs, work_nest, work_xsavec, work_xsaves, work_xrstor, work_xrstors,
    work_memory;
extern const char loop_branch[], ud_insn[], ipi_after[], regs_insn[],
    regs_after[], nest_call[], nest_bottom[], memory_load[];
extern uint64_t work_result, work_components;

/* machine.c */

/* Pages that tests map one by one.  #PF makes page 1 present. */
#define WINDOW(page)    (BIT(39) + (page) * PAGE_SIZE)
#define WINDOW_PAGES    16

#define FW_CFG_NB_CPUS  0x05
#define FW_CFG_CMDLINE  0x15

extern uint64_t window_ptes[];

void machine_init(void);
void machine_quiesce(void);
void set_gate(unsigned vector, const char *entry);
void map_window(unsigned page, void *memory, uint64_t flags);
void start_timer(uint32_t mode, uint32_t ns);
void fw_cfg_read(uint16_t key, void *data, unsigned size);
void fill(void *data, uint8_t byte, uint64_t size);
void outb(uint16_t port, uint8_t value);
void outw(uint16_t port, uint16_t value);
void cpuid(uint32_t leaf, uint32_t regs[4]);
void cpuid_count(uint32_t leaf, uint32_t subleaf, uint32_t regs[4]);
void change_cr4(uint64_t bits, bool set);
uint32_t apic_read(unsigned reg);
void apic_write(unsigned reg, uint32_t value);
uint64_t rdtsc(void);
uint64_t rdmsr(uint32_t msr);
void wrmsr(uint32_t msr, uint64_t value);
/* These return the vector of the fault, or zero. */
int try_rdmsr(uint32_t msr, uint64_t *value);
int try_wrmsr(uint32_t msr, uint64_t value);
int try_rdpmc(uint64_t index, bool user, uint64_t *value);
int try_work(Workload work, uint64_t arg, bool user);

/* main.c */

typedef enum Core { SKYLAKE, COVE, GRACEMONT, DARKMONT } Core;

/* What the CPU should have */
typedef struct Model {
    unsigned number;
    Core core;              /* which events it has */
    unsigned version, nr_gp, fixed, pebs_format, slots, nr_metrics;
    bool arch_lbr, logging;
    uint32_t core_type;     /* CPUID.1AH:EAX */
} Model;

extern const Model *model;
extern bool arch_lbr, adaptive, arch_pebs;
extern unsigned nr_gp;
extern uint64_t all_counters, metrics_bit;

#define has_fixed(n)    (model->fixed & BIT(n))
#define HYBRID          (model->number == 151)

uint64_t option(const char *name, uint64_t otherwise);
void pmu_clear(void);
void set_counter(unsigned n, uint64_t select, uint64_t value);
uint64_t counter(unsigned n);
/* run_msr() with IA32_PERF_GLOBAL_CTRL and all counters */
void run(Workload work, uint64_t arg, bool user);

/* A test is some checks and then a result(), which also clears the PMU. */
bool check_range(uint64_t value, uint64_t min, uint64_t max, const char *what,
                 const char *func, int line);
void begin_result(void);
void end_result(void);
bool failing(void);

#define check_in(value, min, max) \
    check_range(value, min, max, #value, __func__, __LINE__)
#define check_eq(value, expected) ({                                    \
    uint64_t expected_ = (expected);                                    \
    check_range(value, expected_, expected_, #value, __func__, __LINE__); \
})
#define check(condition) check_eq(!!(condition), true)
#define result(...) (begin_result(), ml_printf(__VA_ARGS__), end_result())
#define RING(user) ((user) ? 3 : 0)

/* lbr.c */

#define LBR_OS          BIT(0)
#define LBR_USR         BIT(1)
#define LBR_ALL_KINDS   BITS(0, 7)
#define LBR_ENABLE_MSR  (arch_lbr ? MSR_ARCH_LBR_CTL : MSR_DEBUGCTL)

/* Set the filters.  Returns the value for LBR_ENABLE_MSR that starts it. */
uint64_t lbr_prepare(unsigned rings, unsigned kinds, bool call_stack);
Branch lbr_entry(unsigned age);
void lbr_clear(void);

/* ds.c */

#define PEBS_SIZE       (arch_pebs ? 64 : adaptive ? 32 : 200)
#define FIXED_RESET     (model->pebs_format >= 5 ? 32 : 8)

extern DSArea ds;

/* Empty buffers, with room and a threshold in bytes */
void bts_prepare(uint64_t size, uint64_t threshold);
void pebs_prepare(uint64_t size, uint64_t threshold);
void pebs_counter(unsigned n, uint64_t select, uint64_t first, uint64_t period);
uint64_t pebs_ip(unsigned record);
/* The bytes in the buffer, and a way to drop them */
uint64_t pebs_used(void);
void pebs_rewind(void);
void pebs_disable(unsigned n);
/* The state at regs_after: RFLAGS, RIP and the registers */
void check_gprs(const uint64_t *p);

/* lifecycle.c */

void ap_load(const char *entry);
/* Start the second CPU at @entry, and wait until it is done, but at most @ms */
bool ap_start_at(const char *entry, unsigned ms);
void nap(void);

/* xsave.c */

void xsave_enable(void);
/* Run one of the XSAVE workloads in ring 0.  Returns the vector of a fault. */
int try_xsave(Workload work, void *area, uint64_t components);

/* The groups of tests */
void test_reset(void);
void test_registers(void);
void test_counting(void);
void test_overflow(void);
void test_topdown(void);
void test_skid(void);
void test_lbr(void);
void test_xsave(void);
void test_bts(void);
void test_pebs(void);
void test_arch_pebs(void);
void test_memory(void);
void test_init(void);
void test_sleep(void);
void test_suspend(void);
void test_bad_ds(void);
void test_random(void);
void test_off(void);
void test_endless(void);

#endif /* __ASSEMBLER__ */
#endif
