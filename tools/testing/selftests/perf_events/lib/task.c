// SPDX-License-Identifier: GPL-2.0
#include <semaphore.h>

#include "machine.h"
#include "task.h"

#define IDLE_STACK_SIZE (64 * 1024)

void *do_nothing(void *arg)
{
	return NULL;
}

void *sleep_forever(void *arg)
{
	for (;;)
		pause();
}

void *shared_alloc(size_t size)
{
	void *mem = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	check(mem != MAP_FAILED);
	return mem;
}

pid_t fork_child(void)
{
	pid_t pid = must(fork());

	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

pid_t start_process(workload_fn fn, void *arg)
{
	pid_t pid = fork_child();

	if (pid)
		return pid;
	fn(arg);
	_exit(0);
}

bool reap(pid_t pid)
{
	int status;

	return pid > 0 && waitpid(pid, &status, 0) == pid && !status;
}

void run_process(workload_fn fn, void *arg)
{
	if (!reap(start_process(fn, arg)))
		die("a child has failed");
}

void kill_process(pid_t pid)
{
	if (pid > 0 && !kill(pid, SIGKILL))
		reap(pid);
}

pid_t start_stopped(workload_fn fn, void *arg)
{
	pid_t pid = fork_child();

	if (!pid) {
		raise(SIGSTOP);
		fn(arg);
		_exit(0);
	}
	wait_stopped(pid);
	return pid;
}

void wait_stopped(pid_t pid)
{
	int status;

	check(waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status));
	/* A task reports its stop first. Reading this waits until it is switched out. */
	file_number(path_of("/proc/%d/syscall", pid), "");
}

void resume(pid_t pid)
{
	must(kill(pid, SIGCONT));
}

bool run_to_exit(pid_t pid)
{
	resume(pid);
	return reap(pid);
}

static pthread_t create_thread(const pthread_attr_t *attr, workload_fn fn, void *arg)
{
	pthread_t thread;
	int error = pthread_create(&thread, attr, fn, arg);

	if (error)
		die("pthread_create: %s", strerror(error));
	return thread;
}

pthread_t start_thread(workload_fn fn, void *arg)
{
	return create_thread(NULL, fn, arg);
}

void *join_thread(pthread_t thread)
{
	void *result;

	check(!pthread_join(thread, &result));
	return result;
}

void *run_thread(workload_fn fn, void *arg)
{
	return join_thread(start_thread(fn, arg));
}

static void *post_and_sleep(void *started)
{
	sem_post(started);
	return sleep_forever(NULL);
}

void start_idle_threads(long nr)
{
	pthread_attr_t attr;
	sem_t started;

	sem_init(&started, 0, 0);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, IDLE_STACK_SIZE);
	/* Without guards the stacks merge, and so stay below vm.max_map_count. */
	pthread_attr_setguardsize(&attr, 0);
	for (long i = 0; i < nr; i++)
		create_thread(&attr, post_and_sleep, &started);
	for (long i = 0; i < nr; i++)
		must(sem_wait(&started));
	pthread_attr_destroy(&attr);
}

char task_state(pid_t pid)
{
	char text[128], *name_end;

	file_read(path_of("/proc/%d/stat", pid), text, sizeof(text));
	name_end = strrchr(text, ')');
	return name_end ? name_end[2] : 0;
}

void become_user(uid_t uid)
{
	must(setresgid(uid, uid, uid));
	must(setresuid(uid, uid, uid));
	/* A change of credentials resets both. */
	prctl(PR_SET_DUMPABLE, 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}
