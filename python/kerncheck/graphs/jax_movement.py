"""JAX's spellings of the ops that only move data. A spelling is one way to write an op in a
framework. Findings save its name, which must therefore never change."""

from .program import Spellings, Step, calls, only


def _has(name: str) -> bool:
    """Whether this version of JAX has a primitive that is newer than others."""
    from jax import lax

    return hasattr(lax, name)


def _bounds(s: Step) -> str:
    places = s.span
    return (
        f"{places.start}:{places.stop if places.stop >= 0 else ''}:{places.step}"
        if places
        else "0:0"
    )


def _rises(s: Step) -> bool:
    return s.span.step > 0 and len(s.span) > 0


def _is_run(s: Step) -> bool:
    return _rises(s) and s.span.step == 1


def _widths(s: Step) -> tuple[tuple[int, int], ...]:
    return s.along((s.before, s.after), ((0, 0),) * s.rank)


def _only_adds(s: Step) -> bool:
    return bool(s.before >= 0 and s.after >= 0 and s.between == 0)


def _window(s: Step, size: int) -> str:
    return f"jnp.clip({s.b}, 0, {s.n - size}) + np.arange({size})"


def _starts(s: Step) -> str:
    return "[" + ", ".join(s.along(str(s.b), f"jnp.{s.b.type}(0)")) + "]"


def grid(s: Step) -> str:
    """An index for every axis, with the step's own at its axis."""
    if s.b.shape != s.inputs[-1].shape:
        return s.at(s.b)
    return ", ".join(
        s.along(str(s.b), tuple(f"np.indices({s.b.shape})[{i}]" for i in range(s.rank)))
    )


def _gather(s: Step, index: str, mode: str) -> str:
    batch = range(s.axis, s.axis + s.b.rank)
    offsets = tuple(axis for axis in range(s.rank) if axis not in batch)
    numbers = f"lax.GatherDimensionNumbers({offsets}, ({s.axis},), ({s.axis},))"
    return f"lax.gather({s.a}, {index}[..., None], {numbers}, {s.along(1, s.a.shape)}, {mode})"


def _scatter(s: Step) -> str:
    windows = tuple(axis for axis in range(s.rank) if axis != s.axis)
    numbers = f"lax.ScatterDimensionNumbers({windows}, ({s.axis},), ({s.axis},))"
    return f"lax.scatter({s.a}, {s.b}[:, None], {s.c}, {numbers})"


def _spread(s: Step, x: Step) -> str:
    return str(x) if x.shape == s.shape else f"jnp.broadcast_to({x}, {s.shape})"


MOVEMENT: Spellings = {
    "copy": calls("jnp.copy jnp.array jnp.asarray lax.stop_gradient jax.device_put")
    | calls("lax.optimization_barrier")
    | {"copy": "{a}.copy()", "ellipsis": "{a}[...]", "astype": "{a}.astype({a}.dtype)"}
    | only(lambda s: s.dtype in ("f32", "f64"), calls("jnp.real jnp.positive")),
    "reshape": calls("jnp.reshape lax.reshape", "{a}, {shape}")
    | {"reshape": "{a}.reshape({shape})", "ravel": "jnp.ravel({a}).reshape({shape})"}
    | only(lambda s: s.rank == 1, {"flatten": "{a}.flatten()"})
    | only(lambda s: s.rank == 1 <= s.a.rank, {"lax.collapse": "lax.collapse({a}, 0)"})
    | only(lambda s: s.elements > 0, calls("jnp.resize", "{a}, {shape}")),
    "transpose": {
        **calls("jnp.transpose lax.transpose jnp.permute_dims", "{a}, {perm}"),
        "jnp.moveaxis": "jnp.moveaxis({a}, {perm}, range({rank}))",
        "jnp.swapaxes": lambda s: s.swapped and f"jnp.swapaxes({s.a}, *{s.swapped})",
        "T": lambda s: s.reverses and f"{s.a}.T",
        "mT": lambda s: s.swapped == (s.rank - 2, s.rank - 1) and f"{s.a}.mT",
        "lax.reshape": "lax.reshape({a}, {shape}, {perm})",
        "jnp.einsum": lambda s: not s.is_narrow and f"jnp.einsum('{s.subscripts}', {s.a})",
    },
    "broadcast": {
        "jnp.broadcast_to": "jnp.broadcast_to({a}, {shape})",
        "lax.broadcast_in_dim": lambda s: (
            f"lax.broadcast_in_dim({s.a}, {s.shape}, range({s.rank - s.a.rank}, {s.rank}))"
        ),
        "jnp.broadcast_arrays": "jnp.broadcast_arrays({a}, np.zeros({shape}, bool))[0]",
        "jnp.full": "jnp.full({shape}, {a}, {a}.dtype)",
    },
    "slice": {
        "index": lambda s: f"{s.a}[{s.at(_bounds(s))}]",
        "jnp.take": lambda s: s.n and f"jnp.take({s.a}, np.array({s.span}, 'i'), {s.axis})",
    }
    | only(
        _rises,
        {
            "lax.slice_in_dim": lambda s: (
                f"lax.slice_in_dim({s.a}, {s.span.start}, {s.span.stop}, {s.step}, {s.axis})"
            ),
            "jnp.compress": lambda s: (
                f"jnp.compress(np.isin(range({s.n}), {s.span}), {s.a}, {s.axis}, "
                f"size={len(s.span)})"
            ),
        },
    )
    | only(
        _is_run,
        {
            "jnp.split": lambda s: f"jnp.split({s.a}, {[s.span.start, s.span.stop]}, {s.axis})[1]",
            "lax.dynamic_slice_in_dim": lambda s: (
                f"lax.dynamic_slice_in_dim({s.a}, {s.span.start}, {len(s.span)}, {s.axis})"
            ),
        },
    ),
    "unsqueeze": {
        "jnp.expand_dims": "jnp.expand_dims({a}, {axis})",
        "lax.expand_dims": "lax.expand_dims({a}, [{axis}])",
        "index": lambda s: f"{s.a}[{s.at(None)}]",
        "jnp.stack": "jnp.stack([{a}], {axis})",
    },
    "squeeze": {
        "jnp.squeeze": "jnp.squeeze({a}, {axis})",
        "lax.squeeze": "lax.squeeze({a}, [{axis}])",
        "index": lambda s: f"{s.a}[{s.at(0)}]",
        "jnp.unstack": "jnp.unstack({a}, axis={axis})[0]",
        "lax.index_in_dim": "lax.index_in_dim({a}, 0, {axis}, keepdims=False)",
    },
    "reverse": {
        "jnp.flip": "jnp.flip({a}, {axis})",
        "lax.rev": "lax.rev({a}, [{axis}])",
        "index": lambda s: f"{s.a}[{s.at('::-1')}]",
        "jnp.flipud": lambda s: s.axis < 2 and f"jnp.flip{('ud', 'lr')[s.axis]}({s.a})",
    },
    "split": {
        "jnp.split": "jnp.split({a}, {parts}, {axis})[{part}]",
        "jnp.array_split": "jnp.array_split({a}, {parts}, {axis})[{part}]",
        "lax.split": lambda s: f"lax.split({s.a}, {[len(s.span)] * s.parts}, {s.axis})[{s.part}]",
        "jnp.vsplit": lambda s: (
            s.axis < 3 and f"jnp.{'vhd'[s.axis]}split({s.a}, {s.parts})[{s.part}]"
        ),
    },
    "diagonal": {
        "jnp.diagonal": "jnp.diagonal({a}, 0, -2, -1)",
        "jnp.diag": lambda s: s.rank == 1 and f"jnp.diag({s.a})",
        "index": lambda s: f"{s.a}[..., np.arange({s.shape[-1]}), np.arange({s.shape[-1]})]",
    },
    "concat": {
        **calls("jnp.concatenate lax.concatenate", "[{all}], {axis}"),
        "jnp.concat": "jnp.concat([{all}], axis={axis})",
        "jnp.append": lambda s: len(s.inputs) == 2 and f"jnp.append({s.all}, {s.axis})",
        "jnp.hstack": lambda s: s.axis == min(s.rank - 1, 1) and f"jnp.hstack([{s.all}])",
        "jnp.vstack": lambda s: s.axis == 0 < s.rank - 1 and f"jnp.vstack([{s.all}])",
        "jnp.block": lambda s: s.back == -1 and f"jnp.block([{s.all}])",
    },
    "stack": {
        "jnp.stack": "jnp.stack([{all}], {axis})",
        "lax.stack": lambda s: _has("stack") and f"lax.stack([{s.all}], {s.axis})",
        "jnp.array": "jnp.moveaxis(jnp.array([{all}]), 0, {axis})",
        "jnp.concatenate": "jnp.concatenate([jnp.expand_dims(x, {axis}) for x in [{all}]], {axis})",
    },
    "tile": {
        "jnp.tile": "jnp.tile({a}, {reps})",
        "lax.tile": lambda s: _has("tile") and f"lax.tile({s.a}, {s.reps})",
        "broadcast": lambda s: (
            s.rank < 5
            and f"jnp.broadcast_to(jnp.expand_dims({s.a}, range(0, {2 * s.rank}, 2)), "
            f"{sum(zip(s.reps, s.a.shape, strict=True), ())}).reshape({s.shape})"
        ),
    },
    "repeat": {
        "jnp.repeat": "jnp.repeat({a}, {count}, {axis})",
        "counts": "jnp.repeat({a}, np.full({n}, {count}), {axis})",
        "jnp.take": lambda s: (
            s.n and f"jnp.take({s.a}, np.arange({s.n}).repeat({s.count}), {s.axis})"
        ),
    },
    "roll": {
        "jnp.roll": "jnp.roll({a}, {shift}, {axis})",
        "traced": lambda s: s.n and f"jnp.roll({s.a}, jnp.int32({s.shift}), {s.axis})",
    },
    "pad": {
        "lax.pad": lambda s: (
            f"lax.pad({s.all}, {s.along((s.before, s.after, s.between), ((0, 0, 0),) * s.rank)})"
        ),
        "jnp.pad": lambda s: (
            _only_adds(s) and f"jnp.pad({s.a}, {_widths(s)}, constant_values={s.b})"
        ),
    },
    "extend": {
        "jnp.pad": lambda s: s.elements and f"jnp.pad({s.a}, {_widths(s)}, '{s.mode}')",
        "jnp.take": "jnp.take({a}, np.pad(range({n}), ({before}, {after}), '{mode}'), {axis})",
    },
    "dynamic_slice": {
        "lax.dynamic_slice_in_dim": "lax.dynamic_slice_in_dim({all}, {size}, {axis})",
        "lax.dynamic_slice": lambda s: f"lax.dynamic_slice({s.a}, {_starts(s)}, {s.shape})",
        "jnp.take": lambda s: f"jnp.take({s.a}, {_window(s, s.size)}, {s.axis})",
    },
    "dynamic_update": {
        "lax.dynamic_update_slice_in_dim": "lax.dynamic_update_slice_in_dim({a}, {c}, {b}, {axis})",
        "lax.dynamic_update_slice": lambda s: (
            f"lax.dynamic_update_slice({s.a}, {s.c}, {_starts(s)})"
        ),
        "at.set": lambda s: f"{s.a}.at[{s.at(_window(s, s.c.shape[s.axis]))}].set({s.c})",
    },
    "gather": only(
        lambda s: s.mode in ("inside", "signed"),
        {
            "jnp.take": "jnp.take({all}, {axis})",
            "index": lambda s: f"{s.a}[{s.at(s.b)}]",
            "promise": lambda s: f"{s.a}.at[{s.at(s.b)}].get(mode='promise_in_bounds')",
        },
    )
    | only(
        lambda s: s.mode in ("inside", "clip"),
        {
            "clip": "jnp.take({all}, {axis}, mode='clip')",
            "lax.gather": lambda s: _gather(s, str(s.b), "mode='clip'"),
        },
    )
    | only(lambda s: s.mode == "wrap", {"wrap": "jnp.take({all}, {axis}, mode='wrap')"})
    | only(
        lambda s: s.mode == "fill",
        {
            "fill": "jnp.take({a}, {b}, {axis}, mode='fill', fill_value={c.value})",
            "at.get": lambda s: f"{s.a}.at[{s.at(s.b)}].get(mode='fill', fill_value={s.c.value})",
            "lax.gather fill": lambda s: _gather(
                s,
                f"jnp.where({s.b} < 0, {s.b} + {s.n}, {s.b})",
                f"mode='fill', fill_value={s.c.value}",
            ),
        },
    ),
    "take_along": {
        "jnp.take_along_axis": "jnp.take_along_axis({all}, {axis})",
        "clip": "jnp.take_along_axis({all}, {axis}, mode='clip')",
        "index": lambda s: f"{s.a}[{grid(s)}]",
    },
    "scatter": {
        "at.set": lambda s: f"{s.a}.at[{grid(s)}].set({s.c})",
        "drop": lambda s: f"{s.a}.at[{grid(s)}].set({s.c}, mode='drop')",
        "lax.scatter": lambda s: s.b.rank == 1 and s.b.shape != s.c.shape and _scatter(s),
        "jnp.put_along_axis": lambda s: (
            s.b.shape == s.c.shape and f"jnp.put_along_axis({s.all}, {s.axis}, inplace=False)"
        ),
    },
    "where": {
        "jnp.where": "jnp.where({all})",
        "lax.select": lambda s: f"lax.select({', '.join(_spread(s, x) for x in s.inputs)})",
        "lax.select_n": lambda s: s.aligned and f"lax.select_n({s.a}, {s.c}, {s.b})",
    },
    "cast": {
        "astype": "{a}.astype(jnp.{type})",
        "lax.convert_element_type": "lax.convert_element_type({a}, jnp.{type})",
        "jnp.asarray": "jnp.asarray({a}, jnp.{type})",
    },
}
