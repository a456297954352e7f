/*
 * Intel PMU test: rings, interrupts, pages and privileged instructions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pmu.h"

#define MSR_EFER    0xc0000080
#define MSR_STAR    0xc0000081
#define MSR_LSTAR   0xc0000082

#define PAGE_ALIGNED __attribute__((aligned(PAGE_SIZE)))

typedef struct __attribute__((packed)) TablePointer {
    uint16_t limit;
    void *base;
} TablePointer;

uint64_t window_ptes[512] PAGE_ALIGNED;
static uint64_t window_pd[512] PAGE_ALIGNED, window_pdp[512] PAGE_ALIGNED;
static uint64_t interrupt_stack[512] PAGE_ALIGNED;
static uint64_t idt[256][2];
static uint32_t tss[26];
static uint64_t gdt[7] = {
    [1] = 0x00af9b000000ffff,
    [2] = 0x00cf93000000ffff,
    [3] = 0x00cff3000000ffff,
    [4] = 0x00affb000000ffff,
};

void outb(uint16_t port, uint8_t value)
{
    asm volatile("outb %0, %1" : : "a"(value), "d"(port) : "memory");
}

void outw(uint16_t port, uint16_t value)
{
    asm volatile("outw %0, %1" : : "a"(value), "d"(port) : "memory");
}

void fw_cfg_read(uint16_t key, void *data, unsigned size)
{
    uint64_t left = size;

    outw(0x510, key);
    asm volatile("rep insb" : "+D"(data), "+c"(left) : "d"(0x511) : "memory");
}

void fill(void *data, uint8_t byte, uint64_t size)
{
    asm volatile("rep stosb" : "+D"(data), "+c"(size) : "a"(byte) : "memory");
}

void cpuid_count(uint32_t leaf, uint32_t subleaf, uint32_t regs[4])
{
    asm volatile("cpuid"
                 : "=a"(regs[0]), "=b"(regs[1]), "=c"(regs[2]), "=d"(regs[3])
                 : "a"(leaf), "c"(subleaf));
}

void cpuid(uint32_t leaf, uint32_t regs[4])
{
    cpuid_count(leaf, 0, regs);
}

void change_cr4(uint64_t bits, bool set)
{
    uint64_t cr4;

    asm volatile("mov %%cr4, %0" : "=r"(cr4));
    cr4 = set ? cr4 | bits : cr4 & ~bits;
    asm volatile("mov %0, %%cr4" : : "r"(cr4) : "memory");
}

uint32_t apic_read(unsigned reg)
{
    uint32_t value;

    asm volatile("movl (%1), %0" : "=r"(value) : "r"(APIC_BASE + reg));
    return value;
}

void apic_write(unsigned reg, uint32_t value)
{
    asm volatile("movl %0, (%1)"
                 : : "r"(value), "r"(APIC_BASE + reg) : "memory");
}

uint64_t rdtsc(void)
{
    return __builtin_ia32_rdtsc();
}

uint64_t rdmsr(uint32_t msr)
{
    uint32_t low = 0, high = 0;

    asm volatile("rdmsr" : "+a"(low), "+d"(high) : "c"(msr) : "memory");
    return (uint64_t)high << 32 | low;
}

void wrmsr(uint32_t msr, uint64_t value)
{
    asm volatile("wrmsr" : : "c"(msr), "a"(value), "d"(value >> 32) : "memory");
}

static void expect_fault(void)
{
    fault_vector = 0;
    fault_expected = true;
}

static int fault_taken(void)
{
    fault_expected = false;
    return fault_vector;
}

int try_rdmsr(uint32_t msr, uint64_t *value)
{
    expect_fault();
    *value = rdmsr(msr);
    return fault_taken();
}

int try_wrmsr(uint32_t msr, uint64_t value)
{
    expect_fault();
    wrmsr(msr, value);
    return fault_taken();
}

int try_work(Workload work, uint64_t arg, bool user)
{
    expect_fault();
    run_msr(work, arg, user, MSR_STATUS_RESET, 0);
    return fault_taken();
}

int try_rdpmc(uint64_t index, bool user, uint64_t *value)
{
    int fault = try_work(work_rdpmc, index, user);

    *value = work_result;
    return fault;
}

void map_window(unsigned page, void *memory, uint64_t flags)
{
    window_ptes[page] = ADDR(memory) | flags;
    asm volatile("invlpg (%0)" : : "r"(WINDOW(page)) : "memory");
}

/* QEMU's APIC timer ticks once in a nanosecond. */
void start_timer(uint32_t mode, uint32_t ns)
{
    apic_write(APIC_LVT_TIMER, mode | VECTOR_IRQ);
    apic_write(APIC_TIMER_COUNT, ns);
}

/* Leave no interrupt pending, no page in the window, and the PMI an NMI. */
void machine_quiesce(void)
{
    start_timer(APIC_MASKED, 0);
    asm volatile("sti; nop; nop; cli" : : : "memory");
    apic_write(APIC_LVT_PMI, APIC_NMI);
    for (int i = 0; i < WINDOW_PAGES; i++) {
        map_window(i, 0, 0);
    }
    irqs = irq_ip = fault_expected = 0;
}

/* An interrupt gate that ring 3 may use */
void set_gate(unsigned vector, const char *entry)
{
    idt[vector][0] = (ADDR(entry) & 0xffff) | KERNEL_CS << 16 | 0xeeUL << 40 |
                     (ADDR(entry) >> 16) << 48;
}

/* boot.S has mapped the first 4 GiB one to one, for both rings. */
void machine_init(void)
{
    TablePointer gdtr = { sizeof(gdt) - 1, gdt };
    TablePointer idtr = { sizeof(idt) - 1, idt };
    uint64_t *pml4, cr0;

    for (int i = 0; i < ARRAY_SIZE(idt); i++) {
        set_gate(i, unexpected_entry);
    }
    set_gate(VECTOR_DB, nop_entry);
    set_gate(VECTOR_NMI, irq_entry);
    set_gate(VECTOR_BP, nop_entry);
    set_gate(VECTOR_UD, ud_entry);
    set_gate(VECTOR_NM, nm_entry);
    set_gate(VECTOR_GP, gp_entry);
    set_gate(VECTOR_PF, pf_entry);
    set_gate(VECTOR_IRQ, irq_entry);
    set_gate(VECTOR_RELOAD, reload_entry);
    set_gate(VECTOR_NOP, nop_entry);
    set_gate(VECTOR_EXIT, exit_entry);

    tss[1] = ADDR(interrupt_stack) + sizeof(interrupt_stack);
    gdt[TSS_SELECTOR / 8] = (sizeof(tss) - 1) | ADDR(tss) << 16 | 0x89UL << 40;
    asm volatile("lgdt %0; lidt %1; ltr %w2"
                 : : "m"(gdtr), "m"(idtr), "r"(TSS_SELECTOR) : "memory");

    wrmsr(MSR_EFER, rdmsr(MSR_EFER) | BIT(0));
    wrmsr(MSR_STAR, (USER_SS - 8UL) << 48 | (uint64_t)KERNEL_CS << 32);
    wrmsr(MSR_LSTAR, ADDR(syscall_entry));
    change_cr4(CR4_OSFXSR, true);

    /* Write protection holds in ring 0 too. */
    asm volatile("mov %%cr0, %0" : "=r"(cr0));
    asm volatile("mov %0, %%cr0" : : "r"(cr0 | BIT(16)));
    asm volatile("mov %%cr3, %0" : "=r"(pml4));
    window_pd[0] = ADDR(window_ptes) | PTE_ALL;
    window_pdp[0] = ADDR(window_pd) | PTE_ALL;
    pml4[WINDOW(0) >> 39] = ADDR(window_pdp) | PTE_ALL;

    /* Mask both PICs. */
    outb(0x21, 0xff);
    outb(0xa1, 0xff);
    apic_write(APIC_SVR, APIC_SVR_ON);
    apic_write(APIC_TIMER_DIVIDE, 0xb);
    machine_quiesce();
}
