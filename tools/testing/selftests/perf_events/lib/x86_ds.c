// SPDX-License-Identifier: GPL-2.0
#include "x86_ds.h"

#define MSR_IA32_DS_AREA	0x600
#define PERF_REG_X86_CX		2
#define PEBS_PERIOD		1024
/* Hardware counts an interrupt, or the arming of PEBS, as an instruction or two. */
#define PEBS_SLACK		2
/* The AUX area does not wrap within three runs. */
#define AUX_PAGES		128

asm(".pushsection .text\n"
".globl ds_loop\n"
"ds_loop:	mov %rdi, %rcx\n"
"ds_loop_top:	dec %rcx\n"
"ds_loop_branch: jnz ds_loop_top\n"
"		ret\n"
".popsection\n");

struct perf_event_attr ds_attr(enum ds_event event)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0);

	if (event == DS_PEBS) {
		attr.precise_ip = 2;
		attr.sample_period = PEBS_PERIOD;
		attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_REGS_INTR;
		attr.sample_regs_intr = 1 << PERF_REG_X86_CX;
	} else if (event == DS_BTS) {
		attr = user_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1);
		attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR;
	} else if (event == DS_INTEL_BTS) {
		attr = user_attr(pmu_type("intel_bts"), 0, 0);
	}
	return attr;
}

int ds_open(enum ds_event event, int cpu)
{
	struct perf_event_attr attr = ds_attr(event);

	return event_open(&attr, 0, cpu, -1);
}

struct ring *ds_map(enum ds_event event, int fd)
{
	struct ring *ring;

	skip_unless(fd >= 0 || errno != ENOENT, DS_NOT_OFFLINE);
	ring = ring_try_map(must(fd), ds_attr(event), event == DS_BTS ? 64 : 8);
	check(ring && (event != DS_INTEL_BTS || !ring_map_aux(ring, AUX_PAGES)));
	return ring;
}

struct ring *ds_record(enum ds_event event, int cpu)
{
	return ds_map(event, ds_open(event, cpu));
}

void ds_run(struct ring *ring)
{
	event_enable(ring->fd);
	ds_loop(ring->attr.precise_ip ? DS_PEBS_LOOPS : DS_BTS_LOOPS);
	event_disable(ring->fd);
}

/* Count the samples that are imprecise, or not one period after the one before. */
static long pebs_errors(struct ring *ring)
{
	const long step = PEBS_PERIOD / 2;
	long left = DS_PEBS_LOOPS, least = 0, errors = 0;

	for_each_sample(s, ring) {
		long turns = left - (long)sample_reg(&s->intr_regs, PERF_REG_X86_CX);

		if (s->ip != (uintptr_t)ds_loop_top && s->ip != (uintptr_t)ds_loop_branch)
			continue;
		errors += !(s->header.misc & PERF_RECORD_MISC_EXACT_IP);
		errors += turns < least || turns > step + PEBS_SLACK;
		left -= turns;
		least = step - PEBS_SLACK;
	}
	return errors + left / (step + PEBS_SLACK);
}

static bool is_loop_branch(uint64_t from, uint64_t to)
{
	return from == (uintptr_t)ds_loop_branch && to == (uintptr_t)ds_loop_top;
}

static long bts_errors(struct ring *ring)
{
	uint64_t head = ring_aux_head(ring), *aux = ring->aux;
	long branches = 0;

	for_each_sample(s, ring)
		branches += is_loop_branch(s->ip, s->addr);
	for (uint64_t i = ring->page->aux_tail; i + 16 <= head && i + 16 <= ring->page->aux_size;
	     i += 8)
		branches += is_loop_branch(aux[i / 8], aux[i / 8 + 1]);
	__atomic_store_n(&ring->page->aux_tail, head, __ATOMIC_RELEASE);

	return labs(branches - (DS_BTS_LOOPS - 1));
}

long ds_errors(struct ring *ring)
{
	return ring->attr.precise_ip ? pebs_errors(ring) : bts_errors(ring);
}

long ds_errors_on(struct ring *ring, int cpu)
{
	move_to_cpu(cpu);
	ds_run(ring);
	return ds_errors(ring);
}

long ds_errors_of(enum ds_event event, int bound, int cpu)
{
	struct ring *ring = ds_record(event, bound);
	long errors = ds_errors_on(ring, cpu);

	ring_close(ring);
	return errors;
}

uint64_t ds_area(int cpu)
{
	int fd = open(path_of("/dev/cpu/%d/msr", cpu), O_RDONLY);
	uint64_t value;

	if (pread(fd, &value, sizeof(value), MSR_IA32_DS_AREA) != sizeof(value))
		value = UINT64_MAX;
	close(fd);
	return value;
}

void require_ds(enum ds_event event)
{
	require_root();
	skip_unless(ds_area(0) != UINT64_MAX && ds_area(1) != UINT64_MAX,
		    "needs a debug store, and /dev/cpu/N/msr for CPUs 0 and 1");
	skip_unless(!access(DS_MAX_PRECISE, R_OK) && event_available(ds_attr(DS_PEBS)) &&
		    event_available(ds_attr(DS_BTS)),
		    "needs PEBS and BTS");
	skip_unless(event_available(ds_attr(event)), "needs intel_bts, and so pti=off");
	avoid_throttling();
}

void ds_unplug(void)
{
	skip_unless(!cpu_set_online(1, false), "CPU 1 cannot go offline");
}
