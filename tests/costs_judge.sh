#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# How tests/judge-costs judges the rows of benchmarks, on made-up ones.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"

# row BENCHMARK LABEL STOCK PATCHED: each is "READS WRITES IPIS". Patched is always slower.
row() {
	printf '%s\t1.000\tus\t%s\t2\n' "$2" "${3// /$'\t'}" >>"$1.stock"
	printf '%s\t900.000\tus\t%s\t2\n' "$2" "${4// /$'\t'}" >>"$1.patched"
}

# judged STATUS [LINE...]: with those lines as the list.
judged() {
	printf '%s\n' "${@:2}" >list
	exits "$1" "$top/tests/judge-costs" . list || { cat out && false; }
}

says() {
	same "$(<out)" "$(printf '%s\n' "$@")"
}

test_time_and_memory_do_not_count() {
	row a same '10 10 1' '10 10 1'
	row a cheaper '10 10 1' '0 9 0'
	printf 'memory\t1\tKiB\t-\t-\t-\t2\n' >>a.stock
	printf 'memory\t99\tKiB\t-\t-\t-\t2\n' >>a.patched
	judged 0 '# a comment' ''
	says
}

test_each_count_can_fail() {
	row a one '9 0 0' '10 0 0'
	row b two '5 5 5' '0 6 0'
	row c three '0 0 0' '0 0 31'
	judged 1
	says 'dearer than stock: a: one: reads 9 -> 10' 'dearer than stock: b: two: writes 5 -> 6' \
		'dearer than stock: c: three: IPIs 0 -> 31'
}

test_tolerance() {
	row a noise '0 100 -0.1' '0.25 102.2 0.1'
	judged 0
	row a more '0 100 0' '0.26 102.3 0'
	judged 1
	says 'dearer than stock: a: more: reads 0 -> 0.26' \
		'dearer than stock: a: more: writes 100 -> 102.3'
}

test_listed_excess_passes() {
	row a-2 'x + y, 1 event: open' '0 0 0' '0 0 0'
	row a-2 'x + y, 9 events: open' '0 0 0' '0 1 9'
	judged 0 'writes,IPIs a-*: x + y, * @(event|events): open # why'
	says 'listed: a-2: x + y, 9 events: open: IPIs 0 -> 9' \
		'listed: a-2: x + y, 9 events: open: writes 0 -> 1'
}

test_entry_covers_only_what_it_names() {
	row a open '0 0 0' '1 0 1'
	row a reopen '0 0 0' '0 0 1'
	row b open '0 0 0' '0 0 1'
	judged 1 'IPIs a: open # why'
	same "$(grep -c '^dearer than stock' out)" 3
}

test_stale_entry_fails() {
	row a open '0 0 0' '0 0 1'
	judged 1 'reads,IPIs a: open # why' 'IPIs a: gone # why'
	says 'listed: a: open: IPIs 0 -> 1' 'no longer dearer: reads a: open' \
		'no longer dearer: IPIs a: gone'
}

test_entry_needs_its_parts() {
	local entry

	row a open '0 0 0' '0 0 1'
	for entry in 'IPIs a: open' 'IPIs a: open #' 'ipis a: open # why' 'IPIs open # why'; do
		judged 1 "$entry"
		grep -qF "REASON: $entry" out
	done
}

test_no_count_is_no_pass() {
	judged 1
	says 'no rows in .'
	touch a.{stock,patched}
	judged 1
	says 'bad row: a: *: no timed row'
	row a open '0 0 0' '0 0 -'
	judged 1
	says 'bad row: a: open: no count of IPIs on patched'
}

test_rows_must_pair_up() {
	row a open '0 0 0' '0 0 0'
	row a open '0 0 0' '0 0 0'
	judged 1
	says 'bad row: a: open: twice on '{patched,stock}
	sed -i 1d a.stock
	: >a.patched
	judged 1
	says 'bad row: a: open: on one kernel only'
	rm a.patched
	exits 2 "$top/tests/judge-costs" . list
}

test_our_list_is_well_formed() {
	row a open '0 0 0' '0 0 0'
	"$top/tests/judge-costs" . "$top/tests/dearer-paths" >out || :
	same "$(sed '/^no longer dearer/d' out)" ''
}

run_cases
