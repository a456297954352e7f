#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record of per-task wakeups and sleeps (exclusive)

set -e

schedstats=/proc/sys/kernel/sched_schedstats
naps=20
nap_ms=50

if [ ! -w "${schedstats}" ]; then
	echo "[Skip] Needs root and CONFIG_SCHEDSTATS"
	exit 2
fi
if ! perf check feature -q libtraceevent; then
	echo "[Skip] Needs libtraceevent"
	exit 2
fi

err=0
napper=
dir=$(mktemp -d /tmp/__perf_test.wakeups.XXXXX)
old_schedstats=$(cat "${schedstats}")

cleanup() {
	trap - EXIT TERM INT
	if [ -n "${napper}" ]; then
		kill "${napper}" 2>/dev/null || true
	fi
	echo "${old_schedstats}" > "${schedstats}"
	rm -rf "${dir}"
}

# shellcheck disable=SC2317 # a trap
trap_cleanup() {
	echo "Unexpected signal in ${FUNCNAME[1]}"
	cleanup
	exit 1
}
trap trap_cleanup EXIT TERM INT

fail() {
	echo "$1 [Failed: $2]"
	err=1
}

record() {
	perf record -q -N -B --no-bpf-event -o "${dir}/perf.data" "$@"
}

# One process that sleeps without a child: nobody ever writes to the fifo.
write_napper() {
	mkfifo "${dir}/never" "${dir}/go" "${dir}/done"
	cat > "${dir}/nap.sh" <<-EOT
		for ((i = 0; i < ${naps}; i++)); do
			read -r -t $(printf "0.%03d" "${nap_ms}") <> "${dir}/never" || true
		done
	EOT
}

# The scheduler reports no sleep that ends before the task left its run queue,
# so on a busy machine some naps are short or missing.
check_naps() {
	local name=$1 nr wrong total_ms

	perf script -i "${dir}/perf.data" -F trace:tid,period,trace > "${dir}/script"
	read -r nr wrong total_ms < <(awk '
		index($0, " pid=" $1 " ") {
			nr++
			wrong += !index($0, " delay=" $2 " ")
			ns += $2
		}
		END { printf "%d %d %d\n", nr, wrong, ns / 1000000 }' "${dir}/script")

	if [ "${nr}" -lt $((naps * 3 / 4)) ]; then
		fail "${name}" "${nr} samples of ${naps} sleeps"
	elif [ "${wrong}" -ne 0 ]; then
		fail "${name}" "${wrong} samples whose period is not their delay"
	elif [ "${total_ms}" -lt $((naps * nap_ms / 2)) ]; then
		fail "${name}" "${total_ms} ms of $((naps * nap_ms)) ms asleep"
	else
		echo "${name} [Success]"
	fi
}

test_command() {
	record -e sched:sched_stat_sleep -- bash "${dir}/nap.sh"
	check_naps "Sleeps of a command"
}

# shellcheck disable=SC2016 # the inner shells expand these
test_attach() {
	bash -c 'read -r < "$1/go"; . "$1/nap.sh"; echo > "$1/done"' napper "${dir}" &
	napper=$!
	# If the target ends first, perf signals its command, and would die as that does.
	record -e sched:sched_stat_sleep -p "${napper}" -- \
		bash -c 'trap "" TERM; echo > "$1/go"; read -r < "$1/done"' starter "${dir}"
	wait "${napper}"
	napper=
	check_naps "Sleeps of a running process"
}

test_messaging() {
	local name="Wakeups of perf bench sched messaging" recorded parsed own
	local events=sched:sched_waking,sched:sched_wakeup,sched:sched_wakeup_new

	events+=,sched:sched_stat_wait,sched:sched_stat_sleep,sched:sched_stat_blocked
	record -e "${events}" -m 1024 -- perf bench sched messaging -g 1 -l 5 > /dev/null

	recorded=$(perf report -i "${dir}/perf.data" --stats |
		   awk '$1 == "SAMPLE" && !seen++ { print $3 }')
	if ! perf script -i "${dir}/perf.data" -F trace:tid,event,trace > "${dir}/script"; then
		fail "${name}" "perf script cannot read the recording"
		return
	fi
	parsed=$(grep -cE '^ *[0-9]+ +sched:sched_[a-z_]+: .* pid=[0-9]+ (prio|delay)=[0-9]+ ' \
		 "${dir}/script" || true)
	own=$(awk '$2 == "sched:sched_stat_sleep:" && index($0, " pid=" $1 " ")' \
	      "${dir}/script" | wc -l)

	if [ "${parsed}" != "${recorded}" ]; then
		fail "${name}" "${parsed} of ${recorded:-0} samples parse"
	elif [ "${own}" -eq 0 ]; then
		fail "${name}" "no task has a sample of its own sleep"
	else
		echo "${name} [Success]"
	fi
}

# Print how many sleeps "perf inject -s" has given a stack.
injected() {
	perf inject -s -i "${dir}/perf.data" -o "${dir}/injected.data"
	perf script -i "${dir}/injected.data" -F tid | wc -l
}

test_namespace() {
	local name="Sleeps in a pid namespace have their context switch" nr

	unshare --pid --fork --mount-proc perf record -q -N -B --no-bpf-event \
		-o "${dir}/perf.data" -e sched:sched_stat_sleep -e sched:sched_switch -- \
		bash "${dir}/nap.sh"
	nr=$(injected)
	if [ "${nr}" -lt $((naps * 3 / 4)) ]; then
		fail "${name}" "${nr} of ${naps}"
	else
		echo "${name} [Success]"
	fi
}

# On one CPU the writer of a pipe wakes the reader itself, which gives two samples.
test_wake_each_other() {
	local name="A sleep that a recorded task ends counts once" both own nr

	record -e sched:sched_stat_sleep -e sched:sched_switch -m 1024 -- \
		taskset -c 0 bash -c 'for i in {1..20}; do sleep 0.02; echo; done | sed d'
	read -r both own < <(perf script -i "${dir}/perf.data" -F trace:tid,event,trace | awk '
		/sched_stat_sleep/ { both++; own += !!index($0, " pid=" $1 " ") }
		END { print both + 0, own + 0 }')
	nr=$(injected)
	if [ "${both}" -lt $((own + 10)) ]; then
		fail "${name}" "only ${both} samples of ${own} sleeps"
	elif [ "${nr}" -gt "${own}" ] || [ "${nr}" -lt $((own - 2)) ]; then
		fail "${name}" "${nr} of ${own} sleeps"
	else
		echo "${name} [Success]"
	fi
}

echo 1 > "${schedstats}"
write_napper
test_command
test_attach
test_messaging
test_namespace
test_wake_each_other

cleanup
exit "${err}"
