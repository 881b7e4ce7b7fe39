"""The project's C++ files, and what each includes."""

import functools
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = "sinter/"

_INCLUDE = re.compile(r'^\s*#\s*include\s*([<"][^>"]+)[>"]', re.MULTILINE)


def cpp_files() -> list[str]:
    """Sources and headers that git tracks or would track, relative to the root."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.cpp", "*.hpp"]
    listing = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return sorted({name for name in listing.split("\0") if (ROOT / name).is_file()})


@functools.cache
def includes(name: str) -> list[str]:
    """Each included path, with its opening bracket or quote."""
    return _INCLUDE.findall((ROOT / name).read_text(encoding="utf-8"))


@functools.cache
def project_includes(name: str) -> list[str]:
    """The project's own files that `name` includes directly, relative to the root."""
    paths = (path[1:].removeprefix(PREFIX) for path in includes(name) if path[1:].startswith(PREFIX))
    return [path for path in paths if (ROOT / path).is_file()]


@functools.cache
def include_closure(name: str) -> list[str]:
    """`name` and every file of the project that it includes, directly or not."""
    found = {name}
    pending = [name]
    while pending:
        fresh = set(project_includes(pending.pop())) - found
        found |= fresh
        pending += fresh
    return sorted(found)
