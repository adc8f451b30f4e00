// SPDX-License-Identifier: GPL-2.0-or-later
//
// Part of probe.c: the block that is being translated.

static struct {
    IRSB *code;
    IRExpr *record; // The cursor as the block starts.
    UInt addresses, published_words;
    ULong items[SLACK_WORDS - 1];
    UInt item_count;
    IRExpr *last_loaded; // Set while the latest item is a plain load from this address.
} block;

static IRExpr *constant(ULong value) { return mkIRExpr_HWord(value); }

static IRExpr *assign(IRType type, IRExpr *value)
{
    const IRTemp temporary = newIRTemp(block.code->tyenv, type);
    addStmtToIRSB(block.code, IRStmt_WrTmp(temporary, value));
    return IRExpr_RdTmp(temporary);
}

static Int bytes_of(IRExpr *value) { return sizeofIRType(typeOfIRExpr(block.code->tyenv, value)); }

#define GUEST(name) ((Int)__builtin_offsetof(VexGuestAMD64State, guest_##name))
#define REGISTER(name) assign(Ity_I64, IRExpr_Get(GUEST(name), Ity_I64))

static IRExpr *load_word(const void *from) { return assign(Ity_I64, IRExpr_Load(Iend_LE, Ity_I64, constant((Addr)from))); }
static void store_word(IRExpr *to, IRExpr *value) { addStmtToIRSB(block.code, IRStmt_Store(Iend_LE, to, value)); }
static IRExpr *plus(IRExpr *word, Long bytes) { return assign(Ity_I64, IRExpr_Binop(Iop_Add64, word, constant(bytes))); }

static void call_helper(IRExpr *guard, void *helper, IRExpr **arguments)
{
    IRDirty *call = unsafeIRDirty_0_N(0, "probe", VG_(fnptr_to_fnentry)(helper), arguments);
    if (guard) call->guard = guard;
    addStmtToIRSB(block.code, IRStmt_Dirty(call));
}

static void watch_allocator(Addr first_instruction)
{
    for (UInt i = 0; i < watch_count; i++) {
        if (UNTAGGED(watches[i]) != first_instruction) continue;
        IRExpr *allocator = constant(watches[i] >> TAG_SHIFT);
        call_helper(NULL, allocator_entered,
                    mkIRExprVec_5(allocator, REGISTER(RSP), REGISTER(RDI), REGISTER(RSI), REGISTER(RDX)));
        break;
    }
}
