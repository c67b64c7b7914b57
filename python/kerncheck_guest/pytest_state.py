"""What the pytest plugin knows of the test that is running, for python/kerncheck/callers.py."""

from typing import Any

caller: dict[str, Any] | None = None
checks = 0  # Calls of `kerncheck.check` since the test began, or else since the process did.
