/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the ring of an event. A corrupt ring fails the test: it never looks empty. */
#ifndef PERF_EVENTS_RING_H
#define PERF_EVENTS_RING_H

#include "record.h"

struct ring {
	int fd;
	int cpu;				/* as given to ring_open(), else -1 */
	struct perf_event_attr attr;		/* of the writers, to decode by */
	struct perf_event_mmap_page *page;	/* NULL while unmapped */
	void *aux;
	struct sample sample;			/* the last that was decoded */
	struct record record;			/* the last that was consumed */
};

/*
 * Map @pages pages of data of @fd, an event with @attr. The kernel overwrites
 * them if @prot is PROT_READ. Both return NULL and set errno.
 */
struct ring *ring_try_map_prot(int fd, struct perf_event_attr attr, size_t pages, int prot);

static inline struct ring *ring_try_map(int fd, struct perf_event_attr attr, size_t pages)
{
	return ring_try_map_prot(fd, attr, pages, PROT_READ | PROT_WRITE);
}

/* Skips the test if it may not lock that much memory. */
struct ring *ring_map(int fd, struct perf_event_attr attr, size_t pages);
/* open_or_skip() and ring_map(). Use must_open() where a refusal is a failure. */
struct ring *ring_open(struct perf_event_attr attr, pid_t pid, int cpu, int group, size_t pages);
/* Map ring::aux, which the kernel overwrites if @prot is PROT_READ. Both return 0 or -1. */
int ring_map_aux_prot(struct ring *ring, size_t pages, int prot);

static inline int ring_map_aux(struct ring *ring, size_t pages)
{
	return ring_map_aux_prot(ring, pages, PROT_READ | PROT_WRITE);
}

/* Unmap, and keep the event. */
void ring_unmap(struct ring *ring);
/* Unmap and free @ring, which may be NULL. ring_close() also closes the event. */
void ring_free(struct ring *ring);
void ring_close(struct ring *ring);

/* Each consumes records, up to the one that it returns. That is NULL if there is none. */
const struct record *ring_next(struct ring *ring);
const struct sample *ring_next_decoded(struct ring *ring);
const struct sample *ring_find(struct ring *ring, __u32 type);
/* The next record, which must be there and have @type. */
const struct sample *ring_expect(struct ring *ring, __u32 type);
/* For a ring without a tail: the record at @pos, or NULL if it is not within @room bytes. */
const struct record *ring_peek(struct ring *ring, uint64_t pos, uint64_t room);

static inline const struct sample *ring_next_sample(struct ring *ring)
{
	return ring_find(ring, PERF_RECORD_SAMPLE);
}

#define for_each_record(s, ring) for (const struct sample *s; (s = ring_next_decoded(ring));)
#define for_each_sample(s, ring) for (const struct sample *s; (s = ring_next_sample(ring));)

/* What a ring held. */
struct tally {
	int records[PERF_RECORD_MAX];
	int samples;
	int strays;		/* records whose PERF_SAMPLE_CPU is not ring::cpu */
	uint64_t lost;		/* the sum of the LOST records */
};

/* Consume everything: decoded and counted, or unread. */
struct tally ring_drain(struct ring *ring);
void ring_discard(struct ring *ring);

static inline uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static inline uint64_t ring_aux_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->page->aux_head, __ATOMIC_ACQUIRE);
}

#endif /* PERF_EVENTS_RING_H */
