// SPDX-License-Identifier: GPL-2.0
#include <sys/eventfd.h>

#include "machine.h"
#include "task.h"
#include "wakeup.h"

void require_wakeups(int cpus[2])
{
	require_root();
	skip_unless(tracepoint_id(WAKING) >= 0, "needs the scheduler tracepoints");
	skip_unless(!access("/proc/self/syscall", R_OK), "needs /proc/PID/syscall");
	require_two_cpus(cpus);
}

static void *take_pokes(void *arg)
{
	struct sleeper *sleeper = arg;
	eventfd_t value;

	if (sleeper->uid)
		become_user(sleeper->uid);
	for (;;) {
		must(eventfd_read(sleeper->poke_fd, &value));
		__atomic_add_fetch(&sleeper->wakeups, 1, __ATOMIC_RELEASE);
	}
	return NULL;
}

struct sleeper *sleeper_start(int cpu, uid_t uid)
{
	struct sleeper *sleeper = shared_alloc(sizeof(*sleeper));

	sleeper->uid = uid;
	sleeper->waker_cpu = stay_on_this_cpu();
	sleeper->poke_fd = must(eventfd(0, 0));
	sleeper->pid = start_process(take_pokes, sleeper);
	must(pin_to_cpu(sleeper->pid, cpu));
	sleeper->syscall_fd = must(open(path_of("/proc/%d/syscall", sleeper->pid), O_RDONLY));
	/* Get its page faults over with: they can sleep too. */
	sleeper_wake(sleeper, 2);
	return sleeper;
}

void sleeper_poke(struct sleeper *sleeper)
{
	sleeper->pokes++;
	must(eventfd_write(sleeper->poke_fd, 1));
}

/* The kernel names a system call only for a task that is off its run queue. */
static bool is_asleep(struct sleeper *sleeper)
{
	char text[32] = "", *end;

	must(pread(sleeper->syscall_fd, text, sizeof(text) - 1, 0));
	return strtol(text, &end, 10) == SYS_read && end != text;
}

void sleeper_settle(struct sleeper *sleeper)
{
	while (__atomic_load_n(&sleeper->wakeups, __ATOMIC_ACQUIRE) != sleeper->pokes ||
	       !is_asleep(sleeper))
		usleep(100);
}

void sleeper_wake(struct sleeper *sleeper, int times)
{
	while (times--) {
		sleeper_poke(sleeper);
		sleeper_settle(sleeper);
	}
}

int64_t wakeups_counted(struct sleeper *sleeper, int fd)
{
	int64_t before = must(event_count(fd));

	sleeper_wake(sleeper, WAKEUPS);
	return must(event_count(fd)) - before;
}

int sleeper_open_on(struct sleeper *sleeper, struct perf_event_attr attr, int cpu, int leader)
{
	int fd = must_open(attr, sleeper->pid, cpu, leader);

	return attr.type == PERF_TYPE_TRACEPOINT ? only_about(fd, sleeper->pid) : fd;
}
