// SPDX-License-Identifier: GPL-2.0
/*
 * Overwrite rings: mapped read-only, written backward, and read in snapshots.
 *
 * The head falls from 0. The youngest record starts at the head, and the oldest
 * may have lost its end to it.
 */
#include <linux/membarrier.h>

#include "worker.h"

/* Holds the samples of a full PEBS or BTS buffer. */
#define DS_PAGES	64

/* A pause does not wait for a record that is being written, but a grace period does. */
static int wait_for_writers(void)
{
	return syscall(__NR_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
}

void setup_overwrite(void)
{
	if (wait_for_writers())
		leave_out(BIT(OP_SNAPSHOT) | BIT(OP_SNAPSHOT_WRAPPED),
			  "overwrite rings, which need MEMBARRIER_CMD_GLOBAL");
}

/* Events share a ring only if they share a direction, so the workers take turns. */
bool worker_overwrites(void)
{
	return possible(OP_SNAPSHOT) && worker_number == soak->round % NR_WORKERS;
}

/*
 * A drain of the debug store can interrupt another writer. If it went round the
 * ring, that one would finish its record on top of the youngest ones.
 */
size_t pick_overwrite_pages(void)
{
	return soak->kinds & (BIT(PEBS) | BIT(BTS)) ? DS_PAGES : 1 << pick(2);
}

static void check_snapshot(struct output *output)
{
	struct ring *ring = output->ring;
	uint64_t head = ring_head(ring), written = output->last_head - head, at = 0;
	bool wrapped = written > ring->page->data_size;
	uint64_t size = wrapped ? ring->page->data_size : written;
	const struct record *record;

	if ((int64_t)written < 0)
		event_broke(output->writers, "the head of an overwrite ring falls");
	for (; (record = ring_peek(ring, head + at, size - at)); at += record->header.size)
		check_record(output, record);
	if (!at || (!wrapped && at != size))
		event_broke(output->writers, "records fill what was written to an overwrite ring");
	if (ring_head(ring) != head)
		event_broke(output->writers, "nothing is written to a paused ring");

	output->last_head = head;
	soak->done[OP_SNAPSHOT]++;
	soak->done[OP_SNAPSHOT_WRAPPED] += wrapped;
}

/* Check the new records in @nr slots of outputs[], at the price of one grace period. */
void take_snapshots(struct output *first, int nr)
{
	struct output *paused[NR_OUTPUTS];
	int nr_paused = 0;

	for (struct output *output = first; output < first + nr; output++) {
		if (output->ring && ring_head(output->ring) != output->last_head) {
			event_pause(output->pause_fd, true);
			paused[nr_paused++] = output;
		}
	}
	if (nr_paused)
		must(wait_for_writers());
	for (int i = 0; i < nr_paused; i++) {
		check_snapshot(paused[i]);
		event_pause(paused[i]->pause_fd, false);
	}
}
