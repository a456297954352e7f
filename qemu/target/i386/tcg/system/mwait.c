/*
 * MONITOR and MWAIT with deep-cstates=on
 *
 * MWAIT halts the CPU until an interrupt, or a store to the monitored line.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "exec/store-monitor.h"
#include "migration/vmstate.h"
#include "tcg/helper-tcg.h"
#include "tcg/mwait.h"

/* CPUID.05H:EDX: the hints 00H and 01H (C1, C1E) and 20H (C6) */
#define SUBSTATES           0x1020

#define ECX_INTERRUPT_BREAK BIT(0)

/* After the CPU's features are filtered */
void x86_mwait_realize(X86CPU *cpu)
{
    cpu->env.features[FEAT_1_ECX] |= CPUID_EXT_MONITOR;
    /* Without this, a guest expects the TSC to stop in a deep state. */
    cpu->env.features[FEAT_8000_0007_EDX] |= CPUID_APM_INVTSC;
    cpu->mwait.eax = cpu->mwait.ebx = STORE_MONITOR_LINE;
    cpu->mwait.edx = SUBSTATES;
    store_monitor_init();
}

void x86_mwait_reset(X86CPU *cpu)
{
    store_monitor_disarm(CPU(cpu));
}

bool x86_mwait_has_work(X86CPU *cpu)
{
    CPUState *cs = CPU(cpu);
    uint8_t wake = cpu->env.mwait_wake;

    return ((wake & MWAIT_STORE) && !store_monitor_armed(cs)) ||
           ((wake & MWAIT_MASKED_IRQ) &&
            (cs->interrupt_request & CPU_INTERRUPT_HARD));
}

/* Only RAM can be monitored.  For the rest, MWAIT does not wait. */
void x86_monitor(CPUX86State *env, target_ulong ptr, uintptr_t ra)
{
    CPUState *cs = env_cpu(env);
    void *host = probe_read(env, ptr, 1, cpu_mmu_index(cs, false), ra);

    if (host) {
        store_monitor_arm(cs, qemu_ram_addr_from_host_nofail(host));
    } else {
        store_monitor_disarm(cs);
    }
}

void x86_mwait(CPUX86State *env, int next_eip_addend, uintptr_t ra)
{
    uint32_t extensions = env->regs[R_ECX];
    unsigned cstate = (extract32(env->regs[R_EAX], 4, 4) + 1) % 16;

    if (extensions & ~ECX_INTERRUPT_BREAK) {
        raise_exception_ra(env, EXCP0D_GPF, ra);
    }
    cpu_svm_check_intercept_param(env, SVM_EXIT_MWAIT, 0, ra);
    env->eip += next_eip_addend;

    if (!store_monitor_armed(env_cpu(env))) {
        helper_pause(env);
    }
    if (cstate > 1 && x86_has_pmu(env)) {
        x86_pmu_deep_sleep(env);
    }
    env->mwait_wake = MWAIT_STORE | (extensions ? MWAIT_MASKED_IRQ : 0);
    helper_hlt(env);
}

static bool mwait_needed(void *opaque)
{
    X86CPU *cpu = opaque;

    return cpu->env.mwait_wake;
}

/* The monitor does not migrate, so the CPU wakes up, as MWAIT always may. */
static int mwait_post_load(void *opaque, int version_id)
{
    X86CPU *cpu = opaque;

    if (!x86_mwait_sleeps(cpu)) {
        return -EINVAL;
    }
    x86_mwait_reset(cpu);
    return 0;
}

const VMStateDescription vmstate_x86_mwait = {
    .name = "cpu/tcg_mwait",
    .version_id = 1,
    .minimum_version_id = 1,
    .needed = mwait_needed,
    .post_load = mwait_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(env.mwait_wake, X86CPU),
        VMSTATE_END_OF_LIST()
    }
};
