// SPDX-License-Identifier: GPL-2.0
/*
 * A small tree of cgroups that all workers share. Whoever needs one makes it,
 * and anyone may remove it, whether or not events follow it.
 */
#include <sys/stat.h>

#include "cgroup.h"
#include "worker.h"

/* How a path fails whose cgroup is gone, or is going. */
#define GONE	(ERR(ENOENT) | ERR(ENODEV))

/* A parent comes before its children. The first is the top, which stays. */
static const char * const names[] = { ".", "a", "a/a", "a/a/a", "b", "c" };
static const char *top;

static const char *path_in(const char *name, const char *file)
{
	return path_of("%s/%s/%s", top, name, file);
}

void setup_cgroups(void)
{
	const char *why;

	top = cgroup_try_create(&why);
	if (!top) {
		leave_out(BIT(OP_OPEN_CGROUP) | BIT(OP_MAKE_CGROUP) | BIT(OP_ENTER_CGROUP) |
			  BIT(OP_REMOVE_CGROUP), path_of("cgroups (%s)", why));
		return;
	}
	soak->top_cgroup = cgroup_id(top);
	for (int i = 1; i < ARRAY_SIZE(names); i++)
		cgroup_remove_later(path_in(names[i], ""));
}

/* The name of a cgroup that is likely to exist. */
const char *pick_cgroup(void)
{
	const char *name = PICK(names);
	int error = mkdir(path_in(name, ""), 0755) ? errno : 0;

	check(outcome(OP_MAKE_CGROUP, error, OK | ERR(EEXIST) | GONE));
	return name;
}

/* Returns the directory, or -1 if it is gone. */
int open_cgroup(const char *name)
{
	int dir = open(path_in(name, ""), O_RDONLY | O_CLOEXEC);

	check(dir >= 0 || ERR(errno) & GONE);
	return dir;
}

/* Move the worker, or a target that may be running, forking or exiting. */
void op_enter_cgroup(struct event *event)
{
	pid_t pid = pick_task();
	char text[16];
	int error;

	if (!possible(OP_ENTER_CGROUP))
		return;
	sprintf(text, "%d", pid);
	error = file_write(path_in(pick_cgroup(), "cgroup.procs"), text) ? errno : 0;
	check(outcome(OP_ENTER_CGROUP, error, OK | GONE | ERR_IF(may_be_gone(pid), ESRCH)));
}

void op_remove_cgroup(struct event *event)
{
	const char *name = event->is.cgroup ?: PICK(names);
	int error;

	if (!possible(OP_REMOVE_CGROUP) || name == names[0])
		return;
	error = rmdir(path_in(name, "")) ? errno : 0;
	check(outcome(OP_REMOVE_CGROUP, error, OK | ERR(EBUSY) | GONE));
}

/* For when no task or event is left. A removed cgroup is dying while it has a reference. */
bool cgroups_are_released(void)
{
	if (!top)
		return true;
	for (int i = ARRAY_SIZE(names) - 1; i; i--)
		rmdir(path_in(names[i], ""));
	return !file_number(path_in(".", "cgroup.stat"), "nr_descendants") &&
	       !file_number(path_in(".", "cgroup.stat"), "nr_dying_descendants");
}
