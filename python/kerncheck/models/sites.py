"""Finds the line of a model's source at which something happens."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..functions import describe_error, is_users, site_of_error
from ..wire import Head, Refusal

_FRAMEWORKS = ("torch", "torchao", "jax", "flax", "qwix")


def choose(places: Iterable[tuple[str, int]]) -> Head:
    """Of some calls, the innermost first: the user's own, or else one in a library of models."""
    fallback: Head = {}
    for file, line in places:
        if is_users(file):
            return {"file": file, "line": line}
        package = file.partition("-packages/")[2].partition("/")[0]
        if not fallback and package and not package.startswith((*_FRAMEWORKS, "kerncheck")):
            fallback = {"file": file, "line": line}
    return fallback


def current() -> Head:
    """Where the model is, inside `call_model`."""

    def places() -> Iterator[tuple[str, int]]:
        frame: Any = sys._getframe()
        while frame and frame.f_code is not call_model.__code__:
            yield frame.f_code.co_filename, frame.f_lineno
            frame = frame.f_back

    return choose(places())


def call_model(call: Callable[[], Any], plain_call: Callable[[], Any]) -> Any:
    """Makes a recorded call. If that raises, the plain call tells whose mistake it was."""
    try:
        return call()
    except Exception:
        try:
            plain_call()
        except Exception as error:
            site = site_of_error(error)
            at = f" at {site['file']}:{site['line']}" if site else ""
            raise Refusal(
                f"on its example inputs, the model raised {describe_error(error)}{at}"
            ) from error
        raise
