// SPDX-License-Identifier: GPL-2.0
/* An open of a cgroup event that fails for lack of memory keeps no reference to the cgroup. */
#include <limits.h>
#include <sys/stat.h>

#include "harness.h"
#include "cgroup.h"
#include "fault.h"

/* The CPUs' storage grows only for a cgroup that is deeper than any that had an event. */
#define DEPTH 8

TEST(failed_opens)
{
	struct perf_event_attr attr = dummy_attr();
	const char *top = cgroup_create();
	char path[PATH_MAX];
	int dir, fd = -1;

	skip_unless(failslab_setup(), "needs failslab");
	strcpy(path, top);
	for (int i = 0; i < DEPTH; i++) {
		must(mkdir(strcat(path, "/a"), 0755));
		cgroup_remove_later(path);
	}

	dir = must(open(path, O_RDONLY));
	for (int nth = 1; fd < 0; nth++) {
		fail_nth(nth);
		fd = event_open_flags(&attr, dir, sched_getcpu(), -1, PERF_FLAG_PID_CGROUP);
		ASSERT_TRUE(fail_nth_stop() || fd >= 0);
	}
	close(fd);
	close(dir);

	must(rmdir(path));
	EXPECT_TRUE(eventually(!file_number(path_of("%s/cgroup.stat", top), "nr_dying_descendants"),
			       30000));
}

TEST_MAIN(120)
