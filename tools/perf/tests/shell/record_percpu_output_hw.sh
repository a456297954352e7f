#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record takes precise and branch samples with percpu output

# shellcheck source=lib/expect.sh
. "$(dirname "$0")"/lib/expect.sh

record=(perf record -B --no-bpf-event -o data -v --sample-cpu -c 100003)

"${record[@]}" -b -e instructions:up true 2> log || skip "no precise events or no branch stack"
grep -q 'percpu output: not' log && skip "no percpu output for this kernel or PMU"
taskset -c 0 taskset -c 1 true || skip "needs CPUs 0 and 1"

# Some tens of periods on each CPU, in the same loop
cat > work <<'EOF'
taskset -c 0 "$PERF_WORKLOADS" test -w brstack 100000
taskset -c 1 "$PERF_WORKLOADS" test -w brstack 200000
EOF

# samples OPTIONS...: set on0 and on1 to the samples that each CPU took in the loop.
samples() {
	"${record[@]}" "$@" sh work 2> log
	perf script -i data -G -F cpu,ip,sym 2> /dev/null | grep brstack > in_loop
	on0=$(grep -c '\[000\]' in_loop)
	on1=$(grep -c '\[001\]' in_loop)
}

# near NAME WANTED GOT: the periods do not start at the same instruction each time.
near() {
	expect "$1: $3 samples are about $2" 1 \
		$(($2 >= 5 && $3 >= $2 - 2 - $2 / 10 && $3 <= $2 + 2 + $2 / 10))
}

# same NAME OPTIONS...
same() {
	local name=$1 old0 old1

	shift
	samples --no-percpu-output "$@"
	old0=$on0 old1=$on1
	samples "$@"
	expect_line "$name: percpu output is the default" 'percpu output: in use' log
	near "$name, first CPU" "$old0" "$on0"
	near "$name, second CPU" "$old1" "$on1"
}

same "precise" -e instructions:up

same "branch stack" -e instructions:u -j any_call,u
perf script -i data -F brstacksym > branches 2> /dev/null
expect_line "branch stack: has the calls" 'brstack_foo\+[^ ]*/brstack_bar\+' branches

if "${record[@]}" --call-graph lbr -e instructions:u true 2> log; then
	same "LBR call stack" -e instructions:u --call-graph lbr
	perf script -i data -F ip,sym > stacks 2> /dev/null
	expect_line "LBR call stack: has the callers" 'cmd_test' stacks
fi

if "${record[@]}" -e intel_bts//u --per-thread true 2> log; then
	"${record[@]}" -e intel_bts//u true 2> log
	expect_no_line "AUX: falls back" 'percpu output: in use' log
fi

finish
