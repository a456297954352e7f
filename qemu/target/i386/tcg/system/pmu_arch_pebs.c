/*
 * Emulated Intel PMU: architectural PEBS
 *
 * Unlike PEBS in the debug store, it keeps all its state in MSRs, has a buffer
 * in physical memory, and lets each counter choose what its records hold.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "qemu/rcu.h"
#include "pmu-internal.h"
#include "exec/memory.h"

#define MSR_IA32_PEBS_BASE      0x3f4
#define MSR_IA32_PEBS_INDEX     0x3f5

#define CFG_RELOAD              MAKE_64BIT_MASK(0, 32)
#define CFG_ENABLE              BIT_ULL(63)

/* The buffer has 4 KiB, shifted left by this field. */
#define BASE_ORDER              MAKE_64BIT_MASK(0, 4)

/* Both offsets are multiples of 16 bytes. */
#define INDEX_OFFSET            MAKE_64BIT_MASK(4, 23)
#define INDEX_FULL              BIT_ULL(31)
#define INDEX_THRESHOLD_ENABLE  BIT_ULL(32)
#define INDEX_THRESHOLD         (INDEX_OFFSET << 32)

static uint64_t *counter_cfg(PMUState *pmu, unsigned counter)
{
    return &pmu->pebs_cfg[counter < PMU_FIXED_BIT
                          ? counter : PMU_MAX_GP + counter - PMU_FIXED_BIT];
}

/* As in the debug store, only RAM takes a record. */
static bool store(CPUX86State *env, hwaddr addr, const PMURecord *record)
{
    AddressSpace *as = env_cpu(env)->as;
    hwaddr len = record->size, offset;
    MemoryRegion *mr;

    RCU_READ_LOCK_GUARD();
    mr = address_space_translate(as, addr, &offset, &len, true,
                                 MEMTXATTRS_UNSPECIFIED);
    if (len < record->size ||
        !memory_access_is_direct(mr, true, MEMTXATTRS_UNSPECIFIED)) {
        qemu_log_mask(LOG_GUEST_ERROR,
                      "x86-pmu: CPU %d: PEBS write at non-RAM address 0x%"
                      HWADDR_PRIx " (IP 0x" TARGET_FMT_lx ")\n",
                      env_cpu(env)->cpu_index, addr, env->eip);
        return false;
    }
    address_space_write(as, addr, MEMTXATTRS_UNSPECIFIED, record->data, len);
    return true;
}

/*
 * Write a record for a counter that has just overflowed, and set the status bit
 * if the buffer is at its threshold.  Returns true if it is written.
 */
bool pmu_arch_pebs_record(CPUX86State *env, unsigned counter, PMUEventKind kind)
{
    PMUState *pmu = &env->pmu;
    uint64_t size = 4096ULL << (pmu->pebs_base & BASE_ORDER);
    uint64_t offset = pmu->pebs_index & INDEX_OFFSET;
    bool written = false;
    PMURecord record;

    if (env->hflags & HF_SMM_MASK) {
        return false;
    }
    pmu_record_arch(env, &record, counter,
                    *counter_cfg(pmu, counter) & ARCH_PEBS_GROUPS, kind);
    if (offset + record.size > MIN(size, INDEX_OFFSET)) {
        pmu->pebs_index |= INDEX_FULL;
    }
    if (!(pmu->pebs_index & INDEX_FULL) &&
        store(env, (pmu->pebs_base & ~BASE_ORDER) + offset, &record)) {
        pmu->pebs_index += record.size;
        offset += record.size;
        written = true;
    }
    if ((pmu->pebs_index & INDEX_THRESHOLD_ENABLE) &&
        offset >= (pmu->pebs_index & INDEX_THRESHOLD) >> 32) {
        pmu->global_status |= STATUS_ARCH_THRESHOLD;
    }
    return written;
}

uint64_t pmu_arch_pebs_reset_value(PMUState *pmu, unsigned counter)
{
    return sextract64(*counter_cfg(pmu, counter), 0, 32) & PMU_COUNTER_MASK;
}

static PMUAccess cfg_msr(PMUState *pmu, unsigned counter, uint64_t *val,
                         bool write)
{
    uint64_t *stored = counter_cfg(pmu, counter);
    uint64_t cfg = *stored |
                   (extract64(pmu->pebs_enable, counter, 1) ? CFG_ENABLE : 0);
    PMURegister reg = { &cfg, CFG_RELOAD | ARCH_PEBS_GROUPS | CFG_ENABLE };
    PMUAccess result = pmu_access(reg, val, write);

    *stored = cfg & ~CFG_ENABLE;
    pmu->pebs_enable = deposit64(pmu->pebs_enable, counter, 1,
                                 !!(cfg & CFG_ENABLE));
    return result;
}

PMUAccess pmu_arch_pebs_msr(CPUX86State *env, uint32_t msr, uint64_t *val,
                            bool write)
{
    const PMUModel *model = x86_pmu_model(env);
    int counter = pmu_v6_counter(model, msr, V6_CFG_C);
    PMUState *pmu = &env->pmu;
    PMURegister reg;

    if (!pmu_has_arch_pebs(model)) {
        return PMU_ACCESS_UNCLAIMED;
    }
    switch (msr) {
    case MSR_IA32_PEBS_BASE:
        reg.value = &pmu->pebs_base;
        reg.writable = BASE_ORDER |
                       MAKE_64BIT_MASK(12, env_archcpu(env)->phys_bits - 12);
        break;
    case MSR_IA32_PEBS_INDEX:
        reg.value = &pmu->pebs_index;
        reg.writable = INDEX_OFFSET | INDEX_FULL | INDEX_THRESHOLD_ENABLE |
                       INDEX_THRESHOLD;
        break;
    default:
        return counter < 0 ? PMU_ACCESS_UNCLAIMED
                           : cfg_msr(pmu, counter, val, write);
    }
    return pmu_access(reg, val, write);
}
