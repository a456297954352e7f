// SPDX-License-Identifier: GPL-2.0
/*
 * The cost of writing one record.
 *
 * An operation that causes one record is timed in batches, with an event that
 * writes the record and with one that only counts. A row is the difference
 * between the fastest batches, per operation; the fastest batch is one that no
 * interrupt hit. The ring is emptied between batches, and a batch stays far
 * below its watermark. Needs root, and tracefs for the tracepoint rows.
 */
#include "bench.h"

#define BATCH	50
#define BATCHES	30
#define PAGES	64

#define USUAL	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD)

enum room { ROOM, FULL };

static void cause_syscall(void)
{
	syscall(__NR_getppid);
}

struct batch {
	struct ring *ring;
	void (*cause)(void);
	enum room room;
};

static void run_batch(void *arg)
{
	struct batch *batch = arg;
	void (*cause)(void) = batch->cause;

	bench_begin();
	for (int i = 0; i < BATCH; i++)
		cause();
	bench_end(BATCH);
	if (batch->room == ROOM)
		ring_discard(batch->ring);
}

static struct op_cost fastest(struct perf_event_attr attr, void (*cause)(void), enum room room)
{
	struct batch batch = { ring_open(attr, 0, -1, -1, room == FULL ? 1 : PAGES), cause, room };
	struct op_cost cost;

	/* A ring of one page is full after these. */
	for (int i = 0; i < BATCHES; i++)
		run_batch(&batch);
	cost = bench_least(run_batch, &batch, BATCHES);
	ring_close(batch.ring);
	return cost;
}

static void bench_sample(const char *label, struct perf_event_attr attr, void (*cause)(void),
			 uint64_t sample_type, enum room room)
{
	struct op_cost counting = fastest(attr, cause, room);

	attr.sample_period = 1;
	attr.sample_type = sample_type;
	attr.sample_id_all = 1;
	cost_row(cost_over(fastest(attr, cause, room), counting), "ns", "%s", label);
}

static void bench_comm(const char *label, uint64_t sample_type)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	struct op_cost silent = fastest(attr, cause_comm, ROOM);

	attr.comm = 1;
	attr.sample_type = sample_type;
	attr.sample_id_all = 1;
	cost_row(cost_over(fastest(attr, cause_comm, ROOM), silent), "ns", "%s", label);
}

int main(void)
{
	struct perf_event_attr faults = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	struct perf_event_attr calls = tracepoint_attr("syscalls/sys_enter_getppid");

	stay_on_this_cpu();
	bench_sample("page-fault sample, usual fields", faults, cause_fault, USUAL, ROOM);
	bench_sample("tracepoint sample, no fields", calls, cause_syscall, 0, ROOM);
	bench_sample("tracepoint sample, usual fields", calls, cause_syscall, USUAL, ROOM);
	bench_sample("tracepoint sample, all ids and raw data", calls, cause_syscall,
		     USUAL | ID_FIELDS | PERF_SAMPLE_RAW, ROOM);
	bench_sample("tracepoint sample, lost in a full ring", calls, cause_syscall, USUAL, FULL);
	bench_comm("COMM record, no ids", 0);
	bench_comm("COMM record, all ids", ID_FIELDS);
	return 0;
}
