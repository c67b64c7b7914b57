"""Loads, stores and atomics, in each state space and through generic addresses."""

from collections.abc import Iterator

from bench.hardware.form import SCRATCH_BYTES, WARP, Form, expand, spellings, vector
from bench.hardware.formats import width

OWN_BYTES = SCRATCH_BYTES // WARP


def place(space: str, generic: bool = False) -> str:
    """Sets %base to the block's memory in a space, and %own to the thread's part of it."""
    text = ".reg .b64 %base, %own;"
    if space == "global":
        text += "mov.b64 %base, %scratch;"
    else:
        text += f".{space} .align 128 .b8 tile[{SCRATCH_BYTES}]; mov.u64 %base, tile;"
    if generic:
        text += f"cvta.{space}.u64 %base, %base;"
    return text + f"mad.wide.u32 %own, %lane, {OWN_BYTES}, %base;"


def ways(*spaces: str) -> Iterator[tuple[str, str, str]]:
    """For each way to reach each space: its modifier, a note for the form's name, and `place`."""
    for space in spaces:
        yield f".{space}", "", place(space)
        yield "", f" generic {space}", place(space, generic=True)


def _transfers() -> Iterator[Form]:
    for space, note, setup in ways("global", "shared", "local"):
        fill = f"{setup} st{space}.v4.b32 [%own], {vector('<bits', 4)};"
        read = f"ld{space}.v4.b32 {vector('>b32', 4)}, [%own];"
        for element in spellings("(b8|u8|s8|b16|u16|s16|b32|u32|s32|f32|b64|u64|s64|f64)"):
            size = int(element[1:]) // 8
            for count in (n for n in (1, 2, 4) if n * size <= 16):
                name = f"{space}{f'.v{count}' if count > 1 else ''}.{element}{note}"
                at = f"[%own+{16 - count * size}]"
                # Wider registers show how a load extends, and what a store cuts off.
                bits = width(element) if element[0] == "f" or count > 1 else 64
                ins, outs = vector(f"<b{bits}", count), vector(f">b{bits}", count)
                yield from expand(f"ld{name}", f"{fill} $op {outs}, {at};", 32)
                yield from expand(f"st{name}", f"{fill} $op {at}, {ins}; {read}", 32)
        if note:
            yield from expand(
                f"isspacep.(global|shared|local){note}", f"{setup} $op >pred, %own;", 32
            )
            named = note.split()[-1]
            back = f"{fill} $op %own, %own; ld.{named}.b32 >b32, [%own];"
            yield from expand(f"cvta.to.{named}.u64", back, 32)
    for space, note, setup in ways("global"):
        order = "volatile|relaxed.gpu|weak"
        loads = f"ld.({order}|acquire.cta|ca|cg|cs|lu|cv|L1::evict_last|L2::128B){space}.b32{note}"
        yield from expand(loads, f"{setup} st.global.b32 [%own], <bits; $op >b32, [%own];", 32)
        stores = f"st.({order}|release.cta|wb|cg|cs|wt){space}.b32{note}"
        yield from expand(stores, f"{setup} $op [%own], <bits; ld.global.b32 >b32, [%own];", 32)
    # These need memory that the kernel never writes, and ldu one address for the whole warp.
    given = ".reg .b64 %t; mov.b64 %t, <b64;"
    types = "(u8|s8|u16|s16|u32|s32|b64)"
    yield from expand(f"ld.global.nc.{types}", f"{given} $op >b64, [%row];", 32)
    first = "mad.wide.s32 %t, %lane, -8, %row;"
    yield from expand(f"ldu.global.{types}", f"{given} {first} $op >b64, [%t];", 128)


def _atomics() -> Iterator[Form]:
    operations = "(add|add.noftz|min|max|inc|dec|and|or|xor|exch)"
    for space, note, setup in ways("global", "shared"):
        for element in spellings("(b16|b32|b64|u32|s32|u64|s64|f16|f16x2|bf16|bf16x2|f32|f64)"):
            bits = f"b{width(element)}"
            fill = f"{setup} st{space}.{bits} [%own], <$T;"
            read = f"ld{space}.{bits} >$T, [%own];"
            for pattern, statement in (
                (f"atom{space}.{operations}", f"$op >{bits}, [%own], <$T;"),
                (f"atom{space}.cas", f"$op >{bits}, [%own], <$T, <$T;"),
                (f"red{space}.{operations}", "$op [%own], <$T;"),
            ):
                yield from expand(f"{pattern}.{element}{note}", f"{fill} {statement} {read}", 512)
        # These give the same result in whatever order the lanes arrive.
        sync = "bar.warp.sync -1;"
        contended = f"{setup} st{space}.b32 [%own], <bits; {sync} $op [%base], <warp_b32; {sync}"
        name = f"red(|.release.cta){space}.(add|min|max|and|or|xor).(b32|u32|s32){note} contended"
        yield from expand(name, f"{contended} ld{space}.b32 >b32, [%base];", 512)
    fill = f"{place('global')} st.global.v2.b32 [%own], {vector('<$T', 2)};"
    read = f"ld.global.v2.b32 {vector('>$T', 2)}, [%own];"
    name = "red.global.(add|add.noftz|min.noftz|max.noftz).v2.(f32|f16x2|bf16x2)"
    yield from expand(name, f"{fill} $op [%own], {vector('<$T', 2)}; {read}", 512)


def forms() -> Iterator[Form]:
    yield from _transfers()
    yield from _atomics()
