// SPDX-License-Identifier: GPL-2.0-or-later
//
// Part of probe.c: does the bulk of `rep movs` and `rep stos` at once.
//
// Valgrind runs them as a loop over elements. When a block ends by going round that loop, a helper moves all but
// the last element and reports them in one event. Whatever is unusual is left to the loop: falling addresses,
// overlap, and memory that would fault.

#define MIN_BULK_ELEMENTS 64
#define MAX_BULK_ELEMENTS (1 << 20)
#define IS_COPY 16

// The size of the instruction's elements, with IS_COPY for a copy; 0 if it is no block operation.
static UInt kind_of_bulk(const UChar *code, UInt length)
{
    Bool repeats = False;
    UInt bytes = 4;
    for (UInt i = 0; i + 1 < length; i++) {
        if (code[i] == 0xf3) repeats = True;
        else if (code[i] == 0x66) bytes = 2;
        else if (code[i] >> 4 == 4 && i + 2 == length) bytes = code[i] & 8 ? 8 : bytes;
        else return 0;
    }
    if (!repeats) return 0;
    const UChar opcode = code[length - 1];
    if (!(opcode & 1)) bytes = 1;
    return (opcode | 1) == 0xa5 ? bytes | IS_COPY : (opcode | 1) == 0xab ? bytes : 0;
}

// Returns the elements that it has moved. `from` is a fill's value.
static ULong move_bulk(ULong instruction, ULong kind, ULong to, ULong from, ULong left, Long direction)
{
    const ULong size = kind & ~IS_COPY, elements = VG_MIN(left - 1, MAX_BULK_ELEMENTS), bytes = elements * size;
    if (direction < 0 || ((kind & IS_COPY) && (to - from < bytes || from - to < bytes))) return 0;
    if (to + bytes < to || !VG_(am_is_valid_for_client)(to, bytes, VKI_PROT_WRITE)) return 0;
    ULong count = kind & IS_COPY || size == 1 ? bytes : elements, target = to, source = from;
    if (kind & IS_COPY) {
        if (from + bytes < from || !VG_(am_is_valid_for_client)(from, bytes, VKI_PROT_READ)) return 0;
        __asm__ volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(count) : : "memory");
    } else if (size == 1) {
        __asm__ volatile("rep stosb" : "+D"(target), "+c"(count) : "a"(from) : "memory");
    } else if (size == 2) {
        __asm__ volatile("rep stosw" : "+D"(target), "+c"(count) : "a"(from) : "memory");
    } else if (size == 4) {
        __asm__ volatile("rep stosl" : "+D"(target), "+c"(count) : "a"(from) : "memory");
    } else {
        __asm__ volatile("rep stosq" : "+D"(target), "+c"(count) : "a"(from) : "memory");
    }
    if (mode == TRACING) EMIT(BULK, instruction, kind & IS_COPY ? from : NO_ACCESS, to, size, elements);
    return elements;
}

static void add_to_register(Int offset, IROp operation, IRExpr *amount)
{
    IRExpr *value = assign(Ity_I64, IRExpr_Binop(operation, assign(Ity_I64, IRExpr_Get(offset, Ity_I64)), amount));
    addStmtToIRSB(block.code, IRStmt_Put(offset, value));
}

// For the end of a block, after its record. `mark` is its last instruction.
static void add_bulk(const IRSB *original, const IRStmt *mark)
{
    const Addr address = mark->Ist.IMark.addr;
    if (original->next->tag != Iex_Const || original->next->Iex.Const.con->Ico.U64 != address) return;
    const UInt kind = kind_of_bulk((const UChar *)address, mark->Ist.IMark.len);
    if (!kind) return;
    // A file that has shrunk still faults in the helper. The instruction then starts again from here.
    addStmtToIRSB(block.code, IRStmt_Put(GUEST(RIP), constant(address)));
    IRExpr *left = REGISTER(RCX), *from = kind & IS_COPY ? REGISTER(RSI) : REGISTER(RAX);
    IRExpr *is_long = assign(Ity_I1, IRExpr_Binop(Iop_CmpLT64U, constant(MIN_BULK_ELEMENTS), left));
    const IRTemp result = newIRTemp(block.code->tyenv, Ity_I64);
    IRDirty *call = unsafeIRDirty_1_N(
        result, 0, "probe", VG_(fnptr_to_fnentry)(move_bulk),
        mkIRExprVec_6(constant(address), constant(kind), REGISTER(RDI), from, left, REGISTER(DFLAG)));
    call->guard = is_long;
    addStmtToIRSB(block.code, IRStmt_Dirty(call));
    IRExpr *elements = assign(Ity_I64, IRExpr_ITE(is_long, IRExpr_RdTmp(result), constant(0)));
    IRExpr *bytes = assign(Ity_I64, IRExpr_Binop(Iop_Mul64, elements, constant(kind & ~IS_COPY)));
    add_to_register(GUEST(RCX), Iop_Sub64, elements);
    add_to_register(GUEST(RDI), Iop_Add64, bytes);
    if (kind & IS_COPY) add_to_register(GUEST(RSI), Iop_Add64, bytes);
}
