/* SPDX-License-Identifier: GPL-2.0 */
/*
 * LBR call stacks that a test spells out, frame by frame.
 *
 * The test brings its own functions, and they call lbr_leaf() with a label. The
 * samples taken there are kept under that label, to be compared afterwards.
 */
#ifndef PERF_EVENTS_X86_LBR_FRAMES_H
#define PERF_EVENTS_X86_LBR_FRAMES_H

#include "x86_lbr.h"

#define LBR_MAX_ENTRIES	32
#define LBR_OUTSIDE	0	/* the label of samples from elsewhere */

/* Each call of such a function is a real one, to its own address, and so are its own calls. */
#if __has_attribute(noipa)
#define lbr_frame __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#else
#define lbr_frame __attribute__((optnone))
#endif

/* A further step, for lbr_leaf() only: write a byte. */
#define STEP_STORE(address)	STEP(LBR_NR_SPIN - 1, address, 0, 0)

/* Take @steps, without a call and without using the stack. Returns 0 or the first error. */
long lbr_leaf(const struct lbr_step *steps, int label);
/* Where it stands during STEP_STORE() and during a system call. */
extern const char lbr_leaf_store[], lbr_leaf_syscall_return[];
/* The part of it whose samples have the label. */
extern const char lbr_leaf_labelled[], lbr_leaf_end[];

#define lbr_do(label, ...)	check_eq(lbr_leaf(STEPS(__VA_ARGS__), label), 0)
#define lbr_look(label)		lbr_do(label, STEP_SPIN)

/* Have @attr sample the user call stack, in the form that lbr_gather() needs. */
struct perf_event_attr lbr_frames_attr(struct perf_event_attr attr);
/* lbr_record() in that form. */
void lbr_record_frames(pid_t pid);

/* Forget all samples, call @fn on an empty stack, and gather from the recording, if any. */
void lbr_run(void (*fn)(void *arg), void *arg);
/* Keep the samples of @ring too. Returns how many have a label. */
int lbr_gather(struct ring *ring);

struct lbr_stack {
	struct lbr_stack *next;
	int label, nr;
	struct perf_branch_entry entries[LBR_MAX_ENTRIES];	/* the innermost first */
};

/* The stack with @label that comes after @prev, or the first one. */
const struct lbr_stack *lbr_next_stack(int label, const struct lbr_stack *prev);

#define for_each_stack(s, label) \
	for (const struct lbr_stack *s = NULL; (s = lbr_next_stack(label, s));)

/*
 * Whether there are stacks with @label, and each consists of calls to @functions,
 * a list that ends with NULL. With @has_base, other frames may follow.
 */
bool lbr_frames_are(int label, const void * const *functions, bool has_base);
/* The same for the address from which @frame was entered. */
bool lbr_source_is(int label, int frame, const void *from);

#define FRAMES(...)			((const void * const []){ __VA_ARGS__, NULL })
#define EXPECT_FRAMES(label, ...)	\
	EXPECT_TRUE(lbr_frames_are(label, FRAMES(__VA_ARGS__), false))
#define EXPECT_NO_FRAMES(label)		EXPECT_FRAMES(label, NULL)
#define EXPECT_SOURCE(label, i, from)	EXPECT_TRUE(lbr_source_is(label, i, from))

/* Count the "read_msr" or "write_msr" on the first CPU that match @filter. */
int lbr_count_msrs(const char *access, const char *filter);

#endif /* PERF_EVENTS_X86_LBR_FRAMES_H */
