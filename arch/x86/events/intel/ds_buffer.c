// SPDX-License-Identifier: GPL-2.0
/*
 * Debug store buffers for the CPUs, and of the kinds, that events ask for.
 *
 * A buffer is in one of three states:
 *
 *   absent	no pages, nothing mapped
 *   idle	mapped in the CPU entry area, but not named by the descriptor
 *   active	mapped, and named by the descriptor in MSR_IA32_DS_AREA
 *
 * It is active for as long as it has users, and lingers so until a worker takes
 * it away. Changing a descriptor takes an IPI to its CPU, and unmapping a TLB
 * flush on every CPU, so events that come and go must cause neither.
 *
 * See Documentation/arch/x86/debug-store.rst.
 */

#include <linux/cleanup.h>
#include <linux/cpumask.h>
#include <linux/cpuset.h>
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include <kunit/static_stub.h>
#include <kunit/visibility.h>

#include <asm/cpu_entry_area.h>
#include <asm/msr.h>
#include <asm/tlbflush.h>

#include "../perf_event.h"

/* As for perf_sched_events, which also interrupts every CPU when it changes. */
#define DS_FREE_DELAY		HZ

#define DS_MAX_PAGES \
	(MAX(BTS_BUFFER_SIZE, PEBS_BUFFER_SIZE + PEBS_FIXUP_SIZE) / PAGE_SIZE)

/* The pages to map, in order, then the PEBS fixup page if there is one. */
struct ds_buffer {
	unsigned int		nr_pages;
	struct page		*pages[DS_MAX_PAGES];
};

/**
 * struct ds_cpu - the debug store resources of one CPU
 * @users:	users of each kind that are bound to this CPU
 * @wanted:	mask of the kinds that the CPU is to have active
 * @started:	the CPU has read @wanted on its way up, and has not gone down
 * @buffer:	its buffers
 */
struct ds_cpu {
	atomic_t		users[DS_NR_KINDS];
	unsigned int		wanted;
	bool			started;
	struct ds_buffer	buffer[DS_NR_BUFFERS];
};

static DEFINE_PER_CPU(struct ds_cpu, ds_cpus);

/* Users of each kind that can run on any CPU. */
static atomic_t ds_unbound_users[DS_NR_KINDS];

/*
 * ds_mutex protects the buffers, ds_cpu::wanted, ds_prepared, ds_everywhere and
 * every change of a user count to or from zero. A count leaves zero only once its
 * CPUs are set up, so further users need no lock.
 *
 * It nests inside perf_event_context::mutex, which nests inside the hotplug
 * lock. That rules out cpus_read_lock() here: ds_prepared, the CPUs between
 * their prepare and dead callbacks, stands in for cpu_online_mask.
 */
static DEFINE_MUTEX(ds_mutex);
static struct cpumask ds_prepared;

/* Kinds that are known to be in ds_cpu::wanted of every prepared CPU. */
static unsigned int ds_everywhere;

/* In the functions that serve users, a @cpu of -1 means any CPU. */
static atomic_t *ds_users(enum ds_kind kind, int cpu)
{
	return cpu < 0 ? &ds_unbound_users[kind] : &per_cpu(ds_cpus, cpu).users[kind];
}

#define for_each_ds_cpu(i, cpu) \
	for_each_cpu_and(i, &ds_prepared, (cpu) < 0 ? cpu_possible_mask : cpumask_of(cpu))

static unsigned int ds_kinds_in_use(int cpu)
{
	unsigned int kind, kinds = 0;

	lockdep_assert_held(&ds_mutex);

	for (kind = 0; kind < DS_NR_KINDS; kind++) {
		if (atomic_read(ds_users(kind, cpu)) || atomic_read(ds_users(kind, -1)))
			kinds |= BIT(kind);
	}
	return kinds;
}

static void *ds_address(int cpu, enum ds_kind kind)
{
	struct debug_store_buffers *buffers = &get_cpu_entry_area(cpu)->cpu_debug_buffers;

	return kind == DS_PEBS ? buffers->pebs_buffer : buffers->bts_buffer;
}

static size_t ds_size(enum ds_kind kind)
{
	return kind == DS_PEBS ? x86_pmu.pebs_buffer_size : BTS_BUFFER_SIZE;
}

/* Early record formats lack the eventing IP: see intel_pmu_pebs_fixup_ip(). */
static bool ds_needs_fixup_page(enum ds_kind kind)
{
	static_assert(PEBS_FIXUP_SIZE == PAGE_SIZE);

	return kind == DS_PEBS && x86_pmu.intel_cap.pebs_format < 2;
}

VISIBLE_IF_KUNIT struct page *intel_ds_alloc_page(int cpu)
{
	/* The caller reports a failure; a profile is not worth an OOM kill. */
	gfp_t gfp = GFP_KERNEL | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	int node = cpu_to_node(cpu);
	struct page *page = NULL;

	KUNIT_STATIC_STUB_REDIRECT(intel_ds_alloc_page, cpu);

	/*
	 * The buffer serves all users of the CPU. The cpuset of the one that comes
	 * first gives way only to an allocation that has no other choice.
	 */
	if (!node_isset(node, cpuset_current_mems_allowed))
		page = alloc_pages_node(node, gfp | __GFP_THISNODE, 0);

	return page ?: alloc_pages_node(node, gfp, 0);
}

VISIBLE_IF_KUNIT void intel_ds_flush_tlb(unsigned long start, unsigned long end)
{
	KUNIT_STATIC_STUB_REDIRECT(intel_ds_flush_tlb, start, end);

	flush_tlb_kernel_range(start, end);
}

static void ds_free_pages(struct ds_buffer *buffer)
{
	while (buffer->nr_pages)
		__free_page(buffer->pages[--buffer->nr_pages]);
}

/*
 * The hardware reaches a buffer by linear address, so any pages will do.
 * Mapping them needs no flush: a TLB never holds a not-present entry, and the
 * previous mapping was flushed before ds_mutex was dropped.
 */
static void ds_map(int cpu, enum ds_kind kind, struct ds_buffer *buffer)
{
	void *address = ds_address(cpu, kind);
	unsigned int i;

	guard(preempt)();
	for (i = 0; i < ds_size(kind) / PAGE_SIZE; i++, address += PAGE_SIZE)
		cea_set_pte(address, page_to_phys(buffer->pages[i]), PAGE_KERNEL);
}

static void ds_unmap(int cpu, enum ds_kind kind)
{
	void *address = ds_address(cpu, kind);
	size_t offset;

	guard(preempt)();
	for (offset = 0; offset < ds_size(kind); offset += PAGE_SIZE)
		cea_set_pte(address + offset, 0, PAGE_NONE);
}

/* Take an absent buffer to the idle state. */
static int ds_alloc_buffer(int cpu, enum ds_kind kind)
{
	struct ds_buffer *buffer = &per_cpu(ds_cpus, cpu).buffer[kind];
	unsigned int nr_pages = ds_size(kind) / PAGE_SIZE + ds_needs_fixup_page(kind);

	if (buffer->nr_pages)
		return 0;

	while (buffer->nr_pages < nr_pages) {
		struct page *page = intel_ds_alloc_page(cpu);

		if (!page) {
			ds_free_pages(buffer);
			return -ENOMEM;
		}
		buffer->pages[buffer->nr_pages++] = page;
	}
	ds_map(cpu, kind, buffer);
	return 0;
}

static bool ds_is_idle(int cpu, enum ds_kind kind)
{
	struct ds_cpu *dsc = per_cpu_ptr(&ds_cpus, cpu);

	return dsc->buffer[kind].nr_pages && !(dsc->wanted & BIT(kind));
}

static void ds_free_idle_locked(void)
{
	unsigned long start = ULONG_MAX, end = 0;
	unsigned int cpu, kind;

	lockdep_assert_held(&ds_mutex);

	for_each_possible_cpu(cpu) {
		for (kind = 0; kind < DS_NR_BUFFERS; kind++) {
			unsigned long address = (unsigned long)ds_address(cpu, kind);

			if (!ds_is_idle(cpu, kind))
				continue;
			ds_unmap(cpu, kind);
			start = min(start, address);
			end = max(end, address + ds_size(kind));
		}
	}
	if (!end)
		return;

	intel_ds_flush_tlb(start, end);

	for_each_possible_cpu(cpu) {
		for (kind = 0; kind < DS_NR_BUFFERS; kind++) {
			if (ds_is_idle(cpu, kind))
				ds_free_pages(&per_cpu(ds_cpus, cpu).buffer[kind]);
		}
	}
}

/* A failure means that memory is short, so it frees all that is idle at once. */
static int ds_alloc_buffers(int cpu, unsigned int kinds)
{
	unsigned int kind;

	lockdep_assert_held(&ds_mutex);

	for (kind = 0; kind < DS_NR_BUFFERS; kind++) {
		if ((kinds & BIT(kind)) && ds_alloc_buffer(cpu, kind)) {
			ds_free_idle_locked();
			return -ENOMEM;
		}
	}
	return 0;
}

static void ds_describe_pebs(int cpu, struct debug_store *ds, bool active)
{
	struct ds_buffer *buffer = &per_cpu(ds_cpus, cpu).buffer[DS_PEBS];
	unsigned long base = 0, size = 0;
	void *fixup = NULL;

	if (active) {
		base = (unsigned long)ds_address(cpu, DS_PEBS);
		size = rounddown(ds_size(DS_PEBS), x86_pmu.pebs_record_size);
		if (ds_needs_fixup_page(DS_PEBS))
			fixup = page_address(buffer->pages[buffer->nr_pages - 1]);
	}
	ds->pebs_buffer_base = base;
	ds->pebs_index = base;
	ds->pebs_absolute_maximum = base + size;
	/* Depends on the events: see pebs_update_threshold(). */
	ds->pebs_interrupt_threshold = 0;
	per_cpu(cpu_hw_events, cpu).pebs_fixup_buffer = fixup;
}

static void ds_describe_bts(int cpu, struct debug_store *ds, bool active)
{
	unsigned long base = active ? (unsigned long)ds_address(cpu, DS_BTS) : 0;
	unsigned long records = active ? BTS_BUFFER_SIZE / BTS_RECORD_SIZE : 0;

	ds->bts_buffer_base = base;
	ds->bts_index = base;
	ds->bts_absolute_maximum = base + records * BTS_RECORD_SIZE;
	/* Leave room for the branches that retire before the PMI arrives. */
	ds->bts_interrupt_threshold = base + (records - records / 16) * BTS_RECORD_SIZE;
}

/*
 * Make @kinds the active ones on @cpu, which is this CPU or a dead one.
 *
 * The hardware may be recording with a kind that stays, so its fields are left
 * alone. A PMI can arrive at any point, and trusts the fields of each kind in
 * cpu_hw_events::ds_active.
 */
static void ds_activate(int cpu, unsigned int kinds)
{
	struct debug_store *ds = &get_cpu_entry_area(cpu)->cpu_debug_store;
	struct cpu_hw_events *cpuc = per_cpu_ptr(&cpu_hw_events, cpu);
	unsigned int changed = cpuc->ds_active ^ kinds;

	WRITE_ONCE(cpuc->ds_active, cpuc->ds_active & kinds);
	barrier();

	if (changed & BIT(DS_PEBS))
		ds_describe_pebs(cpu, ds, kinds & BIT(DS_PEBS));
	if (changed & BIT(DS_BTS))
		ds_describe_bts(cpu, ds, kinds & BIT(DS_BTS));
	WRITE_ONCE(cpuc->ds, kinds ? ds : NULL);

	barrier();
	WRITE_ONCE(cpuc->ds_active, kinds);
}

/*
 * Runs with interrupts off, and so never between KVM's reading of
 * cpu_hw_events::ds and the VM exit that loads that value into the MSR.
 */
static void ds_update_this_cpu(void *unused)
{
	struct cpu_hw_events *cpuc = this_cpu_ptr(&cpu_hw_events);
	unsigned int kinds = READ_ONCE(this_cpu_ptr(&ds_cpus)->wanted);
	struct debug_store *old = cpuc->ds;

	ds_activate(smp_processor_id(), kinds);
	if (cpuc->ds != old)
		wrmsrq(MSR_IA32_DS_AREA, (unsigned long)cpuc->ds);
}

/*
 * Bring the CPUs that a user bound to @cpu can run on in line with the user
 * counts, plus the kinds in @extra. When this returns, each of them has either
 * done so, or will before it next runs a task.
 *
 * Without @extra, that ends all lingering. With it, what lingers stays, except
 * that DS_BTS and DS_DESCRIPTOR displace each other: the user of the latter has
 * the BTS fields to itself, so the worker must find nothing there to clear.
 */
static void ds_update_cpus(int cpu, unsigned int extra)
{
	unsigned int stay = extra == BIT(DS_PEBS) ? ~0U : extra ? BIT(DS_PEBS) : 0;
	static struct cpumask changed;
	unsigned int i;

	lockdep_assert_held(&ds_mutex);

	if (cpu < 0)
		ds_everywhere = ~0U;

	cpumask_clear(&changed);
	for_each_ds_cpu(i, cpu) {
		unsigned int kinds = ds_kinds_in_use(i) | extra;

		kinds |= per_cpu(ds_cpus, i).wanted & stay;
		ds_everywhere &= kinds;
		if (per_cpu(ds_cpus, i).wanted == kinds)
			continue;
		WRITE_ONCE(per_cpu(ds_cpus, i).wanted, kinds);
		__cpumask_set_cpu(i, &changed);
	}

	/* (A) Store ->wanted, load ->started. Pairs with (B). */
	smp_mb();

	/*
	 * A CPU that has started but is not yet online may have missed the
	 * store, and would miss the IPI too. It is a few steps from online,
	 * with interrupts off, and none of them waits for this task.
	 */
	for_each_cpu(i, &changed) {
		while (!cpu_online(i) && READ_ONCE(per_cpu(ds_cpus, i).started))
			cpu_relax();
	}
	on_each_cpu_mask(&changed, ds_update_this_cpu, NULL, true);
}

VISIBLE_IF_KUNIT void intel_ds_free_idle(void)
{
	guard(mutex)(&ds_mutex);
	ds_update_cpus(-1, 0);
	ds_free_idle_locked();
}

static void ds_free_work_fn(struct work_struct *work)
{
	intel_ds_free_idle();
}

static DECLARE_DELAYED_WORK(ds_free_work, ds_free_work_fn);

static void ds_free_idle_later(void)
{
	/*
	 * Freezable, so that CPUs find their buffers again on resume. Each call
	 * starts the delay anew, so that steady use never meets the worker.
	 */
	mod_delayed_work(system_freezable_power_efficient_wq, &ds_free_work, DS_FREE_DELAY);
}

static int ds_get_first(enum ds_kind kind, int cpu)
{
	unsigned int i;

	/* Without a PMU driver that follows hotplug, no CPU can be set up. */
	if (cpumask_empty(&ds_prepared))
		return -ENODEV;

	if (ds_everywhere & BIT(kind))
		return 0;

	for_each_ds_cpu(i, cpu) {
		if (ds_alloc_buffers(i, BIT(kind)))
			return -ENOMEM;
	}
	ds_update_cpus(cpu, BIT(kind));
	return 0;
}

/**
 * intel_ds_get - make a kind of debug store resource available
 * @kind:	what the caller needs; the CPU must support it
 * @cpu:	where the caller needs it, or -1 for everywhere
 *
 * Until the matching intel_ds_put(), the resource is active on those CPUs
 * whenever they are online. May sleep, but takes no lock if there already is
 * a user with the same arguments, as there is for an inherited event.
 *
 * Return: 0, or a negative error code, in which case other users and later
 * calls are unaffected.
 */
int intel_ds_get(enum ds_kind kind, int cpu)
{
	atomic_t *users = ds_users(kind, cpu);
	int err;

	if (atomic_inc_not_zero(users))
		return 0;

	guard(mutex)(&ds_mutex);
	if (!atomic_read(users)) {
		err = ds_get_first(kind, cpu);
		if (err)
			return err;
	}
	/* Fully ordered: who sees the count also sees the CPUs set up. */
	atomic_fetch_inc(users);
	return 0;
}

/**
 * intel_ds_put - undo intel_ds_get()
 * @kind:	as passed to intel_ds_get()
 * @cpu:	as passed to intel_ds_get()
 *
 * The caller must have stopped recording. May sleep.
 */
void intel_ds_put(enum ds_kind kind, int cpu)
{
	if (!atomic_dec_and_mutex_lock(ds_users(kind, cpu), &ds_mutex))
		return;

	ds_free_idle_later();
	mutex_unlock(&ds_mutex);
}

/*
 * Take what a valid event of the core PMU needs. It cannot come to need more:
 * precise_ip is fixed, and intel_pmu_check_period() refuses a change to BTS.
 * Drivers for PMUs that are not architectural (version 0) never use BTS.
 */
int intel_ds_event_init(struct perf_event *event)
{
	enum ds_kind kind;
	int err;

	if (x86_pmu.ds_pebs && event->attr.precise_ip)
		kind = DS_PEBS;
	else if (x86_pmu.bts && x86_pmu.version && intel_pmu_has_bts(event))
		kind = DS_BTS;
	else
		return 0;

	err = intel_ds_get(kind, event->cpu);
	if (err)
		return err;

	event->hw.flags |= kind == DS_PEBS ? PERF_X86_EVENT_DS_PEBS : PERF_X86_EVENT_DS_BTS;
	return 0;
}

void intel_ds_event_destroy(struct perf_event *event)
{
	if (event->hw.flags & PERF_X86_EVENT_DS_PEBS)
		intel_ds_put(DS_PEBS, event->cpu);
	if (event->hw.flags & PERF_X86_EVENT_DS_BTS)
		intel_ds_put(DS_BTS, event->cpu);
	event->hw.flags &= ~(PERF_X86_EVENT_DS_PEBS | PERF_X86_EVENT_DS_BTS);
}

/* A CPU that cannot have the buffers that open events need stays offline. */
int intel_ds_cpu_prepare(int cpu)
{
	unsigned int kinds;

	guard(mutex)(&ds_mutex);
	kinds = ds_kinds_in_use(cpu);
	if (ds_alloc_buffers(cpu, kinds))
		return -ENOMEM;

	WRITE_ONCE(per_cpu(ds_cpus, cpu).wanted, kinds);
	__cpumask_set_cpu(cpu, &ds_prepared);
	ds_everywhere &= kinds;
	return 0;
}

void intel_ds_cpu_starting(int cpu)
{
	struct ds_cpu *dsc = per_cpu_ptr(&ds_cpus, cpu);

	/*
	 * The boot CPU of a kexec'd kernel gets no INIT, so PEBS can still be
	 * enabled on counters that are about to run without a buffer.
	 */
	if (x86_pmu.ds_pebs)
		wrmsrq(MSR_IA32_PEBS_ENABLE, 0);

	WRITE_ONCE(dsc->started, true);
	/* (B) Store ->started, load ->wanted. Pairs with (A). */
	smp_mb();
	ds_activate(cpu, READ_ONCE(dsc->wanted));
	perf_restore_debug_store();
}

/* The stopper task may have an event running, so nothing is taken away yet. */
void intel_ds_cpu_dying(int cpu)
{
	WRITE_ONCE(per_cpu(ds_cpus, cpu).started, false);
}

void intel_ds_cpu_dead(int cpu)
{
	struct ds_cpu *dsc = per_cpu_ptr(&ds_cpus, cpu);

	guard(mutex)(&ds_mutex);
	__cpumask_clear_cpu(cpu, &ds_prepared);
	ds_activate(cpu, 0);
	if (dsc->wanted)
		ds_free_idle_later();
	WRITE_ONCE(dsc->wanted, 0);
}
