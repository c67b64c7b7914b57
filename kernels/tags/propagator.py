MOVES = """
broadcast concat copy diagonal dynamic_slice dynamic_update extend gather repeat reshape reverse
roll scatter slice split squeeze stack take_along tile transpose unsqueeze where
""".split()


def propagate(op: str, inputs: list[dict[str, object]]) -> dict[str, object]:
    """An op that only moves data keeps the tags on which all its inputs agree."""
    if op not in MOVES:
        return {}
    return {
        tag: value for tag, value in inputs[0].items() if all(x.get(tag) == value for x in inputs)
    }
