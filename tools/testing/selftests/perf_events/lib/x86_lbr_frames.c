// SPDX-License-Identifier: GPL-2.0
#include <asm/perf_regs.h>

#include "machine.h"
#include "x86_lbr_frames.h"

_Static_assert(sizeof(struct lbr_step) == 32 && LBR_NR_END == -1 && LBR_NR_SPIN == -2,
	       "lbr_leaf() knows the steps");

static struct lbr_stack *stacks;

struct perf_event_attr lbr_frames_attr(struct perf_event_attr attr)
{
	attr.sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER;
	attr.sample_regs_user = 1ULL << PERF_REG_X86_IP | 1ULL << PERF_REG_X86_R9;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
				  PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;
	return attr;
}

void lbr_record_frames(pid_t pid)
{
	lbr_record_attr(lbr_frames_attr(lbr_attr()), pid, 0);
}

static int label_of(const struct sample *s, const struct perf_event_attr *attr)
{
	int mode = s->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint64_t ip;

	/* Skid can reach the very entry to the kernel, where the user registers are stale. */
	if (attr->type == PERF_TYPE_HARDWARE && attr->exclude_kernel &&
	    mode != PERF_RECORD_MISC_USER)
		return LBR_OUTSIDE;
	if (s->user_regs.abi != PERF_SAMPLE_REGS_ABI_64)
		return LBR_OUTSIDE;
	ip = sample_reg(&s->user_regs, PERF_REG_X86_IP);
	if (ip < (uintptr_t)lbr_leaf_labelled || ip >= (uintptr_t)lbr_leaf_end)
		return LBR_OUTSIDE;
	return sample_reg(&s->user_regs, PERF_REG_X86_R9);
}

int lbr_gather(struct ring *ring)
{
	int labelled = 0;

	for_each_sample(s, ring) {
		struct lbr_stack *stack = malloc(sizeof(*stack));

		check(stack && s->nr_branches <= LBR_MAX_ENTRIES);
		stack->label = label_of(s, &ring->attr);
		stack->nr = s->nr_branches;
		memcpy(stack->entries, s->branches, stack->nr * sizeof(*s->branches));
		stack->next = stacks;
		stacks = stack;
		labelled += stack->label != LBR_OUTSIDE;
	}
	return labelled;
}

static lbr_frame void overflow(int depth)
{
	if (depth)
		overflow(depth - 1);
}

lbr_frame void lbr_run(void (*fn)(void *arg), void *arg)
{
	avoid_throttling();
	while (stacks) {
		struct lbr_stack *next = stacks->next;

		free(stacks);
		stacks = next;
	}
	for (int i = 0; i < LBR_CPUS && recording.ring[i]; i++)
		ring_discard(recording.ring[i]);

	overflow(2 * LBR_MAX_ENTRIES);
	fn(arg);

	for (int i = 0; i < LBR_CPUS && recording.ring[i]; i++)
		lbr_gather(recording.ring[i]);
}

const struct lbr_stack *lbr_next_stack(int label, const struct lbr_stack *prev)
{
	const struct lbr_stack *stack = prev ? prev->next : stacks;

	while (stack && stack->label != label)
		stack = stack->next;
	return stack;
}

static bool has_stacks(int label)
{
	if (lbr_next_stack(label, NULL))
		return true;
	fprintf(stderr, "# no sample has label %d\n", label);
	return false;
}

static void print_mismatch(const struct lbr_stack *stack, int frame, const void *want)
{
	fprintf(stderr, "# label %d: frame %d of these %d should have %p\n",
		stack->label, frame, stack->nr, want);
	for (int i = 0; i < stack->nr; i++)
		fprintf(stderr, "#   %#llx -> %#llx\n",
			stack->entries[i].from, stack->entries[i].to);
}

bool lbr_frames_are(int label, const void * const *functions, bool has_base)
{
	for_each_stack(stack, label) {
		int i = 0;

		while (i < stack->nr && functions[i] &&
		       stack->entries[i].to == (uintptr_t)functions[i])
			i++;
		if (functions[i] || (i < stack->nr && !has_base)) {
			print_mismatch(stack, i, functions[i]);
			return false;
		}
	}
	return has_stacks(label);
}

bool lbr_source_is(int label, int frame, const void *from)
{
	for_each_stack(stack, label) {
		if (frame >= stack->nr || stack->entries[frame].from != (uintptr_t)from) {
			print_mismatch(stack, frame, from);
			return false;
		}
	}
	return has_stacks(label);
}

int lbr_count_msrs(const char *access, const char *filter)
{
	char name[32];
	int fd;

	snprintf(name, sizeof(name), "msr/%s", access);
	fd = must_open(tracepoint_attr(name), -1, lbr_cpu[0], -1);
	event_filter(fd, "%s", filter);
	must(ioctl(fd, PERF_EVENT_IOC_RESET, 0));
	return fd;
}
