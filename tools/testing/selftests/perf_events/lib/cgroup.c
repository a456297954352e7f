// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <sys/stat.h>

#include <linux/mount.h>

#include "cgroup.h"
#include "event.h"
#include "machine.h"

static bool controller_is_on_v1(void)
{
	return file_number("/proc/cgroups", "perf_event") > 0;
}

/*
 * New cgroups get the perf_event controller only once the controllers of the
 * root have changed, which without an init system may never have happened.
 * A short visit to a v1 hierarchy is such a change.
 */
static void activate_controller(void)
{
	int fs = syscall(__NR_fsopen, "cgroup", FSOPEN_CLOEXEC);

	if (!syscall(__NR_fsconfig, fs, FSCONFIG_SET_FLAG, "perf_event", NULL, 0))
		syscall(__NR_fsconfig, fs, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
	close(fs);
}

/* Returns 0 or an error number. */
static int follow_error(const char *cgroup)
{
	int dir = must(open(cgroup, O_RDONLY | O_CLOEXEC));
	struct perf_event_attr attr = dummy_attr();
	int event = event_open_flags(&attr, dir, sched_getcpu(), -1, PERF_FLAG_PID_CGROUP);
	int error = event < 0 ? errno : close(event);

	close(dir);
	return error;
}

static int destroy(const char *cgroup, const char *unused)
{
	return cg_destroy(cgroup);
}

void cgroup_remove_later(const char *cgroup)
{
	undo_later(destroy, cgroup, "");
}

const char *cgroup_try_create(const char **why)
{
	static int nr;
	char root[PATH_MAX], *cgroup;

	*why = "needs cgroup2 mounted";
	if (cg_find_unified_root(root, sizeof(root), NULL))
		return NULL;
	*why = "perf_event is bound to a cgroup v1 hierarchy";
	if (controller_is_on_v1())
		return NULL;
	*why = "needs the right to create a cgroup";
	cgroup = cg_name(root, path_of("perf_events_%d_%d", getpid(), nr++));
	if (cg_create(cgroup))
		return NULL;
	cgroup_remove_later(cgroup);

	if (follow_error(cgroup) == ENOENT) {
		activate_controller();
		/* The controller returns in the background, and then reaches the cgroups. */
		eventually(follow_error(cgroup) != ENOENT, 30000);
	}
	*why = "needs cgroup events";
	return follow_error(cgroup) ? NULL : cgroup;
}

const char *cgroup_create(void)
{
	const char *why, *cgroup = cgroup_try_create(&why);

	skip_unless(cgroup, "%s", why);
	return cgroup;
}

uint64_t cgroup_id(const char *cgroup)
{
	struct stat st;

	must(stat(cgroup, &st));
	return st.st_ino;
}
