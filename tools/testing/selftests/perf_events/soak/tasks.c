// SPDX-License-Identifier: GPL-2.0
/* The work that events watch, and the tasks that do it. */
#include "worker.h"

/* What the breakpoints watch. */
long watched[2];

/* The targets of this worker. One that is killed stays a zombie until its slot is needed. */
static struct target {
	pid_t pid;
	bool killed;
} targets[NR_TARGETS];

static void descend(unsigned int depth)
{
	if (depth)
		descend(depth - 1);
	else
		cause_branches(pick(10000));
	asm volatile("");	/* not a tail call */
}

/* Give each kind of event something to count. */
void work(void)
{
	descend(pick(40));
	for (int i = pick(4); i; i--) {
		cause_fault();
		mark(1);
		__atomic_store_n(&PICK(watched), i, __ATOMIC_RELAXED);
	}
	if (one_in(4))
		cause_comm();
	if (one_in(4))
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static void migrate(void)
{
	unsigned long hotplugs = soak->hotplugs;
	int error = pin_to_cpu(0, pick_cpu()) ? errno : 0;

	check(outcome(OP_MIGRATE, error, OK | ERR_IF(hotplug_since(hotplugs), EINVAL)));
}

/* A new task needs debug registers for the breakpoints that it inherits. */
static bool cloned(enum op op, int error)
{
	check(outcome(op, error, OK | ERR_IF(soak->kinds & BIT(BREAKPOINT), ENOSPC)));
	return !error;
}

/* Like fork(). The child makes choices of its own. */
static pid_t soak_fork(void)
{
	uint64_t seed = random_bits();
	pid_t pid;

	maybe_inject(200);
	pid = fork();
	if (pid) {
		cloned(OP_FORK, pid < 0 ? errno : 0);
		return pid;
	}
	random_state = seed;
	injects = false;
	return 0;
}

/* Go on in a new image: as target number @target, or with -1 only for a moment. */
static __noreturn void soak_exec(int target)
{
	char number[16], seed[32];

	sprintf(number, "%d", target);
	sprintf(seed, "%lu", random_bits());
	execl("/proc/self/exe", "x86_soak", "--exec", number, seed, NULL);
	fail("exec: %m");
}

static void *thread_main(void *seed)
{
	random_state = (uintptr_t)seed;
	act();
	return NULL;
}

/* Work, perhaps on another CPU or beside a new task. Ends, as most acts start none. */
void act(void)
{
	unsigned int choice = pick(8);
	pthread_t thread;

	if (one_in(4))
		migrate();
	work();

	if (choice == 0) {
		pid_t pid = soak_fork();

		if (!pid) {
			act();
			if (one_in(6))
				soak_exec(-1);
			_exit(0);
		}
		work();
		if (pid > 0 && !reap(pid))
			fail("child %d failed", pid);
	} else if (choice == 1 && cloned(OP_THREAD, pthread_create(&thread, NULL, thread_main,
								   (void *)random_bits()))) {
		work();
		join_thread(thread);
	}
}

/* A target acts once for each poke of its worker, until it is killed. */
static __noreturn void target_main(int number)
{
	for (;;) {
		sem_wait(&soak->pokes[number]);
		act();
		if (one_in(30))
			soak_exec(number);
	}
}

/* The other side of soak_exec(). */
int exec_main(const char *target, const char *seed)
{
	soak->done[OP_EXEC]++;
	random_state = strtoull(seed, NULL, 0);
	if (atoi(target) >= 0)
		target_main(atoi(target));
	work();
	return 0;
}

static void start_target(struct target *target, int number)
{
	pid_t worker = getpid();
	int status;

	if (target->pid > 0 && (waitpid(target->pid, &status, 0) < 0 || status != SIGKILL))
		fail("target %d failed", target->pid);

	sem_init(&soak->pokes[number], 1, 0);
	*target = (struct target){ .pid = soak_fork() };
	if (target->pid)
		return;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != worker)
		_exit(0);
	syscall(__NR_close_range, SOAK_FD + 1, ~0U, 0);
	target_main(number);
}

void poke_target(void)
{
	struct target *target = &PICK(targets);
	int number = worker_number * NR_TARGETS + (target - targets);

	if (target->pid <= 0 || (target->killed && one_in(3)))
		start_target(target, number);
	else
		sem_post(&soak->pokes[number]);
}

/* Nothing waits for the target, so that the next operations race with its exit. */
void op_kill(struct event *event)
{
	struct target *target = &PICK(targets);

	if (target->pid > 0 && !target->killed) {
		target->killed = true;
		must(kill(target->pid, SIGKILL));
		soak->done[OP_KILL]++;
	}
}

/* The worker, or one of its targets. */
pid_t pick_task(void)
{
	pid_t target = PICK(targets).pid;

	return one_in(3) || target <= 0 ? getpid() : target;
}

bool may_be_gone(pid_t pid)
{
	for_each(target, targets) {
		if (target->pid == pid && pid != -1)
			return target->killed;
	}
	return pid != -1 && pid != getpid();
}
