// SPDX-License-Identifier: GPL-2.0-or-later
//
// Part of probe.c: describes each block once, and adds the stores that write its records.

#define BLOCKS_PER_CHUNK 256

static ULong next_path;

static IRExpr *record_word(UInt index) { return plus(block.record, 8 * index); }

static void add_item(ULong tag, ULong content)
{
    tl_assert(block.item_count < SLACK_WORDS - 1);
    block.items[block.item_count++] = tag << TAG_SHIFT | content;
    block.last_loaded = NULL;
}

static void add_access(ULong type, IRExpr *address, ULong bytes, IRExpr *guard)
{
    if (guard && guard->tag == Iex_Const && guard->Iex.Const.con->Ico.U1) guard = NULL;
    if (type == STORE && !guard && block.last_loaded && eqIRAtom(block.last_loaded, address) &&
        (UInt)block.items[block.item_count - 1] == bytes) {
        block.item_count--;
        add_item(ITEM_ACCESS, (ULong)MODIFY << 32 | bytes);
        return;
    }
    add_item(ITEM_ACCESS, type << 32 | bytes);
    if (guard) address = assign(Ity_I64, IRExpr_ITE(guard, address, constant(NO_ACCESS)));
    else if (type == LOAD) block.last_loaded = address;
    store_word(record_word(++block.addresses), address);
}

// Publishes the record as it stands. If this exit is not taken, a later one overwrites the header.
static void add_exit(IRJumpKind jump)
{
    const ULong ending = jump == Ijk_Call ? BY_CALL : jump == Ijk_Ret ? BY_RETURN : BY_JUMP;
    add_item(ITEM_EXIT, ending);
    store_word(block.record, constant(next_path++ << 6 | ending << 3 | VG_MIN(block.addresses, 7)));
    if (block.published_words == block.addresses + 1) return;
    block.published_words = block.addresses + 1;
    store_word(constant((Addr)&ring->cursor), record_word(block.published_words));
}

static void begin_record(Addr first_instruction)
{
    watch_allocator(first_instruction);
    IRExpr *full = assign(Ity_I1, IRExpr_Binop(Iop_CmpLT64U, load_word(&limit), load_word(&ring->cursor)));
    call_helper(full, send_chunk, mkIRExprVec_0());
    block.record = load_word(&ring->cursor);
}

static void observe(const IRStmt *statement)
{
    switch (statement->tag) {
    case Ist_IMark:
        if (!block.record) begin_record(statement->Ist.IMark.addr);
        add_item(ITEM_INSTRUCTION, (ULong)statement->Ist.IMark.len << 48 | (statement->Ist.IMark.addr << 16 >> 16));
        break;
    case Ist_WrTmp: {
        const IRExpr *value = statement->Ist.WrTmp.data;
        if (value->tag == Iex_Load) add_access(LOAD, value->Iex.Load.addr, sizeofIRType(value->Iex.Load.ty), NULL);
        break;
    }
    case Ist_Store: add_access(STORE, statement->Ist.Store.addr, bytes_of(statement->Ist.Store.data), NULL); break;
    case Ist_LoadG: {
        const IRLoadG *load = statement->Ist.LoadG.details;
        IRType widened, loaded;
        typeOfIRLoadGOp(load->cvt, &widened, &loaded);
        add_access(LOAD, load->addr, sizeofIRType(loaded), load->guard);
        break;
    }
    case Ist_StoreG: {
        const IRStoreG *store = statement->Ist.StoreG.details;
        add_access(STORE, store->addr, bytes_of(store->data), store->guard);
        break;
    }
    case Ist_CAS: {
        const IRCAS *swap = statement->Ist.CAS.details;
        add_access(MODIFY, swap->addr, bytes_of(swap->dataLo) * (swap->dataHi ? 2 : 1), NULL);
        break;
    }
    case Ist_Dirty: {
        const IRDirty *call = statement->Ist.Dirty.details;
        const ULong type = call->mFx == Ifx_Read ? LOAD : call->mFx == Ifx_Write ? STORE : MODIFY;
        if (call->mFx != Ifx_None) add_access(type, call->mAddr, call->mSize, call->guard);
        break;
    }
    case Ist_Exit:
        // The other kinds of side exit are faults, such as the alignment check on every aligned vector load.
        if (statement->Ist.Exit.jk == Ijk_Boring) add_exit(Ijk_Boring);
        break;
    default: break;
    }
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *original, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word, IRType host_word)
{
    (void)layout, (void)guest_word, (void)host_word;
    // Code that was generated at run time may resume after a fault, and then needs all its stores.
    const NSegment *segment = VG_(am_find_nsegment)(extents->base[0]);
    const Bool is_from_file = segment && segment->kind == SkFileC;
    block.code = deepCopyIRSBExceptStmts(original);
    forget_registers();
    if (mode != TRACING) return translate_untraced(original, closure->nraddr, is_from_file, host);
    block.record = NULL;
    const IRStmt *last_mark = NULL;
    block.addresses = block.published_words = block.item_count = 0;
    for (Int i = 0; i < original->stmts_used; i++) {
        IRStmt *statement = original->stmts[i];
        // What precedes the first instruction is Valgrind's own check for modified code.
        if (block.record || statement->tag == Ist_IMark) observe(statement);
        if (statement->tag == Ist_IMark) last_mark = statement;
        if (is_from_file) polish(statement);
        fuse_natively(statement, host);
        addStmtToIRSB(block.code, statement);
    }
    if (!block.record) return block.code;
    add_exit(original->jumpkind);
    add_bulk(original, last_mark);
    if (original->jumpkind == Ijk_Ret) {
        IRExpr *watched = assign(Ity_I1, IRExpr_Binop(Iop_CmpEQ64, REGISTER(RSP), load_word(&watched_sp)));
        call_helper(watched, allocator_returned, mkIRExprVec_1(REGISTER(RAX)));
    }
    emit_with_text(BLOCK, block.items, block.item_count, NULL);
    // While a program starts, chunks fill slowly. The reader should not be left with all of that work at once.
    static UInt blocks;
    if (++blocks % BLOCKS_PER_CHUNK == 0) send_chunk();
    return block.code;
}
