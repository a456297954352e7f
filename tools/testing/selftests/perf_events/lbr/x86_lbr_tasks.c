// SPDX-License-Identifier: GPL-2.0
/* LBR call stacks stay whole as tasks are born, switch, migrate and exit. */
#include <semaphore.h>

#include "harness.h"
#include "x86_lbr.h"

#define NEWBORNS	16
#define BYSTANDERS	100

LBR_SCOPE_FIXTURE(tasks);

TEST_F(tasks, threads_take_turns)
{
	lbr_record(variant->pid);
	lbr_match(40);
	EXPECT_WHOLE_STACKS();
}

/* A child may exit with the events that were made for any of its relatives. */
TEST_F(tasks, after_child_exit)
{
	struct lbr_peer *stays;

	lbr_record(variant->pid);
	stays = lbr_peer_start(1);
	for (int round = 0; round < 6; round++) {
		struct lbr_peer *goes = lbr_peer_start(2);

		lbr_play(stays, round % 2);
		lbr_play(goes, round % 3);
		lbr_peer_stop(goes);
		lbr_play(stays, 3);
	}
	lbr_peer_stop(stays);
	EXPECT_WHOLE_STACKS();
}

static pthread_t first_thread;

static void *succeed_first_thread(void *peer)
{
	join_thread(first_thread);
	lbr_play(peer, 10);
	lbr_match(10);
	_exit(0);
}

static void *exit_first_thread(void *arg)
{
	first_thread = pthread_self();
	start_thread(succeed_first_thread, lbr_peer_start(2));
	syscall(SYS_exit, 0);
	return NULL;
}

TEST_F(tasks, after_first_thread_exit)
{
	pid_t child = start_stopped(exit_first_thread, NULL);

	lbr_record(variant->pid ?: child);
	ASSERT_TRUE(run_to_exit(child));
	EXPECT_WHOLE_STACKS();
}

TEST_F(tasks, migration)
{
	lbr_record(variant->pid);
	for (int round = 1; round <= 20; round++)
		lbr_visit(round % LBR_LANES, LBR_ANY_DEPTH, STEP_MOVE(round % 2), STEP_SPIN);
	EXPECT_WHOLE_STACKS();
}

static _Atomic pid_t spinner_tid;
static _Atomic bool opened;

static void *spin_through_open(void *arg)
{
	move_to_cpu(lbr_cpu[1]);
	spinner_tid = gettid();
	while (!opened)
		;
	lbr_nap(2);
	return NULL;
}

/* The first context switch that this thread sees is one that takes it out. */
TEST_F(tasks, running_during_open)
{
	pthread_t thread = start_thread(spin_through_open, NULL);

	while (!spinner_tid)
		sched_yield();
	lbr_record(variant->pid ?: spinner_tid);
	opened = true;
	join_thread(thread);
	EXPECT_WHOLE_STACKS();
}

static struct newborn {
	pthread_t thread;
	sem_t go;
	bool play;
} newborns[NEWBORNS];

static void *newborn_main(void *arg)
{
	struct newborn *newborn = arg;

	sem_wait(&newborn->go);
	if (newborn->play) {
		move_to_cpu(lbr_cpu[0]);
		lbr_match(1);
	}
	return NULL;
}

static void newborn_finish(struct newborn *newborn, bool play)
{
	newborn->play = play;
	must(sem_post(&newborn->go));
	join_thread(newborn->thread);
}

/* Create threads until the open is over, and keep the youngest. */
static void *breed(void *ready)
{
	move_to_cpu(lbr_cpu[1]);
	for (int i = 0; !opened; i++) {
		struct newborn *newborn = &newborns[i % NEWBORNS];

		if (i >= NEWBORNS)
			newborn_finish(newborn, false);
		sem_init(&newborn->go, 0, 0);
		newborn->thread = start_thread(newborn_main, newborn);
		if (i == NEWBORNS)
			sem_post(ready);
	}
	return NULL;
}

static void *stand_by(void *ready)
{
	start_idle_threads(BYSTANDERS);
	sem_post(ready);
	return sleep_forever(NULL);
}

TEST(born_during_open)
{
	sem_t *ready = shared_alloc(sizeof(*ready));
	pid_t crowd;

	require_call_stacks();
	sem_init(ready, 1, 0);

	/* A kernel that visits all tasks gets to these after it has seen us. */
	crowd = start_process(stand_by, ready);
	sem_wait(ready);

	for (int round = 0; round < 3; round++) {
		pthread_t breeder;
		int fd;

		opened = false;
		breeder = start_thread(breed, ready);
		sem_wait(ready);
		fd = must_open(lbr_attr(), -1, lbr_cpu[0], -1);
		opened = true;
		join_thread(breeder);

		/* Each of them takes turns with a descendant. */
		lbr_record(-1);
		for (int i = 0; i < NEWBORNS; i++)
			newborn_finish(&newborns[i], true);
		EXPECT_WHOLE_STACKS();
		lbr_stop();
		close(fd);
	}
	kill_process(crowd);
}

LBR_FIXTURE(hotplug);

/* The CPU on which the stack was saved last comes back with an empty LBR. */
TEST_F(hotplug, stack_outlives_cpu)
{
	int online;

	require_hotplug(lbr_cpu[1]);
	online = cpu_switch_open(lbr_cpu[1]);
	lbr_record(0);
	lbr_visit(1, 6, STEP_MOVE(1), STEP_SPIN,
		  STEP_MOVE(0), STEP_WRITE(online, "0"), STEP_SPIN,
		  STEP_WRITE(online, "1"), STEP_MOVE(1), STEP_SPIN);
	EXPECT_WHOLE_STACKS();
}

TEST_MAIN(300)
