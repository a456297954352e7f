// SPDX-License-Identifier: GPL-2.0
/*
 * Events on a whole process: which processes a watch follows, through open, fork,
 * exec and exit. Its contexts are scheduled in core.c.
 *
 * See Documentation/core-api/perf-process.rst.
 */

#include <linux/cleanup.h>
#include <linux/cred.h>
#include <linux/overflow.h>
#include <linux/perf_event.h>
#include <linux/pid.h>
#include <linux/ptrace.h>
#include <linux/sched/user.h>
#include <linux/slab.h>
#include <linux/trace_events.h>

#include "call_stack.h"
#include "internal.h"
#include "process.h"

/* An event takes memory for each CPU, and a watch lengthens context switches. */
#define MAX_EVENTS_PER_USER	256
#define MAX_WATCHES_PER_PROCESS	512

static atomic64_t last_set_id;

static void watch_put(struct perf_watch *watch)
{
	if (!refcount_dec_and_test(&watch->refcount))
		return;

	if (watch->roots)
		perf_process_ctx_put(watch->roots);
	put_cred(watch->opener);
	put_pid(watch->process);
	kfree_rcu(watch, rcu_head);
}

/* The last root is gone, and so are its clones. */
static void watch_close(struct perf_watch *watch)
{
	struct perf_watch_cpus *cpus = rcu_replace_pointer(watch->cpus, NULL, true);
	unsigned int cpu;

	if (cpus) {
		for_each_possible_cpu(cpu) {
			if (cpus->cpu[cpu])
				perf_process_ctx_put(cpus->cpu[cpu]);
		}
		kvfree_rcu(cpus, rcu_head);
	}

	atomic_dec(&perf_nr_watches);
	watch_put(watch);
}

static bool follows_forks(struct perf_event_attr *attr)
{
	return attr->inherit && !attr->inherit_thread;
}

static struct perf_watch *watch_alloc(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	struct perf_watch *watch = kzalloc_obj(*watch, GFP_KERNEL_ACCOUNT);
	struct perf_watch_cpus *cpus;
	unsigned int cpu;

	if (!watch)
		return NULL;

	atomic_inc(&perf_nr_watches);
	refcount_set(&watch->refcount, 1);
	refcount_set(&watch->nr_events, 1);
	watch->opener = get_current_cred();
	watch->process = get_task_pid(event->hw.target, PIDTYPE_TGID);
	watch->forks = follows_forks(attr);
	watch->remove_on_exec = attr->remove_on_exec;
	watch->roots = perf_process_ctx_alloc(-1);

	cpus = kvzalloc(struct_size(cpus, cpu, nr_cpu_ids), GFP_KERNEL_ACCOUNT);
	RCU_INIT_POINTER(watch->cpus, cpus);
	if (!watch->roots || !cpus)
		goto fail;

	for_each_possible_cpu(cpu) {
		cpus->cpu[cpu] = perf_process_ctx_alloc(cpu);
		if (!cpus->cpu[cpu])
			goto fail;
	}
	return watch;

fail:
	watch_close(watch);
	return NULL;
}

static bool watch_is_open(struct perf_watch *watch)
{
	return rcu_access_pointer(watch->cpus);
}

static void watch_hang_up(struct perf_watch *watch)
{
	struct perf_watch_cpus *cpus;
	struct perf_event *event;
	unsigned int cpu;

	guard(rcu)();
	cpus = rcu_dereference(watch->cpus);
	if (!cpus)
		return;

	/* A thread may be in the rest of its exit, with the counters running on. */
	for_each_online_cpu(cpu) {
		if (READ_ONCE(cpus->cpu[cpu]->ctx.is_active))
			smp_call_function_single(cpu, perf_process_resched, NULL, true);
	}

	WRITE_ONCE(watch->hung_up, true);
	list_for_each_entry_rcu(event, &watch->roots->ctx.event_list, event_entry)
		wake_up_all(&event->waitq);
}

static struct perf_watch_set *set_alloc(unsigned int room, gfp_t gfp)
{
	struct perf_watch_set *set;

	set = kvzalloc(struct_size(set, members, room), GFP_KERNEL_ACCOUNT | gfp);
	if (set) {
		set->id = atomic64_inc_return(&last_set_id);
		refcount_set(&set->refcount, 1);
	}
	return set;
}

static void set_add(struct perf_watch_set *set, struct perf_watch *watch, unsigned int gates)
{
	if (!watch_is_open(watch))
		return;

	refcount_inc(&watch->refcount);
	atomic_inc(&watch->nr_sets);
	set->members[set->nr++] = (struct perf_member){ .watch = watch, .gates = gates };
}

static void set_put(struct perf_watch_set *set)
{
	if (!set || !refcount_dec_and_test(&set->refcount))
		return;

	for_each_watch(member, set) {
		if (atomic_dec_and_test(&member->watch->nr_sets))
			watch_hang_up(member->watch);
		watch_put(member->watch);
	}
	kvfree_rcu(set, rcu_head);
}

DEFINE_FREE(set_put, struct perf_watch_set *, set_put(_T))

static unsigned int set_size(struct perf_watch_set *set)
{
	return set ? set->nr : 0;
}

static struct perf_watch_set *set_of(struct signal_struct *sig)
{
	return rcu_dereference_protected(sig->perf_watches, lockdep_is_held(&sig->perf_mutex));
}

/* Takes over the reference to @set, and returns the one to the old set. */
static struct perf_watch_set *set_replace(struct signal_struct *sig, struct perf_watch_set *set)
{
	if (set && !set->nr) {
		set_put(set);
		set = NULL;
	}
	return rcu_replace_pointer(sig->perf_watches, set, lockdep_is_held(&sig->perf_mutex));
}

/* The place of @task in @watch, or NULL. The caller is under RCU. */
struct perf_member *perf_watch_member(struct perf_watch *watch, struct task_struct *task)
{
	struct perf_watch_set *set = rcu_dereference(task->signal->perf_watches);

	for_each_watch(member, set) {
		if (member->watch == watch)
			return member;
	}
	return NULL;
}

/* The process of @pidfd, which must have a pid in the namespace of current. */
struct task_struct *perf_process_from_pidfd(int pidfd)
{
	struct task_struct *task;
	unsigned int flags;

	task = pidfd_get_task(pidfd, &flags);
	if (!IS_ERR(task) && !task_tgid_vnr(task)) {
		put_task_struct(task);
		return ERR_PTR(-ESRCH);
	}
	return task;
}

/* May current watch each thread of @task's process? Needs exec_update_lock. */
int perf_process_check_permission(struct task_struct *task)
{
	struct task_struct *thread;
	int err = -ESRCH;

	if (perfmon_capable())
		return 0;

	/* A thread cannot hand its credentials on to a new one, and exit, unseen. */
	guard(read_lock)(&tasklist_lock);

	for_each_thread(task, thread) {
		if (thread->exit_state)
			continue;
		if (!ptrace_may_access(thread, PTRACE_MODE_READ_REALCREDS))
			return -EACCES;
		err = 0;

		/* Matches the release of task->real_cred in commit_creds(). */
		smp_rmb();
		if (!READ_ONCE(task->signal->creds_differ))
			break;
	}
	return err;
}

/* Does @event need something that belongs to one thread or to one address space? */
static bool needs_own_task(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (attr->sigtrap || attr->inherit_stat || (attr->sample_type & PERF_SAMPLE_READ))
		return true;

	if (attr->type == PERF_TYPE_BREAKPOINT ||
	    (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT))
		return true;

#ifdef CONFIG_EVENT_TRACING
	/* Each clone of these would register a probe, or a function tracer, of its own. */
	if (event->tp_event)
		return attr->type != PERF_TYPE_TRACEPOINT ||
		       event->tp_event->flags & (TRACE_EVENT_FL_UPROBE |
						 TRACE_EVENT_FL_IGNORE_ENABLE);
#endif
	return false;
}

static int check_event(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader;

	/* Intel's BTS takes these, and names the thread only when its buffer is full. */
	if (!is_software_event(event) && !event->attr.freq && event->attr.sample_period == 1)
		return -EXDEV;

	/* The PMU of a module can go away while a context switch holds it disabled. */
	if (needs_own_task(event) || event->attr.exclusive ||
	    is_exclusive_pmu(event->pmu) || event->pmu->module)
		return -EXDEV;

	if (leader == event)
		return 0;

	if (!leader->watch)
		return -EINVAL;

	/* The clones of the group would have to move to another PMU. */
	if (!is_software_event(event) && in_software_context(leader))
		return -EXDEV;

	return 0;
}

static int watch_join(struct perf_watch *watch, struct perf_event *event)
{
	if (watch->forks != follows_forks(&event->attr) ||
	    watch->remove_on_exec != event->attr.remove_on_exec)
		return -EINVAL;

	/* The event will see children too, for which nobody has been checked but the opener. */
	if (watch->opener != current_cred() && !perfmon_capable())
		return -EACCES;

	guard(rcu)();
	if (task_tgid(event->hw.target) != watch->process)
		return -EINVAL;
	if (!perf_watch_member(watch, event->hw.target))
		return -ESRCH;

	refcount_inc(&watch->nr_events);
	return 0;
}

/**
 * perf_process_get - make a new event the root of a process event
 * @event: is not installed yet; its hw.target is a thread of the process
 * @peer: NULL, or an open event. If that has a watch, @event joins it
 *
 * perf_process_put() undoes as much as has been done, also after an error.
 */
int perf_process_get(struct perf_event *event, struct perf_event *peer)
{
	struct perf_watch *watch = peer ? peer->watch : NULL;
	int err = check_event(event);

	if (err)
		return err;

	event->watch_user = get_current_user();
	if (atomic_inc_return(&event->watch_user->perf_process_events) > MAX_EVENTS_PER_USER &&
	    !perfmon_capable())
		return -ENOSPC;

	if (watch) {
		err = watch_join(watch, event);
		if (err)
			return err;
	} else {
		watch = watch_alloc(event);
		if (!watch)
			return -ENOMEM;
	}

	if (event->attach_state & PERF_ATTACH_SCHED_CB)
		WRITE_ONCE(watch->buffers, true);

	event->watch = watch;
	return 0;
}

/* @event is a root that is being freed. */
void perf_process_put(struct perf_event *event)
{
	struct perf_watch *watch = event->watch;

	atomic_dec(&event->watch_user->perf_process_events);
	free_uid(event->watch_user);

	if (watch && refcount_dec_and_test(&watch->nr_events))
		watch_close(watch);
}

/* Have a new @watch follow the process of @task. Needs exec_update_lock. */
int perf_process_attach(struct perf_watch *watch, struct task_struct *task)
{
	struct signal_struct *sig = task->signal;
	struct perf_watch_set *set __free(set_put) = NULL;
	unsigned int cpu;

	scoped_guard(mutex, &sig->perf_mutex) {
		struct perf_watch_set *old = set_of(sig);

		if (atomic_read(&sig->perf_threads) < 0)
			return -ESRCH;

		set = set_alloc(set_size(old) + 1, 0);
		if (!set)
			return -ENOMEM;

		for_each_watch(member, old)
			set_add(set, member->watch, member->gates);
		if (set->nr >= MAX_WATCHES_PER_PROCESS && !perfmon_capable())
			return -ENOSPC;

		set_add(set, watch, 0);
		set = set_replace(sig, set);
	}

	/* A context switch that the snapshot does not show will find the new set. */
	for_each_online_cpu(cpu) {
		bool runs;

		scoped_guard(rcu)
			runs = cpu_curr_snapshot(cpu)->signal == sig;
		if (runs)
			smp_call_function_single(cpu, perf_process_resched, NULL, true);
	}
	return 0;
}

static struct perf_watch_set *set_get(struct signal_struct *sig)
{
	struct perf_watch_set *set;

	guard(rcu)();
	do {
		set = rcu_dereference(sig->perf_watches);
	} while (set && !refcount_inc_not_zero(&set->refcount));

	return set;
}

static bool set_is_inherited_whole(struct perf_watch_set *set)
{
	for_each_watch(member, set) {
		if (!member->watch->forks || !watch_is_open(member->watch))
			return false;
	}
	return true;
}

/* @child has a pid, so it may be watched already. It has not run, and cannot fail. */
void perf_process_fork(struct task_struct *child)
{
	struct signal_struct *sig = child->signal;
	struct perf_watch_set *own, *set;

	if (sig == current->signal) {
		atomic_inc(&sig->perf_threads);
		return;
	}

	struct perf_watch_set *inherited __free(set_put) = set_get(current->signal);
	if (!inherited)
		return;

	guard(mutex)(&sig->perf_mutex);
	own = set_of(sig);

	if (!own && set_is_inherited_whole(inherited)) {
		set_replace(sig, no_free_ptr(inherited));
		return;
	}

	set = set_alloc(set_size(own) + inherited->nr, __GFP_NOFAIL);
	for_each_watch(member, own)
		set_add(set, member->watch, member->gates);
	for_each_watch(member, inherited) {
		if (member->watch->forks)
			set_add(set, member->watch, member->gates);
	}
	set_put(set_replace(sig, set));
}

/* Give the process of current another @set. No other thread of it is watched any more. */
static void change_own_set(struct perf_watch_set *set)
{
	struct perf_watch_set *old = set_replace(current->signal, set);

	if (!old)
		return;

	scoped_guard(irqsave) {
		perf_process_resched(NULL);
		/* For events that perf_process_exit() has stopped. */
		perf_call_stack_end_linger();
	}

	/* After the events have stopped, so that a hangup means final counts. */
	set_put(old);
}

static bool exec_changes(struct perf_watch_set *set)
{
	for_each_watch(member, set) {
		struct perf_watch *watch = member->watch;

		if (watch->remove_on_exec || member->gates != READ_ONCE(watch->gates))
			return true;
	}
	return false;
}

/* Current is the only thread, and past the point at which exec can fail. */
void perf_process_exec(void)
{
	struct signal_struct *sig = current->signal;
	struct perf_watch_set *old, *set;

	guard(mutex)(&sig->perf_mutex);
	old = set_of(sig);
	if (!exec_changes(old))
		return;

	set = set_alloc(old->nr, __GFP_NOFAIL);
	for_each_watch(member, old) {
		struct perf_watch *watch = member->watch;
		/* Matches the release in perf_process_install(). */
		unsigned int gates = smp_load_acquire(&watch->gates);

		if (!watch->remove_on_exec)
			set_add(set, watch, gates);
	}
	change_own_set(set);
}

/* May the counters run on until current, a thread that exits, leaves the CPU? */
static bool may_run_on(struct perf_watch_set *set)
{
	struct signal_struct *sig = current->signal;

	if (!(current->flags & PF_EXITING) || !atomic_read(&sig->perf_threads) ||
	    (READ_ONCE(sig->flags) & SIGNAL_GROUP_EXIT))
		return false;

	for_each_watch(member, set) {
		if (READ_ONCE(member->watch->buffers))
			return false;
	}
	return true;
}

/* Current exits, or has executed a program that must not be watched. */
void perf_process_exit(void)
{
	struct signal_struct *sig = current->signal;
	bool exits = current->flags & PF_EXITING;

	scoped_guard(irqsave) {
		struct perf_watch_set *set = perf_task_watches(current);

		if (set && !may_run_on(set))
			perf_process_stop();
		WRITE_ONCE(current->perf_exited, true);

		for_each_watch(member, set) {
			struct perf_process_ctx *pctx = perf_member_ctx(member);

			if (pctx)
				perf_event_task(current, &pctx->ctx, 0);
		}
	}

	if (exits && atomic_dec_return(&sig->perf_threads) >= 0)
		return;

	guard(mutex)(&sig->perf_mutex);
	change_own_set(NULL);
	WRITE_ONCE(current->perf_exited, exits);
}
