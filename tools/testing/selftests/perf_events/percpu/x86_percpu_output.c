// SPDX-License-Identifier: GPL-2.0
/* Hardware samples of a percpu_output event land in the ring of their CPU. */
#include "harness.h"
#include "percpu_output.h"

#define PERIOD	1000003
#define VISITS	3

FIXTURE(hardware) {
	int cpu[2];
};

FIXTURE_VARIANT(hardware) {
	int precise_ip;
	uint64_t sample_type, branch_sample_type;
};

FIXTURE_VARIANT_ADD(hardware, interrupt) {};

/* These wait in the PEBS buffer of their CPU until the task leaves it. */
FIXTURE_VARIANT_ADD(hardware, batched_pebs) { .precise_ip = 1 };

FIXTURE_VARIANT_ADD(hardware, pebs_with_call_chain) {
	.precise_ip = 1,
	.sample_type = PERF_SAMPLE_CALLCHAIN,
};

FIXTURE_VARIANT_ADD(hardware, lbr) {
	.sample_type = PERF_SAMPLE_BRANCH_STACK,
	.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER,
};

FIXTURE_SETUP(hardware)
{
	require_two_cpus(self->cpu);
	skip_unless(has_percpu_output(), "needs percpu_output");
	skip_unless(pmu_type("cpu_atom") < 0, "needs CPUs of one kind");
}

NO_TEARDOWN(hardware);

/* Each visit takes two periods on the first CPU and six on the second. */
static void *visit_cpus(void *arg)
{
	int *cpu = arg;

	for (int i = 0; i < 2 * VISITS; i++) {
		move_to_cpu(cpu[i % 2]);
		cause_branches(i % 2 ? 3 * PERIOD : PERIOD);
	}
	return NULL;
}

TEST_F(hardware, samples_follow_the_task)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE,
						PERF_COUNT_HW_INSTRUCTIONS, PERIOD);
	struct ring *sink[2];
	int source;

	attr.inherit = 1;
	attr.exclude_callchain_kernel = 1;
	attr.precise_ip = variant->precise_ip;
	attr.sample_type = SOURCE_FIELDS | variant->sample_type;
	attr.branch_sample_type = variant->branch_sample_type;
	skip_unless(event_available(attr), "perf_event_open: %m");

	attr.percpu_output = 1;
	sinks_open(sink, self->cpu, 16);
	source = sinks_add(sink, must_open(attr, 0, -1, -1));
	event_enable(source);
	run_process(visit_cpus, self->cpu);
	event_disable(source);

	for (int i = 0; i < 2; i++) {
		int samples = 0, filled = 0, wanted = VISITS * (i ? 6 : 2);

		sink[i]->attr = attr;
		for_each_sample(sample, sink[i]) {
			EXPECT_EQ(sample->cpu, self->cpu[i]);
			samples++;
			filled += sample->nr_ips || sample->nr_branches;
		}
		/* An overflow at the edge of a visit can fall on either side. */
		EXPECT_GE(samples, wanted - VISITS);
		EXPECT_LE(samples, wanted + VISITS);
		if (variant->sample_type)
			EXPECT_GE(filled, wanted - VISITS);
	}
}

TEST_MAIN(120)
