"""What a function can tell the server besides its results. Nothing here needs JAX."""

_notes: dict[str, None] = {}


class Deadlock(Exception):
    """The kernel waits for something that can never happen, so no time limit need run out."""


def note(*texts: str) -> None:
    """Adds a line to the notes of the report."""
    _notes.update(dict.fromkeys(texts))


def take_notes() -> list[str]:
    taken = list(_notes)
    _notes.clear()
    return taken
