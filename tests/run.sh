#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make run", on the patched kernel. The arguments choose the debug kernel.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"
run=(make -s -C "$top" run)
[[ $* != *--debug* ]] || run+=(DEBUG=1)

test_example_has_stacks_back_to_main() {
	exits 0 "${run[@]}"
	grep -A 8 '\] sqlite3VdbeExec' out | grep -q sqlite3_step
	same "$(sed -nE '/ - +- *$/p' out)" ''
	awk '/samples in a query/ { ok = $3 >= 10 && $1 >= .99 * $3 } END { exit !ok }' out
	grep -q '<title>sqlite3VdbeExec (' "$top/build/results/run-patched/flame.svg"
}

test_command_stays_text() {
	# shellcheck disable=SC2016 # the guest expands it
	exits 2 "${run[@]}" CMD='x="a  b"; echo "<$x>" '\''$(no)'\''; exit 3'
	# shellcheck disable=SC2016
	grep -qxF '<a  b> $(no)' out
	grep -q 'Error 3' err
}

run_cases
