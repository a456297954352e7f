// SPDX-License-Identifier: GPL-2.0
#include <poll.h>

#include "event.h"
#include "machine.h"

struct perf_event_attr event_attr(__u32 type, __u64 config)
{
	return (struct perf_event_attr){
		.size	= sizeof(struct perf_event_attr),
		.type	= type,
		.config	= config,
	};
}

struct perf_event_attr user_attr(__u32 type, __u64 config, __u64 period)
{
	struct perf_event_attr attr = event_attr(type, config);

	attr.sample_period = period;
	attr.disabled = 1;
	attr.exclude_kernel = 1;
	return attr;
}

struct perf_event_attr inherited_attr(__u32 type, __u64 config)
{
	struct perf_event_attr attr = event_attr(type, config);

	attr.inherit = 1;
	attr.exclude_kernel = type != PERF_TYPE_TRACEPOINT;
	attr.exclude_hv = attr.exclude_kernel;
	attr.read_format = FORMAT_TIMES;
	return attr;
}

struct perf_event_attr dummy_attr(void)
{
	return user_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0);
}

long tracepoint_id(const char *name)
{
	return file_number(path_of("/sys/kernel/tracing/events/%s/id", name), "");
}

struct perf_event_attr tracepoint_attr(const char *name)
{
	long id = tracepoint_id(name);

	skip_unless(id >= 0, "needs the tracepoint %s in /sys/kernel/tracing", name);
	return event_attr(PERF_TYPE_TRACEPOINT, id);
}

long pmu_type(const char *name)
{
	return file_number(path_of(PMU_DIR "%s/type", name), "");
}

int event_open_flags(struct perf_event_attr *attr, pid_t pid, int cpu, int group,
		     unsigned long flags)
{
	return syscall(__NR_perf_event_open, attr, pid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);
}

int event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	return event_open_flags(attr, pid, cpu, group, 0);
}

static int check_open(int fd, const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	if (fd < 0)
		die("cannot open event %u:%#llx on pid %d, CPU %d: %m",
		    attr->type, (unsigned long long)attr->config, pid, cpu);
	return fd;
}

int must_open(struct perf_event_attr attr, pid_t pid, int cpu, int group)
{
	return check_open(event_open(&attr, pid, cpu, group), &attr, pid, cpu);
}

int open_or_skip(struct perf_event_attr attr, pid_t pid, int cpu, int group)
{
	int fd = event_open(&attr, pid, cpu, group);

	if (fd < 0 && (errno == EACCES || errno == EPERM || errno == ENOENT || errno == EOPNOTSUPP))
		skip_test("perf_event_open: %m");
	return check_open(fd, &attr, pid, cpu);
}

int open_error(struct perf_event_attr attr, pid_t pid, int cpu, int group)
{
	int fd = event_open(&attr, pid, cpu, group);

	return fd < 0 ? errno : close(fd);
}

bool event_available(struct perf_event_attr attr)
{
	return !open_error(attr, 0, -1, -1);
}

void require_event(struct perf_event_attr attr)
{
	close(open_or_skip(attr, 0, -1, -1));
}

int prevent_swap(pid_t pid)
{
	struct perf_event_attr attr = dummy_attr();

	attr.disabled = 0;
	return open_or_skip(attr, pid, -1, -1);
}

void event_enable(int fd)
{
	must(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));
}

void event_disable(int fd)
{
	must(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0));
}

void event_pause(int fd, bool paused)
{
	must(ioctl(fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (long)paused));
}

int event_filter(int fd, const char *format, ...)
{
	va_list args;
	char *filter;

	va_start(args, format);
	must(vasprintf(&filter, format, args));
	va_end(args);
	must(ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter));
	free(filter);
	return fd;
}

int set_output(int fd, int output)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (long)output) ? errno : 0;
}

uint64_t event_id(int fd)
{
	uint64_t id;

	must(ioctl(fd, PERF_EVENT_IOC_ID, &id));
	return id;
}

int event_poll(int fd, int ms)
{
	struct pollfd pollfd = { .fd = fd, .events = POLLIN };

	must(poll(&pollfd, 1, ms));
	return pollfd.revents;
}

sigset_t event_signal(int fd, int sig)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, sig);
	must(sigprocmask(SIG_BLOCK, &set, NULL));
	must(fcntl(fd, F_SETOWN, getpid()));
	must(fcntl(fd, F_SETSIG, sig));
	must(fcntl(fd, F_SETFL, O_ASYNC));
	return set;
}

size_t reading_decode(struct reading *reading, uint64_t format, const uint64_t *word, size_t nr)
{
	bool group = format & PERF_FORMAT_GROUP;
	size_t head = 1 + __builtin_popcountll(format & FORMAT_TIMES);
	size_t each = group + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	const uint64_t *next = word + 1;

	if (!nr)
		return 0;
	*reading = (struct reading){ .nr = group ? word[0] : 1 };
	if (reading->nr > MAX_GROUP || head + reading->nr * each > nr)
		return 0;

	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		reading->enabled = *next++;
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		reading->running = *next++;
	for (int i = 0; i < reading->nr; i++) {
		reading->member[i].value = group ? *next++ : word[0];
		if (format & PERF_FORMAT_ID)
			reading->member[i].id = *next++;
		if (format & PERF_FORMAT_LOST)
			reading->member[i].lost = *next++;
	}
	reading->value = reading->member[0].value;
	reading->id = reading->member[0].id;
	reading->lost = reading->member[0].lost;
	return next - word;
}

struct reading event_read(int fd, uint64_t format)
{
	uint64_t words[3 + 3 * MAX_GROUP];
	ssize_t size = must(read(fd, words, sizeof(words)));
	struct reading reading;

	if (!size || reading_decode(&reading, format, words, size / 8) * 8 != size)
		die("an event with read_format %#llx reads as %zd bytes",
		    (unsigned long long)format, size);
	return reading;
}

int64_t event_count(int fd)
{
	int64_t words[5];

	return read(fd, words, sizeof(words)) > 0 ? words[0] : -1;
}
