"""Integer arithmetic, logic and moves."""

from collections.abc import Iterator

from bench.hardware.form import Form, expand, vector

INTEGER = "(u16|u32|u64|s16|s32|s64)"
BITS = "(b16|b32|b64)"
WHOLE = "(b16|b32|b64|u16|u32|u64|s16|s32|s64)"
UNARY = "$op >$T, <$T;"
BINARY = "$op >$T, <$T, <$T;"
TERNARY = "$op >$T, <$T, <$T, <$T;"


def _arithmetic() -> Iterator[Form]:
    yield from expand(f"(add|sub|min|max|div|rem)(|.sat|.relu).{INTEGER}", BINARY)
    yield from expand("(add|min|max)(|.relu).(u16x2|s16x2)", "$op >b32, <bits, <bits;")
    yield from expand(f"(abs|neg).{INTEGER}", UNARY)
    yield from expand(f"(mul|mul24).(lo|hi).{INTEGER}", BINARY)
    yield from expand(f"(mad|mad24).(lo|hi)(|.sat).{INTEGER}", TERNARY)
    yield from expand(f"sad.{INTEGER}", TERNARY)
    for bits in (16, 32):
        wide = f"b{2 * bits}"
        yield from expand(f"mul.wide.(u|s){bits}", f"$op >{wide}, <$T, <$T;")
        yield from expand(f"mad.wide.(u|s){bits}", f"$op >{wide}, <$T, <$T, <{wide};")
    yield from expand("(dp4a|dp2a.lo|dp2a.hi).(u32|s32).(u32|s32)", TERNARY)


def _carries() -> Iterator[Form]:
    """The flag is no register, so one instruction of the family sets it and another reads it."""
    for pattern, family, text in (
        ("(add.cc|addc|addc.cc)", "add", BINARY),
        ("(sub.cc|subc|subc.cc)", "sub", BINARY),
        ("(mad.lo.cc|mad.hi.cc|madc.lo|madc.hi|madc.lo.cc|madc.hi.cc)", "add", TERNARY),
    ):
        sets = f".reg .b32 %t; selp.b32 %t, -1, 0, <pred; {family}.cc.u32 %t, 1, %t;"
        reads = f"{family}c.u32 >b32, 0, 0;"
        yield from expand(f"{pattern}.(u32|s32|u64|s64)", f"{sets} {text} {reads}")
    for sets, reads in (("sub", "addc"), ("add", "subc")):
        yield from expand(f"{sets}.cc.u32 then {reads}", f"{BINARY} {reads}.u32 >b32, 0, 0;")


def _logic() -> Iterator[Form]:
    yield from expand("(and|or|xor).(pred|b16|b32|b64)", BINARY, 256)
    yield from expand("(not|cnot).(pred|b16|b32|b64)", UNARY, 256)
    for table in (0x00, 0xFF, 0x96, 0xE8, 0xCA, 0x1E, *(1 << row for row in range(8))):
        yield from expand(f"lop3.b32 {table:#04x}", f"$op >b32, <bits, <bits, <bits, {table};", 32)
    yield from expand(f"(shl|shr).{WHOLE}", "$op >$T, <$T, <count;")
    yield from expand("shf.(l|r).(wrap|clamp).b32", "$op >b32, <b32, <b32, <count;")
    yield from expand(f"(popc|clz|bfind|bfind.shiftamt).{WHOLE}", "$op >b32, <$T;")
    yield from expand(f"brev.{BITS}", UNARY)
    yield from expand(f"bfe.{INTEGER}", "$op >$T, <$T, <field, <field;")
    yield from expand(f"bfi.{BITS}", "$op >$T, <$T, <$T, <field, <field;")
    yield from expand("bmsk.(wrap|clamp).b32", "$op >b32, <count, <count;")
    yield from expand("szext.(wrap|clamp).(u32|s32)", "$op >b32, <b32, <count;")
    yield from expand("prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)", "$op >b32, <bits, <bits, <b32;")


def _moves() -> Iterator[Form]:
    yield from expand(f"mov.{WHOLE}", UNARY, 128)
    yield from expand("mov.pred", UNARY, 32)
    for bits in (16, 32, 64):
        # The result is typed as bits, since a move must keep a NaN's payload.
        yield from expand(f"mov.f{bits}", f"$op >b{bits}, <$T;", 128)
        chooses = f"$op >b{bits}, <$D, <$D,"
        yield from expand(f"selp.(b|u|s|f){bits}", f"{chooses} <pred;", 256)
        yield from expand(f"slct(|.ftz).(b|u|s|f){bits}.(s32|f32)", f"{chooses} <$T;")
    for whole, part in ((32, 16), (64, 16), (64, 32)):
        ins, outs = (vector(f"{way}b{part}", whole // part) for way in "<>")
        yield from expand(f"mov.b{whole} from b{part}", f"$op >$T, {ins};", 128)
        yield from expand(f"mov.b{whole} to b{part}", f"$op {outs}, <$T;", 128)
    for literal in ("0.1", "-1e-40", "0f3DCCCCCD", "0d3FB999999999999A"):
        yield from expand(f"add.rn.(f32|f64) {literal}", f"$op >$T, <$T, {literal};", 128)
    for literal in ("-1", "0x7fff", "017", "0b101", "3U"):
        yield from expand(f"add.(s16|s32|s64) {literal}", f"$op >$T, <$T, {literal};", 32)
    for special in ("laneid", "ntid.x", "nctaid.x", "tid.y", "ctaid.z"):
        yield from expand(f"mov.u32 %{special}", f"$op >b32, %{special};", 64)
    for relation in ("eq", "lt", "le", "gt", "ge"):
        yield from expand(f"mov.u32 %lanemask_{relation}", f"$op >b32, %lanemask_{relation};", 32)


def forms() -> Iterator[Form]:
    for group in (_arithmetic, _carries, _logic, _moves):
        yield from group()
