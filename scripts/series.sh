# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The stored form of a series: turn it into commits and back.
#
# A stored patch is a mail header, the message, "---", one "Adds: PATH" line
# for each file that it brings in, and a diff of the files that upstream has.
# If it changes files that an earlier patch added, a line "Our files:" and a
# diff of those follow. Only their final text is stored, so upstream's files are
# patched forwards from the base, and ours backwards from the end.
#
# The file "series" lists either patches or topics. A topic is a folder with a
# "series" of its own, a "cover-letter" and "needs". Among the commits it is an
# empty one, "TOPIC: name", in front of its patches.
#
# The caller sets $work (a git work tree), $patches (the directory of the
# series), $files (where our files are) and $scratch (a temporary directory).
# shellcheck disable=SC2154

identity=(-c user.name=perf-scale -c user.email=perf-scale@example.org)
declare -A needs

# The user's git configuration must not change a byte of the result.
git() {
	GIT_CONFIG_GLOBAL=/dev/null command git -C "$work" -c core.quotePath=false "${identity[@]}" "$@"
}

# entries FILE: its lines, without comments and surrounding blanks.
entries() {
	[[ -f $1 ]] || die "$1 does not exist"
	sed -E 's/^\s+|\s+$//g; /^(#|$)/d' "$1"
}

# final_files PATH PATCH...: the files of ours that these patches leave, or, if
# PATH is not empty, the name that they leave it under.
final_files() {
	awk -v only="$1" '
		BEGIN { if (only != "") have[only] }
		FNR == 1 { part = "message" }
		part == "message" { if ($0 == "---") part = "upstream"; next }
		/^Adds: / && only == "" { have[substr($0, 7)] }
		$0 == "Our files:" { part = "ours" }
		part != "ours" { next }
		/^diff --git / { old = substr($3, 3); new = substr($4, 3) }
		/^rename to / && (old in have) { have[new] }
		/^(rename to|deleted file) / { delete have[old] }
		END { for (path in have) print path }' "${@:2}" /dev/null | sort
}

check_topic_name() {
	[[ $1 == [a-z0-9]*([a-z0-9-]) && $1 != @(series|cover-letter) ]] ||
		die "'$1' cannot name a topic; use lower-case letters, digits and '-'"
	[[ ! -v needs[$1] ]] || die "there are two topics '$1'"
}

load_topic() {
	local topic=$1 text list need

	check_topic_name "$topic"
	text=$(entries "$patches/$topic/needs")
	read -ra list <<<"${text//$'\n'/ }"
	for need in "${list[@]}"; do
		[[ " ${topics[*]} " == *" $need "* ]] ||
			die "topic $topic needs '$need', which is not a topic before it"
	done
	topics+=("$topic") needs[$topic]=${list[*]}
	[[ -s $patches/$topic/cover-letter ]] || die "topic $topic has no cover letter"
	text=$(entries "$patches/$topic/series")
	[[ $text ]] || die "topic $topic has no patches"
	mapfile -t list <<<"$text"
	names+=("${list[@]/#/$topic/}")
	stored+=("$topic"/{series,needs,cover-letter})
}

# Check that the series is complete. Set $topics, $needs, $names (the patches),
# $stored (those and the files of the topics) and $ours.
load_series() {
	local text name line

	topics=() needs=() names=() stored=()
	text=$(entries "$patches/series")
	while read -r name; do
		if [[ $name && -d $patches/$name ]]; then
			((${#topics[@]} || !${#names[@]})) || die "${names[0]} comes before the first topic"
			load_topic "${name%/}"
		elif [[ $name ]]; then
			[[ -f $patches/$name ]] || die "$patches/series lists $name, which does not exist"
			((!${#topics[@]})) || die "$patches/series lists $name outside a topic"
			names+=("$name")
		fi
	done <<<"$text"
	for name in "${names[@]}"; do
		[[ -f $patches/$name ]] || die "$patches/${name%/*}/series lists ${name#*/}, which does not exist"
		read -r line <"$patches/$name" || die "$patches/$name is not a patch"
		[[ $line != *$'\r' ]] || die "$patches/$name has CRLF line ends; convert it to LF"
	done
	stored+=("${names[@]}")
	mapfile -t ours < <(final_files '' "${names[@]/#/$patches/}")
	for name in "${ours[@]}"; do
		[[ -f $files/$name ]] || die "a patch in $patches adds $files/$name, which does not exist"
	done
}

fingerprint() {
	git rev-parse base
	((${#stored[@]})) || return 0
	(cd "$patches" && sha256sum -- "${stored[@]}")
	((${#ours[@]})) || return 0
	(cd "$files" && sha256sum -- "${ours[@]}" && stat -c '%.4A' -- "${ours[@]}")
}

# Take the patches apart. The Nth gives these files in $parts, where not empty:
#   N.commit                  its author and message, for git fast-import
#   N.upstream, N.ours        its diffs
#   N.upstream.paths, N.ours.paths, N.adds
split_patches() {
	(cd "$patches" && parts=$parts awk '
		function put(suffix, text,    file) {
			file = ENVIRON["parts"] "/" (number - 1) "." suffix
			opened[file]
			print text >file
		}
		FNR == 1 {
			for (file in opened)
				close(file)
			split("", opened)
			split("", header)
			number++
			part = "header"
			body = ""
		}
		part == "header" && $0 != "" { header[$1] = substr($0, length($1) + 2); next }
		part == "header" { part = "message"; next }
		part == "message" && $0 != "---" { body = body "\n" $0; next }
		part == "message" {
			who = header["From:"] " " header["Date:"]
			if (who ~ /<.*> ./ && header["Subject:"] != "")
				put("commit", "author " who "\ncommitter " who "\ndata <<---\n" \
					header["Subject:"] (body == "" ? "" : "\n" body) "\n---")
			part = "upstream"
			next
		}
		/^Adds: / { put("adds", substr($0, 7)); put("ours.paths", substr($0, 7)); next }
		$0 == "Our files:" { part = "ours"; next }
		/^diff --git / { put(part ".paths", substr($3, 3) "\n" substr($4, 3)) }
		{ put(part, $0) }' "${names[@]/#/./}")
}

# note_files N upstream|ours: record what the index has for that part of patch N.
note_files() {
	local paths

	mapfile -t paths <"$parts/$1.$2.paths"
	printf 'D %s\n' "${paths[@]}" >>"$parts/$1.deleted"
	git ls-files --format='M %(objectmode) %(objectname) %(path)' -- "${paths[@]}" >>"$parts/$1.present"
}

# The indexes hold only the files that the series touches, which keeps a step at
# milliseconds in a tree of Linux's size.
patch_upstream() {
	local -x GIT_INDEX_FILE=$parts/upstream-index
	local n paths

	mapfile -t paths < <(find "$parts" -name '*.upstream.paths' -exec sort -u {} +)
	((${#paths[@]} == 0)) || git ls-tree -r base -- "${paths[@]}" | git update-index --index-info
	for n in "${!names[@]}"; do
		[[ -e $parts/$n.upstream.paths ]] || continue
		git apply --cached --whitespace=nowarn "$parts/$n.upstream" ||
			die "${patches#"$top"/}/${names[n]} does not apply to $(git log --format=%s base)"
		note_files "$n" upstream
	done
}

# die_collision N ERRORS: patch N cannot be taken out of our files.
die_collision() {
	local later=("${names[@]:$1}") path

	say "$2"
	path=$(sed -n 's/^error: \(.*\): patch does not apply$/\1/p' <<<"$2" | sed -n 1p)
	later=("${later[@]/#/$patches/}")
	[[ -z $path ]] || path=$(final_files "$path" "${later[@]}")
	[[ $path ]] || die "${later[0]#"$top"/} does not fit our files"
	die "an edit of $files/$path collides with ${later[0]#"$top"/}, which changes lines there.
Nothing was written. Move the edit to the work tree, commit it there and run 'make export':
	scripts/tree move ${patches##*/} $path"
}

unpatch_ours() {
	local -x GIT_INDEX_FILE=$parts/ours-index
	local n path blob errors

	for path in "${ours[@]}"; do
		read -r blob
		[[ -x $files/$path ]] && printf 100755 || printf 100644
		printf ' %s\t%s\n' "$blob" "$path"
	done < <(git hash-object -w --no-filters -- "${ours[@]/#/$files/}") | git update-index --index-info
	for ((n = ${#names[@]} - 1; n >= 0; n--)); do
		[[ -e $parts/$n.ours.paths ]] || continue
		note_files "$n" ours
		[[ ! -e $parts/$n.adds ]] || git update-index --force-remove --stdin <"$parts/$n.adds"
		[[ -e $parts/$n.ours ]] || continue
		errors=$(LC_ALL=C git apply --cached --reverse --whitespace=nowarn "$parts/$n.ours" 2>&1) ||
			die_collision "$n" "$errors"
	done
}

# topic_commit TOPIC N: it has the author and date of its first patch, N.
topic_commit() {
	printf 'commit refs/series/next\n'
	head -n 2 "$parts/$2.commit"
	printf 'data <<\1\nTOPIC: %s\n\n' "$1"
	[[ -z ${needs[$1]} ]] || printf 'Needs: %s\n\n' "${needs[$1]}"
	git stripspace <"$patches/$1/cover-letter"
	printf '\1\n'
}

# Print the series for git fast-import.
import_stream() {
	local parts n topic='' piece

	printf 'reset refs/series/next\nfrom %s\n\n' "$(git rev-parse base)"
	((${#names[@]})) || return 0
	parts=$(mktemp -dp "$scratch")
	split_patches
	for n in "${!names[@]}"; do
		[[ -e $parts/$n.commit ]] ||
			die "$patches/${names[n]} needs the lines 'From: NAME <ADDRESS>', 'Date:', 'Subject:' and '---'"
	done
	patch_upstream
	unpatch_ours
	for n in "${!names[@]}"; do
		if ((${#topics[@]})) && [[ ${names[n]%%/*} != "$topic" ]]; then
			topic=${names[n]%%/*}
			topic_commit "$topic" "$n"
		fi
		printf 'commit refs/series/next\n'
		for piece in "$parts/$n".{commit,deleted,present}; do
			[[ ! -s $piece ]] || printf '%s\n' "$(<"$piece")"
		done
	done
}

# Print the last commit of the stored series. Equal series give equal commits.
import_series() {
	import_stream >"$scratch/stream"
	git fast-import --quiet --force --date-format=rfc2822 <"$scratch/stream"
	git rev-parse refs/series/next
}

# Write the folder of the topic that this commit starts. It becomes $folder.
export_topic() {
	local topic=${subject#TOPIC: } list=()

	check_topic_name "$topic"
	[[ -z $changes ]] || die "'$subject' changes files; the commit that starts a topic is empty"
	needs[$topic]='' folder=$out/patches/$topic
	mkdir "$folder"
	echo "$topic" >>"$out/patches/series"
	if [[ $body == Needs:* ]]; then
		read -ra list <<<"${body#Needs:}"
		body=$(sed 1d <<<"$body")
	fi
	for topic in "${list[@]}"; do
		echo "$topic"
	done >"$folder/needs"
	git stripspace <<<"$body" >"$folder/cover-letter"
	: >"$folder/series"
}

# export_patch COMMIT: write it to $folder.
export_patch() {
	local name=${slug:0:120} count=1 mode status path new upstream=() adds=() changed=() text

	[[ $changes ]] || die "'$subject' changes nothing; drop it"
	! [[ $'\n'$body =~ $'\n'(---[[:blank:]]*$'\n'|---\ [^[:space:]]|diff\ -|Index:\ ) ]] ||
		die "the message of '$subject' has a line '${BASH_REMATCH[1]%$'\n'}', where git am would cut it off"
	while [[ -e $folder/$name.patch ]]; do
		name=${slug:0:120}-$((++count))
	done
	while read -r _ mode _ _ status path; do
		if [[ -v in_base[$path] ]]; then
			upstream+=("$path")
		else
			[[ $mode == @(100???|000000) ]] || die "'$subject' adds $path, which is not a plain file"
			changed+=("$path")
		fi
	done <<<"$changes"
	if ((${#changed[@]})); then
		text=$(git diff-tree -r -M --name-status --no-commit-id "$1" -- "${changed[@]}") changed=()
		while read -r status path new; do
			[[ $status == A ]] && adds+=("$path") || changed+=("$path" ${new:+"$new"})
		done <<<"$text"
	fi
	echo "$name.patch" >>"$folder/series"
	{
		printf 'From: %s\nDate: %s\nSubject: %s\n\n%s---\n' "$author" "$date" "$subject" "$body"
		((${#adds[@]} == 0)) || printf 'Adds: %s\n' "${adds[@]}"
		{
			((${#upstream[@]} == 0)) || git diff-tree -p --no-commit-id "$1" -- "${upstream[@]}"
			((${#changed[@]} == 0)) || echo 'Our files:'
			((${#changed[@]} == 0)) || git diff-tree -p -M --no-commit-id "$1" -- "${changed[@]}"
		} | sed '/^index /d; /^Binary files /Q1' ||
			die "'$subject' changes a binary file, which a text patch cannot hold"
	} >"$folder/$name.patch"
}

# export_series DIR: write the work tree's commits to DIR/patches and DIR/files.
export_series() {
	local out=$1 folder=$1/patches commit author date slug subject body changes path paths
	local -A in_base=() needs=()
	# git diff-tree reads the index each time, and has no use for it here.
	local -x GIT_INDEX_FILE=$out/no-index

	[[ -z $(git rev-list --merges base..HEAD) ]] || die "$work has a merge; a series is linear"
	mkdir -p "$out/patches" "$out/files"
	: >"$out/patches/series"
	mapfile -t paths < <(git log --format= --name-only --no-renames base..HEAD | sort -u)
	for path in "${paths[@]}"; do
		[[ $path != *[^[:alnum:]/._+,=@-]* ]] ||
			die "rename $path: a source file needs a plain name, without spaces or punctuation"
	done
	while read -r path; do
		in_base[$path]=1
	done < <(git ls-tree -r --name-only base -- "${paths[@]}")
	mapfile -t paths < <(git diff-tree -r --name-only --diff-filter=A base HEAD)
	((${#paths[@]} == 0)) || git archive HEAD -- "${paths[@]}" | tar -xC "$out/files" --no-same-permissions

	while read -r commit && read -r author && read -r date && read -r slug &&
		IFS= read -r subject && IFS= read -rd '' body; do
		changes=$(git diff-tree -r --no-commit-id "$commit") slug=${slug,,}
		[[ $subject ]] || die "commit ${commit:0:12} has no message"
		if [[ $subject == 'TOPIC: '* ]]; then
			export_topic
		else
			slug=${slug:-patch}
			export_patch "$commit"
		fi
	done < <(git log -z --reverse --format='%H%n%an <%ae>%n%aD%n%f%n%s%n%b' base..HEAD)
}

# commit_lines COMMIT: a line for each commit, with all that a round trip must keep.
commit_lines() {
	git log -z --reverse --format='%s%x09%T %an <%ae> %aD%x09%B' "base..$1" | tr '\n\0' '\1\n' |
		sed -E 's/^(TOPIC: [^\t]*\t\w+)[^\t]*/\1/'
}

# check_export DIR: what export_series wrote there gives the same commits again.
check_export() {
	local patches=$1/patches files=$1/files topics names stored ours commit lost
	local -A needs

	load_series
	commit=$(import_series)
	lost=$(diff -a <(commit_lines HEAD) <(commit_lines "$commit") | sed -n 's/^< \([^\t]*\).*/\1/p' | sed -n 1p) ||
		die "'$lost' would not come back as it is. A message needs a subject of one line," \
			"and an empty line after it and after 'Needs:'; a change must fit a text patch"
}
