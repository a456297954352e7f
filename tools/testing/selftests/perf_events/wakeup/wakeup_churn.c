// SPDX-License-Identifier: GPL-2.0
/*
 * Open, regroup, limit, disable and close wakeup events of a process whose
 * short-lived threads inherit them, swap contexts and wake each other nonstop.
 *
 * All events of a CPU write to one ring. It must stay well formed, and a witness
 * event that lives through it all must have a sample or a loss for each count.
 * Most of what can go wrong shows only with KASAN and lockdep.
 */
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "harness.h"
#include "wakeup.h"

#define THREADS		4
#define LAPS		20
#define SLOTS		12
#define MIN_STEPS	400
#define MIN_GENERATIONS	20
#define SAMPLE_TYPE	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_CPU | \
			 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)

static const char * const tracepoints[] = {
	WAKING, "sched/sched_wakeup", "sched/sched_wakeup_new",
	STAT_SLEEP, "sched/sched_stat_wait", "sched/sched_stat_blocked",
};

static long ids[ARRAY_SIZE(tracepoints)];
static int nr_ids, cpus[2], baton[THREADS];

static struct {
	pid_t pid;
	atomic_int generations;
	atomic_bool stop;
} *storm;

static struct witness {
	struct ring *ring;
	uint64_t id, samples;
} witnesses[2];

static struct slot {
	int fd, cpu;	/* cpu is an index into cpus[] */
	bool inherit;
} slots[SLOTS] = { [0 ... SLOTS - 1].fd = -1 };

/* A ring of threads, two to a CPU, so that wakeups are both local and remote. */
static void *pass_baton(void *arg)
{
	long i = (long)arg;
	eventfd_t value;

	move_to_cpu(cpus[i / 2 % 2]);
	for (int lap = 0; lap < LAPS; lap++) {
		must(eventfd_read(baton[i], &value));
		must(eventfd_write(baton[(i + 1) % THREADS], 1));
	}
	return NULL;
}

static void *run_generations(void *arg)
{
	pthread_t thread[THREADS];

	/* The last thread of a generation leaves the baton for the first of the next. */
	for (int i = 0; i < THREADS; i++)
		baton[i] = must(eventfd(!i, 0));
	for (; !storm->stop; storm->generations++) {
		for (long i = 0; i < THREADS; i++)
			thread[i] = start_thread(pass_baton, (void *)i);
		for (int i = 0; i < THREADS; i++)
			join_thread(thread[i]);
	}
	return NULL;
}

/* The last close of a tracepoint waits for RCU, which would hide the races. */
static void hold_tracepoint(long id)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_TRACEPOINT, id);

	if (id < 0)
		return;
	attr.disabled = 1;
	must_open(attr, 0, -1, -1);
	ids[nr_ids++] = id;
}

static void open_witness(struct witness *witness, int cpu)
{
	struct perf_event_attr attr = tracepoint_attr(WAKING);

	attr.inherit = 1;
	attr.disabled = 1;
	attr.sample_period = 1;
	attr.sample_type = SAMPLE_TYPE;
	attr.read_format = PERF_FORMAT_LOST;
	witness->ring = ring_open(attr, storm->pid, cpu, -1, 64);
	witness->id = event_id(witness->ring->fd);
	event_enable(witness->ring->fd);
}

static void drain(struct witness *witness)
{
	for_each_sample(sample, witness->ring) {
		check(sample->cpu == witness->ring->cpu);
		if (sample->identifier != witness->id)
			continue;
		check(sample->pid == storm->pid);
		witness->samples++;
	}
}

static struct perf_event_attr random_attr(void)
{
	struct perf_event_attr attr;
	int i = rand() % nr_ids;

	switch (rand() % 8) {
	case 0:
		return event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	case 1:
		return event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	}

	attr = event_attr(PERF_TYPE_TRACEPOINT, ids[i]);
	attr.sample_type = SAMPLE_TYPE;
	attr.disabled = rand() % 4 == 0;
	/* The sched_stat events count nanoseconds. */
	attr.sample_period = (1 + rand() % 3) * (strstr(tracepoints[i], "_stat_") ? 10 * MSEC : 1);
	return attr;
}

/* Fill @slot, in the group of another slot if that one is open and can lead. */
static void open_slot(struct slot *slot)
{
	struct perf_event_attr attr = random_attr();
	struct slot leader = slots[rand() % SLOTS];
	int fd, cpu = leader.fd < 0 ? rand() % 2 : leader.cpu;

	/* An event that is not inherited keeps the contexts from being swapped. */
	attr.inherit = leader.fd < 0 ? rand() % 8 != 0 : leader.inherit;
	fd = event_open(&attr, storm->pid, cpus[cpu], leader.fd);
	if (fd < 0)
		fd = event_open(&attr, storm->pid, cpus[cpu], -1);
	if (fd < 0 && attr.type == PERF_TYPE_HARDWARE)
		return;

	*slot = (struct slot){ must(fd), cpu, attr.inherit };
	check(!set_output(fd, witnesses[cpu].ring->fd));
	/* Only a sampling event that is not inherited can have a limit. */
	if (attr.sample_period && !attr.inherit)
		must(ioctl(fd, PERF_EVENT_IOC_REFRESH, 1 + rand() % 3));
}

static void churn(struct slot *slot)
{
	if (slot->fd < 0) {
		open_slot(slot);
	} else if (rand() % 3) {
		close(slot->fd);
		slot->fd = -1;
	} else {
		must(ioctl(slot->fd, rand() % 2 ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
			   rand() % 2 ? PERF_IOC_FLAG_GROUP : 0));
	}
}

FIXTURE(wakeup_churn) {};

FIXTURE_SETUP(wakeup_churn)
{
	require_wakeups(cpus);
	/* A kernel without this setting also lacks the sched_stat tracepoints. */
	setting_write(SCHEDSTATS, "1");
	storm = shared_alloc(sizeof(*storm));
	storm->pid = start_stopped(run_generations, NULL);
	for (int i = 0; i < ARRAY_SIZE(tracepoints); i++)
		hold_tracepoint(tracepoint_id(tracepoints[i]));
	for (int i = 0; i < 2; i++)
		open_witness(&witnesses[i], cpus[i]);
}

NO_TEARDOWN(wakeup_churn);

TEST_F(wakeup_churn, under_wakeup_storm)
{
	srand(test_seed());
	resume(storm->pid);
	for (int step = 0; step < MIN_STEPS || storm->generations < MIN_GENERATIONS; step++) {
		if (step % 16 == 0)
			move_to_cpu(cpus[step / 16 % 2]);
		churn(&slots[rand() % SLOTS]);
		drain(&witnesses[0]);
		drain(&witnesses[1]);
	}
	storm->stop = true;
	EXPECT_TRUE(reap(storm->pid));

	for (struct witness *witness = witnesses; witness < witnesses + 2; witness++) {
		struct reading total = event_read(witness->ring->fd, PERF_FORMAT_LOST);

		drain(witness);
		EXPECT_LT(0, witness->samples);
		EXPECT_EQ(total.value, witness->samples + total.lost);
	}
}

TEST_MAIN(120)
