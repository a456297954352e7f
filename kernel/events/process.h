/* SPDX-License-Identifier: GPL-2.0 */
/* See Documentation/core-api/perf-process.rst. */
#ifndef _KERNEL_EVENTS_PROCESS_H
#define _KERNEL_EVENTS_PROCESS_H

#include <linux/perf_event.h>
#include <linux/sched/signal.h>

/**
 * struct perf_process_ctx - the events of a watch for one CPU, or its roots
 * @ctx:	first, since put_ctx() frees it. ctx.is_active says that it is started
 * @entry:	in the CPU's list of started contexts
 * @cpu:	the only one to schedule it, or -1
 * @gates:	the number of gates for which its events are switched on
 */
struct perf_process_ctx {
	struct perf_event_context	ctx;
	struct list_head		entry;
	int				cpu;
	unsigned int			gates;
};

struct perf_watch_cpus {
	struct rcu_head			rcu_head;
	struct perf_process_ctx		*cpu[];
};

/**
 * struct perf_watch - events that follow the same processes
 * @refcount:	one for each set, and one while there are events
 * @nr_sets:	zero once no process is left
 * @nr_events:	roots that have not been freed
 * @nr_data_events: roots whose tasks need a perf_ctx_data; under ctx_data_lock
 * @gates:	gates that have been given out
 * @forks:	children of a member are members
 * @remove_on_exec: a member leaves at its next exec
 * @buffers:	a PMU may hold samples back until the next context switch
 * @hung_up:	no process is left, and the counts are final
 * @opener:	who has opened the first event
 * @process:	on which
 * @roots:	holds the roots, and is never started
 * @cpus:	NULL once there are no events
 * @rcu_head:	readers of a set hold no reference
 */
struct perf_watch {
	refcount_t			refcount;
	atomic_t			nr_sets;
	refcount_t			nr_events;
	unsigned int			nr_data_events;
	unsigned int			gates;
	bool				forks;
	bool				remove_on_exec;
	bool				buffers;
	bool				hung_up;
	const struct cred		*opener;
	struct pid			*process;
	struct perf_process_ctx		*roots;
	struct perf_watch_cpus __rcu	*cpus;
	struct rcu_head			rcu_head;
};

/**
 * struct perf_member - a place in a watch
 * @watch:	the watch
 * @gates:	watch->gates at the last exec of the process, or of its forebears
 */
struct perf_member {
	struct perf_watch		*watch;
	unsigned int			gates;
};

/**
 * struct perf_watch_set - the watches of one or more processes; does not change
 * @id:		unique and not zero, so that a CPU needs no reference to compare
 * @refcount:	one for each of those processes
 * @nr:		entries in @members
 * @rcu_head:	readers hold no reference
 * @members:	the watches
 */
struct perf_watch_set {
	u64				id;
	refcount_t			refcount;
	unsigned int			nr;
	struct rcu_head			rcu_head;
	struct perf_member		members[];
};

#define for_each_watch(member, set)						\
	for (struct perf_member *member = (set) ? (set)->members : NULL;	\
	     member && member < (set)->members + (set)->nr; member++)

static inline struct perf_process_ctx *to_process_ctx(struct perf_event_context *ctx)
{
	return container_of(ctx, struct perf_process_ctx, ctx);
}

/* Who watches @task, or NULL. The caller is under RCU, or has interrupts off. */
static inline struct perf_watch_set *perf_task_watches(struct task_struct *task)
{
	if (READ_ONCE(task->perf_exited))
		return NULL;

	return rcu_dereference_all(task->signal->perf_watches);
}

/* The context of @member for this CPU, or NULL. */
static inline struct perf_process_ctx *perf_member_ctx(struct perf_member *member)
{
	struct perf_watch_cpus *cpus = rcu_dereference_all(member->watch->cpus);

	return cpus ? cpus->cpu[smp_processor_id()] : NULL;
}

static inline bool __perf_member_has_enabled(struct perf_member *member, struct perf_event *event)
{
	if (event->exec_gate)
		return event->exec_gate <= member->gates && event->state >= PERF_EVENT_STATE_OFF;

	return event->state > PERF_EVENT_STATE_OFF;
}

/* Are @event and its group enabled for the process of @member? */
static inline bool perf_member_has_enabled(struct perf_member *member, struct perf_event *event)
{
	return __perf_member_has_enabled(member, event) &&
	       __perf_member_has_enabled(member, event->group_leader);
}

extern atomic_t perf_nr_watches;

/* Is @event still running, for a thread that it is not to see any more? */
static inline bool perf_process_lags(struct perf_event *event)
{
	return unlikely(current->perf_exited) && event->watch && !event->subject;
}

struct task_struct *perf_process_from_pidfd(int pidfd);
int perf_process_check_permission(struct task_struct *task);
int perf_process_get(struct perf_event *event, struct perf_event *peer);
void perf_process_put(struct perf_event *event);
int perf_process_attach(struct perf_watch *watch, struct task_struct *task);
struct perf_member *perf_watch_member(struct perf_watch *watch, struct task_struct *task);

void perf_process_fork(struct task_struct *child);
void perf_process_exec(void);
void perf_process_exit(void);

/* In core.c */
void perf_event_task(struct task_struct *task, struct perf_event_context *task_ctx, int new);
struct perf_process_ctx *perf_process_ctx_alloc(int cpu);
void perf_process_ctx_put(struct perf_process_ctx *pctx);
void perf_process_pass_gates(struct perf_process_ctx *pctx, unsigned int gates);
void perf_process_resched(void *unused);
void perf_process_stop(void);

#endif /* _KERNEL_EVENTS_PROCESS_H */
