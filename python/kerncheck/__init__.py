"""Checks tensor kernels against an exact oracle, with no tolerance to pick."""

from .chunks import chunk_callable
from .session import CheckFailed, Inconclusive, Report, check, check_tags, judge

__all__ = [
    "CheckFailed",
    "Inconclusive",
    "Report",
    "check",
    "check_tags",
    "chunk_callable",
    "judge",
]
