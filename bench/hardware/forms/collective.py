"""Instructions that the lanes of a warp run together."""

from collections.abc import Iterator

from bench.hardware.form import Form, expand


def forms() -> Iterator[Form]:
    shuffle = "shfl.sync.(up|down|bfly|idx).b32"
    # With the whole warp taking part, no shuffle reads a lane whose value is undefined.
    yield from expand(shuffle, "$op >b32, <bits, <count, <control, -1;")
    yield from expand(f"{shuffle} d/p", "$op >b32|>pred, <bits, <count, <control, -1;")
    for note, members in (("", "-1"), (" split", "<members")):
        for mode in ("(all|any|uni).pred", "ballot.b32"):
            yield from expand(f"vote.sync.{mode}{note}", f"$op >$T, <warp_pred, {members};")
            negated = f"$op >$T, !<warp_pred, {members};"
            yield from expand(f"vote.sync.{mode}{note} negated", negated)
        same = f"<warp_$T, {members};"
        yield from expand(f"match.(any|all).sync.(b32|b64){note}", f"$op >b32, {same}")
        yield from expand(f"match.all.sync.(b32|b64){note} d/p", f"$op >b32|>pred, {same}")
        reduction = f"redux.sync.(add|min|max|and|or|xor).(b32|u32|s32){note}"
        yield from expand(reduction, f"$op >b32, {same}")
    yield from expand("activemask.b32", "bar.warp.sync -1; $op >b32;", 32)
    for note, count in (("", ""), (" counted", "32, ")):
        reduction = f"(bar.red|barrier.red).(popc.u32|and.pred|or.pred){note}"
        yield from expand(reduction, f"$op >$T, 1, {count}<warp_pred;")
