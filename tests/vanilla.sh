#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The series is made on Debian's source, and also applies without Debian's patches.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"

# check linux|lts WORK_TREE SUITE
check() {
	local patches changed patch

	patches=$("$top/scripts/fetch" debian_patches)/$3
	"$top/scripts/tree" sync "$1"
	mapfile -t changed < <(git -C "$2" log --format= --name-only base..series/stored | sort -u |
		xargs git -C "$2" ls-tree --name-only base --)
	git init -q
	git -C "$2" archive base Makefile "${changed[@]}" | tar -x
	git add -f .
	for patch in $(sed '/^#/d' "$patches/series" | tac); do
		git apply -R -C1 --allow-empty "${changed[@]/#/--include=}" "$patches/$patch"
	done
	same "$(git diff | grep -c '^-.*perf_paranoid_any')" 2
	git -c user.name=tester -c user.email=tester@example.org commit -qam vanilla
	make -s -C "$top" apply LINUX="$PWD"
}

test_the_series() {
	check linux "$top/build/linux" trixie-backports
}

test_the_fixes_for_the_long_term_kernel() {
	check lts "$top/build/lts/linux" trixie
}

run_cases
