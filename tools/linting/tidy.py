"""Runs clang-tidy on every source in parallel, remembering the ones that pass.

A pass is recorded in the user's cache folder under a hash of what decides it: the tool and its
configuration, the compiler and its flags, the source, and each header of the project that it includes.
The checkout's path is no part of that, so clones share the records.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sources import ROOT, cpp_files, include_closure

TIDY = "clang-tidy-19"
BUILD = ROOT / "build"
# .clang-tidy makes every warning an error, so the build's -Werror must make no difference.
COMMAND = [TIDY, "--quiet", "--extra-arg=-Wno-error", "-p", str(BUILD)]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sinter" / "clang-tidy"
CACHE_SECONDS = 30 * 24 * 60 * 60


@functools.cache
def version(program: str) -> str:
    output = subprocess.run([program, "--version"], check=True, stdout=subprocess.PIPE, text=True).stdout
    return "\n".join(line for line in output.splitlines() if "Host CPU" not in line)


def compile_commands() -> dict[Path, list[str]]:
    entries = json.loads((BUILD / "compile_commands.json").read_text(encoding="utf-8"))
    return {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in entries}


def fingerprint(name: str, command: list[str] | None) -> str:
    """Without a command, as for a file of another configuration, clang-tidy borrows a neighbour's."""
    flags = [version(command[0]), *command[1:]] if command else []
    settings = [version(TIDY), *COMMAND, *(flag for flag in flags if flag != "-Werror")]
    digest = hashlib.sha256("\0".join(settings).replace(str(ROOT), "<root>").encode())
    configurations = [str(folder / ".clang-tidy") for folder in Path(name).parents]
    for path in [*configurations, *include_closure(name)]:
        if (ROOT / path).is_file():
            digest.update(path.encode() + hashlib.sha256((ROOT / path).read_bytes()).digest())
    return digest.hexdigest()


def check(name: str, record: Path) -> bool:
    result = subprocess.run([*COMMAND, name], cwd=ROOT, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{name}:\n{result.stdout or result.stderr}", flush=True)
        return False
    record.touch()
    return True


def forget_unused_records() -> None:
    for record in CACHE.iterdir():
        if record.stat().st_mtime < time.time() - CACHE_SECONDS:
            record.unlink(missing_ok=True)


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    commands = compile_commands()
    names = sys.argv[1:] or [name for name in cpp_files() if name.endswith(".cpp")]
    pending: dict[str, Path] = {}
    for name in names:
        record = CACHE / fingerprint(name, commands.get(ROOT / name))
        if record.exists():
            record.touch()
        else:
            pending[name] = record
    print(f"{len(pending)} files to check, {len(names) - len(pending)} known to pass", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, pending.keys(), pending.values()))
    forget_unused_records()
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
