/* SPDX-License-Identifier: GPL-2.0 */
/* BPF programs that do nothing, or only count their runs. */
#ifndef PERF_EVENTS_BPF_PROG_H
#define PERF_EVENTS_BPF_PROG_H

#include <linux/bpf.h>

#include "test.h"

/* Load a program that returns @verdict. Returns its descriptor, or skips the test. */
int bpf_prog_load(enum bpf_prog_type type, int verdict);
struct bpf_prog_info bpf_prog_info(int fd);
bool bpf_prog_exists(uint32_t id);
/* Attach @prog to @event until the result is closed. Returns -1 and sets errno. */
int bpf_prog_link(int prog, int event);

/* A counter is a map, and programs add their runs to it. Both return a descriptor, or -1. */
int bpf_counter_create(void);
int bpf_prog_load_counting(enum bpf_prog_type type, int verdict, int counter);
uint64_t bpf_counter_read(int counter);
/* A counter exists while it has a descriptor or a program. */
uint32_t bpf_counter_id(int counter);
bool bpf_counter_exists(uint32_t id);

#endif /* PERF_EVENTS_BPF_PROG_H */
