// SPDX-License-Identifier: GPL-2.0
/*
 * The counters of the Intel PMU, compared with routines whose instructions and
 * branches are known.
 *
 * Hardware overcounts when it is interrupted, and no test can keep interrupts
 * away. They only ever add, so the least count of many short runs is the best
 * one. An exact PMU has to be right in every run.
 */
#include <cpuid.h>
#include <setjmp.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "harness.h"
#include "x86_pmu.h"

#define RUNS		40

static _Alignas(4096) char memory[4 * 4096];

/* Drop the @size bytes at %r9, in five instructions. This overwrites %rdi and %rsi. */
#define DROP_PAGES(size)				\
"		mov	%r9, %rdi\n"			\
"		mov	$" #size ", %esi\n"		\
"		mov	$4, %edx\n"	/* MADV_DONTNEED */ \
"		mov	$28, %eax\n"	/* madvise */	\
"		syscall\n"

/* A lap drops the page at @arg and faults it in with a store. */
LAP_ROUTINE(store_faults,
		DROP_PAGES(4096)
"		movb	$1, (%r9)\n");

/* A lap drops the page at @arg, and faults it in with a call's push. */
ROUTINE(call_faults,
"		mov	%rdi, %r8\n"
"		mov	%rsi, %r9\n"
"		mov	%rsp, %r10\n"
"		lea	4096(%r9), %rsp\n"
"1:\n"		DROP_PAGES(4096)
"		call	2f\n"
"		dec	%r8\n"
"		jnz	1b\n"
"		mov	%r10, %rsp\n"
"2:		ret\n");

/* A lap drops a page of its own code, and runs into it in mid-instruction. */
routine_t fetch_faults;

asm(".pushsection .text\n"
"		.balign	4096\n"
"fetch_faults:	mov	%rdi, %r8\n"
"		lea	fetch_faults + 4096(%rip), %r9\n"
"1:\n"		DROP_PAGES(4096)
"		jmp	2f\n"
"		.org	fetch_faults + 4093, 0xcc\n"
"2:		nop\n"
"		mov	$1, %eax\n"
"		dec	%r8\n"
"		jnz	1b\n"
"		ret\n"
"		.balign	4096, 0xcc\n"
".popsection\n");

/* A lap repeats string instructions many times, once, and not at all. */
LAP_ROUTINE(reps,
"		mov	%r9, %rdi\n"
"		mov	$200, %ecx\n"
"		rep stosb\n"
"		rep stosb\n"
"		mov	%r9, %rsi\n"
"		inc	%ecx\n"
"		rep movsq\n"
"		mov	%rsi, %rdi\n"
"		mov	$100, %ecx\n"
"		repe cmpsb\n"			/* ends with the count */
"		mov	%r9, %rdi\n"
"		mov	$100, %ecx\n"
"		repne scasb\n");		/* ends with a match */

/* A lap has one string instruction that faults three times on its way. */
LAP_ROUTINE(rep_faults,
		DROP_PAGES(12288)
"		mov	$12288 / 8, %ecx\n"
"		rep stosq\n");

/* A lap has an IRET that stays in user mode. */
LAP_ROUTINE(irets,
"		mov	%rsp, %rdx\n"
"		mov	%ss, %eax\n"
"		push	%rax\n"
"		push	%rdx\n"
"		pushf\n"
"		mov	%cs, %eax\n"
"		push	%rax\n"
"		lea	2f(%rip), %rax\n"
"		push	%rax\n"
"		iretq\n"
"2:\n");

/* A lap is five instructions, with two conditional branches in a row. */
ROUTINE(branch_pairs,
"		nop; nop\n"
"		dec	%rdi\n"
"		js	branch_pairs\n"
"		jnz	branch_pairs\n"
"		ret\n");

/* A disabled event that counts in user mode. */
static int open_leader(uint64_t config)
{
	return pmu_open(raw_attr(config, IN_USER, 0), -1);
}

static int open_sibling(int leader, uint64_t config, enum rings rings)
{
	return pmu_open(raw_attr(config, rings, 0), leader);
}

struct range {
	int64_t least, most;
};

static struct range count_runs(uint64_t config, routine_t *routine, unsigned long laps)
{
	struct range range = { INT64_MAX, 0 };
	int fd = open_leader(config);
	int64_t total = 0;

	run_enabled(-1, routine, laps, memory);
	for (int run = 0; run < RUNS; run++) {
		int64_t count;

		run_enabled(fd, routine, laps, memory);
		count = event_count(fd) - total;
		total += count;
		range.least = MIN(range.least, count);
		range.most = MAX(range.most, count);
	}
	close(fd);
	return range;
}

PMU_FIXTURE(user, require_pmu);

FIXTURE_VARIANT(user) {
	routine_t *routine;
	int laps;
	int insns, branches, conds;	/* of a lap, signal handlers included */
	int other_insns;		/* outside the laps, the return included */
	int faults;			/* page faults of a lap */
};

FIXTURE_VARIANT_ADD(user, spin)			{ countdown, 1000, 2, 1, 1, 1 };
FIXTURE_VARIANT_ADD(user, tour)			{ tour, 20, TOUR_INSNS, TOUR_HOPS + 1, 5, 3 };
FIXTURE_VARIANT_ADD(user, syscalls)		{ syscalls, 3, 4, 2, 1, 3 };
FIXTURE_VARIANT_ADD(user, irets)		{ irets, 10, 12, 2, 1, 3 };
FIXTURE_VARIANT_ADD(user, reps)			{ reps, 3, 15, 1, 1, 3 };
FIXTURE_VARIANT_ADD(user, store_faults)		{ store_faults, 2, 8, 2, 1, 3, 1 };
FIXTURE_VARIANT_ADD(user, call_faults)		{ call_faults, 2, 9, 4, 1, 6, 1 };
FIXTURE_VARIANT_ADD(user, fetch_faults)		{ fetch_faults, 2, 10, 3, 1, 3, 1 };
FIXTURE_VARIANT_ADD(user, rep_faults)		{ rep_faults, 1, 9, 2, 1, 3, 3 };
FIXTURE_VARIANT_ADD(user, invalid_opcodes)	{ invalid_opcodes, 2, 6, 3, 1, 3 };
FIXTURE_VARIANT_ADD(user, breakpoints)		{ breakpoints, 2, 6, 4, 1, 3 };

static long page_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

TEST_F(user, counts)
{
	int laps = variant->laps, slack = 16;
	int want_insns = laps * variant->insns + variant->other_insns + RUN_INSNS;
	int want_branches = laps * variant->branches + 1 + RUN_BRANCHES;
	struct range insns, branches, conds, cycles;
	long faults = page_faults();

	catch_traps();
	/* One fault must bring in one page. */
	madvise(memory, sizeof(memory), MADV_NOHUGEPAGE);
	insns = count_runs(EVENT_INSNS, variant->routine, laps);
	branches = count_runs(EVENT_BRANCHES, variant->routine, laps);
	conds = count_runs(pmu.cond_event, variant->routine, laps);

	EXPECT_GE(page_faults() - faults, 3 * RUNS * laps * variant->faults);
	EXPECT_COUNT(want_insns, insns.least, slack);
	EXPECT_COUNT(want_branches, branches.least, slack);
	EXPECT_COUNT(laps * variant->conds, conds.least, 0);
	EXPECT_COUNT(laps * variant->conds, conds.most, 0);
	if (!can_check("counts of every run"))
		return;

	cycles = count_runs(EVENT_CYCLES, variant->routine, laps);
	EXPECT_EQ(want_insns, insns.most);
	EXPECT_EQ(want_branches, branches.most);
	EXPECT_EQ(want_insns, cycles.least);
	EXPECT_EQ(want_insns, cycles.most);
}

PMU_FIXTURE(counters, require_pmu);

static int64_t countdown_insns(int64_t laps)
{
	return 2 * laps + 1 + RUN_INSNS;
}

/* The run is long enough for timer interrupts. */
TEST_F(counters, every_counter)
{
	unsigned int eax, ebx, ecx, edx;
	int fds[256], general, laps = 5000000;

	__cpuid(0xa, eax, ebx, ecx, edx);
	general = (eax >> 8) & 0xff;
	ASSERT_GT(general, 0);
	/* On a real machine, an erratum or a watchdog may hold one back. */
	general -= !pmu.exact;

	fds[0] = open_leader(EVENT_INSNS);
	for (int i = 1; i <= general; i++)
		fds[i] = open_sibling(fds[0], EVENT_INSNS, IN_USER);
	run_enabled(fds[0], countdown, laps, NULL);
	for (int i = 0; i <= general; i++)
		EXPECT_COUNT(countdown_insns(laps), event_count(fds[i]), 1000);
}

/* Timer and overflow interrupts add nothing to the counts of user mode. */
TEST_F(counters, interrupts)
{
	int64_t period = 100003, laps = 2000000;
	struct ring *ring = pmu_ring(raw_attr(EVENT_INSNS, IN_USER, period), -1);
	int branches = open_sibling(ring->fd, EVENT_BRANCHES, IN_USER);
	int conds = open_sibling(ring->fd, pmu.cond_event, IN_USER);

	run_enabled(ring->fd, countdown, laps, NULL);
	EXPECT_EQ(countdown_insns(laps) / period, pmu_count_samples(ring));
	EXPECT_COUNT(countdown_insns(laps), event_count(ring->fd), 1000);
	EXPECT_COUNT(laps + 1 + RUN_BRANCHES, event_count(branches), 1000);
	EXPECT_COUNT(laps, event_count(conds), 0);
}

/* A group starts and stops with one write, so its members see the same code. */
TEST_F(counters, rings_add_up)
{
	uint64_t configs[] = { EVENT_INSNS, EVENT_BRANCHES, pmu.cond_event, EVENT_CYCLES };

	catch_traps();
	for (int i = 0; i < ARRAY_SIZE(configs); i++) {
		int user = open_leader(configs[i]);
		int kernel = open_sibling(user, configs[i], IN_KERNEL);
		int both = open_sibling(user, configs[i], IN_BOTH);

		run_enabled(user, syscalls, 200, NULL);
		run_enabled(user, invalid_opcodes, 20, NULL);
		run_enabled(user, countdown, 1000000, NULL);
		EXPECT_GT(event_count(user), 1000000 / 8);
		EXPECT_GT(event_count(kernel), 200);
		EXPECT_COUNT(event_count(user) + event_count(kernel), event_count(both),
			     event_count(both) / 100);
		close(both);
		close(kernel);
		close(user);
	}
}

/* A mask makes a counter count the cycles with at least that many events. */
TEST_F(counters, counter_mask)
{
	uint64_t busy_config = pmu.cond_event | EVENT_CMASK(1);
	int cycles = open_leader(EVENT_CYCLES);
	int busy = open_sibling(cycles, busy_config, IN_USER);
	int idle = open_sibling(cycles, busy_config | EVENT_INV, IN_USER);
	int all = open_sibling(cycles, EVENT_INSNS | EVENT_CMASK(16) | EVENT_INV, IN_USER);
	int64_t laps = 100000, slack;

	run_enabled(cycles, branch_pairs, laps, NULL);
	slack = event_count(cycles) / 10;
	EXPECT_COUNT(event_count(cycles), event_count(all), slack);
	EXPECT_COUNT(event_count(cycles), event_count(busy) + event_count(idle), slack);
	/* Hardware retires several branches in a cycle. */
	EXPECT_COUNT(2 * laps, event_count(busy), 2 * laps - 1);
}

TEST_F(counters, counter_mask_out_of_reach)
{
	uint64_t config = EVENT_INSNS | EVENT_CMASK(pmu.exact ? 2 : 64);

	EXPECT_EQ(0, count_runs(config, countdown, 1000).most);
}

/* With edge detection, a run of cycles that meet the mask counts once. */
TEST_F(counters, edge_detect)
{
	uint64_t config = pmu.cond_event | EVENT_CMASK(1) | EVENT_EDGE;

	EXPECT_COUNT(500, count_runs(config, branch_pairs, 500).least, 499);
}

/* Every period gives a sample; without skid, just after its last instruction. */
TEST_F(counters, sample_numbers)
{
	uint64_t configs[] = { EVENT_INSNS, pmu.cond_event };
	int64_t period = 100003, laps = 20 * period + period / 4;

	for (int i = 0; i < ARRAY_SIZE(configs); i++) {
		struct perf_event_attr attr = raw_attr(configs[i], IN_USER, period);
		bool insns = configs[i] == EVENT_INSNS;
		int64_t samples = 0;
		struct ring *ring;

		attr.sample_type |= PERF_SAMPLE_REGS_INTR;
		attr.sample_regs_intr = 1ULL << PERF_REG_X86_DI;
		ring = pmu_ring(attr, -1);
		run_enabled(ring->fd, countdown, laps, NULL);

		for_each_pmu_sample(s, ring) {
			int64_t events = ++samples * period;
			int64_t retired = insns ? events - RUN_INSNS_BEFORE : 2 * events;

			if (!can_check("place of each sample"))
				continue;
			ASSERT_EQ(retired % 2 ? (uintptr_t)countdown_jnz : (uintptr_t)countdown,
				  s->ip);
			ASSERT_EQ(laps - (retired + 1) / 2, intr_reg(s, PERF_REG_X86_DI));
		}
		EXPECT_EQ(insns ? 40 : 20, samples);
		EXPECT_COUNT(insns ? countdown_insns(laps) : laps, event_count(ring->fd), 1000);
		ring_close(ring);
	}
}

/* Flushed lines and random branches miss in any cache and any predictor. */
static void miss_everything(void)
{
	static char line[64];
	unsigned int seed = test_seed();

	for (int i = 0; i < 1000; i++) {
		asm volatile("clflush %0; mfence; incb %0" : "+m" (line[0]));
		countdown(1 + rand_r(&seed) % 8, NULL);
	}
}

/* What CPUID marks as absent is refused, and the rest counts. */
TEST_F(counters, generic_events)
{
	static const uint64_t by_cpuid_bit[] = {
		PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_BUS_CYCLES,
		PERF_COUNT_HW_CACHE_REFERENCES, PERF_COUNT_HW_CACHE_MISSES,
		PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_MISSES,
	};
	unsigned int eax, absent, ecx, edx;

	__cpuid(0xa, eax, absent, ecx, edx);
	for (int bit = 0; bit < ARRAY_SIZE(by_cpuid_bit); bit++) {
		struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE, by_cpuid_bit[bit], 0);
		int fd;

		attr.disabled = 0;
		if (absent & (1U << bit)) {
			EXPECT_EQ(ENOENT, open_error(attr, 0, -1, -1));
			continue;
		}

		fd = pmu_open(attr, -1);
		miss_everything();
		EXPECT_GT(event_count(fd), 0)
			TH_LOG("generic event %llu is advertised, but counts nothing", attr.config);
		close(fd);
	}
}

static uint64_t read_tsc(void)
{
	uint32_t low, high;

	asm volatile("lfence; rdtsc; lfence" : "=a" (low), "=d" (high) : : "memory");
	return (uint64_t)high << 32 | low;
}

static uint32_t page_sequence(struct perf_event_mmap_page *page)
{
	return __atomic_load_n(&page->lock, __ATOMIC_SEQ_CST);
}

/* An event's count, read without the kernel. */
static int64_t user_count(struct perf_event_mmap_page *page)
{
	int shift = 64 - page->pmc_width;
	uint32_t sequence, index;
	int64_t count;

	do {
		sequence = page_sequence(page);
		index = page->index;
		count = page->offset;
		if (index)
			count += (int64_t)(read_pmc(index - 1) << shift) >> shift;
	} while (page_sequence(page) != sequence);
	return count;
}

/* Start a generic event that user_count() can read. */
static struct ring *open_mapped(uint64_t config, enum rings rings)
{
	struct perf_event_attr attr = raw_attr(config, rings, 0);
	struct ring *ring;

	attr.type = PERF_TYPE_HARDWARE;
	attr.disabled = 0;
	ring = pmu_ring(attr, -1);
	require_rdpmc(ring);
	return ring;
}

static int64_t least_user_count(struct ring *ring, routine_t *routine, unsigned long laps)
{
	int64_t least = INT64_MAX;

	for (int run = 0; run < RUNS; run++) {
		int64_t count = -user_count(ring->page);

		routine(laps, NULL);
		count += user_count(ring->page);
		least = MIN(least, count);
	}
	return least;
}

/* Instructions get a fixed counter, and branches a general one. */
TEST_F(counters, rdpmc)
{
	uint64_t configs[] = { PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_INSTRUCTIONS };
	int per_lap[] = { TOUR_INSNS, TOUR_HOPS + 1 };

	for (int i = 0; i < ARRAY_SIZE(configs); i++) {
		struct ring *ring = open_mapped(configs[i], IN_USER);
		int64_t before = event_count(ring->fd);
		int64_t between = user_count(ring->page), one_lap;

		EXPECT_LT(before, between);
		EXPECT_LT(between, event_count(ring->fd));

		one_lap = least_user_count(ring, tour, 1);
		EXPECT_COUNT(20 * per_lap[i], least_user_count(ring, tour, 21) - one_lap, 0);
		ring_close(ring);
	}
}

/* A counter for ring 0 stands still in user mode, and moves alike for each system call. */
TEST_F(counters, kernel_only)
{
	uint64_t configs[] = { PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
			       PERF_COUNT_HW_REF_CPU_CYCLES };

	for (int i = 0; i < ARRAY_SIZE(configs); i++) {
		struct ring *ring = open_mapped(configs[i], IN_KERNEL);
		int64_t one_call;

		EXPECT_EQ(0, least_user_count(ring, tour, 20));
		one_call = least_user_count(ring, syscalls, 1);
		EXPECT_GT(one_call, 0);
		if (configs[i] != PERF_COUNT_HW_REF_CPU_CYCLES)
			EXPECT_COUNT(3 * one_call, least_user_count(ring, syscalls, 3),
				     one_call / 4);
		ring_close(ring);
	}
}

static sigjmp_buf rdpmc_fault;

static void leave_rdpmc(int signal)
{
	siglongjmp(rdpmc_fault, 1);
}

static bool rdpmc_faults(uint32_t index)
{
	bool faulted = true;

	signal(SIGSEGV, leave_rdpmc);
	if (!sigsetjmp(rdpmc_fault, 1)) {
		read_pmc(index);
		faulted = false;
	}
	signal(SIGSEGV, SIG_DFL);
	return faulted;
}

TEST_F(counters, rdpmc_faults)
{
	uint32_t fixed = 1U << 30;
	struct ring *ring;

	/* With this setting, CR4.PCE is set only while an event is mapped. */
	skip_unless(file_number(CORE_PMU("rdpmc"), "") == 1, "needs to read 1 from %s",
		    CORE_PMU("rdpmc"));
	EXPECT_TRUE(rdpmc_faults(0));

	ring = open_mapped(PERF_COUNT_HW_INSTRUCTIONS, IN_USER);
	EXPECT_FALSE(rdpmc_faults(0));
	EXPECT_FALSE(rdpmc_faults(fixed));
	EXPECT_TRUE(rdpmc_faults(32));
	EXPECT_TRUE(rdpmc_faults(fixed | 16));

	ring_close(ring);
	EXPECT_TRUE(rdpmc_faults(0));
}

/* Each reading of the counter lies between two of the TSC. */
TEST_F(counters, ref_cycles_follow_the_tsc)
{
	struct ring *ring = open_mapped(PERF_COUNT_HW_REF_CPU_CYCLES, IN_BOTH);
	int checked = 0;

	for (int run = 0; run < RUNS; run++) {
		uint32_t sequence = page_sequence(ring->page);
		int64_t outer, inner, count;

		outer = -read_tsc();
		count = -user_count(ring->page);
		inner = -read_tsc();
		countdown(50000, NULL);
		syscalls(10, NULL);
		inner += read_tsc();
		count += user_count(ring->page);
		outer += read_tsc();

		/* The counter stops while another task runs. */
		if (page_sequence(ring->page) != sequence)
			continue;
		/* On hardware it moves in steps, and stops for a change of frequency. */
		if (!pmu.exact) {
			checked += count > inner - inner / 50 && count < outer + outer / 50;
			continue;
		}
		ASSERT_GE(count, inner);
		ASSERT_LE(count, outer);
		checked++;
	}
	EXPECT_GT(checked, 0);
}

/* A late interrupt can span several periods, so only an upper bound holds. */
TEST_F(counters, ref_cycles_overflow)
{
	int64_t period = 10000019, samples = 0;
	struct perf_event_attr attr = raw_attr(PERF_COUNT_HW_REF_CPU_CYCLES, IN_USER, period);
	struct ring *ring;

	attr.type = PERF_TYPE_HARDWARE;
	ring = pmu_ring(attr, -1);
	for (int run = 0; run < 1000 && samples < 10; run++) {
		run_enabled(ring->fd, countdown, 1000000, NULL);
		samples += pmu_count_samples(ring);
	}
	EXPECT_GE(samples, 10);
	EXPECT_LE(samples, event_count(ring->fd) / period);
}

TEST_MAIN(300)
