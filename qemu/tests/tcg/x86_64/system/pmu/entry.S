/*
 * Intel PMU test: entering and leaving a workload, and the handlers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

/* The tests know how many instructions and branches each path here takes. */

#include "pmu.h"

#define APIC_EOI        0xfee000b0
#define APIC_LVT_PMI    0xfee00340

.macro label name
        .global \name
\name:
.endm

        .text

label run_msr
        push %rbx
        push %rbp
        mov %rsp, %rbp
        mov %ecx, %ebx
        mov %rdi, %r9
        mov %rsi, %rdi
        test %dl, %dl
        mov %r8d, %eax
        mov %r8, %rdx
        jnz 1f
        shr $32, %rdx
label enabling_wrmsr
        wrmsr
label kernel_call
        call *%r9
label exit_entry
        mov %ebx, %ecx
        xor %eax, %eax
        xor %edx, %edx
        wrmsr
        mov %rbp, %rsp
        pop %rbp
        pop %rbx
        ret

1:      shr $32, %rdx
        push $USER_SS
        push $user_stack
        push $0x3002            /* IOPL 3, interrupts off */
        push $USER_CS
        push $user_call
        wrmsr
label user_iret
        iretq
label user_call
        call *%r9
label user_exit
        int $VECTOR_EXIT

label nop_entry
        iretq

label syscall_entry
        sysretq

label gp_entry
        add $8, %rsp
        movq $VECTOR_GP, fault_vector
        jmp 2f
label nm_entry
        movq $VECTOR_NM, fault_vector
        jmp 2f
label long_ud_entry
        movq $VECTOR_UD, fault_vector
2:      cmpq $0, fault_resume
        je 1f
        push fault_resume
        pop (%rsp)
        iretq
label ud_entry
        movq $VECTOR_UD, fault_vector
1:      cmpq $0, fault_expected
        je unexpected_entry
        addq $2, (%rsp)
        iretq

label pf_entry
        orq $1, window_ptes + 8
        add $8, %rsp
        iretq

label reload_entry
        push %rax
        push %rcx
        push %rdx
        mov $0xc1, %ecx
        mov reload_value, %eax
        xor %edx, %edx
        wrmsr
        addr32 movl $VECTOR_RELOAD, APIC_LVT_PMI
        pop %rdx
        pop %rcx
        pop %rax
label irq_entry
        push %rax
        mov 8(%rsp), %rax
        mov %rax, irq_ip
        pop %rax
        incq irqs
        addr32 movl $0, APIC_EOI
        iretq

label unexpected_entry
        mov (%rsp), %rdi
        mov 8(%rsp), %rsi
        call bail_out

/* The second CPU stays in real mode.  It works through a list of MSROp. */
        .code16
label ap_code
        .byte 0xe9, 0, 0        /* JMP */
label ap_start
        xor %ax, %ax
        mov %ax, %ds
        mov $AP_OPS, %si
1:      mov (%si), %ecx
        jecxz 4f
        mov 8(%si), %eax
        mov 12(%si), %edx
        cmpb $0, 4(%si)
        je 2f
        wrmsr
        jmp 3f
2:      rdmsr
        mov %eax, 8(%si)
        mov %edx, 12(%si)
3:      add $16, %si
        jmp 1b
label ap_nmi
        incl AP_NMIS
4:      movl $1, AP_DONE
5:      hlt
        jmp 5b

/* Answer each odd number in the line with the next even one. */
label ap_mwait
        movl $1, AP_DONE
1:      mov $AP_LINE, %eax
        xor %ecx, %ecx
        xor %edx, %edx
        monitor
        testb $1, AP_LINE
        jnz 2f
        xor %eax, %eax
        mwait
        jmp 1b
2:      lock incl AP_LINE
        jmp 1b

/* The first CPU wakes from S3 here.  It notes what is left, and reboots. */
label ap_resume
        mov $0x1dd, %ecx
        rdmsr
        mov %eax, %ebx
        mov $0xc1, %ecx
        rdmsr
        or %eax, %ebx
        not %ebx
        mov $RESUME_NOTE >> 4, %ax
        mov %ax, %ds
        mov %ebx, 0
        mov $0xcf9, %dx
        mov $6, %al
        out %al, %dx
        hlt
label ap_end
        .code64

        .bss
        .balign 16
        .space 4096
user_stack:
label fault_expected
        .quad 0
label fault_resume
        .quad 0
label fault_vector
        .quad 0
label irqs
        .quad 0
label irq_ip
        .quad 0
label reload_value
        .quad 0
