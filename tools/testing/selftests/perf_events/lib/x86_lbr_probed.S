/* SPDX-License-Identifier: GPL-2.0 */
#include "x86_lbr_probed.h"

	.text
	.globl	probed, probed_callee, at_push, at_nop5, at_direct, at_indirect, at_next, at_ret
	.balign	64
probed:
at_push:
	push	%rbx
at_nop5:
	.byte	0x0f, 0x1f, 0x44, 0x00, 0x00
	mov	%rdi, %rbx
	mov	$PROBED_DIRECT, %esi
at_direct:
	call	probed_callee
	mov	%rbx, %rdi
	mov	$PROBED_INDIRECT, %esi
	lea	probed_callee(%rip), %rax
at_indirect:
	call	*%rax
at_next:
	call	1f
1:	pop	%rax
	pop	%rbx
at_ret:
	ret

probed_callee:
	call	lbr_leaf
	ret

	.section .note.GNU-stack, "", @progbits
