/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_STACK_DELTA_H
#define _KERNEL_EVENTS_STACK_DELTA_H

#include <linux/perf_event.h>

struct perf_buffer;
struct perf_stack_mirror;

int perf_stack_delta_attach(struct perf_event *event, struct perf_buffer *rb);
void perf_stack_delta_free(struct perf_buffer *rb);

struct perf_stack_mirror *perf_stack_delta_begin(struct perf_event *event,
						 struct perf_sample_data *data);
void perf_stack_delta_output(struct perf_output_handle *handle, struct perf_sample_data *data);
void perf_stack_delta_end(struct perf_stack_mirror *mirror);

#endif /* _KERNEL_EVENTS_STACK_DELTA_H */
