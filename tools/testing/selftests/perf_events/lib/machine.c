// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "machine.h"

#define CPU_ONLINE	"/sys/devices/system/cpu/cpu%d/online"
#define WAKE_ALARM	"/sys/class/rtc/rtc0/wakealarm"
#define WAKEUP_COUNT	"/sys/power/wakeup_count"
#define TAINT_WARN	(1 << 9)

const char *path_of(const char *format, ...)
{
	static __thread char path[PATH_MAX / 8];
	va_list args;
	int len;

	va_start(args, format);
	len = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	check(len < sizeof(path));
	return path;
}

ssize_t file_read(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len;

	text[0] = '\0';
	if (fd < 0)
		return -1;
	len = read(fd, text, size - 1);
	close(fd);
	if (len > 0 && text[len - 1] == '\n')
		len--;
	if (len >= 0)
		text[len] = '\0';
	return len;
}

long file_number(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	long number = -1;
	char line[256];

	if (!file)
		return -1;
	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, strlen(key))) {
			number = strtol(line + strlen(key), NULL, 0);
			break;
		}
	}
	fclose(file);
	return number;
}

int file_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	ssize_t written;

	if (fd < 0)
		return -1;
	written = write(fd, text, strlen(text));
	close(fd);
	return written == strlen(text) ? 0 : -1;
}

int setting_write(const char *path, const char *text)
{
	char old[32];

	if (file_read(path, old, sizeof(old)) < 0 || file_write(path, text))
		return -1;
	undo_later(file_write, path, old);
	return 0;
}

int setting_write_number(const char *path, long number)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld", number);
	return setting_write(path, text);
}

/* The rate can be written, and so put back, only while the kernel may lower it by itself. */
void avoid_throttling(void)
{
	if (!setting_write(SYSCTL("perf_event_max_sample_rate"), "100000"))
		setting_write(SYSCTL("perf_cpu_time_max_percent"), "0");
}

void require_root(void)
{
	skip_unless(!geteuid(), "needs root");
}

bool kernel_warned(void)
{
	return must(file_number(SYSCTL("tainted"), "")) & TAINT_WARN;
}

long meminfo_kb(const char *key)
{
	file_write("/proc/sys/vm/stat_refresh", "1");
	return must(file_number("/proc/meminfo", key));
}

int pin_to_cpu(pid_t pid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(pid, sizeof(set), &set);
}

static void __attribute__((constructor)) keep_to_performance_cores(void)
{
	char list[1024], *at = list;
	cpu_set_t set = {}, allowed;

	if (file_read(PMU_DIR "cpu_core/cpus", list, sizeof(list)) <= 0)
		return;
	do {
		long cpu = strtol(at, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : cpu;

		for (; cpu <= last; cpu++)
			CPU_SET(cpu, &set);
	} while (*at++ == ',');

	must(sched_getaffinity(0, sizeof(allowed), &allowed));
	CPU_AND(&set, &set, &allowed);
	if (CPU_COUNT(&set))
		must(sched_setaffinity(0, sizeof(set), &set));
}

void move_to_cpu(int cpu)
{
	if (pin_to_cpu(0, cpu))
		die("cannot move to CPU %d: %m", cpu);
}

int stay_on_this_cpu(void)
{
	int cpu = must(sched_getcpu());

	move_to_cpu(cpu);
	return cpu;
}

int allowed_cpus(int *cpus, int max)
{
	cpu_set_t set;
	int nr = 0;

	must(sched_getaffinity(0, sizeof(set), &set));
	for (int cpu = 0; cpu < CPU_SETSIZE && nr < max; cpu++) {
		if (CPU_ISSET(cpu, &set))
			cpus[nr++] = cpu;
	}
	return nr;
}

void require_two_cpus(int cpus[2])
{
	skip_unless(allowed_cpus(cpus, 2) == 2, "needs two CPUs");
	move_to_cpu(cpus[0]);
}

int cpu_set_online(int cpu, bool online)
{
	return setting_write(path_of(CPU_ONLINE, cpu), online ? "1" : "0");
}

int cpu_switch_open(int cpu)
{
	must(cpu_set_online(cpu, true));
	return must(open(path_of(CPU_ONLINE, cpu), O_WRONLY | O_CLOEXEC));
}

void require_hotplug(int cpu)
{
	skip_unless(!access(path_of(CPU_ONLINE, cpu), W_OK), "needs CPU hotplug");
}

unsigned int suspend_seconds(void)
{
	const char *seconds = getenv("PERF_TEST_SUSPEND_SECONDS");

	return seconds ? strtoul(seconds, NULL, 0) : 0;
}

bool can_suspend(void)
{
	char states[64];

	file_read("/sys/power/state", states, sizeof(states));
	return strstr(states, "mem") && !access(WAKE_ALARM, W_OK);
}

/*
 * An alarm that rings before the machine sleeps does not wake it. Writing back
 * the count of wakeups makes that end the attempt, as long as interrupts are on.
 */
int machine_suspend(void)
{
	char count[32], alarm[32];
	int result, error;

	check(suspend_seconds());
	sprintf(alarm, "+%u", suspend_seconds());
	must(file_read(WAKEUP_COUNT, count, sizeof(count)));
	if (file_write(WAKEUP_COUNT, count)) {
		errno = EBUSY;
		return -1;
	}
	must(file_write(WAKE_ALARM, alarm));
	result = file_write("/sys/power/state", "mem");
	error = errno;
	must(file_write(WAKE_ALARM, "0"));
	errno = error;
	return result;
}
