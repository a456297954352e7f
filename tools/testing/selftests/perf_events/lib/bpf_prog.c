// SPDX-License-Identifier: GPL-2.0
#include "bpf_prog.h"
#include "machine.h"

/* The kernel wants all bytes that a command does not use to be 0. */
static union bpf_attr *clear(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof(*attr));
}

static int bpf(enum bpf_cmd cmd, union bpf_attr *attr)
{
	return syscall(__NR_bpf, cmd, attr, sizeof(*attr));
}

static int load(enum bpf_prog_type type, const struct bpf_insn *insns, int nr)
{
	union bpf_attr attr;
	int fd;

	clear(&attr)->prog_type = type;
	attr.insns = (uintptr_t)insns;
	attr.insn_cnt = nr;
	attr.license = (uintptr_t)"GPL";
	/* The verifier gives up for a signal, and for the freezer. */
	do
		fd = bpf(BPF_PROG_LOAD, &attr);
	while (fd < 0 && errno == EAGAIN);
	return fd;
}

int bpf_prog_load(enum bpf_prog_type type, int verdict)
{
	const struct bpf_insn insns[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = verdict },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int fd = load(type, insns, ARRAY_SIZE(insns));

	skip_unless(fd >= 0, "cannot load a BPF program: %m");
	return fd;
}

struct bpf_prog_info bpf_prog_info(int fd)
{
	struct bpf_prog_info info = {};
	union bpf_attr attr;

	clear(&attr)->info.bpf_fd = fd;
	attr.info.info = (uintptr_t)&info;
	attr.info.info_len = sizeof(info);
	must(bpf(BPF_OBJ_GET_INFO_BY_FD, &attr));
	return info;
}

bool bpf_prog_exists(uint32_t id)
{
	union bpf_attr attr;
	int fd;

	clear(&attr)->prog_id = id;
	fd = bpf(BPF_PROG_GET_FD_BY_ID, &attr);
	return fd >= 0 && !close(fd);
}

int bpf_prog_link(int prog, int event)
{
	union bpf_attr attr;

	clear(&attr)->link_create.prog_fd = prog;
	attr.link_create.target_fd = event;
	attr.link_create.attach_type = BPF_PERF_EVENT;
	return bpf(BPF_LINK_CREATE, &attr);
}

int bpf_counter_create(void)
{
	union bpf_attr attr;

	clear(&attr)->map_type = BPF_MAP_TYPE_ARRAY;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = sizeof(uint64_t);
	attr.max_entries = 1;
	return bpf(BPF_MAP_CREATE, &attr);
}

int bpf_prog_load_counting(enum bpf_prog_type type, int verdict, int counter)
{
	const struct bpf_insn insns[] = {
		{ .code = BPF_LD | BPF_IMM | BPF_DW, .dst_reg = BPF_REG_1,
		  .src_reg = BPF_PSEUDO_MAP_VALUE, .imm = counter },
		{ /* the second half of that: an offset of 0 */ },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 1 },
		{ .code = BPF_STX | BPF_ATOMIC | BPF_DW, .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_2, .imm = BPF_ADD },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = verdict },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return load(type, insns, ARRAY_SIZE(insns));
}

uint64_t bpf_counter_read(int counter)
{
	union bpf_attr attr;
	uint64_t value = 0;
	uint32_t key = 0;

	clear(&attr)->map_fd = counter;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)&value;
	must(bpf(BPF_MAP_LOOKUP_ELEM, &attr));
	return value;
}

uint32_t bpf_counter_id(int counter)
{
	return must(file_number(path_of("/proc/self/fdinfo/%d", counter), "map_id:"));
}

bool bpf_counter_exists(uint32_t id)
{
	union bpf_attr attr;
	int fd;

	clear(&attr)->map_id = id;
	fd = bpf(BPF_MAP_GET_FD_BY_ID, &attr);
	return fd >= 0 && !close(fd);
}
