// SPDX-License-Identifier: GPL-2.0
#include "bench.h"

void bench_row(double value, const char *unit, const char *label, ...)
{
	va_list args;

	va_start(args, label);
	vprintf(label, args);
	va_end(args);
	printf("\t%.3f\t%s\n", value, unit);
	fflush(stdout);
}

static int compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

double ranked(double *values, int nr, int rank)
{
	qsort(values, nr, sizeof(*values), compare);
	return values[rank];
}

double thread_life_us(int nr)
{
	double us[nr];

	for (int i = 0; i < nr; i++) {
		double start = now_us();

		run_thread(do_nothing, NULL);
		us[i] = now_us() - start;
	}
	return median(us, nr);
}
