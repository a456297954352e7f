# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the tests that run on the host. Each function named test_* is one case,
# which runs in an empty directory and fails at its first failing command.
# CASES in the environment is a regular expression for those to run.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
export top

# same GOT WANT
same() {
	[[ $1 == "$2" ]] || { printf 'got:  %s\nwant: %s\n' "$1" "$2" && false; }
}

# exits STATUS COMMAND...: its output goes to the files out and err.
exits() {
	local status=0

	"${@:2}" >out 2>err || status=$?
	same "$status" "$1" || { cat err && false; }
}

run_cases() {
	local name number=0 scratch

	scratch=$(mktemp -d)
	for name in $(compgen -A function test_ | grep -Ee "${CASES:-}"); do
		mkdir "$scratch/$name"
		(
			set -eE
			trap 'echo "line $LINENO: $BASH_COMMAND"' ERR
			cd "$scratch/$name"
			"$name"
		) 2>&1 | sed -u 's/^/# /'
		((PIPESTATUS[0] == 0)) || printf 'not '
		echo "ok $((++number)) ${name#test_}"
	done
	echo "1..$number"
	rm -rf "$scratch"
}
