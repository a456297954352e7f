// SPDX-License-Identifier: GPL-2.0
/*
 * attr.jitter: put each sample at a random place within its own period.
 *
 * The periods follow each other as without it, so there are as many samples, and
 * each stands for a whole period. But every event is as likely to be sampled as
 * any other, however short its task, and whatever the length of a loop.
 */

#include <linux/math64.h>
#include <linux/perf_event.h>
#include <linux/prandom.h>
#include <linux/random.h>

#include "internal.h"

/* @event is new, and has its period. Start at the end of an imaginary one. */
void perf_jitter_init(struct perf_event *event)
{
	struct perf_jitter *jitter = &event->jitter;

	if (!(event->pmu->capabilities & PERF_PMU_CAP_JITTER) || !is_sampling_event(event))
		event->attr.jitter = 0;
	if (!event->attr.jitter)
		return;

	prandom_seed_state(&jitter->random, get_random_u64());
	jitter->rest = 0;
	local64_set(&event->hw.period_left, 0);
}

/**
 * __perf_jitter_gap - how far the next sample is from the last
 * @event: has attr.jitter; the caller is its PMU, which may be in NMI
 * @period: what the next sample stands for
 */
u64 __perf_jitter_gap(struct perf_event *event, u64 period)
{
	struct perf_jitter *jitter = &event->jitter;
	u64 rest = mul_u64_u32_shr(period, prandom_u32_state(&jitter->random), 32);

	jitter->last_gap = jitter->gap;
	jitter->gap = min_t(u64, jitter->rest + period - rest, S64_MAX);
	jitter->rest = rest;

	return jitter->gap;
}
