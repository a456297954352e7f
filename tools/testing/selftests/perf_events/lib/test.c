// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "test.h"

#define MAX_UNDOS 64

/* Shared by all processes of the program, so that a request outlasts its case. */
static struct {
	int nr, mark;
	struct undo {
		int (*undo)(const char *path, const char *text);
		char path[PATH_MAX / 8], text[32];
	} list[MAX_UNDOS];
} *undos;

static pid_t first_pid;
static char context[128];
static void (*skip_hook)(const char *reason);

static bool in_first_process(void)
{
	return getpid() == first_pid;
}

void die_context(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(context, sizeof(context), format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "# %s%s%s\n", context, context[0] ? ": " : "", text);
	if (in_first_process())
		exit(KSFT_FAIL);
	_exit(KSFT_FAIL);
}

void skip_test(const char *format, ...)
{
	char reason[256];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	if (in_first_process())
		ksft_exit_skip("%s\n", reason);
	fprintf(stderr, "#      SKIP      %s\n", reason);
	if (skip_hook)
		skip_hook(reason);
	_exit(KSFT_SKIP);
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * 1000000000ULL + ts.tv_nsec;
}

unsigned int test_seed(void)
{
	const char *seed = getenv("PERF_TEST_SEED");

	return seed ? strtoul(seed, NULL, 0) : 1;
}

void undo_later(int (*undo)(const char *path, const char *text), const char *path,
		const char *text)
{
	struct undo *new = &undos->list[undos->nr];

	for (int i = undos->mark; i < undos->nr; i++) {
		if (!strcmp(undos->list[i].path, path))
			return;
	}
	check(undos->nr < MAX_UNDOS);
	check(snprintf(new->path, sizeof(new->path), "%s", path) < sizeof(new->path));
	check(snprintf(new->text, sizeof(new->text), "%s", text) < sizeof(new->text));
	new->undo = undo;
	undos->nr++;
}

int undo_mark(void)
{
	undos->mark = undos->nr;
	return undos->mark;
}

void undo_since(int mark)
{
	bool failed = false;

	undos->mark = 0;
	while (undos->nr > mark) {
		struct undo *last = &undos->list[--undos->nr];

		if (last->undo(last->path, last->text)) {
			fprintf(stderr, "# cannot restore %s: %m\n", last->path);
			failed = true;
		}
	}
	/* This may be running within exit(). */
	if (failed) {
		fflush(stdout);
		_exit(KSFT_FAIL);
	}
}

static void undo_all(void)
{
	if (in_first_process())
		undo_since(0);
}

void cases_begin(void (*note_skip)(const char *reason))
{
	skip_hook = note_skip;
	check(!pthread_atfork(undo_all, NULL, NULL));
}

static void __attribute__((constructor)) test_init(void)
{
	first_pid = getpid();
	undos = mmap(NULL, sizeof(*undos), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		     -1, 0);
	check(undos != MAP_FAILED);
	atexit(undo_all);
}
