"""Runs clang-tidy on every source and header, or on those named, remembering the ones that pass.

A pass is recorded in the user's cache folder under a hash of what decides it: the tool, its plugin and its
configuration, the compiler and its flags, the file, and each header of the project that it includes.
The checkout's path is no part of that, so clones share the records.
"""

import functools
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from preambles import CLANG, Preamble, best_preamble, plan_preambles
from sources import ROOT, include_closure
from units import PLUGIN_FLAGS, PLUGIN_SOURCE, Unit, all_units

TIDY = "clang-tidy-19"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sinter" / "clang-tidy"
CACHE_SECONDS = 30 * 24 * 60 * 60


@functools.cache
def version(program: str) -> str:
    output = subprocess.run([program, "--version"], check=True, stdout=subprocess.PIPE, text=True).stdout
    return "\n".join(line for line in output.splitlines() if "Host CPU" not in line)


@functools.cache
def content_hash(name: str) -> str:
    return hashlib.sha256((ROOT / name).read_bytes()).hexdigest() if (ROOT / name).is_file() else ""


def cache_entry(settings: list[str], files: list[str]) -> Path:
    words = [version(TIDY), *settings, *(f"{name} {content_hash(name)}" for name in [PLUGIN_SOURCE, *files])]
    return CACHE / hashlib.sha256("\0".join(words).replace(str(ROOT), "<root>").encode()).hexdigest()


def record_of(unit: Unit) -> Path:
    configurations = [str(folder / ".clang-tidy") for folder in Path(unit.name).parents]
    return cache_entry([version(unit.compiler), *unit.flags], [*configurations, *include_closure(unit.name)])


def build_plugin() -> Path:
    plugin = cache_entry([*PLUGIN_FLAGS], []).with_suffix(".so")
    if not plugin.exists():
        partial = plugin.with_suffix(f".{os.getpid()}")
        subprocess.run([CLANG, *PLUGIN_FLAGS, "-shared", ROOT / PLUGIN_SOURCE, "-o", partial], check=True)
        partial.rename(plugin)
    plugin.touch()
    return plugin


def findings(plugin: Path, name: str, flags: list[str], *options: str) -> str | None:
    command = [TIDY, "--quiet", f"--load={plugin}", *options, name, "--", *flags]
    result = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
    return None if result.returncode == 0 else result.stdout or result.stderr


def expect_planted_faults_to_be_found(plugin: Path, folder: Path) -> None:
    """A plugin that hid too much would pass every file."""
    header, source = folder / "planted.hpp", folder / "planted.cpp"
    header.write_text("#pragma GCC system_header\n#define DEFINE_TEST void test()\n", encoding="utf-8")
    (folder / "own.hpp").write_text("void InHeader();\n", encoding="utf-8")
    text = '#include "planted.hpp"\n#include "own.hpp"\nvoid InSource();\nDEFINE_TEST { int InTest; }\n'
    source.write_text(text, encoding="utf-8")
    found = findings(plugin, str(source), [], "--config-file=.clang-tidy", "--header-filter=.*") or ""
    for name in ("InHeader", "InSource", "InTest"):
        if f"'{name}' [readability-identifier-naming" not in found:
            sys.exit(f"{TIDY} did not report the name {name}, which was planted for it to find:\n{found}")


def check_all(pending: dict[Unit, Path], folder: Path) -> bool:
    plugin = build_plugin()
    expect_planted_faults_to_be_found(plugin, folder)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        planned = plan_preambles(list(pending), folder)
        preambles = [
            each for each, built in zip(planned, pool.map(Preamble.build, planned), strict=True) if built
        ]

        def check(unit: Unit) -> bool:
            preamble = best_preamble(unit, preambles)
            precompiled = ["-include-pch", str(preamble.path)] if preamble else []
            found = findings(plugin, unit.name, [*unit.flags, *precompiled])
            if found is None:
                pending[unit].touch()
            else:
                print(f"{unit.name}:\n{found}", flush=True)
            return found is None

        return all(list(pool.map(check, pending)))


def forget_unused_records() -> None:
    for record in CACHE.iterdir():
        if record.stat().st_mtime < time.time() - CACHE_SECONDS:
            record.unlink(missing_ok=True)


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    units = all_units()
    names = sys.argv[1:] or list(units)
    pending: dict[Unit, Path] = {}
    for name in names:
        if name not in units:
            sys.exit(f"{name} is not a C++ file of the project. Name files from the top of the tree")
        record = record_of(units[name])
        if record.exists():
            record.touch()
        else:
            pending[units[name]] = record
    print(f"{len(pending)} files to check, {len(names) - len(pending)} known to pass", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        passed = not pending or check_all(pending, Path(folder))
    forget_unused_records()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
