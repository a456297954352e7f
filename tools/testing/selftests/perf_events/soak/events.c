// SPDX-License-Identifier: GPL-2.0
/* Opening, controlling, reading and closing events. */
#include "worker.h"

struct event events[NR_EVENTS];

void event_broke(const struct writer *is, const char *rule)
{
	const struct perf_event_attr *attr = &is->attr;
	uint64_t flags;

	memcpy(&flags, (char *)&attr->read_format + sizeof(attr->read_format), sizeof(flags));
	ksft_print_msg("%s event %#lx on pid %d, CPU %d: type %u, config %#llx, period %llu\n",
		       kind_names[is->kind], is->id, is->pid, is->cpu, attr->type, attr->config,
		       attr->sample_period);
	ksft_print_msg("sample_type %#llx, read_format %#llx, flags %#lx, branches %#llx\n",
		       attr->sample_type, attr->read_format, flags, attr->branch_sample_type);
	if (is->cgroup)
		ksft_print_msg("it follows the cgroup %s\n", is->cgroup);
	fail("broken rule: %s", rule);
}

/* Judge a call, which has set errno if it @failed. Returns whether it succeeded. */
bool expect(const struct event *event, enum op op, bool failed, uint64_t legal)
{
	if (!outcome(op, failed ? errno : 0, legal))
		event_broke(&event->is, "a call ends in a legal way");
	return !failed;
}

/* A slot that holds an event, or one that is free. NULL if there is none. */
struct event *pick_slot(bool open)
{
	unsigned int first = pick(NR_EVENTS);

	for (int i = 0; i < NR_EVENTS; i++) {
		if (!!events[(first + i) % NR_EVENTS].fd == open)
			return &events[(first + i) % NR_EVENTS];
	}
	return NULL;
}

static uint64_t open_errors(const struct event *event, const struct event *leader)
{
	/* intel_bts excludes the other users of branch records, and more of its own kind. */
	uint64_t exclusive = BIT(INTEL_BTS) | BIT(BTS) | BIT(LBR) | BIT(CALL_STACK);
	const struct writer *is = &event->is;
	uint64_t legal = OK | ERR_IF(is->kind == BREAKPOINT, ENOSPC);

	legal |= ERR_IF(may_be_gone(is->pid), ESRCH);
	legal |= ERR_IF(is->pid == -1 && hotplug_since((leader ?: event)->hotplugs), ENODEV);
	/* A hybrid PMU does not know an offline CPU for one of its own. */
	legal |= ERR_IF(is->cpu >= 0 && hotplug_since(event->hotplugs) && soak->hybrid, ENOENT);
	legal |= ERR_IF(soak->kinds & BIT(INTEL_BTS) && exclusive & BIT(is->kind), EBUSY);
	/* The freezer interrupts the wait for a target's exec. */
	legal |= ERR_IF(possible(OP_SUSPEND) && is->pid != -1, EINTR);
	/* Another worker may remove the cgroup. */
	legal |= ERR_IF(is->cgroup, ENOENT);
	legal |= ERR_IF(is->process && (is->kind == BREAKPOINT || is->kind == BTS || leader),
			EXDEV);
	legal |= ERR_IF(is->process && is->kind == INTEL_BTS, EINVAL);
	/* The process may have left at an exec. */
	legal |= ERR_IF(is->process && leader && is->attr.remove_on_exec, ESRCH);
	/* The group may not fit the PMU, or follow an earlier cgroup of that name. */
	legal |= ERR_IF(leader, EINVAL);
	/* It may have passed to a child, and died there. */
	legal |= ERR_IF(leader && (may_be_gone(is->pid) || leader->is.attr.remove_on_exec ||
				   leader->is.attr.inherit), ENODEV);
	return legal;
}

/* Returns NULL if there is no room, or if the kernel refuses with good reason. */
struct event *open_event(struct writer is, const struct event *leader)
{
	enum op op = is.pid == -1 ? OP_OPEN_CPU : is.cpu == -1 ? OP_OPEN_TASK : OP_OPEN_TASK_CPU;
	struct event *event = pick_slot(false);
	int fd, target = is.pid;

	if (!event)
		return NULL;
	if (is.cgroup) {
		op = OP_OPEN_CGROUP;
		target = open_cgroup(is.cgroup);
		if (target < 0)
			return NULL;
	}
	if (is.process)
		op = leader ? OP_JOIN_PROCESS : OP_OPEN_PROCESS;
	is.birth = clock_ns(SOAK_CLOCK);
	*event = (struct event){ .is = is, .sibling = leader, .hotplugs = soak->hotplugs };

	maybe_inject(is.kind == PEBS || is.kind == BTS ? 64 : 16);
	fd = event_open_flags(&is.attr, target, is.cpu, leader ? leader->fd : -1,
			      is.cgroup ? PERF_FLAG_PID_CGROUP :
			      is.process ? PERF_FLAG_PID_PROCESS : 0);
	if (is.cgroup)
		close(target);
	if (!expect(event, op, fd < 0, open_errors(event, leader)))
		return NULL;
	event->fd = fd;
	event->is.id = event_id(fd);

	soak->opened[is.kind]++;
	soak->done[OP_OPEN_SIBLING] += event->sibling;
	soak->done[OP_OPEN_INHERIT] += is.attr.inherit;
	soak->done[OP_OPEN_INHERIT_STAT] += is.attr.inherit_stat;
	soak->done[OP_OPEN_REMOVE_ON_EXEC] += is.attr.remove_on_exec;
	soak->done[OP_OPEN_PERCPU_OUTPUT] += is.attr.percpu_output;
	return event;
}

static void open_in_group(struct event *leader)
{
	struct event *event = open_event(pick_event(leader), leader);

	if (event)
		connect_event(event);
	if (event && one_in(3))
		op_match(event);
	if (event && one_in(5))
		op_program(event);
	/* Left to chance, this is so rare that the soak could wait minutes for it. */
	if (event && !leader && event->is.process && !soak->done[OP_JOIN_PROCESS])
		open_in_group(event);
}

void op_open(struct event *event)
{
	if (!pick_slot(false))
		op_close(event);
	open_in_group(NULL);
}

void op_open_sibling(struct event *leader)
{
	if (!leader->sibling)
		open_in_group(leader);
}

void op_close(struct event *event)
{
	struct output *output = is_mapped(event) ? event->output : NULL;

	expect(event, OP_CLOSE, close(event->fd), OK);
	if (event->link)
		expect(event, OP_UNLINK_BPF, close(event->link), OK);
	*event = (struct event){};
	if (!one_in(4) && output)
		unmap_output(output);
}

/* Nothing is negative, and the values of the event are among those of its group. */
bool reading_is_sane(const struct writer *is, const struct reading *reading)
{
	bool has_ids = is->attr.read_format & PERF_FORMAT_ID, found = false;

	for (int i = 0; i < reading->nr; i++) {
		if ((int64_t)reading->member[i].lost < 0)
			return false;
		found |= reading->member[i].id == (has_ids ? is->id : 0);
	}
	return found && (int64_t)reading->enabled >= 0 && (int64_t)reading->running >= 0;
}

void op_read(struct event *event)
{
	const struct perf_event_attr *attr = &event->is.attr;
	uint64_t format = attr->read_format, words[512];
	struct reading reading = {};
	ssize_t size;

	maybe_inject(1);
	size = read(event->fd, words, sizeof(words));
	/* A sibling that is added after a fork is missing in the child. */
	if (!expect(event, OP_READ, size < 0,
		    OK | ERR_IF(attr->inherit && format & PERF_FORMAT_GROUP, ECHILD)))
		return;
	/* A pinned group that does not get on the PMU reads as empty. */
	if (!size && (attr->pinned || event->sibling))
		return;
	if (reading_decode(&reading, format, words, size / 8) * 8 != size ||
	    !reading_is_sane(&event->is, &reading))
		event_broke(&event->is, "read() gives sane values in read_format");

	/* The two times are not taken at once. Those of a group are its leader's. */
	if (!attr->inherit && !event->sibling && format & PERF_FORMAT_TOTAL_TIME_ENABLED &&
	    reading.enabled < event->running)
		event_broke(&event->is, "an event is enabled while it runs");
	event->running = reading.running;
}

void op_switch(struct event *event)
{
	unsigned long flags = one_in(2) ? PERF_IOC_FLAG_GROUP : 0;

	if (one_in(3))
		expect(event, OP_DISABLE, ioctl(event->fd, PERF_EVENT_IOC_DISABLE, flags), OK);
	if (one_in(3))
		expect(event, OP_RESET, ioctl(event->fd, PERF_EVENT_IOC_RESET, flags), OK);
	if (!one_in(4))
		expect(event, OP_ENABLE, ioctl(event->fd, PERF_EVENT_IOC_ENABLE, flags), OK);
}

void op_period(struct event *event)
{
	const struct perf_event_attr *attr = &event->is.attr;
	uint64_t period = pick_period(&event->is);
	/* The period that means BTS can be given only to a new event. */
	bool settable = attr->sample_period && event->is.kind != BTS;

	if (one_in(3))
		expect(event, OP_REFRESH, ioctl(event->fd, PERF_EVENT_IOC_REFRESH, 1L + pick(20)),
		       attr->sample_period && !attr->inherit && !event->is.process ?
		       OK : ERR(EINVAL));
	else if (expect(event, OP_PERIOD, ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period),
			settable ? OK : ERR(EINVAL)))
		event->new_period = true;
}

/* Change what a tracepoint or a breakpoint matches. */
void op_match(struct event *event)
{
	struct perf_event_attr attr = event->is.attr;

	if (attr.type == PERF_TYPE_TRACEPOINT) {
		maybe_inject(12);
		if (expect(event, OP_FILTER,
			   ioctl(event->fd, PERF_EVENT_IOC_SET_FILTER, "common_pid != 1"),
			   event->filtered ? ERR(EEXIST) : OK))
			event->filtered = true;
	} else if (attr.type == PERF_TYPE_BREAKPOINT) {
		attr.bp_addr = (uintptr_t)&PICK(watched);
		attr.disabled = 0;
		/* The rest must be as it is in the event and each clone, and that can change. */
		expect(event, OP_MODIFY, ioctl(event->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr),
		       OK | ERR_IF(attr.inherit || attr.enable_on_exec || event->new_period,
				   EINVAL));
	}
}
