// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "stream.h"

/* After a failed read or write: wait until it is worth repeating, if it ever is. */
static bool try_again(int fd, short events)
{
	switch (errno) {
	case EAGAIN:
		poll(&(struct pollfd){ fd, events }, 1, -1);
		return true;
	case ENOMEM:
		/* The command may have used up the guest's memory, or inject failures. */
		usleep(10000);
		return true;
	default:
		return errno == EINTR;
	}
}

ssize_t read_some(int fd, void *buf, size_t size)
{
	ssize_t done;

	do
		done = read(fd, buf, size);
	while (done < 0 && try_again(fd, POLLIN));
	return done;
}

bool read_all(int fd, void *buf, size_t size)
{
	while (size) {
		ssize_t done = read_some(fd, buf, size);

		if (done <= 0)
			return false;
		buf += done;
		size -= done;
	}
	return true;
}

bool write_all(int fd, const void *buf, size_t size)
{
	while (size) {
		ssize_t done = write(fd, buf, size);

		if (done >= 0) {
			buf += done;
			size -= done;
		} else if (!try_again(fd, POLLOUT)) {
			return false;
		}
	}
	return true;
}

bool send_data(int port, struct frame *frame, size_t length)
{
	frame->header = (struct frame_header){ .length = length };
	return write_all(port, frame, sizeof(frame->header) + length);
}

bool send_end(int port, int status)
{
	struct frame_header end = { .status = status };

	return write_all(port, &end, sizeof(end));
}

bool receive(int port, struct frame *frame)
{
	return read_all(port, &frame->header, sizeof(frame->header)) &&
	       frame->header.length <= sizeof(frame->data) &&
	       read_all(port, frame->data, frame->header.length);
}
