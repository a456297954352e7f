// SPDX-License-Identifier: GPL-2.0
#include "record.h"

/* The words of a record that are still to be decoded. */
struct cursor {
	const uint64_t *word, *end;
	uint64_t type;		/* the sample_type */
	const char *broken;	/* the first rule that was */
};

static void rule(struct cursor *at, bool holds, const char *text)
{
	if (!holds && !at->broken)
		at->broken = text;
}

/* Returns NULL once a rule is broken. */
static const void *take_array(struct cursor *at, uint64_t nr, size_t size)
{
	const uint64_t *array = at->word;

	rule(at, nr <= (at->end - at->word) * sizeof(*array) / size, "a field ends within it");
	rule(at, nr * size % sizeof(*array) == 0, "a field is whole words");
	if (at->broken)
		return NULL;
	at->word += nr * size / sizeof(*array);
	return array;
}

static uint64_t take(struct cursor *at)
{
	const uint64_t *word = take_array(at, 1, sizeof(*word));

	return word ? *word : 0;
}

static uint64_t take_field(struct cursor *at, uint64_t field)
{
	return at->type & field ? take(at) : 0;
}

static void split(uint64_t word, uint32_t *first, uint32_t *second)
{
	memcpy(first, &word, sizeof(*first));
	memcpy(second, (char *)&word + sizeof(*first), sizeof(*second));
}

/* The fields that samples and trailers have in the same order, but for the address. */
static void take_ids(struct cursor *at, struct sample *s)
{
	uint32_t reserved;

	split(take_field(at, PERF_SAMPLE_TID), &s->pid, &s->tid);
	s->time = take_field(at, PERF_SAMPLE_TIME);
	s->addr = take_field(at, PERF_SAMPLE_ADDR);
	s->id = take_field(at, PERF_SAMPLE_ID);
	s->stream_id = take_field(at, PERF_SAMPLE_STREAM_ID);
	split(take_field(at, PERF_SAMPLE_CPU), &s->cpu, &reserved);
	rule(at, !reserved, "the bits beside the CPU are 0");
}

static void take_reading(struct cursor *at, struct sample *s, uint64_t format)
{
	size_t nr = reading_decode(&s->read, format, at->word, at->end - at->word);

	rule(at, nr, "the values of read_format end within it");
	at->word += nr;
}

static void take_callchain(struct cursor *at, struct sample *s)
{
	uint64_t context = 0;

	s->nr_ips = take(at);
	s->ips = take_array(at, s->nr_ips, sizeof(*s->ips));
	for (uint64_t i = 0; s->ips && i < s->nr_ips; i++) {
		if (s->ips[i] >= PERF_CONTEXT_MAX)
			context = s->ips[i];
		else if (context == PERF_CONTEXT_KERNEL)
			s->kernel_frames++;
		else
			s->other_frames++;
	}
}

/* The size shares a word with the first four bytes. */
static void take_raw(struct cursor *at, struct sample *s)
{
	uint32_t start;

	s->raw = (const uint32_t *)at->word + 1;
	split(take(at), &s->raw_size, &start);
	take_array(at, s->raw_size - sizeof(start), 1);
}

static void take_branches(struct cursor *at, struct sample *s, uint64_t type)
{
	s->nr_branches = take(at);
	if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
		s->hw_index = take(at);
	s->branches = take_array(at, s->nr_branches, sizeof(*s->branches));
	if (type & PERF_SAMPLE_BRANCH_COUNTERS)
		s->branch_counters = take_array(at, s->nr_branches, sizeof(uint64_t));
}

static void take_regs(struct cursor *at, struct sample_regs *regs, uint64_t mask)
{
	regs->abi = take(at);
	rule(at, regs->abi <= PERF_SAMPLE_REGS_ABI_64, "registers are 32-bit, 64-bit or absent");
	regs->mask = regs->abi ? mask : 0;
	regs->value = take_array(at, __builtin_popcountll(regs->mask), sizeof(*regs->value));
}

static void take_stack(struct cursor *at, struct sample *s)
{
	s->stack_size = take(at);
	s->stack = take_array(at, s->stack_size, 1);
	s->stack_used = s->stack_size ? take(at) : 0;
	rule(at, s->stack_used <= s->stack_size, "no more of a stack is used than dumped");
}

static void take_sample(struct cursor *at, struct sample *s, const struct perf_event_attr *attr)
{
	s->identifier = take_field(at, PERF_SAMPLE_IDENTIFIER);
	s->ip = take_field(at, PERF_SAMPLE_IP);
	take_ids(at, s);
	s->period = take_field(at, PERF_SAMPLE_PERIOD);
	if (at->type & PERF_SAMPLE_READ)
		take_reading(at, s, attr->read_format);
	if (at->type & PERF_SAMPLE_CALLCHAIN)
		take_callchain(at, s);
	if (at->type & PERF_SAMPLE_RAW)
		take_raw(at, s);
	if (at->type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(at, s, attr->branch_sample_type);
	if (at->type & PERF_SAMPLE_REGS_USER)
		take_regs(at, &s->user_regs, attr->sample_regs_user);
	if (at->type & PERF_SAMPLE_STACK_USER)
		take_stack(at, s);
	s->weight = take_field(at, PERF_SAMPLE_WEIGHT_TYPE);
	s->data_src = take_field(at, PERF_SAMPLE_DATA_SRC);
	s->transaction = take_field(at, PERF_SAMPLE_TRANSACTION);
	if (at->type & PERF_SAMPLE_REGS_INTR)
		take_regs(at, &s->intr_regs, attr->sample_regs_intr);
	s->phys_addr = take_field(at, PERF_SAMPLE_PHYS_ADDR);
	s->cgroup = take_field(at, PERF_SAMPLE_CGROUP);
	s->data_page_size = take_field(at, PERF_SAMPLE_DATA_PAGE_SIZE);
	s->code_page_size = take_field(at, PERF_SAMPLE_CODE_PAGE_SIZE);
	s->aux_size = take_field(at, PERF_SAMPLE_AUX);
	s->aux = take_array(at, s->aux_size, 1);
}

static void take_side_band(struct cursor *at, struct sample *s, const struct perf_event_attr *attr)
{
	at->type &= attr->sample_id_all ? ID_FIELDS : 0;
	s->body = at->word;
	if (s->header.type == PERF_RECORD_READ) {
		split(take(at), &s->read_pid, &s->read_tid);
		take_reading(at, s, attr->read_format);
	} else {
		/* With no room for the trailer, this wraps and is refused. */
		take_array(at, at->end - at->word - ids_size(at->type) / 8, sizeof(*s->body));
	}
	s->body_words = at->word - s->body;
	take_ids(at, s);
	s->identifier = take_field(at, PERF_SAMPLE_IDENTIFIER);
}

const char *record_parse(struct sample *sample, const struct perf_event_attr *attr,
			 const struct record *record)
{
	struct cursor at = { record->word, record->word + record_words(record), attr->sample_type };

	*sample = (struct sample){ .header = record->header };
	rule(&at, record->header.size % sizeof(*at.word) == 0, "it is whole words");
	if (record->header.type == PERF_RECORD_SAMPLE)
		take_sample(&at, sample, attr);
	else
		take_side_band(&at, sample, attr);
	rule(&at, at.word == at.end, "its fields fill it");
	return at.broken;
}

void record_print(const struct record *record)
{
	fprintf(stderr, "# record of type %u, misc %#x, size %u:\n",
		record->header.type, record->header.misc, record->header.size);
	for (size_t i = 0; i < record_words(record) && i < 64; i++)
		fprintf(stderr, "# %4zu: %016llx\n", i, (unsigned long long)record->word[i]);
}

struct sample record_decode(const struct perf_event_attr *attr, const struct record *record)
{
	struct sample sample;
	const char *broken = record_parse(&sample, attr, record);

	if (broken) {
		record_print(record);
		die("with sample_type %#llx, the record breaks the rule that %s",
		    (unsigned long long)attr->sample_type, broken);
	}
	return sample;
}

uint64_t sample_reg(const struct sample_regs *regs, int reg)
{
	uint64_t bit = 1ULL << reg;

	check(regs->mask & bit);
	return regs->value[__builtin_popcountll(regs->mask & (bit - 1))];
}
