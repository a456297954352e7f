#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# How scripts/test-report and scripts/kernel-reports judge logs, on made-up ones.

# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"

# ran MACHINE/KIND/NAME STATUS LINE...: with an empty STATUS, it did not end.
ran() {
	local name=${1#*/} file

	file=${1%%/*}/${name//\//-}
	mkdir -p "${1%%/*}"
	printf '%s\n' "${@:3}" >"$file.log"
	echo -n "$2" >"$file.status"
	grep -qsxF "$1" tests || echo "$1" | tee -a known >>tests
}

listed() {
	printf '%s\n' "$@" >expected-skips
}

# judged STATUS [OPTION...]
judged() {
	touch expected-skips stock-failures
	exits "$1" "$top/scripts/test-report" . . "${@:2}" || { cat out && false; }
}

says() {
	grep -qxF -e "$1" out || { cat out && false; }
}

test_cases_are_counted() {
	ran a/selftests/t 0 'TAP version 13' 1..2 '# ok 9 no case' 'ok 1 one' 'ok 2 - two'
	ran a/kunit/k 0 1..1 '    1..2' '        ok 1 part' '    ok 1 one' '    ok 2 two' 'ok 1 k'
	ran a/perf/p 0 'ok: one' 'two [Success]'
	ran host/h 0 'ok 1 one' 1..1
	judged 0
	same "$(tail -n 1 out)" '6 passed, 0 failed, 0 skipped'
}

test_failures_fail() {
	ran a/selftests/case 0 1..1 'not ok 1 one # SKIP no excuse'
	ran a/selftests/status 139 1..1 'ok 1 one'
	ran a/selftests/crash '' 1..1 'ok 1 one'
	ran a/selftests/bail 0 1..1 'ok 1 one' 'Bail out! no'
	ran a/perf/check 0 'ok: one' 'FAIL: two'
	echo 125 >a/faults
	judged 1
	same "$(tail -n 1 out)" '3 passed, 6 failed, 0 skipped'
}

test_no_case_is_no_pass() {
	ran a/selftests/silent 0
	ran a/selftests/empty 0 1..0
	ran a/kunit/k 0 1..1 'ok 1 k'
	ran a/perf/p 0 'some noise'
	ran host/h 0
	judged 1
	same "$(tail -n 1 out)" '0 passed, 5 failed, 0 skipped'
}

test_cases_must_match_the_plan() {
	ran a/selftests/short 0 1..2 'ok 1 one'
	ran a/selftests/twice 0 1..2 'ok 1 one' 'ok 1 one'
	ran a/selftests/long 0 1..1 'ok 1 one' 'ok 2 two'
	ran a/kunit/k 0 1..1 '    1..2' '    ok 1 one' 'ok 1 k'
	ran host/h 0 'ok 1 one'
	judged 1
	same "$(grep -c '^not ok .*: it reported' out)" 5
}

test_upstream_perf_tests_have_only_a_status() {
	ran a/perf/p 0 'Testing'
	judged 0 --slow
	ran a/perf/p 4
	judged 1 --slow
	says 'unexpected skip: a/perf/p'
}

test_each_kind_of_skip_must_be_listed() {
	ran a/selftests/case 0 1..3 'ok 1 one' 'ok 2 two words # SKIP why' 'ok 3 three # skip'
	ran a/selftests/whole 4 '1..0 # SKIP why'
	ran a/kunit/k 0 '    1..1' '        ok 1 part # SKIP why' '    ok 1 one'
	ran a/perf/whole 4
	ran a/perf/part 0 'ok: one' '[Skip] two'
	judged 1
	same "$(grep -c '^unexpected skip: ' out)" 6
	listed 'always a/selftests/case: two words # r' 'always selftests/case: thr* # r' \
		'always selftests/whole # r' 'always kunit/k: part # r' 'always perf/whole # r'
	judged 1
	says 'unexpected skip: a/perf/part # [Skip] two'
	echo -n 'always perf/part # r' >>expected-skips
	judged 0
	same "$(tail -n 1 out)" '2 passed, 0 failed, 6 skipped'
}

test_listing_covers_no_other_case_or_machine() {
	ran a/selftests/t 0 1..2 'ok 1 one # SKIP' 'ok 2 one_more # SKIP'
	ran b/selftests/t 0 1..1 'ok 1 one # SKIP'
	listed 'always a/selftests/t: one # r'
	judged 1
	same "$(grep '^unexpected' out)" $'unexpected skip: a/selftests/t: one_more\nunexpected skip: b/selftests/t: one'
}

test_listed_skip_must_happen() {
	local entry

	ran a/selftests/t 0 1..2 'ok 1 x.one # SKIP' 'ok 2 x.two'
	ran a/perf/p 0 'ok: one'
	for entry in 'selftests/t: x.two' 'selftests/t: x.*' 'selftests/t: gone' selftests/t perf/p; do
		listed 'always selftests/t: x.one # r' "always $entry # r"
		judged 1
		grep -q '^no longer skips: a/' out
	done
}

test_only_tests_that_ran_must_skip() {
	ran a/selftests/t 0 1..1 'ok 1 one'
	listed 'always selftests/other: one # r'
	judged 1
	says 'expected-skips: no such test: selftests/other'
	echo a/selftests/other >>known
	judged 0
}

test_listing_needs_a_reason() {
	local entry

	ran a/selftests/t 0 1..1 'ok 1 one # SKIP'
	for entry in 'always selftests/t: one' 'always selftests/t: one # ' 'often selftests/t: one # r'; do
		listed "$entry"
		judged 1
		grep -q '^expected-skips: not ' out
	done
}

test_listing_holds_for_its_kernel() {
	ran a/selftests/t 0 1..1 'ok 1 one # SKIP'
	listed 'stock selftests/t: one # r'
	judged 0 --stock --debug
	judged 1
	listed 'patched selftests/t: one # r'
	judged 0
	judged 1 --stock
	listed 'debug selftests/t: one # r'
	judged 0 --debug
	judged 1
	listed 'plain selftests/t: one # r'
	judged 0
	judged 1 --debug
}

test_stock_fails_what_it_must() {
	ran a/selftests/t '' 1..2 'not ok 1 one'
	listed 'always selftests/t: two # it is not reached'
	judged 1 --stock
	says 'unexpected on stock: a/selftests/t fails'
	echo 'fails selftests/t' >stock-failures
	judged 0 --stock
	ran a/selftests/t 0 1..2 'ok 1 one' 'ok 2 two # SKIP'
	judged 1 --stock
	says 'unexpected on stock: a/selftests/t passes'
}

# logged STATUS: kernel-reports exits with that for each line "LEVEL MESSAGE" of the input.
logged() {
	local level message

	while IFS=' ' read -r level message; do
		printf '<6>[    1.000000] \377\r\n<%s>[    2.000000] %s\r\n' "$level" "$message" >console
		exits "$1" "$top/scripts/kernel-reports" console || { echo "$message" && false; }
	done
}

test_kernel_reports_are_found() {
	logged 0 <<'END'
4 WARNING: kernel/events/core.c:240 at event_function+0x1/0x2, CPU#0: a/1
4 WARNING: CPU: 0 PID: 1 at kernel/events/core.c:240 event_function+0x1/0x2
4 WARNING: possible circular locking dependency detected
3 BUG: KASAN: slab-use-after-free in perf_release+0x1/0x2
3 BUG kmalloc-64 (Not tainted): Poison overwritten
1 BUG: kernel NULL pointer dereference, address: 0000000000000000
3 BUG: scheduling while atomic: a/1/0x00000002
3 BUG: using smp_processor_id() in preemptible [00000000] code: a/1
2 kernel BUG at mm/slub.c:1!
0 watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [a:1]
4 Oops: general protection fault, probably for non-canonical address 0xdead: 0000 [#1] SMP
4 general protection fault: 0000 [#1] SMP
0 Kernel panic - not syncing: sysrq triggered crash
3 rcu: INFO: rcu_preempt self-detected stall on CPU
3 rcu: INFO: rcu_preempt detected expedited stalls on CPUs/tasks: { 1-.... } 6 jiffies
3 rcu: rcu_preempt kthread starved for 5 jiffies!
3 INFO: rcu_tasks detected stalls on tasks:
3 INFO: task a:1 blocked for more than 120 seconds.
3 INFO: trying to register non-static key.
3 UBSAN: shift-out-of-bounds in kernel/events/core.c:1:2
4 unchecked MSR access error: WRMSR to 0x1d9 (tried to write 0x1) at rIP: 0x1
6 kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)
12 WARNING: written to /dev/kmsg
END
}

test_programs_are_no_kernel_reports() {
	local name

	for name in a BUG 'BUG: a' Oops 'WARNING: a' 'Kernel panic' 'kthread starved' '<4>BUG: a'; do
		logged 1 <<END
6 traps: ${name}[70] general protection fault ip:401000 sp:7ffc error:0 in ${name}[1000,401000+1000]
6 traps: ${name}[70] trap invalid opcode ip:401000 sp:7ffc error:0 in ${name}[1000,401000+1000]
6 ${name}[70]: segfault at 0 ip 0000000000401000 sp 00007ffc error 6 in ${name}[1000,401000+1000]
12 ${name}[70]: segfault at 0 ip 0000000000401000 sp 00007ffc error 6
6 $name (70): drop_caches: 3
4 $name invoked oom-killer: gfp_mask=0x140cca, order=0, oom_score_adj=0
4 $name: page allocation failure: order:4, mode:0x40cc0
4 CPU: 0 UID: 0 PID: 70 Comm: $name Not tainted 7.3.8 #1
3 Out of memory: Killed process 70 ($name) total-vm:1kB
4 process '/tmp/$name' started with executable stack
4 mmap: $name (70) uses deprecated remap_file_pages() syscall.
5 Kernel command line: console=ttyS0 $name
END
	done
}

run_cases
