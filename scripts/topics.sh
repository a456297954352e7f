# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Take a topic out of the series, with just the topics that it needs.
#
# The caller has run load_series, of series.sh.
# shellcheck disable=SC2034,SC2154

known_topic() {
	[[ $1 != *' '* && " ${topics[*]} " == *" $1 "* ]] ||
		die "there is no topic '$1'; 'make topics' lists them"
}

# needed TOPIC: all that it needs, directly or not, in the order of the series.
needed() {
	local wanted=" ${needs[$1]} " n topic

	for ((n = ${#topics[@]} - 1; n >= 0; n--)); do
		[[ $wanted != *" ${topics[n]} "* ]] || wanted+="${needs[${topics[n]}]} "
	done
	for topic in "${topics[@]}"; do
		[[ $wanted != *" $topic "* ]] || echo "$topic"
	done
}

# Copy series/stored to a repository that has only the files which it touches,
# and make that $work. A cherry-pick there takes milliseconds. Set $commits to
# the patches of each topic.
enter_small_copy() {
	local small=$scratch/small paths base commit subject topic

	mapfile -t paths < <(git log --format= --name-only --no-renames base..series/stored | sort -u)
	base=$(git rev-parse base)
	git init -q -b small --template= "$small"
	git rev-parse --path-format=absolute --git-path objects >"$small/.git/objects/info/alternates"
	# .gitattributes decides which line names a hunk.
	git ls-tree -r base -- .gitattributes "${paths[@]}" | work=$small git update-index --index-info
	git fast-export --no-data --reference-excluded-parents base..refs/series/stored >"$scratch/stream"
	work=$small
	git config core.fsync none
	git tag base "$(git commit-tree -m base "$(git write-tree)")"
	sed "s/^from $base$/from $(git rev-parse base)/" "$scratch/stream" | git fast-import --quiet

	declare -gA commits=() picked=()
	while read -r commit subject; do
		if [[ $subject == 'TOPIC: '* ]]; then
			topic=${subject#TOPIC: }
		else
			commits[$topic]+=" $commit"
		fi
	done < <(git log --reverse --format='%H %s' base..series/stored)
}

# pick TOPIC...: put these on the base, and set $tip. Each start of a list is picked once.
pick() {
	local topic list='' conflicts

	tip=base
	for topic; do
		list+=/$topic
		if [[ ! -v picked[$list] ]]; then
			git checkout -q -f --detach "$tip"
			# shellcheck disable=SC2086
			if ! git cherry-pick ${commits[$topic]} &>/dev/null; then
				conflicts=$(git diff --name-only --diff-filter=U | xargs)
				die "topic ${*: -1} does not apply with just what it needs:" \
					"'$(git log -1 --format=%s CHERRY_PICK_HEAD)' conflicts${conflicts:+ in $conflicts}." \
					"Add the topic that it builds on to ${patches#"$top"/}/$topic/needs"
			fi
			picked[$list]=$(git rev-parse HEAD)
		fi
		tip=${picked[$list]}
	done
}

# has_topic DIR TOPIC: does the recent history of that git tree have each of its subjects?
has_topic() {
	# shellcheck disable=SC2086
	! git log --no-walk --format=%s ${commits[$2]} |
		grep -vxFf <(command git -C "$1" log -n 50000 --format=%s) >/dev/null
}
