// SPDX-License-Identifier: GPL-2.0
/*
 * LBR branch stacks, compared with routines whose branches are known: the
 * filters, branch types, cycle counts, and the ways into and out of ring 0.
 */
#include "harness.h"
#include "x86_pmu.h"

#define PERIOD		50021
#define SAMPLES		40

#define BR(name)	PERF_SAMPLE_BRANCH_##name
#define TYPE(name)	(1U << PERF_BR_##name)

static struct ring *open_lbr(struct perf_event_attr attr, uint64_t filter)
{
	attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = filter | BR(TYPE_SAVE);
	pmu.may_throttle = true;
	return pmu_ring(attr, -1);
}

static struct ring *sample_tour(uint64_t filter)
{
	struct ring *ring = open_lbr(raw_attr(EVENT_INSNS, IN_USER, PERIOD), filter);

	run_enabled(ring->fd, tour, SAMPLES * PERIOD / TOUR_INSNS, NULL);
	return ring;
}

PMU_FIXTURE(near, require_lbr);

FIXTURE_VARIANT(near) {
	uint64_t filter;
	unsigned int types;
};

FIXTURE_VARIANT_ADD(near, any)			{ BR(ANY), ~0U };
FIXTURE_VARIANT_ADD(near, any_call)		{ BR(ANY_CALL), TYPE(CALL) | TYPE(IND_CALL) };
FIXTURE_VARIANT_ADD(near, any_return)		{ BR(ANY_RETURN), TYPE(RET) };
FIXTURE_VARIANT_ADD(near, call)			{ BR(CALL), TYPE(CALL) };
FIXTURE_VARIANT_ADD(near, ind_call)		{ BR(IND_CALL), TYPE(IND_CALL) };
FIXTURE_VARIANT_ADD(near, ind_jump)		{ BR(IND_JUMP), TYPE(IND) };
FIXTURE_VARIANT_ADD(near, cond)			{ BR(COND), TYPE(COND) };
FIXTURE_VARIANT_ADD(near, cond_and_call)	{ BR(COND) | BR(CALL), TYPE(COND) | TYPE(CALL) };
FIXTURE_VARIANT_ADD(near, no_tx)		{ BR(ANY) | BR(NO_TX), ~0U };
FIXTURE_VARIANT_ADD(near, in_tx)		{ BR(ANY) | BR(IN_TX), 0 };
FIXTURE_VARIANT_ADD(near, abort_tx)		{ BR(ABORT_TX), 0 };

/* Fill @hops with those of the tour that have one of @types, and return their number. */
static int filter_hops(struct hop *hops, unsigned int types)
{
	int nr = 0, insns = 0;

	for (int i = 0; i < TOUR_HOPS; i++) {
		insns += tour_hops[i].insns;
		if (!(types & (1U << tour_hops[i].type)))
			continue;
		hops[nr] = tour_hops[i];
		hops[nr++].insns = insns;
		insns = 0;
	}
	hops[0].insns += insns;
	return nr;
}

static int find_hop(const struct hop *hops, int nr_hops, uint64_t from)
{
	for (int i = 0; i < nr_hops; i++) {
		if ((uintptr_t)hops[i].from == from)
			return i;
	}
	return -1;
}

/*
 * Check that the sample is an unbroken stretch of @hops, lap after lap.
 * Returns whether every entry took one cycle an instruction.
 */
static bool check_stretch(struct __test_metadata *_metadata, const struct sample *s,
			  const struct hop *hops, int nr_hops)
{
	int at = find_hop(hops, nr_hops, s->branches[0].from);
	bool timed = true;

	ASSERT_GE(at, 0)
		log_branches(s);
	for (int i = 0; i < s->nr_branches; i++, at = (at ?: nr_hops) - 1) {
		const struct perf_branch_entry *b = &s->branches[i];

		ASSERT_TRUE(is_branch(b, hops[at].from, hops[at].to) && b->type == hops[at].type) {
			TH_LOG("entry %d is not %p -> %p, type %d",
			       i, hops[at].from, hops[at].to, hops[at].type);
			log_branches(s);
		}
		ASSERT_FALSE(b->in_tx || b->abort || b->mispred == b->predicted);
		ASSERT_FALSE(can_check("prediction of branches") && b->mispred);
		timed &= b->cycles == hops[at].insns;
	}
	return timed;
}

TEST_F(near, tour)
{
	struct ring *ring = sample_tour(BR(USER) | variant->filter);
	struct hop hops[TOUR_HOPS] = {};
	int nr_hops = filter_hops(hops, variant->types);
	int samples = 0, full = 0, timed = 0, cycles = 0;

	for_each_pmu_sample(s, ring) {
		if (!is_within(s->ip, tour, tour_end))
			continue;
		samples++;
		if (!s->nr_branches)
			continue;
		timed += check_stretch(_metadata, s, hops, nr_hops);
		full += s->nr_branches == pmu.lbr_depth;
		for (int i = 0; i < s->nr_branches; i++)
			cycles += s->branches[i].cycles;
	}
	ASSERT_GT(samples, 0);
	if (!nr_hops)
		return;

	/* An interrupt just before a sample can take a slot, and adds cycles. */
	EXPECT_GT(full, samples / 2);
	EXPECT_GT(cycles, 0);
	if (can_check("cycles between branches"))
		EXPECT_GT(timed, samples / 2);
}

PMU_FIXTURE(lbr, require_lbr);

/* The overflow freezes the LBR, so the interrupt handler leaves no trace in it. */
TEST_F(lbr, frozen_at_overflow)
{
	struct ring *ring = sample_tour(BR(USER) | BR(KERNEL) | BR(ANY));
	int samples = 0, current = 0;

	for_each_pmu_sample(s, ring) {
		int at;

		if (!is_within(s->ip, tour, tour_end) || !s->nr_branches)
			continue;
		samples++;
		at = find_hop(tour_hops, TOUR_HOPS, s->branches[0].from);
		if (at < 0)
			continue;
		current++;
		/* Without skid, no branch lies between the last entry and the sample. */
		if (!can_check("place of each sample"))
			continue;
		ASSERT_TRUE(is_within(s->ip, tour_hops[at].to,
				      tour_hops[(at + 1) % TOUR_HOPS].from + 1))
			log_branches(s);
	}
	EXPECT_GT(current, samples / 2);
}

/* A lap makes a call that takes more cycles than 16 bits can hold. */
label_t slow_call;
LAP_ROUTINE(slow_calls,
"		mov	$100000, %edi\n"
"slow_call:	call	countdown\n");

TEST_F(lbr, cycles_saturate)
{
	struct perf_event_attr attr = raw_attr(EVENT_INSNS, IN_USER, 8 * PERIOD);
	struct ring *ring = open_lbr(attr, BR(USER) | BR(CALL));
	int entries = 0, saturated = 0;

	run_enabled(ring->fd, slow_calls, 16, NULL);
	for_each_pmu_sample(s, ring) {
		/* The oldest entry may have had no branch to count from. */
		for (int i = 0; i + 1 < s->nr_branches; i++) {
			ASSERT_EQ((uintptr_t)slow_call, s->branches[i].from);
			saturated += s->branches[i].cycles == UINT16_MAX;
			entries++;
		}
	}
	EXPECT_GT(saturated, entries / 2);
}

/* The kernel's code is not known, but each branch lies just after the last target. */
TEST_F(lbr, ring_0)
{
	struct perf_event_attr attr = raw_attr(EVENT_INSNS, IN_KERNEL, PERIOD);
	struct ring *ring = open_lbr(attr, BR(KERNEL) | BR(ANY));
	unsigned int types = 0, common = TYPE(COND) | TYPE(CALL) | TYPE(RET);
	int samples = 0, pairs = 0, joined = 0;

	for (int round = 0; round < 1000 && samples < SAMPLES; round++) {
		run_enabled(ring->fd, syscalls, 500, NULL);
		for_each_pmu_sample(s, ring) {
			const struct perf_branch_entry *b = s->branches;

			samples++;
			for (int i = 0; i < s->nr_branches; i++) {
				ASSERT_TRUE(is_kernel(b[i].to))
					log_branches(s);
				types |= 1U << b[i].type;
				if (!i || !is_kernel(b[i - 1].from))
					continue;
				joined += b[i - 1].from - b[i].to < 4096;
				pairs++;
			}
		}
	}
	ASSERT_GE(samples, SAMPLES);
	EXPECT_EQ(common, types & common);
	/* The driver drops interrupts within the kernel, which leaves gaps. */
	EXPECT_GT(joined, pairs * 9 / 10);
}

#define FILL_SIZE	0x40000

static _Alignas(4096) char memory[FILL_SIZE + 4096];

/* A lap is mostly one slow instruction, so that is where interrupts arrive. */
label_t fill_insn;
LAP_ROUTINE(fills,
"		mov	%r9, %rdi\n"
"		mov	$0x40000, %ecx\n"	/* FILL_SIZE */
"fill_insn:	rep stosb\n");

/* Store once to the page behind those that fills() uses. */
ROUTINE(touch,
"		movb	$1, 0x40000(%rsi)\n"	/* FILL_SIZE */
"		ret\n");

PMU_FIXTURE(far, require_lbr);

/* @routine enters the kernel at @from, and gets back at @to. */
FIXTURE_VARIANT(far) {
	routine_t *routine;
	const void *from, *to;
	int entry_type, return_type;
};

FIXTURE_VARIANT_ADD(far, syscall) { syscalls, syscall_insn, syscall_next,
				    PERF_BR_SYSCALL, PERF_BR_SYSRET };
FIXTURE_VARIANT_ADD(far, page_fault) { touch, touch, touch, PERF_BR_IRQ, PERF_BR_ERET };
FIXTURE_VARIANT_ADD(far, ud2) { invalid_opcodes, ud2_insn, ud2_next, PERF_BR_IRQ, PERF_BR_ERET };
FIXTURE_VARIANT_ADD(far, int3) { breakpoints, int3_insn, int3_next, PERF_BR_UNKNOWN, PERF_BR_ERET };
FIXTURE_VARIANT_ADD(far, interrupt) { fills, fill_insn, fill_insn, PERF_BR_IRQ, PERF_BR_ERET };

enum {
	SAW_ENTRY	= 1 << 0,	/* the variant's own, with its type */
	SAW_RETURN	= 1 << 1,
	SAW_TO_USER	= 1 << 2,	/* any branch */
	SAW_TO_KERNEL	= 1 << 3,
	SAW_FROM_USER	= 1 << 4,
	SAW_FROM_KERNEL	= 1 << 5,
};

static int classify(const FIXTURE_VARIANT(far) * variant, const struct perf_branch_entry *b)
{
	int saw = (is_kernel(b->from) ? SAW_FROM_KERNEL : SAW_FROM_USER) |
		  (is_kernel(b->to) ? SAW_TO_KERNEL : SAW_TO_USER);

	if (b->from == (uintptr_t)variant->from && is_kernel(b->to) &&
	    b->type == variant->entry_type)
		saw |= SAW_ENTRY;
	if (b->to == (uintptr_t)variant->to && is_kernel(b->from) &&
	    b->type == variant->return_type)
		saw |= SAW_RETURN;
	return saw;
}

/* Spin until the event's branch counter is about @left short of an overflow. */
static void run_down(struct perf_event_mmap_page *page, int left)
{
	uint64_t mask = (1ULL << page->pmc_width) - 1;
	uint32_t index = __atomic_load_n(&page->index, __ATOMIC_RELAXED);
	int64_t laps;

	/* A throttled event has no counter. */
	if (!index)
		return;
	laps = (-read_pmc(index - 1) & mask) - left;
	if (laps > 0 && laps < PERIOD)
		countdown(laps, NULL);
}

/*
 * Sample until all of @wanted has been seen, and expect none of @unwanted.
 *
 * The kernel soon overwrites the LBR, so overflows are aimed a few branches
 * past the start of the routine. If the counter runs in the kernel, that is
 * just after the entry. If it does not, that is just after the return.
 */
static void sample_far(const FIXTURE_VARIANT(far) * variant, uint64_t filter, enum rings rings,
		       int wanted, int unwanted)
{
	uint64_t deadline = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 10000 * MSEC;
	struct perf_event_attr attr = raw_attr(EVENT_BRANCHES, rings, PERIOD);
	struct ring *ring;
	int saw = 0;

	catch_traps();
	/* A page fault in fills() would pass for an interrupt. */
	memset(memory, 0, FILL_SIZE);
	attr.disabled = 0;
	ring = open_lbr(attr, filter);
	require_rdpmc(ring);

	for (int round = 0; round < 4 || (saw & wanted) != wanted; round++) {
		if (clock_ns(CLOCK_THREAD_CPUTIME_ID) >= deadline)
			die("filter %#lx: never saw %#x", filter, wanted & ~saw);
		must(madvise(memory + FILL_SIZE, 4096, MADV_DONTNEED));
		run_down(ring->page, 8 + 4 * (round % 4));
		variant->routine(2, memory);

		for_each_pmu_sample(s, ring) {
			for (int i = 0; i < s->nr_branches; i++)
				saw |= classify(variant, &s->branches[i]);
			if (saw & unwanted) {
				log_branches(s);
				die("filter %#lx: saw %#x", filter, saw & unwanted);
			}
		}
	}
	ring_close(ring);
}

static void check_far(const FIXTURE_VARIANT(far) * variant, uint64_t filter,
		      int wanted, int unwanted)
{
	sample_far(variant, filter, IN_BOTH, wanted & ~SAW_RETURN, unwanted);
	sample_far(variant, filter, IN_USER, wanted & SAW_RETURN, unwanted);
}

TEST_F(far, both_rings)
{
	uint64_t rings = BR(USER) | BR(KERNEL);

	check_far(variant, rings | BR(ANY), SAW_ENTRY | SAW_RETURN, 0);
	check_far(variant, rings | BR(ANY_CALL), SAW_ENTRY, SAW_RETURN);
	check_far(variant, rings | BR(ANY_RETURN), SAW_RETURN, SAW_ENTRY);
	check_far(variant, rings | BR(IND_CALL), 0, SAW_ENTRY | SAW_RETURN);
}

/* A branch belongs to the ring in which it ends. */
TEST_F(far, one_ring)
{
	/* The driver drops the return, whose source is the kernel's. */
	check_far(variant, BR(USER) | BR(ANY), SAW_TO_USER, SAW_FROM_KERNEL | SAW_TO_KERNEL);

	/* Architectural LBR hides a source in a ring that it does not record. */
	if (pmu.arch_lbr)
		check_far(variant, BR(KERNEL) | BR(ANY), SAW_TO_KERNEL,
			  SAW_FROM_USER | SAW_TO_USER);
	else
		check_far(variant, BR(KERNEL) | BR(ANY), SAW_ENTRY, SAW_TO_USER);
}

TEST_MAIN(300)
