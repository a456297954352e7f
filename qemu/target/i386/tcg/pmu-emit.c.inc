/*
 * Emulated Intel PMU: the code that instrumented blocks contain
 *
 * A block is instrumented if HF_PMU_MASK is in its flags, so that an idle PMU
 * costs nothing.  PMUState describes what the code keeps track of.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

static void gen_pmu_branch(DisasContext *s, PMUBranch kind)
{
    bool user = CPL(s) != 0;
    int tally = offsetof(CPUX86State,
                         pmu.branches[user * PMU_NR_BRANCHES + kind]);
    TCGLabel *untraced = gen_new_label();
    TCGv_i32 t = tcg_temp_new_i32();

    tcg_gen_ld_i32(t, tcg_env, tally);
    tcg_gen_addi_i32(t, t, 1);
    tcg_gen_st_i32(t, tcg_env, tally);

    tcg_gen_ld_i32(t, tcg_env, offsetof(CPUX86State, pmu.traced[user]));
    tcg_gen_brcondi_i32(TCG_COND_TSTEQ, t, BIT(kind), untraced);
    gen_helper_pmu_branch(tcg_env, tcg_constant_i32(kind),
                          tcg_constant_i32(user));
    gen_set_label(untraced);
}

static void gen_pmu_address(DisasContext *s, PMUMemoryOp kind, TCGv addr)
{
    TCGv_i64 t = tcg_temp_new_i64();

    tcg_gen_extu_tl_i64(t, addr);
    tcg_gen_st_i64(t, tcg_env, offsetof(CPUX86State, pmu.last_address[kind]));
    s->pmu_memory_ops |= BIT(kind);
}

/* If @op is the instruction's first load or store, note its address. */
static void gen_pmu_scan_op(DisasContext *s, TCGOp *op)
{
    const TCGOpDef *def = &tcg_op_defs[op->opc];
    PMUMemoryOp kind;
    TCGTemp *addr;

    switch (op->opc) {
    case INDEX_op_qemu_ld_i32:
    case INDEX_op_qemu_ld_i64:
    case INDEX_op_qemu_ld_i128:
        kind = PMU_LOAD;
        break;
    case INDEX_op_qemu_st8_i32:
    case INDEX_op_qemu_st_i32:
    case INDEX_op_qemu_st_i64:
    case INDEX_op_qemu_st_i128:
        kind = PMU_STORE;
        break;
    default:
        return;
    }
    if (!(s->pmu_memory_ops & BIT(kind))) {
        addr = arg_temp(op->args[def->nb_oargs + def->nb_iargs - 1]);
        tcg_ctx->emit_before_op = op;
#ifdef TARGET_X86_64
        gen_pmu_address(s, kind, temp_tcgv_i64(addr));
#else
        gen_pmu_address(s, kind, temp_tcgv_i32(addr));
#endif
        tcg_ctx->emit_before_op = NULL;
    }
}

/*
 * An instruction counts as one load and one store at most.  Its ops tell which,
 * except that a locked one may leave both to a helper.
 */
static void gen_pmu_memory_ops(DisasContext *s)
{
    TCGv_i32 t = tcg_temp_new_i32();

    if (s->prefix & PREFIX_LOCK) {
        gen_pmu_address(s, PMU_LOAD, s->A0);
        gen_pmu_address(s, PMU_STORE, s->A0);
    }
    while (s->pmu_scanned != tcg_last_op()) {
        s->pmu_scanned = QTAILQ_NEXT(s->pmu_scanned, link);
        gen_pmu_scan_op(s, s->pmu_scanned);
    }
    for (int kind = 0; kind < PMU_NR_MEMORY_OPS; kind++) {
        int index = (CPL(s) != 0) * PMU_NR_MEMORY_OPS + kind;
        int tally = offsetof(CPUX86State, pmu.accesses[index]);

        if (s->pmu_memory_ops & BIT(kind)) {
            tcg_gen_ld_i32(t, tcg_env, tally);
            tcg_gen_addi_i32(t, t, 1);
            tcg_gen_st_i32(t, tcg_env, tally);
        }
    }
}

/*
 * The current instruction can no longer fault: count it, in the ring in which
 * it started.  If it is a branch, EIP must hold its target.
 */
static void gen_pmu_retire(DisasContext *s)
{
    TCGv_i32 budget = cpu_pmu_budget[CPL(s) != 0];

    if (!PMU_ACTIVE(s) || !s->pmu_retires) {
        return;
    }
    tcg_gen_subi_i32(budget, budget, 1);
    if ((s->flags & HF_PMU_MEM_MASK) && s->pmu_scanned) {
        gen_pmu_memory_ops(s);
    }
    if (s->pmu_branch != PMU_BR_NONE) {
        gen_pmu_branch(s, s->pmu_branch);
    }
}

/* Once the block's length is known, put the budget check at its start. */
static void gen_pmu_block_start(DisasContext *s)
{
    TCGLabel *covered;
    TCGv_i64 last_ip;

    if (!PMU_ACTIVE(s)) {
        return;
    }
    /* This keeps EIP valid at the start of a block and after a branch. */
    assert(tb_cflags(s->base.tb) & CF_PCREL);
    tcg_ctx->emit_before_op = QTAILQ_NEXT(s->pmu_first_insn, link);

    covered = gen_new_label();
    tcg_gen_brcondi_i32(TCG_COND_GE, cpu_pmu_budget[CPL(s) != 0],
                        s->base.num_insns, covered);
    gen_helper_pmu_deadline(tcg_env, tcg_constant_i32(s->base.num_insns));
    gen_set_label(covered);

    /* Only the last instruction can be a branch or cause an overflow. */
    last_ip = tcg_temp_new_i64();
    tcg_gen_extu_tl_i64(last_ip, cpu_eip);
    tcg_gen_addi_i64(last_ip, last_ip, s->pmu_last_pc - s->base.pc_first);
    tcg_gen_st_i64(last_ip, tcg_env, offsetof(CPUX86State, pmu.last_ip));

    tcg_ctx->emit_before_op = NULL;
}
