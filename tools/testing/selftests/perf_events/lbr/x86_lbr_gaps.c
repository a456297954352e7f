// SPDX-License-Identifier: GPL-2.0
/*
 * After a task has run unrecorded, its LBR call stack may lack the frames that
 * it entered meanwhile, but has none that it has left.
 */
#include <cpuid.h>

#include "cgroup.h"
#include "harness.h"
#include "x86_lbr.h"

#define MSR_LBR_TOS		0x1c9
#define MSR_LBR_FROM		0x680
#define MSR_ARCH_LBR_FROM	0x1500
#define GUEST_ADDRESS		0x12345000

/* Stop being recorded in one lane, and start again in another. */
static void check_gap(struct __test_metadata *_metadata, struct lbr_step leave,
		      struct lbr_step enter)
{
	for (int round = 0; round < 4; round++) {
		lbr_visit(1, LBR_ANY_DEPTH, STEP_NAP, leave);
		lbr_visit(2, LBR_ANY_DEPTH, enter, STEP_SPIN, STEP_NAP, STEP_SPIN);
	}
	EXPECT_NO_WRONG_STACK();

	lbr_nap(4);
	EXPECT_WHOLE_STACKS();
}

LBR_SCOPE_FIXTURE(gap);

TEST_F(gap, disabled)
{
	lbr_record(variant->pid);
	check_gap(_metadata, STEP_IOCTL(recording.ring[0]->fd, PERF_EVENT_IOC_DISABLE),
		  STEP_IOCTL(recording.ring[0]->fd, PERF_EVENT_IOC_ENABLE));
}

TEST_F(gap, other_cpu)
{
	lbr_record(variant->pid);
	event_disable(recording.ring[1]->fd);
	check_gap(_metadata, STEP_MOVE(1), STEP_MOVE(0));
}

TEST_F(gap, other_filter_takes_turns)
{
	int fd;

	lbr_record(variant->pid);
	fd = must_open(lbr_filter_attr(PERF_SAMPLE_BRANCH_ANY), variant->pid, lbr_cpu[0], -1);
	while (lbr_collect() < 200 || event_count(fd) < 200 * LBR_PERIOD)
		lbr_visit(1, LBR_ANY_DEPTH, STEP_SPIN, STEP_SPIN, STEP_SPIN);
	EXPECT_NO_WRONG_STACK();
}

/* The test plays KVM, and the MSR device stands in for the accesses of a guest. */
LBR_FIXTURE(guest);

FIXTURE_VARIANT(guest) {
	__u64 host_filter;
};

FIXTURE_VARIANT_ADD(guest, beside_call_stacks) { .host_filter = PERF_SAMPLE_BRANCH_CALL_STACK };
FIXTURE_VARIANT_ADD(guest, beside_other_filter) { .host_filter = PERF_SAMPLE_BRANCH_ANY };

static uint64_t read_msr(int device, off_t msr)
{
	uint64_t value;

	check(pread(device, &value, 8, msr) == 8);
	return value;
}

/* The MSR with the source of the newest entry. */
static off_t newest_msr(int device)
{
	unsigned int eax, ebx, ecx, edx;

	__cpuid_count(7, 0, eax, ebx, ecx, edx);
	return edx & (1 << 19) ? MSR_ARCH_LBR_FROM : MSR_LBR_FROM + read_msr(device, MSR_LBR_TOS);
}

TEST_F(guest, has_no_gap)
{
	int device = open(path_of("/dev/cpu/%d/msr", lbr_cpu[0]), O_RDWR);
	struct perf_event_attr host = lbr_filter_attr(variant->host_filter);
	struct perf_event_attr attr = lbr_guest_attr();
	uint64_t value = GUEST_ADDRESS;
	off_t newest;

	skip_unless(device >= 0, "needs /dev/cpu/%d/msr", lbr_cpu[0]);
	host.pinned = 1;
	lbr_record_attr(host, -1, 0);
	must_open(attr, 0, -1, -1);
	newest = newest_msr(device);
	EXPECT_EQ(0, read_msr(device, newest));
	skip_unless(pwrite(device, &value, 8, newest) == 8, "cannot write MSRs: %m");

	/* Neither a second such event, which is refused, nor a new filter matters. */
	attr.pinned = 0;
	must_open(attr, 0, -1, -1);
	move_to_cpu(lbr_cpu[1]);
	move_to_cpu(lbr_cpu[0]);
	lbr_stop();
	lbr_nap(2);
	EXPECT_EQ(GUEST_ADDRESS, read_msr(device, newest));
}

FIXTURE(cgroup) {
	int inside, outside;	/* cgroup.procs */
};

FIXTURE_SETUP(cgroup)
{
	int dir;

	require_call_stacks();
	dir = must(open(cgroup_create(), O_RDONLY | O_DIRECTORY));
	self->inside = must(openat(dir, "cgroup.procs", O_WRONLY));
	self->outside = must(openat(dir, "../cgroup.procs", O_WRONLY));
	lbr_record_attr(lbr_attr(), dir, PERF_FLAG_PID_CGROUP);
	must(write(self->inside, "0", 1));
}

NO_TEARDOWN(cgroup)

TEST_F(cgroup, member_has_no_gap)
{
	lbr_nap(10);
	lbr_match(10);
	EXPECT_WHOLE_STACKS();
}

TEST_F(cgroup, leave_and_return)
{
	check_gap(_metadata, STEP_WRITE(self->outside, "0"), STEP_WRITE(self->inside, "0"));
}

TEST_MAIN(300)
