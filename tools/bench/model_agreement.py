"""Checks that Sinter and ONNX Runtime give the same outputs on networks that PyTorch exports."""

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from contender import Contender, Files, disagreement, largest_share
from exports import EXPORTERS, PUBLISHED, SMALL, Export, make_missing
from numpy.typing import NDArray
from options import add_build_option, built_program
from process import BenchError, exit_on_error, output_of
from runtimes import onnx_runtime

TOLERANCE = 1e-3
# Between two samples, the first output must move by this many tolerances, or agreement would show little.
LEAST_SENSITIVITY = 10

EXPORTS = [
    *(Export(network) for network in PUBLISHED),
    *(Export(network, exporter) for network in SMALL for exporter in EXPORTERS),
]


def check_sensitivity(firsts: Sequence[NDArray[Any]]) -> None:
    shared = tuple(slice(size) for size in np.min([output.shape for output in firsts], axis=0))
    if not largest_share(firsts[0][shared], firsts[1][shared]) > LEAST_SENSITIVITY * TOLERANCE:
        raise BenchError("the output hardly depends on the inputs")


def compare(export: Export, sinter: Contender, threads: int, scratch: Path) -> str:
    cases = export.cases()
    if len(cases) < 2:
        raise BenchError(f"{export.folder} has fewer than two cases. Delete it")
    # Imported once and without inputs, so that no size can be fixed to suit a case.
    graph = scratch / "model.sg"
    output_of([*sinter.program, "dump", export.model, "--after", "import", "-o", graph])
    firsts, worst = [], 0.0
    for number, files in enumerate(cases):
        inputs = {name: np.load(path) for name, path in files.inputs.items()}
        session = onnx_runtime.load(files.model, inputs, threads)
        session.call()
        actual, expected = sinter.outputs(Files(graph, files.inputs), threads), session.outputs()
        if problem := disagreement(actual, expected, TOLERANCE):
            raise BenchError(f"in case {number}, {problem}")
        firsts.append(expected[0])
        worst = max(worst, *map(largest_share, actual, expected))
    check_sensitivity(firsts)
    shapes = ", ".join(str(list(output.shape)) for output in firsts)
    return f"agrees within {worst:.1e} of the largest magnitude, on outputs {shapes}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run models", description=__doc__)
    networks = [*PUBLISHED, *SMALL]
    parser.add_argument(
        "--networks", nargs="+", choices=networks, default=networks, metavar="NAME",
        help=f"of: {', '.join(networks)}",
    )  # fmt: skip
    add_build_option(parser)
    arguments = parser.parse_args()
    sinter = Contender("Sinter", "", [built_program(arguments.build, "sinter")], ["--no-cache"])
    exports = [export for export in EXPORTS if export.network in arguments.networks]
    make_missing(exports)
    failed = []
    for export in exports:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                outcome = compare(export, sinter, len(os.sched_getaffinity(0)), Path(scratch))
            print(f"{export.name}: {outcome}", flush=True)
        except BenchError as error:
            print(f"{export.name}: FAILED: {error}", flush=True)
            failed.append(export.name)
    if failed:
        raise BenchError(f"{len(failed)} of {len(exports)} failed: {', '.join(failed)}")
    print(f"All {len(exports)} agree with ONNX Runtime {onnx_runtime.ort.__version__} within {TOLERANCE:g}.")


if __name__ == "__main__":
    with exit_on_error("models"):
        main()
