// SPDX-License-Identifier: GPL-2.0
#include "ring.h"

static void *map(int fd, size_t size, int prot, off_t offset)
{
	void *start = mmap(NULL, size, prot, MAP_SHARED, fd, offset);

	return start == MAP_FAILED ? NULL : start;
}

struct ring *ring_try_map_prot(int fd, struct perf_event_attr attr, size_t pages, int prot)
{
	void *page = map(fd, (pages + 1) * getpagesize(), prot, 0);
	struct ring *ring;

	if (!page)
		return NULL;
	/* Leave the record untouched, so that a ring takes little memory. */
	ring = malloc(sizeof(*ring));
	check(ring);
	ring->fd = fd;
	ring->cpu = -1;
	ring->attr = attr;
	ring->page = page;
	ring->aux = NULL;
	return ring;
}

struct ring *ring_map(int fd, struct perf_event_attr attr, size_t pages)
{
	struct ring *ring = ring_try_map(fd, attr, pages);

	if (!ring && errno == EPERM)
		skip_test("needs a higher RLIMIT_MEMLOCK");
	if (!ring)
		die("cannot map a ring of %zu pages: %m", pages);
	return ring;
}

struct ring *ring_open(struct perf_event_attr attr, pid_t pid, int cpu, int group, size_t pages)
{
	struct ring *ring = ring_map(open_or_skip(attr, pid, cpu, group), attr, pages);

	ring->cpu = cpu;
	return ring;
}

int ring_map_aux_prot(struct ring *ring, size_t pages, int prot)
{
	struct perf_event_mmap_page *page = ring->page;

	page->aux_offset = page->data_offset + page->data_size;
	page->aux_size = pages * getpagesize();
	ring->aux = map(ring->fd, page->aux_size, prot, page->aux_offset);
	return ring->aux ? 0 : -1;
}

void ring_unmap(struct ring *ring)
{
	if (ring->aux)
		munmap(ring->aux, ring->page->aux_size);
	if (ring->page)
		munmap(ring->page, ring->page->data_offset + ring->page->data_size);
	ring->aux = NULL;
	ring->page = NULL;
}

void ring_free(struct ring *ring)
{
	if (ring)
		ring_unmap(ring);
	free(ring);
}

void ring_close(struct ring *ring)
{
	if (ring) {
		ring_unmap(ring);
		close(ring->fd);
	}
	free(ring);
}

static void copy_out(struct perf_event_mmap_page *page, uint64_t pos, void *to, size_t size)
{
	char *data = (char *)page + page->data_offset;
	size_t offset = pos % page->data_size;
	size_t first = page->data_size - offset;

	if (first > size)
		first = size;
	memcpy(to, data + offset, first);
	memcpy((char *)to + first, data, size - first);
}

const struct record *ring_next(struct ring *ring)
{
	struct perf_event_header *header = &ring->record.header;
	struct perf_event_mmap_page *page = ring->page;
	uint64_t tail = page->data_tail, used = ring_head(ring) - tail;

	if (!used)
		return NULL;
	if (used > page->data_size)
		die("corrupt ring: the head is %lld bytes beyond the tail", (long long)used);
	copy_out(page, tail, header, sizeof(*header));
	if (header->size < sizeof(*header) || header->size > used)
		die("corrupt ring: a record of type %u has size %u", header->type, header->size);
	copy_out(page, tail, &ring->record, header->size);
	__atomic_store_n(&page->data_tail, tail + header->size, __ATOMIC_RELEASE);
	return &ring->record;
}

const struct record *ring_peek(struct ring *ring, uint64_t pos, uint64_t room)
{
	struct perf_event_header *header = &ring->record.header;

	if (!room)
		return NULL;
	copy_out(ring->page, pos, header, sizeof(*header));
	if (header->size < sizeof(*header))
		die("corrupt ring: a record of type %u has size %u", header->type, header->size);
	if (header->size > room)
		return NULL;
	copy_out(ring->page, pos, &ring->record, header->size);
	return &ring->record;
}

static const struct sample *decode(struct ring *ring)
{
	ring->sample = record_decode(&ring->attr, &ring->record);
	return &ring->sample;
}

const struct sample *ring_next_decoded(struct ring *ring)
{
	return ring_next(ring) ? decode(ring) : NULL;
}

const struct sample *ring_find(struct ring *ring, __u32 type)
{
	while (ring_next(ring)) {
		if (ring->record.header.type == type)
			return decode(ring);
	}
	return NULL;
}

const struct sample *ring_expect(struct ring *ring, __u32 type)
{
	if (!ring_next(ring))
		die("the ring is empty, where a record of type %u is due", type);
	check_eq(ring->record.header.type, type);
	return decode(ring);
}

struct tally ring_drain(struct ring *ring)
{
	struct tally tally = {};

	for_each_record(s, ring) {
		__u32 type = s->header.type;
		bool has_ids = type == PERF_RECORD_SAMPLE || ring->attr.sample_id_all;

		check(type < PERF_RECORD_MAX);
		tally.records[type]++;
		if (has_ids && ring->attr.sample_type & PERF_SAMPLE_CPU && ring->cpu >= 0)
			tally.strays += s->cpu != ring->cpu;
		if (type == PERF_RECORD_LOST)
			tally.lost += s->body[1];
	}
	tally.samples = tally.records[PERF_RECORD_SAMPLE];
	return tally;
}

void ring_discard(struct ring *ring)
{
	__atomic_store_n(&ring->page->data_tail, ring_head(ring), __ATOMIC_RELEASE);
}
