// SPDX-License-Identifier: GPL-2.0-or-later
//
// Part of probe.c: translates a block outside the window.

// Returns whether the block must wait for orders.
static ULong visit(ULong instruction)
{
    if (orders.credit == 0) return orders.is_held = True;
    orders.credit--;
    log_step(STEP_VISIT, 0, instruction);
    return False;
}

// For the start of a block. One that is held goes to the scheduler by way of discarding no code, and starts again.
static void add_visit(const IRSB *original, Addr start)
{
    for (Int i = 0; i < original->stmts_used; i++) {
        const IRStmt *mark = original->stmts[i];
        if (mark->tag != Ist_IMark || !is_watched(mark->Ist.IMark.addr)) continue;
        const IRTemp result = newIRTemp(block.code->tyenv, Ity_I64);
        IRExpr **arguments = mkIRExprVec_1(constant(mark->Ist.IMark.addr));
        addStmtToIRSB(block.code,
                      IRStmt_Dirty(unsafeIRDirty_1_N(result, 0, "probe", VG_(fnptr_to_fnentry)(visit), arguments)));
        addStmtToIRSB(block.code, IRStmt_Put(GUEST(CMLEN), constant(0)));
        IRExpr *is_held = assign(Ity_I1, IRExpr_Binop(Iop_CmpNE64, IRExpr_RdTmp(result), constant(0)));
        addStmtToIRSB(block.code, IRStmt_Exit(is_held, Ijk_InvalICache, IRConst_U64(start), GUEST(RIP)));
        return;
    }
}

static void add_call_step(Addr instruction)
{
    IRExpr *step = plus(load_word(&latest_step), sizeof(struct Step));
    store_word(step, REGISTER(RSP));
    store_word(plus(step, 8), constant(instruction));
    store_word(constant((Addr)&latest_step), step);
    IRExpr *is_full = assign(Ity_I1, IRExpr_Binop(Iop_CmpEQ64, step, constant((Addr)(steps + MAX_STEPS))));
    call_helper(is_full, send_steps, mkIRExprVec_0());
}

// The translated code has already dropped the latest step.
static void log_return(ULong sp, ULong target, ULong result)
{
    latest_step++;
    log_step(STEP_RETURN, sp, target);
    if (sp + 8 == watched_sp) allocator_returned(result);
}

static void add_return_step(IRExpr *target)
{
    IRExpr *step = load_word(&latest_step), *sp = plus(REGISTER(RSP), -8);
    IRExpr *call_sp = assign(Ity_I64, IRExpr_Load(Iend_LE, Ity_I64, step));
    store_word(constant((Addr)&latest_step), plus(step, -(Long)sizeof(struct Step)));
    IRExpr *is_unmatched = assign(Ity_I1, IRExpr_Binop(Iop_CmpNE64, call_sp, sp));
    call_helper(is_unmatched, log_return, mkIRExprVec_3(sp, target, REGISTER(RAX)));
}

static IRSB *translate_untraced(const IRSB *original, Addr start, Bool is_from_file, const VexArchInfo *host)
{
    const IRStmt *last_mark = NULL;
    for (Int i = 0; i < original->stmts_used; i++) {
        IRStmt *statement = original->stmts[i];
        if (statement->tag == Ist_IMark && !last_mark && mode == IDLE) {
            if (is_from_file) add_visit(original, start);
            watch_allocator(statement->Ist.IMark.addr);
        }
        if (statement->tag == Ist_IMark) last_mark = statement;
        if (is_from_file) polish(statement);
        fuse_natively(statement, host);
        addStmtToIRSB(block.code, statement);
    }
    if (!last_mark) return block.code;
    add_bulk(original, last_mark);
    if (mode == IDLE && original->jumpkind == Ijk_Call) add_call_step(last_mark->Ist.IMark.addr);
    if (mode == IDLE && original->jumpkind == Ijk_Ret) add_return_step(original->next);
    return block.code;
}
