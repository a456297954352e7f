# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The stored form of the fixes for the long-term kernel: turn it into commits and back.
#
# The file "series" in $backports lists patches of the main series as TOPIC/NAME. Each is
# used as it is, unless $backports has a second version under that name. That is a mail
# header, the message, "---", one "Same: PATH" line for each file whose diff is the main
# patch's, and a diff of the other files. A patch that only this kernel needs has that form too.
#
# These functions replace those of series.sh, for which $patches is the main series.
# shellcheck disable=SC2154,SC2034

backports=$top/patches/linux-$lts_version

main_git() {
	work=$build/linux git "$@"
}

# field NAME PATCH: a line of its header.
field() {
	sed -n "/^$/q; s/^$1: //p" "$2"
}

load_series() {
	local text name

	topics=() needs=() names=() stored=()
	text=$(entries "$backports/series")
	for name in $(cut -d/ -f1 <<<"$text" | uniq); do
		load_topic "$name"
	done
	mapfile -t names <<<"$text"
	for name in "${names[@]}"; do
		[[ -f $backports/$name || -f $patches/$name ]] ||
			die "$backports/series lists $name, which does not exist"
	done
}

# Set $main to the commit of each subject in the main series.
load_main() {
	local commit subject

	declare -gA main=()
	"$top/scripts/tree" sync linux
	while read -r commit subject; do
		main[$subject]=$commit
	done < <(main_git log --format='%H %s' base..series/stored)
}

fingerprint() {
	load_main
	git rev-parse base
	main_git rev-parse series/stored
	(cd "$backports" && find . -type f -exec sha256sum {} + | sort)
}

cover_letter() {
	sed q "$patches/$1/cover-letter"
	printf '\nThese are the patches of this topic that Linux %s needs.\n' "$lts_version"
}

# commit_index SOURCE: commit the index on $tip, by the author of the patch SOURCE.
commit_index() {
	local author name email date

	author=$(field From "$1") date=$(field Date "$1")
	name=${author% <*} email=${author##*<}
	tip=$(GIT_AUTHOR_NAME=$name GIT_AUTHOR_EMAIL=${email%>} GIT_AUTHOR_DATE=$date \
		GIT_COMMITTER_DATE=$date git commit-tree -p "$tip" "$(git write-tree)")
}

import_series() {
	local -x GIT_INDEX_FILE=$scratch/index
	local tip name file topic='' subject same

	GIT_INDEX_FILE=$build/linux/.git/index load_main
	tip=$(git rev-parse base)
	git read-tree base
	for name in "${names[@]}"; do
		[[ -f $backports/$name ]] && file=$backports/$name || file=$patches/$name
		if [[ ${name%/*} != "$topic" ]]; then
			topic=${name%/*}
			commit_index "$file" <<<"TOPIC: $topic"
		fi
		subject=$(field Subject "$file") same=(.)
		if [[ $file == "$backports"/* ]]; then
			mapfile -t same < <(sed -n '/^---$/,$s/^Same: //p' "$file")
			sed -n '/^diff --git /,$p' "$file"
		fi >"$scratch/diff"
		((${#same[@]} == 0)) || main_diff "${main[$subject]:?is not in the main series}" "${same[@]}" \
			>>"$scratch/diff"
		git apply --cached --whitespace=nowarn "$scratch/diff" ||
			die "${file#"$top"/} does not apply to $(git log --format=%s base)"
		commit_index "$file" < <(echo "$subject" && sed -n '/^---$/q; /^$/,$p' "$file" | sed '1{$d}')
	done
	echo "$tip"
}

# main_diff COMMIT PATH...
main_diff() {
	GIT_INDEX_FILE=$scratch/no-index main_git diff-tree -p --no-commit-id "$1" -- "${@:2}"
}

# same_diff COMMIT MAIN PATH: does the diff in MAIN do to that file what COMMIT does?
same_diff() {
	local -x GIT_INDEX_FILE=$scratch/one-file

	rm -f "$GIT_INDEX_FILE"
	git ls-tree "$1^" -- "$3" | git update-index --index-info
	main_diff "$2" "$3" | git apply --cached 2>/dev/null &&
		[[ $(git ls-files --format='%(objectmode) %(objectname)') == \
			"$(git ls-tree --format='%(objectmode) %(objectname)' "$1" -- "$3")" ]]
}

# export_commit COMMIT FILE: write FILE, unless the main patch $first will do.
export_commit() {
	local header='From: %an <%ae>%nDate: %aD%nSubject: %s%n%n%b---' path same=() other=()
	local -x GIT_INDEX_FILE=$scratch/no-index

	while read -r path; do
		if [[ $first ]] && same_diff "$1" "$first" "$path"; then
			same+=("$path")
		else
			other+=("$path")
		fi
	done < <(git diff-tree -r --name-only --no-commit-id "$1")
	((${#same[@]} + ${#other[@]})) || die "'$subject' changes nothing; drop it"
	[[ $first && -z ${other[*]} && "$(git log -1 --format="$header" "$1")$(printf '\n%s' "${same[@]}")" == \
		"$(main_git diff-tree -r --name-only --format="format:$header" "$first" | sed '/^---$/,${/^$/d}')" ]] &&
		return
	mkdir -p "${2%/*}"
	{
		git log -1 --format="$header" "$1"
		((${#same[@]} == 0)) || printf 'Same: %s\n' "${same[@]}"
		((${#other[@]} == 0)) || git diff-tree -p --no-commit-id "$1" -- "${other[@]}" | sed '/^index /d'
	} >"$2"
}

# Write the work tree's commits to $backports, if they come back from there as they are.
store() {
	local out=$scratch/backports topic='' commit slug subject first name

	load_main
	mkdir "$out"
	while read -r commit slug subject; do
		[[ $subject != 'TOPIC: '* ]] || { topic=${subject#TOPIC: } && continue; }
		[[ $topic ]] || die "'$subject' comes before the first topic"
		first=${main[$subject]:-} slug=${slug,,}
		name=$topic/${slug:0:120}.patch
		echo "$name" >>"$out/series"
		export_commit "$commit" "$out/$name"
	done < <(git log --reverse --format='%H %f %s' base..HEAD)
	backports=$out load_series
	commit=$(backports=$out import_series)
	diff -a <(commit_lines HEAD) <(commit_lines "$commit") >&2 ||
		die "these commits would not come back as they are; nothing was written"
	rsync -rc --delete --exclude=/{omitted,cover-letter} "$out/" "$backports/"
}
