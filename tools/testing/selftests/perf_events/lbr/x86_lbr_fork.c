// SPDX-License-Identifier: GPL-2.0
/* A child has the LBR call stack of its parent if it goes on with that stack, and else none. */
#include "harness.h"
#include "x86_lbr_spawn.h"

#define PAGE		4096
#define STACK_SIZE	(16 * PAGE)
#define THREAD_FLAGS	(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD)
#define STEP_EXIT	STEP(SYS_exit, 0, 0, 0)

enum { CHILD = 1, PARENT, RETURNED };

struct birth {
	unsigned long flags;
	void *stack;
	const struct lbr_step *steps;
};

static lbr_frame void inner(void *arg)
{
	struct birth *birth = arg;
	long child = spawn(birth->flags, birth->stack, birth->steps, CHILD);

	check(child > 0);
	if (birth->flags & CLONE_THREAD)
		check(eventually(syscall(SYS_tkill, child, 0), 60000));
	else
		check(reap(child));
	lbr_look(PARENT);
}

static lbr_frame void outer(void *birth)
{
	remote(birth, inner);
}

static void give_birth(unsigned long flags, void *stack)
{
	lbr_run(outer, &(struct birth){
		flags, stack,
		STEPS(STEP_SPIN, STEP_NAP, STEP_SPIN, STEP_MOVE(1), STEP_SPIN, STEP_EXIT)
	});
}

static void *new_stack(void)
{
	return shared_alloc(STACK_SIZE) + STACK_SIZE;
}

LBR_SCOPE_FIXTURE(child);

TEST_F(child, of_fork)
{
	lbr_record_frames(variant->pid);
	give_birth(SIGCHLD, NULL);
	EXPECT_FRAMES(CHILD, lbr_leaf, spawn, inner, remote, outer);
	EXPECT_FRAMES(PARENT, lbr_leaf, inner, remote, outer);
}

TEST_F(child, of_vfork)
{
	lbr_record_frames(variant->pid);
	give_birth(CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
	EXPECT_FRAMES(CHILD, lbr_leaf, spawn, inner, remote, outer);
	EXPECT_FRAMES(PARENT, lbr_leaf, inner, remote, outer);
}

/* A child maps text when it runs it, and may have got this page along with a neighbour. */
TEST_F(child, without_the_text_of_a_caller)
{
	lbr_record_frames(variant->pid);
	lbr_run(outer, &(struct birth){
		SIGCHLD, NULL,
		STEPS(STEP(SYS_madvise, remote, PAGE, MADV_DONTNEED), STEP_SPIN, STEP_EXIT)
	});
	EXPECT_FRAMES(CHILD, lbr_leaf, spawn, inner, remote, outer);
}

static lbr_frame bool fork_twice(void)
{
	for (int generation = 0; generation < 2; generation++) {
		pid_t child = fork_child();

		if (child) {
			check(reap(child));
			if (generation)
				_exit(0);
			return false;
		}
	}
	return true;
}

static lbr_frame void return_in_grandchild(void *arg)
{
	if (fork_twice())
		lbr_do(RETURNED, STEP_SPIN, STEP_EXIT);
}

TEST_F(child, returns_through_inherited_frames)
{
	lbr_record_frames(variant->pid);
	lbr_run(return_in_grandchild, NULL);
	EXPECT_FRAMES(RETURNED, lbr_leaf, return_in_grandchild);
}

TEST_F(child, thread)
{
	lbr_record_frames(variant->pid);
	give_birth(THREAD_FLAGS, new_stack());
	EXPECT_FRAMES(CHILD, lbr_leaf);
	EXPECT_FRAMES(PARENT, lbr_leaf, inner, remote, outer);
}

TEST_F(child, process_with_new_stack)
{
	lbr_record_frames(variant->pid);
	give_birth(SIGCHLD, new_stack());
	EXPECT_FRAMES(CHILD, lbr_leaf);
}

/* As in posix_spawn(). */
TEST_F(child, of_vfork_with_new_stack)
{
	lbr_record_frames(variant->pid);
	give_birth(CLONE_VM | CLONE_VFORK | SIGCHLD, new_stack());
	EXPECT_FRAMES(CHILD, lbr_leaf);
}

TEST_MAIN(120)
