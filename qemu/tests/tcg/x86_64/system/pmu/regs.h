/*
 * Intel PMU test: registers and memory layouts, as the Intel SDM gives them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef PMU_TEST_REGS_H
#define PMU_TEST_REGS_H

#include <stdint.h>

#define BIT(n)              (1UL << (n))
#define BITS(first, count)  ((BIT(count) - 1) << (first))

#define MSR_APIC_BASE       0x1b
#define MSR_PMC             0xc1
#define MSR_EVTSEL          0x186
#define MSR_MISC_ENABLE     0x1a0
#define MSR_LBR_SELECT      0x1c8
#define MSR_LBR_TOS         0x1c9
#define MSR_DEBUGCTL        0x1d9
#define MSR_LER_FROM        0x1dd
#define MSR_LER_TO          0x1de
#define MSR_LER_INFO        0x1e0
#define MSR_FIXED           0x309
#define MSR_METRICS         0x329
#define MSR_CAPABILITIES    0x345
#define MSR_FIXED_CTRL      0x38d
#define MSR_STATUS          0x38e
#define MSR_GLOBAL_CTRL     0x38f
#define MSR_STATUS_RESET    0x390
#define MSR_STATUS_SET      0x391
#define MSR_INUSE           0x392
#define MSR_PEBS_ENABLE     0x3f1
#define MSR_PEBS_DATA_CFG   0x3f2
#define MSR_PEBS_BASE       0x3f4
#define MSR_PEBS_INDEX      0x3f5
#define MSR_PEBS_LD_LAT     0x3f6
#define MSR_FULL_PMC        0x4c1
#define MSR_DS_AREA         0x600
#define MSR_LBR_FROM        0x680
#define MSR_LBR_TO          0x6c0
#define MSR_X2APIC          0x800
#define MSR_XSS             0xda0
#define MSR_LBR_INFO        0xdc0
#define MSR_ARCH_LBR_INFO   0x1200
#define MSR_ARCH_LBR_CTL    0x14ce
#define MSR_ARCH_LBR_DEPTH  0x14cf
#define MSR_ARCH_LBR_FROM   0x1500
#define MSR_ARCH_LBR_TO     0x1600

/* Version 6, by the counter's bit in IA32_PERF_GLOBAL_CTRL */
#define MSR_V6_COUNTER(n)   (0x1900 + 4 * (n))
#define MSR_V6_CFG_A(n)     (MSR_V6_COUNTER(n) + 1)
#define MSR_V6_CFG_B(n)     (MSR_V6_COUNTER(n) + 2)
#define MSR_V6_CFG_C(n)     (MSR_V6_COUNTER(n) + 3)

#define NR_FIXED            3       /* that every model has */
#define MAX_FIXED           8
#define NR_LBR              32
#define COUNTER_MASK        BITS(0, 48)
#define RDPMC_METRICS       BIT(29)
#define RDPMC_FIXED         BIT(30)

/* IA32_PERFEVTSELx; the events include the enable bit. */
#define SEL_USR             BIT(16)
#define SEL_OS              BIT(17)
#define SEL_RINGS           (SEL_USR | SEL_OS)
#define SEL_RING(user)      ((user) ? SEL_USR : SEL_OS)
#define SEL_EDGE            BIT(18)
#define SEL_INT             BIT(20)
#define SEL_EN              BIT(22)
#define SEL_INV             BIT(23)
#define SEL_CMASK(n)        ((uint64_t)(n) << 24)
#define SEL_ADAPTIVE        BIT(34)
#define SEL_LBR_LOG         BIT(35)
#define EVENT(code, umask)  (SEL_EN | (umask) << 8 | (code))
#define CYCLES              EVENT(0x3c, 0)
#define REF_CYCLES          EVENT(0x3c, 1)
#define INSNS               EVENT(0xc0, 0)
#define BRANCHES            EVENT(0xc4, 0)
#define SLOTS               EVENT(0xa4, 1)
#define LOADS               EVENT(0xd0, 0x81)
#define STORES              EVENT(0xd0, 0x82)

/* PERF_METRICS */
#define METRIC(value, n)    ((uint8_t)((value) >> 8 * (n)))

/* IA32_FIXED_CTR_CTRL */
#define FIXED_OS(n)         BIT(4 * (n))
#define FIXED_USR(n)        BIT(4 * (n) + 1)
#define FIXED_RINGS(n)      (FIXED_OS(n) | FIXED_USR(n))
#define FIXED_PMI(n)        BIT(4 * (n) + 3)
#define FIXED_ADAPTIVE(n)   BIT(4 * (n) + 32)

/* IA32_PERF_GLOBAL_CTRL and IA32_PERF_GLOBAL_STATUS */
#define GLOBAL_FIXED(n)     BIT(32 + (n))
#define GLOBAL_METRICS      BIT(48)
#define STATUS_ARCH_BUFFER  BIT(54)
#define STATUS_LBR_FRZ      BIT(58)
#define STATUS_CTR_FRZ      BIT(59)
#define STATUS_UNCORE       BIT(61)
#define STATUS_BUFFER       BIT(62)
#define STATUS_COND_CHGD    BIT(63)

#define DEBUGCTL_LBR        BIT(0)
#define DEBUGCTL_TR         BIT(6)
#define DEBUGCTL_BTS        BIT(7)
#define DEBUGCTL_STORE      (DEBUGCTL_TR | DEBUGCTL_BTS)
#define DEBUGCTL_BTINT      BIT(8)
#define DEBUGCTL_OFF_OS     BIT(9)
#define DEBUGCTL_OFF_USR    BIT(10)
#define DEBUGCTL_FRZ_LBR    BIT(11)
#define DEBUGCTL_FRZ_CTR    BIT(12)

#define DATA_CFG_MEMORY     BIT(0)
#define DATA_CFG_GPRS       BIT(1)
#define DATA_CFG_XMMS       BIT(2)
#define DATA_CFG_LBRS       BIT(3)
#define DATA_CFG_NR_LBRS(n) (((n) - 1UL) << 24)

/* CFG_C, and the header of a record of architectural PEBS */
#define CFG_LBRS(code)      ((uint64_t)(code) << 40)
#define CFG_XMMS            BIT(49)
#define CFG_GPRS            BIT(61)
#define CFG_MEMORY          BIT(62)
#define CFG_GROUPS          (CFG_LBRS(3) | CFG_XMMS | CFG_GPRS | CFG_MEMORY)
#define CFG_ENABLE          BIT(63)

/* IA32_PEBS_INDEX */
#define INDEX_OFFSET        BITS(4, 23)
#define INDEX_FULL          BIT(31)
#define INDEX_THRESHOLD(n)  (BIT(32) | (uint64_t)(n) << 32)

#define CR4_PCE             BIT(8)
#define CR4_OSFXSR          BIT(9)
#define CR4_OSXSAVE         BIT(18)
#define CR4_PKE             BIT(22)

/* State components of XSAVE */
#define XSTATE_X87          BIT(0)
#define XSTATE_SSE          BIT(1)
#define XSTATE_AVX          BIT(2)
#define XSTATE_PKRU         BIT(9)
#define XSTATE_LBR          BIT(15)
#define XSTATE_COMPACTED    BIT(63)

#define PAGE_SIZE           4096
#define PTE_PRESENT         BIT(0)
#define PTE_WRITE           BIT(1)
#define PTE_USER            BIT(2)
#define PTE_ALL             (PTE_PRESENT | PTE_WRITE | PTE_USER)

#define APIC_BASE           0xfee00000UL
#define APIC_SVR            0xf0
#define APIC_ICR            0x300
#define APIC_ICR_HIGH       0x310
#define APIC_LVT_TIMER      0x320
#define APIC_LVT_PMI        0x340
#define APIC_TIMER_COUNT    0x380
#define APIC_TIMER_LEFT     0x390
#define APIC_TIMER_DIVIDE   0x3e0
#define APIC_SVR_ON         0x1ff
#define APIC_NMI            0x400
#define APIC_INIT           0x4500
#define APIC_SIPI           0x4600
#define APIC_MASKED         BIT(16)
#define APIC_PERIODIC       BIT(17)

/* An entry of the LBR or a record of the BTS */
typedef struct Branch {
    uint64_t from, to, info;
} Branch;

typedef struct LBRState {
    uint64_t ctl, depth;
    Branch ler, entries[NR_LBR];
} LBRState;

typedef struct __attribute__((aligned(64))) XSaveArea {
    uint32_t x87[6], mxcsr, mxcsr_mask;
    uint64_t st[16], xmm[32], unused[12];
    uint64_t present, format, reserved[6];
    union {
        uint64_t extended[160];
        LBRState lbr;       /* if it is the only extended component */
    };
} XSaveArea;

typedef struct DSBuffer {
    uint64_t base, index, maximum, threshold;
} DSBuffer;

typedef struct DSArea {
    DSBuffer bts, pebs;
    uint64_t reset[32 + MAX_FIXED];
} DSArea;

#endif
