#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make apply", and what "make deb", "make soak" and "make dist" take and refuse.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"
make=(make -s -C "$top")
linux=(git -C "$top/build/linux")

# A user's tree, with only the upstream files that the series changes.
set_up() {
	tree="$PWD/my \$linux's tree"
	mapfile -t touched < <("${linux[@]}" log --format= --name-only --no-renames base..series/stored | sort -u)
	mapfile -t changed < <("${linux[@]}" ls-tree --name-only base -- "${touched[@]}")
	git init -q "$tree"
	"${linux[@]}" archive base "${changed[@]}" | tar -xC "$tree"
	git -C "$tree" config user.name tester
	git -C "$tree" config user.email tester@example.org
	commit
}

commit() {
	git -C "$tree" add -f .
	git -C "$tree" commit -qm mine
}

state() {
	find "$tree" -type f -printf '%p %s %T@\n' | sort
}

# refused TEXT: "make apply" fails with TEXT, and has written nothing.
refused() {
	local before

	before=$(state)
	exits 2 "${make[@]}" apply LINUX="$tree"
	grep -Fe "$1" err
	same "$(state)" "$before"
}

test_apply_commits_each_patch() {
	set_up
	echo unrelated >"$tree/notes"
	exits 0 "${make[@]}" apply LINUX="$tree"
	same "$(git -C "$tree" log --format=%B | head -n -2)" \
		"$("${linux[@]}" log --format=%B base..series/stored -- .)"
	same "$(git -C "$tree" ls-tree -r HEAD)" "$("${linux[@]}" ls-tree -r series/stored "${touched[@]}")"
	same "$(git -C "$tree" status --short)" '?? notes'
	refused 'does not apply'
}

test_apply_one_topic_and_then_another() {
	set_up
	base=$(git -C "$tree" rev-parse HEAD)
	exits 0 "${make[@]}" topics
	grep '^fix-wakeups ' out
	exits 0 "${make[@]}" series LINUX="$tree" TOPIC=fix-wakeups
	grep -x "base-commit: $base" "$top"/build/series/linux/0000-*
	same "$(git -C "$tree" rev-parse HEAD)" "$base"
	exits 0 "${make[@]}" apply LINUX="$tree" TOPIC=fix-wakeups
	exits 0 "${make[@]}" apply LINUX="$tree" TOPIC=fix-ds
	same "$(git -C "$tree" log --reverse --format=%s "$base"..)" \
		"$("${linux[@]}" log --reverse --format=%s base..series/stored |
			awk '/^TOPIC: / { on = $2 ~ /^(test-lib|fix-wakeups|fix-ds)$/; next } on')"
	TOPIC='no such' refused "no topic 'no such'"
}

test_apply_names_the_patch_that_conflicts() {
	set_up
	echo other >"$tree/include/uapi/linux/perf_event.h"
	commit
	refused '-RFC-perf-core-'
}

test_apply_keeps_uncommitted_work() {
	set_up
	echo mine >"$tree/kernel/events/ctx_data.c"
	refused 'ctx_data.c: already exists'
	rm "$tree/kernel/events/ctx_data.c"
	echo '/* mine */' >>"$tree/kernel/events/core.c"
	refused 'core.c: does not match index'
	git -C "$tree" add .
	refused 'staged changes'
}

test_apply_needs_a_linux_git_tree() {
	exits 2 "${make[@]}" apply
	grep 'LINUX=dir' err
	exits 2 "${make[@]}" apply LINUX="$PWD"
	grep 'not the top of a Linux source tree' err
	set_up
	rm -rf "$tree/.git"
	refused 'not the top of a git work tree'
}

test_apply_names_the_supported_versions() {
	set_up
	printf 'VERSION = 6\nPATCHLEVEL = 6\nSUBLEVEL = 12\n' >"$tree/Makefile"
	refused 'is Linux 6.6; the series is for Linux 7.3.y, and its fixes for 6.12.y'
}

test_deb_checks_its_files() {
	exits 2 "${make[@]}" deb CONFIG="$PWD/no such"
	grep 'no such file: .*/no such' err
	exits 2 "${make[@]}" deb CONFIG=Makefile
	grep 'not a kernel configuration' err
	exits 2 "${make[@]}" deb LSMOD=Makefile
	grep 'not the output of lsmod' err
	exits 2 "${make[@]}" deb LSMOD=/dev/null
	grep 'names no module' err
	exits 2 "${make[@]}" deb LTS=1
	grep 'for 6.12, patch your tree' err
}

test_soak_needs_numbers() {
	exits 2 "${make[@]}" soak MINUTES=half
	grep "MINUTES .* 'half'" err
	exits 2 "${make[@]}" soak SEED=-1
	grep "SEED .* '-1'" err
}

test_dist_holds_the_last_commit() {
	tree=$PWD/project
	git init -q project
	cp -r "$top/scripts" "$top/.gitignore" project/
	GIT_AUTHOR_NAME=t GIT_COMMITTER_NAME=t EMAIL=t@example.org commit
	exits 0 project/scripts/dist
	mkdir unpacked
	tar -xf "$(<out)" -C unpacked --strip-components=1
	diff -r -x .git -x build project unpacked
	exits 1 unpacked/scripts/dist
	grep 'needs a git clone' err
}

run_cases
