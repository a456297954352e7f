/*
 * Wake a CPU when another one stores to a line of RAM
 *
 * A monitor stays on its line while it is disarmed, and stores to that page
 * take the slow path all the time.  Arming it again for the same line, as an
 * idle loop does, therefore needs nothing of the other CPUs.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "exec/cputlb.h"
#include "exec/store-monitor.h"
#include "exec/target_page.h"
#include "hw/boards.h"
#include "hw/core/cpu.h"

#define NR_BUCKETS  4096

typedef struct StoreMonitor {
    /* One more than the number of the line, or zero; only its CPU writes it */
    unsigned long line;
    bool armed;
} StoreMonitor;

/* By CPU index */
static StoreMonitor *monitors;
static unsigned nr_monitors;

/* The monitors on the pages of a bucket.  A collision only costs time. */
static unsigned buckets[NR_BUCKETS];

static unsigned long line_of(ram_addr_t addr)
{
    return addr / STORE_MONITOR_LINE + 1;
}

static unsigned *bucket_of(unsigned long line)
{
    ram_addr_t addr = (ram_addr_t)(line - 1) * STORE_MONITOR_LINE;

    return &buckets[(addr >> TARGET_PAGE_BITS) % NR_BUCKETS];
}

void store_monitor_init(void)
{
    if (!monitors) {
        nr_monitors = current_machine->smp.max_cpus;
        monitors = g_new0(StoreMonitor, nr_monitors);
    }
}

void store_monitor_arm(CPUState *cpu, ram_addr_t addr)
{
    StoreMonitor *monitor = &monitors[cpu->cpu_index];
    unsigned long old = monitor->line, line = line_of(addr);

    if (line != old) {
        qatomic_inc(bucket_of(line));
        if (old) {
            qatomic_dec(bucket_of(old));
        }
        qatomic_set(&monitor->line, line);
        /* Stores that have missed the new line end before this CPU goes on. */
        tlb_flush_all_cpus_synced(cpu);
    }
    /* Before the guest's load of the line; pairs with trigger(). */
    qatomic_set_mb(&monitor->armed, true);
}

void store_monitor_disarm(CPUState *cpu)
{
    qatomic_set(&monitors[cpu->cpu_index].armed, false);
}

bool store_monitor_armed(CPUState *cpu)
{
    return qatomic_read(&monitors[cpu->cpu_index].armed);
}

bool store_monitor_covers(ram_addr_t addr)
{
    return monitors && qatomic_read(bucket_of(line_of(addr)));
}

/* This holds the BQL, as does a halted CPU that looks for work. */
static void trigger(CPUState *writer, run_on_cpu_data index)
{
    CPUState *cpu = qemu_get_cpu(index.host_int);

    /* After the guest's store; pairs with store_monitor_arm(). */
    smp_mb();
    if (cpu && store_monitor_armed(cpu)) {
        store_monitor_disarm(cpu);
        qemu_cpu_kick(cpu);
    }
}

/* The store has yet to happen, so others hear of it when the block ends. */
void store_monitor_notify(CPUState *writer, ram_addr_t addr, unsigned size)
{
    unsigned long first = line_of(addr), last = line_of(addr + size - 1);

    for (int i = 0; i < nr_monitors; i++) {
        unsigned long line = qatomic_read(&monitors[i].line);

        if (line < first || line > last) {
            continue;
        }
        if (i == writer->cpu_index) {
            store_monitor_disarm(writer);
        } else {
            async_run_on_cpu(writer, trigger, RUN_ON_CPU_HOST_INT(i));
        }
    }
}
