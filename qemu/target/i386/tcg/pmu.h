/*
 * The emulated Intel PMU, as the rest of the target sees it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef I386_TCG_PMU_H
#define I386_TCG_PMU_H

#include "cpu.h"

typedef enum PMUAccess {
    PMU_ACCESS_UNCLAIMED,   /* not a register of the PMU */
    PMU_ACCESS_OK,
    PMU_ACCESS_FAULT,       /* the caller raises #GP */
} PMUAccess;

static inline const PMUModel *x86_pmu_model(CPUX86State *env)
{
    return env_archcpu(env)->pmu_model;
}

/* Test one of these before any call below but x86_pmu_realize(). */
#if defined(CONFIG_TCG) && !defined(CONFIG_USER_ONLY)
#define x86_has_pmu(env)        (x86_pmu_model(env) != NULL)
#define x86_pmu_active(env)     (((env)->hflags & HF_PMU_MASK) != 0)
#else
#define x86_has_pmu(env)        false
#define x86_pmu_active(env)     false
#endif

/* pmu_models.c */
void x86_pmu_realize(X86CPU *cpu);
void x86_pmu_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf,
                   uint32_t *eax, uint32_t *ebx, uint32_t *ecx, uint32_t *edx);

/* pmu.c */
extern const VMStateDescription vmstate_x86_pmu;
void x86_pmu_reset(CPUX86State *env);
void x86_pmu_init(CPUX86State *env);
void x86_pmu_deep_sleep(CPUX86State *env);
PMUAccess x86_pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val);
PMUAccess x86_pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val);
bool x86_pmu_rdpmc(CPUX86State *env, uint32_t index, uint64_t *val);

/* pmu_xsave.c */
bool x86_pmu_lbr_in_use(CPUX86State *env);
void x86_pmu_lbr_save(CPUX86State *env, XSavesArchLBR *state);
bool x86_pmu_lbr_valid(const XSavesArchLBR *state);
void x86_pmu_lbr_restore(CPUX86State *env, const XSavesArchLBR *state);

/* pmu_helper.c; only while x86_pmu_active() */
void x86_pmu_settle(CPUX86State *env);
void x86_pmu_halt(CPUX86State *env);
void x86_pmu_wake(CPUX86State *env);
void x86_pmu_interrupt(CPUX86State *env, int intno, bool is_int,
                       target_ulong from, bool from_user);

static inline bool x86_pmu_user(CPUX86State *env)
{
    return env->hflags & HF_CPL_MASK;
}

/* Count an instruction that a helper completes. */
static inline void x86_pmu_retire(CPUX86State *env)
{
    if (x86_pmu_active(env)) {
        env->pmu.budget[x86_pmu_user(env)]--;
    }
}

#endif /* I386_TCG_PMU_H */
