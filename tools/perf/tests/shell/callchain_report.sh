#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf report shows the LBR call stacks that were recorded

# shellcheck source=lib/callchain.sh
. "$(dirname "$0")"/lib/callchain.sh

report() {
	# The tip is a random one, and could match any pattern.
	perf report -i data --stdio "$@" 2> /dev/null | grep -v '^# (Tip: '
}

early='^# [0-9.]+% of the call stacks end early'

# All of these stacks are whole. The default event is precise if it can be.
record -g lbr -- "$programs/stacks_bare" shallow tiny
read_stacks
expect_stacks "a function named w" all w shallow "$base"
# An interrupt that comes several calls late can cut these short, but not make them lie.
least=all
[ -z "$PMU_SKID" ] || least=1
expect_stacks "at calls and returns: the loop" $least tiny "$base"
expect_stacks "at calls and returns: a caller" $least tiny_outer tiny "$base"
expect_stacks "at calls and returns: its callee" $least tiny_inner tiny_outer tiny "$base"
expect_stacks "at calls and returns: the next callee" $least tiny_other tiny "$base"

report > out
expect_line "w has its row" '\[\.\] w *$' out
expect_line "w is in the graph" '[- ]w *$' <(grep -v '\[\.\]' out)
expect_no_line "w is no type" wchar_t out
[ -n "$PMU_SKID" ] || expect_no_line "whole stacks need no advice" 'end early' out
expect_no_line "no empty columns" ' - +- *$' out

report --sort symbol -g none > out
expect_line "--sort symbol has rows" '\[\.\] shallow_leaf' out
expect_no_line "--sort symbol has no IPC columns" 'IPC| - +- *$' out

# folded ORDER: lines of a stack, with the innermost frame first, and its count.
folded() {
	report --no-children --sort symbol -g "folded,0,$1,count" | awk -v order="$1" '
		/^[0-9]+ / {
			nr = split($2, frame, ";")
			stack = ""
			for (i = 1; i <= nr; i++)
				stack = stack " " frame[order == "callee" ? i : nr + 1 - i]
			count[stack] += $1
		}
		END { for (stack in count) print stack, count[stack] }' | sort
}

# The stacks are whole in the first scene, cut in the second, and empty in the third.
record -e cycles:u -g lbr -- "$programs/stacks_bare" shallow deep empty
read_stacks
expect_stacks "an empty LBR leaves the function itself" 1 empty_leaf "$base"

folded callee > inside_out
folded caller > outside_in
expect "folded: both orders agree" "" "$(diff inside_out outside_in)"
expect "folded: no sample is lost" "$(wc -l < hit)" \
	"$(awk '{ n += $NF } END { print n }' outside_in)"
# With skid a stack can begin in the kernel, whose frames the two name differently.
leaf='^ [a-z]*_leaf\>'
expect "folded: the stacks are those of perf script" \
	"$(grep "$leaf" frames | sort | uniq -c | awk '{ n = $1; $1 = ""; print $0, n }' | sort)" \
	"$(grep "$leaf" outside_in)"

report > out
expect_line "the share of stacks that end early comes with a cure" "$early.*-g lbr\+dwarf" out
said=$(grep -E "$early" out | awk '{ print int($2) }')
share=$(awk '$NF != "_start" { n++ } END { print int(100 * n / NR) }' frames)
expect "that share, ${said:-none}, is about $share" 1 $((said >= share - 2 && said <= share + 2))

# The rows of a stripped program are named after the addresses in its twin.
record -e cycles:u -g lbr -- "$programs/stacks_bare_stripped" sites
report --children --sort symbol -g none > out
for function in sites_leaf sites middle; do
	read -r start size _ < <(nm -S "$programs/stacks_bare" | grep " $function$")
	rows=$(awk -v from="0x$start" -v to="$(printf 0x%016x $((0x$start + 0x$size)))" '
		$3 == "[.]" && "x" $4 >= "x" from && "x" $4 < "x" to {
			print $4, ($1 + 0 >= 90)
		}' out)
	expect "stripped: $function has one row, with all its samples" "0x$start 1" "$rows"
done

record -e page-faults -c 1 -g lbr -- "$programs/stacks_bare" faults
read_stacks
expect_stacks "page faults" all fault_leaf faults "$base"
expect "page faults: each has its sample" 50 "$(grep -c '^fault_leaf ' stacks)"

finish
