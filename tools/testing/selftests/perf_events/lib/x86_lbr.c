// SPDX-License-Identifier: GPL-2.0
#include <asm/perf_regs.h>

#include "machine.h"
#include "task.h"
#include "x86_lbr.h"

#define MAGIC	0x4c425221

/* Each call of such a function is a real one, to the function's own address. */
#if __has_attribute(noipa)
#define real_frame __attribute__((noipa))
#else
#define real_frame __attribute__((optnone))
#endif

/* During a step, R8 holds a tag and R9 the address of the anchor. Kernel samples report both. */
union tag {
	struct {
		uint8_t lane, depth;
		uint16_t has_base;	/* there are unknown outer frames */
		uint32_t magic;
	};
	uint64_t word;
};

/* Its address tells where the image of a sample is loaded. */
static char anchor;

static __thread unsigned int depth_seed;

int lbr_cpu[LBR_CPUS];
cpu_set_t lbr_cpu_set[LBR_CPUS];
struct lbr_recording recording;

void require_call_stacks(void)
{
	int cpus[CPU_SETSIZE], nr = allowed_cpus(cpus, CPU_SETSIZE), found = 0;

	require_root();
	for (int i = 0; i < nr && found < LBR_CPUS; i++) {
		if (open_error(lbr_attr(), -1, cpus[i], -1))
			continue;
		CPU_SET(cpus[i], &lbr_cpu_set[found]);
		lbr_cpu[found++] = cpus[i];
	}
	skip_unless(found == LBR_CPUS, "needs two CPUs with LBR call stacks");
	move_to_cpu(lbr_cpu[0]);
}

static __always_inline long take_step(const struct lbr_step *step, uint64_t tag)
{
	long ret = step->nr, first = step->arg[0];

	asm volatile("	mov %[anchor], %%r9\n"
		     "	mov %[tag], %%r8\n"
		     "	xor %%r10d, %%r10d\n"
		     "	test %%rax, %%rax\n"
		     "	js 1f\n"
		     "	syscall\n"
		     "	jmp 2f\n"
		     "1:	dec %%rdi\n"
		     "	jnz 1b\n"
		     "	xor %%eax, %%eax\n"
		     "2:	xor %%r8d, %%r8d\n"
		     : "+a" (ret), "+D" (first)
		     : "S" (step->arg[1]), "d" (step->arg[2]),
		       [tag] "r" (tag), [anchor] "r" (&anchor)
		     : "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
	return ret;
}

/* Both functions return the result of the last step, or of the first to fail. */
#define LANE(n)										\
static real_frame long leaf##n(const struct lbr_step *step, uint64_t tag)		\
{											\
	long ret = 0;									\
											\
	for (; step->nr != LBR_NR_END && ret >= 0; step++)				\
		ret = take_step(step, tag);						\
	return ret;									\
}											\
											\
static real_frame long descend##n(const struct lbr_step *step, uint64_t tag, int depth)	\
{											\
	long ret = depth > 1 ? descend##n(step, tag, depth - 1) : leaf##n(step, tag);	\
											\
	asm volatile("" : "+r" (ret));	/* no tail call */				\
	return ret;									\
}

LANE(0)
LANE(1)
LANE(2)

static const struct {
	long (*leaf)(const struct lbr_step *step, uint64_t tag);
	long (*descend)(const struct lbr_step *step, uint64_t tag, int depth);
} lanes[LBR_LANES] = { { leaf0, descend0 }, { leaf1, descend1 }, { leaf2, descend2 } };

void __lbr_visit(int lane, int depth, bool has_base, const struct lbr_step *steps)
{
	union tag tag = { { lane, depth, has_base, MAGIC } };
	long ret;

	if (depth == LBR_ANY_DEPTH) {
		depth_seed = depth_seed ?: test_seed() + lane;
		tag.depth = 1 + rand_r(&depth_seed) % LBR_MAX_DEPTH;
	}

	/* Overflow the LBR and return. That leaves it empty, but only for calls from this frame. */
	if (!has_base)
		descend0(&STEP_END, 0, 64);
	ret = lanes[lane].descend(steps, tag.word, tag.depth);
	if (ret < 0)
		die("a step in lane %d failed: %s", lane, strerror(-ret));
}

void lbr_nap(int rounds)
{
	while (rounds--)
		lbr_visit(0, LBR_ANY_DEPTH, STEP_NAP, STEP_SPIN);
}

static void *peer_main(void *arg)
{
	struct lbr_peer *peer = arg;
	char turn;

	peer->tid = gettid();
	do {
		lbr_visit(peer->lane, LBR_ANY_DEPTH, STEP_READ(peer->in[0], &turn), STEP_SPIN,
			  STEP_WRITE(peer->out[1], "."));
	} while (turn != 'q');
	return NULL;
}

void lbr_play(struct lbr_peer *peer, int rounds)
{
	char turn;

	while (rounds--)
		lbr_visit(0, LBR_ANY_DEPTH, STEP_WRITE(peer->in[1], "."),
			  STEP_READ(peer->out[0], &turn), STEP_SPIN);
}

struct lbr_peer *lbr_peer_start(int lane)
{
	struct lbr_peer *peer = calloc(1, sizeof(*peer));

	check(peer && !pipe(peer->in) && !pipe(peer->out));
	peer->lane = lane;
	peer->thread = start_thread(peer_main, peer);
	lbr_play(peer, 1);
	return peer;
}

void lbr_peer_stop(struct lbr_peer *peer)
{
	must(write(peer->in[1], "q", 1));
	join_thread(peer->thread);
	for (int i = 0; i < 2; i++)
		check(!close(peer->in[i]) && !close(peer->out[i]));
	free(peer);
}

void lbr_match(int rounds)
{
	struct lbr_peer *peer = lbr_peer_start(1);

	lbr_play(peer, rounds);
	lbr_peer_stop(peer);
}

struct perf_event_attr lbr_filter_attr(__u64 filter)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);

	attr.sample_period = LBR_PERIOD;
	attr.sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER;
	attr.sample_regs_user = 1ULL << PERF_REG_X86_R8 | 1ULL << PERF_REG_X86_R9;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | filter;
	attr.exclude_kernel = 1;
	return attr;
}

struct perf_event_attr lbr_guest_attr(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_RAW, 0x1b00);

	attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;
	attr.pinned = 1;
	attr.exclude_host = 1;
	return attr;
}

void lbr_record_attr(struct perf_event_attr attr, pid_t pid, unsigned long flags)
{
	check(!recording.ring[0]);
	attr.inherit = pid != -1 && !(flags & PERF_FLAG_PID_CGROUP);
	for (int i = 0; i < LBR_CPUS; i++) {
		int fd = must(event_open_flags(&attr, pid, lbr_cpu[i], -1, flags));

		recording.ring[i] = ring_map(fd, attr, 256);
	}
}

void lbr_record(pid_t pid)
{
	lbr_record_attr(lbr_attr(), pid, 0);
}

void lbr_stop(void)
{
	for (int i = 0; i < LBR_CPUS; i++)
		ring_close(recording.ring[i]);
	recording = (struct lbr_recording){};
}

/* May @callee be in frame @i, counted from the innermost? */
static bool frame_fits(union tag tag, uint64_t i, void *callee)
{
	if (!i)
		return callee == lanes[tag.lane].leaf;
	if (i <= tag.depth)
		return callee == lanes[tag.lane].descend;

	for (int lane = 0; lane < LBR_LANES; lane++) {
		if (callee == lanes[lane].leaf || callee == lanes[lane].descend)
			return false;
	}
	return tag.has_base;
}

static void judge(const struct sample *s)
{
	uintptr_t bias;
	union tag tag;

	if (s->user_regs.abi != PERF_SAMPLE_REGS_ABI_64)
		return;
	tag.word = sample_reg(&s->user_regs, PERF_REG_X86_R8);
	bias = sample_reg(&s->user_regs, PERF_REG_X86_R9) - (uintptr_t)&anchor;
	if (tag.magic != MAGIC)
		return;

	for (uint64_t i = 0; i < s->nr_branches; i++) {
		if (!frame_fits(tag, i, (void *)(s->branches[i].to - bias))) {
			recording.wrong++;
			return;
		}
	}
	if (s->nr_branches > tag.depth)
		recording.whole++;
	else
		recording.cut++;
}

int lbr_collect(void)
{
	for (int i = 0; i < LBR_CPUS; i++) {
		struct ring *ring = recording.ring[i];

		/*
		 * An overflow on a SYSCALL is taken at the very entry to the
		 * kernel, and gets the user registers of the entry before.
		 */
		for_each_sample(s, ring) {
			int mode = s->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;

			if (mode == PERF_RECORD_MISC_USER || !ring->attr.exclude_kernel)
				judge(s);
		}
	}
	return recording.whole + recording.cut + recording.wrong;
}

bool lbr_stacks_hold(bool may_be_cut)
{
	bool hold = lbr_collect() && !recording.wrong && (may_be_cut || !recording.cut);

	if (!hold)
		fprintf(stderr, "# stacks: %d whole, %d cut, %d wrong\n",
			recording.whole, recording.cut, recording.wrong);
	recording.whole = 0;
	recording.cut = 0;
	recording.wrong = 0;
	return hold;
}
