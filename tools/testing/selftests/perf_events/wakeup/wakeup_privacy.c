// SPDX-License-Identifier: GPL-2.0
/*
 * A wakeup is sampled in the waker, but must not tell the owner of the event
 * about it. The waker here is root, and the sleeper belongs to nobody.
 */
#include "harness.h"
#include "cgroup.h"
#include "wakeup.h"

static struct perf_event_attr attr;
static struct sleeper *sleeper;
static struct ring *ring;

FIXTURE(wakeup_privacy) {};

FIXTURE_VARIANT(wakeup_privacy) {
	uid_t owner;
};

FIXTURE_VARIANT_ADD(wakeup_privacy, nobody) { .owner = NOBODY };
FIXTURE_VARIANT_ADD(wakeup_privacy, root) { .owner = 0 };

FIXTURE_SETUP(wakeup_privacy)
{
	int cpus[2];

	require_wakeups(cpus);
	attr = tracepoint_attr(WAKING);
	attr.sample_period = 1;
	sleeper = sleeper_start(cpus[1], NOBODY);
}

NO_TEARDOWN(wakeup_privacy);

/*
 * Open attr as @owner, who may profile the kernel in its own tasks only, and
 * map its ring. Returns 0 or an error number.
 */
static int open_as(uid_t owner, __u64 sample_type)
{
	int fd, error, settings = undo_mark();

	attr.sample_type = sample_type;
	must(setting_write(SYSCTL("perf_event_paranoid"), "1"));
	check(!setresgid(owner, owner, 0) && !setresuid(owner, owner, 0));
	fd = event_open(&attr, sleeper->pid, sleeper->waker_cpu, -1);
	error = fd < 0 ? errno : 0;
	check(!setresuid(0, 0, 0) && !setresgid(0, 0, 0));
	undo_since(settings);

	if (!error)
		ring = ring_map(fd, attr, 1);
	return error;
}

static const struct sample *one_sample(void)
{
	sleeper_wake(sleeper, 1);
	check(ring_next_sample(ring));
	return &ring->sample;
}

TEST_F(wakeup_privacy, pid_is_the_sleeper)
{
	const struct sample *sample;

	ASSERT_EQ(0, open_as(variant->owner, PERF_SAMPLE_TID));
	sample = one_sample();
	EXPECT_EQ(sleeper->pid, sample->pid);
	EXPECT_EQ(sleeper->pid, sample->tid);
}

TEST_F(wakeup_privacy, no_registers_or_user_stack)
{
	const __u64 fields = PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
			     PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_AUX;
	const struct sample *sample;

	attr.sample_regs_user = 0x6;
	attr.sample_regs_intr = 0x6;
	attr.sample_stack_user = 512;
	skip_unless(!open_as(variant->owner, fields), "cannot sample registers");
	sample = one_sample();
	EXPECT_EQ(PERF_SAMPLE_REGS_ABI_NONE, sample->user_regs.abi);
	EXPECT_EQ(PERF_SAMPLE_REGS_ABI_NONE, sample->intr_regs.abi);
	EXPECT_EQ(0, sample->stack_size);
	EXPECT_EQ(0, sample->aux_size);
}

/* The kernel fetches the registers for a stack dump even if they are not wanted. */
TEST_F(wakeup_privacy, no_user_stack_without_registers)
{
	attr.sample_stack_user = 512;
	skip_unless(!open_as(variant->owner, PERF_SAMPLE_STACK_USER), "cannot dump the user stack");
	EXPECT_EQ(0, one_sample()->stack_size);
}

TEST_F(wakeup_privacy, kernel_callchain_needs_privilege)
{
	const struct sample *sample;

	ASSERT_EQ(0, open_as(variant->owner, PERF_SAMPLE_CALLCHAIN));
	sample = one_sample();
	EXPECT_EQ(0, sample->other_frames);
	EXPECT_EQ(!variant->owner, sample->kernel_frames > 0);
}

/* The raw record has the pid of the waker in its common fields. */
TEST_F(wakeup_privacy, raw_record_needs_privilege)
{
	EXPECT_EQ(variant->owner ? EPERM : 0, open_as(variant->owner, PERF_SAMPLE_RAW));
}

TEST_F(wakeup_privacy, cgroup_is_the_sleepers)
{
	int error = open_as(variant->owner, PERF_SAMPLE_CGROUP);
	const char *cgroup;

	skip_unless(error != EINVAL, "needs CONFIG_CGROUP_PERF");
	ASSERT_EQ(0, error);
	cgroup = cgroup_create();
	ASSERT_EQ(0, cg_enter(cgroup, sleeper->pid));
	EXPECT_EQ(cgroup_id(cgroup), one_sample()->cgroup);
}

TEST_F(wakeup_privacy, lost_record_names_the_sleeper)
{
	attr.sample_id_all = 1;
	ASSERT_EQ(0, open_as(variant->owner, PERF_SAMPLE_TID));
	/* Make the ring look full for one wakeup. */
	ring->page->data_tail = 1;
	sleeper_wake(sleeper, 1);
	ring->page->data_tail = 0;
	sleeper_wake(sleeper, 1);

	EXPECT_EQ(sleeper->pid, ring_expect(ring, PERF_RECORD_LOST)->tid);
	EXPECT_EQ(sleeper->pid, ring_expect(ring, PERF_RECORD_SAMPLE)->tid);
}

TEST_MAIN(120)
