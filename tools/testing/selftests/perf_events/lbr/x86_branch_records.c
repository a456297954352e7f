// SPDX-License-Identifier: GPL-2.0
/* A sample has the branches that led to it, as its own filter selects and types them. */
#include "harness.h"
#include "x86_branch_walk.h"

#define BR(name)	PERF_SAMPLE_BRANCH_##name
#define PERIOD		20011
#define LAPS		20000
#define BLOCK		16

#define MSR_LBR_FROM		0x680
#define MSR_LBR_TO		0x6c0
#define MSR_ARCH_LBR_FROM	0x1500
#define MSR_ARCH_LBR_TO		0x1600

asm(".pushsection .text\n"
"walk:		lea 1f(%rip), %rax\n"
"		jmp walk_top\n"
".balign 16\n"
"walk_top:	.fill 12, 1, 0x90\n"
"walk_indirect:	jmp *%rax\n"
".balign 16\n"
"1:\n"
".rept 5\n"
"		.fill 12, 1, 0x90\n"
"		jmp 2f\n"
".balign 16\n"
"2:\n"
".endr\n"
"		dec %rdi\n"
"		jnz walk_top\n"
"walk_end:	ret\n"
"guest_from:	jmp guest_to\n"
"		nop\n"
"guest_to:	ret\n"
".popsection\n");

static struct perf_event_attr sampler(uint64_t filter, int precise_ip)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS,
						PERIOD);

	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = BR(ANY) | BR(USER) | filter;
	attr.precise_ip = precise_ip;
	return attr;
}

static struct ring *open_here(struct perf_event_attr attr, int group)
{
	attr.disabled = group < 0;
	stay_on_this_cpu();
	return ring_open(attr, 0, -1, group, 64);
}

static struct ring *walk_under(struct ring *leader)
{
	event_enable(leader->fd);
	walk(LAPS);
	event_disable(leader->fd);
	return leader;
}

static bool in_walk(uint64_t address)
{
	return address >= (uintptr_t)walk_top && address < (uintptr_t)walk_end;
}

static int count_from(const struct sample *s, const char *from, int type)
{
	int found = 0;

	for (int i = 0; i < s->nr_branches; i++) {
		found += s->branches[i].from == (uintptr_t)from &&
			 (type < 0 || s->branches[i].type == type);
	}
	return found;
}

TEST(tx_filter_keeps_the_types)
{
	struct ring *ring = walk_under(open_here(sampler(BR(NO_TX) | BR(TYPE_SAVE), 0), -1));
	int all = 0, typed = 0;

	for_each_sample(s, ring) {
		all += count_from(s, walk_indirect, -1);
		typed += count_from(s, walk_indirect, PERF_BR_IND);
	}
	EXPECT_GT(all, 0);
	EXPECT_EQ(typed, all);
}

TEST(tx_filter_applies_to_both_rings)
{
	struct ring *ring = walk_under(open_here(sampler(BR(IN_TX) | BR(KERNEL), 0), -1));
	int samples = 0;

	for_each_sample(s, ring) {
		ASSERT_EQ(s->nr_branches, 0);
		samples++;
	}
	EXPECT_GT(samples, 0);
}

/* Both events overflow on one instruction, and the interrupt may come later. */
TEST(plain_sample_beside_a_precise_one)
{
	struct perf_event_attr precise = sampler(0, 1);
	struct ring *leader, *plain;
	int samples = 0, astray = 0;

	precise.wakeup_events = 1;
	leader = open_here(precise, -1);
	plain = open_here(sampler(0, 0), leader->fd);
	walk_under(leader);

	for_each_sample(s, plain) {
		if (!in_walk(s->ip) || !s->nr_branches || !in_walk(s->branches[0].to))
			continue;
		astray += s->ip / BLOCK != s->branches[0].to / BLOCK;
		samples++;
	}
	EXPECT_GT(samples, 0);
	EXPECT_EQ(astray, 0);
}

/* The first event leaves records in the buffer, and the second ends large PEBS. */
TEST(records_do_not_pass_to_the_next_event)
{
	struct perf_event_attr attr = sampler(0, 1), rare = attr;
	struct ring *first = open_here(attr, -1), *next;
	int second;

	rare.sample_period = 1 << 30;
	rare.wakeup_events = 1;
	second = must_open(rare, 0, -1, -1);
	attr.wakeup_events = 1;
	next = open_here(attr, -1);

	event_enable(first->fd);
	walk(LAPS / 10);
	event_enable(second);
	event_disable(first->fd);
	event_disable(second);
	EXPECT_GT(ring_drain(first).samples, 0);

	event_enable(next->fd);
	cause_branches(PERIOD);
	event_disable(next->fd);
	for_each_sample(s, next)
		ASSERT_FALSE(in_walk(s->ip));
}

static bool write_msr(int fd, uint32_t msr, const void *value)
{
	return pwrite(fd, &value, sizeof(value), msr) == sizeof(value);
}

/* Do as KVM does to lend the LBR, and as its guest does to fill it. Returns the event. */
static int lend_lbr(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_RAW, 0x1b00);
	int msrs = open(path_of("/dev/cpu/%d/msr", sched_getcpu()), O_WRONLY), fd, written = 0;

	skip_unless(msrs >= 0, "needs to write MSRs: %m");
	attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = BR(USER) | BR(CALL_STACK);
	attr.pinned = 1;
	attr.exclude_host = 1;
	fd = open_or_skip(attr, 0, -1, -1);

	for (int i = 0; i < 32; i++) {
		written += write_msr(msrs, MSR_ARCH_LBR_FROM + i, guest_from) &&
			   write_msr(msrs, MSR_ARCH_LBR_TO + i, guest_to);
		written += write_msr(msrs, MSR_LBR_FROM + i, guest_from) &&
			   write_msr(msrs, MSR_LBR_TO + i, guest_to);
	}
	skip_unless(written, "cannot write the LBR");
	return fd;
}

FIXTURE(guest) {};
FIXTURE_VARIANT(guest) { int wakeup_events; };
FIXTURE_VARIANT_ADD(guest, single_records) { 1 };
FIXTURE_VARIANT_ADD(guest, large_pebs) { 0 };
FIXTURE_SETUP(guest) {}
NO_TEARDOWN(guest)

TEST_F(guest, branches_stay_out_of_precise_samples)
{
	struct perf_event_attr attr = sampler(0, 1);
	struct ring *ring;
	int samples = 0, guest;

	attr.wakeup_events = variant->wakeup_events;
	ring = open_here(attr, -1);
	guest = lend_lbr();
	event_enable(ring->fd);
	walk(LAPS);
	close(guest);
	event_disable(ring->fd);

	for_each_sample(s, ring) {
		ASSERT_EQ(count_from(s, guest_from, -1), 0);
		samples++;
	}
	EXPECT_GT(samples, 0);
}

TEST_MAIN(120)
