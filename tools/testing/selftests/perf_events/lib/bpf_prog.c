// SPDX-License-Identifier: GPL-2.0
#include "bpf_prog.h"

/* The kernel wants all bytes that a command does not use to be 0. */
static union bpf_attr *clear(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof(*attr));
}

static int bpf(enum bpf_cmd cmd, union bpf_attr *attr)
{
	return syscall(__NR_bpf, cmd, attr, sizeof(*attr));
}

int bpf_prog_load(enum bpf_prog_type type, int verdict)
{
	const struct bpf_insn insns[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = verdict },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;
	int fd;

	clear(&attr)->prog_type = type;
	attr.insns = (uintptr_t)insns;
	attr.insn_cnt = ARRAY_SIZE(insns);
	attr.license = (uintptr_t)"GPL";
	fd = bpf(BPF_PROG_LOAD, &attr);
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
