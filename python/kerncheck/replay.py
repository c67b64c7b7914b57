"""The process that `kerncheck repro` starts for a finding of `check`, on the virtual GPU.

Its arguments are a folder that holds saved.json, a contract or "", and "emit" or "". It leaves the
check's report in that folder, and script.py if it was asked for."""

import json
import sys
from pathlib import Path
from typing import Any

from . import callers, session
from .standalone.reentry import NotReached, reenter, weights_checksum


def main(folder: str, contract: str, emits: str) -> None:
    saved = json.loads(Path(folder, "saved.json").read_text())
    caller = callers.moved(json.loads(saved["host"]["caller"]), saved["target"]["file"])

    def check_again(candidate: Any, reference: Any = None, **options: Any) -> None:
        caller["weights"] = weights_checksum(reference)
        session.replaying = session.Replay(caller, folder, bool(emits))
        if contract:
            options["contract"] = contract
        try:
            session.check(candidate, reference, **options)
        except session.CheckFailed:
            return  # The report has it.

    try:
        reenter(caller, check_again)
    except NotReached as printed:
        sys.exit(str(printed))


if __name__ == "__main__":
    main(*sys.argv[1:])
