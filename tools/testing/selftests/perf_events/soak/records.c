// SPDX-License-Identifier: GPL-2.0
/*
 * What holds for every record, whatever else is going on.
 *
 * All events have PERF_SAMPLE_IDENTIFIER and sample_id_all, so a record names
 * the event whose attributes give its layout.
 */
#include "worker.h"

/* The clocks of two CPUs, or of an NMI and a task, need not agree exactly. */
#define CLOCK_SLACK	(100 * MSEC)

/* The record that is being checked, and the event that wrote it. */
static const struct record *record;
static const struct writer *is;

static __noreturn void bad_record(const char *rule)
{
	record_print(record);
	event_broke(is, rule);
}

#define RULE(rule)	((rule) ? (void)0 : bad_record(#rule))

/* Any task: 0 is the idle task, and -1 one that has been reaped. */
static void check_any_task(pid_t pid, pid_t tid)
{
	RULE(pid >= -1 && pid < soak->pid_max && tid >= -1 && tid < soak->pid_max);
}

/* A task that the event watches. */
static void check_watched(pid_t pid, pid_t tid)
{
	check_any_task(pid, tid);
	if (is->pid == -1)
		return;

	RULE(pid > 0 && tid > 0 && pid != soak->supervisor);
	for_each(worker, soak->workers)
		RULE(pid != *worker || pid == is->pid);
	RULE(pid == is->pid || (is->attr.inherit && !is->attr.inherit_thread));
	RULE(tid == is->pid || is->attr.inherit || is->process);
}

static void check_time(uint64_t time)
{
	RULE(time);
	if (is->attr.use_clockid)
		RULE(time + CLOCK_SLACK >= is->birth && time <= clock_ns(SOAK_CLOCK) + CLOCK_SLACK);
}

/* Ids rise, and a clone is made after its parent. */
static void check_stream_id(uint64_t id)
{
	RULE(id == is->id || ((is->attr.inherit || is->process) && id > is->id));
}

static void check_ids(const struct sample *s, const struct output *output)
{
	uint64_t fields = is->attr.sample_type;
	int cpu = output->writers[0].cpu;
	bool lost = s->header.type == PERF_RECORD_LOST;
	/* A task that exits writes a READ, and the LOST before it, to the ring of any CPU. */
	bool remote = is->attr.inherit_stat && (lost || s->header.type == PERF_RECORD_READ);

	if (remote && lost)
		check_any_task(s->pid, s->tid);
	else if (fields & PERF_SAMPLE_TID)
		check_watched(s->pid, s->tid);
	if (fields & PERF_SAMPLE_TIME)
		check_time(s->time);
	if (fields & PERF_SAMPLE_ID)
		RULE(s->id == is->id);
	if (fields & PERF_SAMPLE_STREAM_ID)
		check_stream_id(s->stream_id);
	RULE(s->cpu < CPU_SETSIZE);
	/* The exiting task has the ring's CPU write for it, unless that one is offline. */
	if (fields & PERF_SAMPLE_CPU && cpu >= 0 && !(remote && hotplug_since(output->hotplugs)))
		RULE(s->cpu == cpu);
}

/*
 * Cgroup events are switched while the previous task is still current, so only
 * user mode tells. A task that has entered the test's cgroups stays in them.
 */
static void check_cgroup(const struct sample *s)
{
	int mode = s->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool inside = is->cgroup && mode == PERF_RECORD_MISC_USER;

	RULE(!inside || s->pid != soak->supervisor);
	if (is->attr.sample_type & PERF_SAMPLE_CGROUP)
		RULE(s->cgroup >= (inside ? soak->top_cgroup : 1));
	soak->cgroup_samples += !!is->cgroup;
}

static void check_sample(const struct sample *s)
{
	const struct perf_event_attr *attr = &is->attr;
	bool exact = s->header.misc & PERF_RECORD_MISC_EXACT_IP;
	uint64_t fields = attr->sample_type, frames = 0;

	RULE(attr->sample_period);
	RULE(exact ? attr->precise_ip : attr->precise_ip < 2);
	if (fields & PERF_SAMPLE_PERIOD)
		RULE((int64_t)s->period > 0);
	if (fields & PERF_SAMPLE_READ)
		RULE(reading_is_sane(is, &s->read));
	if (s->raw && attr->type == PERF_TYPE_TRACEPOINT)
		RULE(*(const uint16_t *)s->raw == attr->config);
	RULE(!s->stack_size || s->stack_size == attr->sample_stack_user);

	/* A call chain starts with a context. */
	for (int i = 0; i < s->nr_ips; i++) {
		frames += s->ips[i] != PERF_CONTEXT_KERNEL && s->ips[i] != PERF_CONTEXT_USER;
		RULE(frames <= i && frames <= MAX_FRAMES);
	}

	RULE(!s->nr_branches || s->nr_branches <= soak->lbr_depth);
	if (!(attr->branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL)) {
		for (int i = 0; i < s->nr_branches; i++)
			RULE(!is_kernel(s->branches[i].to));
	}
	if (is->kind == BTS)
		RULE(!is_kernel(s->ip) && !is_kernel(s->addr));

	/* The interrupt of a counter can skid into the kernel. */
	if (attr->exclude_kernel && attr->type != PERF_TYPE_HARDWARE)
		RULE(!is_kernel(s->ip));
	if (is->kind == BREAKPOINT && fields & PERF_SAMPLE_ADDR)
		RULE(s->addr == (uintptr_t)&watched[0] || s->addr == (uintptr_t)&watched[1]);

	check_cgroup(s);

	soak->samples[is->kind]++;
	soak->branches += s->nr_branches;
	soak->sink_samples += attr->percpu_output;
}

/* The words of a body that ends with a name, which starts at word @first. */
static size_t words_with_name(const struct sample *s, size_t first)
{
	const char *name = (const char *)&s->body[first];

	RULE(first < s->body_words && *name);
	return first + strnlen(name, (s->body_words - first) * 8) / 8 + 1;
}

/* The event must have asked for the record. Returns how many words its body must have. */
static size_t check_side_band(const struct sample *s, const struct output *output)
{
	const struct perf_event_attr *attr = &is->attr;
	const pid_t *pids = (const pid_t *)s->body;
	const uint64_t *body = s->body;
	bool fork = s->header.type == PERF_RECORD_FORK;

	switch (s->header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		RULE(attr->mmap && attr->mmap2 == (s->header.type == PERF_RECORD_MMAP2));
		check_watched(pids[0], pids[1]);
		RULE(body[1] % getpagesize() == 0 && body[2] % getpagesize() == 0);
		return words_with_name(s, attr->mmap2 ? 8 : 4);
	case PERF_RECORD_COMM:
		RULE(attr->comm);
		check_watched(pids[0], pids[1]);
		return words_with_name(s, 1);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		/* The process and its parent, then the thread and its parent. */
		RULE(attr->task || attr->comm || attr->mmap);
		check_watched(pids[fork], pids[2 + fork]);
		check_any_task(pids[!fork], pids[2 + !fork]);
		check_time(body[2]);
		return 3;
	case PERF_RECORD_LOST:
		RULE(body[0] == is->id && (int64_t)body[1] > 0);
		return 2;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		check_time(body[0]);
		RULE(body[1] == is->id);
		check_stream_id(body[2]);
		return 3;
	case PERF_RECORD_SWITCH:
		RULE(attr->context_switch && is->pid != -1);
		return 0;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		RULE(attr->context_switch && is->pid == -1);
		check_any_task(pids[0], pids[1]);
		return 1;
	case PERF_RECORD_READ:
		RULE(attr->inherit_stat && reading_is_sane(is, &s->read));
		check_watched(pids[0], pids[1]);
		return s->body_words;
	case PERF_RECORD_LOST_SAMPLES:
		RULE(attr->precise_ip && (int64_t)body[0] > 0);
		return 1;
	case PERF_RECORD_CGROUP:
		RULE(attr->cgroup && body[0] > soak->top_cgroup && *(const char *)&body[1] == '/');
		return words_with_name(s, 1);
	case PERF_RECORD_BPF_EVENT:
		RULE(attr->bpf_event && ((uint16_t)body[0] == PERF_BPF_EVENT_PROG_LOAD ||
					 (uint16_t)body[0] == PERF_BPF_EVENT_PROG_UNLOAD));
		return 2;
	case PERF_RECORD_AUX:
		RULE(is->kind == INTEL_BTS && body[1] <= output->ring->page->aux_size);
		soak->samples[INTEL_BTS]++;
		return 3;
	case PERF_RECORD_ITRACE_START:
		RULE(is->kind == INTEL_BTS);
		check_watched(pids[0], pids[1]);
		return 1;
	}
	bad_record("a type that was asked for");
}

void check_record(const struct output *output, const struct record *next)
{
	bool sample = next->header.type == PERF_RECORD_SAMPLE;
	const struct writer *writer;
	const char *broken;
	struct sample s;

	record = next;
	is = output->writers;
	RULE(record_words(record));
	writer = find_writer(output, record->word[sample ? 0 : record_words(record) - 1]);
	RULE(writer);
	is = writer;

	broken = record_parse(&s, &is->attr, record);
	if (broken)
		bad_record(broken);
	if (sample)
		check_sample(&s);
	else
		RULE(check_side_band(&s, output) == s.body_words);
	check_ids(&s, output);
	soak->records[s.header.type]++;
}

/* Check what the ring holds now. Its writers may be faster than this. */
static void consume(struct output *output)
{
	struct ring *ring = output->ring;
	uint64_t head = ring_head(ring);

	if (head - ring->page->data_tail > ring->page->data_size)
		event_broke(output->writers, "the head is within reach of the tail");
	while (ring->page->data_tail < head)
		check_record(output, ring_next(ring));
	ring->page->aux_tail = ring_aux_head(ring);
}

/* Check the new records in @nr slots of outputs[]. */
void check_outputs(struct output *first, int nr)
{
	if (worker_overwrites()) {
		take_snapshots(first, nr);
		return;
	}
	for (struct output *output = first; output < first + nr; output++) {
		if (output->ring)
			consume(output);
	}
}
