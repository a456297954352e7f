// SPDX-License-Identifier: GPL-2.0
/* Software events, tracepoints and breakpoints sample the user call stack from the LBR. */
#include <linux/hw_breakpoint.h>

#include "harness.h"
#include "x86_lbr_frames.h"

#define USER_STACK	(PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK)
#define CLOCK_LAPS	(10 * 1000 * 1000)
#define CLOCK_SPINS	100
#define CLOCK_BYTES	1024	/* a few samples */

enum { FIRST = 1, SLEPT, MOVED, RETURNED };

enum source { FAULTS, CPU_CLOCK, TASK_CLOCK, SWITCHES, MIGRATIONS, SYSCALL, KPROBE, BREAKPOINT };

static _Alignas(4096) char page[4096];

static struct perf_event_attr software_attr(__u64 config, __u64 period, bool user_only)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, config);

	attr.sample_period = period;
	attr.exclude_kernel = user_only;
	return attr;
}

static struct perf_event_attr plain_attr(enum source source)
{
	struct perf_event_attr attr;

	switch (source) {
	case FAULTS:
		return software_attr(PERF_COUNT_SW_PAGE_FAULTS, 1, true);
	case CPU_CLOCK:
		return software_attr(PERF_COUNT_SW_CPU_CLOCK, MSEC, true);
	case TASK_CLOCK:
		return software_attr(PERF_COUNT_SW_TASK_CLOCK, MSEC, true);
	case SWITCHES:
		return software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES, 1, false);
	case MIGRATIONS:
		return software_attr(PERF_COUNT_SW_CPU_MIGRATIONS, 1, false);
	case SYSCALL:
		attr = tracepoint_attr("syscalls/sys_enter_getppid");
		break;
	case KPROBE:
		skip_unless(pmu_type("kprobe") >= 0, "needs CONFIG_KPROBE_EVENTS");
		attr = event_attr(pmu_type("kprobe"), 0);
		attr.kprobe_func = (uintptr_t)"__x64_sys_getppid";
		break;
	default:
		attr = event_attr(PERF_TYPE_BREAKPOINT, 0);
		attr.bp_type = HW_BREAKPOINT_W;
		attr.bp_addr = (uintptr_t)page;
		attr.bp_len = 1;
		attr.exclude_kernel = 1;
	}
	attr.sample_period = 1;
	return attr;
}

static struct perf_event_attr source_attr(enum source source)
{
	return lbr_frames_attr(plain_attr(source));
}

static uint64_t bytes_recorded(void)
{
	uint64_t sum = 0;

	for (int i = 0; i < LBR_CPUS && recording.ring[i]; i++)
		sum += ring_head(recording.ring[i]);
	return sum;
}

static lbr_frame void cause(enum source source, int label)
{
	uint64_t enough;

	switch (source) {
	case FAULTS:
	case BREAKPOINT:
		lbr_do(label, STEP(SYS_madvise, page, sizeof(page), MADV_DONTNEED),
		       STEP_STORE(page));
		break;
	case CPU_CLOCK:
	case TASK_CLOCK:
		/* A guest on a busy host can run for long without an interrupt of its timer. */
		enough = bytes_recorded() + CLOCK_BYTES;
		for (int i = 0; i < CLOCK_SPINS && bytes_recorded() < enough; i++)
			lbr_do(label, STEP(LBR_NR_SPIN, CLOCK_LAPS, 0, 0));
		break;
	case SWITCHES:
		/* A nap is no switch if its timer has already fired. */
		lbr_do(label, STEP_NAP, STEP_MOVE(1), STEP_MOVE(0));
		break;
	case MIGRATIONS:
		lbr_do(label, STEP_MOVE(1), STEP_MOVE(0));
		break;
	default:
		lbr_do(label, STEP(SYS_getppid, 0, 0, 0));
	}
}

static lbr_frame void inner(enum source source)
{
	cause(source, FIRST);
	lbr_do(LBR_OUTSIDE, STEP_NAP);
	cause(source, SLEPT);
	lbr_do(LBR_OUTSIDE, STEP_MOVE(1));
	cause(source, MOVED);
	lbr_do(LBR_OUTSIDE, STEP_MOVE(0));
}

static lbr_frame void outer(void *source)
{
	inner((long)source);
	cause((long)source, RETURNED);
}

static void check_whole(struct __test_metadata *_metadata, enum source source)
{
	lbr_run(outer, (void *)source);
	EXPECT_FRAMES(FIRST, lbr_leaf, cause, inner, outer);
	EXPECT_FRAMES(SLEPT, lbr_leaf, cause, inner, outer);
	EXPECT_FRAMES(MOVED, lbr_leaf, cause, inner, outer);
	EXPECT_FRAMES(RETURNED, lbr_leaf, cause, outer);
}

LBR_FIXTURE(event);

FIXTURE_VARIANT(event) {
	enum source source;
};

FIXTURE_VARIANT_ADD(event, page_faults) { .source = FAULTS };
FIXTURE_VARIANT_ADD(event, cpu_clock) { .source = CPU_CLOCK };
FIXTURE_VARIANT_ADD(event, task_clock) { .source = TASK_CLOCK };
FIXTURE_VARIANT_ADD(event, context_switches) { .source = SWITCHES };
FIXTURE_VARIANT_ADD(event, migrations) { .source = MIGRATIONS };
FIXTURE_VARIANT_ADD(event, system_call) { .source = SYSCALL };
FIXTURE_VARIANT_ADD(event, kprobe) { .source = KPROBE };
FIXTURE_VARIANT_ADD(event, breakpoint) { .source = BREAKPOINT };

/* One event that follows the task to any CPU. */
static void record_self(enum source source)
{
	struct perf_event_attr attr = source_attr(source);

	recording.ring[0] = ring_map(must_open(attr, 0, -1, -1), attr, 64);
}

TEST_F(event, per_task)
{
	record_self(variant->source);
	check_whole(_metadata, variant->source);
}

/* A task clock cannot be CPU-wide, but it can be bound to a CPU. */
TEST_F(event, per_cpu)
{
	lbr_record_attr(source_attr(variant->source), variant->source == TASK_CLOCK ? 0 : -1, 0);
	check_whole(_metadata, variant->source);
}

TEST_F(event, other_branches_are_refused)
{
	static const __u64 types[] = {
		PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY,
		PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY_CALL,
		PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_CALL_STACK,
		USER_STACK | PERF_SAMPLE_BRANCH_KERNEL,
		USER_STACK | PERF_SAMPLE_BRANCH_COND,
		USER_STACK | PERF_SAMPLE_BRANCH_TYPE_SAVE,
	};
	struct perf_event_attr attr = source_attr(variant->source);

	for (int i = 0; i < ARRAY_SIZE(types); i++) {
		attr.branch_sample_type = types[i];
		EXPECT_EQ(EOPNOTSUPP, open_error(attr, 0, -1, -1))
			TH_LOG("branch_sample_type %#llx", types[i]);
	}
}

LBR_SCOPE_FIXTURE(beside);

static struct ring *open_hardware(struct perf_event_attr attr, pid_t pid, int cpu)
{
	attr.pinned = 1;
	return ring_map(must_open(attr, pid, cpu, -1), attr, 64);
}

static lbr_frame void look(void *arg)
{
	lbr_do(FIRST, STEP_SPIN, STEP_NAP, STEP_SPIN);
}

TEST_F(beside, hardware_call_stacks)
{
	struct ring *hardware;

	lbr_record_attr(source_attr(FAULTS), variant->pid, 0);
	hardware = open_hardware(lbr_frames_attr(lbr_attr()), variant->pid, lbr_cpu[0]);
	check_whole(_metadata, FAULTS);

	ring_discard(hardware);
	lbr_run(look, NULL);
	EXPECT_GT(lbr_gather(hardware), 0);
	EXPECT_FRAMES(FIRST, lbr_leaf, look);

	ring_close(hardware);
	check_whole(_metadata, FAULTS);
}

static lbr_frame void leave_to_other_filter(int fd)
{
	cause(FAULTS, FIRST);
	lbr_do(LBR_OUTSIDE, STEP_IOCTL(fd, PERF_EVENT_IOC_ENABLE));
}

static lbr_frame void take_back(int fd)
{
	cause(FAULTS, SLEPT);
	lbr_do(LBR_OUTSIDE, STEP_NAP);
	cause(FAULTS, SLEPT);
	lbr_do(LBR_OUTSIDE, STEP_SPIN, STEP_IOCTL(fd, PERF_EVENT_IOC_DISABLE));
	cause(FAULTS, RETURNED);
}

static lbr_frame void lend_lbr(void *other)
{
	leave_to_other_filter(((struct ring *)other)->fd);
	take_back(((struct ring *)other)->fd);
}

TEST_F(beside, other_filter)
{
	struct perf_event_attr attr = lbr_filter_attr(PERF_SAMPLE_BRANCH_ANY);
	const struct sample *sample;
	struct ring *other;

	lbr_record_attr(source_attr(FAULTS), variant->pid, 0);
	attr.disabled = 1;
	other = open_hardware(attr, variant->pid, lbr_cpu[0]);

	lbr_run(lend_lbr, other);
	EXPECT_FRAMES(FIRST, lbr_leaf, cause, leave_to_other_filter, lend_lbr);
	EXPECT_NO_FRAMES(SLEPT);
	EXPECT_FRAMES(RETURNED, lbr_leaf, cause);

	/* The other event has had its branches. */
	sample = ring_next_sample(other);
	EXPECT_TRUE(sample && sample->nr_branches > 2);
	check_whole(_metadata, FAULTS);
}

static lbr_frame void wake(void *arg)
{
	struct lbr_peer *peer = arg;
	char turn;

	check(eventually(task_state(peer->tid) == 'S', 10000));
	lbr_do(FIRST, STEP_WRITE(peer->in[1], "."), STEP_READ(peer->out[0], &turn));
}

static struct ring *open_wakeups(pid_t pid, pid_t woken)
{
	struct perf_event_attr attr = lbr_frames_attr(tracepoint_attr("sched/sched_waking"));

	attr.sample_period = 1;
	return ring_map(event_filter(must_open(attr, pid, lbr_cpu[0], -1), "pid == %d", woken),
			attr, 8);
}

/* The events of both tasks get the sample, but only the waker's may see its stack. */
TEST(wakeup_has_no_stack_of_another_task)
{
	struct ring *waker, *woken;
	struct lbr_peer *peer;
	int samples = 0;

	require_call_stacks();
	peer = lbr_peer_start(1);
	waker = open_wakeups(0, peer->tid);
	woken = open_wakeups(peer->tid, peer->tid);

	lbr_run(wake, peer);
	lbr_gather(waker);
	EXPECT_FRAMES(FIRST, lbr_leaf, wake);
	for_each_sample(sample, woken) {
		EXPECT_EQ(0, sample->nr_branches);
		samples++;
	}
	EXPECT_GT(samples, 0);
}

static void *run_in_thread(void *_metadata)
{
	check_whole(_metadata, FAULTS);
	return NULL;
}

TEST(inherited)
{
	require_call_stacks();
	lbr_record_attr(source_attr(FAULTS), 0, 0);
	run_thread(run_in_thread, _metadata);
}

TEST(ordinary_user)
{
	static const enum source sources[] = { FAULTS, CPU_CLOCK, TASK_CLOCK, BREAKPOINT };

	require_call_stacks();
	must(setting_write(SYSCTL("perf_event_paranoid"), "2"));
	become_user(NOBODY);
	EXPECT_EQ(EACCES, open_error(source_attr(FAULTS), -1, lbr_cpu[0], -1));

	for (int i = 0; i < ARRAY_SIZE(sources); i++) {
		record_self(sources[i]);
		check_whole(_metadata, sources[i]);
		lbr_stop();
	}
}

TEST_MAIN(120)
