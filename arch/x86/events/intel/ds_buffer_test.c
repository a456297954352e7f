// SPDX-License-Identifier: GPL-2.0
/*
 * KUnit tests for the debug store buffers. They work on the real descriptors,
 * page tables and MSRs, and so need a PMU with no PEBS or BTS event open.
 */

#include <kunit/static_stub.h>
#include <kunit/test.h>

#include <linux/cpu.h>
#include <linux/mm.h>
#include <linux/prandom.h>

#include <asm/cpu_entry_area.h>
#include <asm/msr.h>
#include <asm/tlbflush.h>

#include "../perf_event.h"

#define ANY_CPU		(-1)

/**
 * struct ds_fixture - what the code under test has done so far
 * @pages:	each page it allocated, with an extra reference to tell a leak by
 * @nr_pages:	the number of those
 * @fail_in:	if not zero, the allocation with this ordinal fails
 * @flushes:	TLB flushes made by the test's own thread
 * @on_alloc:	called, with the lock held, for each allocation
 */
struct ds_fixture {
	struct page	**pages;
	unsigned int	nr_pages;
	unsigned int	fail_in;
	unsigned int	flushes;
	void		(*on_alloc)(struct kunit *test);
};

static struct page *alloc_page_stub(int cpu)
{
	struct kunit *test = kunit_get_current_test();
	struct ds_fixture *f = test->priv;
	struct page **pages, *page;

	if (f->on_alloc)
		f->on_alloc(test);
	if (f->fail_in && !--f->fail_in)
		return NULL;

	pages = krealloc_array(f->pages, roundup_pow_of_two(f->nr_pages + 1),
			       sizeof(*pages), GFP_KERNEL);
	if (!pages)
		return NULL;
	f->pages = pages;

	page = alloc_pages_node(cpu_to_node(cpu), GFP_KERNEL | __GFP_ZERO, 0);
	if (page) {
		get_page(page);
		pages[f->nr_pages++] = page;
	}
	return page;
}

static unsigned int pages_held(struct kunit *test)
{
	struct ds_fixture *f = test->priv;
	unsigned int i, held = 0;

	for (i = 0; i < f->nr_pages; i++)
		held += page_ref_count(f->pages[i]) > 1;
	return held;
}

static void forget_pages(struct ds_fixture *f)
{
	while (f->nr_pages)
		put_page(f->pages[--f->nr_pages]);
}

static unsigned long buffer_address(int cpu, enum ds_kind kind)
{
	struct debug_store_buffers *buffers = &get_cpu_entry_area(cpu)->cpu_debug_buffers;

	return (unsigned long)(kind == DS_PEBS ? buffers->pebs_buffer : buffers->bts_buffer);
}

static unsigned long buffer_size(enum ds_kind kind)
{
	return kind == DS_PEBS ? x86_pmu.pebs_buffer_size : BTS_BUFFER_SIZE;
}

static unsigned int pages_per_cpu(enum ds_kind kind)
{
	if (kind == DS_DESCRIPTOR)
		return 0;
	return buffer_size(kind) / PAGE_SIZE +
	       (kind == DS_PEBS && x86_pmu.intel_cap.pebs_format < 2);
}

static unsigned int pages_needed(enum ds_kind kind, int cpu)
{
	return pages_per_cpu(kind) * (cpu == ANY_CPU ? num_online_cpus() : 1);
}

static struct page *mapped_page(unsigned long address)
{
	unsigned int level;
	pte_t *pte = lookup_address(address, &level);

	return pte && (pte_flags(*pte) & _PAGE_PRESENT) ? pte_page(*pte) : NULL;
}

static unsigned int pages_mapped(int cpu, enum ds_kind kind)
{
	unsigned int offset, mapped = 0;

	for (offset = 0; offset < buffer_size(kind); offset += PAGE_SIZE)
		mapped += !!mapped_page(buffer_address(cpu, kind) + offset);
	return mapped;
}

/* The range must be unmapped already, and its pages not yet freed. */
static void flush_tlb_stub(unsigned long start, unsigned long end)
{
	struct kunit *test = kunit_get_current_test();
	struct ds_fixture *f = test->priv;

	KUNIT_EXPECT_NULL(test, mapped_page(start));
	KUNIT_EXPECT_NULL(test, mapped_page(end - PAGE_SIZE));
	KUNIT_EXPECT_GT(test, pages_held(test), 0);
	f->flushes++;
	flush_tlb_kernel_range(start, end);
}

static void expect_buffer(struct kunit *test, int cpu, enum ds_kind kind, bool active)
{
	struct debug_store *ds = &get_cpu_entry_area(cpu)->cpu_debug_store;
	u64 base = kind == DS_PEBS ? ds->pebs_buffer_base : ds->bts_buffer_base;
	u64 index = kind == DS_PEBS ? ds->pebs_index : ds->bts_index;
	u64 max = kind == DS_PEBS ? ds->pebs_absolute_maximum : ds->bts_absolute_maximum;
	u64 limit = kind == DS_PEBS ? ds->pebs_interrupt_threshold : ds->bts_interrupt_threshold;

	if (!active) {
		KUNIT_EXPECT_EQ_MSG(test, base | index | max | limit, 0,
				    "CPU %d, kind %d", cpu, kind);
		return;
	}
	KUNIT_EXPECT_EQ(test, base, buffer_address(cpu, kind));
	KUNIT_EXPECT_EQ(test, index, base);
	KUNIT_EXPECT_GT(test, max, base);
	KUNIT_EXPECT_LE(test, max, base + buffer_size(kind));
	KUNIT_EXPECT_LT(test, limit, max);
	KUNIT_EXPECT_EQ(test, pages_mapped(cpu, kind), buffer_size(kind) / PAGE_SIZE);
}

/* Check that @kinds, and no others, are active on @cpu. */
static void expect_cpu(struct kunit *test, int cpu, unsigned int kinds)
{
	unsigned long ds = kinds ? (unsigned long)&get_cpu_entry_area(cpu)->cpu_debug_store : 0;
	struct cpu_hw_events *cpuc = per_cpu_ptr(&cpu_hw_events, cpu);
	u64 msr;

	KUNIT_EXPECT_EQ_MSG(test, cpuc->ds_active, kinds, "CPU %d", cpu);
	KUNIT_EXPECT_EQ(test, (unsigned long)cpuc->ds, ds);
	if (!rdmsrq_on_cpu(cpu, MSR_IA32_DS_AREA, &msr))
		KUNIT_EXPECT_EQ(test, msr, ds);
	expect_buffer(test, cpu, DS_PEBS, kinds & BIT(DS_PEBS));
	expect_buffer(test, cpu, DS_BTS, kinds & BIT(DS_BTS));
}

/* Check for @kinds wherever a user bound to @cpu runs, and for none elsewhere. */
static void expect_active(struct kunit *test, int cpu, unsigned int kinds)
{
	int i;

	for_each_possible_cpu(i)
		expect_cpu(test, i, cpu_online(i) && (cpu == ANY_CPU || cpu == i) ? kinds : 0);
}

static void expect_nothing_left(struct kunit *test)
{
	int cpu;

	expect_active(test, ANY_CPU, 0);
	for_each_possible_cpu(cpu)
		KUNIT_EXPECT_EQ(test, pages_mapped(cpu, DS_PEBS) + pages_mapped(cpu, DS_BTS), 0);
	KUNIT_EXPECT_EQ(test, pages_held(test), 0);
}

static unsigned int active_kinds(int cpu)
{
	return READ_ONCE(per_cpu(cpu_hw_events, cpu).ds_active);
}

static int last_cpu(void)
{
	return cpumask_last(cpu_online_mask);
}

static void put_and_free(enum ds_kind kind, int cpu)
{
	intel_ds_put(kind, cpu);
	intel_ds_free_idle();
}

static void require_idle_debug_store(struct kunit *test)
{
	int cpu;

	if (!x86_pmu.ds_pebs || !x86_pmu.bts)
		kunit_skip(test, "needs BTS and DS based PEBS");
	intel_ds_free_idle();
	for_each_possible_cpu(cpu) {
		if (active_kinds(cpu))
			kunit_skip(test, "the debug store is in use");
	}
}

static int ds_test_init(struct kunit *test)
{
	require_idle_debug_store(test);

	test->priv = kunit_kzalloc(test, sizeof(struct ds_fixture), GFP_KERNEL);
	if (!test->priv)
		return -ENOMEM;
	kunit_activate_static_stub(test, intel_ds_alloc_page, alloc_page_stub);
	kunit_activate_static_stub(test, intel_ds_flush_tlb, flush_tlb_stub);
	return 0;
}

/* Every test has to give back all that it took. */
static void ds_test_exit(struct kunit *test)
{
	struct ds_fixture *f = test->priv;

	if (!f)
		return;
	kunit_deactivate_static_stub(test, intel_ds_flush_tlb);
	intel_ds_free_idle();
	expect_nothing_left(test);
	forget_pages(f);
	kfree(f->pages);
}

struct ds_user {
	const char	*desc;
	enum ds_kind	kind;
	bool		bound;
};

static const struct ds_user buffer_users[] = {
	{ "PEBS on one CPU",	DS_PEBS,	true },
	{ "PEBS on any CPU",	DS_PEBS,	false },
	{ "BTS on one CPU",	DS_BTS,		true },
	{ "BTS on any CPU",	DS_BTS,		false },
};

KUNIT_ARRAY_PARAM_DESC(user, buffer_users, desc);

static int user_cpu(const struct ds_user *user)
{
	return user->bound ? last_cpu() : ANY_CPU;
}

static void test_takes_only_what_it_needs(struct kunit *test)
{
	const struct ds_user *user = test->param_value;
	struct ds_fixture *f = test->priv;
	int cpu = user_cpu(user);

	KUNIT_ASSERT_EQ(test, intel_ds_get(user->kind, cpu), 0);
	KUNIT_EXPECT_EQ(test, pages_held(test), pages_needed(user->kind, cpu));
	KUNIT_EXPECT_EQ(test, f->flushes, 0);
	expect_active(test, cpu, BIT(user->kind));

	/* No flush is counted if the worker gets there first. */
	put_and_free(user->kind, cpu);
	expect_active(test, cpu, 0);
	KUNIT_EXPECT_LE(test, f->flushes, 1);
}

static void test_descriptor_takes_no_memory(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, intel_ds_get(DS_DESCRIPTOR, ANY_CPU), 0);
	KUNIT_EXPECT_EQ(test, pages_held(test), 0);
	expect_active(test, ANY_CPU, BIT(DS_DESCRIPTOR));
	intel_ds_put(DS_DESCRIPTOR, ANY_CPU);
}

static void test_pages_are_node_local(struct kunit *test)
{
	const struct ds_user *user = test->param_value;
	int cpu = user_cpu(user), i;
	unsigned long offset;

	kunit_deactivate_static_stub(test, intel_ds_alloc_page);
	KUNIT_ASSERT_EQ(test, intel_ds_get(user->kind, cpu), 0);
	for_each_online_cpu(i) {
		if ((user->bound && i != cpu) || !node_state(cpu_to_node(i), N_NORMAL_MEMORY))
			continue;
		for (offset = 0; offset < buffer_size(user->kind); offset += PAGE_SIZE) {
			struct page *page = mapped_page(buffer_address(i, user->kind) + offset);

			KUNIT_EXPECT_EQ(test, page ? page_to_nid(page) : NUMA_NO_NODE,
					cpu_to_node(i));
		}
	}
	intel_ds_put(user->kind, cpu);
}

/*
 * Fail each allocation of a user in turn, while @others are active everywhere.
 * Large machines take strides after the first few CPUs.
 */
static void fail_each_allocation(struct kunit *test, unsigned int others)
{
	const struct ds_user *user = test->param_value;
	unsigned int held = pages_held(test), n;
	struct ds_fixture *f = test->priv;
	int cpu = user_cpu(user), i;

	for (n = 1; n <= pages_needed(user->kind, cpu); n += 1 + n / 128 * 16) {
		f->fail_in = n;
		f->flushes = 0;
		KUNIT_ASSERT_EQ(test, intel_ds_get(user->kind, cpu), -ENOMEM);
		KUNIT_EXPECT_EQ_MSG(test, pages_held(test), held, "allocation %u", n);
		/* One flush for all the buffers that were complete. */
		KUNIT_EXPECT_EQ(test, f->flushes, n > pages_per_cpu(user->kind) ? 1 : 0);
		expect_active(test, ANY_CPU, others);
		for_each_possible_cpu(i)
			KUNIT_EXPECT_EQ(test, pages_mapped(i, user->kind), 0);
	}

	KUNIT_ASSERT_EQ(test, intel_ds_get(user->kind, cpu), 0);
	expect_cpu(test, last_cpu(), others | BIT(user->kind));
	intel_ds_put(user->kind, cpu);
}

static void test_failure_leaves_nothing(struct kunit *test)
{
	fail_each_allocation(test, 0);
}

static void test_failure_spares_other_kind(struct kunit *test)
{
	const struct ds_user *user = test->param_value;
	enum ds_kind other = user->kind == DS_PEBS ? DS_BTS : DS_PEBS;

	KUNIT_ASSERT_EQ(test, intel_ds_get(other, ANY_CPU), 0);
	fail_each_allocation(test, BIT(other));
	intel_ds_put(other, ANY_CPU);
}

static void test_failure_spares_bound_user(struct kunit *test)
{
	struct ds_fixture *f = test->priv;
	int cpu = cpumask_first(cpu_online_mask);

	if (num_online_cpus() < 2)
		kunit_skip(test, "needs two CPUs");

	KUNIT_ASSERT_EQ(test, intel_ds_get(DS_PEBS, cpu), 0);
	f->fail_in = 2;
	KUNIT_EXPECT_EQ(test, intel_ds_get(DS_PEBS, ANY_CPU), -ENOMEM);
	KUNIT_EXPECT_EQ(test, pages_held(test), pages_per_cpu(DS_PEBS));
	expect_active(test, cpu, BIT(DS_PEBS));
	intel_ds_put(DS_PEBS, cpu);
}

static void test_pending_records_survive(struct kunit *test)
{
	const struct ds_user *user = test->param_value;
	enum ds_kind other = user->kind == DS_PEBS ? DS_BTS : DS_PEBS;
	struct debug_store *ds = &get_cpu_entry_area(last_cpu())->cpu_debug_store;
	u64 *index = other == DS_PEBS ? &ds->pebs_index : &ds->bts_index;
	u64 pending = buffer_address(last_cpu(), other) + 600;

	KUNIT_ASSERT_EQ(test, intel_ds_get(other, ANY_CPU), 0);
	*index = pending;
	KUNIT_ASSERT_EQ(test, intel_ds_get(user->kind, user_cpu(user)), 0);
	put_and_free(user->kind, user_cpu(user));
	KUNIT_EXPECT_EQ(test, *index, pending);
	intel_ds_put(other, ANY_CPU);
}

static void test_idle_buffer_is_reused(struct kunit *test)
{
	struct ds_fixture *f = test->priv;
	unsigned int tries = 0, before;

	/* The worker may run between two rounds, but not between all. */
	do {
		before = f->nr_pages;
		KUNIT_ASSERT_EQ(test, intel_ds_get(DS_PEBS, last_cpu()), 0);
		intel_ds_put(DS_PEBS, last_cpu());
	} while (f->nr_pages != before && ++tries < 100);
	KUNIT_EXPECT_EQ(test, f->nr_pages, before);
}

/* Or the worker would clear the fields that intel_bts records with. */
static void test_bts_does_not_linger_beside_descriptor(struct kunit *test)
{
	const struct ds_user *user = test->param_value;

	KUNIT_ASSERT_EQ(test, intel_ds_get(DS_DESCRIPTOR, ANY_CPU), 0);
	intel_ds_put(DS_DESCRIPTOR, ANY_CPU);
	KUNIT_ASSERT_EQ(test, intel_ds_get(user->kind, user_cpu(user)), 0);
	intel_ds_put(user->kind, user_cpu(user));

	KUNIT_ASSERT_EQ(test, intel_ds_get(DS_DESCRIPTOR, ANY_CPU), 0);
	KUNIT_EXPECT_EQ(test, active_kinds(last_cpu()) & ~BIT(DS_PEBS), BIT(DS_DESCRIPTOR));
	intel_ds_put(DS_DESCRIPTOR, ANY_CPU);
}

static void inherit_pebs(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, intel_ds_get(DS_PEBS, ANY_CPU), 0);
	intel_ds_put(DS_PEBS, ANY_CPU);
}

/* A further user comes and goes while the lock is held, or this deadlocks. */
static void test_further_user_takes_no_lock(struct kunit *test)
{
	struct ds_fixture *f = test->priv;

	KUNIT_ASSERT_EQ(test, intel_ds_get(DS_PEBS, ANY_CPU), 0);
	f->on_alloc = inherit_pebs;
	KUNIT_ASSERT_EQ(test, intel_ds_get(DS_BTS, last_cpu()), 0);
	put_and_free(DS_BTS, last_cpu());
	expect_active(test, ANY_CPU, BIT(DS_PEBS));
	intel_ds_put(DS_PEBS, ANY_CPU);
}

static void test_random_users(struct kunit *test)
{
	int cpus[] = { ANY_CPU, cpumask_first(cpu_online_mask), last_cpu() };
	unsigned int held[ARRAY_SIZE(cpus)] = {};
	struct ds_fixture *f = test->priv;
	unsigned int step, who, kind;
	struct rnd_state rnd;
	bool freed;
	int cpu;

	prandom_seed_state(&rnd, 1);
	for (step = 0; step < 200; step++) {
		who = prandom_u32_state(&rnd) % ARRAY_SIZE(cpus);
		kind = prandom_u32_state(&rnd) % DS_NR_KINDS;
		f->fail_in = prandom_u32_state(&rnd) % 64;

		if (held[who] & BIT(kind)) {
			intel_ds_put(kind, cpus[who]);
			held[who] &= ~BIT(kind);
		} else if (!intel_ds_get(kind, cpus[who])) {
			held[who] |= BIT(kind);
		}
		freed = prandom_u32_state(&rnd) % 2;
		if (freed)
			intel_ds_free_idle();

		for_each_online_cpu(cpu) {
			unsigned int used = held[0] | (cpu == cpus[1] ? held[1] : 0) |
					    (cpu == cpus[2] ? held[2] : 0);

			if (freed)
				expect_cpu(test, cpu, used);
			KUNIT_EXPECT_EQ(test, active_kinds(cpu) & used, used);
		}
	}

	for (who = 0; who < ARRAY_SIZE(cpus); who++) {
		for (kind = 0; kind < DS_NR_KINDS; kind++) {
			if (held[who] & BIT(kind))
				intel_ds_put(kind, cpus[who]);
		}
	}
}

static void test_hotplug(struct kunit *test)
{
	unsigned int own = pages_per_cpu(DS_PEBS) + pages_per_cpu(DS_BTS), others, n;
	struct ds_fixture *f = test->priv;
	int cpu = last_cpu();

	if (num_online_cpus() < 2 || !cpu_is_hotpluggable(cpu) || remove_cpu(cpu))
		kunit_skip(test, "needs a CPU that can go offline");

	KUNIT_EXPECT_EQ(test, intel_ds_get(DS_PEBS, ANY_CPU), 0);
	KUNIT_EXPECT_EQ(test, intel_ds_get(DS_BTS, cpu), 0);
	others = pages_needed(DS_PEBS, ANY_CPU);
	KUNIT_EXPECT_EQ(test, pages_held(test), others);

	for (n = 1; n <= own; n++) {
		f->fail_in = n;
		KUNIT_EXPECT_EQ(test, add_cpu(cpu), -ENOMEM);
		KUNIT_EXPECT_FALSE(test, cpu_online(cpu));
		KUNIT_EXPECT_EQ(test, pages_held(test), others);
		KUNIT_EXPECT_EQ(test, pages_mapped(cpu, DS_PEBS) + pages_mapped(cpu, DS_BTS), 0);
		expect_active(test, ANY_CPU, BIT(DS_PEBS));
	}

	KUNIT_EXPECT_EQ(test, add_cpu(cpu), 0);
	KUNIT_EXPECT_EQ(test, pages_held(test), others + own);
	expect_cpu(test, cpu, BIT(DS_PEBS) | BIT(DS_BTS));

	KUNIT_EXPECT_EQ(test, remove_cpu(cpu), 0);
	intel_ds_free_idle();
	KUNIT_EXPECT_EQ(test, pages_held(test), others);
	expect_active(test, ANY_CPU, BIT(DS_PEBS));

	/* The CPU must not come back with the MSR that it went down with. */
	intel_ds_put(DS_BTS, cpu);
	intel_ds_put(DS_PEBS, ANY_CPU);
	KUNIT_EXPECT_EQ(test, add_cpu(cpu), 0);
	expect_cpu(test, cpu, 0);

	/* It lacks what lingers on the others. */
	KUNIT_EXPECT_EQ(test, intel_ds_get(DS_PEBS, ANY_CPU), 0);
	expect_active(test, ANY_CPU, BIT(DS_PEBS));
	intel_ds_put(DS_PEBS, ANY_CPU);
}

/* A counter with its PEBS bit set would write through a missing descriptor. */
static void test_no_pebs_bit_outlives_kexec(struct kunit *test)
{
	u64 enabled;

	KUNIT_ASSERT_EQ(test, intel_ds_get(DS_PEBS, ANY_CPU), 0);
	scoped_guard(irqsave) {
		wrmsrq(MSR_IA32_PEBS_ENABLE, BIT(0));
		intel_ds_cpu_starting(smp_processor_id());
		rdmsrq(MSR_IA32_PEBS_ENABLE, enabled);
	}
	KUNIT_EXPECT_EQ(test, enabled, 0);
	intel_ds_put(DS_PEBS, ANY_CPU);
}

static void test_bts_claims_no_foreign_nmi(struct kunit *test)
{
	unsigned int kind;
	int handled;

	for (kind = 0; kind < DS_NR_KINDS; kind++) {
		KUNIT_ASSERT_EQ(test, intel_ds_get(kind, ANY_CPU), 0);
		scoped_guard(irqsave)
			handled = intel_bts_interrupt() + intel_pmu_drain_bts_buffer();
		KUNIT_EXPECT_EQ_MSG(test, handled, 0, "kind %u", kind);
		intel_ds_put(kind, ANY_CPU);
	}
}

static long try_precise(unsigned int precise_ip)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_HARDWARE,
		.config		= PERF_COUNT_HW_CPU_CYCLES,
		.sample_period	= 1000000,
		.precise_ip	= precise_ip,
		.disabled	= 1,
	};
	struct perf_event *event;

	event = perf_event_create_kernel_counter(&attr, -1, current, NULL, NULL);
	if (IS_ERR(event))
		return PTR_ERR(event);
	return perf_event_release_kernel(event);
}

/* No precise_ip is beyond a recent PMU, so pretend to have a lesser one. */
static void test_excess_precision_is_refused(struct kunit *test)
{
	unsigned int prec_dist = x86_pmu.pebs_prec_dist;
	struct ds_fixture *f = test->priv;

	if (x86_pmu.pebs_broken)
		kunit_skip(test, "PEBS is disabled by an erratum");

	x86_pmu.pebs_prec_dist = 0;
	KUNIT_EXPECT_EQ(test, try_precise(3), -EOPNOTSUPP);
	x86_pmu.pebs_prec_dist = prec_dist;

	x86_pmu.pebs_broken = 1;
	KUNIT_EXPECT_EQ(test, try_precise(1), -EOPNOTSUPP);
	x86_pmu.pebs_broken = 0;

	KUNIT_EXPECT_EQ(test, f->nr_pages, 0);
	KUNIT_EXPECT_EQ(test, try_precise(1), 0);
}

static struct kunit_case ds_buffer_cases[] = {
	KUNIT_CASE_PARAM(test_takes_only_what_it_needs, user_gen_params),
	KUNIT_CASE(test_descriptor_takes_no_memory),
	KUNIT_CASE_PARAM(test_pages_are_node_local, user_gen_params),
	KUNIT_CASE_PARAM(test_failure_leaves_nothing, user_gen_params),
	KUNIT_CASE_PARAM(test_failure_spares_other_kind, user_gen_params),
	KUNIT_CASE(test_failure_spares_bound_user),
	KUNIT_CASE_PARAM(test_pending_records_survive, user_gen_params),
	KUNIT_CASE(test_idle_buffer_is_reused),
	KUNIT_CASE_PARAM(test_bts_does_not_linger_beside_descriptor, user_gen_params),
	KUNIT_CASE(test_further_user_takes_no_lock),
	KUNIT_CASE_SLOW(test_random_users),
	KUNIT_CASE_SLOW(test_hotplug),
	KUNIT_CASE(test_no_pebs_bit_outlives_kexec),
	KUNIT_CASE(test_bts_claims_no_foreign_nmi),
	KUNIT_CASE(test_excess_precision_is_refused),
	{}
};

static struct kunit_suite ds_buffer_suite = {
	.name		= "perf_ds_buffer",
	.init		= ds_test_init,
	.exit		= ds_test_exit,
	.test_cases	= ds_buffer_cases,
};

kunit_test_suite(ds_buffer_suite);
