/* SPDX-License-Identifier: GPL-2.0 */
/* Decoding samples, and the sample_id trailer of other records. */
#ifndef PERF_EVENTS_RECORD_H
#define PERF_EVENTS_RECORD_H

#include "event.h"

#define ID_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |	\
		   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct record {
	struct perf_event_header header;
	uint64_t word[UINT16_MAX / sizeof(uint64_t)];
};

struct sample_regs {
	uint64_t abi, mask;
	const uint64_t *value;		/* see sample_reg() */
};

/* The fields of a record. Those that it lacks are 0, and the pointers lead into it. */
struct sample {
	struct perf_event_header header;

	/* In a sample or a trailer. */
	uint32_t pid, tid, cpu;
	uint64_t time, id, stream_id, identifier;

	/* In a sample, or the body of a PERF_RECORD_READ. */
	struct reading read;
	uint32_t read_pid, read_tid;		/* only in the latter */

	/* In a sample. */
	uint64_t ip, addr, period;
	uint64_t nr_ips;
	const uint64_t *ips;
	uint64_t kernel_frames, other_frames;	/* the ips that are not context marks */
	uint32_t raw_size;
	const void *raw;			/* aligned to four bytes only */
	uint64_t nr_branches, hw_index;
	const struct perf_branch_entry *branches;	/* the youngest first */
	const uint64_t *branch_counters;
	struct sample_regs user_regs, intr_regs;
	uint64_t stack_size, stack_used;
	const void *stack;
	uint64_t weight, data_src, transaction, phys_addr, cgroup;
	uint64_t data_page_size, code_page_size;
	uint64_t aux_size;
	const void *aux;

	/* In any other record: what lies between header and trailer. */
	size_t body_words;
	const uint64_t *body;
};

/*
 * Decode a record that an event with @attr wrote. The fields of a sample or a
 * PERF_RECORD_READ must fill it exactly, and reserved bits must be 0.
 * record_parse() returns the rule that is broken, or NULL. With a broken rule
 * record_decode() prints the record and fails the test.
 */
const char *record_parse(struct sample *sample, const struct perf_event_attr *attr,
			 const struct record *record);
struct sample record_decode(const struct perf_event_attr *attr, const struct record *record);
void record_print(const struct record *record);

/* Register @reg, a PERF_REG_*, which must have been sampled. */
uint64_t sample_reg(const struct sample_regs *regs, int reg);

static inline size_t record_words(const struct record *record)
{
	return (record->header.size - sizeof(record->header)) / sizeof(uint64_t);
}

static inline size_t ids_size(uint64_t sample_type)
{
	return __builtin_popcountll(sample_type & ID_FIELDS) * sizeof(uint64_t);
}

static inline bool is_kernel(uint64_t address)
{
	return (int64_t)address < 0;
}

#endif /* PERF_EVENTS_RECORD_H */
