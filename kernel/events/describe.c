// SPDX-License-Identifier: GPL-2.0
/*
 * attr.describe: let a reader find out about a task once it has been sampled.
 *
 * The name is written just before the first sample. The mappings can be too many
 * for a ring, and cannot be walked in NMI, so the reader takes them from /proc.
 * That fails only if they are gone, so they are written just before that.
 *
 * Each time that an event starts to listen, it gets a new generation. A thread and
 * a process each note the generation up to which all listeners know them. One
 * number thus serves any number of recordings. A lost record sets it to zero.
 *
 * There is no lock. A race between threads repeats a record at worst.
 *
 * See Documentation/userspace-api/perf_describe.rst.
 */

#include <linux/mm.h>
#include <linux/perf_event.h>

#include "describe.h"
#include "internal.h"
#include "sinks.h"
#include "subject.h"

/* Room for a PERF_RECORD_COMM, and a PERF_RECORD_LOST in front of it. */
#define NAME_ROOM 192

atomic_long_t perf_describe_gen __read_mostly;

static void start_generation(struct perf_event *event)
{
	/* Whoever sees the new generation must see that @event wants to be told. */
	WRITE_ONCE(event->describe_gen, ULONG_MAX);
	WRITE_ONCE(event->describe_gen, atomic_long_inc_return(&perf_describe_gen));
}

/* @event has been installed. It is told only what its opener can read in /proc. */
void perf_describe_open(struct perf_event *event)
{
	if (event->attr.describe && (event->hw.target || perfmon_capable()))
		start_generation(event);
}

/* @event has been enabled, or its reader has lost track. */
void perf_describe_again(struct perf_event *event)
{
	if (event->describe_gen)
		start_generation(event);
}

/* @event has not got a record about @task. */
void perf_describe_lost(struct perf_event *event, struct task_struct *task)
{
	if (!event->attr.describe)
		return;

	WRITE_ONCE(task->perf_told, 0);
	WRITE_ONCE(task->signal->perf_told, 0);
}

/* The name would only add to the count of lost records, and so would the sample. */
static bool ring_is_full(struct perf_event *event)
{
	struct perf_event *root = event->parent ?: event;
	struct perf_sinks *sinks = READ_ONCE(root->sinks);
	struct perf_buffer *rb = sinks ? perf_sink_buffer(sinks) : READ_ONCE(root->rb);

	return !rb || rb->paused ||
	       perf_buffer_used(rb) + NAME_ROOM + perf_describe_spare(rb) > perf_data_size(rb);
}

struct introduction {
	unsigned long	thread_told, process_told;
	bool		owed;
};

static void introduce(struct perf_event *event, void *data)
{
	struct introduction *intro = data;
	char comm[TASK_COMM_LEN];
	struct perf_record rec;

	if (event->attr.mmap || event->attr.mmap2)
		intro->owed |= perf_describe_wanted(event, intro->process_told);

	if (!event->attr.comm || !perf_describe_wanted(event, intro->thread_told) ||
	    perf_event_hides(event, current))
		return;

	if (perf_record_begin(&rec, event, PERF_RECORD_COMM, 0, 2 * sizeof(u32) + sizeof(comm))) {
		WRITE_ONCE(current->perf_told, 0);
		return;
	}

	get_task_comm(comm, current);
	perf_output_u32_pair(&rec.handle, perf_event_pid(event, current),
			     perf_event_tid(event, current));
	perf_output_put(&rec.handle, comm);
	perf_record_end(&rec);
}

void __perf_describe_current(struct perf_event *event)
{
	unsigned long gen = atomic_long_read(&perf_describe_gen), owed;
	struct signal_struct *sig = current->signal;
	struct introduction intro;

	guard(preempt)();

	/* There is an idle task for each CPU, but one id for them all. */
	if (perf_event_is_crosstask(event) || is_idle_task(current) || ring_is_full(event))
		return;

	intro = (struct introduction){
		.thread_told	= xchg(&current->perf_told, gen),
		.process_told	= xchg(&sig->perf_told, gen),
	};
	perf_iterate_sb(introduce, &intro, NULL);

	owed = READ_ONCE(sig->perf_owed);
	if (intro.owed && owed != PERF_DESCRIBE_PAYING && (!owed || intro.process_told < owed))
		WRITE_ONCE(sig->perf_owed, intro.process_told + 1);
}

/*
 * The FORK record gives @child the mappings that a listener has for its parent. One
 * that is owed them may have none. dup_task_struct() has seen to the name.
 */
void perf_describe_fork(struct task_struct *child)
{
	struct signal_struct *sig = current->signal;
	unsigned long owed = READ_ONCE(sig->perf_owed);

	if (child->signal != sig)
		child->signal->perf_told = owed ? owed - 1 : READ_ONCE(sig->perf_told);
}

/* From here on, each listener gets a record of the name and of every mapping. */
void perf_describe_exec(void)
{
	unsigned long gen = atomic_long_read(&perf_describe_gen);

	WRITE_ONCE(current->perf_told, gen);
	WRITE_ONCE(current->signal->perf_told, gen);
	WRITE_ONCE(current->signal->perf_owed, 0);
}

/**
 * perf_event_leave_mm - the process of current is about to lose its mappings
 *
 * If it has been sampled for a listener that has not seen them being made, this
 * is the last chance to tell.
 */
void perf_event_leave_mm(void)
{
	struct signal_struct *sig = current->signal;
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	unsigned long owed;

	if (likely(!READ_ONCE(sig->perf_owed)) || !mm)
		return;

	/* Two threads that exit together can both find that they are the last. */
	owed = xchg(&sig->perf_owed, PERF_DESCRIBE_PAYING);
	if (owed == PERF_DESCRIBE_PAYING)
		return;

	VMA_ITERATOR(vmi, mm, 0);

	guard(mmap_read_lock)(mm);
	for_each_vma(vmi, vma) {
		if (owed && (vma->vm_flags & VM_EXEC))
			perf_event_mmap_since(vma, owed - 1);
		cond_resched();
	}
	WRITE_ONCE(sig->perf_owed, 0);
}
