// SPDX-License-Identifier: GPL-2.0
/*
 * Run a command, relay its streams as stream.h describes, and stop the machine.
 *
 *   relay-guest none|stream|terminal joined|apart ROWS COLUMNS COMMAND...
 *
 * The first word says what the input is, and the second whether standard error
 * shares the pipe or the terminal of standard output.
 *
 * This runs as process 1, which neither the command nor the OOM killer can kill.
 * If it fails, the kernel panics and scripts/vm shows the console.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stream.h"

/*
 * What the command leaves running may hold its output for ever, or be a filter
 * that is about to finish. It gets this many rounds, in each of which it can fill
 * the pipe once. Time spent waiting for the host's reader is not counted.
 */
#define LINGER_ROUNDS	20
#define LINGER_MS	100
#define LINGER_BYTES	65536

static struct stream {
	int port;
	int ours, theirs;	/* the ends of the command's pipe or terminal, or -1 */
	pthread_t thread;
} streams[NR_STREAMS];

/* Readable once the command has exited. */
static int exited;

static int check(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

/* Ports appear asynchronously, and can be opened only a little later. */
static int open_port(int stream)
{
	char pattern[32];
	int port = -1;

	sprintf(pattern, "/dev/vport*p%d", stream + 1);
	for (;;) {
		glob_t found;

		if (!glob(pattern, 0, NULL, &found))
			port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
		globfree(&found);
		if (port >= 0)
			break;
		usleep(10000);
	}
	/* This waits for the host's side to open. A read would see an end of file. */
	if (!write_all(port, "", 1))
		err(1, "%s", pattern);
	return port;
}

static void make_pipe(int *reader, int *writer)
{
	int ends[2];

	check(pipe2(ends, O_CLOEXEC), "pipe");
	/* Any user may open it again, as /dev/stdout for example. */
	check(fchmod(ends[0], 0666), "fchmod");
	*reader = ends[0];
	*writer = ends[1];
}

static int copy_of(int fd)
{
	return check(fcntl(fd, F_DUPFD_CLOEXEC, 0), "dup");
}

static void make_streams(const char *input, bool joined, const struct winsize *size)
{
	struct stream *in = &streams[0], *out = &streams[1], *error = &streams[2];

	in->ours = error->ours = -1;
	if (!strcmp(input, "terminal")) {
		int master, slave;

		check(openpty(&master, &slave, NULL, NULL, size), "openpty");
		in->ours = copy_of(master);
		out->ours = copy_of(master);
		in->theirs = copy_of(slave);
		out->theirs = copy_of(slave);
		close(master);
		close(slave);
	} else {
		make_pipe(&out->ours, &out->theirs);
		if (!strcmp(input, "stream"))
			make_pipe(&in->theirs, &in->ours);
		else
			in->theirs = check(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null");
	}
	if (joined)
		error->theirs = copy_of(out->theirs);
	else
		make_pipe(&error->ours, &error->theirs);
}

static pid_t start_command(char **command)
{
	pid_t pid = check(fork(), "fork");

	if (!pid) {
		for (int i = 0; i < NR_STREAMS; i++)
			check(dup2(streams[i].theirs, i), "dup2");
		check(setsid(), "setsid");
		if (isatty(0))
			check(ioctl(0, TIOCSCTTY, 0), "TIOCSCTTY");
		execv(command[0], command);
		err(125, "%s", command[0]);
	}
	for (int i = 0; i < NR_STREAMS; i++)
		close(streams[i].theirs);
	return pid;
}

static void *relay_input(void *arg)
{
	struct stream *stream = arg;
	struct frame frame;

	while (receive(stream->port, &frame) && frame.header.length &&
	       write_all(stream->ours, frame.data, frame.header.length))
		;
	close(stream->ours);
	return NULL;
}

/* Pass on what is waiting, until @limit is reached. Returns false at the end of file. */
static bool forward(struct stream *stream, long limit)
{
	struct frame frame;

	while (limit > 0) {
		ssize_t length = read(stream->ours, frame.data, sizeof(frame.data));

		/* A terminal ends with EIO. */
		if (length <= 0)
			return length < 0 && errno != EIO;
		if (!send_data(stream->port, &frame, length))
			err(1, "write to the host");
		limit -= length;
	}
	return true;
}

static void *relay_output(void *arg)
{
	struct stream *stream = arg;
	struct pollfd fds[] = { { stream->ours, POLLIN }, { exited, POLLIN } };

	check(fcntl(stream->ours, F_SETFL, O_NONBLOCK), "O_NONBLOCK");
	while (!fds[1].revents) {
		poll(fds, 2, -1);
		if (!forward(stream, 1))
			return NULL;
	}

	/* From here on, only the end of file cuts a wait short. */
	fds[0].events = 0;
	for (int round = 0; round < LINGER_ROUNDS; round++) {
		int waiting;

		poll(fds, 1, LINGER_MS);
		/* The command may have made its pipe larger. */
		check(ioctl(stream->ours, FIONREAD, &waiting), "FIONREAD");
		if (!forward(stream, waiting > LINGER_BYTES ? waiting : LINGER_BYTES))
			break;
	}
	return NULL;
}

/* Reap orphans until @command exits, and return its status as a shell would. */
static int wait_for(pid_t command)
{
	int status;

	while (check(TEMP_FAILURE_RETRY(wait(&status)), "wait") != command)
		;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
	pid_t command;
	int status, i;
	char answer;

	if (argc < 6 || getpid() != 1)
		errx(2, "this is for scripts/vm-init to run");

	for (i = 0; i < NR_STREAMS; i++)
		streams[i].port = open_port(i);
	exited = check(eventfd(0, EFD_CLOEXEC), "eventfd");
	make_streams(argv[1], !strcmp(argv[2], "joined"),
		     &(struct winsize){ .ws_row = atoi(argv[3]), .ws_col = atoi(argv[4]) });
	/* The threads come first: the command may leave no room for them. */
	for (i = 0; i < NR_STREAMS; i++) {
		if (streams[i].ours < 0)
			continue;
		errno = pthread_create(&streams[i].thread, NULL,
				       i ? relay_output : relay_input, &streams[i]);
		if (errno)
			err(1, "pthread_create");
	}
	command = start_command(&argv[5]);

	status = wait_for(command);
	check(eventfd_write(exited, 1), "eventfd");
	for (i = 1; i < NR_STREAMS; i++) {
		if (streams[i].thread)
			pthread_join(streams[i].thread, NULL);
	}
	kill(-1, SIGKILL);
	sync();

	for (i = 1; i < NR_STREAMS; i++) {
		if (!send_end(streams[i].port, status))
			err(1, "write to the host");
	}
	for (i = 1; i < NR_STREAMS; i++)
		read_all(streams[i].port, &answer, 1);
	/* QEMU exits instead. Unlike a power-off, this needs no ACPI. */
	reboot(RB_AUTOBOOT);
	err(1, "reboot");
}
