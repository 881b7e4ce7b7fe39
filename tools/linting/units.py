"""Each source and header as a translation unit for Clang, with its flags from the build."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from sources import PREFIX, ROOT, cpp_files, include_closure, includes

PLUGIN_SOURCE = "tools/linting/own_code.cpp"
PLUGIN_FLAGS = ("-std=c++20", "-fPIC", "-isystem", "/usr/lib/llvm-19/include")

# These name outputs, the input and GCC's precompiled headers.
_DROPPED_WITH_VALUE = ("-o", "-c", "-include")
# .clang-tidy makes every warning an error, so -Werror must make no difference.
_DROPPED = ("-Winvalid-pch", "-Werror", "-fPIC", "-fPIE")


@dataclass(frozen=True)
class Unit:
    name: str
    compiler: str
    flags: tuple[str, ...]

    def headers(self) -> frozenset[str]:
        """What it includes, directly or through the project's headers, as an #include spells it."""
        files = include_closure(self.name)
        system = {f"{path}>" for file in files for path in includes(file) if path.startswith("<")}
        return frozenset(system | {f'"{PREFIX}{file}"' for file in files if file != self.name})


def _built_units() -> dict[str, Unit]:
    units = {}
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text(encoding="utf-8")):
        words = iter(shlex.split(entry["command"]))
        compiler = next(words)
        flags = []
        for word in words:
            if word in _DROPPED_WITH_VALUE:
                next(words)
            elif word not in _DROPPED:
                flags.append(word)
        name = os.path.relpath(Path(entry["file"]).resolve(), ROOT)
        units[name] = Unit(name, compiler, tuple(flags))
    return units


def all_units() -> dict[str, Unit]:
    """A header borrows the flags of the nearest source that includes it, and a source of another
    configuration those of its nearest neighbour."""
    names = cpp_files()
    built = {name: unit for name, unit in sorted(_built_units().items()) if name in names}
    closures = {name: include_closure(name) for name in built}
    units = {}
    for name in names:
        lenders = [source for source in built if name in closures[source]] or list(built)
        lender = built[max(lenders, key=lambda source: len(os.path.commonpath([source, name])))]
        units[name] = Unit(name, lender.compiler, PLUGIN_FLAGS if name == PLUGIN_SOURCE else lender.flags)
    return units
