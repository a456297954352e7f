// SPDX-License-Identifier: GPL-2.0
/*
 * attr.stack_delta: send only the parts of a user stack that the reader lacks.
 * Documentation/userspace-api/perf_stack_delta.rst has the format.
 *
 * A ring buffer and its reader each have a mirror, to which addresses map modulo
 * its size. A sample copies the stack into ours, and sends the chunks that now
 * differ from the reader's. Which task a chunk came from does not matter, so
 * there is no state for each task, and none for the order of rings.
 *
 * The mirror has the writers of its ring: one CPU at a time, with nesting. From
 * before its record is reserved until after it is written a sample has the
 * mirror to itself, and one that interrupts it gets no stack.
 */

#include <linux/bitmap.h>
#include <linux/mm.h>
#include <linux/perf_event.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include <asm/tlb.h>

#include "internal.h"
#include "subject.h"
#include "sinks.h"
#include "stack_delta.h"

#define CHUNK		PERF_STACK_DELTA_CHUNK
#define MIRROR_CHUNKS	(PERF_STACK_DELTA_MIRROR / CHUNK)
#define BATCH		512	/* divides a page */

/**
 * struct perf_stack_mirror - the user stacks that went through a ring buffer
 * @writer:	the sample that has the mirror
 * @start:	the first address of that sample's stack
 * @end:	one past its last
 * @unsent:	chunks that the reader does not have; they outlive a lost sample
 * @batch:	user memory that is being compared
 * @bytes:	the chunks
 */
struct perf_stack_mirror {
	struct perf_sample_data	*writer;
	u64			start;
	u64			end;
	DECLARE_BITMAP(unsent, MIRROR_CHUNKS);
	u8			batch[BATCH];
	u8			*bytes;
};

static void mirror_free(struct perf_stack_mirror *mirror)
{
	if (mirror)
		kfree(mirror->bytes);
	kfree(mirror);
}

/* @event is about to write to @rb, which keeps the mirror until it is freed. */
int perf_stack_delta_attach(struct perf_event *event, struct perf_buffer *rb)
{
	struct perf_stack_mirror *mirror;

	if (!event->attr.stack_delta || READ_ONCE(rb->mirror))
		return 0;

	/* The reader has to see every record. */
	if (rb->overwrite)
		return -EINVAL;

	mirror = kzalloc_obj(*mirror, GFP_KERNEL_ACCOUNT);
	if (mirror)
		mirror->bytes = kzalloc(PERF_STACK_DELTA_MIRROR, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mirror || !mirror->bytes) {
		mirror_free(mirror);
		return -ENOMEM;
	}

	/* Matches READ_ONCE() in mirror_of(). */
	if (cmpxchg_release(&rb->mirror, NULL, mirror))
		mirror_free(mirror);
	return 0;
}

void perf_stack_delta_free(struct perf_buffer *rb)
{
	mirror_free(rb->mirror);
}

static struct perf_stack_mirror *mirror_of(struct perf_event *event)
{
	struct perf_sinks *sinks;
	struct perf_buffer *rb;

	event = event->parent ?: event;
	rb = READ_ONCE(event->rb);
	sinks = READ_ONCE(event->sinks);
	if (!rb && sinks)
		rb = perf_sink_buffer(sinks);

	return rb ? READ_ONCE(rb->mirror) : NULL;
}

static unsigned int slot(u64 addr)
{
	return addr / CHUNK % MIRROR_CHUNKS;
}

/*
 * Where the stack of current ends, if that is within @room bytes of @start, or 0.
 * A C library puts the thread's id right above a stack that it has allocated.
 */
static unsigned long stack_top(unsigned long start, unsigned long room)
{
	unsigned long first = current->mm->start_stack;
	unsigned long tid = (unsigned long)current->clear_child_tid;

	if (first - start < room)
		return first;

	return tid - start < room ? tid : 0;
}

static void mirror_update(struct perf_stack_mirror *mirror, u64 addr, const u8 *chunk)
{
	u8 *old = mirror->bytes + slot(addr) * CHUNK;

	if (memcmp(old, chunk, CHUNK)) {
		memcpy(old, chunk, CHUNK);
		__set_bit(slot(addr), mirror->unsent);
	}
}

/* Copy at most @room bytes from @sp up. Returns the number of chunks to send. */
static unsigned int mirror_fill(struct perf_stack_mirror *mirror, unsigned long sp,
				unsigned long room)
{
	unsigned long addr = round_down(sp, CHUNK), top, end, len;
	unsigned int unsent = 0;

	room = round_down(min(room, TASK_SIZE - addr), CHUNK);
	top = stack_top(addr, room);
	end = top ? round_up(top + 1, CHUNK) : addr + room;

	for (mirror->start = addr; addr < end; addr += len) {
		len = min(end - addr, BATCH - addr % BATCH);
		if (arch_perf_out_copy_user(mirror->batch, (const void __user *)addr, len)) {
			if (!top)
				break;
			/* A part of a large frame that has never been touched */
			memset(mirror->batch, 0, len);
		}

		for (unsigned int i = 0; i < len; i += CHUNK) {
			mirror_update(mirror, addr + i, mirror->batch + i);
			unsent += test_bit(slot(addr + i), mirror->unsent);
		}
	}
	mirror->end = addr;

	return unsent;
}

/* The two addresses and the bitmap. */
static unsigned int delta_header_size(u64 bytes)
{
	return (2 + DIV_ROUND_UP(bytes / CHUNK, 64)) * sizeof(u64);
}

/**
 * perf_stack_delta_begin - add the user stack to a sample that is prepared
 * @event: has attr.stack_delta
 * @data: has been through perf_prepare_sample()
 *
 * The caller is under RCU.
 *
 * Return: what to pass to perf_stack_delta_end() after the output, or NULL.
 */
struct perf_stack_mirror *perf_stack_delta_begin(struct perf_event *event,
						 struct perf_sample_data *data)
{
	struct perf_stack_mirror *mirror;
	unsigned int unsent;
	unsigned long sp;
	long room;

	if (!(event->attr.sample_type & PERF_SAMPLE_STACK_USER))
		return NULL;

	/* A software event that overflows several times at once reuses @data. */
	if (data->stack_user_size)
		data->dyn_size -= data->stack_user_size + sizeof(u64);
	data->stack_user_size = 0;

	if (!data->regs_user.regs || !current->mm || !nmi_uaccess_okay() ||
	    perf_event_is_crosstask(event))
		return NULL;

	sp = perf_user_stack_pointer(data->regs_user.regs);
	room = (long)U16_MAX - perf_sample_data_size(data, event) - sizeof(u64) -
	       delta_header_size(PERF_STACK_DELTA_MIRROR);
	if (sp >= TASK_SIZE || room <= 0)
		return NULL;

	/* The CPU can decide the ring buffer. */
	preempt_disable();
	mirror = mirror_of(event);
	if (!mirror || cmpxchg(&mirror->writer, NULL, data)) {
		preempt_enable();
		return NULL;
	}

	unsent = mirror_fill(mirror, sp, min_t(long, room, event->attr.sample_stack_user));
	data->stack_user_size = delta_header_size(mirror->end - mirror->start) + unsent * CHUNK;
	data->dyn_size += data->stack_user_size + sizeof(u64);

	return mirror;
}

void perf_stack_delta_end(struct perf_stack_mirror *mirror)
{
	/* Matches cmpxchg() in perf_stack_delta_begin(). */
	smp_store_release(&mirror->writer, NULL);
	preempt_enable();
}

static void output_chunks(struct perf_output_handle *handle, struct perf_stack_mirror *mirror)
{
	u64 addr, bits;

	perf_output_put(handle, mirror->start);
	perf_output_put(handle, mirror->end);

	for (addr = mirror->start; addr < mirror->end;) {
		bits = 0;
		for (int i = 0; i < 64 && addr < mirror->end; i++, addr += CHUNK)
			bits |= (u64)test_bit(slot(addr), mirror->unsent) << i;
		perf_output_put(handle, bits);
	}

	for (addr = mirror->start; addr < mirror->end; addr += CHUNK) {
		if (__test_and_clear_bit(slot(addr), mirror->unsent))
			perf_output_copy(handle, mirror->bytes + slot(addr) * CHUNK, CHUNK);
	}
}

/* Write the PERF_SAMPLE_STACK_USER part of a sample whose stack is not empty. */
void perf_stack_delta_output(struct perf_output_handle *handle, struct perf_sample_data *data)
{
	struct perf_stack_mirror *mirror = READ_ONCE(handle->rb->mirror);
	u64 size = data->stack_user_size;

	perf_output_put(handle, size);
	if (mirror && READ_ONCE(mirror->writer) == data) {
		output_chunks(handle, mirror);
	} else {
		/* The event has been given another ring buffer meanwhile. */
		perf_output_skip(handle, size);
		size = 0;
	}
	perf_output_put(handle, size);
}
