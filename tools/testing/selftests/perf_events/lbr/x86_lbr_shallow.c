// SPDX-License-Identifier: GPL-2.0
/* A shallow LBR call stack gains no frames from a deeper one that was saved earlier. */
#include "harness.h"
#include "x86_lbr.h"

TEST(random_depths)
{
	require_call_stacks();
	lbr_record(-1);
	lbr_nap(40);
	EXPECT_WHOLE_STACKS();
}

TEST_MAIN(300)
