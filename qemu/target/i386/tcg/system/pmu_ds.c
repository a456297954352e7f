/*
 * Emulated Intel PMU: the debug store, with BTS and PEBS
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "pmu-internal.h"
#include "exec/exec-all.h"

#define MSR_IA32_PEBS_ENABLE    0x3f1
#define MSR_PEBS_DATA_CFG       0x3f2
#define MSR_PEBS_LD_LAT         0x3f6
#define MSR_IA32_DS_AREA        0x600

#define DATA_CFG_WRITABLE       (MAKE_64BIT_MASK(0, 4) | MAKE_64BIT_MASK(24, 8))

/* Offsets in the DS management area */
#define DS_BTS                  0x00
#define DS_PEBS                 0x20
#define DS_RESET                0x40

typedef struct DSBuffer {
    uint64_t base;
    uint64_t index;
    uint64_t maximum;
    uint64_t threshold;
} DSBuffer;

/*
 * Translate a piece of one page as a supervisor access, whatever the ring.
 *
 * The manual wants the DS pages present for as long as they are in use, and
 * leaves the rest undefined.  A guest that breaks this rule has usually freed
 * a buffer too early, so tell the user.  That includes a translation that only
 * the TLB still has.
 */
static void *ds_translate(CPUX86State *env, uint64_t addr, unsigned size,
                          bool write)
{
    int mmu_idx = env->hflags & HF_LMA_MASK ? MMU_KNOSMAP64_IDX
                                            : MMU_KNOSMAP32_IDX;
    CPUTLBEntryFull *full;
    const char *why;
    void *host;
    int flags;

    flags = probe_access_full_mmu(env, addr, size,
                                  write ? MMU_DATA_STORE : MMU_DATA_LOAD,
                                  mmu_idx, &host, &full);
    if (flags & TLB_INVALID_MASK) {
        why = "unmapped or protected";
    } else if (!host) {
        why = "non-RAM";
    } else if (!(env->hflags2 & HF2_NPT_MASK) && full->phys_addr !=
               cpu_get_phys_page_debug(env_cpu(env), addr & TARGET_PAGE_MASK)) {
        why = "stale";
    } else {
        return host;
    }
    qemu_log_mask(LOG_GUEST_ERROR,
                  "x86-pmu: CPU %d: debug store %s at %s address 0x%" PRIx64
                  " (IA32_DS_AREA 0x%" PRIx64 ", IP 0x" TARGET_FMT_lx ")\n",
                  env_cpu(env)->cpu_index, write ? "write" : "read", why, addr,
                  env->pmu.ds_area, env->eip);
    return NULL;
}

static bool ds_copy(CPUX86State *env, uint64_t addr, void *data, unsigned size,
                    bool write)
{
    while (size) {
        unsigned piece = MIN(size, -(addr | TARGET_PAGE_MASK));
        void *host;

        if (!(env->hflags & HF_LMA_MASK)) {
            addr = (uint32_t)addr;
        }
        host = ds_translate(env, addr, piece, write);
        if (!host) {
            return false;
        }
        memcpy(write ? host : data, write ? data : host, piece);
        addr += piece;
        data += piece;
        size -= piece;
    }
    return true;
}

static bool load_buffer(CPUX86State *env, unsigned offset, DSBuffer *buffer)
{
    /* The debug store is off in SMM. */
    if ((env->hflags & HF_SMM_MASK) ||
        !ds_copy(env, env->pmu.ds_area + offset, buffer, sizeof(*buffer),
                 false)) {
        return false;
    }
    le64_to_cpus(&buffer->base);
    le64_to_cpus(&buffer->index);
    le64_to_cpus(&buffer->maximum);
    le64_to_cpus(&buffer->threshold);
    return true;
}

static bool store_index(CPUX86State *env, unsigned offset, uint64_t index)
{
    cpu_to_le64s(&index);
    return ds_copy(env, env->pmu.ds_area + offset + offsetof(DSBuffer, index),
                   &index, sizeof(index), true);
}

static bool has_room(const DSBuffer *buffer, unsigned size)
{
    return buffer->index >= buffer->base && buffer->index <= buffer->maximum &&
           buffer->maximum - buffer->index >= size;
}

static bool append(CPUX86State *env, DSBuffer *buffer, void *data,
                   unsigned size)
{
    if (!has_room(buffer, size) ||
        !ds_copy(env, buffer->index, data, size, true)) {
        return false;
    }
    buffer->index += size;
    return true;
}

/* Are the branches that end in this ring stored? */
bool pmu_bts_enabled(const PMUState *pmu, bool user)
{
    uint64_t off = user ? DEBUGCTL_BTS_OFF_USR : DEBUGCTL_BTS_OFF_OS;

    return (pmu->debugctl & (DEBUGCTL_TR | DEBUGCTL_BTS | off)) ==
           (DEBUGCTL_TR | DEBUGCTL_BTS);
}

/*
 * Store the branch from pmu.last_ip to the current instruction.
 * Returns true if that reached the interrupt threshold.
 */
bool pmu_bts_record(CPUX86State *env)
{
    bool circular = !(env->pmu.debugctl & DEBUGCTL_BTINT);
    uint64_t record[3] = { cpu_to_le64(env->pmu.last_ip),
                           cpu_to_le64(env->eip) };
    DSBuffer bts;
    bool reached;

    if (!load_buffer(env, DS_BTS, &bts)) {
        return false;
    }
    if (circular && !has_room(&bts, sizeof(record))) {
        bts.index = bts.base;
    }
    if (!append(env, &bts, record, sizeof(record))) {
        return false;
    }
    reached = bts.index >= bts.threshold &&
              bts.index - sizeof(record) < bts.threshold;
    if (circular && !has_room(&bts, sizeof(record))) {
        bts.index = bts.base;
    }
    return store_index(env, DS_BTS, bts.index) && reached;
}

/*
 * Write one record for the counters that have just overflowed, and set the
 * status bit if the buffer is at its threshold.  Returns true if it is written.
 */
bool pmu_pebs_record(CPUX86State *env, uint64_t counters, bool adaptive,
                     PMUEventKind kind)
{
    PMURecord record;
    DSBuffer pebs;
    bool written;

    if (!load_buffer(env, DS_PEBS, &pebs)) {
        return false;
    }
    if (x86_pmu_model(env)->adaptive_pebs) {
        pmu_record_adaptive(env, &record, counters,
                            adaptive ? env->pmu.pebs_data_cfg : 0, kind);
    } else {
        pmu_record_format_3(env, &record, counters, kind);
    }
    written = append(env, &pebs, record.data, record.size) &&
              store_index(env, DS_PEBS, pebs.index);
    if (pebs.index >= pebs.threshold) {
        env->pmu.global_status |= STATUS_PEBS_THRESHOLD;
    }
    return written;
}

bool pmu_pebs_reset_value(CPUX86State *env, unsigned counter, uint64_t *val)
{
    /* The fixed counters come behind room for so many general ones. */
    unsigned room = x86_pmu_model(env)->pebs_format >= 5 ? 32 : 8;
    unsigned slot = counter < PMU_FIXED_BIT ? counter
                                            : room + counter - PMU_FIXED_BIT;
    unsigned offset = DS_RESET + 8 * slot;

    if (!ds_copy(env, env->pmu.ds_area + offset, val, sizeof(*val), false)) {
        return false;
    }
    *val = le64_to_cpu(*val) & PMU_COUNTER_MASK;
    return true;
}

PMUAccess pmu_ds_msr(CPUX86State *env, uint32_t msr, uint64_t *val, bool write)
{
    const PMUModel *model = x86_pmu_model(env);
    PMUState *pmu = &env->pmu;
    PMURegister reg;

    switch (msr) {
    case MSR_IA32_DS_AREA:
        if (write && *val != pmu_canonical(env, *val)) {
            return PMU_ACCESS_FAULT;
        }
        reg = (PMURegister) { &pmu->ds_area, UINT64_MAX };
        break;
    case MSR_IA32_PEBS_ENABLE:
        if (pmu_has_arch_pebs(model)) {
            return PMU_ACCESS_FAULT;
        }
        reg = (PMURegister) { &pmu->pebs_enable, pmu_counter_mask(model) };
        /* Before adaptive PEBS, the upper half enables load latency. */
        if (!model->adaptive_pebs) {
            reg.writable |= MAKE_64BIT_MASK(32, model->nr_gp);
        }
        break;
    case MSR_PEBS_LD_LAT:
        reg = (PMURegister) { &pmu->latency_threshold, UINT16_MAX };
        break;
    case MSR_PEBS_DATA_CFG:
        reg = (PMURegister) { model->adaptive_pebs ? &pmu->pebs_data_cfg : NULL,
                              DATA_CFG_WRITABLE };
        break;
    default:
        return PMU_ACCESS_UNCLAIMED;
    }
    return pmu_access(reg, val, write);
}
