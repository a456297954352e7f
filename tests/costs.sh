#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# No row of a benchmark takes more MSR reads, MSR writes or IPIs than on stock,
# unless tests/dearer-paths says why. tests/judge-costs has the tolerance.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"

test_only_listed_paths_are_dearer() {
	local field

	"$top/scripts/bench" --counts rows
	# A count that is always zero would pass for ever.
	for field in 4 5 6; do
		cut -sf $field rows/*.stock | grep '^[1-9]' >/dev/null
	done
	"$top/tests/judge-costs" rows "$top/tests/dearer-paths"
}

run_cases
