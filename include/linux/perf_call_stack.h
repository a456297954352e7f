/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hardware that follows the calls and returns of user code, and needs no counter
 * for it. See Documentation/core-api/perf-call-stacks.rst.
 */
#ifndef _LINUX_PERF_CALL_STACK_H
#define _LINUX_PERF_CALL_STACK_H

#include <linux/init.h>
#include <linux/types.h>

struct kmem_cache;
struct perf_branch_stack;

#define PERF_CALL_STACK_MAX	32

/**
 * struct perf_call_stack_ops - the driver of such hardware
 * @cache:	its pmu::task_ctx_cache
 * @get:	a software event is opened; may sleep, and may fail
 * @put:	undo @get; may sleep
 * @hold:	start or stop recording on this CPU for no event of the driver's
 * @active:	does the hardware hold the stack of current?
 * @read:	store up to PERF_CALL_STACK_MAX entries; also called in NMI
 * @push:	add an entry
 * @pop:	remove the innermost entry
 * @copy:	fill the zeroed data of a task that has never run
 *
 * All but @get and @put are called with interrupts off, and the last four only
 * if @active has said yes.
 */
struct perf_call_stack_ops {
	struct kmem_cache	*cache;
	int			(*get)(void);
	void			(*put)(void);
	void			(*hold)(bool on);
	bool			(*active)(void);
	void			(*read)(struct perf_branch_stack *stack);
	void			(*push)(unsigned long from, unsigned long to);
	void			(*pop)(void);
	void			(*copy)(void *data);
};

#ifdef CONFIG_PERF_EVENTS

void __init perf_call_stack_register(const struct perf_call_stack_ops *ops);
bool perf_call_stack_switching(void);

/* For code that makes a call or a return on behalf of user space. */
void perf_call_stack_push(unsigned long from, unsigned long to);
void perf_call_stack_pop(void);

#else /* !CONFIG_PERF_EVENTS */

static inline void perf_call_stack_push(unsigned long from, unsigned long to) { }
static inline void perf_call_stack_pop(void) { }

#endif /* CONFIG_PERF_EVENTS */

#endif /* _LINUX_PERF_CALL_STACK_H */
