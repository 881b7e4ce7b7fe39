"""Times Sinter and its peers on the same files, and prints the results as Markdown."""

import argparse
import importlib.metadata
import math
import os
import sys
import tempfile
from pathlib import Path

import chart
import report
from contender import Contender
from measure import Method
from peers import PEERS
from process import ROOT, BenchError, output_of
from workloads import EMPTY, WORKLOADS, prepare

PAGE = ROOT / "docs/performance.md"
BEGIN, END = "<!-- bench:begin -->", "<!-- bench:end -->"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    names = [workload.name for workload in WORKLOADS]
    cores = len(os.sched_getaffinity(0))
    add = parser.add_argument
    add(
        "--workloads", nargs="+", choices=names, default=names, metavar="NAME", help=f"of: {', '.join(names)}"
    )
    add("--threads", nargs="+", type=int, default=[1, 2][:cores], metavar="N", help="default: 1 2")
    add("--rounds", type=int, default=3, metavar="N", help="default: %(default)s")
    add(
        "--seconds",
        type=float,
        default=1.0,
        metavar="S",
        help="for a contender in a round; default: %(default)s",
    )
    add(
        "--isa",
        help="restricts Sinter, but neither the peers nor the limit, to an instruction set such as avx2",
    )
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="Sinter's build folder")
    add("--write", action="store_true", help="also update docs/performance.md and docs/performance.svg")
    arguments = parser.parse_args()
    if not all(1 <= threads <= cores for threads in arguments.threads):
        parser.error(f"--threads must lie in 1..{cores} on this machine")
    if arguments.rounds < 1 or not 0 < arguments.seconds < math.inf:
        parser.error("--rounds and --seconds must be positive")
    return arguments


def choose_method(arguments: argparse.Namespace) -> Method:
    sinter, limits = (arguments.build.resolve() / "bin" / name for name in ("sinter", "sinter_limits"))
    for program in (sinter, limits):
        if not program.is_file():
            raise BenchError(f"there is no {program}. Build Sinter first, or give --build")
    version = output_of([sinter, "--version"]).strip().removeprefix("sinter ")
    contenders = [Contender("Sinter", version, [sinter], ["--isa", arguments.isa] if arguments.isa else [])]
    for name, peer in PEERS.items():
        command: list[str | Path] = [sys.executable, Path(__file__).with_name("peers.py"), name]
        contenders.append(Contender(peer.title, importlib.metadata.version(peer.package), command))
    return Method(contenders, limits, arguments.rounds, arguments.seconds)


def page_with(results: str) -> str:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise BenchError(f"{PAGE} needs {BEGIN}, and {END} after it")
    return f"{before}{BEGIN}\n{results}{END}{after}"


def replace_file(path: Path, text: str) -> None:
    draft = path.with_name(path.name + ".new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    method = choose_method(arguments)
    if arguments.write:
        page_with("")  # to fail now, and not after the measurements
    results = []
    for workload in WORKLOADS:
        if workload.name not in arguments.workloads:
            continue
        files = prepare(workload, scratch / workload.name)
        for threads in sorted(set(arguments.threads)):
            print(f"bench: {workload.title}, threads: {threads}", file=sys.stderr)
            results.append(method.measure(workload, files, threads))
    empty = prepare(EMPTY, scratch / EMPTY.name)
    call_ms = {peer.title: peer.time(empty, 1, method.seconds).median_ms for peer in method.contenders[1:]}

    text = report.markdown(method, results, call_ms)
    print(text, end="")
    if arguments.write:
        titles = [contender.title for contender in method.contenders]
        replace_file(PAGE.with_suffix(".svg"), chart.svg(titles, results))
        replace_file(PAGE, page_with(f"\n{text}\n![The ratios as a bar chart](performance.svg)\n\n"))


def main() -> None:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            run(arguments, Path(scratch))
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
