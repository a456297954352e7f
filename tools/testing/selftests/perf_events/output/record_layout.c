// SPDX-License-Identifier: GPL-2.0
/*
 * The bytes of each type of record that needs no hardware PMU, against their
 * description in <linux/perf_event.h>.
 */
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "bpf_prog.h"
#include "cgroup.h"
#include "harness.h"
#include "layout.h"

#define SOFTWARE(name)	.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##name
#define DUMMY		SOFTWARE(DUMMY), .exclude_kernel = 1
#define FAULTS		SOFTWARE(PAGE_FAULTS), .exclude_kernel = 1, .sample_period = 1

/* Copy the start of a record's body into the structure @body. */
#define READ_BODY(body)	memcpy(&(body), record->word, sizeof(body))

/* Check that zeroes fill @size bytes to a whole word. Returns the size with them. */
static size_t check_padding(const void *at, size_t size)
{
	for (; size % 8; size++)
		check_eq(((const char *)at)[size], 0);
	return size;
}

/* Returns the size with its padding. */
static size_t check_string(const void *at, const char *want)
{
	if (strcmp(at, want))
		die("the record has \"%s\", not \"%s\"", (const char *)at, want);
	return check_padding(at, strlen(want) + 1);
}

static void fault(struct scene *scene)
{
	cause_fault();
}

static void rename_task(struct scene *scene)
{
	cause_comm();
}

static void run_child(struct scene *scene)
{
	scene->child = cause_child();
}

static size_t sample_body(const struct scene *scene, const struct record *record)
{
	check_eq(record->word[record_words(record) - 1], scene->ring->attr.sample_period);
	return 3 * sizeof(uint64_t);
}

/* The address and the instruction pointer lie between the id fields. */
TEST(sample)
{
	CHECK_LAYOUT(PERF_RECORD_SAMPLE,
		     { FAULTS,
		       .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD },
		     fault, sample_body, .misc = PERF_RECORD_MISC_USER);
}

static size_t comm_body(const struct scene *scene, const struct record *record)
{
	return check_task(record->word, getpid()) + check_string(&record->word[1], TEST_COMM);
}

TEST(comm)
{
	CHECK_LAYOUT(PERF_RECORD_COMM, { DUMMY, .comm = 1 }, rename_task, comm_body);
}

static void lose_two(struct scene *scene)
{
	event_pause(scene->ring->fd, true);
	cause_comm();
	cause_comm();
	event_pause(scene->ring->fd, false);
	cause_comm();
}

static size_t lost_body(const struct scene *scene, const struct record *record)
{
	check_eq(record->word[0], scene->id);
	check_eq(record->word[1], 2);
	return 16;
}

TEST(lost)
{
	CHECK_LAYOUT(PERF_RECORD_LOST, { DUMMY, .comm = 1 }, lose_two, lost_body);
}

static size_t task_body(const struct scene *scene, const struct record *record)
{
	struct { uint32_t pid, ppid, tid, ptid; uint64_t time; } body;

	READ_BODY(body);
	check_eq(body.pid, scene->child);
	check_eq(body.tid, scene->child);
	check_eq(body.ppid, getpid());
	check_eq(body.ptid, getpid());
	check(body.time >= scene->start && body.time <= scene->end);
	return sizeof(body);
}

TEST(task_fork)
{
	CHECK_LAYOUT(PERF_RECORD_FORK, { DUMMY, .task = 1 }, run_child, task_body);
}

TEST(task_exit)
{
	CHECK_LAYOUT(PERF_RECORD_EXIT, { DUMMY, .task = 1, .inherit = 1 },
		     run_child, task_body, .by_child = true);
}

static size_t read_body(const struct scene *scene, const struct record *record)
{
	check_task(record->word, scene->child);
	check_eq(record->word[1], 0);
	check_eq(record->word[2], scene->id);
	check_eq(record->word[3], 0);
	return 32;
}

TEST(child_count)
{
	CHECK_LAYOUT(PERF_RECORD_READ,
		     { DUMMY, .inherit = 1, .inherit_stat = 1,
		       .read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST },
		     run_child, read_body, .by_child = true);
}

/* The test enables the event, so the first switch is one away from it. */
#define SWITCH_OUT	.misc = PERF_RECORD_MISC_SWITCH_OUT,			\
			.misc_ignored = PERF_RECORD_MISC_SWITCH_OUT_PREEMPT

static size_t switch_body(const struct scene *scene, const struct record *record)
{
	if (record->header.type == PERF_RECORD_SWITCH)
		return 0;
	check(((const uint32_t *)record->word)[1] != getpid());
	return 8;
}

TEST(task_switch)
{
	CHECK_LAYOUT(PERF_RECORD_SWITCH, { DUMMY, .context_switch = 1 },
		     run_child, switch_body, SWITCH_OUT);
}

TEST(cpu_switch)
{
	CHECK_LAYOUT(PERF_RECORD_SWITCH_CPU_WIDE, { DUMMY, .context_switch = 1 },
		     run_child, switch_body, SWITCH_OUT, .cpu_wide = true);
}

static size_t namespaces_body(const struct scene *scene, const struct record *record)
{
	const struct perf_ns_link_info *links = (const void *)&record->word[2];
	struct stat mnt;

	must(stat("/proc/self/ns/mnt", &mnt));
	check_task(record->word, scene->child);
	check(record->word[1] >= NR_NAMESPACES);
	check_eq(links[MNT_NS_INDEX].dev, mnt.st_dev);
	check_eq(links[MNT_NS_INDEX].ino, mnt.st_ino);
	return 16 + record->word[1] * sizeof(*links);
}

TEST(namespaces)
{
	CHECK_LAYOUT(PERF_RECORD_NAMESPACES, { DUMMY, .namespaces = 1 },
		     run_child, namespaces_body);
}

static struct {
	void *start;
	struct stat stat;
} mapping;

/* Two pages from the second page of a file. */
static void map_file(struct scene *scene)
{
	int fd = must(memfd_create("layout", MFD_CLOEXEC));

	must(fstat(fd, &mapping.stat));
	mapping.start = mmap(NULL, 2 * getpagesize(), PROT_READ, MAP_PRIVATE, fd, getpagesize());
	check(mapping.start != MAP_FAILED);
	munmap(mapping.start, 2 * getpagesize());
	close(fd);
}

static size_t mmap_body(const struct scene *scene, const struct record *record)
{
	struct {
		uint32_t pid, tid;
		uint64_t start, len, offset;
		uint32_t major, minor;
		uint64_t ino, generation;
		uint32_t prot, flags;
	} body;
	size_t size = offsetof(typeof(body), major);

	READ_BODY(body);
	check_task(&body, getpid());
	check_eq(body.start, (uintptr_t)mapping.start);
	check_eq(body.len, 2 * getpagesize());
	check_eq(body.offset, getpagesize());
	if (record->header.type == PERF_RECORD_MMAP2) {
		check_eq(makedev(body.major, body.minor), mapping.stat.st_dev);
		check_eq(body.ino, mapping.stat.st_ino);
		check_eq(body.prot, PROT_READ);
		check_eq(body.flags, MAP_PRIVATE);
		size = sizeof(body);
	}
	return size + check_string(&record->word[size / 8], "/memfd:layout (deleted)");
}

TEST(map)
{
	CHECK_LAYOUT(PERF_RECORD_MMAP, { DUMMY, .mmap_data = 1 }, map_file, mmap_body,
		     .misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA);
}

TEST(map2)
{
	CHECK_LAYOUT(PERF_RECORD_MMAP2, { DUMMY, .mmap_data = 1, .mmap2 = 1 }, map_file, mmap_body,
		     .misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA);
}

static struct {
	char path[PATH_MAX];
	uint64_t id;
} group;

static void make_cgroup(struct scene *scene)
{
	must(cg_create(group.path));
	group.id = cgroup_id(group.path);
	must(cg_destroy(group.path));
}

static size_t cgroup_body(const struct scene *scene, const struct record *record)
{
	const char *path = (const char *)&record->word[1];

	check_eq((ino_t)record->word[0], group.id);
	check(!strcmp(basename(path), basename(group.path)));
	return 8 + check_string(path, path);
}

/* Beside a cgroup that has the controller, new ones get it too. */
TEST(cgroup)
{
	snprintf(group.path, sizeof(group.path), "%s_new", cgroup_create());
	CHECK_LAYOUT(PERF_RECORD_CGROUP, { DUMMY, .cgroup = 1 }, make_cgroup, cgroup_body);
}

static struct bpf_prog_info program;

static void load_program(struct scene *scene)
{
	int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, 0);

	program = bpf_prog_info(fd);
	close(fd);
}

static size_t bpf_body(const struct scene *scene, const struct record *record)
{
	struct { uint16_t type, flags; uint32_t id; uint8_t tag[BPF_TAG_SIZE]; } body;

	READ_BODY(body);
	check_eq(body.type, PERF_BPF_EVENT_PROG_LOAD);
	check_eq(body.flags, 0);
	check_eq(body.id, program.id);
	check(!memcmp(body.tag, program.tag, sizeof(body.tag)));
	return sizeof(body);
}

TEST(bpf_event)
{
	CHECK_LAYOUT(PERF_RECORD_BPF_EVENT, { DUMMY, .bpf_event = 1 }, load_program, bpf_body);
}

static size_t ksymbol_body(const struct scene *scene, const struct record *record)
{
	struct { uint64_t addr; uint32_t len; uint16_t type, flags; } body;
	const char *name = (const char *)&record->word[2];

	READ_BODY(body);
	check(body.addr);
	check_eq(body.len, program.jited_prog_len);
	check_eq(body.type, PERF_RECORD_KSYMBOL_TYPE_BPF);
	check_eq(body.flags, 0);
	/* A program has a name only if it is compiled. */
	if (body.len)
		check(!strncmp(name, "bpf_prog_", strlen("bpf_prog_")));
	return sizeof(body) + check_string(name, name);
}

TEST(ksymbol)
{
	CHECK_LAYOUT(PERF_RECORD_KSYMBOL, { DUMMY, .ksymbol = 1 }, load_program, ksymbol_body);
}

#ifdef __x86_64__

/* The first event for major faults turns on a static branch. */
static void patch_text(struct scene *scene)
{
	close(must_open(user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 0),
			0, -1, -1));
}

static size_t text_poke_body(const struct scene *scene, const struct record *record)
{
	struct { uint64_t addr; uint16_t old_len, new_len; uint8_t text[]; } body;
	size_t head = offsetof(typeof(body), text);
	const uint8_t *old = (const uint8_t *)record->word + head;

	READ_BODY(body);
	check(is_kernel(body.addr));
	check_eq(body.old_len, body.new_len);
	check(memcmp(old, old + body.old_len, body.old_len));
	return check_padding(record->word, head + body.old_len + body.new_len);
}

TEST(text_poke)
{
	CHECK_LAYOUT(PERF_RECORD_TEXT_POKE, { SOFTWARE(DUMMY), .text_poke = 1 },
		     patch_text, text_poke_body, .misc = PERF_RECORD_MISC_KERNEL);
}

static size_t deferred_body(const struct scene *scene, const struct record *record)
{
	struct { uint64_t cookie, nr, first_ip; } body;

	READ_BODY(body);
	check(body.cookie && body.nr);
	check(body.first_ip && !is_kernel(body.first_ip));
	return 16 + body.nr * sizeof(uint64_t);
}

TEST(deferred_callchain)
{
	CHECK_LAYOUT(PERF_RECORD_CALLCHAIN_DEFERRED,
		     { FAULTS, .sample_type = PERF_SAMPLE_CALLCHAIN,
		       .defer_callchain = 1, .defer_output = 1 },
		     fault, deferred_body, .misc = PERF_RECORD_MISC_USER);
}

#endif /* __x86_64__ */

FIXTURE(throttling) {};

FIXTURE_VARIANT(throttling) {
	__u32 type;
};

FIXTURE_VARIANT_ADD(throttling, throttle) { PERF_RECORD_THROTTLE };
FIXTURE_VARIANT_ADD(throttling, unthrottle) { PERF_RECORD_UNTHROTTLE };

/* Throttle at each sample. The rate cannot be set while the percentage is 0 or 100. */
FIXTURE_SETUP(throttling)
{
	skip_unless(!setting_write(SYSCTL("perf_cpu_time_max_percent"), "25"),
		    "cannot lower the sample rate");
	must(setting_write(SYSCTL("perf_event_max_sample_rate"), "1"));
}

NO_TEARDOWN(throttling)

static void spin_a_period(struct scene *scene)
{
	spin(scene->ring->attr.sample_period);
}

static size_t throttle_body(const struct scene *scene, const struct record *record)
{
	check(record->word[0] >= scene->start && record->word[0] <= scene->end);
	check_eq(record->word[1], scene->id);
	check_eq(record->word[2], scene->id);
	return 24;
}

TEST_F(throttling, layout)
{
	CHECK_LAYOUT(variant->type, { SOFTWARE(CPU_CLOCK), .sample_period = MSEC },
		     spin_a_period, throttle_body);
}

TEST_MAIN(400)
