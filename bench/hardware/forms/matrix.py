"""The tensor cores, and the loads and stores that feed them."""

import itertools
import re
from collections.abc import Iterator

from bench.hardware.form import WARP, Form, expand, spellings, vector
from bench.hardware.formats import FLOATS, width
from bench.hardware.forms.memory import OWN_BYTES, ways

CASES = 8 * WARP
SYNC = "bar.warp.sync -1;"


def _bits(element: str) -> int:
    return FLOATS[element].bits if element in FLOATS else int(element[1:])


def kind_of(element: str) -> str:
    if element not in FLOATS:
        return "s32" if element == "s32" else "bits"
    return f"tile_{element}" + (f"x{32 // _bits(element)}" if _bits(element) < 32 else "")


def _registers(element: str, size: int) -> int:
    """How many each lane needs for its share of `size` elements."""
    return size * _bits(element) // (WARP * width(kind_of(element)))


def _sizes(shape: str) -> list[int]:
    return [int(size) for size in re.findall(r"\d+", shape)]


def _mma() -> Iterator[Form]:
    for pattern in (
        "m16n8k(8|16) (f16|f32).f16.f16.(f16|f32)",
        "m16n8k(8|16) f32.bf16.bf16.f32",
        "m16n8k(4|8) f32.tf32.tf32.f32",
        "m16n8k(16|32) (f16|f32).(e4m3|e5m2).(e4m3|e5m2).(f16|f32)",
        "(m8n8k4|m16n8k4|m16n8k8|m16n8k16)(|.rn|.rz|.rm|.rp) f64.f64.f64.f64",
        "(m8n8k16|m16n8k16|m16n8k32)(|.satfinite) s32.(u8|s8).(u8|s8).s32",
        "(m8n8k32|m16n8k32|m16n8k64)(|.satfinite) s32.(u4|s4).(u4|s4).s32",
        "(m8n8k128|m16n8k128|m16n8k256) s32.b1.b1.s32.(xor|and).popc",
    ):
        for shape, types in map(str.split, spellings(pattern)):
            m, n, k = _sizes(shape)
            parts = zip("><<<", types.split(".")[:4], (m * n, m * k, k * n, m * n), strict=True)
            text = ", ".join(
                vector(way + kind_of(of), _registers(of, size)) for way, of, size in parts
            )
            yield from expand(f"mma.sync.aligned.row.col.{shape}.{types}", f"$op {text};", CASES)


def _copy(way: str, space: str, element: str, size: int) -> str:
    """Moves a whole matrix between the block's memory and the form's inputs or outputs."""
    operand, bits = way + kind_of(element), width(kind_of(element))
    text = f"{SYNC} mad.wide.u32 %own, %lane, {bits // 8}, %base;"
    for i in range(_registers(element, size)):
        at = f"[%own+{i * WARP * bits // 8}]"
        text += (
            f"st{space}.b{bits} {at}, {operand};"
            if way == "<"
            else f"ld{space}.b{bits} {operand}, {at};"
        )
    return text + SYNC


def _product(shape: str, types: str, extra: str, layouts: str, space: str, spread: int) -> Form:
    """The ISA hides a fragment's layout, so only a load, product and store together have an answer.

    `spread` is the stride, in multiples of the default.
    """
    m, n, k = _sizes(shape)
    d, a, b, c = types.split(".")
    a_layout, b_layout, c_layout = layouts.split(".")
    text, fragments = "", []
    for role, element, layout, rows, columns in (
        ("a", a, a_layout, m, k),
        ("b", b, b_layout, k, n),
        ("c", c, c_layout, m, n),
        ("d", d, c_layout, m, n),
    ):
        count = 8 if element == "f16" and role in "ab" else _registers(element, rows * columns)
        names = ", ".join(f"%f{role}{i}" for i in range(count))
        fragments.append(f"{{{names}}}")
        text += f".reg .b{width(kind_of(element))} {names};"
        access = f"{role}.sync.aligned.{layout}.{shape}{space}.{element}"
        stride = f", {spread * (columns if layout == 'row' else rows)}" if spread > 1 else ""
        if role != "d":
            text += _copy("<", space, element, spread * rows * columns)
            text += f"wmma.load.{access} {fragments[-1]}, [%base]{stride};"
    text += f"$op {fragments[3]}, {', '.join(fragments[:3])}; {SYNC}"
    text += f"wmma.store.{access} [%base], {fragments[3]}{stride};"
    text += _copy(">", space, d, spread * m * n)
    spelled = f"{d}.{c}" if a == "f16" else types
    name = f"wmma.mma{extra}.sync.aligned.{a_layout}.{b_layout}.{shape}.{spelled}"
    return Form(f"{name} c {c_layout}", text.replace("$op", name), CASES)


def _wmma() -> Iterator[Form]:
    shapes = "(m16n16k16|m8n32k16|m32n8k16)"
    for pattern in (
        f"{shapes} (f16|f32).f16.f16.(f16|f32) ",
        f"{shapes} f32.bf16.bf16.f32 ",
        "m16n16k8 f32.tf32.tf32.f32 ",
        "m8n8k4 f64.f64.f64.f64 (|.rz|.rm|.rp)",
        f"{shapes} s32.(s8.s8|u8.u8).s32 (|.satfinite)",
        "m8n8k32 s32.(s4.s4|u4.u4).s32 (|.satfinite)",
        "m8n8k128 s32.b1.b1.s32 .(xor|and).popc",
    ):
        for shape, types, extra in (spelling.split(" ") for spelling in spellings(pattern)):
            # Each product meets each layout, and the ways to reach memory take turns.
            turns = itertools.cycle(ways("shared", "global"))
            for layouts in (
                "row.col.row",
                "row.col.col",
                "row.row.col",
                "col.row.row",
                "col.col.row",
            ):
                space, note, setup = next(turns)
                # The gaps in a strided D hold what C left there, so the two must be alike.
                strided = layouts == "row.col.col" and types[:3] == types[-3:]
                form = _product(shape, types, extra, layouts, space, 2 if strided else 1)
                name = form.name + (note or f" {space[1:]}") + (" strided" if strided else "")
                yield Form(name, setup + form.text, CASES)


def _moves() -> Iterator[Form]:
    for space, note, setup in ways("shared"):
        fill = f"{setup} st{space}.v4.b32 [%own], {vector('<bits', 4)}; {SYNC}"
        aim = f".reg .b64 %t; mad.wide.u32 %t, <lane, {OWN_BYTES}, %base;"
        read = f"{SYNC} ld{space}.v4.b32 {vector('>b32', 4)}, [%own];"
        for count in (1, 2, 4):
            name = f".sync.aligned.m8n8.x{count}(|.trans){space}.b16{note}"
            load, store = (
                f"$op {vector('>b32', count)}, [%t];",
                f"$op [%t], {vector('<bits', count)};",
            )
            yield from expand(f"ldmatrix{name}", f"{fill} {aim} {load}", 64)
            yield from expand(f"stmatrix{name}", f"{fill} {aim} {store} {read}", 64)
    yield from expand("movmatrix.sync.aligned.m8n8.trans.b16", "$op >b32, <bits;", 64)


def forms() -> Iterator[Form]:
    for group in (_mma, _wmma, _moves):
        yield from group()
