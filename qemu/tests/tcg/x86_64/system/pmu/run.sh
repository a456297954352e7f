#!/bin/bash
#
# Build the Intel PMU test and run it on each CPU model, with and without
# -icount.  Also check what the guest cannot: QEMU's log, and migration.
#
# Usage: run.sh QEMU SCRATCH-DIRECTORY
#
# Prints TAP.  SEED and ROUNDS in the environment set up the random test.
#
# SPDX-License-Identifier: GPL-2.0-or-later

set -u

if (($# != 2)); then
    echo "usage: $0 QEMU SCRATCH-DIRECTORY" >&2
    exit 2
fi
qemu=$1
[[ $qemu != */* ]] || qemu=$(realpath -s -- "$qemu")
src=$(dirname -- "$(realpath -- "$0")")
mkdir -p -- "$2" && cd -- "$2" || exit 2

limit=120       # seconds that one QEMU may take
tests=0
failures=0

# report NAME COMMAND...: a test that passes if the command does
report() {
    local name=$1
    shift
    if "$@"; then
        echo "ok $((++tests)) $name"
    else
        echo "not ok $((++tests)) $name"
        ((++failures))
    fi
}

# boot.S gets its character to print from where -O0 leaves it.
build() {
    "${CC:-gcc}" -O0 -g -Wall -Werror -ffreestanding -fno-stack-protector \
        -fno-pie -mno-red-zone -mgeneral-regs-only -Wa,--noexecstack \
        -isystem "$src/../../../minilib" -static -nostdlib \
        -Wl,-T"$src/../kernel.ld" -Wl,--build-id=none -o pmu \
        "$src/../boot.S" "$src"/*.S "$src"/*.c "$src"/../../../minilib/*.c
}

# machine FILE-PREFIX PMU COMMAND-LINE QEMU-ARGUMENT...
machine() {
    timeout --foreground -k 5 "$limit" "$qemu" -nodefaults -display none \
        -m 32 -smp 2 -cpu "$cpu,pmu=$2,check=off" "${accel[@]}" \
        -chardev "file,id=output,path=$1.out" \
        -device isa-debugcon,chardev=output \
        -device isa-debug-exit,iobase=0xf4,iosize=4 \
        -d guest_errors -D "$1.log" -kernel pmu -append "$3" "${@:4}" 2>"$1.err"
}

# group NAME PMU[,PROPERTY...] [OPTIONS]: run a group of the guest's tests
group() {
    local file=$config-$1 line status seen=0 plan=none

    : >"$file.out"
    machine "$file" "$2" "$1 ${3-}" </dev/null
    status=$?
    while IFS= read -r line; do
        case $line in
        "ok "*)
            report "$config: ${line#ok * }" true
            ((++seen))
            ;;
        "not ok "*)
            report "$config: ${line#not ok * }" false
            ((++seen))
            ;;
        1..*) plan=${line#1..} ;;
        *) echo "# ${line#\# }" ;;
        esac
    done <"$file.out"

    # The guest's own failures, which are reported above, make the status 3.
    [[ $plan == "$seen" && $seen != 0 && $status == [03] ]]
    status=$?
    ((status == 0)) || sed 's/^/# /' "$file.err"
    report "$config: $1: runs to its end" test "$status" = 0
}

quiet() {
    ! grep -m 5 '^x86-pmu: ' "$@" | sed 's/^/# /' | grep .
}

# logged NAME ACCESS WHY ADDRESS
logged() {
    report "$config: log: $1" grep -q \
        "^x86-pmu: CPU 0: debug store $2 at $3.* address $4 " \
        "$config-bad-ds.log"
}

# Wait until the endless test has checked three rounds, or has ended.
await_rounds() {
    local end=$((SECONDS + limit))

    while ((SECONDS < end)) && [[ ! -e $1.ended ]]; do
        (($(grep -c 'is right$' "$1.out") < 3)) || return 0
        sleep 0.05
    done
    return 1
}

# hop FILE-PREFIX QEMU-ARGUMENT...: let the guest run, then migrate it to a file
hop() {
    local file=$1
    shift
    rm -f "$file.ended" "$file.state"
    : >"$file.out"
    {
        # The monitor reads no further command until the migration is over.
        await_rounds "$file" &&
            printf '%s\n' "migrate file:$file.state" "info migrate" quit
    } | {
        machine "$file" on endless -monitor stdio "$@" >"$file.monitor"
        : >"$file.ended"
    }
    grep -q 'status: completed' "$file.monitor" &&
        ! grep -q 'not ok\|Bail out' "$file.out" && quiet "$file.log" && return
    grep -hv 'is right$' "$file.out" "$file.err" | sed 's/^/# /'
    return 1
}

migration() {
    local file=$config-migration i

    hop "$file-0" || return
    for i in 1 2 3; do
        hop "$file-$i" -incoming "file:$file-$((i - 1)).state" || return
        # A guest that had rebooted would start from round 1 again.
        ! grep -q '^# round 1 ' "$file-$i.out" || return
    done
    rm -f "$file"-?.state
}

if ! build >&2; then
    echo "Bail out! Cannot build the guest"
    exit 1
fi

# configure NAME:CPU plain|icount
configure() {
    cpu=${1#*:}
    config=${1%:*}-$2
    accel=(-accel tcg)
    [[ $2 == plain ]] || accel+=(-icount "shift=0,sleep=off")
}

# The tests whose results depend on the model
model_tests() {
    group basic on
    report "$config: log: nothing for a guest that keeps the rules" \
        quiet "$config-basic.log"
    group random on "seed=${SEED:-1} ${ROUNDS:+rounds=$ROUNDS}"
}

for model in skylake:Skylake-Client-v4 sapphirerapids:SapphireRapids; do
    for mode in plain icount; do
        configure "$model" "$mode"
        model_tests

        group bad-ds on
        logged "an unmapped buffer" write unmapped 0x8000002000
        logged "a read-only buffer" write unmapped 0x8000003000
        logged "a stale buffer" write stale 0x8000004000
        logged "a moved buffer" write stale 0x8000005000
        logged "a buffer in MMIO" write non-RAM 0xfee00000
        logged "an unmapped management area" read unmapped 0x8000006000

        group sleep on,deep-cstates=on
        group off off
        report "$config: migration: counters, LBR and PEBS stay exact" migration
    done
done

others=(
    icelake:Icelake-Server-v6
    graniterapids:GraniteRapids
    alderlake-core:Alderlake
    "alderlake-atom:Alderlake,pmu-efficient-cores=1"
    clearwaterforest:ClearwaterForest
)
for model in "${others[@]}"; do
    configure "$model" plain
    model_tests
done

configure clearwaterforest:ClearwaterForest,deep-cstates=on plain
report "$config: migration: architectural PEBS and MWAIT" migration

# skid MODE PROPERTIES [OPTIONS]: this leaves the delays in $series
skid() {
    configure sapphirerapids-skid:SapphireRapids "$1"
    group skid "on,pmu-skid=7,$2" "${3-}"
    series=$(grep '^# series ' "$config-skid.out")
}

skid plain pmu-skid-seed=1
first=$series
skid icount pmu-skid-seed=1
report "skid: a seed repeats its delays" test "$series" = "$first"
skid plain pmu-skid-seed=2,pmu-skid-early-freeze=on early
report "skid: another seed has others" test "$series" != "$first"
group random on,pmu-skid=7 "seed=${SEED:-1} ${ROUNDS:+rounds=$ROUNDS}"

echo "1..$tests"
((failures == 0))
