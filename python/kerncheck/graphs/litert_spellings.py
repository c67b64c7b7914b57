"""LiteRT's spellings of the ops that move data, and of a few that give a tensor a range. Findings
save a spelling's name, which must therefore never change."""

from .program import Spelling, Spellings, Step, only, write


def _op(name: str, arguments: Spelling) -> dict[str, Spelling]:
    return {name: lambda s: f"op('{name}', {s.shape}, {write(arguments, s)})"}


def _starts(s: Step) -> str:
    return f"ints({s.along(s.span.start, 0)})"


def _strided(s: Step) -> str:
    stop = s.span.stop if s.span.stop >= 0 else -s.n - 1
    ends, strides = s.along(stop, s.a.shape), s.along(s.span.step, 1)
    return f"{s.a}, {_starts(s)}, ints({ends}), ints({strides}), kind='StridedSlice'"


def _widths(s: Step) -> str:
    return f"ints({s.along((s.before, s.after), ((0, 0),) * s.rank)})"


def _corner(s: Step) -> str:
    start = min(int(s.b.value), s.n - s.c.shape[s.axis])
    return f"{s.a}, {s.c}, ints({s.along(start, 0)})"


SPELLINGS: Spellings = {
    "reshape": _op("RESHAPE", "{a}, ints({shape})"),
    "transpose": _op("TRANSPOSE", "{a}, ints({perm})"),
    "broadcast": _op("BROADCAST_TO", "{a}, ints({shape})"),
    "unsqueeze": _op("EXPAND_DIMS", "{a}, ints({axis})"),
    "squeeze": _op("SQUEEZE", "{a}, kind='Squeeze', squeezeDims=[{axis}]"),
    "reverse": _op("REVERSE_V2", "{a}, ints([{axis}])"),
    "tile": _op("TILE", "{a}, ints({reps})"),
    "slice": _op("STRIDED_SLICE", _strided)
    | only(lambda s: s.step == 1, _op("SLICE", lambda s: f"{s.a}, {_starts(s)}, ints({s.shape})")),
    "split": _op(
        "SPLIT", "ints({axis}), {a}, kind='Split', numSplits={parts}, parts={parts}, part={part}"
    ),
    "concat": _op("CONCATENATION", "{all}, kind='Concatenation', axis={axis}"),
    "stack": _op(
        "PACK", lambda s: f"{s.all}, kind='Pack', valuesCount={len(s.inputs)}, axis={s.axis}"
    ),
    "pad": only(
        lambda s: min(s.before, s.after) >= 0 and not s.between,
        _op("PADV2", lambda s: f"{s.a}, {_widths(s)}, stored(np.float32([{s.b.value}]))"),
    ),
    "extend": only(
        lambda s: s.mode == "reflect" and max(s.before, s.after) < s.n,
        _op("MIRROR_PAD", lambda s: f"{s.a}, {_widths(s)}, kind='MirrorPad'"),
    ),
    "gather": only(
        lambda s: s.mode == "inside", _op("GATHER", "{all}, kind='Gather', axis={axis}")
    ),
    "dynamic_update": _op("DYNAMIC_UPDATE_SLICE", _corner),
    "where": _op("SELECT_V2", "{all}") | only(lambda s: s.aligned, _op("SELECT", "{all}")),
    "tanh": _op("TANH", "{a}"),
    "softmax": only(lambda s: s.back == -1, _op("SOFTMAX", "{a}, kind='Softmax', beta=1.0")),
    "relu": _op("RELU", "{a}"),
    "add": _op("ADD", "{all}, kind='Add'"),
    "maximum": _op("MAXIMUM", "{all}"),
}
