// SPDX-License-Identifier: GPL-2.0
/* LBR call stacks after exec: whole, and without frames of the old image. */
#include <sys/personality.h>

#include "harness.h"
#include "x86_lbr.h"

#define SELF	"/proc/self/exe"

static void *exec_self(void *role)
{
	execl(SELF, SELF, role, NULL);
	die("exec: %m");
}

LBR_SCOPE_FIXTURE(exec);

TEST_F(exec, old_frames_are_gone)
{
	lbr_record(variant->pid);
	/* The driver drops entries that point at no call, so keep the layout. */
	personality(ADDR_NO_RANDOMIZE);
	run_process(exec_self, "old-image");
	EXPECT_WHOLE_STACKS();
}

static void *exec_in_other_group(void *role)
{
	must(setegid(NOBODY));
	return exec_self(role);
}

/* Such an exec removes per-task events, so only a CPU-wide one can see it. */
TEST(non_dumpable_exec)
{
	require_call_stacks();
	lbr_record(-1);
	run_process(exec_in_other_group, "threads");
	EXPECT_WHOLE_STACKS();
}

int main(int argc, char **argv)
{
	static const char * const next[] = { SELF, "new-image", NULL };
	const char *role = argc == 2 ? argv[1] : "";

	if (!strcmp(role, "old-image"))
		lbr_visit(1, 4, STEP_NAP, STEP(SYS_execve, SELF, next, environ));
	else if (!strcmp(role, "new-image"))
		__lbr_visit(2, 2, true, STEPS(STEP_SPIN, STEP_NAP, STEP_SPIN));
	else if (!strcmp(role, "threads"))
		lbr_match(10);
	else
		return run_cases(argc, argv, 300);
	return 0;
}
