#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# For tests that make many small checks, and report each of them. Runs the test
# in a directory of its own and without the user's configuration.

tmp=$(mktemp -d /tmp/__perf_test.expect.XXXXX) || exit 1
cd "$tmp" || exit 1
export PERF_CONFIG=/dev/null LC_ALL=C
failures=0

# The perf that runs "test -w", as a name in PATH or an absolute path. The one
# under test may be too old to have the workload.
export PERF_WORKLOADS=${PERF_WORKLOADS:-perf}

cleanup() {
	jobs -p | xargs -r kill -KILL 2> /dev/null
	rm -rf "$tmp"
}
trap cleanup EXIT
trap 'exit 1' INT TERM

# expect WHAT WANTED GOT
expect() {
	if [ "$2" = "$3" ]; then
		echo "ok: $1"
	else
		echo "FAIL: $1: wanted '$2', got '$3'"
		failures=$((failures + 1))
	fi
}

# expect_line WHAT REGEX FILE
expect_line() {
	if grep -Eq -- "$2" "$3"; then
		echo "ok: $1"
	else
		echo "FAIL: $1: no '$2' in:"
		cat "$3"
		failures=$((failures + 1))
	fi
}

# expect_no_line WHAT REGEX FILE
expect_no_line() {
	expect "$1" "" "$(grep -E -- "$2" "$3")"
}

# await COMMAND...: repeat the command until it succeeds, or end the test.
await() {
	local deadline=$((SECONDS + 120))

	until "$@"; do
		if [ "$SECONDS" -gt "$deadline" ]; then
			echo "FAIL: timed out waiting for: $*"
			exit 1
		fi
		sleep 0.1
	done
}

# without CAPABILITY COMMAND...: run the command under limits that bind root too.
without() {
	local cap=$1

	shift
	if [ "$(id -u)" = 0 ]; then
		setpriv --bounding-set "-$cap" --inh-caps "-$cap" "$@"
	else
		"$@"
	fi
}

skip() {
	echo "Skip: $*"
	exit 2
}

finish() {
	exit $((failures != 0))
}
