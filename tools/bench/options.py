"""The command line that the benchmarks share."""

import argparse
import math
import os
from collections.abc import Sequence
from pathlib import Path

from process import ROOT, BenchError


def add_build_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--build", type=Path, default=ROOT / "build", metavar="DIR", help="Sinter's build folder"
    )


def parse_arguments(
    command: str, description: str, names: Sequence[str], seconds: float = 1.0, peers: Sequence[str] = ()
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=command, description=description)
    cores = len(os.sched_getaffinity(0))
    add = parser.add_argument
    add(
        "--workloads", nargs="+", choices=names, default=names, metavar="NAME", help=f"of: {', '.join(names)}"
    )
    if peers:
        add(
            "--peers", nargs="+", choices=peers, default=peers, metavar="NAME", help=f"of: {', '.join(peers)}"
        )
    add("--threads", nargs="+", type=int, default=[1, 2][:cores], metavar="N", help="default: 1 2")
    add("--rounds", type=int, default=3, metavar="N", help="default: %(default)s")
    add(
        "--seconds",
        type=float,
        default=seconds,
        metavar="S",
        help="for a contender in a round; default: %(default)s",
    )
    add(
        "--isa",
        help="restricts Sinter, but neither the peers nor the limit, to an instruction set such as avx2",
    )
    add_build_option(parser)
    add("--write", action="store_true", help="also put the results in docs/performance.md")
    arguments = parser.parse_args()
    if not all(1 <= threads <= cores for threads in arguments.threads):
        parser.error(f"--threads must lie in 1..{cores} on this machine")
    if arguments.rounds < 1 or not 0 < arguments.seconds < math.inf:
        parser.error("--rounds and --seconds must be positive")
    return arguments


def built_program(build: Path, name: str) -> Path:
    program = build.resolve() / "bin" / name
    if not program.is_file():
        raise BenchError(f"there is no {program}. Build Sinter first, or give --build")
    return program
