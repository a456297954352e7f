# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Paths and helpers shared by the scripts in this directory.

set -euo pipefail
shopt -s inherit_errexit extglob

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$top/build
cache=${XDG_CACHE_HOME:-$HOME/.cache}/perf-scale

# The long-term kernel, which gets the fixes only.
# shellcheck disable=SC2034
lts_version=6.12

# ccache sees the same relative paths in every clone, and for stock and patched.
export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$top CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=include_file_ctime,include_file_mtime,time_macros
export PYTHONDONTWRITEBYTECODE=1

# A caller's make or git must not steer the ones that we start.
unset MAKEFLAGS MFLAGS MAKELEVEL GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE

# Optional features are off by name, so that perf is the same on every host.
# shellcheck disable=SC2034,SC2191
perf_options=(-f Makefile.perf CC='ccache gcc' CXX='ccache g++' HOSTCC='ccache gcc'
	EXTRA_CFLAGS='-O2 -g1' PYTHON=/usr/bin/python3 BUILD_BPF_SKEL=0
	NO_{LIBBPF,LIBPYTHON,LZMA,JVMTI,RUST,LIBLLVM,CAPSTONE,LIBPFM4,BABELTRACE2}=1
	NO_{LIBDEBUGINFOD,SHELLCHECK,JEVENTS,SDT}=1)

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit "${die_status:-1}"
}

digest() {
	sha256sum | cut -c1-16
}

# ours PATHSPEC...: the files that the series adds to Linux, or to the tree $linux_tree.
ours() {
	git -C "${linux_tree:-$build/linux}" diff --name-only --diff-filter=A base -- "$@"
}

# The kernel's source files that the series adds or changes, and that x86 builds.
x86_sources() {
	git -C "$build/linux" diff --name-only --diff-filter=d base -- {arch/x86,fs,kernel}'/*.c'
}

# x86_config DIR: write options under which they all build, and print the file's name.
x86_config() {
	mkdir -p "$1"
	printf "CONFIG_%s=y\n" CPU_SUP_AMD X86_VSYSCALL_EMULATION |
		cat "$top/configs/kernel.config" - >"$1/wanted"
	echo "$1/wanted"
}

# untilde PATH: the shell leaves "~" alone in an argument such as LINUX=~/linux.
untilde() {
	printf '%s\n' "${1/#\~\//$HOME/}"
}

# lock FILE: hold FILE until the calling shell or subshell exits.
lock() {
	local fd

	mkdir -p "${1%/*}"
	exec {fd}>"$1"
	# Two guests that start together meet here briefly, which is not worth a message.
	flock -w 15 "$fd" && return
	say "waiting for another process that holds $1"
	flock "$fd"
}

# step NAME COMMAND...: run a long command, with progress and a log.
step() {
	local name=$1 log=$build/log/$1.log start=$SECONDS status=0

	shift
	mkdir -p "$build/log"
	say "[$name] started; log: ${log#"$top"/}"
	# Not in a condition: that would switch off errexit inside COMMAND.
	set +e
	(set -e; "$@") </dev/null 2>&1 | tee "$log" | progress "$name"
	status=${PIPESTATUS[0]}
	set -e
	if ((status)); then
		tail -n 30 "$log" >&2
		die "$name failed; the whole log is in $log"
	fi
	say "[$name] done in $((SECONDS - start)) s"
}

# Every 30 seconds, show how many lines standard input has had, and the latest.
progress() {
	local line latest='' lines=0 start=$SECONDS shown=$SECONDS

	while :; do
		if read -rt 5 line; then
			latest=${line:-$latest} lines=$((lines + 1))
		elif (($? <= 128)); then
			return 0
		fi
		((SECONDS - shown >= 30)) || continue
		shown=$SECONDS
		say "[$1] $((SECONDS - start)) s, line $lines: ${latest:0:64}"
	done
}

# step_if_changed DIR NAME COMMAND...: a step that builds in DIR, unless it has succeeded
# for the same standard input.
step_if_changed() (
	key=$(digest)
	lock "$1/lock"
	grep -qsx "$key" "$1/stamp" && exit
	rm -f "$1/stamp"
	step "${@:2}"
	echo "$key" >"$1/stamp"
)

# sources kernel|perf|selftests TREE CONTENT: ids that stand for what a part is built from.
# CONTENT is from "tree content".
sources() {
	case $1 in
	kernel) git -C "$2" ls-tree "$3" | grep -vE '	(tools|Documentation|MAINTAINERS)$' ;;
	perf) git -C "$2" ls-tree "$3" tools/{perf,lib,include} ;;
	selftests) git -C "$2" ls-tree "$3" tools/{testing,include} include/uapi ;;
	esac
}

# root_of [--stock] [--lts] [OTHER...]: the directory of that Linux tree and its products.
root_of() {
	local root=$build

	[[ " $* " != *' --lts '* ]] || root+=/lts
	[[ " $* " != *' --stock '* ]] || root+=/stock
	echo "$root"
}

as_root() {
	if ((EUID)); then sudo "$@"; else "$@"; fi
}

[[ $top$cache != *[^[:alnum:]/._+@~-]* ]] ||
	die "the Linux and QEMU builds cannot handle spaces or punctuation in paths;" \
		"keep the checkout ($top) and XDG_CACHE_HOME ($cache) in plain ones"
