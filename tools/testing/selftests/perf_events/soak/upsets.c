// SPDX-License-Identifier: GPL-2.0
/* What the machine does to the workers: allocations fail, CPUs go offline, it sleeps. */
#include "fault.h"
#include "soak.h"

/* Only the first thread of a worker injects failures. */
__thread bool injects;
static __thread bool armed;

void setup_upsets(void)
{
	bool slab = failslab_setup(), pages = fail_page_alloc_setup();

	if (!slab)
		leave_out(0, "slab failures, which need CONFIG_FAILSLAB");
	if (!pages)
		leave_out(slab ? 0 : BIT(OP_INJECT),
			  "page failures, which need CONFIG_FAIL_PAGE_ALLOC");
	if (soak->nr_cpus < 2)
		leave_out(BIT(OP_HOTPLUG), "hotplug, which needs two CPUs");
	if (!suspend_seconds())
		leave_out(BIT(OP_SUSPEND), "suspend, which needs PERF_TEST_SUSPEND_SECONDS");
	else if (!can_suspend())
		die("suspend was asked for, and needs CONFIG_SUSPEND and an RTC with an alarm");
}

/* Now and then, fail one of the next @range allocations, up to outcome(). */
void maybe_inject(unsigned int range)
{
	/* Most calls make few allocations. */
	unsigned int limit = 1 + pick(range), nth = 1 + pick(limit);

	armed = one_in(4) && injects;
	if (armed)
		fail_nth(nth);
}

/* Returns whether an allocation was made to fail. */
bool disarm(void)
{
	bool reached = armed && injects && fail_nth_stop();

	armed = false;
	return reached;
}

/* Take a CPU offline, or bring that one back. The first CPU stays. */
void toggle_cpu(void)
{
	static int cpu;

	if (cpu_is_offline()) {
		if (cpu_set_online(cpu, true))
			fail("CPU %d does not come back", cpu);
		soak->hotplugs++;
		soak->done[OP_HOTPLUG]++;
		return;
	}

	cpu = soak->cpus[1 + pick(soak->nr_cpus - 1)];
	soak->hotplugs++;
	if (!cpu_set_online(cpu, false))
		return;
	soak->hotplugs++;
	soak->refused[OP_HOTPLUG]++;
	if (!soak->done[OP_HOTPLUG])
		leave_out(BIT(OP_HOTPLUG), "hotplug, as a CPU does not go offline");
}

/* A suspend takes all CPUs but one offline. */
void suspend(void)
{
	bool all_online = !cpu_is_offline();

	soak->hotplugs += all_online;
	if (!outcome(OP_SUSPEND, machine_suspend() ? errno : 0, OK | ERR(EBUSY)))
		give_up(0);
	soak->hotplugs += all_online;
}

/* Whether a CPU may have been offline since soak::hotplugs was @then. */
bool hotplug_since(unsigned long then)
{
	return then % 2 || soak->hotplugs != then;
}
