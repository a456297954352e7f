// SPDX-License-Identifier: GPL-2.0
#include <semaphore.h>

#include "process.h"
#include "workload.h"

struct puppet_thread {
	sem_t go, done;
	pid_t tid;
	workload_fn fn;
	void *value;
};

int process_try_open(struct perf_event_attr attr, pid_t pid, int group, unsigned long flags)
{
	return event_open_flags(&attr, pid, -1, group, flags | PERF_FLAG_PID_PROCESS);
}

int process_open_error(struct perf_event_attr attr, pid_t pid, int group, unsigned long flags)
{
	int fd = process_try_open(attr, pid, group, flags);

	return fd < 0 ? errno : close(fd);
}

bool has_process_events(void)
{
	return !process_open_error(dummy_attr(), 0, -1, 0);
}

void require_process_events(int cpus[2])
{
	require_percpu_output(cpus);
	skip_unless(has_process_events(), "needs process events");
}

static void take(sem_t *sem)
{
	while (sem_wait(sem))
		;
}

static void *obey(void *arg)
{
	struct puppet_thread *thread = arg;

	thread->tid = gettid();
	for (;;) {
		sem_post(&thread->done);
		take(&thread->go);
		thread->value = thread->fn(thread->value);
	}
	return NULL;
}

struct puppet puppet_start(int nr_threads)
{
	struct puppet puppet = { .threads = shared_alloc(nr_threads * sizeof(*puppet.threads)) };

	for (int i = 0; i < nr_threads; i++) {
		sem_init(&puppet.threads[i].go, true, 0);
		sem_init(&puppet.threads[i].done, true, 0);
	}

	puppet.pid = fork_child();
	if (!puppet.pid) {
		for (int i = 1; i < nr_threads; i++)
			start_thread(obey, &puppet.threads[i]);
		obey(&puppet.threads[0]);
	}

	for (int i = 0; i < nr_threads; i++)
		take(&puppet.threads[i].done);
	return puppet;
}

pid_t puppet_tid(struct puppet puppet, int thread)
{
	return puppet.threads[thread].tid;
}

void puppet_post(struct puppet puppet, int thread, workload_fn fn, long arg)
{
	puppet.threads[thread].fn = fn;
	puppet.threads[thread].value = (void *)arg;
	sem_post(&puppet.threads[thread].go);
}

long puppet_run(struct puppet puppet, int thread, workload_fn fn, long arg)
{
	puppet_post(puppet, thread, fn, arg);
	take(&puppet.threads[thread].done);
	return (long)puppet.threads[thread].value;
}

void *do_marks(void *times)
{
	mark((long)times);
	return NULL;
}
