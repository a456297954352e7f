// SPDX-License-Identifier: GPL-2.0
/*
 * Run QEMU, and relay our standard streams as stream.h describes.
 *
 *   relay-host none|stream|terminal SECONDS QEMU...
 *
 * QEMU finds a socket for each stream at PORT_FD plus the stream's number.
 * Two files are written in the current directory: "errors" has QEMU's messages
 * and ours, and "status" has the command's exit status. That one is written only
 * if all of the output was delivered.
 *
 * Exits with 0 when QEMU has, or else with one of the codes below.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "stream.h"

#define TIMED_OUT	124
#define FAILED		125
#define SIGNALLED	128	/* plus the signal; SIGPIPE if a reader has left */

#define PORT_FD		100

/* After a time-out, this is left for delivering the output that we already have. */
#define GRACE_SECONDS	5

static struct stream {
	const char *name;
	int port;
	int status;		/* of the frame that ended it, or -1 */
	pthread_t thread;
} streams[NR_STREAMS] = {
	{ "standard input" }, { "standard output" }, { "standard error" },
};

static int errors;
static bool terminal;
static struct termios cooked;
static _Atomic bool raw, timed_out;
static _Atomic pid_t qemu;

/* Any thread or signal handler may call this. */
static _Noreturn void quit(int status)
{
	pid_t pid = qemu;

	if (pid > 0) {
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
	}
	if (raw)
		tcsetattr(0, TCSANOW, &cooked);
	_exit(status);
}

static _Noreturn void fail(const char *what)
{
	dprintf(errors, "%s: %m\n", what);
	quit(FAILED);
}

static void on_signal(int signal)
{
	quit(SIGNALLED + signal);
}

static void on_alarm(int signal)
{
	pid_t pid = qemu;

	if (timed_out)
		quit(TIMED_OUT);
	timed_out = true;
	if (pid > 0)
		kill(pid, SIGKILL);
	alarm(GRACE_SECONDS);
}

static bool await_guest(struct stream *stream)
{
	char hello;

	return read_all(stream->port, &hello, 1);
}

/* From now on the guest's terminal does the echo, the line editing and the signals. */
static void make_raw(void)
{
	struct termios settings;

	if (tcgetattr(0, &cooked))
		fail("tcgetattr");
	settings = cooked;
	cfmakeraw(&settings);
	raw = true;
	if (tcsetattr(0, TCSANOW, &settings))
		fail("tcsetattr");
}

static void *relay_input(void *arg)
{
	struct stream *stream = arg;
	struct frame frame;
	ssize_t length;

	while ((length = read_some(0, frame.data, sizeof(frame.data))) > 0) {
		if (!send_data(stream->port, &frame, length))
			return NULL;
	}
	/* No end of file would reach the command: its terminal has hung up. */
	if (terminal)
		quit(SIGNALLED + SIGHUP);
	if (length < 0)
		fail(stream->name);
	send_end(stream->port, 0);
	return NULL;
}

static void *relay_output(void *arg)
{
	struct stream *stream = arg;
	struct frame frame;

	if (!await_guest(stream))
		return NULL;
	while (receive(stream->port, &frame)) {
		if (!frame.header.length) {
			stream->status = frame.header.status;
			write_all(stream->port, "", 1);
			break;
		}
		if (write_all(stream - streams, frame.data, frame.header.length))
			continue;
		if (errno == EPIPE)
			quit(SIGNALLED + SIGPIPE);
		fail(stream->name);
	}
	return NULL;
}

static void start_thread(struct stream *stream, void *(*relay)(void *))
{
	stream->status = -1;
	errno = pthread_create(&stream->thread, NULL, relay, stream);
	if (errno)
		fail("pthread_create");
}

static void start_qemu(char **command)
{
	pid_t parent = getpid(), pid;
	int ends[2], i;

	for (i = 0; i < NR_STREAMS; i++) {
		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ||
		    dup2(ends[1], PORT_FD + i) < 0)
			fail("socketpair");
		close(ends[1]);
		streams[i].port = ends[0];
	}
	pid = fork();
	if (pid < 0)
		fail("fork");
	if (!pid) {
		/* QEMU dies with us, whatever kills us. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != parent)
			_exit(FAILED);
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0);
		dup2(errors, 1);
		dup2(errors, 2);
		execvp(command[0], command);
		fail(command[0]);
	}
	qemu = pid;
	for (i = 0; i < NR_STREAMS; i++)
		close(PORT_FD + i);
}

static void write_status(int status)
{
	FILE *file = fopen("status", "w");

	if (!file || fprintf(file, "%d\n", status) < 0 || fclose(file))
		fail("status");
}

int main(int argc, char **argv)
{
	int fd;

	if (argc < 4)
		return FAILED;
	terminal = !strcmp(argv[1], "terminal");

	/* Keep our files off a standard descriptor that the caller has closed. */
	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd < NR_STREAMS);
	errors = open("errors", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGTERM, on_signal);
	signal(SIGALRM, on_alarm);
	alarm(atoi(argv[2]));
	start_qemu(&argv[3]);

	/* Until the guest is up, the terminal's ^C still stops the boot. */
	if (await_guest(&streams[0])) {
		if (terminal)
			make_raw();
		if (strcmp(argv[1], "none"))
			start_thread(&streams[0], relay_input);
	}
	start_thread(&streams[1], relay_output);
	start_thread(&streams[2], relay_output);

	waitpid(qemu, NULL, 0);
	qemu = 0;
	pthread_join(streams[1].thread, NULL);
	pthread_join(streams[2].thread, NULL);
	if (timed_out)
		quit(TIMED_OUT);
	if (streams[1].status >= 0 && streams[2].status >= 0)
		write_status(streams[1].status);
	quit(0);
}
