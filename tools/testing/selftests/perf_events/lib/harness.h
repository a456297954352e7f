/* SPDX-License-Identifier: GPL-2.0 */
/*
 * kselftest_harness.h, with the parts of the library that most tests use.
 *
 * A test ends with TEST_MAIN(seconds), which is TEST_HARNESS_MAIN with the
 * time-out of its cases. A case that needs another uses TEST_F_TIMEOUT(). Allow
 * for an emulated debug kernel.
 */
#ifndef PERF_EVENTS_HARNESS_H
#define PERF_EVENTS_HARNESS_H

#include "kselftest_harness.h"

#include "machine.h"
#include "ring.h"
#include "task.h"
#include "workload.h"

#define for_each_fixture(f)	for (struct __fixture_metadata *f = __fixture_list; f; f = f->next)
#define for_each_case(t, f)	for (struct __test_metadata *t = (f)->tests; t; t = t->next)

/* Only the running case has a place for results. */
static inline void note_skip(const char *reason)
{
	for_each_fixture(f) {
		for_each_case(t, f) {
			struct __test_results *results = t->results;

			if (results)
				snprintf(results->reason, sizeof(results->reason), "%s", reason);
		}
	}
}

/* For a test with a main() of its own. */
static inline int run_cases(int argc, char **argv, int seconds)
{
	for_each_fixture(f) {
		for_each_case(t, f) {
			if (t->timeout == TEST_TIMEOUT_DEFAULT)
				t->timeout = seconds;
		}
	}
	cases_begin(note_skip);
	return test_harness_run(argc, argv);
}

#define TEST_MAIN(seconds)							\
	int main(int argc, char **argv)						\
	{									\
		exit(run_cases(argc, argv, seconds));				\
	}

/* For a fixture that holds nothing but what ends with the case. */
#define NO_TEARDOWN(fixture)							\
	static const bool fixture##_teardown_parent;				\
	__FIXTURE_TEARDOWN(fixture) {}

#endif /* PERF_EVENTS_HARNESS_H */
