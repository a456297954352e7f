// SPDX-License-Identifier: GPL-2.0
/* A task forks under the events of a kind of core, while such cores are offline. */
#include "harness.h"

#define BRANCHES 10000

FIXTURE(atom) {
	struct perf_event_attr attr;
	int first, last;
};

FIXTURE_VARIANT(atom) { bool bound, all_offline; };
FIXTURE_VARIANT_ADD(atom, its_cpu_offline) { true, false };
FIXTURE_VARIANT_ADD(atom, its_kind_offline) { true, true };
FIXTURE_VARIANT_ADD(atom, unbound) { false, true };
NO_TEARDOWN(atom)

FIXTURE_SETUP(atom)
{
	long type = pmu_type("cpu_atom");
	char cpus[64];

	skip_unless(type >= 0, "needs a hybrid CPU");
	must(file_read(PMU_DIR "cpu_atom/cpus", cpus, sizeof(cpus)));
	if (sscanf(cpus, "%d-%d", &self->first, &self->last) < 2 || !variant->all_offline)
		self->last = self->first;
	require_hotplug(self->first);
	self->attr = inherited_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS |
				    type << PERF_PMU_TYPE_SHIFT);
	move_to_cpu(file_number(PMU_DIR "cpu_core/cpus", ""));
}

static void *branch_on(void *cpu)
{
	move_to_cpu(*(int *)cpu);
	cause_branches(BRANCHES);
	return NULL;
}

TEST_F(atom, child_is_counted_once_the_cpu_is_back)
{
	int fd = open_or_skip(self->attr, 0, variant->bound ? self->first : -1, -1);
	pid_t child;

	for (int cpu = self->first; cpu <= self->last; cpu++)
		must(cpu_set_online(cpu, false));
	child = start_stopped(branch_on, &self->first);
	must(cpu_set_online(self->first, true));

	ASSERT_TRUE(run_to_exit(child));
	EXPECT_GE(event_reading(fd).value, BRANCHES);
}

TEST_MAIN(120)
