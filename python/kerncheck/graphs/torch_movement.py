"""PyTorch's spellings of the ops that only move data. A spelling is one way to write an op in a
framework. Findings save its name, which must therefore never change."""

from .program import Spellings, Step, calls, only


def _is_run(s: Step) -> bool:
    return s.span.step == 1 and len(s.span) > 0


def _widths(s: Step) -> tuple[int, ...]:
    return (0, 0) * (-1 - s.back) + (s.before, s.after)


def _extend(s: Step) -> object:
    """F.pad wants the axis last, and two before it."""
    mode = {"edge": "replicate", "reflect": "reflect", "wrap": "circular"}[s.mode]
    rows = f"{s.a}.movedim({s.axis}, -1).reshape(1, -1, {s.n})"
    shape = (*s.shape[: s.axis], *s.shape[s.axis + 1 :], -1)
    return (
        s.elements
        and (s.mode == "edge" or max(s.before, s.after) < s.n)
        and f"F.pad({rows}, ({s.before}, {s.after}), '{mode}')"
        f".reshape({shape}).movedim(-1, {s.axis})"
    )


def _window(s: Step, size: int) -> str:
    return f"{s.b}.clamp(max={s.n - size}).long() + torch.arange({size})"


def _index(s: Step) -> str:
    """The text of a step's index, which is within bounds or counts from the end."""
    return {"clip": f"{s.b}.clamp(0, {s.n - 1})", "wrap": f"{s.b} % {s.n}"}.get(s.mode, str(s.b))


def _fill(s: Step) -> str:
    inside = f"(({s.b} >= {-s.n}) & ({s.b} < {s.n})).reshape({s.b.shape + (1,) * (-1 - s.back)})"
    return f"torch.where({inside}, {s.a}[{s.at(f'{s.b} % {s.n}')}], {s.c})"


def by_element(s: Step) -> bool:
    """A scatter has an index for each update, and not one for each slice."""
    return bool(s.b.shape == s.c.shape)


def by_slice(s: Step) -> bool:
    return bool(s.b.rank == 1)


MOVEMENT: Spellings = {
    "copy": calls("torch.clone torch.detach torch.alias_copy")
    | {
        "contiguous": "{a}.contiguous()",
        "copy_": "torch.empty_like({a}).copy_({a})",
        "to": "{a}.to({a}.dtype, copy=True)",
        "channels_last": lambda s: (
            s.rank == 4 and f"{s.a}.contiguous(memory_format=torch.channels_last)"
        ),
    },
    "reshape": {
        "reshape": "{a}.reshape({shape})",
        "view": "{a}.contiguous().view({shape})",
        "torch.view_copy": "torch.view_copy({a}, {shape})",
        "flatten": lambda s: s.rank == 1 and f"{s.a}.flatten()",
        "unflatten": lambda s: s.rank and f"{s.a}.flatten().unflatten(0, {s.shape})",
    },
    "transpose": calls("torch.permute torch.permute_copy", "{a}, {perm}")
    | {
        "movedim": lambda s: f"{s.a}.movedim({s.perm}, {tuple(range(s.rank))})",
        "transpose": lambda s: s.swapped and f"{s.a}.transpose{s.swapped}",
        "mT": lambda s: s.swapped == (s.rank - 2, s.rank - 1) and f"{s.a}.mT",
        "t": lambda s: s.perm == (1, 0) and f"{s.a}.t().contiguous()",
        "torch.einsum": "torch.einsum('{subscripts}', {a})",
    },
    "broadcast": calls("torch.broadcast_to torch.expand_copy", "{a}, {shape}")
    | {"expand": "{a}.expand({shape})", "copy_": "{a}.new_empty({shape}).copy_({a})"},
    "slice": only(
        lambda s: s.step > 0,
        {
            "index": lambda s: f"{s.a}[{s.at(f'{s.start}:{s.stop}:{s.step}')}]",
            "torch.slice_copy": "torch.slice_copy({a}, {axis}, {start}, {stop}, {step})",
        },
    )
    | only(
        _is_run,
        {
            "narrow": lambda s: f"{s.a}.narrow({s.axis}, {s.span.start}, {len(s.span)})",
            "narrow_copy": lambda s: f"{s.a}.narrow_copy({s.axis}, {s.span.start}, {len(s.span)})",
        },
    )
    | {
        "flip": lambda s: (
            s.step < 0
            and s.span
            and f"{s.a}[{s.at(f'{s.span[-1]}:{s.span[0] + 1}:{-s.step}')}].flip({s.axis})"
        ),
        "index_select": lambda s: (
            s.span and f"{s.a}.index_select({s.axis}, torch.tensor({s.span}))"
        ),
    },
    "unsqueeze": calls("torch.unsqueeze torch.unsqueeze_copy", "{a}, {axis}")
    | {"index": lambda s: f"{s.a}[{s.at(None)}]"},
    "squeeze": {
        "squeeze": "{a}.squeeze({axis})",
        "select": "{a}.select({axis}, 0)",
        "unbind": "{a}.unbind({axis})[0]",
    },
    "reverse": {
        "flip": "{a}.flip({axis})",
        "torch.flipud": lambda s: s.axis < 2 and f"torch.flip{('ud', 'lr')[s.axis]}({s.a})",
    },
    "split": {"tensor_split": "{a}.tensor_split({parts}, {axis})[{part}]"}
    | only(
        lambda s: s.n,
        {
            "chunk": "{a}.chunk({parts}, {axis})[{part}]",
            "split": lambda s: f"{s.a}.split({len(s.span)}, {s.axis})[{s.part}]",
            "unfold": lambda s: (
                f"{s.a}.unfold({s.axis}, {len(s.span)}, {len(s.span)})"
                f".select({s.axis}, {s.part}).movedim(-1, {s.axis})"
            ),
        },
    ),
    "diagonal": calls("torch.diagonal torch.diagonal_copy", "{a}, 0, -2, -1")
    | {"torch.diag": lambda s: s.rank == 1 and f"torch.diag({s.a})"},
    "concat": calls("torch.cat torch.concatenate", "[{all}], {axis}")
    | {"torch.hstack": lambda s: s.axis == min(s.rank - 1, 1) and f"torch.hstack([{s.all}])"},
    "stack": {
        "torch.stack": "torch.stack([{all}], {axis})",
        "torch.cat": "torch.cat([x.unsqueeze({axis}) for x in [{all}]], {axis})",
    },
    "tile": {"tile": "{a}.tile({reps})", "repeat": "{a}.repeat({reps})"},
    "repeat": {
        "repeat_interleave": "{a}.repeat_interleave({count}, {axis})",
        "counts": lambda s: (
            s.n
            and f"{s.a}.repeat_interleave(torch.full([{s.n}], {s.count}), {s.axis}, "
            f"output_size={s.n * s.count})"
        ),
    },
    "roll": {"roll": "{a}.roll({shift}, {axis})"},
    # The value passes through a double.
    "pad": only(
        lambda s: s.between == 0 and s.elements and s.dtype != "i64",
        {"F.pad": lambda s: f"F.pad({s.a}, {_widths(s)}, value={s.b.value})"},
    )
    | only(
        lambda s: min(s.before, s.after) >= 0 and s.n,
        {
            "slice_scatter": lambda s: (
                f"{s.b}.expand({s.shape}).clone().slice_scatter({s.a}, {s.axis}, {s.before}, "
                f"{s.shape[s.axis] - s.after}, {s.between + 1})"
            )
        },
    ),
    "extend": {
        "F.pad": _extend,
        "index_select": (
            "{a}.index_select({axis}, "
            "torch.tensor(np.pad(range({n}), ({before}, {after}), '{mode}')))"
        ),
    },
    "dynamic_slice": {
        "index_select": lambda s: f"{s.a}.index_select({s.axis}, {_window(s, s.size)})",
        "index": lambda s: f"{s.a}[{s.at(_window(s, s.size))}]",
    },
    "dynamic_update": {
        "index_copy": lambda s: (
            f"{s.a}.index_copy({s.axis}, {_window(s, s.c.shape[s.axis])}, {s.c})"
        )
    },
    "gather": only(lambda s: s.mode != "fill", {"index": lambda s: f"{s.a}[{s.at(_index(s))}]"})
    | only(
        lambda s: s.mode in ("inside", "clip", "wrap"),
        {
            "index_select": lambda s: (
                f"{s.a}.index_select({s.axis}, ({_index(s)}).flatten()).reshape({s.shape})"
            ),
            "F.embedding": lambda s: (
                s.back == -2 == -s.a.rank and f"F.embedding({_index(s)}, {s.a})"
            ),
            "take": lambda s: s.a.rank == 1 and f"{s.a}.take(({_index(s)}).long())",
        },
    )
    | only(lambda s: s.mode == "fill", {"torch.where": _fill}),
    "take_along": {
        "gather": "{a}.gather({axis}, {b}.long())",
        "take_along_dim": "{a}.take_along_dim({b}.long(), {axis})",
    },
    "scatter": only(by_element, {"scatter": "{a}.scatter({axis}, {b}.long(), {c})"})
    | only(by_slice, {"index_copy": "{a}.index_copy({axis}, {b}.long(), {c})"})
    | {"index_put": lambda s: by_slice(s) and s.axis == 0 and f"{s.a}.index_put([{s.b}], {s.c})"},
    "where": calls("torch.where")
    | {
        "masked_fill": lambda s: (
            s.b.rank == 0 and s.c.shape == s.shape and f"{s.c}.masked_fill({s.a}, {s.b})"
        )
    },
    "cast": {
        "to": "{a}.to(torch.{type})",
        "copy_": "torch.empty_like({a}, dtype=torch.{type}).copy_({a})",
    },
}
