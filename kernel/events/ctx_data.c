// SPDX-License-Identifier: GPL-2.0
/*
 * The life cycle of a task's PMU specific data, in which a driver keeps state
 * such as the LBR call stack while the task is switched out.
 *
 * That state describes user code, so a task has nothing to keep before it next
 * runs some. It therefore allocates for itself, on its way to user space, and
 * nobody ever walks the tasks of the system.
 */

#include <kunit/static_stub.h>
#include <kunit/visibility.h>
#include <linux/cleanup.h>
#include <linux/init.h>
#include <linux/list.h>
#include <linux/perf_ctx_data.h>
#include <linux/perf_event.h>
#include <linux/resume_user_mode.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "call_stack.h"
#include "internal.h"
#include "process.h"

/*
 * Covers the variables below, perf_ctx_data::{pins,entry} and each store to
 * task_struct::perf_ctx_data. Exit takes it, so it is only ever held for the
 * sake of one task. It nests inside ctx->mutex and outside ctx->lock, and is
 * never taken by the scheduler or in an interrupt.
 */
static DEFINE_SPINLOCK(ctx_data_lock);

static LIST_HEAD(objects);
static unsigned int nr_objects;		/* includes those the reaper has in hand */
static unsigned int nr_events;		/* attached events */
static unsigned int nr_cpu_events;	/* those of them that watch a CPU */

/* A task has one pointer, so one driver's cache is in use at a time. */
static struct kmem_cache *driver_cache;

static struct kmem_cache *ctx_data_cache __ro_after_init;

VISIBLE_IF_KUNIT void *perf_ctx_data_zalloc(struct kmem_cache *cache)
{
	KUNIT_STATIC_STUB_REDIRECT(perf_ctx_data_zalloc, cache);

	return kmem_cache_zalloc(cache, GFP_KERNEL);
}

static struct perf_ctx_data *ctx_data_alloc(struct kmem_cache *cache)
{
	struct perf_ctx_data *cd = perf_ctx_data_zalloc(ctx_data_cache);

	if (!cd)
		return NULL;

	cd->ctx_cache = cache;
	cd->data = perf_ctx_data_zalloc(cache);
	if (!cd->data) {
		kmem_cache_free(ctx_data_cache, cd);
		return NULL;
	}

	return cd;
}

static void ctx_data_free(struct perf_ctx_data *cd)
{
	if (!cd)
		return;

	kmem_cache_free(cd->ctx_cache, cd->data);
	kmem_cache_free(ctx_data_cache, cd);
}

DEFINE_FREE(ctx_data_free, struct perf_ctx_data *, ctx_data_free(_T))

static void ctx_data_free_rcu(struct rcu_head *head)
{
	ctx_data_free(container_of(head, struct perf_ctx_data, rcu_head));
}

static struct perf_ctx_data *ctx_data_of(struct task_struct *task)
{
	return rcu_dereference_protected(task->perf_ctx_data,
					 lockdep_is_held(&ctx_data_lock));
}

static void ctx_data_install(struct task_struct *task, struct perf_ctx_data *cd)
{
	lockdep_assert_held(&ctx_data_lock);

	cd->task = task;
	list_add(&cd->entry, &objects);
	nr_objects++;
	rcu_assign_pointer(task->perf_ctx_data, cd);
}

static void ctx_data_release(struct perf_ctx_data *cd)
{
	lockdep_assert_held(&ctx_data_lock);

	RCU_INIT_POINTER(cd->task->perf_ctx_data, NULL);
	list_del(&cd->entry);
	nr_objects--;
	call_rcu(&cd->rcu_head, ctx_data_free_rcu);
}

static bool perf_process_has_data_event(struct task_struct *task)
{
	struct perf_watch_set *set;

	guard(rcu)();
	set = perf_task_watches(task);

	for_each_watch(member, set) {
		if (member->watch->nr_data_events)
			return true;
	}
	return false;
}

/*
 * Inherited events hold nothing: cloned contexts change hands at a context
 * switch, so hw.target does not tell which task such an event is watching.
 * Only the context that the task has now does.
 */
static bool task_is_watched(struct task_struct *task)
{
	lockdep_assert_held(&ctx_data_lock);

	return nr_cpu_events || perf_process_has_data_event(task) ||
	       perf_task_has_data_event(task);
}

/* A pin covers the time between attach and the event's entry into its context. */
static bool ctx_data_needed(struct perf_ctx_data *cd)
{
	return cd->pins || task_is_watched(cd->task);
}

/* Returns false once @todo is empty. Exiting tasks also take objects off it. */
static bool ctx_data_reap_one(struct list_head *todo)
{
	struct perf_ctx_data *cd;

	guard(spinlock)(&ctx_data_lock);

	cd = list_first_entry_or_null(todo, struct perf_ctx_data, entry);
	if (!cd)
		return false;

	if (ctx_data_needed(cd))
		list_move(&cd->entry, &objects);
	else
		ctx_data_release(cd);

	return true;
}

static void ctx_data_reap(struct work_struct *work)
{
	LIST_HEAD(todo);

	scoped_guard(spinlock, &ctx_data_lock)
		list_splice_init(&objects, &todo);

	while (ctx_data_reap_one(&todo))
		cond_resched();
}

static DECLARE_WORK(reap_work, ctx_data_reap);

/**
 * perf_ctx_data_attach - let the tasks that a new event watches have data
 * @event: an event that is not inherited and is about to be installed
 *
 * The target of a per-task event gets its data here, so that the opener learns
 * of a failure. The caller holds the mutex of the target's context and has seen
 * that it is alive; perf_ctx_data_exit() is thus still to come. The threads of
 * a process event allocate for themselves, like those of a CPU-wide one.
 *
 * Return: 0, -ENOMEM, or -EBUSY if another driver's data is in use.
 */
int perf_ctx_data_attach(struct perf_event *event)
{
	struct perf_ctx_data *cd __free(ctx_data_free) = NULL;
	struct kmem_cache *cache = event->pmu->task_ctx_cache;
	struct task_struct *task = event->hw.target;

	if (!(event->attach_state & PERF_ATTACH_TASK_DATA))
		return 0;

	if (borrows_call_stack(event))
		cache = perf_call_stack_cache();
	if (!cache)
		return -ENOMEM;

	if (task && !event->watch) {
		cd = ctx_data_alloc(cache);
		if (!cd)
			return -ENOMEM;
	}

	guard(spinlock)(&ctx_data_lock);

	if (cache != driver_cache && (nr_events || nr_objects))
		return -EBUSY;

	driver_cache = cache;
	nr_events++;

	if (event->watch) {
		event->watch->nr_data_events++;
	} else if (task) {
		if (!ctx_data_of(task))
			ctx_data_install(task, no_free_ptr(cd));
		ctx_data_of(task)->pins++;
	} else {
		nr_cpu_events++;
	}

	event->attach_state |= PERF_ATTACH_DATA_HELD;
	return 0;
}

/**
 * perf_ctx_data_detach - undo perf_ctx_data_attach()
 * @event: an event that has left its context, as have all its children
 */
void perf_ctx_data_detach(struct perf_event *event)
{
	struct task_struct *task = event->hw.target;

	event->attach_state &= ~PERF_ATTACH_DATA_HELD;

	guard(spinlock)(&ctx_data_lock);

	nr_events--;

	if (event->watch) {
		event->watch->nr_data_events--;
	} else if (task) {
		/* Only exit takes pinned data away, and none comes after it. */
		struct perf_ctx_data *cd = ctx_data_of(task);

		if (cd) {
			cd->pins--;
			if (!ctx_data_needed(cd))
				ctx_data_release(cd);
		}
		if (!event->attr.inherit)
			return;
	} else {
		nr_cpu_events--;
	}

	if (nr_objects && !nr_cpu_events)
		queue_work(system_dfl_wq, &reap_work);
}

/**
 * perf_ctx_data_request - have current get data before it runs user code
 *
 * For a driver that starts to record the state of current. Takes no lock and
 * allocates nothing, so it can be called from the scheduler.
 */
void perf_ctx_data_request(void)
{
	if (rcu_access_pointer(current->perf_ctx_data) ||
	    (current->flags & (PF_KTHREAD | PF_USER_WORKER | PF_EXITING)))
		return;

	WRITE_ONCE(current->perf_ctx_data_wanted, true);
	set_notify_resume(current);
}

/* The cache from which @task is to get data, or NULL if it needs none. */
static struct kmem_cache *task_needs_from(struct task_struct *task)
{
	if (ctx_data_of(task) || (task->flags & PF_EXITING) || !task_is_watched(task))
		return NULL;

	return driver_cache;
}

void __perf_ctx_data_resume(void)
{
	struct kmem_cache *cache;

	WRITE_ONCE(current->perf_ctx_data_wanted, false);

	scoped_guard(spinlock, &ctx_data_lock)
		cache = task_needs_from(current);
	if (!cache)
		return;

	struct perf_ctx_data *cd __free(ctx_data_free) = ctx_data_alloc(cache);
	if (!cd) {
		/*
		 * If the allocator slept, the driver has asked again. Drop that
		 * request, or the task would not reach user space while memory
		 * is short. The next context switch makes a new one.
		 */
		WRITE_ONCE(current->perf_ctx_data_wanted, false);
		return;
	}

	/* The last event may have gone meanwhile, and its reaper with it. */
	guard(spinlock)(&ctx_data_lock);
	if (task_needs_from(current) == cache)
		ctx_data_install(current, no_free_ptr(cd));
}

/**
 * perf_ctx_data_fork - give a watched child data before it first runs
 * @child: the new task of current
 * @fill: stores the state that it starts with
 *
 * Without memory the child starts like any other task, with no state.
 */
void perf_ctx_data_fork(struct task_struct *child, void (*fill)(void *data))
{
	struct kmem_cache *cache;

	scoped_guard(spinlock, &ctx_data_lock)
		cache = task_needs_from(child);
	if (!cache)
		return;

	struct perf_ctx_data *cd __free(ctx_data_free) = ctx_data_alloc(cache);
	if (!cd)
		return;

	fill(cd->data);

	guard(spinlock)(&ctx_data_lock);
	if (task_needs_from(child) == cache)
		ctx_data_install(child, no_free_ptr(cd));
}

/* The saved state describes the old image. Interrupts are off. */
void perf_ctx_data_exec(void)
{
	struct perf_ctx_data *cd;

	guard(rcu)();

	cd = rcu_dereference(current->perf_ctx_data);
	if (cd)
		memset(cd->data, 0, kmem_cache_size(cd->ctx_cache));
}

/* Current is exiting and its context is dead, so nobody can give it data. */
void perf_ctx_data_exit(void)
{
	struct perf_ctx_data *cd;

	if (!rcu_access_pointer(current->perf_ctx_data))
		return;

	guard(spinlock)(&ctx_data_lock);

	cd = ctx_data_of(current);
	if (cd)
		ctx_data_release(cd);
}

#if IS_ENABLED(CONFIG_KUNIT)
/* Wait for the reaper, and return the number of tasks that still have data. */
unsigned int perf_ctx_data_settle(void)
{
	flush_work(&reap_work);

	guard(spinlock)(&ctx_data_lock);
	return nr_objects;
}
#endif

static int __init perf_ctx_data_init(void)
{
	ctx_data_cache = KMEM_CACHE(perf_ctx_data, SLAB_PANIC);
	return 0;
}
core_initcall(perf_ctx_data_init);
