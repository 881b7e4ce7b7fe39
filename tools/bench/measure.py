"""The method: compare the outputs, then time the contenders and the machine in alternating rounds."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from process import BenchError, output_of
from workloads import Files, Workload

# The largest difference allowed, as a share of an output's largest magnitude. Reordered f32 sums stay well
# inside it; 16-bit arithmetic does not.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Timing:
    median_ms: float
    compile_ms: float
    peak_rss_bytes: int


@dataclass(frozen=True)
class Limits:
    isa: str
    vector_bits: int
    flops_per_second: float  # of one core
    bytes_per_second: float


@dataclass(frozen=True)
class Contender:
    """A program with the `run` and `bench` commands of Sinter's CLI."""

    title: str
    version: str
    program: Sequence[str | Path]
    options: Sequence[str] = ()

    def invoke(self, command: str, files: Files, threads: int, *more: str) -> str:
        inputs = [word for name, path in files.inputs.items() for word in ("--input", f"{name}={path}")]
        options = ["--threads", str(threads), *self.options, *more]
        return output_of([*self.program, command, files.model, *inputs, *options])

    def outputs(self, files: Files, threads: int) -> list[NDArray[Any]]:
        with tempfile.TemporaryDirectory() as folder:
            self.invoke("run", files, threads, "--output-dir", folder)
            count = len(list(Path(folder).glob("output_*.npy")))
            return [np.load(f"{folder}/output_{index}.npy") for index in range(count)]

    def time(self, files: Files, threads: int, seconds: float) -> Timing:
        report = json.loads(self.invoke("bench", files, threads, "--json", "--seconds", str(seconds)))
        return Timing(report["median_ms"], report["compile_ms"], report["peak_rss_bytes"])


@dataclass(frozen=True)
class Result:
    """One workload at one thread count. Each list has an entry for each round."""

    workload: Workload
    threads: int
    timings: Sequence[Sequence[Timing]]  # for Sinter, then each peer
    limits: Sequence[Limits]

    def median_ms(self, contender: int) -> float:
        return statistics.median(timing.median_ms for timing in self.timings[contender])

    def spread(self, contender: int) -> float:
        """Half the range of the rounds' medians, as a share of their median."""
        times = [timing.median_ms for timing in self.timings[contender]]
        return (max(times) - min(times)) / 2 / self.median_ms(contender)

    def speed_up(self, peer: int) -> float:
        return self.median_ms(peer) / self.median_ms(0)

    def least_ms(self) -> float:
        """The time that the machine's limit allows, or 0 for a workload that has none."""
        flop_rate = self.threads * max(limits.flops_per_second for limits in self.limits)
        byte_rate = max(limits.bytes_per_second for limits in self.limits)
        return 1e3 * max(self.workload.flops / flop_rate, self.workload.bytes_moved / byte_rate)


def disagreement(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> str | None:
    if len(actual) != len(expected) or not expected:
        return f"they give {len(actual)} and {len(expected)} outputs"
    for index, (a, b) in enumerate(zip(actual, expected, strict=True)):
        if a.dtype != b.dtype or a.shape != b.shape:
            return f"output {index} is {a.dtype}{list(a.shape)} and {b.dtype}{list(b.shape)}"
        difference, allowed = np.abs(a - b).max(), TOLERANCE * np.abs(b).max()
        if not (np.isfinite(difference) and difference <= allowed):
            return f"output {index} differs by {difference:.3g}, where {allowed:.3g} is allowed"
    return None


@dataclass(frozen=True)
class Method:
    contenders: Sequence[Contender]  # Sinter first
    limits_program: Path
    rounds: int
    seconds: float

    def compare_outputs(self, workload: Workload, files: Files, threads: int) -> None:
        sinter, *peers = self.contenders
        actual = sinter.outputs(files, threads)
        for peer in peers:
            if problem := disagreement(actual, peer.outputs(files, threads)):
                raise BenchError(f"{sinter.title} and {peer.title} disagree on {workload.title}: {problem}")

    def measure_limits(self, workload: Workload, threads: int) -> Limits:
        # A copy within as many bytes as the workload moves gets the same help from the caches.
        size = workload.bytes_moved or 1 << 20
        return Limits(**json.loads(output_of([self.limits_program, str(threads), str(size)])))

    def measure(self, workload: Workload, files: Files, threads: int) -> Result:
        self.compare_outputs(workload, files, threads)
        timings: list[list[Timing]] = [[] for _ in self.contenders]
        limits = []
        order = list(enumerate(self.contenders))
        for _ in range(self.rounds):
            limits.append(self.measure_limits(workload, threads))
            for index, contender in order:
                timings[index].append(contender.time(files, threads, self.seconds))
            order.reverse()
        return Result(workload, threads, timings, limits)
