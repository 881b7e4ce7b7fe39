"""Compares Sinter with ONNX Runtime on random models. That shows a mistake which Sinter's importer or its
reference evaluator makes, and which all of its back ends would therefore share."""

import argparse
import importlib
import subprocess
import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from contender import Files, load_outputs
from onnx.reference import ReferenceEvaluator
from options import add_build_option, built_program
from process import BenchError, exit_on_error
from random_models import elementwise, images, layers, movement
from random_models.model import Array, Model, RejectedError, differs, open_session
from runtimes.onnx_runtime import ort

MOVES = [*elementwise.MOVES, *movement.MOVES, *layers.MOVES, *images.MOVES]
# As a share of a tensor's largest magnitude, or of 1.
TOLERANCE = 2e-4
UNSUPPORTED_STATUS = 3
# Refusing a model must not become the way to pass.
MOST_REFUSED = 0.05


def grow(seed: int) -> Model:
    m = Model(seed)
    dtype = m.pick(np.float32, np.float32, np.float32, np.float32, np.float64, np.int32, np.int64)
    pool = [m.define(m.draw([m.between(1, 9) for _ in range(m.between(1, 4))], dtype), m.inputs)]
    for wanted in range(m.between(1, 6)):
        while len(m.nodes) <= wanted:
            usable = [value for value in pool if value.array.size > 0 or m.one_in(2)]
            with suppress(RejectedError):
                pool.append(m.pick(*MOVES)(m, m.pick(*usable) if m.one_in(5) else usable[-1]))
    return m


@dataclass(frozen=True)
class Verdict:
    outcome: str  # agrees, refused, unjudged, upheld or WRONG
    detail: str = ""


def agree(actual: Sequence[Array], expected: Sequence[Array]) -> bool:
    return not any(
        differs(np.asarray(a), np.asarray(e), TOLERANCE) for a, e in zip(actual, expected, strict=True)
    )


def judge(sinter: Path, model: onnx.ModelProto, inputs: dict[str, Array]) -> Verdict:
    """Where the two differ, the specification's own implementation may uphold Sinter."""
    try:
        expected = open_session(model).run(None, inputs)
    except Exception as error:  # it ran each node alone, but its shape inference may fail on the whole
        return Verdict("unjudged", str(error))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = Files(folder / "model.onnx", {name: folder / f"{name}.npy" for name in inputs})
        onnx.save(model, files.model)
        for name, path in files.inputs.items():
            np.save(path, inputs[name])
        command = [sinter, "run", *files.arguments(), "--output-dir", folder, "--no-cache", "--threads", "1"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            outcome = "refused" if done.returncode == UNSUPPORTED_STATUS else "WRONG"
            return Verdict(outcome, f"status {done.returncode}: {' '.join(done.stderr.split())}")
        actual = load_outputs(folder)
    if agree(actual, expected):
        return Verdict("agrees")
    with suppress(Exception):  # it lacks some variants, and says so in many ways
        if agree(actual, ReferenceEvaluator(model).run(None, inputs)):
            return Verdict("upheld")
    return Verdict("WRONG", f"Sinter gives {actual}\nONNX Runtime gives {expected}")


def judge_nodes(sinter: Path, m: Model, nodes: Sequence[onnx.NodeProto]) -> Verdict:
    read = {name for node in nodes for name in node.input}
    outputs = [name for node in nodes for name in node.output if name not in read or m.one_in(5)]
    model = m.to_proto(nodes, outputs, symbolic=True)
    verdict = judge(sinter, model, {each.name: m.values[each.name].array for each in model.graph.input})
    if verdict.outcome in ("agrees", "refused"):
        return verdict
    return Verdict(verdict.outcome, f"{onnx.printer.to_text(model)}\n{verdict.detail}")


def judge_seed(sinter: Path, m: Model) -> Verdict:
    """A difference is laid at the first node that shows one by itself, if there is such a node."""
    whole = judge_nodes(sinter, m, m.nodes)
    if whole.outcome in ("agrees", "refused", "unjudged") or len(m.nodes) == 1:
        return whole
    alone = (judge_nodes(sinter, m, [node]) for node in m.nodes)
    return next((verdict for verdict in alone if verdict.outcome in ("upheld", "WRONG")), whole)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run second-opinion", description=__doc__)
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="default: %(default)s")
    parser.add_argument("--count", type=int, default=500, metavar="N", help="default: %(default)s")
    parser.add_argument("--verbose", action="store_true", help="also show the refused and the upheld")
    parser.add_argument("--nnsmith", action="store_true", help="take the models from NNSmith")
    add_build_option(parser)
    arguments = parser.parse_args()
    sinter = built_program(arguments.build, "sinter")
    np.set_printoptions(threshold=40, precision=5, linewidth=160)
    with warnings.catch_warnings(action="ignore"):  # that NNSmith cannot draw its graphs
        make_model = importlib.import_module("random_models.smith").grow if arguments.nnsmith else grow
    outcomes: Counter[str] = Counter()
    operators = set()
    for seed in range(arguments.first, arguments.first + arguments.count):
        m = make_model(seed)
        verdict = judge_seed(sinter, m)
        outcomes[verdict.outcome] += 1
        if verdict.outcome == "agrees":
            operators |= {node.op_type for node in m.nodes}
        elif verdict.outcome == "WRONG" or arguments.verbose:
            print(f"seed {seed}: {verdict.outcome}: {verdict.detail}", flush=True)
    print(
        f"{outcomes['agrees']} models of {len(operators)} operators agree with "
        f"ONNX Runtime {ort.__version__}. On {outcomes['upheld']} it departs from the specification, "
        f"and {outcomes['unjudged']} it cannot run. Sinter refuses {outcomes['refused']}."
    )
    if outcomes["WRONG"]:
        raise BenchError(f"{outcomes['WRONG']} are wrong")
    if outcomes["refused"] + outcomes["unjudged"] > 1 + MOST_REFUSED * arguments.count:
        raise BenchError("too many are refused or unjudged")


if __name__ == "__main__":
    with exit_on_error("second-opinion"):
        main()
