#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf stat scaling of events bound to a task and several CPUs

set -e

# Two CPUs that this test may run on.
mapfile -t cpus < <(
	sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr , '\n' |
	while IFS=- read -r first last; do seq "$first" "${last:-$first}"; done
)
if [ "${#cpus[@]}" -lt 2 ] || ! command -v taskset > /dev/null; then
	echo "[Skip] needs two CPUs and taskset"
	exit 2
fi

# A bpf-output event makes perf stat open all events once for each CPU.
events=task-clock:u,bpf-output:u
if ! perf stat -e $events true > /dev/null 2>&1; then
	echo "[Skip] cannot open $events"
	exit 2
fi

tmp=$(mktemp -d /tmp/__perf_test.stat_task_cpus.XXXXX)
trap 'rm -rf "$tmp"' EXIT
err=0

# One process runs on each of the two CPUs in turn.
workload=(taskset -c "${cpus[0]}" taskset -c "${cpus[1]}"
	  "${PERF_WORKLOADS:-perf}" test -w noploop 0.1)

# task-clock counts the time for which it runs and is never multiplexed, so its
# value must be its running time. $2 is the column of the value in the file $3.
check() {
	if awk -F, -v col="$2" '
		$(col + 2) ~ /^task-clock/ { ms += $col; ran += $(col + 3) / 1e6 }
		END {
			printf "counted %.2f ms in %.2f ms\n", ms, ran
			exit !(ran > 0 && ms > 0.8 * ran && ms < 1.2 * ran)
		}' "$3"
	then
		echo "$1 [Success]"
	else
		echo "$1 [Failed]"
		err=1
	fi
}

export LC_ALL=C

perf stat -x, -o "$tmp/total" -e $events -- "${workload[@]}"
check "Total" 1 "$tmp/total"

# Only an interval in which the workload changes CPU can be scaled wrongly.
perf stat -x, -o "$tmp/interval" -I 10000 -e $events -- "${workload[@]}"
check "Intervals" 2 "$tmp/interval"

perf stat record -o - -e $events -- "${workload[@]}" 2> /dev/null |
	perf stat -x, report -i - 2> "$tmp/report"
check "Record and report" 1 "$tmp/report"

exit $err
