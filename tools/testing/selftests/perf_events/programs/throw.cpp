// SPDX-License-Identifier: GPL-2.0
/* An exception leaves several frames at once, and runs a destructor on its way. */
#include "stacks.h"

/* For names that read the same with and without a demangler. */
extern "C" {

__frame void cleanup_leaf(void)
{
	spin();
}

__frame void catch_leaf(void)
{
	spin();
}

__frame void beyond_leaf(void)
{
	spin();
}

struct guard {
	__always_inline ~guard()
	{
		cleanup_leaf();
	}
};

__frame void thrower(int code)
{
	if (code)
		throw code;
}

__frame void guarded(void)
{
	struct guard guard;

	thrower(1);
}

__frame void passed(void)
{
	guarded();
}

__frame void report(void)
{
	catch_leaf();
}

__frame void catcher(void)
{
	try {
		passed();
	} catch (int) {
		report();
	}
}

__frame void attempt(void)
{
	catcher();
	beyond_leaf();
}

}

int main(void)
{
	for (int i = 0; i < 2; i++)
		attempt();
	return 0;
}
