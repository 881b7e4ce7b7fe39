"""Precompiles the headers that many units share, since parsing them is most of clang-tidy's work.

A unit gets only headers that it includes anyway, and each header is a unit too. So a file that forgets
an include still fails.
"""

import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from units import Unit

CLANG = "clang++-19"
# Headers that are slow to parse. Units that include the same of these share a preamble.
LANDMARKS = frozenset(
    {
        "<doctest/doctest.h>",
        "<filesystem>",
        "<fmt/format.h>",
        '"sinter/graph/types/tensor.hpp"',
        '"sinter/graph/ir/graph.hpp"',
        '"sinter/graph/graph.hpp"',
        '"sinter/codegen/kernel/builder.hpp"',
        '"sinter/runtime/executable.hpp"',
    }
)
# With fewer, making a preamble takes longer than it saves.
FEWEST_UNITS = 5


@dataclass(frozen=True)
class Preamble:
    flags: tuple[str, ...]
    headers: frozenset[str]
    path: Path

    def build(self) -> bool:
        """If it fails, checking the units without it reports why."""
        source = self.path.with_suffix(".hpp")
        source.write_text(
            "".join(f"#include {header}\n" for header in sorted(self.headers)), encoding="utf-8"
        )
        options = ["-w", "-fpch-instantiate-templates", "-x", "c++-header", str(source), "-o", str(self.path)]
        return (
            subprocess.run([CLANG, *self.flags, *options], check=False, capture_output=True).returncode == 0
        )


def _dialect(flags: tuple[str, ...]) -> frozenset[str]:
    """The flags that can change what a header means."""
    level = [flag for flag in flags if flag.startswith("-O")][-1:]
    return frozenset([*level, *(flag for flag in flags if flag.startswith(("-D", "-U", "-f", "-m", "-std")))])


def plan_preambles(units: list[Unit], folder: Path) -> list[Preamble]:
    groups = defaultdict(list)
    for unit in units:
        groups[_dialect(unit.flags), unit.headers() & LANDMARKS].append(unit)
    return [
        Preamble(group[0].flags, frozenset.intersection(*map(Unit.headers, group)), folder / f"{number}.pch")
        for number, ((_, landmarks), group) in enumerate(groups.items())
        if landmarks and len(group) >= FEWEST_UNITS
    ]


def best_preamble(unit: Unit, preambles: list[Preamble]) -> Preamble | None:
    dialect, headers = _dialect(unit.flags), unit.headers()
    usable = [each for each in preambles if _dialect(each.flags) == dialect and each.headers <= headers]
    return max(usable, key=lambda each: (len(each.headers & LANDMARKS), len(each.headers)), default=None)
