// SPDX-License-Identifier: GPL-2.0
#include <ucontext.h>

#include "event.h"
#include "x86_routines.h"

asm(".globl run_enabled, run_call, run_return, tour_exit, tour_end, countdown_jnz\n"
".globl syscall_insn, syscall_next, ud2_insn, ud2_next, int3_insn, int3_next\n");

_Static_assert(PERF_EVENT_IOC_ENABLE == 0x2400 && PERF_EVENT_IOC_DISABLE == 0x2401,
	       "run_enabled() has the wrong ioctl numbers");

asm(".pushsection .text\n"
"run_enabled:	push	%rbx\n"
"		push	%r12\n"
"		push	%r13\n"
"		push	%r14\n"
"		mov	%edi, %ebx\n"
"		mov	%rsi, %r12\n"
"		mov	%rdx, %r13\n"
"		mov	%rcx, %r14\n"
"		mov	$0x2400, %esi\n"
"		xor	%edx, %edx\n"
"		mov	$16, %eax\n"		/* ioctl */
"		syscall\n"
"		mov	%r13, %rdi\n"
"		mov	%r14, %rsi\n"
"run_call:	call	*%r12\n"
"run_return:	mov	%ebx, %edi\n"
"		mov	$0x2401, %esi\n"
"		xor	%edx, %edx\n"
"		mov	$16, %eax\n"
"		syscall\n"
"		pop	%r14\n"
"		pop	%r13\n"
"		pop	%r12\n"
"		pop	%rbx\n"
"		ret\n"
".popsection\n");

label_t tour_lap, tour_jz, tour_1, tour_jmp, tour_2, tour_call, tour_3, tour_call_reg,
	tour_jmp_reg, tour_4, tour_call_next, tour_5, tour_loop, tour_6, tour_jrcxz,
	tour_call_mem, tour_7, tour_jmp_mem, tour_jmp_next, tour_8, tour_jnz,
	tour_leaf1, tour_leaf2, tour_ret2, tour_leaf3, tour_ret3;

ROUTINE(tour,
"		lea	tour_leaf2(%rip), %r8\n"
"		lea	tour_4(%rip), %r9\n"
"tour_lap:	xor	%eax, %eax\n"
"		jnz	tour_exit\n"
"tour_jz:	jz	tour_1\n"
"		ud2\n"
"tour_1:	nop\n"
"tour_jmp:	jmp	tour_2\n"
"		ud2\n"
"tour_2:	nop; nop; nop\n"
"tour_call:	call	tour_leaf1\n"
"tour_3:	nop; nop; nop; nop\n"
"tour_call_reg:	call	*%r8\n"
"tour_jmp_reg:	jmp	*%r9\n"
"		ud2\n"
"tour_4:	nop\n"
"tour_call_next: call	tour_5\n"
"tour_5:	pop	%rax\n"
"		mov	$2, %ecx\n"
"tour_loop:	loop	tour_6\n"
"		ud2\n"
"tour_6:	dec	%ecx\n"
"tour_jrcxz:	jrcxz	tour_call_mem\n"
"		ud2\n"
"tour_call_mem:	call	*tour_targets(%rip)\n"
"tour_7:	nop; nop\n"
"tour_jmp_mem:	jmp	*tour_targets + 8(%rip)\n"
"		ud2\n"
"tour_jmp_next:	jmp	tour_8\n"
"tour_8:	dec	%rdi\n"
"tour_jnz:	jnz	tour_lap\n"
"tour_exit:	ret\n"
"tour_leaf1:	ret\n"
"tour_leaf2:	nop; nop; nop; nop; nop\n"
"tour_ret2:	ret\n"
"tour_leaf3:	nop\n"
"tour_ret3:	ret	$0\n"
"tour_end:\n"
".pushsection .data\n"
"		.balign	8\n"
"tour_targets:	.quad	tour_leaf3, tour_jmp_next\n"
".popsection\n");

const struct hop tour_hops[] = {
	{ tour_jz,		tour_1,		PERF_BR_COND,		3 },
	{ tour_jmp,		tour_2,		PERF_BR_UNCOND,		2 },
	{ tour_call,		tour_leaf1,	PERF_BR_CALL,		4 },
	{ tour_leaf1,		tour_3,		PERF_BR_RET,		1 },
	{ tour_call_reg,	tour_leaf2,	PERF_BR_IND_CALL,	5 },
	{ tour_ret2,		tour_jmp_reg,	PERF_BR_RET,		6 },
	{ tour_jmp_reg,		tour_4,		PERF_BR_IND,		1 },
	{ tour_call_next,	tour_5,		PERF_BR_CALL,		2 },
	{ tour_loop,		tour_6,		PERF_BR_COND,		3 },
	{ tour_jrcxz,		tour_call_mem,	PERF_BR_COND,		2 },
	{ tour_call_mem,	tour_leaf3,	PERF_BR_IND_CALL,	1 },
	{ tour_ret3,		tour_7,		PERF_BR_RET,		2 },
	{ tour_jmp_mem,		tour_jmp_next,	PERF_BR_IND,		3 },
	{ tour_jmp_next,	tour_8,		PERF_BR_UNCOND,		1 },
	{ tour_jnz,		tour_lap,	PERF_BR_COND,		2 },
};

ROUTINE(countdown,
"		dec	%rdi\n"
"countdown_jnz:	jnz	countdown\n"
"		ret\n");

LAP_ROUTINE(syscalls,
"		mov	$110, %eax\n"		/* getppid */
"syscall_insn:	syscall\n"
"syscall_next:\n");

LAP_ROUTINE(invalid_opcodes, "ud2_insn: ud2; ud2_next:\n");
LAP_ROUTINE(breakpoints, "int3_insn: int3; int3_next:\n");

_Static_assert(offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]) == 168,
	       "sigill_handler has the wrong offset");

ROUTINE(sigill_handler, "addq $2, 168(%rdx); ret\n");
ROUTINE(sigtrap_handler, "ret\n");
ROUTINE(signal_return, "mov $15, %eax; syscall\n");	/* rt_sigreturn */

/* This bypasses the C library, whose way back from a handler is not known. */
static void catch_signal(int signal, routine_t *handler)
{
	struct {
		routine_t *handler;
		unsigned long flags;
		routine_t *restorer;
		unsigned long mask;
	} action = { handler, SA_SIGINFO | 0x04000000 /* SA_RESTORER */, signal_return };

	must(syscall(__NR_rt_sigaction, signal, &action, NULL, sizeof(action.mask)));
}

void catch_traps(void)
{
	catch_signal(SIGILL, sigill_handler);
	catch_signal(SIGTRAP, sigtrap_handler);
}
