"""Times Sinter and its peers on the same files, and prints the results as Markdown."""

import argparse
import importlib.metadata
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import chart
import decoding
import report
from command import measure_each
from contender import Contender, Files, Timing, disagreement
from measure import Method, Result, Work
from options import built_program, parse_arguments
from page import PAGE, page_with, replace_file
from process import BenchError, exit_on_error, output_of
from running_peer import running
from runtimes import PEERS
from workloads import EMPTY, WORKLOADS, prepare

MARKER = "bench"


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.program, limits, self.decoder = (
            built_program(arguments.build, name) for name in ("sinter", "sinter_limits", "sinter_decode")
        )
        version = output_of([self.program, "--version"]).strip().removeprefix("sinter ")
        self.isa = ["--isa", arguments.isa] if arguments.isa else []
        self.sinter = Contender("Sinter", version, [self.program], ["--no-cache", *self.isa])
        self.peers: list[str] = arguments.peers
        named = [
            Contender(PEERS[name].title, importlib.metadata.version(PEERS[name].package))
            for name in self.peers
        ]
        self.method = Method([self.sinter, *named], limits, arguments.rounds, arguments.seconds)
        self.load_ms: dict[str, float] = {}  # from an artifact, by workload

    def measure(self, work: Work, files: Files, threads: int) -> Result:
        if work.decodes:
            return self.measure_decoding(work, files, threads)
        if work.name not in self.load_ms:
            self.load_ms[work.name] = self.time_loading(files)
        actual = self.sinter.outputs(files, threads)
        with ExitStack() as stack:
            peers = [stack.enter_context(running(name, files, threads)) for name in self.peers]
            for name, peer in zip(self.peers, peers, strict=True):
                if problem := disagreement(actual, peer.outputs()):
                    raise BenchError(f"Sinter and {PEERS[name].title} disagree on {work.title}: {problem}")
            timers: list[Callable[[float], Timing]] = [
                partial(self.sinter.time, files, threads),
                *(peer.time for peer in peers),
            ]
            return self.method.alternate(work, threads, timers)

    def measure_decoding(self, work: Work, files: Files, threads: int) -> Result:
        with ExitStack() as stack:
            peers = [
                stack.enter_context(running(name, files, threads, decoding.STEPS)) for name in self.peers
            ]
            timers = [
                lambda _: decoding.time_token(self.decoder, files, threads, *self.isa),
                *(peer.time for peer in peers),
            ]
            result = self.method.alternate(work, threads, timers)
        continuations = {timing.tokens for rounds in result.timings for timing in rounds}
        if len(continuations) > 1:
            raise BenchError(f"the contenders disagree on {work.title}: they generate {continuations}")
        return result

    def time_loading(self, files: Files) -> float:
        with tempfile.TemporaryDirectory() as folder:
            artifact = Path(folder) / "model.sinter"
            output_of([self.program, "compile", files.model, "-o", artifact, *self.isa])
            return Contender("", "", [self.program]).time(Files(artifact, files.inputs), 1, 0).compile_ms

    def time_empty_calls(self) -> dict[str, float]:
        times = {}
        with tempfile.TemporaryDirectory() as scratch:
            for name in self.peers:
                with running(name, prepare(EMPTY, Path(scratch)), 1) as peer:
                    times[PEERS[name].title] = peer.time(self.method.seconds).median_ms
        return times


def main() -> None:
    names = [workload.name for workload in WORKLOADS]
    arguments = parse_arguments("tools/bench/run", __doc__, names, seconds=0.5, peers=list(PEERS))
    bench = Bench(arguments)
    results = measure_each(arguments, MARKER, WORKLOADS, prepare, bench.measure)
    text = report.markdown(bench.method, results, bench.time_empty_calls(), bench.load_ms)
    print(text, end="")
    if arguments.write:
        titles = [contender.title for contender in bench.method.contenders]
        replace_file(PAGE.with_suffix(".svg"), chart.svg(titles, results))
        replace_file(PAGE, page_with(MARKER, f"\n![The ratios as a bar chart](performance.svg)\n\n{text}\n"))


if __name__ == "__main__":
    with exit_on_error("bench"):
        main()
