# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Paths and helpers shared by the scripts in this directory.

set -euo pipefail
shopt -s inherit_errexit extglob

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$top/build
cache=${XDG_CACHE_HOME:-$HOME/.cache}/perf-scale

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
	NO_{LIBBPF,LIBPYTHON,SLANG,JVMTI,RUST,LIBLLVM,CAPSTONE,LIBPFM4,BABELTRACE2}=1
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

# ours PATHSPEC...: the files that the series adds to Linux.
ours() {
	git -C "$build/linux" diff --name-only --diff-filter=A base -- "$@"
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

# Show the latest line of standard input every 30 seconds.
progress() {
	local line start=$SECONDS shown=$SECONDS

	while read -r line; do
		((SECONDS - shown >= 30)) || continue
		shown=$SECONDS
		say "[$1] $((SECONDS - start)) s: ${line:0:70}"
	done
}

[[ $top$cache != *[^[:alnum:]/._+@~-]* ]] ||
	die "the Linux and QEMU builds cannot handle spaces or punctuation in paths;" \
		"keep the checkout ($top) and XDG_CACHE_HOME ($cache) in plain ones"
