// SPDX-License-Identifier: GPL-2.0
/*
 * Stacks of several depths, built with and without frame pointers.
 *
 * Each argument names a scene, and main() plays them in turn through top() and
 * middle(). Only a scene that overflows the LBR affects those after it.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "stacks.h"

#define __bare __attribute__((noipa, optimize("no-optimize-sibling-calls", "omit-frame-pointer")))

#define DEEP	16	/* rounds of three frames */
#define FAR	66
#define PAGE	4096

typedef void (*scene_fn)(void);

LEAF(shallow_leaf)
LEAF(deep_leaf)
LEAF(after_leaf)
LEAF(far_leaf)
LEAF(thread_leaf)
LEAF(mixed_leaf)
LEAF(inner_leaf)
LEAF(outer_leaf)
LEAF(under_leaf)
LEAF(sites_leaf)

/* As a C++ symbol, this name would mean wchar_t. */
LEAF(w)

static void one(int rounds, scene_fn bottom);

static __frame void three(int rounds, scene_fn bottom)
{
	if (rounds > 1)
		one(rounds - 1, bottom);
	else
		bottom();
}

static __frame void two(int rounds, scene_fn bottom)
{
	three(rounds, bottom);
}

static __frame void one(int rounds, scene_fn bottom)
{
	two(rounds, bottom);
}

static __frame void nothing(void)
{
}

static __frame void shallow(void)
{
	shallow_leaf();
	w();
}

static __frame void deep(void)
{
	one(DEEP, deep_leaf);
}

static __frame void far(void)
{
	one(FAR, far_leaf);
}

static __frame void once_deep(void)
{
	one(DEEP, nothing);
	after_leaf();
}

/* No call follows the overflow, so the LBR is empty. */
static __frame void empty_leaf(void)
{
	one(DEEP, nothing);
	spin();
}

/* Code without frame pointers at various places of a stack that has them otherwise. */
static __bare void bare_call(scene_fn fn)
{
	fn();
}

static __bare void bare_leaf(void)
{
	spin();
}

static __bare void bare_descent(int depth)
{
	if (depth > 1)
		bare_descent(depth - 1);
	else
		under_leaf();
}

static __frame void inner_gap(void)
{
	bare_call(inner_leaf);
}

static __frame void outer_gap(void)
{
	one(DEEP, outer_leaf);
}

static __frame void mixed(void)
{
	bare_call(mixed_leaf);
	one(DEEP, bare_leaf);
	one(DEEP, inner_gap);
	bare_call(outer_gap);
	bare_descent(3 * DEEP);
}

static pthread_barrier_t barrier;

static __frame void wait_and_spin(void)
{
	pthread_barrier_wait(&barrier);
	thread_leaf();
}

static __frame void *thread_main(void *arg)
{
	one(DEEP, wait_and_spin);
	return NULL;
}

static pthread_t thread[2];

/* Start threads that wait at the bottom of their stacks, for join(). */
static __frame void start(void)
{
	pthread_barrier_init(&barrier, NULL, 3);
	for (int i = 0; i < 2; i++) {
		if (pthread_create(&thread[i], NULL, thread_main, NULL))
			errx(1, "cannot create a thread");
	}
}

static __frame void join(void)
{
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < 2; i++)
		pthread_join(thread[i], NULL);
}

/* Say "ready", and wait for a line while perf attaches. */
static __frame void attach(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
	shallow_leaf();
}

static __frame void forever(void)
{
	puts("ready");
	fflush(stdout);
	for (;;) {
		shallow_leaf();
		usleep(10000);
	}
}

static __frame void sites(void)
{
	sites_leaf();
	sites_leaf();
	sites_leaf();
}

/* Nearly every instruction of these is a call or a return, or follows one. */
static __frame void tiny_inner(void)
{
}

static __frame void tiny_outer(void)
{
	tiny_inner();
}

static __frame void tiny_other(void)
{
}

static __frame void tiny(void)
{
	for (int i = 0; i < 2000 * 1000; i++) {
		tiny_outer();
		tiny_other();
	}
}

static __frame void fault_leaf(char *pages, int nr)
{
	while (nr--)
		pages[nr * PAGE] = 1;
}

static __frame void faults(void)
{
	char *pages = mmap(NULL, 50 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "mmap");
	fault_leaf(pages, 50);
}

static __frame void ask_leaf(int times)
{
	while (times--)
		own_syscall(SYS_getppid, 0, 0);
}

static __frame void ask(void)
{
	ask_leaf(20);
}

static __frame void pester(void)
{
	ask_leaf(20000);
}

static __frame void nap_leaf(void)
{
	struct timespec time = { .tv_nsec = 5 * 1000 * 1000 };

	for (int i = 0; i < 20; i++)
		own_syscall(SYS_nanosleep, (long)&time, 0);
}

/* Bytes that must not get into a file. */
static __frame void secret(void)
{
	char text[1024];

	for (int i = 0; i < sizeof(text); i++)
		text[i] = 'A' + i % 26;
	asm volatile("" : : "r" (text) : "memory");
	deep();
}

#define SCENE(fn) { #fn, fn }

static const struct {
	const char *name;
	scene_fn play;
} scenes[] = {
	SCENE(shallow), SCENE(deep), SCENE(far), SCENE(once_deep), { "empty", empty_leaf },
	SCENE(mixed), SCENE(start), SCENE(join), SCENE(attach), SCENE(forever), SCENE(sites),
	SCENE(tiny), SCENE(faults), SCENE(ask), SCENE(pester), { "nap", nap_leaf }, SCENE(secret),
};

static __frame void middle(const char *name)
{
	for (int i = 0; i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(name, scenes[i].name)) {
			scenes[i].play();
			return;
		}
	}
	errx(1, "no scene '%s'", name);
}

static __frame void top(char **names)
{
	while (*names)
		middle(*names++);
}

int main(int argc, char **argv)
{
	top(argv + 1);
	return 0;
}
