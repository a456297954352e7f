#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The fixes for the long-term kernel: "make apply" commits them, and their tests pass.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"
make=(make -s -C "$top")
lts=(git -C "$top/build/lts/linux")

# A user's tree, with only the Makefile and the files that the fixes change.
set_up() {
	"$top/scripts/tree" sync lts
	mapfile -t changed < <("${lts[@]}" diff --name-only --diff-filter=MD base series/stored)
	git init -q tree
	"${lts[@]}" archive base Makefile "${changed[@]}" | tar -xC tree
	git -C tree add -f .
	git -C tree -c user.name=tester -c user.email=tester@example.org commit -qm mine
}

test_apply_commits_the_fixes() {
	set_up
	exits 0 "${make[@]}" apply LINUX="$PWD/tree"
	mapfile -t touched < <("${lts[@]}" diff --name-only base series/stored)
	same "$(git -C tree ls-tree -r HEAD)" "$("${lts[@]}" ls-tree -r series/stored Makefile "${touched[@]}")"
	same "$(git -C tree log --oneline --grep=RFC)" ''
	same "$(git -C tree diff --name-only ':/^mine' -- include/uapi)" ''
}

test_apply_takes_one_topic_but_no_redesign() {
	set_up
	exits 0 "${make[@]}" apply LINUX="$PWD/tree" TOPIC=fix-lbr
	exits 0 "${make[@]}" apply LINUX="$PWD/tree" TOPIC=fix-samples
	exits 2 "${make[@]}" apply LINUX="$PWD/tree" TOPIC=process
	grep 'gets only these topics: .* fix-lbr' err
}

test_each_topic_applies_alone() {
	"$top/scripts/tree" alone lts
}

test_the_tests_pass() {
	"${make[@]}" test LTS=1
}

run_cases
