// SPDX-License-Identifier: GPL-2.0
/*
 * With attr.stack_delta, a reader that keeps a mirror for each ring gets the
 * exact user stack of each sample, from only the chunks that have changed.
 *
 * Page faults are the samples. The frames of the callers stand still from the
 * fault until the ring is read, so the mirror is compared with the stack itself.
 */
#include "harness.h"

/* The headers may be older than the kernel. */
#define STACK_DELTA_BIT	41
#define CHUNK		64
#define MIRROR		65536

#define MAX_STACK	65528
#define LOCALS		16384
#define OWN_CHUNKS	8	/* what the frames of the test itself may change */

struct reader {
	struct ring *ring;
	uint64_t start, end;	/* of the last stack */
	int chunks;		/* that came with it */
	uint64_t lost;
	uint8_t mirror[MIRROR];
};

static unsigned int seed;
static char *trigger;

static struct perf_event_attr delta_attr(void)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
	uint8_t *flags = (uint8_t *)(&attr.read_format + 1);

	attr.disabled = 0;
	attr.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = MAX_STACK;
	if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
		flags[STACK_DELTA_BIT / 8] |= 1 << STACK_DELTA_BIT % 8;
	else
		flags[STACK_DELTA_BIT / 8] |= 0x80 >> STACK_DELTA_BIT % 8;
	return attr;
}

static struct reader *reader_map(int fd, size_t pages)
{
	struct reader *reader = shared_alloc(sizeof(*reader));

	/* Reading is not to cause samples. */
	memset(reader, 0, sizeof(*reader));
	reader->ring = ring_map(fd, delta_attr(), pages);
	memset(&reader->ring->record, 0, sizeof(reader->ring->record));
	return reader;
}

static struct reader *reader_open(struct perf_event_attr attr, int cpu)
{
	struct reader *reader;

	attr.disabled = 1;
	reader = reader_map(must_open(attr, 0, cpu, -1), 64);
	event_enable(reader->ring->fd);
	return reader;
}

static void apply(struct reader *reader, const struct sample *s)
{
	const uint64_t *word = s->stack, *bitmap = word + 2;
	const uint8_t *chunk;
	uint64_t nr;

	check(s->stack_size >= 2 * sizeof(*word));
	check_eq(s->stack_used, s->stack_size);
	reader->start = word[0];
	reader->end = word[1];
	reader->chunks = 0;
	check(!(reader->start % CHUNK) && !(reader->end % CHUNK));
	check(reader->end - reader->start <= MIRROR);

	nr = (reader->end - reader->start) / CHUNK;
	chunk = (const uint8_t *)(bitmap + (nr + 63) / 64);
	for (uint64_t i = 0; i < nr; i++) {
		if (!(bitmap[i / 64] >> i % 64 & 1))
			continue;
		memcpy(reader->mirror + (reader->start + i * CHUNK) % MIRROR, chunk, CHUNK);
		chunk += CHUNK;
		reader->chunks++;
	}
	check_eq(chunk - (const uint8_t *)s->stack, s->stack_size);
}

/* Read on to the next sample of fault(). Returns whether there was one. */
static bool read_sample(struct reader *reader)
{
	for_each_record(s, reader->ring) {
		if (s->header.type == PERF_RECORD_LOST)
			reader->lost += s->body[1];
		if (s->header.type != PERF_RECORD_SAMPLE)
			continue;
		apply(reader, s);
		if (s->addr == (uintptr_t)trigger)
			return true;
	}
	return false;
}

static void catch_up(struct reader *reader)
{
	while (read_sample(reader))
		;
}

static void fault(void)
{
	must(madvise(trigger, getpagesize(), MADV_DONTNEED));
	__atomic_store_n(trigger, 1, __ATOMIC_RELAXED);
}

/* Take a sample, whose stack must be right from the caller's frame on. */
static __attribute_noinline__ void sample(struct reader *reader)
{
	const uint8_t *byte = __builtin_frame_address(0);

	catch_up(reader);
	fault();
	check(read_sample(reader));
	check(reader->start < (uintptr_t)byte && reader->start > (uintptr_t)byte - 1024);
	check(reader->end > (uintptr_t)byte);

	for (; (uintptr_t)byte < reader->end; byte++) {
		if (reader->mirror[(uintptr_t)byte % MIRROR] != *byte)
			die("%p of %#lx-%#lx is %#x, but %#x in the mirror", byte, reader->start,
			    reader->end, *byte, reader->mirror[(uintptr_t)byte % MIRROR]);
	}
}

/* The same, and it must cover @locals. */
static void sample_all(struct reader *reader, const uint8_t *locals)
{
	sample(reader);
	check(reader->end >= (uintptr_t)locals + LOCALS);
}

static void fill(uint8_t *bytes, size_t size)
{
	while (size--)
		*bytes++ = rand_r(&seed);
}

/* Change a few runs of any length, some of them to zeroes, as in a new mirror. */
static void scribble(uint8_t *locals)
{
	for (int runs = rand_r(&seed) % 5; runs; runs--) {
		size_t size = 1 + rand_r(&seed) % (1 << rand_r(&seed) % 12);
		uint8_t *start = locals + rand_r(&seed) % (LOCALS - size + 1);

		if (rand_r(&seed) % 4)
			fill(start, size);
		else
			memset(start, 0, size);
	}
}

static void exercise(struct reader *reader, uint8_t *locals, int rounds)
{
	while (rounds--) {
		size_t size = 1 + rand_r(&seed) % 8192;
		uint8_t deeper[size];

		fill(deeper, size);
		scribble(locals);
		sample_all(reader, locals);
	}
}

FIXTURE(delta) {
	int cpu;
};

FIXTURE_SETUP(delta)
{
	struct perf_event_attr attr = delta_attr();

	skip_unless(open_error(attr, 0, -1, -1) != EINVAL, "needs attr.stack_delta");
	require_event(attr);
	self->cpu = stay_on_this_cpu();
	seed = test_seed();
	trigger = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(trigger != MAP_FAILED);
}

NO_TEARDOWN(delta)

TEST_F(delta, random_changes)
{
	uint8_t locals[LOCALS];

	fill(locals, LOCALS);
	exercise(reader_open(delta_attr(), -1), locals, 200);
}

TEST_F(delta, sends_only_changes)
{
	struct reader *reader = reader_open(delta_attr(), -1);
	uint8_t locals[LOCALS];

	fill(locals, LOCALS);
	sample_all(reader, locals);
	sample_all(reader, locals);
	EXPECT_LE(reader->chunks, OWN_CHUNKS);
	EXPECT_LT(reader->ring->record.header.size, 1024);

	for (int i = 0; i < 32; i++)
		locals[i * (LOCALS / 32)]++;
	sample_all(reader, locals);
	EXPECT_GE(reader->chunks, 32);
	EXPECT_LE(reader->chunks, 32 + OWN_CHUNKS);
}

TEST_F(delta, keeps_to_the_size)
{
	struct perf_event_attr attr = delta_attr();
	struct reader *reader;
	uint8_t locals[LOCALS];

	fill(locals, LOCALS);
	attr.sample_stack_user = 4096 + 8;
	reader = reader_open(attr, -1);
	sample(reader);
	EXPECT_EQ(4096, reader->end - reader->start);
}

/* The record has to fit, even if every chunk has changed. */
TEST_F(delta, stack_larger_than_mirror)
{
	struct reader *reader;
	uint8_t locals[2 * MIRROR];

	fill(locals, sizeof(locals));
	reader = reader_open(delta_attr(), -1);
	for (int round = 0; round < 3; round++) {
		fill(locals, sizeof(locals));
		sample(reader);
		EXPECT_GT(reader->end - reader->start, MIRROR - 1024);
	}
}

static void *sample_across_hole(void *arg)
{
	struct reader *reader = reader_open(delta_attr(), -1);
	uintptr_t page = getpagesize();
	uint8_t locals[2 * LOCALS];

	fill(locals, sizeof(locals));
	sample(reader);
	must(madvise((void *)((uintptr_t)(locals + page) & -page), LOCALS, MADV_DONTNEED));
	sample_all(reader, locals + LOCALS);
	/* What lies above the stack of a thread stays private. */
	check(reader->end < (uintptr_t)pthread_self() + 4096);
	return NULL;
}

TEST_F(delta, absent_pages_are_zero)
{
	skip_unless(getpagesize() <= LOCALS, "needs small pages");
	run_thread(sample_across_hole, NULL);
}

static pthread_barrier_t turn;
static struct reader *common;

/* The stacks of threads lie at different addresses, but in the same part of the mirror. */
static void *take_turns(void *which)
{
	uint8_t locals[LOCALS];

	memset(locals, 1 + (long)which, LOCALS);
	for (int round = 0; round < 60; round++) {
		pthread_barrier_wait(&turn);
		if (round % 2 == (long)which)
			exercise(common, locals, 2);
	}
	pthread_barrier_wait(&turn);
	return NULL;
}

TEST_F(delta, threads_share_a_ring)
{
	struct perf_event_attr attr = delta_attr();
	pthread_t threads[2];

	attr.inherit = 1;
	common = reader_open(attr, self->cpu);
	pthread_barrier_init(&turn, NULL, 2);
	for (long i = 0; i < 2; i++)
		threads[i] = start_thread(take_turns, (void *)i);
	for (int i = 0; i < 2; i++)
		join_thread(threads[i]);
}

static void *overwrite(void *locals)
{
	memset(locals, 0x55, LOCALS);
	fault();
	return NULL;
}

/* A child has other bytes at the same addresses. */
TEST_F(delta, processes_share_a_ring)
{
	struct perf_event_attr attr = delta_attr();
	struct reader *reader;
	uint8_t locals[LOCALS];

	fill(locals, LOCALS);
	attr.inherit = 1;
	reader = reader_open(attr, self->cpu);
	for (int round = 0; round < 3; round++) {
		sample_all(reader, locals);
		run_process(overwrite, locals);
		ASSERT_TRUE(read_sample(reader));
		EXPECT_EQ(0x55, reader->mirror[(uintptr_t)&locals[LOCALS / 2] % MIRROR]);
	}
	sample_all(reader, locals);
}

/* What a lost sample would have sent comes with the next, although it has not changed since. */
TEST_F(delta, after_full_ring)
{
	struct reader *reader = reader_open(delta_attr(), -1);
	uint8_t locals[LOCALS];

	for (size_t sent = 0; sent < 2 * reader->ring->page->data_size; sent += LOCALS) {
		fill(locals, LOCALS);
		fault();
	}
	sample_all(reader, locals);
	EXPECT_GT(reader->lost, 0);
	exercise(reader, locals, 10);
}

TEST_F(delta, after_pause)
{
	struct reader *reader = reader_open(delta_attr(), -1);
	uint8_t locals[LOCALS];

	fill(locals, LOCALS);
	for (int round = 0; round < 20; round++) {
		event_pause(reader->ring->fd, true);
		scribble(locals);
		fault();
		event_pause(reader->ring->fd, false);
		sample_all(reader, locals);
	}
	EXPECT_GE(reader->lost, 20);
}

/* The mirror belongs to the ring, whichever event has mapped that. */
TEST_F(delta, set_output)
{
	int fd = must_open(delta_attr(), 0, -1, -1);
	struct reader *readers[2];
	uint8_t locals[LOCALS];

	fill(locals, LOCALS);
	for (int i = 0; i < 2; i++)
		readers[i] = reader_map(must_open(dummy_attr(), 0, -1, -1), 64);
	for (int round = 0; round < 6; round++) {
		ASSERT_EQ(0, set_output(fd, readers[round % 2]->ring->fd));
		exercise(readers[round % 2], locals, 5);
	}
}

TEST_F(delta, new_ring_starts_afresh)
{
	struct reader *reader = reader_open(delta_attr(), -1);
	uint8_t locals[LOCALS];

	fill(locals, LOCALS);
	sample_all(reader, locals);
	ring_unmap(reader->ring);
	sample_all(reader_map(reader->ring->fd, 64), locals);
}

static void *map_to_overwrite(int fd)
{
	return mmap(NULL, 2 * getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
}

/* A reader that can miss records unawares cannot keep a mirror. */
TEST_F(delta, refuses_to_be_overwritten)
{
	int fd = must_open(delta_attr(), 0, -1, -1), other = must_open(dummy_attr(), 0, -1, -1);
	struct perf_event_attr attr = delta_attr();

	attr.write_backward = 1;
	EXPECT_EQ(EINVAL, open_error(attr, 0, -1, -1));

	EXPECT_EQ(EINVAL, map_to_overwrite(fd) == MAP_FAILED ? errno : 0);
	ASSERT_NE(MAP_FAILED, map_to_overwrite(other));
	EXPECT_EQ(EINVAL, set_output(fd, other));

	/* The event is none the worse for it. */
	sample(reader_map(fd, 64));
}

TEST_MAIN(120)
