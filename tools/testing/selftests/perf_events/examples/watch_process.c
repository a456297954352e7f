// SPDX-License-Identifier: GPL-2.0
/* watch_process PID: print samples of a process and its later children, until they end. */
#include <err.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHECK(call) ({ long ret = (long)(call); if (ret == -1) err(1, #call); ret; })
#define OPEN(attr, pid, cpu, flags) CHECK(syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags))

/* Records are whole words, so only the record wraps around, never a word. */
static void drain(struct perf_event_mmap_page *ring)
{
	__u64 head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), pos;
	char *data = (char *)ring + ring->data_offset;
	struct perf_event_header *header;

	for (pos = ring->data_tail; pos < head; pos += header->size) {
		__u64 *ip = (void *)(data + (pos + 8) % ring->data_size);
		__u32 *ids = (void *)(data + (pos + 16) % ring->data_size);

		header = (void *)(data + pos % ring->data_size);
		if (header->type == PERF_RECORD_SAMPLE)
			printf("pid %u tid %u ip %llx\n", ids[0], ids[1], (unsigned long long)*ip);
	}
	__atomic_store_n(&ring->data_tail, pos, __ATOMIC_RELEASE);
}

int main(int argc, char **argv)
{
	struct perf_event_attr clock = {
		.size = sizeof(clock), .disabled = 1, .exclude_kernel = 1, .inherit = 1,
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = 10000000, .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID,
	}, dummy = {
		.size = sizeof(dummy), .disabled = 1, .exclude_kernel = 1,
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
	};
	int cpus = sysconf(_SC_NPROCESSORS_CONF), event;
	struct perf_event_mmap_page *rings[cpus];
	struct pollfd fds[cpus + 1];

	if (argc != 2)
		errx(2, "usage: watch_process PID");
	event = OPEN(&clock, CHECK(syscall(SYS_pidfd_open, atoi(argv[1]), 0)), -1,
		     PERF_FLAG_PID_PIDFD);

	for (int cpu = 0; cpu < cpus; cpu++) {
		fds[cpu] = (struct pollfd){ OPEN(&dummy, 0, cpu, 0), POLLIN };
		rings[cpu] = (void *)CHECK(mmap(NULL, 9 * getpagesize(), PROT_READ | PROT_WRITE,
						MAP_SHARED, fds[cpu].fd, 0));
		CHECK(ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, fds[cpu].fd));
	}
	CHECK(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	warnx("watching");

	for (fds[cpus] = (struct pollfd){ event }; !(fds[cpus].revents & POLLHUP);) {
		CHECK(poll(fds, cpus + 1, -1));
		for (int cpu = 0; cpu < cpus; cpu++)
			drain(rings[cpu]);
	}
	return 0;
}
