// SPDX-License-Identifier: GPL-2.0
#include <cpuid.h>

#include "x86_pmu.h"

struct pmu pmu;

void require_pmu(void)
{
	static const char * const adaptive[] = {
		"icelake", "sapphire_rapids", "granite_rapids", "alderlake_hybrid", "darkmont",
	};
	struct sched_param param = { .sched_priority = 1 };
	unsigned int eax, ebx, ecx, edx, hypervisor[3];
	int cpus[2] = { -1, -1 };
	char name[32] = "";

	file_read(CORE_PMU("caps/pmu_name"), name, sizeof(name));
	for (int i = 0; i < ARRAY_SIZE(adaptive); i++)
		pmu.adaptive_pebs |= !strcmp(name, adaptive[i]);
	skip_unless(pmu.adaptive_pebs || !strcmp(name, "skylake"),
		    "needs the PMU of an Intel CPU that it knows, Skylake or later");

	__cpuid_count(7, 0, eax, ebx, ecx, edx);
	pmu.arch_lbr = edx & (1 << 19);
	__cpuid(0x40000000, eax, hypervisor[0], hypervisor[1], hypervisor[2]);
	pmu.exact = !memcmp(hypervisor, "TCGTCGTCGTCG", sizeof(hypervisor)) && !getenv("PMU_SKID");
	pmu.lbr_depth = file_number(CORE_PMU("caps/branches"), "");
	pmu.cond_event = !strcmp(name, "darkmont") ? 0x07c4 : pmu.adaptive_pebs ? 0x11c4 : 0x01c4;
	avoid_throttling();

	/*
	 * A context switch within two events of an overflow moves a sample,
	 * because the driver never arms a counter with fewer. So keep the CPU,
	 * if that is permitted.
	 */
	allowed_cpus(cpus, 2);
	pmu.other_cpu = cpus[stay_on_this_cpu() == cpus[0]];
	sched_setscheduler(0, SCHED_FIFO, &param);
}

void require_lbr(void)
{
	require_pmu();
	skip_unless(pmu.lbr_depth > 0 || pmu.exact, "needs LBR");
	check(pmu.lbr_depth > 0);
}

bool can_check(const char *what)
{
	static const char *reported;
	static int parts;

	if (!pmu.exact && what != reported) {
		fprintf(stderr,
			"    ok %d exact %s # SKIP holds only on an emulator without skid\n",
			++parts, what);
		reported = what;
	}
	return pmu.exact;
}

void require_rdpmc(const struct ring *ring)
{
	skip_unless(ring->page->cap_user_rdpmc, "RDPMC is switched off");
	check(ring->page->index);
}

struct perf_event_attr raw_attr(uint64_t config, enum rings rings, uint64_t period)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_RAW, config, period);

	attr.exclude_kernel = rings == IN_USER;
	attr.exclude_user = rings == IN_KERNEL;
	attr.sample_type = period ? PERF_SAMPLE_IP : 0;
	return attr;
}

int pmu_open(struct perf_event_attr attr, int group)
{
	int fd;

	attr.disabled &= group < 0;
	fd = event_open(&attr, 0, -1, group);
	if (fd >= 0)
		return fd;
	if (errno == EACCES || errno == EPERM)
		skip_test("needs CAP_PERFMON or a lower perf_event_paranoid");
	if (!pmu.exact && (errno == EOPNOTSUPP || errno == ENOENT || errno == EBUSY))
		skip_test("event %#llx is not available: %m", attr.config);
	die("cannot open event %#llx: %m", attr.config);
}

const struct sample *pmu_next_sample(struct ring *ring)
{
	for_each_record(s, ring) {
		check(s->header.type != PERF_RECORD_LOST);
		skip_unless(s->header.type != PERF_RECORD_THROTTLE || pmu.may_throttle,
			    "throttled: needs a higher kernel.perf_event_max_sample_rate");
		if (s->header.type != PERF_RECORD_SAMPLE)
			continue;
		check(!s->nr_branches || (int64_t)s->nr_branches <= pmu.lbr_depth);
		/* An interrupt that has skidded into an excluded kernel shows no registers. */
		if (ring->attr.sample_regs_intr && !s->intr_regs.abi && !pmu.exact &&
		    ring->attr.exclude_kernel && !ring->attr.precise_ip)
			continue;
		check(!ring->attr.sample_regs_intr || s->intr_regs.abi == PERF_SAMPLE_REGS_ABI_64);
		return s;
	}
	return NULL;
}

int pmu_count_samples(struct ring *ring)
{
	int samples = 0;

	while (pmu_next_sample(ring))
		samples++;
	return samples;
}

void log_branches(const struct sample *s)
{
	fprintf(stderr, "# sample at %#lx, with tour at %p:\n", s->ip, tour);
	for (int i = 0; i < s->nr_branches; i++) {
		const struct perf_branch_entry *b = &s->branches[i];

		fprintf(stderr, "# %2d: %#llx -> %#llx, type %d, %d cycles\n",
			i, b->from, b->to, (int)b->type, (int)b->cycles);
	}
}
