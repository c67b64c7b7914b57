"""Tensor maps, copies that reduce, `wgmma` and clusters."""

import math
from collections.abc import Iterator

from bench.hardware.form import WARP, WARPGROUP, Form, expand, spellings, vector
from bench.hardware.forms.matrix import SYNC, kind_of

CASES = 8 * WARP
# The sizes of a tensor of 32-bit words and of a box of it, from the second axis on. Rows have 128
# bytes, and everything fits 1,024.
AXES = {
    1: ((), ()),
    2: ((7,), (8,)),
    3: ((3, 2), (4, 2)),
    4: ((2, 2, 2), (2, 2, 2)),
    5: ((2, 2, 1, 2), (2, 2, 1, 2)),
}
TILE = (
    ".shared .align 1024 .b8 tile[1024]; .shared .align 128 .b8 map[128]; .shared .b64 bar;"
    ".reg .b32 %own, %r<6>; .reg .b64 %t, %tensor; .reg .pred %p, %first;"
    "setp.eq.u32 %first, %lane, 0; mov.u32 %own, tile; mad.lo.u32 %own, %lane, 32, %own;"
    "add.u64 %tensor, %scratch, 1024; mad.wide.u32 %t, %lane, 32, %tensor;"
    "@%first mbarrier.init.shared.b64 [bar], 1;"
)
AWAIT = "again: mbarrier.test_wait.parity.acquire.cluster.shared.b64 %p, [bar], 0; @!%p bra again;"
DRAIN = f"cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; {SYNC}"
MEET = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"


def _fill(kind: str = "bits") -> str:
    """Gives the tile and the tensor 32 bytes from each lane."""
    places = ("shared", "%own"), ("global", "%t")
    stores = [
        f"st.{space}.v4.b32 [{at}+{skip}], {vector('<' + kind, 4)};"
        for space, at in places
        for skip in (0, 16)
    ]
    return f"{TILE} {''.join(stores)} fence.proxy.async; {SYNC}"


def _read(space: str, kind: str = "b32") -> str:
    at = "%own" if space == "shared" else "%t"
    return "".join(f"ld.{space}.v4.b32 {vector('>' + kind, 4)}, [{at}+{skip}];" for skip in (0, 16))


def _map(rank: int, row: int, **fields: int) -> str:
    """Builds a map at %scratch as Triton does, from zeros. A row of its box has `row` words."""
    sizes, box = (27, *AXES[rank][0]), (row, *AXES[rank][1])
    values = [("global_address", 64, "%tensor"), ("rank", 32, str(rank - 1))]
    values += [(name, 32, str(value)) for name, value in ({"elemtype": 2} | fields).items()]
    for axis in range(rank):
        values += [("global_dim", 32, f"{axis}, {sizes[axis]}")]
        values += [("box_dim", 32, f"{axis}, {box[axis]}"), ("element_stride", 32, f"{axis}, 1")]
        if axis > 0:
            values += [("global_stride", 64, f"{axis - 1}, {128 * math.prod(box[1:axis])}")]
    replacements = "".join(
        f"@%first tensormap.replace.tile.{name}.shared::cta.b1024.b{bits} [map], {value};"
        for name, bits, value in values
    )
    return (
        f"mov.u32 %r0, map; mad.lo.u32 %r0, %lane, 4, %r0; st.shared.b32 [%r0], 0; {SYNC}"
        f"{replacements} {SYNC} tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic"
        ".release.gpu.sync.aligned [%scratch], [map], 128;"
        f"fence.proxy.tensormap::generic.acquire.gpu [%scratch], 128; {SYNC}"
    )


def _corner(rank: int, least: int) -> tuple[str, str]:
    """Draws coordinates from `least` up, and returns that text and the operand."""
    text = f"and.b32 %r0, <bits, 28; add.s32 %r0, %r0, {4 * least};"
    for axis in range(1, rank):
        text += f"and.b32 %r{axis}, <bits, 1; add.s32 %r{axis}, %r{axis}, {least};"
    return text, "[%scratch, {" + ", ".join(f"%r{axis}" for axis in range(rank)) + "}]"


def _load_box(name: str, rank: int, row: int, **fields: int) -> Form:
    draw, box = _corner(rank, -1)
    size = 4 * row * math.prod(AXES[rank][1])
    return Form(
        name,
        f"{_fill()} {_map(rank, row, **fields)} {draw}"
        f"@%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {size};"
        f"@%first cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes"
        f" [tile], {box}, [bar]; {AWAIT} {_read('shared')}",
        CASES,
    )


def _boxes() -> Iterator[Form]:
    for rank in AXES:
        draw, box = _corner(rank, 0)
        for swizzle, row in enumerate((12, 8, 16, 32)):
            name = f"cp.async.bulk.tensor.{rank}d.{{}} swizzle {swizzle}"
            yield _load_box(name.format("shared::cluster.global"), rank, row, swizzle_mode=swizzle)
            text = f"{_fill()} {_map(rank, row, swizzle_mode=swizzle)} {draw}"
            text += f"@%first $op {box}, [tile]; {DRAIN} {_read('global')}"
            yield from expand(name.format("global.shared::cta.bulk_group"), text, CASES)
    yield _load_box("tensormap.replace.fill_mode NaN", 2, 32, elemtype=7, fill_mode=1)
    yield _load_box("tensormap.replace.elemtype tf32", 2, 32, elemtype=11)


def _reductions() -> Iterator[Form]:
    draw, box = _corner(2, 0)
    for pattern, note, elemtype, kind in (
        ("(add|min|max|inc|dec|and|or|xor)", "u32", 2, "b32"),
        ("(min|max)", "s32", 3, "s32"),
        ("add", "f32", 7, "f32"),
    ):
        text = f"{_fill(kind)} {_map(2, 32, elemtype=elemtype)} {draw} @%first $op {box}, [tile];"
        name = f"cp.reduce.async.bulk.tensor.2d.global.shared::cta.{pattern}.bulk_group {note}"
        yield from expand(name, f"{text} {DRAIN} {_read('global', kind)}", CASES)
    for pattern, kind in (
        ("(add|min|max|inc|dec).(u32|s32|u64|s64)", "b32"),
        ("(and|or|xor).(b32|b64)", "b32"),
        ("add.f32", "f32"),
        ("(add.noftz|min|max).f16", "f16x2"),
        ("(add.noftz|min|max).bf16", "bf16x2"),
    ):
        text = f"{_fill(kind)} @%first $op [%tensor], [tile], 1024; {DRAIN} {_read('global', kind)}"
        name = f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{pattern}"
        yield from expand(name, text, CASES)


def _product(name: str, swizzle: int, in_registers: bool, flags: str) -> Form:
    """Both factors lie in one tile, of which each thread fills 64 bytes."""
    result, left = name.removesuffix(".satfinite").split(".")[-3:-1]
    factor, total = "<" + kind_of(left), kind_of(result)
    sums = [f"%s{i}" for i in range(4 if result == "f16" else 8)]
    leading, stride = (256 << swizzle, 128 << swizzle) if swizzle else (1024, 128)
    descriptor = leading >> 4 << 16 | stride >> 4 << 32 | (4 - swizzle) % 4 << 62
    text = ".shared .align 1024 .b8 tile[8192]; .reg .b32 %own, %s<8>, %x<4>; .reg .b64 %l, %r;"
    text += "mov.u32 %own, tile; bfe.u32 %x0, %own, 4, 14; cvt.u64.u32 %l, %x0;"
    text += f"or.b64 %l, %l, {descriptor:#x}; add.u64 %r, %l, 64; mad.lo.u32 %own, %lane, 64, %own;"
    text += "".join(f"st.shared.v4.b32 [%own+{16 * i}], {vector(factor, 4)};" for i in range(4))
    text += "".join(f"mov.b32 %x{i}, {factor};" for i in range(4 * in_registers))
    text += "".join(f"mov.b32 {one}, <{total};" for one in sums)
    text += "fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;"
    operand = "{%x0, %x1, %x2, %x3}" if in_registers else "%l"
    text += f"{name} {{{', '.join(sums)}}}, {operand}, %r, {flags};"
    text += "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    text += "".join(f"mov.b32 >{total}, {one};" for one in sums)
    note = f"swizzle {swizzle}{' from registers' * in_registers} with {flags}"
    return Form(f"{name} {note}", text, 4 * WARPGROUP)


def _products() -> Iterator[Form]:
    for pattern, shared, registers in (
        ("k16.(f32.bf16.bf16|f32.f16.f16|f16.f16.f16)", "1, 1, 1, (0|1), (0|1)", "(0|1), -1, 1, 1"),
        ("k8.f32.tf32.tf32", "1, 1, 1", "(0|1), 1, -1"),
        ("k32.(f32|f16).(e4m3|e5m2).(e4m3|e5m2)", "1, 1, 1", "(0|1), -1, -1"),
        ("k32.s32.(s8|u8).(s8|u8)(|.satfinite)", "1", "(0|1)"),
    ):
        for name in spellings(f"wgmma.mma_async.sync.aligned.m64n16{pattern}"):
            for swizzle in range(4):
                yield from (_product(name, swizzle, False, flags) for flags in spellings(shared))
            yield from (_product(name, 3, True, flags) for flags in spellings(registers))


def _clusters() -> Iterator[Form]:
    """A form that names %cluster_ctarank runs in clusters of two blocks."""
    start = (
        f"{_fill()} mov.u32 %r0, %cluster_ctarank; xor.b32 %r0, %r0, 1;"
        "mapa.shared::cluster.u32 %r1, %own, %r0;"
        "mapa.shared::cluster.u32 %r2, bar, %r0;"
    )
    expect = f"@%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {{}}; {MEET}"
    signalled = f"{AWAIT} {_read('shared')} {MEET}"
    complete = "mbarrier::complete_tx::bytes"
    for name, text in (
        ("mapa.shared::cluster.u32", f"{MEET} ld.shared::cluster.b32 >b32, [%r1]; {MEET}"),
        ("getctarank.shared::cluster.u32", "$op >u32, %r1;"),
        ("atom.shared::cluster.add.u32", f"{MEET} $op >u32, [%r1], 7; {MEET} {_read('shared')}"),
        (
            f"st.async.weak.shared::cluster.{complete}.v4.b32",
            f"{expect.format(512)} $op [%r1], {vector('<bits', 4)}, [%r2]; {signalled}",
        ),
        (
            f"cp.async.bulk.shared::cluster.shared::cta.{complete}",
            f"{expect.format(512)} @%first $op [%r1], [tile+512], 512, [%r2]; {signalled}",
        ),
        (
            f"cp.async.bulk.shared::cluster.global.{complete}.multicast::cluster",
            f"{expect.format(1024)} .reg .b16 %both; mov.b16 %both, 3;"
            "setp.eq.and.u32 %p, %r0, 1, %first;"
            f"@%p $op [tile], [%tensor], 1024, [bar], %both; {signalled}",
        ),
    ):
        yield from expand(name, start + text, CASES)


def forms() -> Iterator[Form]:
    for group in (_boxes, _reductions, _products, _clusters):
        yield from group()
