# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Work for bash. Its "return" is a longjmp.

is_prime() {
	local divisor

	for ((divisor = 2; divisor * divisor <= $1; divisor++)); do
		(($1 % divisor)) || return 1
	done
	return 0
}

gcd() {
	if (($2 == 0)); then
		result=$1
		return
	fi
	gcd "$2" $(($1 % $2))
}

for ((n = 2; n < 240; n++)); do
	is_prime $n || gcd $n 360
	echo "$n ${result:-}"
done
