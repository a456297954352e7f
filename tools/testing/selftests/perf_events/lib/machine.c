// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "machine.h"

#define CPU_ONLINE	"/sys/devices/system/cpu/cpu%d/online"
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
