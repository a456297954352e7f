// SPDX-License-Identifier: GPL-2.0
/*
 * PEBS samples of a loop that numbers its laps in a register, so that each
 * sample tells which event it was taken for.
 *
 * On hardware, an overflow in general only arms the counter, and a later event
 * is recorded. Only an exact PMU is held to the event that overflows, and so
 * to samples exactly one period apart.
 */
#include "harness.h"
#include "x86_pmu.h"

#define EVENT_PDIR	0x01c0

#define REG(name)	PERF_REG_X86_##name
#define GP_REGS		(((1ULL << REG(CS)) - 1) | (0xffULL << REG(R8)))
#define XMM_REGS	(~0ULL << REG(XMM0))
#define FLAGS_CF	0x01
#define FLAGS_ZF	0x40

/*
 * Load the registers from the array @arg, by PERF_REG_X86_*, except that %rax
 * counts the laps, %rdi and %rsi stay, and %rbp is a copy of %rsp.
 */
ROUTINE(numbered,
"	.irp reg, rbx, rbp, r12, r13, r14, r15\n"
"		push	%\\reg\n"
"	.endr\n"
"		mov	8(%rsi), %rbx\n"
"		mov	16(%rsi), %rcx\n"
"		mov	24(%rsi), %rdx\n"
"	.irp n, 8, 9, 10, 11, 12, 13, 14, 15\n"
"		mov	64 + 8 * \\n(%rsi), %r\\n\n"
"	.endr\n"
"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
"		movdqu	256 + 16 * \\n(%rsi), %xmm\\n\n"
"	.endr\n"
"		mov	%rsp, %rbp\n"
"		xor	%eax, %eax\n"
"lap_inc:	inc	%rax\n"
"lap_jmp:	jmp	lap_nop\n"
"		ud2\n"
"lap_nop:	nop\n"
"lap_cmp:	cmp	%rdi, %rax\n"
"lap_jne:	jne	lap_inc\n"
"lap_end:\n"
"	.irp reg, r15, r14, r13, r12, rbp, rbx\n"
"		pop	%\\reg\n"
"	.endr\n"
"		ret\n");

#define INSNS_BEFORE_LAPS	(RUN_INSNS_BEFORE + 6 + 3 + 8 + 16 + 2)
#define INSNS_AFTER_LAPS	(6 + 1 + RUN_INSNS - RUN_INSNS_BEFORE)
#define LAP_INSNS		5

label_t lap_inc, lap_jmp, lap_nop, lap_cmp, lap_jne, lap_end;
static label_t * const lap[LAP_INSNS] = { lap_inc, lap_jmp, lap_nop, lap_cmp, lap_jne };

enum source { CONDS, INSNS, INSNS_PDIR, CYCLES };

/* How the driver is made to use the buffer. */
enum mode {
	MULTI_RECORD,	/* auto-reload, and an interrupt when it is nearly full */
	AUTO_RELOAD,	/* auto-reload, and an interrupt for each record */
	DRIVER_RELOAD,	/* an interrupt for each record, which reloads the counter */
};

struct setup {
	enum source source;
	int precise;
	enum mode mode;
};

/* The values of the registers, and the length of the run. */
static uint64_t values[64];
static int64_t laps;

static struct perf_event_attr pebs_event(const struct setup *setup)
{
	uint64_t configs[] = {
		[CONDS]		= pmu.cond_event,
		[INSNS]		= EVENT_INSNS,
		[INSNS_PDIR]	= pmu.adaptive_pebs ? EVENT_INSNS : EVENT_PDIR,
		[CYCLES]	= EVENT_CYCLES,
	};
	uint64_t period = setup->mode == MULTI_RECORD ? 1013 : 20011;
	struct perf_event_attr attr = raw_attr(configs[setup->source], IN_USER, period);

	attr.precise_ip = setup->precise;
	attr.sample_type |= PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_INTR;
	attr.sample_regs_intr = GP_REGS;
	/* A record's time stamp cannot be converted to another clock. */
	attr.use_clockid = setup->mode == AUTO_RELOAD;
	attr.clockid = attr.use_clockid ? CLOCK_MONOTONIC : 0;
	attr.wakeup_events = setup->mode == DRIVER_RELOAD;
	return attr;
}

static int64_t total_events(const struct setup *setup)
{
	if (setup->source == CONDS)
		return laps;
	return INSNS_BEFORE_LAPS + laps * LAP_INSNS + INSNS_AFTER_LAPS;
}

/* Run for @samples and a half periods of the event. */
static void run_numbered(struct ring *ring, const struct setup *setup, int samples)
{
	for (int reg = 0; reg < ARRAY_SIZE(values); reg++)
		values[reg] = 0x9e3779b97f4a7c15ULL * (reg + 1);
	laps = (2 * samples + 1) * ring->attr.sample_period / 2;
	if (setup->source != CONDS)
		laps /= LAP_INSNS;
	run_enabled(-1, numbered, 1, values);
	run_enabled(ring->fd, numbered, laps, values);
}

static void check_registers(struct __test_metadata *_metadata, const struct sample *s)
{
	/* The routine loads none of these four. */
	values[REG(SI)] = (uintptr_t)values;
	values[REG(DI)] = laps;
	values[REG(BP)] = intr_reg(s, REG(SP));
	values[REG(IP)] = s->ip;

	for (int reg = 0; reg < ARRAY_SIZE(values); reg++) {
		if (!(s->intr_regs.mask & (1ULL << reg)) ||
		    reg == REG(AX) || reg == REG(SP) || reg == REG(FLAGS))
			continue;
		ASSERT_EQ(values[reg], intr_reg(s, reg))
			TH_LOG("register %d is wrong", reg);
	}
}

/* Check the sample of event number @event, from 1. Its registers are those after the event. */
static void check_position(struct __test_metadata *_metadata, const struct sample *s,
			   const struct setup *setup, int64_t event)
{
	int64_t insn = event - INSNS_BEFORE_LAPS - 1;
	bool exact_ip = s->header.misc & PERF_RECORD_MISC_EXACT_IP;
	/* With precise_ip 1, the address is that of the next instruction. */
	int ahead = setup->precise == 1;

	ASSERT_EQ(!ahead, exact_ip);
	if (setup->source == CONDS) {
		insn = event * LAP_INSNS - 1;
		ASSERT_EQ((uintptr_t)(ahead ? lap_inc : lap_jne), s->ip);
		ASSERT_EQ(FLAGS_CF, intr_reg(s, REG(FLAGS)) & (FLAGS_CF | FLAGS_ZF));
	}
	if (!can_check("instruction of each sample"))
		return;
	ASSERT_EQ(insn / LAP_INSNS + 1, intr_reg(s, REG(AX)))
		TH_LOG("the sample of event %ld is of the wrong lap", event);
	ASSERT_EQ((uintptr_t)lap[(insn + ahead) % LAP_INSNS], s->ip)
		TH_LOG("the sample of event %ld is of the wrong instruction", event);
}

/* The two branches of a lap alternate, and the one sampled is the youngest. */
static void check_branches(struct __test_metadata *_metadata, const struct sample *s)
{
	bool jne = pmu.exact || (s->nr_branches && s->branches[0].from == (uintptr_t)lap_jne);

	for (int i = 0; i < s->nr_branches; i++, jne = !jne) {
		ASSERT_TRUE(is_branch(&s->branches[i], jne ? lap_jne : lap_jmp,
				      jne ? lap_inc : lap_nop))
			log_branches(s);
	}
}

static void check_samples(struct __test_metadata *_metadata, struct ring *ring,
			  const struct setup *setup)
{
	int64_t period = ring->attr.sample_period, want = total_events(setup) / period;
	int64_t samples = 0, branches = 0;
	uint64_t time = 0, last_lap = 0;

	for_each_pmu_sample(s, ring) {
		uint64_t this_lap = intr_reg(s, REG(AX));

		samples++;
		if (!pmu.exact && (!is_within(s->ip, lap_inc, lap_end) || this_lap == laps))
			continue;
		check_position(_metadata, s, setup, samples * period);
		check_registers(_metadata, s);
		check_branches(_metadata, s);
		ASSERT_GE(s->time, time);
		ASSERT_GT(this_lap, last_lap);
		time = s->time;
		last_lap = this_lap;
		branches += s->nr_branches;
	}
	ASSERT_GT(last_lap, 0);
	if (ring->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
		EXPECT_GT(branches, samples * pmu.lbr_depth / 2);
	if (setup->source == CYCLES && !can_check("number of cycles"))
		return;

	EXPECT_COUNT(want, samples, 1 + want / 20);
	EXPECT_COUNT(total_events(setup), event_count(ring->fd), total_events(setup) / 20);
}

/* Performance monitoring interrupts so far, on all CPUs. */
static long count_pmis(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	char word[32];
	long sum = 0, count;

	if (!file)
		return -1;
	while (fscanf(file, "%31s", word) == 1 && strcmp(word, "PMI:"))
		;
	while (fscanf(file, "%ld", &count) == 1)
		sum += count;
	fclose(file);
	return sum;
}

PMU_FIXTURE(pebs, require_pmu);

FIXTURE_VARIANT(pebs) {
	struct setup setup;
};

FIXTURE_VARIANT_ADD(pebs, conds_next_ip)	{ { CONDS, 1, AUTO_RELOAD } };
FIXTURE_VARIANT_ADD(pebs, conds_driver_reload)	{ { CONDS, 2, DRIVER_RELOAD } };
FIXTURE_VARIANT_ADD(pebs, conds_auto_reload)	{ { CONDS, 2, AUTO_RELOAD } };
FIXTURE_VARIANT_ADD(pebs, conds_multi_record)	{ { CONDS, 2, MULTI_RECORD } };
FIXTURE_VARIANT_ADD(pebs, insns_next_ip)	{ { INSNS, 1, MULTI_RECORD } };
FIXTURE_VARIANT_ADD(pebs, insns_multi_record)	{ { INSNS, 2, MULTI_RECORD } };
FIXTURE_VARIANT_ADD(pebs, pdir_driver_reload)	{ { INSNS_PDIR, 3, DRIVER_RELOAD } };
FIXTURE_VARIANT_ADD(pebs, pdir_auto_reload)	{ { INSNS_PDIR, 3, AUTO_RELOAD } };
FIXTURE_VARIANT_ADD(pebs, pdir_multi_record)	{ { INSNS_PDIR, 3, MULTI_RECORD } };
FIXTURE_VARIANT_ADD(pebs, cycles_pp)		{ { CYCLES, 2, AUTO_RELOAD } };
FIXTURE_VARIANT_ADD(pebs, cycles_ppp)		{ { CYCLES, 3, MULTI_RECORD } };

TEST_F(pebs, samples)
{
	const struct setup *setup = &variant->setup;
	struct ring *ring = pmu_ring(pebs_event(setup), -1);
	/* The buffer holds between 300 and 400 of these records. */
	int samples = setup->mode == MULTI_RECORD ? 1000 : 30;
	long pmis = -count_pmis();

	run_numbered(ring, setup, samples);
	pmis += count_pmis();
	check_samples(_metadata, ring, setup);

	/* A real machine may have other users of the PMU. */
	if (!can_check("number of interrupts"))
		return;
	EXPECT_GE(pmis, setup->mode == MULTI_RECORD ? samples / 400 : samples);
	EXPECT_LE(pmis, setup->mode == MULTI_RECORD ? samples / 300 : samples);
}

PMU_FIXTURE(records, require_pmu);

static struct ring *open_ip_only(struct perf_event_attr attr)
{
	attr.sample_type = PERF_SAMPLE_IP;
	attr.sample_regs_intr = 0;
	return pmu_ring(attr, -1);
}

/* Adaptive PEBS writes the basic group alone for this. */
TEST_F(records, address_only)
{
	struct setup setup = { CONDS, 2, MULTI_RECORD };
	struct ring *ring = open_ip_only(pebs_event(&setup));
	int samples = 0;

	run_numbered(ring, &setup, 2500);
	for (; pmu_next_sample(ring); samples++)
		ASSERT_EQ((uintptr_t)lap_jne, ring->sample.ip);
	EXPECT_COUNT(2500, samples, 125);
}

static struct perf_event_attr pebs_lbr_event(const struct setup *setup)
{
	struct perf_event_attr attr = pebs_event(setup);

	require_lbr();
	attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
	return attr;
}

/* Adaptive PEBS keeps the LBR in the record; otherwise the interrupt reads it. */
TEST_F(records, branch_stack)
{
	struct setup setup = { CONDS, 2, pmu.adaptive_pebs ? MULTI_RECORD : AUTO_RELOAD };
	struct ring *ring = pmu_ring(pebs_lbr_event(&setup), -1);

	run_numbered(ring, &setup, pmu.adaptive_pebs ? 200 : 30);
	check_samples(_metadata, ring, &setup);
}

/* Memory, general registers, XMM registers and LBR, each behind the other. */
TEST_F(records, all_groups)
{
	struct setup setup = { CONDS, 2, AUTO_RELOAD };
	struct perf_event_attr attr = pebs_lbr_event(&setup);
	struct ring *ring;

	attr.sample_type |= PERF_SAMPLE_ADDR;
	attr.sample_regs_intr |= XMM_REGS;
	if (!pmu.adaptive_pebs) {
		ASSERT_FALSE(event_available(attr));
		attr.sample_regs_intr = GP_REGS;
	}
	ring = pmu_ring(attr, -1);
	run_numbered(ring, &setup, 30);
	check_samples(_metadata, ring, &setup);
}

/* Two counters share the buffer, and each record names its own. */
TEST_F(records, two_events)
{
	struct setup conds = { CONDS, 2, MULTI_RECORD }, insns = { INSNS_PDIR, 3, MULTI_RECORD };
	struct ring *first = pmu_ring(pebs_event(&conds), -1), *second;
	struct perf_event_attr attr = pebs_event(&insns);

	attr.sample_period = 7001;
	second = pmu_ring(attr, first->fd);
	run_numbered(first, &conds, 500);
	check_samples(_metadata, first, &conds);
	check_samples(_metadata, second, &insns);
}

TEST_F(records, ring_0)
{
	struct perf_event_attr attr = pebs_event(&(struct setup){ INSNS_PDIR, 3, MULTI_RECORD });
	struct ring *ring;
	int samples = 0;

	attr.exclude_user = 1;
	attr.exclude_kernel = 0;
	ring = open_ip_only(attr);
	run_enabled(ring->fd, syscalls, 500, NULL);
	for (; pmu_next_sample(ring); samples++)
		ASSERT_TRUE(is_kernel(ring->sample.ip));
	EXPECT_GT(samples, 0);
	EXPECT_COUNT(event_count(ring->fd) / attr.sample_period, samples, 1 + samples / 20);
}

TEST_MAIN(300)
