// SPDX-License-Identifier: GPL-2.0
/* Setting the debug store up and taking it down, whenever its buffers are allocated. */
#include "harness.h"
#include "fault.h"
#include "x86_ds.h"

/* Comes first, to be the first to look after a boot without the NMI watchdog. */
TEST(max_precise_needs_no_event)
{
	long before = file_number(DS_MAX_PRECISE, "");

	skip_unless(before >= 0 && ds_open(DS_COUNTING, ANY_CPU) >= 0, "needs an x86 PMU");
	EXPECT_EQ(file_number(DS_MAX_PRECISE, ""), before);
}

/* The watchdog's counter may hold the buffers. */
static void require_unused_ds(enum ds_event event)
{
	require_ds(event);
	setting_write(SYSCTL("nmi_watchdog"), "0");
}

TEST(last_close_clears_the_msr)
{
	int fd;

	require_unused_ds(DS_BTS);
	fd = must(ds_open(DS_BTS, ANY_CPU));
	EXPECT_TRUE(ds_area(0) && ds_area(1));
	close(fd);
	EXPECT_TRUE(eventually(!ds_area(0) && !ds_area(1), 10000));
}

/* The samples hold a register, so adaptive PEBS writes more than a basic record. */
TEST(same_pebs_layout_after_hotplug)
{
	require_ds(DS_PEBS);
	EXPECT_EQ(ds_errors_of(DS_PEBS, 1, 1), 0);
	ds_unplug();
	must(cpu_set_online(1, true));
	EXPECT_EQ(ds_errors_of(DS_PEBS, 1, 1), 0);
}

/* No block of pages is as large as a buffer. */
FIXTURE(fragmented) {};
FIXTURE_VARIANT(fragmented) { enum ds_event event; };
FIXTURE_VARIANT_ADD(fragmented, pebs) { DS_PEBS };
FIXTURE_VARIANT_ADD(fragmented, bts) { DS_BTS };
FIXTURE_VARIANT_ADD(fragmented, intel_bts) { DS_INTEL_BTS };
NO_TEARDOWN(fragmented)

FIXTURE_SETUP(fragmented)
{
	require_unused_ds(variant->event);
	skip_unless(fail_page_alloc_setup(), "needs CONFIG_FAIL_PAGE_ALLOC and debugfs");
	must(setting_write(FAIL_PAGE_ALLOC "min-order", "4"));
	must(setting_write(FAIL_PAGE_ALLOC "task-filter", "Y"));
	must(setting_write(FAIL_PAGE_ALLOC "times", "-1"));
	must(setting_write(FAIL_PAGE_ALLOC "probability", "100"));
}

TEST_F(fragmented, event_works_or_gets_enomem)
{
	long max_precise = file_number(DS_MAX_PRECISE, "");
	bool warned = kernel_warned();
	int fd;

	fail_all(true);
	EXPECT_GE(ds_open(DS_COUNTING, ANY_CPU), 0);
	fd = ds_open(variant->event, ANY_CPU);
	EXPECT_TRUE(fd >= 0 || errno == ENOMEM);
	fail_all(false);

	if (fd >= 0)
		EXPECT_EQ(ds_errors_on(ds_map(variant->event, fd), 1), 0);
	EXPECT_EQ(file_number(DS_MAX_PRECISE, ""), max_precise);
	EXPECT_EQ(kernel_warned(), warned);
}

TEST_MAIN(120)
