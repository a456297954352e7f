/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _ASM_X86_INTEL_LBR_H
#define _ASM_X86_INTEL_LBR_H

#if defined(CONFIG_PERF_EVENTS) && defined(CONFIG_CPU_SUP_INTEL)
void intel_pmu_lbr_debug_trap(void);
#else
static inline void intel_pmu_lbr_debug_trap(void) { }
#endif

#endif /* _ASM_X86_INTEL_LBR_H */
