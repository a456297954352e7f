# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the tests that boot the system of scripts/debian-system.

# shellcheck source=tests/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/tap.sh"
debian=$top/build/debian

"$top/scripts/debian-system" || exit

# boot stock|patched FUNCTION [VM_OPTION...]: run one of the caller's functions on Debian's
# kernel or on ours. It fails as a case does, and finds $side and, shared with the host, $out.
boot() {
	local side=$1 out=${results:-$PWD} script

	# shellcheck disable=SC2016 # the guest expands it
	script=$(declare -f && declare -p top debian side out &&
		echo 'set -eE; trap '\''echo "$side: $BASH_COMMAND"'\'' ERR')
	"$top/scripts/vm" --boot "$debian/$side" --out "$out" --timeout 30000 "${@:3}" -- \
		bash -c "$script; $2" </dev/null
}

# on_both FUNCTION [VM_OPTION...]
on_both() {
	boot stock "$@" &
	boot patched "$@" || { wait && false; }
	wait $!
}
