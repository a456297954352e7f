// SPDX-License-Identifier: GPL-2.0
/* Records that name tasks and their code, with and without attr.describe. */
#include "harness.h"
#include "process.h"

static int cpu[2];

FIXTURE(names) {};

FIXTURE_SETUP(names)
{
	require_two_cpus(cpu);
}

NO_TEARDOWN(names);

static void *map_code(void *address)
{
	return mmap(address, getpagesize(), PROT_READ | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

static bool covers(const struct sample *record, const void *address)
{
	return record->header.type == PERF_RECORD_MMAP &&
	       (uintptr_t)address - record->body[1] < record->body[2];
}

TEST_F(names, moved_code_is_reported)
{
	void *from = map_code((void *)0x10000000), *to = (void *)0x20000000;
	struct perf_event_attr attr = dummy_attr();
	struct ring *ring;
	int records = 0, size = getpagesize();

	attr.mmap = 1;
	attr.disabled = 0;
	ring = ring_open(attr, 0, -1, -1, 4);
	ASSERT_EQ(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to), to);
	ASSERT_EQ(mremap(to, size, 2 * size, 0), to);

	for_each_record(record, ring)
		records += covers(record, to) + covers(record, to + size);
	EXPECT_EQ(records, 3);
}

static void *own_tid(void *arg)
{
	return (void *)(long)gettid();
}

/* A thread has reaped itself by its last context switch. */
static void *check_last_switch(void *arg)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE,
						 PERF_COUNT_SW_CONTEXT_SWITCHES);
	struct ring *ring;
	int own = 0;
	pid_t tid;

	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_TID;
	ring = ring_open(attr, -1, cpu[0], -1, 16);
	tid = (long)run_thread(own_tid, NULL);
	usleep(50000);

	for_each_sample(sample, ring) {
		check(sample->tid != -1 && sample->pid != -1);
		own += sample->tid == tid && sample->pid == getpid();
	}
	check(own);
	return NULL;
}

static void in_pid_namespace(workload_fn fn, void *arg)
{
	pid_t init;

	skip_unless(!unshare(CLONE_NEWPID), "needs pid namespaces");
	init = must(fork());
	if (!init) {
		fn(arg);
		_exit(0);
	}
	check(reap(init));
}

TEST_F(names, last_sample_has_its_ids)
{
	require_root();
	check_last_switch(NULL);
	in_pid_namespace(check_last_switch, NULL);
}

FIXTURE(describe) {
	struct puppet puppet;
};

static struct perf_event_attr describe_attr(void)
{
	struct perf_event_attr attr = user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);

	attr.sample_type = PERF_SAMPLE_TID;
	attr.sample_id_all = 1;
	attr.disabled = 0;
	attr.comm = 1;
	attr.mmap = 1;
	attr.describe = 1;
	return attr;
}

static void *fault(void *times)
{
	for (long i = 0; i < (long)times; i++)
		cause_fault();
	return NULL;
}

static void *leave(void *arg)
{
	_exit(0);
}

static void *exec_true(void *arg)
{
	execl("/bin/true", "true", NULL);
	die("true: %m");
}

FIXTURE_SETUP(describe)
{
	require_two_cpus(cpu);
	skip_unless(event_available(describe_attr()), "needs attr.describe");
	self->puppet = puppet_start(2);
}

NO_TEARDOWN(describe);

/* Consume @ring. Returns how many names it had of @tid, none of them after a sample. */
static int names_of(struct ring *ring, pid_t tid)
{
	int names = 0, samples = 0;

	for_each_record(record, ring) {
		if (record->tid != tid)
			continue;
		samples += record->header.type == PERF_RECORD_SAMPLE;
		if (record->header.type == PERF_RECORD_COMM) {
			check(!samples && !strcmp((const char *)&record->body[1], "names"));
			names++;
		}
	}
	check(samples);
	return names;
}

static struct ring *watch(struct perf_event_attr attr, pid_t tid, size_t pages)
{
	return ring_open(attr, tid, cpu[0], -1, pages);
}

TEST_F(describe, name_comes_once_for_each_recording)
{
	pid_t tid = puppet_tid(self->puppet, 1);
	struct ring *first = watch(describe_attr(), tid, 8), *second;

	puppet_run(self->puppet, 1, fault, 5);
	EXPECT_EQ(names_of(first, tid), 1);

	second = watch(describe_attr(), tid, 8);
	for (int round = 0; round < 3; round++) {
		puppet_run(self->puppet, 1, fault, 5);
		EXPECT_EQ(names_of(first, tid), 0);
		EXPECT_EQ(names_of(second, tid), !round);
	}

	event_enable(first->fd);
	puppet_run(self->puppet, 1, fault, 5);
	EXPECT_EQ(names_of(first, tid), 1);
	EXPECT_EQ(names_of(second, tid), 0);
}

/* How many records of @ring cover @address. */
static int maps_of(struct ring *ring, const void *address)
{
	int maps = 0;

	for_each_record(record, ring)
		maps += covers(record, address);
	return maps;
}

TEST_F(describe, mappings_come_before_they_go)
{
	workload_fn ends[] = { leave, exec_true };

	for (int i = 0; i < ARRAY_SIZE(ends); i++) {
		struct puppet puppet = puppet_start(1);
		struct ring *ring = watch(describe_attr(), puppet.pid, 16);

		puppet_run(puppet, 0, fault, 1);
		EXPECT_EQ(maps_of(ring, fault), 0);
		puppet_post(puppet, 0, ends[i], 0);
		ASSERT_TRUE(reap(puppet.pid));
		EXPECT_GE(maps_of(ring, fault), 1);
	}
}

TEST_F(describe, nothing_without_a_sample)
{
	struct perf_event_attr attr = describe_attr();
	struct ring *ring;

	attr.sample_period = 1000000;
	ring = watch(attr, self->puppet.pid, 4);
	puppet_run(self->puppet, 0, fault, 1);
	puppet_post(self->puppet, 0, leave, 0);
	ASSERT_TRUE(reap(self->puppet.pid));
	EXPECT_EQ(maps_of(ring, fault), 0);
}

TEST_F(describe, lost_mapping_is_told_again)
{
	struct puppet puppet = puppet_start(1);
	struct ring *ring = watch(describe_attr(), puppet.pid, 4);
	void *code = (void *)0x10000000;

	puppet_run(puppet, 0, fault, 1);
	EXPECT_EQ(names_of(ring, puppet.pid), 1);
	puppet_run(puppet, 0, fault, 2000);
	puppet_run(puppet, 0, map_code, (long)code);
	EXPECT_EQ(maps_of(ring, code), 0);

	puppet_run(puppet, 0, fault, 1);
	EXPECT_EQ(names_of(ring, puppet.pid), 1);
	kill_process(puppet.pid);
	EXPECT_EQ(maps_of(ring, code), 1);
}

/* It could not read them in /proc. */
TEST_F(describe, ordinary_user_is_not_told_of_others)
{
	struct ring *ring;

	require_root();
	must(setting_write(SYSCTL("perf_event_paranoid"), "0"));
	become_user(NOBODY);
	ring = watch(describe_attr(), -1, 32);

	puppet_run(self->puppet, 0, fault, 3);
	EXPECT_EQ(names_of(ring, self->puppet.pid), 0);
	puppet_post(self->puppet, 0, leave, 0);
	ASSERT_TRUE(reap(self->puppet.pid));
	EXPECT_EQ(maps_of(ring, fault), 0);
}

static void *rename_and_fault(void *arg)
{
	cause_comm();
	return fault((void *)20);
}

static void *watch_outsider(void *puppet)
{
	struct ring *ring = watch(describe_attr(), -1, 32);
	int outside = 0;

	puppet_run(*(struct puppet *)puppet, 0, rename_and_fault, 0);
	for_each_record(record, ring) {
		check(record->tid);
		if (record->tid == PERF_PID_OUTSIDE) {
			check_eq(record->header.type, PERF_RECORD_SAMPLE);
			outside++;
		}
	}
	check(outside >= 20);
	return NULL;
}

TEST_F(describe, outsider_has_an_id_and_no_name)
{
	require_root();
	in_pid_namespace(watch_outsider, &self->puppet);
}

TEST_MAIN(120)
