/*
 * Intel PMU test: code whose instructions and branches are known
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define APIC_VERSION    0xfee00030
#define APIC_ICR        0xfee00300
#define ICR_SELF        0x40000
#define EFLAGS_TF       0x100

.macro label name
        .global \name
\name:
.endm

        .text

label work_empty
        ret

label work_loop                 /* so many times */
        dec %rdi
label loop_branch
        jnz work_loop
        ret

label work_sled
        .fill SLED_LENGTH, 1, 0x90
        ret

label work_int
        int $VECTOR_NOP
        ret

label work_int3
        int3
        ret

label work_syscall
        syscall
syscall_after:
        ret

label work_ud
        nop
label ud_insn
        ud2
        nop
        ret

label work_store                /* to this address */
        nop
        movb $0, (%rdi)
        nop
        ret

label work_call                 /* of this address */
        call *%rdi
        ret

label work_rep                  /* so many times */
        mov %rdi, %rcx
        mov $0x100000, %esi
        rep lodsb
        ret

label work_rep_store            /* to this address */
        mov $64, %ecx
        rep stosb
        ret

label work_rep_scan             /* ends early, at the RET of the sled */
        mov $work_sled, %edi
        mov $2 * SLED_LENGTH, %ecx
        mov $0xc3, %al
        repne scasb
        ret

label work_ipi
        addr32 movl $ICR_SELF | VECTOR_IRQ, APIC_ICR
        sti
        nop
label ipi_after
        cli
        ret

label work_wait                 /* for so many interrupts; gives its rounds */
        xor %eax, %eax
        sti
1:      inc %rax
        cmp %rdi, irqs
        jb 1b
        cli
        mov %rax, work_result
        ret

label work_hlt
        sti
        hlt
        cli
        ret

label work_pause
        nop
        pause
        nop
        ret

label work_mmio                 /* TCG restarts I/O in the middle of a block */
        nop
        addr32 mov APIC_VERSION, %eax
        nop
        ret

label work_patch                /* and also a store to the running block */
        nop
        movb $0x90, 1f
1:      nop
        ret

label work_step                 /* five single-step traps */
        pushf
        orl $EFLAGS_TF, (%rsp)
        popf
        nop
        nop
        pushf
        andl $~EFLAGS_TF, (%rsp)
        popf
        ret

label work_tsc                  /* gives the ticks that work_loop takes */
        rdtsc
        mov %eax, %esi
        call work_loop
        rdtsc
        sub %esi, %eax
        mov %rax, work_result
        ret

label work_rdpmc                /* gives this counter */
        mov %rdi, %rcx
        rdpmc
        shl $32, %rdx
        or %rdx, %rax
        mov %rax, work_result
        ret

label work_rewrite              /* writes this to counter 0 */
        mov $0xc1, %ecx
        mov %edi, %eax
        xor %edx, %edx
        wrmsr
        jmp work_sled

label work_regs                 /* gives its stack pointer */
        .irp reg, rbx, rbp, r12, r13, r14, r15
        push %\reg
        .endr
        mov %rsp, work_result
        number = 0
        .irp reg, ax, cx, dx, bx, sp, bp, si, di, 8, 9, 10, 11, 12, 13, 14, 15
        .if number != 4
        movabs $REGS_VALUE + number, %r\reg
        .endif
        number = number + 1
        .endr
        cmp %rcx, %rax          /* sets CF, PF, AF and SF */
label regs_insn
        nop
label regs_after
        xor %eax, %eax
        .irp reg, r15, r14, r13, r12, rbp, rbx
        pop %\reg
        .endr
        ret

label work_nest                 /* leaves from so many calls deep */
        call work_mix
label nest_bottom
        sub $1, %rdi
        jc 1f
label nest_call
        call nest_bottom
1:      int $VECTOR_EXIT

label work_memory               /* at this address; see memory.c */
        nop
label memory_load
        mov (%rdi), %rax
        lea 8(%rdi), %rsi
        mov %al, 8(%rdi)
        prefetcht0 (%rdi)
        addq $1, 16(%rdi)
        lock incl 24(%rdi)
        xchg %eax, 32(%rdi)
        movdqu 48(%rdi), %xmm0
        lea 64(%rdi), %rdi
        movsq
        mov $4, %ecx
        rep stosb
        ret

/* These take the area, and use work_components. */
.macro xsave_workload insn
label work_\insn
        mov work_components, %eax
        mov work_components + 4, %edx
        movq $1f, fault_resume
        \insn (%rdi)
1:      movq $0, fault_resume
        ret
.endm

        xsave_workload xsavec
        xsave_workload xsaves
        xsave_workload xrstor
        xsave_workload xrstors

/* Each kind of branch */
label work_mix
        xor %eax, %eax
.Ljz:   jz .Ljnz
        ud2
.Ljnz:  jnz .Lwrong
.Ljmp:  jmp .Ljmp_to
.Lwrong:
        ud2
.Ljmp_to:
        mov $.Lcall, %eax
.Ljmp_ind:
        jmp *%rax
.Lleaf: ret
.Lcall: call .Lleaf
.Lcall_next:
        call .Lpop
.Lpop:  pop %rax
        mov $.Lleaf, %eax
.Lcall_ind:
        call *%rax
.Lcount:
        mov $4, %ecx
.Lloop: loop .Lloop
.Ljrcxz:
        jrcxz .Lint
        ud2
.Lint:  int $VECTOR_NOP
.Lfar:  mov %cs, %eax
        push %rax
        push $.Lret
.Llret: lretq
.Lret:  ret

.macro step from, to, kind, insns, from_user, to_user
        .quad \from, \to
        .byte \kind, \insns, \from_user, \to_user
        .balign 8
.endm

.macro mix_steps u, return
        step .Ljz, .Ljnz, KIND_COND, 2, \u, \u
        step .Ljnz, .Ljmp, KIND_NOT_TAKEN, 1, \u, \u
        step .Ljmp, .Ljmp_to, KIND_JMP, 1, \u, \u
        step .Ljmp_ind, .Lcall, KIND_JMP_IND, 2, \u, \u
        step .Lcall, .Lleaf, KIND_CALL, 1, \u, \u
        step .Lleaf, .Lcall_next, KIND_RET, 1, \u, \u
        step .Lcall_next, .Lpop, KIND_CALL, 1, \u, \u
        step .Lcall_ind, .Lleaf, KIND_CALL_IND, 3, \u, \u
        step .Lleaf, .Lcount, KIND_RET, 1, \u, \u
        step .Lloop, .Lloop, KIND_COND, 2, \u, \u
        step .Lloop, .Lloop, KIND_COND, 1, \u, \u
        step .Lloop, .Lloop, KIND_COND, 1, \u, \u
        step .Lloop, .Ljrcxz, KIND_NOT_TAKEN, 1, \u, \u
        step .Ljrcxz, .Lint, KIND_COND, 1, \u, \u
        step .Lint, nop_entry, KIND_FAR, 1, \u, 0
        step nop_entry, .Lfar, KIND_FAR, 1, 0, \u
        step .Llret, .Lret, KIND_FAR, 4, \u, \u
        step .Lret, \return, KIND_RET, 1, \u, \u
.endm

        .section .rodata
        .balign 8

label mix_kernel_steps
        step kernel_call, work_mix, KIND_CALL_IND, 2, 0, 0
        mix_steps 0, exit_entry
        step 0, 0, 0, 0, 0, 0

label mix_user_steps
        step user_iret, user_call, KIND_FAR, 2, 0, 1
        step user_call, work_mix, KIND_CALL_IND, 1, 1, 1
        mix_steps 1, user_exit
        step user_exit, exit_entry, KIND_FAR, 1, 1, 0
        step 0, 0, 0, 0, 0, 0

label syscall_steps
        step user_iret, user_call, KIND_FAR, 2, 0, 1
        step user_call, work_syscall, KIND_CALL_IND, 1, 1, 1
        step work_syscall, syscall_entry, KIND_FAR, 1, 1, 0
        step syscall_entry, syscall_after, KIND_FAR, 1, 0, 1
        step syscall_after, user_exit, KIND_RET, 1, 1, 1
        step user_exit, exit_entry, KIND_FAR, 1, 1, 0
        step 0, 0, 0, 0, 0, 0

        .bss
        .balign 8
label work_result
        .quad 0
label work_components
        .quad 0
