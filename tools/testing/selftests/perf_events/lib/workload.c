// SPDX-License-Identifier: GPL-2.0
#include "machine.h"
#include "task.h"
#include "workload.h"

#define MARK "syscalls/sys_enter_getppid"

void spin(uint64_t ns)
{
	uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end) {
		for (int i = 0; i < 10000; i++)
			asm volatile("");
	}
}

void mark(int times)
{
	while (times--)
		syscall(__NR_getppid);
}

void mark_on(int cpu, int times)
{
	move_to_cpu(cpu);
	mark(times);
}

struct perf_event_attr mark_attr(void)
{
	return inherited_attr(PERF_TYPE_TRACEPOINT, tracepoint_attr(MARK).config);
}

bool marks_available(void)
{
	return tracepoint_id(MARK) >= 0;
}

void cause_fault(void)
{
	static char *page;

	if (!page)
		page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	__atomic_store_n(page, 1, __ATOMIC_RELAXED);
	madvise(page, getpagesize(), MADV_DONTNEED);
}

void cause_comm(void)
{
	prctl(PR_SET_NAME, TEST_COMM);
}

pid_t cause_child(void)
{
	pid_t pid = start_process(do_nothing, NULL);

	check(reap(pid));
	return pid;
}
