// SPDX-License-Identifier: GPL-2.0
/* Hear of CPUs that come online, from the kernel's uevents. That needs no privilege. */
#include "cpu-watch.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <sys/socket.h>

#include <linux/netlink.h>

/* Returns a descriptor to poll, or -1. */
int cpu_watch__open(void)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	int watch = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			   NETLINK_KOBJECT_UEVENT);

	if (watch >= 0 && bind(watch, (struct sockaddr *)&kernel, sizeof(kernel))) {
		close(watch);
		return -1;
	}
	return watch;
}

/* Returns the next CPU that has come online, or -1 if there is none for now. */
int cpu_watch__next(int watch)
{
	char message[64];
	int cpu;

	for (;;) {
		ssize_t size = recv(watch, message, sizeof(message) - 1, 0);

		if (size < 0 && errno != ENOBUFS)
			return -1;

		message[size < 0 ? 0 : size] = '\0';
		if (sscanf(message, "online@/devices/system/cpu/cpu%d", &cpu) == 1 && cpu >= 0)
			return cpu;
	}
}
