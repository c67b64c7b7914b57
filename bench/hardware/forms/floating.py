"""Floating-point arithmetic, and the comparisons and conversions of every type."""

from collections.abc import Iterator

from bench.hardware.form import Form, expand
from bench.hardware.forms.integer import BINARY, TERNARY, UNARY, WHOLE

FLOAT = "(f16|f16x2|bf16|bf16x2|f32|f64)"
ROUNDING = "(|.rn|.rz|.rm|.rp)"
PRECISION = "(.rn|.rz|.rm|.rp|.approx|.full)"
SCALAR = "(u8|u16|u32|u64|s8|s16|s32|s64|f16|bf16|f32|f64)"


def _arithmetic() -> Iterator[Form]:
    yield from expand(f"(add|sub|mul){ROUNDING}(|.ftz)(|.sat).{FLOAT}", BINARY)
    yield from expand(f"(fma|mad){ROUNDING}(|.ftz)(|.sat|.relu).{FLOAT}", TERNARY)
    yield from expand(f"div{PRECISION}(|.ftz).{FLOAT}", BINARY)
    yield from expand(f"(rcp|sqrt){PRECISION}(|.ftz).{FLOAT}", UNARY)
    yield from expand(f"(rsqrt|sin|cos|lg2|ex2|tanh).approx(|.ftz).{FLOAT}", UNARY)
    yield from expand(f"(abs|neg)(|.ftz).{FLOAT}", UNARY)
    yield from expand(f"(min|max)(|.ftz)(|.NaN)(|.xorsign.abs).{FLOAT}", BINARY)
    yield from expand(f"copysign.{FLOAT}", BINARY)
    tests = "(finite|infinite|number|notanumber|normal|subnormal)"
    yield from expand(f"testp.{tests}.{FLOAT}", "$op >pred, <$T;")


def _comparisons() -> Iterator[Form]:
    for relation, flush, source in (
        ("(eq|ne|lt|le|gt|ge|lo|ls|hi|hs)", "", WHOLE),
        ("(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan)", "(|.ftz)", FLOAT),
    ):
        for logic, note, last in (
            ("", "", ""),
            (".(and|or|xor)", "", ", <pred"),
            (".and", " negated", ", !<pred"),
        ):
            test, sources = f"{relation}{logic}{flush}", f"<$T, <$T{last};"
            yield from expand(f"setp.{test}.{source}{note}", f"$op >pred, {sources}", 256)
            yield from expand(f"setp.{test}.{source}{note} p/q", f"$op >pred|>pred, {sources}", 256)
            if not note:
                result = "(u16|s16|u32|s32|f16|f16x2|bf16|bf16x2|f32)"
                yield from expand(f"set.{test}.{result}.{source}", f"$op >$D, {sources}", 256)


def _conversions() -> Iterator[Form]:
    one, two = "$op >$D, <$T;", "$op >$D, <$T, <$T;"
    rounding = "(|.rn|.rz|.rm|.rp|.rni|.rzi|.rmi|.rpi)"
    yield from expand(f"cvt{rounding}(|.ftz)(|.sat).{SCALAR}.{SCALAR}", one)
    narrow = "(u8|s8|u16|s16)"
    yield from expand(f"cvt(|.sat|.rzi).{narrow}.(s32|f32) in 32 bits", "$op >b32, <$T;")
    yield from expand(f"cvt(|.rn).(s64|f32).{narrow} in 32 bits", "$op >$D, <b32;")
    yield from expand("cvt.(rn|rz)(.relu|.satfinite|.relu.satfinite).(f16|bf16).f32", one)
    clamps = "(|.relu)(|.satfinite)"
    yield from expand(f"cvt.(rna|rn|rz){clamps}.tf32.f32", one)
    yield from expand(f"cvt.(rn|rz){clamps}.(f16x2|bf16x2|e4m3x2|e5m2x2).f32", two)
    yield from expand(f"cvt.rn{clamps}.(e4m3x2|e5m2x2).f16x2", one)
    yield from expand(f"cvt.rn{clamps}.f16x2.(e4m3x2|e5m2x2)", one)
    yield from expand("cvt.pack.sat.(u16|s16).s32", "$op >b32, <s32, <s32;")
    yield from expand("cvt.pack.sat.(u|s)(2|4|8).s32.b32", "$op >b32, <s32, <s32, <bits;")


def forms() -> Iterator[Form]:
    for group in (_arithmetic, _comparisons, _conversions):
        yield from group()
