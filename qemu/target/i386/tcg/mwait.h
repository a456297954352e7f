/*
 * MONITOR and MWAIT with deep-cstates=on
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef I386_TCG_MWAIT_H
#define I386_TCG_MWAIT_H

#include "cpu.h"

/* CPUX86State.mwait_wake */
#define MWAIT_STORE         BIT(0)
#define MWAIT_MASKED_IRQ    BIT(1)

/* Test this before any call below. */
#if defined(CONFIG_TCG) && !defined(CONFIG_USER_ONLY)
#define x86_mwait_sleeps(cpu)   (tcg_enabled() && (cpu)->deep_cstates)
#else
#define x86_mwait_sleeps(cpu)   false
#endif

extern const VMStateDescription vmstate_x86_mwait;
void x86_mwait_realize(X86CPU *cpu);
void x86_mwait_reset(X86CPU *cpu);
bool x86_mwait_has_work(X86CPU *cpu);
void x86_monitor(CPUX86State *env, target_ulong ptr, uintptr_t ra);
G_NORETURN void x86_mwait(CPUX86State *env, int next_eip_addend, uintptr_t ra);

#endif /* I386_TCG_MWAIT_H */
