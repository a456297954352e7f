/*
 * State of the emulated Intel PMU
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef I386_PMU_STATE_H
#define I386_PMU_STATE_H

#define PMU_MAX_GP      8
#define PMU_MAX_FIXED   7
#define PMU_MAX_METRICS 8
#define PMU_MAX_LBR     32
#define PMU_NR_LOGGED   4       /* counters whose events the LBR can log */

/* The PMU tells two rings apart: index 0 is CPL 0, and index 1 is the rest. */
#define PMU_NR_RINGS    2

typedef enum PMUBranch {
    PMU_BR_COND_TAKEN,
    PMU_BR_COND_NOT_TAKEN,
    PMU_BR_JMP,
    PMU_BR_JMP_IND,
    PMU_BR_CALL,
    PMU_BR_CALL_NEXT,       /* a direct call to the next instruction */
    PMU_BR_CALL_IND,
    PMU_BR_RET,
    PMU_BR_FAR,             /* includes system calls, interrupts and IRET */
    PMU_NR_BRANCHES,
    PMU_BR_NONE = PMU_NR_BRANCHES,
} PMUBranch;

typedef enum PMUMemoryOp {
    PMU_LOAD,
    PMU_STORE,
    PMU_NR_MEMORY_OPS,
} PMUMemoryOp;

/* What one CPU generation offers. */
typedef struct PMUModel {
    unsigned version;
    uint32_t core_type;     /* CPUID.1AH:EAX */
    /* For the larger core of a hybrid CPU, the other one */
    const struct PMUModel *efficient;
    unsigned nr_gp;
    unsigned fixed;         /* the set of fixed counters */
    unsigned slots;         /* topdown slots in a cycle */
    unsigned nr_metrics;    /* in PERF_METRICS */
    bool arch_lbr;
    bool lbr_logging;
    unsigned pebs_format;
    bool adaptive_pebs;
    bool instruction_latency;   /* PEBS has it next to the cache's */
    /* For each umask bit of BR_INST_RETIRED, the set of PMUBranch it counts */
    uint16_t branch_umask[8];
    bool inverted_umask;    /* the clear bits select */
    /* Its events besides branches, instructions and cycles */
    const struct PMUEventCode *events;
} PMUModel;

typedef struct PMULBREntry {
    uint64_t from;
    uint64_t to;
    uint64_t info;
} PMULBREntry;

/* Only the vCPU's own thread touches this while the machine runs. */
typedef struct PMUState {
    /*
     * Translated code does not update the counters.  It takes each retired
     * instruction off its ring's budget and tallies branches; pmu_sync()
     * folds both into the counters.  A block starts only if the budget covers
     * all of it, and no counter can overflow before the budget is spent.
     */
    int32_t budget[PMU_NR_RINGS];
    int32_t granted[PMU_NR_RINGS];      /* the budget at the last pmu_sync() */
    uint32_t branches[PMU_NR_RINGS * PMU_NR_BRANCHES];
    uint32_t traced[PMU_NR_RINGS];      /* the PMUBranch that call a helper */
    uint32_t branch_budget;             /* traced branches until pmu_sync() */
    uint64_t last_ip;                   /* last instruction of the block */

    /* With HF_PMU_MEM_MASK: the instructions that access memory, and where */
    uint32_t accesses[PMU_NR_RINGS * PMU_NR_MEMORY_OPS];
    uint64_t last_address[PMU_NR_MEMORY_OPS];

    uint64_t cycles;                    /* since reset, up to pmu_sync() */
    uint64_t tsc;                       /* at the last pmu_sync(), if timed */
    uint64_t running;                   /* counters, by IA32_PERF_GLOBAL_CTRL */
    uint64_t asserted;                  /* the same, for edge detection */
    bool timed;                         /* a counter follows the TSC */
    bool user;                          /* the ring that has the budget */
    bool bts_interrupt;                 /* raised by the next pmu_sync() */
    uint64_t pmi_due;                   /* the cycle of a late PMI, or zero */
    uint64_t skids;                     /* how many have been drawn */

    uint64_t gp[PMU_MAX_GP];
    uint64_t evtsel[PMU_MAX_GP];
    uint64_t fixed[PMU_MAX_FIXED];
    uint64_t fixed_ctrl;
    uint64_t global_ctrl;
    uint64_t global_status;
    uint64_t debugctl;
    uint64_t metrics[PMU_MAX_METRICS];  /* in 255ths of a slot */

    /* Both kinds of LBR are a ring, whose youngest entry is lbr[lbr_tos]. */
    PMULBREntry lbr[PMU_MAX_LBR];
    PMULBREntry ler;
    uint64_t lbr_ctl;                   /* MSR_LBR_SELECT or IA32_LBR_CTL */
    uint64_t lbr_cycles;                /* the time of the youngest entry */
    /* Events since that entry, less those that pmu_sync() has yet to add */
    int64_t lbr_events[PMU_NR_LOGGED];
    uint32_t lbr_depth;
    uint32_t lbr_tos;
    uint32_t lbr_filter[PMU_NR_RINGS];  /* the PMUBranch that are recorded */

    uint64_t ds_area;
    uint64_t pebs_enable;
    uint64_t pebs_data_cfg;
    uint64_t latency_threshold;

    /* Architectural PEBS.  The enable bits of these are in pebs_enable. */
    uint64_t pebs_cfg[PMU_MAX_GP + PMU_MAX_FIXED];
    uint64_t pebs_base;
    uint64_t pebs_index;
} PMUState;

#endif /* I386_PMU_STATE_H */
