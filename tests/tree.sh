#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The round trip between the stored series and a work tree, and that no step of
# it loses work. Most cases use a project whose upstream is two small files.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"
export GIT_{AUTHOR,COMMITTER}_{NAME=tester,EMAIL=tester@example.org}

tree() {
	scripts/tree "$1" qemu
}

commit() {
	git -C build/qemu add -A
	git -C build/qemu commit -qm "$1"
}

# A project with one exported patch, which edits old.c and adds new/ours.sh.
set_up() {
	mkdir -p upstream patches/qemu
	echo 10.0.0 >upstream/VERSION
	seq 20 >upstream/old.c
	tar -cf 'up stream.tar' upstream
	export QEMU_TARBALL='up stream.tar' XDG_CACHE_HOME=$PWD/cache
	cp -r "$top/scripts" .
	: >patches/qemu/series
	printf 'A & B\n\nWhy.\n' >patches/qemu/cover-letter
	tree sync 2>/dev/null
	sed -i s/^5$/five/ build/qemu/old.c
	mkdir build/qemu/new
	echo 'our text' >build/qemu/new/ours.sh
	chmod +x build/qemu/new/ours.sh
	commit $'one: Say "five"\n\nAdds: is no keyword here.\n\n\tIndented.'
	tree export
}

stored() {
	find patches qemu -type f -printf '%p %m %T@\n' -exec cat {} \; | sha256sum
}

test_round_trip_changes_nothing() {
	set_up
	before=$(stored) head=$(git -C build/qemu rev-parse HEAD)
	exits 1 grep -r 'our text' patches
	rm -rf build
	tree sync 2>/dev/null
	same "$(git -C build/qemu rev-parse HEAD)" "$head"
	same "$(git -C build/qemu log -1 --format=%b)" $'Adds: is no keyword here.\n\n\tIndented.'
	[[ -x build/qemu/new/ours.sh ]]
	tree export
	same "$(stored)" "$before"
}

test_status_sees_every_kind_of_work() {
	set_up
	tree status
	touch build/qemu/untracked
	exits 1 tree status
	git -C build/qemu stash -qu
	exits 1 tree status
	git -C build/qemu stash pop -q
	commit two
	exits 1 tree status
	tree export
	tree status
	git -C build/qemu commit -q --amend -m reworded
	exits 1 tree status
}

test_edit_in_the_repository_touches_only_that_file() {
	set_up
	before=$(stat -c %y build/qemu/old.c)
	echo more >>qemu/new/ours.sh
	tree sync
	cmp qemu/new/ours.sh build/qemu/new/ours.sh
	same "$(stat -c %y build/qemu/old.c)" "$before"
}

test_edits_on_both_sides_are_kept() {
	set_up
	echo here >>qemu/new/ours.sh
	echo there >>build/qemu/old.c
	exits 1 tree sync
	commit two
	exits 1 tree export
	git -C build/qemu rebase -q --onto series/stored series/synced
	tree export
	grep -q here qemu/new/ours.sh
	grep -q +there patches/qemu/two.patch
}

log() {
	git -C build/qemu log --format='%T %B' base..
}

# Export, forget the work tree's commits, and import.
round_trip() {
	local before

	before=$(log)
	tree export
	git -C build/qemu checkout -q -B series base
	git -C build/qemu update-ref refs/series/synced base
	git -C build/qemu config --unset series.fingerprint
	tree sync
	same "$(log)" "$before"
}

# refused TEXT: export fails with TEXT and writes nothing. Then drop the commits.
refused() {
	local before head

	before=$(stored) head=$(git -C build/qemu rev-parse HEAD)
	exits 1 tree export
	grep -qFe "$1" err || same "$(<err)" "$1"
	same "$(stored)" "$before"
	same "$(git -C build/qemu rev-parse HEAD)" "$head"
	git -C build/qemu reset -q --hard series/stored
}

# Our file grows to 30 lines, and is then renamed with a change to line 5.
set_up_history() {
	set_up
	seq -f 'line %g' 30 >build/qemu/new/ours.sh
	commit two
	git -C build/qemu mv new/ours.sh new/renamed.sh
	sed -i 's/^line 5$/five/' build/qemu/new/renamed.sh
	commit three
}

test_our_file_has_a_history() {
	set_up_history
	round_trip
	same "$(find qemu -type f)" qemu/new/renamed.sh
	cmp qemu/new/renamed.sh build/qemu/new/renamed.sh
	exits 1 grep 'line 20' patches/qemu/three.patch
	git -C build/qemu rm -q new/renamed.sh
	commit four
	round_trip
	[[ ! -e qemu/new ]]
}

test_edit_in_place_goes_to_the_first_version() {
	set_up
	seq -f 'line %g' 30 >build/qemu/long.c
	commit two
	sed -i 's/^line 25$/later/' build/qemu/long.c
	commit three
	tree export
	sed -i '2i early' qemu/long.c
	tree sync
	cmp qemu/long.c build/qemu/long.c
	same "$(git -C build/qemu log --format=%s -S early)" two
	same "$(git -C build/qemu log --format=%s -S later)" three
}

test_edit_in_place_that_collides_can_be_moved() {
	set_up_history
	tree export
	sed -i 's/^line 20$/mine/' qemu/new/renamed.sh
	before=$(stored)
	exits 1 tree sync
	grep -q 'qemu/new/renamed.sh collides with patches/qemu/two.patch' err
	same "$(stored)" "$before"
	echo theirs >>build/qemu/new/renamed.sh
	read -ra advice < <(tail -n 1 err)
	exits 0 "${advice[@]}"
	commit four
	round_trip
	grep -qx mine qemu/new/renamed.sh
	grep -qx theirs qemu/new/renamed.sh
}

test_export_refuses_what_it_cannot_store() {
	set_up
	printf '\0' >>build/qemu/new/ours.sh
	commit binary
	refused "'binary' changes a binary file"
	ln -s old.c build/qemu/link
	commit link
	refused 'link, which is not a plain file'
	echo text >'build/qemu/a space'
	commit space
	refused 'rename a space'
	git -C build/qemu commit -q --allow-empty -m empty
	refused "'empty' changes nothing"
	for line in --- 'diff -u a b'; do
		echo more >>build/qemu/old.c
		commit $'cut\n\n'"$line"$'\nLost.'
		refused 'git am would cut it off'
	done
	echo more >>build/qemu/old.c
	commit $'two\nlines'
	refused "'two lines' would not come back"
	echo mine >qemu/notes
	mkdir build/qemu/notes
	echo text >build/qemu/notes/file
	commit notes
	refused 'would overwrite'
}

# Set $line to one of a few, so that equal context is common.
random_line() {
	local lines=('' '}' '}' $'\ttab' 'blank ' $'cr\r' --- '-- ' 'Our files:' 'Adds: x' 'diff --git a/x b/x')

	line=${lines[RANDOM % 16]-$RANDOM}
}

random_change() {
	local paths=(old.c VERSION a b c dir/d dir/e dir/sub/f) path other lines=() line n

	path=build/qemu/${paths[RANDOM % 8]} other=build/qemu/${paths[RANDOM % 8]}
	mkdir -p build/qemu/dir/sub
	[[ ! -e $path ]] || mapfile -t lines <"$path"
	[[ -e $path ]] && n=old || n=''
	case $n$((RANDOM % 10)) in
	old0) rm "$path" ;;
	old[12]) [[ $path == "$other" ]] || mv "$path" "$other" ;;
	old3) chmod "$([[ -x $path ]] && echo a-x || echo a+x)" "$path" ;;
	old4) printf 'no line end' >>"$path" ;;
	0) : >"$path" ;;
	*)
		for ((n = ${#lines[@]} ? 2 : 20; n > 0; n--)); do
			random_line
			other=$((RANDOM % (${#lines[@]} + 1)))
			lines=("${lines[@]:0:other}" "$line" "${lines[@]:other + RANDOM % 3 / 2}")
		done
		printf '%s\n' "${lines[@]}" >"$path"
		;;
	esac
}

# HISTORY_SEEDS='4 5 6' tries others. Each history is exported over the one before.
test_random_histories_survive_the_round_trip() {
	local seed count n path

	set_up
	for seed in ${HISTORY_SEEDS:-1 2 3}; do
		echo "seed $seed"
		RANDOM=$seed count=0
		git -C build/qemu reset -q --hard base
		for ((n = 0; n < 25; n++)); do
			random_change
			random_change
			git -C build/qemu add -A
			! git -C build/qemu diff --cached --quiet || continue
			((seed % 2 || (count++ && RANDOM % 6))) ||
				git -C build/qemu commit -q --allow-empty --only -m "TOPIC: t$n" -m Title
			git -C build/qemu commit -qm "step $((RANDOM % 20))" -m "Adds: $RANDOM"
		done
		round_trip
		same "$(find qemu -type f -printf '%P\n' | sort)" \
			"$(git -C build/qemu diff --name-only --no-renames --diff-filter=A base | sort)"
		for path in $(git -C build/qemu diff --name-only --no-renames --diff-filter=A base); do
			cmp "qemu/$path" "build/qemu/$path"
		done
	done
}

# topic NAME NEED...
topic() {
	git -C build/qemu commit -q --allow-empty -m "TOPIC: $1" ${2:+-m "Needs: ${*:2}"} \
		-m "About $1" -m $'Why.\n---\n# More.'
}

# edit LINE: a patch of that name, which changes that line of old.c.
edit() {
	sed -i "$1s/$/ changed/" build/qemu/old.c
	commit "line $1"
}

# The patch of c has that of b in its context.
set_up_topics() {
	set_up
	git -C build/qemu reset -q --hard base
	topic a && edit 1
	topic b && edit 10
	topic c a && edit 12
	topic d c && edit 20
	round_trip
}

subjects() {
	sed -n 's/^Subject: //p' build/series/qemu/* | paste -sd ,
}

test_topics_are_folders_and_survive_a_rebase() {
	set_up_topics
	same "$(cd patches/qemu && echo * c/*)" \
		'a b c cover-letter d series c/cover-letter c/line-12.patch c/needs c/series'
	same "$(tree topics | tr -s ' ' | sed -n '1p; 3p')" $'a 1 About a\nc 1 About c (needs a)'
	letter=$(<patches/qemu/a/cover-letter)
	GIT_SEQUENCE_EDITOR="sed -i '1{h;d}; 2{H;d}; 4G; 7,8d'" git -C build/qemu rebase -qi base
	round_trip
	same "$(xargs <patches/qemu/series)" 'b a c'
	same "$(<patches/qemu/a/cover-letter)" "$letter"
	[[ ! -e patches/qemu/d ]]
}

test_topic_is_mailed_with_just_what_it_needs() {
	set_up_topics
	exits 0 scripts/tree mail qemu d
	same "$(subjects)" '[PATCH 0/3] About d,[PATCH 1/3] line 1,[PATCH 2/3] line 12,[PATCH 3/3] line 20'
	exits 1 grep base-commit build/series/qemu/0000-*
	git -C build/qemu worktree add -q --detach ../am base
	git -C build/am am -q "$PWD"/build/series/qemu/000[1-3]-*
	same "$(grep changed build/am/old.c | xargs)" '1 changed 12 changed 20 changed'
	git -C build/am reset -q --hard HEAD^
	exits 0 scripts/tree mail qemu d build/am
	same "$(subjects)" '[PATCH 0/1] About d,[PATCH 1/1] line 20'
	exits 0 tree mail
	same "$(subjects | grep -o '/4]' | wc -l)" 5
	exits 1 scripts/tree mail qemu 'a b'
	grep -q "no topic 'a b'" err
}

test_topic_with_a_missing_need_is_named() {
	set_up_topics
	exits 0 tree alone
	topic e && edit 10
	tree export
	exits 1 tree alone
	grep -q "topic e does not apply.*'line 10' conflicts in old.c" err
	printf '# Why.\r\n b \r\n' >patches/qemu/e/needs
	sed -i 's/$/\r/' patches/qemu/{series,e/series,e/cover-letter}
	exits 0 tree alone
	grep -qx 'e applies on b' out
	echo e >patches/qemu/a/needs
	exits 1 tree sync
	grep -q "topic a needs 'e', which is not a topic before it" err
}

test_export_refuses_a_wrong_topic() {
	set_up_topics
	topic a && edit 5
	refused "two topics 'a'"
	topic ../e && edit 5
	refused 'cannot name a topic'
	topic e nothing && edit 5
	refused "needs 'nothing'"
	topic e
	refused 'topic e has no patches'
	git -C build/qemu commit -q --allow-empty -m 'TOPIC: e' && edit 5
	refused 'topic e has no cover letter'
	echo more >>build/qemu/old.c
	commit 'TOPIC: e'
	refused 'changes files'
	git -C build/qemu reset -q --hard base
	edit 5 && topic e && edit 7
	refused 'line-5.patch comes before the first topic'
}

test_patch_that_does_not_apply_names_itself() {
	set_up
	sed -i 's/^-5$/-fifty/' patches/qemu/*.patch
	exits 1 tree sync
	grep -q 'one-say-five.patch does not apply' err
	grep -q five build/qemu/old.c
}

test_crlf_in_the_series_file() {
	set_up
	sed -i 's/$/\r/' patches/qemu/series
	rm -rf build
	tree sync 2>/dev/null
	grep -q five build/qemu/old.c
}

test_mail_applies_with_git_am() {
	set_up
	tree mail 2>/dev/null
	grep -q 'Subject: .* A & B' build/series/qemu/0000-*
	grep -qx Why. build/series/qemu/0000-*
	git -C build/qemu worktree add -q --detach ../am base
	git -C build/am am -q "$PWD"/build/series/qemu/0001-*
	git -C build/am diff --exit-code series
}

# The project's own series, as stored.
test_our_series_survive_the_round_trip() {
	local project

	# shellcheck source=scripts/series.sh
	. "$top/scripts/series.sh"
	scratch=$PWD
	for project in linux qemu; do
		command git clone -q --shared --no-checkout "$top/build/$project" "$project.git"
		work=$PWD/$project.git
		git fetch -q origin refs/series/stored
		git update-ref HEAD FETCH_HEAD
		export_series "$PWD/$project"
		patches=$PWD/$project/patches files=$PWD/$project/files
		load_series
		same "$(import_series)" "$(git rev-parse HEAD)"
	done
}

run_cases
