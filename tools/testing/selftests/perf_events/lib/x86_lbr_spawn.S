/* SPDX-License-Identifier: GPL-2.0 */
#include <asm/unistd.h>

	.text
	.globl	spawn, remote
spawn:
	mov	%ecx, %r9d
	mov	$__NR_clone, %eax
	syscall
	test	%rax, %rax
	jz	1f
	ret
1:	mov	%rdx, %rdi
	mov	%r9d, %esi
	call	lbr_leaf
	ud2

	.balign	4096
remote:
	push	%rax
	call	*%rsi
	pop	%rax
	ret
	.balign	4096

	.section .note.GNU-stack, "", @progbits
