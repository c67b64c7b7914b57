"""The `kerncheck` command of a wheel, whose Python functions run in the wheel's environment."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin/kerncheck"
    if not program.exists():
        sys.exit("kerncheck: this is no installed copy; in a checkout, run scripts/kerncheck")
    os.environ.setdefault("KERNCHECK_PYTHON", sys.executable)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited.
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
