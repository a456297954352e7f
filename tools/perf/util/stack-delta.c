// SPDX-License-Identifier: GPL-2.0
/*
 * The reader's side of perf_event_attr::stack_delta. See
 * Documentation/userspace-api/perf_stack_delta.rst in the kernel's source.
 */
#include "stack-delta.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <linux/kernel.h>
#include <linux/perf_event.h>
#include <linux/zalloc.h>

#include "../perf-sys.h"

#define CHUNK	PERF_STACK_DELTA_CHUNK
#define MIRROR	PERF_STACK_DELTA_MIRROR

/* The stacks that have come through one ring buffer, and the range of the last. */
struct stack_mirror {
	u64	start;
	u64	end;
	char	bytes[MIRROR];
};

static bool can_open(bool backward)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_DUMMY,
		.disabled	= 1,
		.exclude_kernel	= 1,
		.exclude_hv	= 1,
		.write_backward	= backward,
		.stack_delta	= 1,
	};
	int fd = sys_perf_event_open(&attr, /*pid=*/0, /*cpu=*/-1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd >= 0 && !close(fd);
}

/* Check a refusal too: another kernel may use the bit for something else. */
bool kernel_has_stack_delta(void)
{
	return can_open(/*backward=*/false) && !can_open(/*backward=*/true);
}

/* The result is for free(). */
struct stack_mirror *stack_mirror__new(void)
{
	return zalloc(sizeof(struct stack_mirror));
}

/* Take in the user stack of the next sample of the ring buffer. */
int stack_mirror__apply(struct stack_mirror *mirror, const void *delta, size_t size)
{
	const u64 *words = delta, *changed = words + 2;
	const void *chunk, *end = delta + size;
	u64 nr;

	if (size < 2 * sizeof(u64) || words[0] % CHUNK || words[1] - words[0] > MIRROR)
		return -EINVAL;

	mirror->start = words[0];
	mirror->end = words[1];
	nr = (mirror->end - mirror->start) / CHUNK;
	chunk = changed + DIV_ROUND_UP(nr, 64);

	for (u64 i = 0; i < nr && chunk <= end; i++) {
		if (!(changed[i / 64] >> i % 64 & 1))
			continue;
		if (chunk + CHUNK <= end)
			memcpy(mirror->bytes + (mirror->start + i * CHUNK) % MIRROR, chunk, CHUNK);
		chunk += CHUNK;
	}
	return chunk == end ? 0 : -EINVAL;
}

/* Copy that stack from @sp up, in whole words. Returns the number of bytes. */
size_t stack_mirror__copy(const struct stack_mirror *mirror, u64 sp, void *to, size_t room)
{
	size_t size, first;

	if (sp < mirror->start || sp >= mirror->end)
		return 0;

	size = round_down(min_t(u64, mirror->end - sp, room), sizeof(u64));
	first = min_t(size_t, size, MIRROR - sp % MIRROR);
	memcpy(to, mirror->bytes + sp % MIRROR, first);
	memcpy(to + first, mirror->bytes, size - first);
	return size;
}
