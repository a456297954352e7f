// SPDX-License-Identifier: GPL-2.0
/*
 * The parts that records other than samples have in common.
 *
 * The writer of a record says which task it is about, and nothing here looks at
 * current: that can be a task which the owner of the event may not observe.
 *
 * This code runs on deep stacks, in the scheduler and in NMIs, so it puts one
 * word at a time into the ring and builds no record in memory.
 */

#include <linux/perf_event.h>
#include <linux/smp.h>
#include <linux/string.h>

#include "internal.h"

/* This ends the deepest call chains, so it avoids a copy of variable length. */
noinline void perf_output_u64(struct perf_output_handle *handle, u64 val)
{
	if (likely(handle->size > sizeof(val))) {
		memcpy(handle->addr, &val, sizeof(val));
		handle->addr += sizeof(val);
		handle->size -= sizeof(val);
		return;
	}

	for (int i = 0; i < sizeof(val); i++) {
		*(u8 *)handle->addr = ((u8 *)&val)[i];
		__output_skip(handle, NULL, 1);
	}
}

static __always_inline void
perf_output_header(struct perf_output_handle *handle, struct perf_event_header header)
{
	union {
		struct perf_event_header header;
		u64 val;
	} word = { .header = header };

	perf_output_u64(handle, word.val);
}

static __always_inline bool perf_trailer_has(struct perf_event *event, u64 field)
{
	return event->attr.sample_id_all && (event->attr.sample_type & field);
}

/* Write the sample_id_all trailer of @event: handle->event, or a child of it. */
static __always_inline void
perf_output_trailer(struct perf_output_handle *handle, struct perf_event *event,
		    const struct perf_stamp *stamp)
{
	if (!event->attr.sample_id_all)
		return;

	if (event->attr.sample_type & PERF_SAMPLE_TID)
		perf_output_u32_pair(handle, stamp->pid, stamp->tid);

	if (event->attr.sample_type & PERF_SAMPLE_TIME)
		perf_output_u64(handle, stamp->time);

	if (event->attr.sample_type & PERF_SAMPLE_ID)
		perf_output_u64(handle, handle->event->id);

	if (event->attr.sample_type & PERF_SAMPLE_STREAM_ID)
		perf_output_u64(handle, event->id);

	if (event->attr.sample_type & PERF_SAMPLE_CPU)
		perf_output_u32_pair(handle, raw_smp_processor_id(), 0);

	if (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER)
		perf_output_u64(handle, handle->event->id);
}

/*
 * @stamp is that of the record that follows, which may have been taken long ago.
 * A new reading of the clock would put the two out of order.
 */
static noinline void __perf_output_lost(struct perf_output_handle *handle, u64 lost,
					const struct perf_stamp *stamp)
{
	struct perf_event_header header = {
		.type = PERF_RECORD_LOST,
		.size = perf_lost_size(handle->event),
	};

	perf_output_header(handle, header);
	perf_output_u64(handle, handle->event->id);
	perf_output_u64(handle, lost);
	perf_output_trailer(handle, handle->event, stamp);
}

/* Write a LOST record in front of the record that @data has been prepared for. */
void perf_output_lost(struct perf_output_handle *handle, u64 lost,
		      const struct perf_sample_data *data)
{
	struct perf_stamp stamp = { };

	if (perf_trailer_has(handle->event, PERF_SAMPLE_TID)) {
		stamp.pid = data->tid_entry.pid;
		stamp.tid = data->tid_entry.tid;
	}
	if (perf_trailer_has(handle->event, PERF_SAMPLE_TIME))
		stamp.time = data->time;

	__perf_output_lost(handle, lost, &stamp);
}

/* Out of line, so that its registers are not on the stack during the reservation. */
static noinline void perf_record_stamp(struct perf_record *rec, struct task_struct *task)
{
	if (perf_trailer_has(rec->event, PERF_SAMPLE_TID)) {
		rec->stamp.pid = perf_event_pid(rec->event, task);
		rec->stamp.tid = perf_event_tid(rec->event, task);
	}
	if (perf_trailer_has(rec->event, PERF_SAMPLE_TIME))
		rec->stamp.time = rec->event->clock();
}

/* @header.size is without the trailer. If there is no room, @nr records are lost. */
int __perf_record_begin(struct perf_record *rec, struct perf_event *event,
			struct task_struct *task, struct perf_event_header header,
			unsigned int nr)
{
	unsigned long lost;
	int err;

	header.size += perf_trailer_size(event);
	rec->event = event;
	perf_record_stamp(rec, task);

	err = perf_output_reserve(&rec->handle, rec->event, header.size, nr, &lost);
	if (err)
		return err;

	if (unlikely(lost))
		__perf_output_lost(&rec->handle, lost, &rec->stamp);
	perf_output_header(&rec->handle, header);

	return 0;
}

void perf_record_end(struct perf_record *rec)
{
	perf_output_trailer(&rec->handle, rec->event, &rec->stamp);
	perf_output_end(&rec->handle);
}
