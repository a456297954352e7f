/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_STACK_DELTA_H
#define __PERF_STACK_DELTA_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

struct stack_mirror;

bool kernel_has_stack_delta(void);

struct stack_mirror *stack_mirror__new(void);
int stack_mirror__apply(struct stack_mirror *mirror, const void *delta, size_t size);
size_t stack_mirror__copy(const struct stack_mirror *mirror, u64 sp, void *to, size_t room);

#endif /* __PERF_STACK_DELTA_H */
