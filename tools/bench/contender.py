"""A program that runs and times a model, and whether two of them agree."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from process import output_of

# The largest difference allowed, as a share of an output's largest magnitude. Reordered f32 sums stay well
# inside it; 16-bit arithmetic does not.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Files:
    model: Path
    inputs: Mapping[str, Path]

    def arguments(self) -> list[str | Path]:
        inputs = [word for name, path in self.inputs.items() for word in ("--input", f"{name}={path}")]
        return [self.model, *inputs]


@dataclass(frozen=True)
class Timing:
    median_ms: float
    compile_ms: float
    peak_rss_bytes: int = 0  # while it runs, where that is measured
    tokens: tuple[int, ...] = ()  # that a decoder generated


def load_outputs(folder: Path) -> list[NDArray[Any]]:
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]


@dataclass(frozen=True)
class Contender:
    """A program with the `run` and `bench` commands of Sinter's CLI."""

    title: str
    version: str
    program: Sequence[str | Path] = ()  # none for a peer that is only named in a report
    options: Sequence[str] = ()

    def invoke(self, command: str, files: Files, threads: int, *more: str) -> str:
        options = ["--threads", str(threads), *self.options, *more]
        return output_of([*self.program, command, *files.arguments(), *options])

    def outputs(self, files: Files, threads: int) -> list[NDArray[Any]]:
        with tempfile.TemporaryDirectory() as folder:
            self.invoke("run", files, threads, "--output-dir", folder)
            return load_outputs(Path(folder))

    def time(self, files: Files, threads: int, seconds: float, *more: str) -> Timing:
        report = json.loads(self.invoke("bench", files, threads, "--json", "--seconds", str(seconds), *more))
        return Timing(report["median_ms"], report["compile_ms"], report["running_rss_bytes"])


def largest_share(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The largest difference, as a share of the largest expected magnitude."""
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def disagreement(
    actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]], tolerance: float = TOLERANCE
) -> str | None:
    if len(actual) != len(expected) or not expected:
        return f"they give {len(actual)} and {len(expected)} outputs"
    for index, (a, b) in enumerate(zip(actual, expected, strict=True)):
        if a.dtype != b.dtype or a.shape != b.shape:
            return f"output {index} is {a.dtype}{list(a.shape)} and {b.dtype}{list(b.shape)}"
        difference, allowed = np.abs(a - b).max(), tolerance * np.abs(b).max()
        if not (np.isfinite(difference) and difference <= allowed):
            return f"output {index} differs by {difference:.3g}, where {allowed:.3g} is allowed"
    return None
