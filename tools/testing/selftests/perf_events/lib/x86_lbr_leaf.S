/* SPDX-License-Identifier: GPL-2.0 */
/* See x86_lbr_frames.h. R8 points to the step, and R9 holds the label. */

	.text
	.globl	lbr_leaf, lbr_leaf_labelled, lbr_leaf_store, lbr_leaf_syscall_return, lbr_leaf_end
lbr_leaf:
	lea	-32(%rdi), %r8
	mov	%esi, %r9d
lbr_leaf_labelled:
	add	$32, %r8
	mov	(%r8), %rax
	mov	8(%r8), %rdi
	cmp	$-2, %rax		/* LBR_NR_SPIN */
	je	1f
	jl	lbr_leaf_store
	cmp	$-1, %rax		/* LBR_NR_END */
	je	2f
	mov	16(%r8), %rsi
	mov	24(%r8), %rdx
	xor	%r10d, %r10d
	syscall
lbr_leaf_syscall_return:
	test	%rax, %rax
	jns	lbr_leaf_labelled
	jmp	lbr_leaf_end
lbr_leaf_store:
	movb	$1, (%rdi)
	jmp	lbr_leaf_labelled
1:	dec	%rdi
	jnz	1b
	jmp	lbr_leaf_labelled
2:	xor	%eax, %eax
lbr_leaf_end:
	ret

	.section .note.GNU-stack, "", @progbits
