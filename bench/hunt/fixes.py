"""Applies a bug's likely fix to a copy of its package."""

import os
import shutil
import tomllib
from pathlib import Path


def apply(fix: Path, site_packages: list[Path], overlay: Path) -> None:
    """Each [[edit]] of the file replaces the text `old` by `new` in a `file` of an installed
    package. The text must be there `count` times, which is once by default."""
    for edit in tomllib.loads(fix.read_text())["edit"]:
        package = edit["file"].partition("/")[0]
        if not (overlay / package).exists():
            installed = next(site / package for site in site_packages if (site / package).exists())
            shutil.copytree(installed, overlay / package, copy_function=os.link)
        file = overlay / edit["file"]
        text = file.read_text()
        if (count := text.count(edit["old"])) != edit.get("count", 1):
            raise ValueError(f"{fix}: {edit['file']} has {edit['old']!r} {count} times")
        file.unlink()  # It is a hard link to the installed file.
        file.write_text(text.replace(edit["old"], edit["new"]))
