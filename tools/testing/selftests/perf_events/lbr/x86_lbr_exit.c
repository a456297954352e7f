// SPDX-License-Identifier: GPL-2.0
/* A task that runs right after another one died keeps its own LBR call stack. */
#include "harness.h"
#include "x86_lbr.h"

LBR_SCOPE_FIXTURE(exit);

TEST_F(exit, next_task_keeps_its_stack)
{
	int ready[2], go[2];
	char byte;

	lbr_record(variant->pid);
	check(!pipe(ready) && !pipe(go));
	for (int round = 0; round < 16; round++) {
		pid_t child = fork_child();

		if (!child)
			lbr_visit(1, LBR_MAX_DEPTH, STEP_WRITE(ready[1], "."),
				  STEP_READ(go[0], &byte), STEP(SYS_exit, 0, 0, 0));
		ASSERT_EQ(1, read(ready[0], &byte, 1));
		lbr_visit(0, LBR_ANY_DEPTH, STEP_WRITE(go[1], "."), STEP(SYS_wait4, child, 0, 0),
			  STEP_SPIN);
	}
	EXPECT_WHOLE_STACKS();
}

TEST_MAIN(300)
