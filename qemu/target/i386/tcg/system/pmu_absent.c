/*
 * Emulated Intel PMU: the registers of other PMUs
 *
 * TCG lets an MSR that it does not know read as zero.  Software tells PMUs
 * apart by the registers that fault, so those of any other PMU must.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "pmu-internal.h"

/* In ascending order */
static const struct {
    uint32_t first;
    uint32_t last;
} ranges[] = {
    { 0x11, 0x13 },             /* Pentium: counters */
    { 0x40, 0x47 },             /* Pentium M, Core 2 and Atom: LBR sources */
    { 0x60, 0x67 },             /* ... and targets */
    { 0x1a6, 0x1a7 },           /* filters of off-core responses */
    { 0x1d7, 0x1d8 },           /* NetBurst: last exception record */
    { 0x1da, 0x1dc },           /* NetBurst and P6: LBR */
    { 0x300, 0x311 },           /* NetBurst: counters */
    { 0x329, 0x329 },           /* topdown metrics */
    { 0x360, 0x371 },           /* NetBurst: counter controls */
    { 0x393, 0x396 },           /* uncore */
    { 0x3a0, 0x3e3 },           /* NetBurst: event selects; uncore */
    { 0x3f0, 0x3f7 },           /* the kinds of PEBS, and their filters */
    { 0x560, 0x561 },           /* Processor Trace: output */
    { 0x570, 0x572 },           /* ... controls */
    { 0x580, 0x587 },           /* ... address filters */
    { 0x680, 0x69f },           /* legacy LBR: sources */
    { 0x6c0, 0x6df },           /* ... and targets */
    { 0x700, 0x76f },           /* uncore */
    { 0xa40, 0xb7f },           /* uncore */
    { 0xc00, 0xc7f },           /* uncore */
    { 0xdc0, 0xfff },           /* legacy LBR: information; uncore */
    { 0x1200, 0x12ff },         /* architectural LBR: information */
    { 0x1328, 0x1329 },         /* filters of snoop responses */
    { 0x1500, 0x16ff },         /* architectural LBR: sources and targets */
    { 0x1900, 0x19ff },         /* counters of version 6 */
    { 0x2000, 0x3fff },         /* uncore */
    { 0x107cc, 0x107d8 },       /* Xeon MP: counters of the bus and the L3 */
    { 0xc0000300, 0xc0000303 }, /* AMD: global controls */
    { 0xc0010000, 0xc0010007 }, /* AMD: legacy counters */
    { 0xc0010200, 0xc001020b }, /* AMD: core counters */
    { 0xc0010230, 0xc0010247 }, /* AMD: counters of the L3 and the fabric */
    { 0xc0010300, 0xc001031f }, /* AMD: LBR */
    { 0xc0011030, 0xc001103d }, /* AMD: instruction-based sampling */
};

/* For a register that no part of this CPU's PMU has claimed */
PMUAccess pmu_absent_msr(uint32_t msr)
{
    for (int i = 0; i < ARRAY_SIZE(ranges) && msr >= ranges[i].first; i++) {
        if (msr <= ranges[i].last) {
            return PMU_ACCESS_FAULT;
        }
    }
    return PMU_ACCESS_UNCLAIMED;
}
