// SPDX-License-Identifier: GPL-2.0
/*
 * An LBR call stack outlives a stop of its event until the next context switch,
 * and a switch touches no more of the LBR than the enabled events need.
 */
#include <sys/resource.h>

#include "harness.h"
#include "x86_lbr_frames.h"

#define COUNTERS	24	/* more than any PMU has */
#define ROUNDS		40	/* of two context switches each */
#define NEVER		(1ULL << 30)

/* Filters for the MSR tracepoints, for both kinds of LBR */
#define INFO_MSRS	"(msr >= 0xdc0 && msr < 0xde0) || (msr >= 0x1200 && msr < 0x1220)"
#define ENTRY_MSRS	"(msr >= 0x680 && msr < 0x6e0) || (msr >= 0x1500 && msr < 0x1620) || " \
			"msr == 0x14cf || " INFO_MSRS
#define LBR_MSRS	"msr == 0x1c8 || msr == 0x1c9 || msr == 0x1d9 || msr == 0x14ce || " \
			ENTRY_MSRS
#define ALL_MSRS	"msr > 0"

enum { BEFORE = 1, AFTER };

static void keep_others_away(void)
{
	struct sched_param param = { .sched_priority = 1 };

	skip_unless(!sched_setscheduler(0, SCHED_FIFO, &param), "needs SCHED_FIFO");
}

static long context_switches(void)
{
	struct rusage usage;

	must(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void run_undisturbed(void (*fn)(void *arg), void *arg)
{
	keep_others_away();
	for (int tries = 0; tries < 50; tries++) {
		long before = context_switches();

		lbr_run(fn, arg);
		if (context_switches() == before)
			return;
		usleep(10000);
	}
	skip_test("the CPU is too busy");
}

struct restart {
	struct lbr_step stop, start;
};

static struct restart restart_by_ioctl(void)
{
	int fd = recording.ring[0]->fd;

	return (struct restart){ STEP_IOCTL(fd, PERF_EVENT_IOC_DISABLE),
				 STEP_IOCTL(fd, PERF_EVENT_IOC_ENABLE) };
}

static lbr_frame void restart_twice(void *arg)
{
	struct restart *restart = arg;

	lbr_do(AFTER, restart->stop, restart->start, STEP_SPIN,
	       restart->stop, restart->start, STEP_SPIN);
}

static lbr_frame void stop_here(struct restart *restart)
{
	lbr_do(BEFORE, STEP_SPIN, restart->stop);
}

static lbr_frame void start_here(struct restart *restart)
{
	lbr_do(AFTER, restart->start, STEP_SPIN);
}

static lbr_frame void restart_elsewhere(void *restart)
{
	stop_here(restart);
	start_here(restart);
}

LBR_SCOPE_FIXTURE(restart);

TEST_F(restart, at_once)
{
	struct restart restart;

	lbr_record_frames(variant->pid);
	restart = restart_by_ioctl();
	run_undisturbed(restart_twice, &restart);
	EXPECT_FRAMES(AFTER, lbr_leaf, restart_twice);
}

TEST_F(restart, in_another_function)
{
	struct restart restart;

	lbr_record_frames(variant->pid);
	restart = restart_by_ioctl();
	run_undisturbed(restart_elsewhere, &restart);
	EXPECT_FRAMES(BEFORE, lbr_leaf, stop_here, restart_elsewhere);
	EXPECT_FRAMES(AFTER, lbr_leaf, start_here, restart_elsewhere);
}

TEST_F(restart, by_prctl)
{
	struct restart restart = { STEP(SYS_prctl, PR_TASK_PERF_EVENTS_DISABLE, 0, 0),
				   STEP(SYS_prctl, PR_TASK_PERF_EVENTS_ENABLE, 0, 0) };

	lbr_record_frames(variant->pid);
	run_undisturbed(restart_elsewhere, &restart);
	EXPECT_FRAMES(AFTER, lbr_leaf, start_here, restart_elsewhere);
}

static _Atomic bool restart_wanted;

static void *restart_on_request(void *arg)
{
	move_to_cpu(lbr_cpu[1]);
	for (;;) {
		while (!restart_wanted)
			usleep(1000);
		event_disable(recording.ring[0]->fd);
		event_enable(recording.ring[0]->fd);
		restart_wanted = false;
	}
	return NULL;
}

static lbr_frame void request_restart(void *arg)
{
	restart_wanted = true;
	while (restart_wanted)
		;
	lbr_look(AFTER);
}

TEST_F(restart, by_another_thread)
{
	move_to_cpu(lbr_cpu[1]);
	start_thread(restart_on_request, NULL);
	move_to_cpu(lbr_cpu[0]);

	lbr_record_frames(variant->pid);
	run_undisturbed(request_restart, NULL);
	EXPECT_FRAMES(AFTER, lbr_leaf, request_restart);
}

struct cost {
	int fd, writes;
	long count;
};

static void count_restart(void *arg)
{
	struct cost *cost = arg;

	cost->count = -event_count(cost->writes);
	event_disable(cost->fd);
	event_enable(cost->fd);
	cost->count += event_count(cost->writes);
}

TEST_F(restart, writes_no_entry)
{
	struct cost cost = { .writes = lbr_count_msrs("write_msr", ENTRY_MSRS) };

	lbr_record_frames(variant->pid);
	cost.fd = recording.ring[0]->fd;
	run_undisturbed(count_restart, &cost);
	EXPECT_EQ(0, cost.count);
}

struct accesses {
	long reads, writes;
};

/* The accesses to some MSRs during ROUNDS of turns with @peer. */
static struct accesses play(struct lbr_peer *peer, const char *msrs)
{
	int reads = lbr_count_msrs("read_msr", msrs), writes = lbr_count_msrs("write_msr", msrs);
	struct accesses accesses;

	lbr_play(peer, 2);
	accesses = (struct accesses){ -event_count(reads), -event_count(writes) };
	lbr_play(peer, ROUNDS);
	accesses.reads += event_count(reads);
	accesses.writes += event_count(writes);
	/* To close the last event of a tracepoint takes a grace period. */
	event_disable(reads);
	event_disable(writes);
	return accesses;
}

static long play_total(struct lbr_peer *peer, const char *msrs)
{
	struct accesses accesses = play(peer, msrs);

	return accesses.reads + accesses.writes;
}

/* A disabled event that needs a general counter, and takes no sample. */
static struct perf_event_attr quiet_attr(pid_t pid)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_HARDWARE,
						PERF_COUNT_HW_BRANCH_INSTRUCTIONS, NEVER);

	attr.inherit = pid != -1;
	return attr;
}

static int open_quiet_stacks(pid_t pid)
{
	return must_open(lbr_frames_attr(quiet_attr(pid)), pid, lbr_cpu[0], -1);
}

/* Leave no counter to other events, and few rotations that would tidy up after them. */
static void take_all_counters(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_HARDWARE,
						 PERF_COUNT_HW_BRANCH_INSTRUCTIONS);

	/* The timer runs out even after the setting is back, and so delays later tests. */
	skip_unless(!setting_write(CORE_PMU("perf_event_mux_interval_ms"), "3000"),
		    "cannot slow down rotation");
	attr.pinned = 1;
	for (int i = 0; i < COUNTERS; i++)
		must_open(attr, -1, lbr_cpu[0], -1);
}

/* @fd is disabled, and makes switches use the LBR only while it is not. */
static void check_cost_ends(struct __test_metadata *_metadata, int fd)
{
	struct lbr_peer *peer = lbr_peer_start(1);
	long base = play_total(peer, ALL_MSRS), cost;
	int tries = 10;

	event_enable(fd);
	EXPECT_GE(play_total(peer, LBR_MSRS), ROUNDS);
	event_disable(fd);
	EXPECT_EQ(0, play_total(peer, LBR_MSRS));
	/* Timers and other tasks add some, but a cost of each switch shows in every try. */
	do {
		cost = play_total(peer, ALL_MSRS);
	} while (cost >= base + 2 * ROUNDS && --tries);
	EXPECT_LT(cost, base + 2 * ROUNDS);
}

LBR_SCOPE_FIXTURE(switch_cost);

TEST_F(switch_cost, disabled_while_running)
{
	check_cost_ends(_metadata, open_quiet_stacks(variant->pid));
}

TEST_F(switch_cost, disabled_while_waiting)
{
	int fd = open_quiet_stacks(variant->pid);

	take_all_counters();
	check_cost_ends(_metadata, fd);
	EXPECT_EQ(0, event_count(fd));
}

TEST_F(switch_cost, leader_disabled_while_waiting)
{
	struct perf_event_attr attr = quiet_attr(variant->pid);
	int leader = must_open(attr, variant->pid, lbr_cpu[0], -1);

	attr.disabled = 0;
	must_open(lbr_frames_attr(attr), variant->pid, lbr_cpu[0], leader);
	take_all_counters();
	check_cost_ends(_metadata, leader);
	EXPECT_EQ(0, event_count(leader));
}

TEST_F(switch_cost, ends_with_the_last_that_waits)
{
	int first = open_quiet_stacks(variant->pid), second = open_quiet_stacks(variant->pid);
	struct lbr_peer *peer = lbr_peer_start(1);

	take_all_counters();
	event_enable(first);
	event_enable(second);
	event_disable(first);
	EXPECT_GE(play_total(peer, LBR_MSRS), ROUNDS);
	close(second);
	EXPECT_EQ(0, play_total(peer, LBR_MSRS));
}

TEST_F(switch_cost, has_no_info_register)
{
	struct accesses info;
	struct lbr_peer *peer;
	int tries = 5;

	keep_others_away();
	event_enable(open_quiet_stacks(variant->pid));
	peer = lbr_peer_start(1);
	ASSERT_GE(play_total(peer, LBR_MSRS), ROUNDS);

	/* A CPU-wide event also sees kernel threads, and those start with a wipe. */
	do {
		info = play(peer, INFO_MSRS);
		EXPECT_EQ(0, info.reads);
	} while (variant->pid && info.writes > 2 * ROUNDS && --tries);
	EXPECT_LE(info.writes, variant->pid ? 2 * ROUNDS : 0);
}

/*
 * The INFO registers are left behind when a stack is restored without them. So
 * one thread fills them with the cycles of slow calls. The other makes quick
 * calls, sleeps meanwhile, and only then begins to ask for cycles.
 */
#define SLOW_CYCLES	20000
#define QUICK_CALLS	8

static struct {
	int plain, timed;	/* the events of the quick thread */
	int go[2], done[2];
	bool change_asleep;
} duel;

static struct ring *open_timed(bool disabled)
{
	struct perf_event_attr attr = lbr_frames_attr(lbr_attr());

	attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;
	attr.disabled = disabled;
	return ring_map(must_open(attr, 0, -1, -1), attr, 64);
}

static lbr_frame void call_slowly(int depth)
{
	char byte;

	cause_branches(4 * SLOW_CYCLES);
	if (depth)
		call_slowly(depth - 1);
	else
		lbr_do(BEFORE, STEP_SPIN, STEP_WRITE(duel.done[1], "."),
		       STEP_READ(duel.go[0], &byte));
}

static void *slow_thread(void *arg)
{
	struct ring *ring = open_timed(false);
	char byte;

	must(write(duel.done[1], ".", 1));
	must(read(duel.go[0], &byte, 1));
	if (duel.change_asleep) {
		event_disable(duel.plain);
		event_enable(duel.timed);
	}
	call_slowly(LBR_MAX_ENTRIES);
	return ring;
}

static lbr_frame void call_quickly(void *calls)
{
	char byte;

	if ((long)calls > 1)
		call_quickly(calls - 1);
	else
		lbr_do(AFTER, STEP_WRITE(duel.go[1], "."), STEP_READ(duel.done[0], &byte),
		       STEP_IOCTL(duel.plain, PERF_EVENT_IOC_DISABLE),
		       STEP_IOCTL(duel.timed, PERF_EVENT_IOC_ENABLE), STEP_SPIN);
}

static int slow_calls(const struct lbr_stack *stack)
{
	int slow = 0;

	for (int i = 0; i < stack->nr; i++)
		slow += stack->entries[i].cycles >= SLOW_CYCLES;
	return slow;
}

LBR_FIXTURE(cycles);

FIXTURE_VARIANT(cycles) {
	bool change_asleep;
};

FIXTURE_VARIANT_ADD(cycles, wanted_while_running) { .change_asleep = false };
FIXTURE_VARIANT_ADD(cycles, wanted_while_asleep) { .change_asleep = true };

TEST_F(cycles, are_not_those_of_another_task)
{
	struct perf_event_attr plain = user_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
						 NEVER);
	struct ring *timed = open_timed(true);
	pthread_t thread;
	char byte;

	keep_others_away();
	check(!pipe(duel.go) && !pipe(duel.done));
	duel.change_asleep = variant->change_asleep;
	duel.timed = timed->fd;
	duel.plain = must_open(lbr_frames_attr(plain), 0, -1, -1);
	thread = start_thread(slow_thread, NULL);
	must(read(duel.done[0], &byte, 1));

	event_enable(duel.plain);
	lbr_run(call_quickly, (void *)QUICK_CALLS);
	must(write(duel.go[1], ".", 1));
	ASSERT_GT(lbr_gather(join_thread(thread)), 0);
	ASSERT_GT(lbr_gather(timed), 0);

	skip_unless(slow_calls(lbr_next_stack(BEFORE, NULL)), "the LBR counts no cycles");
	for_each_stack(stack, AFTER) {
		EXPECT_EQ(QUICK_CALLS + 1, stack->nr);
		/* An interrupt can delay a call. */
		EXPECT_LT(slow_calls(stack), QUICK_CALLS / 2);
	}
}

TEST_MAIN(120)
