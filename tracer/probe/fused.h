// SPDX-License-Identifier: GPL-2.0-or-later
//
// Part of probe.c: leaves fused multiply-adds to the CPU. Valgrind computes each in software, with some hundred instructions.

static ULong fused_double(ULong a, ULong b, ULong sum)
{
    __asm__("vfmadd231sd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

static ULong fused_float(ULong a, ULong b, ULong sum)
{
    __asm__("vfmadd231ss %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

static IRExpr *bits_of(IRExpr *number, Bool is_double)
{
    if (is_double) return assign(Ity_I64, IRExpr_Unop(Iop_ReinterpF64asI64, number));
    return assign(Ity_I64, IRExpr_Unop(Iop_32Uto64, assign(Ity_I32, IRExpr_Unop(Iop_ReinterpF32asI32, number))));
}

// May change the statement. Every CPU with AVX2 has these instructions.
static void fuse_natively(IRStmt *statement, const VexArchInfo *host)
{
    if (statement->tag != Ist_WrTmp || statement->Ist.WrTmp.data->tag != Iex_Qop) return;
    const IRQop *own = statement->Ist.WrTmp.data->Iex.Qop.details;
    const Bool is_double = own->op == Iop_MAddF64;
    if (!(host->hwcaps & VEX_HWCAPS_AMD64_AVX2) || !(is_double || own->op == Iop_MAddF32)) return;
    IRExpr *a = bits_of(own->arg2, is_double), *b = bits_of(own->arg3, is_double), *sum = bits_of(own->arg4, is_double);
    void *helper = VG_(fnptr_to_fnentry)(is_double ? fused_double : fused_float);
    sum = assign(Ity_I64, mkIRExprCCall(Ity_I64, 0, "probe", helper, mkIRExprVec_3(a, b, sum)));
    statement->Ist.WrTmp.data = is_double ? IRExpr_Unop(Iop_ReinterpI64asF64, sum)
                                          : IRExpr_Unop(Iop_ReinterpI32asF32, assign(Ity_I32, IRExpr_Unop(Iop_64to32, sum)));
}
