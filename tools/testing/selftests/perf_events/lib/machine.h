/* SPDX-License-Identifier: GPL-2.0 */
/* The machine: files in /proc and /sys, its settings, its CPUs, hotplug and suspend. */
#ifndef PERF_EVENTS_MACHINE_H
#define PERF_EVENTS_MACHINE_H

#include "test.h"

#define SYSCTL(name)	"/proc/sys/kernel/" name
#define PMU_DIR		"/sys/bus/event_source/devices/"

/*
 * A file of the PMU that generic and raw events go to. On a hybrid x86 CPU that is
 * the one of the performance cores, and a program starts out confined to those.
 */
#define CORE_PMU(name)	\
	(access(PMU_DIR "cpu_core", F_OK) ? PMU_DIR "cpu/" name : PMU_DIR "cpu_core/" name)

/* Format a path. The result lasts until the thread's next call. */
__printf(1, 2) const char *path_of(const char *format, ...);

/* The start of a file as a string, without a last newline. Returns its length, or -1. */
ssize_t file_read(const char *path, char *text, size_t size);
/* The number after @key on the first line of @path that starts with it, or -1. */
long file_number(const char *path, const char *key);
/* Returns 0, or -1 and sets errno. */
int file_write(const char *path, const char *text);

/* Like file_write(), but the old text comes back: see undo_later(). */
int setting_write(const char *path, const char *text);
int setting_write_number(const char *path, long number);

/* For a case that needs every sample. Does nothing if the caller is not root. */
void avoid_throttling(void);

void require_root(void);
/* Whether the kernel has printed a warning since it booted. */
bool kernel_warned(void);
/* A line of /proc/meminfo such as "Slab:", with the counts of all CPUs folded in. */
long meminfo_kb(const char *key);

/* Returns 0, or -1 and sets errno. */
int pin_to_cpu(pid_t pid, int cpu);
/* Pin the calling thread. */
void move_to_cpu(int cpu);
/* Returns the CPU. */
int stay_on_this_cpu(void);
/* Find up to @max CPUs that the caller may run on. Returns their number. */
int allowed_cpus(int *cpus, int max);
/* Find two such CPUs and move to the first, or skip the test. */
void require_two_cpus(int cpus[2]);

/* Returns 0, or -1 and sets errno. A CPU that is left offline comes back like a setting. */
int cpu_set_online(int cpu, bool online);
/* Open the switch of @cpu, which is online, to write "0" or "1" with one system call. */
int cpu_switch_open(int cpu);
/* Skip the test unless @cpu has a switch that the caller may use. */
void require_hotplug(int cpu);

/*
 * Not every machine comes back from a suspend, so a test makes one only if
 * PERF_TEST_SUSPEND_SECONDS says when the RTC is to end it. That must be well
 * over the time that the machine takes to fall asleep. Returns 0 if it is unset.
 */
unsigned int suspend_seconds(void);
bool can_suspend(void);
/* Suspend to memory. Returns 0, or -1 and sets errno: to EBUSY if a wakeup came first. */
int machine_suspend(void);

#endif /* PERF_EVENTS_MACHINE_H */
