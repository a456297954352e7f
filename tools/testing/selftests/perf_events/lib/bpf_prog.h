/* SPDX-License-Identifier: GPL-2.0 */
/* BPF programs that do nothing. */
#ifndef PERF_EVENTS_BPF_PROG_H
#define PERF_EVENTS_BPF_PROG_H

#include <linux/bpf.h>

#include "test.h"

/* Load a program that returns @verdict. Returns its descriptor, or skips the test. */
int bpf_prog_load(enum bpf_prog_type type, int verdict);
struct bpf_prog_info bpf_prog_info(int fd);
bool bpf_prog_exists(uint32_t id);

#endif /* PERF_EVENTS_BPF_PROG_H */
