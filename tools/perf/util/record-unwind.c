// SPDX-License-Identifier: GPL-2.0
/*
 * perf record -g lbr+dwarf: unwind while recording, so that the file holds
 * ordinary call chains and no byte of any stack.
 *
 * Records leave the ring buffers in their own order, in which their stacks are
 * rebuilt. They then wait in a queue, because unwinding needs the maps as of the
 * time of the sample, and those can come through another ring buffer.
 *
 * Once the events are open, the attributes of their evsels describe the file.
 * Those that describe the ring buffers are kept here.
 */
#include "record-unwind.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <perf/mmap.h>

#include "../../arch/x86/include/uapi/asm/perf_regs.h"
#include "callchain.h"
#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "lbr-callchain.h"
#include "machine.h"
#include "mmap.h"
#include "ordered-events.h"
#include "perf_regs.h"
#include "record.h"
#include "stack-delta.h"
#include "thread.h"

/* The default size of the stack if the kernel sends only what has changed. */
#define DELTA_DUMP_SIZE	65528

/* What differs between a sample in a ring buffer and in the file. */
struct layout {
	u64	sample_type;
	u64	branch_sample_type;
	u64	sample_regs_user;
	bool	is_unwound;
	bool	is_delta;
};

struct record_unwind {
	struct evlist		*evlist;
	struct layout		*layouts;	/* for each evsel, the one that it lacks */
	struct stack_mirror	**mirrors;	/* for each ring buffer */
	struct machine		machine;
	struct ordered_events	queue;
	u64			nr_samples;
	u64			ring_bytes;

	record_unwind_write_t	*write;
	void			*arg;
	size_t			out_size;
	u64			out[2 * PERF_SAMPLE_MAX_SIZE / sizeof(u64)];
	u64			whole[PERF_SAMPLE_MAX_SIZE / sizeof(u64)];
};

static bool evsel__has_lbr_dwarf(const struct evsel *evsel)
{
	return evsel__has_lbr_callchain(evsel) &&
	       (evsel->core.attr.sample_type & PERF_SAMPLE_STACK_USER);
}

bool evlist__has_lbr_dwarf(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel__has_lbr_dwarf(evsel))
			return true;
	}
	return false;
}

/* Before the events are opened: have the kernel send less, if it can. */
void record_unwind__config(struct evlist *evlist, const struct record_opts *opts)
{
	struct evsel *evsel;

	if (!kernel_has_stack_delta()) {
		if (!quiet)
			pr_warning("This kernel cannot send only the changes of a stack, so lbr+dwarf copies it for every sample.\n");
		return;
	}

	evlist__for_each_entry(evlist, evsel) {
		struct perf_event_attr *attr = &evsel->core.attr;

		if (!evsel__has_lbr_dwarf(evsel) || attr->aux_sample_size)
			continue;

		attr->stack_delta = 1;
		/* The first sample has all of the stack, and must fit. */
		if (attr->sample_stack_user == LBR_DWARF_DUMP_SIZE)
			attr->sample_stack_user = min_t(u64, DELTA_DUMP_SIZE,
							(u64)opts->mmap_pages * page_size / 2);
	}
}

/* Exchange the layout that @evsel has for the other one. */
static void swap_layout(struct record_unwind *unwind, struct evsel *evsel)
{
	struct layout *other = &unwind->layouts[evsel->core.idx];
	struct perf_event_attr *attr = &evsel->core.attr;
	struct layout old = *other;

	other->sample_type = attr->sample_type;
	other->branch_sample_type = attr->branch_sample_type;
	other->sample_regs_user = attr->sample_regs_user;
	attr->sample_type = old.sample_type;
	attr->branch_sample_type = old.branch_sample_type;
	attr->sample_regs_user = old.sample_regs_user;
}

static int write_out(struct record_unwind *unwind)
{
	size_t size = unwind->out_size;

	unwind->out_size = 0;
	return size ? unwind->write(unwind->arg, unwind->out, size) : 0;
}

static void append(struct record_unwind *unwind, const void *from, const void *to)
{
	memcpy((char *)unwind->out + unwind->out_size, from, to - from);
	unwind->out_size += to - from;
}

static void *chain_end(struct ip_callchain *chain)
{
	return chain->ips + chain->nr;
}

/* The end of the PERF_SAMPLE_STACK_USER part of a sample. */
static void *stack_end(union perf_event *event, struct perf_sample *sample)
{
	u64 *size = (void *)event + sample->user_stack.offset;

	return (void *)(size + 1) + (*size ? *size + sizeof(u64) : 0);
}

/* A sample has its chain, raw data, branches, registers and stack in this order. */
static void append_unwound(struct record_unwind *unwind, union perf_event *event,
			   struct perf_sample *sample)
{
	struct perf_event_header *header = (void *)unwind->out + unwind->out_size;
	struct thread *thread = machine__findnew_thread(&unwind->machine, sample->pid, sample->tid);
	struct ip_callchain *chain = NULL;
	size_t start = unwind->out_size;

	if (thread && thread__maps(thread))
		chain = lbr_callchain__build(thread__maps(thread), sample);
	thread__put(thread);

	if (!chain ||
	    event->header.size - (stack_end(event, sample) - (void *)sample->branch_stack) +
	    chain->nr * sizeof(u64) > UINT16_MAX)
		chain = sample->callchain;

	append(unwind, event, sample->callchain);
	append(unwind, chain, chain_end(chain));
	append(unwind, chain_end(sample->callchain), sample->branch_stack);
	append(unwind, stack_end(event, sample), (void *)event + event->header.size);
	header->size = unwind->out_size - start;
}

static int parse_from_ring(struct record_unwind *unwind, struct evsel *evsel,
			   union perf_event *event, struct perf_sample *sample)
{
	int err;

	swap_layout(unwind, evsel);
	err = evsel__parse_sample(evsel, event, sample);
	swap_layout(unwind, evsel);
	return err;
}

/* The evsel of @event, if that is a sample to unwind. */
static struct evsel *unwound_evsel(struct record_unwind *unwind, union perf_event *event)
{
	struct evsel *evsel;

	if (event->header.type != PERF_RECORD_SAMPLE)
		return NULL;

	evsel = evlist__event2evsel(unwind->evlist, event);
	return evsel && unwind->layouts[evsel->core.idx].is_unwound ? evsel : NULL;
}

/* Keep track of the maps of user space. Also for what perf record makes up itself. */
int record_unwind__note(struct record_unwind *unwind, union perf_event *event)
{
	struct perf_sample sample;
	int err;

	switch (event->header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if ((event->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
			return 0;
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		break;
	default:
		return 0;
	}

	perf_sample__init(&sample, /*all=*/true);
	sample.cpumode = PERF_RECORD_MISC_USER;
	err = machine__process_event(&unwind->machine, event, &sample);
	perf_sample__exit(&sample);
	return err;
}

static int deliver(struct record_unwind *unwind, union perf_event *event)
{
	struct evsel *evsel = unwound_evsel(unwind, event);
	struct perf_sample sample;
	int err;

	if (evsel) {
		err = parse_from_ring(unwind, evsel, event, &sample);
		if (!err)
			append_unwound(unwind, event, &sample);
		perf_sample__exit(&sample);
	} else {
		err = record_unwind__note(unwind, event);
		append(unwind, event, (void *)event + event->header.size);
	}

	return err ?: unwind->out_size >= PERF_SAMPLE_MAX_SIZE ? write_out(unwind) : 0;
}

static int deliver_queued(struct ordered_events *queue, struct ordered_event *queued)
{
	return deliver(queue->data, queued->event);
}

/* Make a sample with a plain copy of its stack, from one that has the changes. */
static int complete_stack(struct record_unwind *unwind, struct stack_mirror **mirror,
			  struct evsel *evsel, union perf_event **event)
{
	void *old = *event, *to = unwind->whole, *rest;
	struct perf_sample sample;
	u64 sp, size, *words;
	int err;

	err = parse_from_ring(unwind, evsel, old, &sample);
	if (err || !sample.user_stack.size)
		goto out;

	*mirror = *mirror ?: stack_mirror__new();
	err = !*mirror ? -ENOMEM : perf_reg_value(&sp, sample.user_regs, PERF_REG_X86_SP) ?:
	      stack_mirror__apply(*mirror, sample.user_stack.data, sample.user_stack.size);
	if (err)
		goto out;

	rest = stack_end(old, &sample);
	words = mempcpy(to, old, sample.user_stack.offset);
	size = UINT16_MAX - (sample.user_stack.offset + 2 * sizeof(u64)) -
	       (old + (*event)->header.size - rest);
	size = words[0] = stack_mirror__copy(*mirror, sp, words + 1, size);
	words += 1 + size / sizeof(u64);
	if (size)
		*words++ = size;

	size = mempcpy(words, rest, old + (*event)->header.size - rest) - to;
	*event = to;
	(*event)->header.size = size;
out:
	perf_sample__exit(&sample);
	return err;
}

static int take(struct record_unwind *unwind, struct stack_mirror **mirror, union perf_event *event)
{
	struct evsel *evsel = unwound_evsel(unwind, event);
	u64 time = 0;
	int err = 0;

	if (evsel) {
		unwind->nr_samples++;
		unwind->ring_bytes += event->header.size;
		if (unwind->layouts[evsel->core.idx].is_delta)
			err = complete_stack(unwind, mirror, evsel, &event);
		if (err)
			return err;
	}

	if (evlist__parse_sample_timestamp(unwind->evlist, event, &time) || !time || time == ~0ULL)
		return deliver(unwind, event);

	return ordered_events__queue(&unwind->queue, event, time, 0, NULL);
}

/**
 * record_unwind__read - Take the records out of a ring buffer.
 * @unwind: Holds them until record_unwind__flush().
 * @map: The ring buffer.
 * @idx: Its number.
 *
 * Return: the number of records, or a negative error.
 */
int record_unwind__read(struct record_unwind *unwind, struct mmap *map, int idx)
{
	union perf_event *event;
	int err, nr = 0;

	err = perf_mmap__read_init(&map->core);
	if (err)
		return err == -EAGAIN ? 0 : err;

	/* Stop at what was there at first: the kernel may write faster than we read. */
	for (u64 end = map->core.end; !err && (s64)(end - map->core.start) > 0; nr++) {
		event = perf_mmap__read_event(&map->core);
		if (!event)
			break;

		err = take(unwind, &unwind->mirrors[idx], event);
		perf_mmap__consume(&map->core);
	}

	if (err) {
		errno = err < -1 ? -err : errno;
		pr_err("Failed to unwind a sample: %m\n");
	}
	return err ?: nr;
}

/* After each round over the ring buffers, write what is due, or @all there is. */
int record_unwind__flush(struct record_unwind *unwind, bool all)
{
	return ordered_events__flush(&unwind->queue, all ? OE_FLUSH__FINAL : OE_FLUSH__ROUND) ?:
	       write_out(unwind);
}

/**
 * record_unwind__new - Start to unwind the samples of events that are open.
 * @evlist: Its attributes are changed to describe the samples that are written.
 * @env: That of the session.
 * @write: Writes them.
 * @arg: For @write.
 */
struct record_unwind *record_unwind__new(struct evlist *evlist, struct perf_env *env,
					 record_unwind_write_t *write, void *arg)
{
	struct record_unwind *unwind = zalloc(sizeof(*unwind));
	struct evsel *evsel;

	if (!unwind)
		return NULL;

	unwind->layouts = calloc(evlist__core(evlist)->nr_entries, sizeof(*unwind->layouts));
	unwind->mirrors = calloc(evlist__core(evlist)->nr_mmaps, sizeof(*unwind->mirrors));
	if (!unwind->layouts || !unwind->mirrors ||
	    machine__init(&unwind->machine, "", HOST_KERNEL_ID)) {
		free(unwind->layouts);
		free(unwind->mirrors);
		free(unwind);
		return NULL;
	}

	unwind->evlist = evlist;
	unwind->write = write;
	unwind->arg = arg;
	unwind->machine.env = env;
	ordered_events__init(&unwind->queue, deliver_queued, unwind);
	ordered_events__set_copy_on_queue(&unwind->queue, true);

	evlist__for_each_entry(evlist, evsel) {
		struct perf_event_attr *attr = &evsel->core.attr;

		if (!evsel__has_lbr_dwarf(evsel))
			continue;

		unwind->layouts[evsel->core.idx] = (struct layout){
			.sample_type	= attr->sample_type & ~(PERF_SAMPLE_BRANCH_STACK |
					  PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER),
			.is_unwound	= true,
			.is_delta	= attr->stack_delta,
		};
		swap_layout(unwind, evsel);
		/* A reader that does not know the bit would refuse the file. */
		attr->stack_delta = 0;
	}
	return unwind;
}

void record_unwind__delete(struct record_unwind *unwind)
{
	if (!unwind)
		return;

	pr_debug("lbr+dwarf: %" PRIu64 " samples, %" PRIu64 " bytes through the ring\n",
		 unwind->nr_samples, unwind->ring_bytes);

	for (int i = 0; i < evlist__core(unwind->evlist)->nr_mmaps; i++)
		free(unwind->mirrors[i]);
	ordered_events__free(&unwind->queue);
	machine__exit(&unwind->machine);
	free(unwind->mirrors);
	free(unwind->layouts);
	free(unwind);
}
