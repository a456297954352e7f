/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How scripts/vm carries a command's input and output between host.c and guest.c.
 *
 * Each stream has a virtio port to itself, so a stalled one holds up no other.
 * A port has no end of file, and drops what it still holds when the machine
 * stops. Therefore:
 *
 *   1. The guest sends one byte on each port once it has opened it.
 *   2. The data goes in frames, each a length and that many bytes.
 *   3. A frame without data ends the stream. It has the command's exit status.
 *   4. The host answers the end of an output stream with one byte, when it has
 *      passed all of it on. The guest stops only after these answers.
 */
#ifndef RELAY_STREAM_H
#define RELAY_STREAM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Streams are numbered as their file descriptors are. */
#define NR_STREAMS 3

struct frame {
	struct frame_header {
		uint16_t length;
		uint16_t status;
	} header;
	/* The guest's driver takes 32 KiB at a time. */
	char data[32768 - sizeof(struct frame_header)];
};

/* These wait, even on a non-blocking descriptor, and go on after a signal. */
ssize_t read_some(int fd, void *buf, size_t size);
bool read_all(int fd, void *buf, size_t size);
bool write_all(int fd, const void *buf, size_t size);

bool send_data(int port, struct frame *frame, size_t length);
bool send_end(int port, int status);
bool receive(int port, struct frame *frame);

#endif
