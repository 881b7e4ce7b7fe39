"""Times Sinter and its peers on the same files, and prints the results as Markdown."""

import argparse
import importlib.metadata
import sys
import tempfile
from pathlib import Path

import chart
import decoding
import report
from command import measure_each
from contender import Contender, Files
from measure import Method, Result, Work
from options import built_program, parse_arguments
from page import PAGE, page_with, replace_file
from peers import PEERS
from process import BenchError, exit_on_error, output_of
from workloads import EMPTY, WORKLOADS, prepare

MARKER = "bench"


def choose_method(arguments: argparse.Namespace) -> Method:
    sinter, limits = (built_program(arguments.build, name) for name in ("sinter", "sinter_limits"))
    version = output_of([sinter, "--version"]).strip().removeprefix("sinter ")
    isa = ["--isa", arguments.isa] if arguments.isa else []
    contenders = [Contender("Sinter", version, [sinter], ["--no-cache", *isa])]
    for name, peer in PEERS.items():
        command: list[str | Path] = [sys.executable, Path(__file__).with_name("peers.py"), name]
        contenders.append(Contender(peer.title, importlib.metadata.version(peer.package), command))
    return Method(contenders, limits, arguments.rounds, arguments.seconds)


def main() -> None:
    arguments = parse_arguments(
        "tools/bench/run", __doc__, [workload.name for workload in WORKLOADS], rounds=2, seconds=0.5
    )
    method = choose_method(arguments)
    sinter_decode = built_program(arguments.build, "sinter_decode")

    def measure(work: Work, files: Files, threads: int) -> Result:
        if work.decodes:
            return decoding.measure(method, sinter_decode, work, files, threads)
        return method.measure(work, files, threads)

    if arguments.isa and any(each.decodes and each.name in arguments.workloads for each in WORKLOADS):
        raise BenchError("--isa does not apply to decoding. Leave that out with --workloads")
    results = measure_each(arguments, MARKER, WORKLOADS, prepare, measure)
    with tempfile.TemporaryDirectory() as scratch:
        empty = prepare(EMPTY, Path(scratch))
        call_ms = {
            peer.title: peer.time(empty, 1, method.seconds).median_ms for peer in method.contenders[1:]
        }

    text = report.markdown(method, results, call_ms)
    print(text, end="")
    if arguments.write:
        titles = [contender.title for contender in method.contenders]
        replace_file(PAGE.with_suffix(".svg"), chart.svg(titles, results))
        replace_file(PAGE, page_with(MARKER, f"\n{text}\n![The ratios as a bar chart](performance.svg)\n\n"))


if __name__ == "__main__":
    with exit_on_error("bench"):
        main()
