/*
 * Wake a CPU when another one stores to a line of RAM
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef EXEC_STORE_MONITOR_H
#define EXEC_STORE_MONITOR_H

#include "exec/cpu-common.h"

#define STORE_MONITOR_LINE  64

/* Give each CPU a monitor.  Call this before any of them runs. */
void store_monitor_init(void);

/*
 * Arm the monitor of the current CPU for the line around @addr.  The caller
 * must end its translation block before the guest can load from that line.
 */
void store_monitor_arm(CPUState *cpu, ram_addr_t addr);
void store_monitor_disarm(CPUState *cpu);

/* A store to the line disarms the monitor, and then kicks its CPU. */
bool store_monitor_armed(CPUState *cpu);

/* For the TLB: must stores to this page call store_monitor_notify()? */
bool store_monitor_covers(ram_addr_t addr);
void store_monitor_notify(CPUState *writer, ram_addr_t addr, unsigned size);

#endif
