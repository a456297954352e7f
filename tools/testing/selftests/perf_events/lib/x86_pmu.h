/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finding the Intel core PMU and reading its samples.
 *
 * Hardware delivers overflow interrupts late, overcounts around ring changes
 * and takes no fixed time for an instruction. An emulated PMU can be "exact":
 *
 *  - an instruction takes one cycle, and counts only when it retires;
 *  - system calls, interrupts, exceptions and returns from them are branches;
 *  - an instruction counts in the ring in which it starts, and the delivery of
 *    an interrupt or exception in the ring of its handler;
 *  - an overflow interrupt arrives before the next instruction;
 *  - PEBS records the event that overflows the counter;
 *  - every branch is predicted.
 *
 * The checks that rest on these rules ask can_check(), and those that allow hardware a
 * margin test pmu.exact. The rest hold anywhere. Set PMU_SKID in the environment if an
 * emulator has been told to delay its interrupts.
 */
#ifndef PERF_EVENTS_X86_PMU_H
#define PERF_EVENTS_X86_PMU_H

#include <asm/perf_regs.h>

#include "machine.h"
#include "ring.h"
#include "x86_routines.h"

/* Raw events, and the other fields of IA32_PERFEVTSELx. */
#define EVENT_CYCLES	0x003c
#define EVENT_INSNS	0x00c0
#define EVENT_BRANCHES	0x00c4
#define EVENT_EDGE	(1 << 18)
#define EVENT_INV	(1 << 23)
#define EVENT_CMASK(n)	((uint64_t)(n) << 24)

extern struct pmu {
	bool exact;
	bool adaptive_pebs;
	bool arch_lbr;
	int lbr_depth;
	uint64_t cond_event;	/* conditional branches, taken or not */
	int other_cpu;		/* that the test may move to, or -1 */
	bool may_throttle;	/* set by a test that does not need every sample */
} pmu;

/* Fill in pmu and keep the CPU, or skip the test. */
void require_pmu(void);
void require_lbr(void);

/* Whether the PMU is exact. If not, report the check of @what as a skipped part of the case. */
bool can_check(const char *what);

/* A fixture without data, whose setup is the function @require. */
#define PMU_FIXTURE(name, require)		\
	FIXTURE(name) {};			\
	FIXTURE_SETUP(name) { require(); }	\
	NO_TEARDOWN(name)			\
	struct takes_semicolon

/* Expect @seen to be @want; on hardware, to be within @slack of it. */
#define EXPECT_COUNT(want, seen, slack)						\
	do {									\
		int64_t wanted = (want), counted = (seen);			\
		int64_t margin = pmu.exact ? 0 : (slack);			\
										\
		EXPECT_LE(llabs(counted - wanted), margin)			\
			TH_LOG("%s is %ld, not %ld", #seen, counted, wanted);	\
	} while (0)

enum rings { IN_USER, IN_KERNEL, IN_BOTH };

/* A disabled raw event. With a @period it samples the IP. */
struct perf_event_attr raw_attr(uint64_t config, enum rings rings, uint64_t period);

/* Open an event on this thread; a sibling follows its leader. Only hardware may lack a feature. */
int pmu_open(struct perf_event_attr attr, int group);

static inline struct ring *pmu_ring(struct perf_event_attr attr, int group)
{
	return ring_map(pmu_open(attr, group), attr, 128);
}

/* Like ring_next_sample(), but a loss fails the test and throttling skips it. */
const struct sample *pmu_next_sample(struct ring *ring);
#define for_each_pmu_sample(s, ring) for (const struct sample *s; (s = pmu_next_sample(ring));)
/* Consume the samples in that way, and return their number. */
int pmu_count_samples(struct ring *ring);

#define intr_reg(s, reg) sample_reg(&(s)->intr_regs, reg)
void log_branches(const struct sample *s);

/* Skip the test unless user mode may read the counter of this running event. */
void require_rdpmc(const struct ring *ring);

static inline uint64_t read_pmc(uint32_t index)
{
	uint32_t low, high;

	asm volatile("lfence; rdpmc; lfence" : "=a" (low), "=d" (high) : "c" (index) : "memory");
	return (uint64_t)high << 32 | low;
}

static inline bool is_within(uint64_t address, const void *start, const void *end)
{
	return address >= (uintptr_t)start && address < (uintptr_t)end;
}

static inline bool is_branch(const struct perf_branch_entry *b, const void *from, const void *to)
{
	return b->from == (uintptr_t)from && b->to == (uintptr_t)to;
}

#endif /* PERF_EVENTS_X86_PMU_H */
