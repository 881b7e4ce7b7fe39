"""What lower precision gains in speed and costs in accuracy, as Markdown."""

import argparse
import importlib
import math
import pydoc_data.topics
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import decoding
import numpy as np
import report
from contender import Contender, Files, Timing, largest_share
from measure import Method, Work
from numpy.typing import NDArray
from options import built_program, parse_arguments
from page import PAGE, page_with, replace_file
from process import exit_on_error, output_of
from running_peer import running
from tables import figure, table
from workloads import WORKLOADS, prepare

MARKER = "precision"
WEIGHTS = [["--weights", name] for name in ("f16", "bf16", "int8")]
BF16 = ["--precision", "bf16"]
QUANTISED = "minilm-quantised"
VARIANTS = {
    "gpt2-token": WEIGHTS,
    "minilm-1x16": [WEIGHTS[2], BF16],
    "bert-base": [WEIGHTS[0], WEIGHTS[2], BF16],
    "resnet50-1": [BF16],
}
PASSAGES, PASSAGE_TOKENS = 8, 256

Row = list[str]


def passages() -> NDArray[np.int64]:
    """Prose that every Python has: parts of its language reference."""
    topics = (
        pydoc_data.topics.topics[name] for name in ("objects", "execmodel", "exceptions", "specialnames")
    )
    tokenizer = importlib.import_module("transformers").AutoTokenizer.from_pretrained("openai-community/gpt2")
    ids = tokenizer(" ".join(" ".join(topics).split()), verbose=False)["input_ids"]
    return np.array(ids[: PASSAGES * PASSAGE_TOKENS], np.int64).reshape(PASSAGES, PASSAGE_TOKENS)


def perplexity(sinter: Contender, prompt: Files, ids: NDArray[np.int64]) -> float:
    inputs: dict[str, NDArray[Any]] = {
        name: np.repeat(np.load(path), len(ids), 0) for name, path in prompt.inputs.items()
    }
    inputs |= {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": np.tile(np.arange(ids.shape[1]), (len(ids), 1)),
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder) / f"{name}.npy" for name in inputs}
        for name, path in paths.items():
            np.save(path, inputs[name])
        logits = sinter.outputs(Files(prompt.model, paths), 2)[0][:, :-1]
    logits -= logits.max(-1, keepdims=True)
    chosen = np.take_along_axis(logits, ids[:, 1:, None], -1)[..., 0]
    return math.exp(float(np.mean(np.log(np.exp(logits).sum(-1)) - chosen, dtype=np.float64)))


def error_cell(actual: NDArray[Any], expected: NDArray[Any]) -> str:
    typical = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    return f"error {typical:.2%} in norm, at most {largest_share(actual, expected):.2%} of the largest output"


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        program, limits, self.decoder = (
            built_program(arguments.build, name) for name in ("sinter", "sinter_limits", "sinter_decode")
        )
        version = output_of([program, "--version"]).strip().removeprefix("sinter ")
        self.isa = ["--isa", arguments.isa] if arguments.isa else []
        self.sinter = Contender("Sinter", version, [program], ["--no-cache", *self.isa])
        self.method = Method([self.sinter], limits, arguments.rounds, arguments.seconds)
        self.threads = min(arguments.threads)
        self.setting = ""

    def speed_cells(self, work: Work, timers: Sequence[Callable[[float], Timing]]) -> list[Row]:
        """Each timer's time, its speed over the first's, and its peak memory."""
        result = self.method.alternate(work, self.threads, timers)
        self.setting = report.machine(self.method, [result])
        return [
            [
                report.time_cell(result, index),
                figure(1 / result.speed_up(index)),
                report.memory_cell(statistics.median_high(each.peak_rss_bytes for each in rounds)),
            ]
            for index, rounds in enumerate(result.timings)
        ]

    def compare_formats(self, work: Work, files: Files) -> list[Row]:
        variants = [[], *VARIANTS[work.name]]
        sinters = [replace(self.sinter, options=[*self.sinter.options, *flags]) for flags in variants]

        def time_token(flags: Sequence[str], _seconds: float) -> Timing:
            return decoding.time_token(self.decoder, files, self.threads, *self.isa, *flags)

        if work.decodes:
            ids = passages()
            scores = [perplexity(sinter, files, ids) for sinter in sinters]
            costs = [f"perplexity {score:.2f} ({score / scores[0] - 1:+.2%})" for score in scores]
            speeds = self.speed_cells(work, [partial(time_token, flags) for flags in variants])
        else:
            exact, *others = (sinter.outputs(files, self.threads)[0] for sinter in sinters)
            costs = ["", *(error_cell(output, exact) for output in others)]
            speeds = self.speed_cells(work, [partial(sinter.time, files, self.threads) for sinter in sinters])
        names = [f"`{' '.join(flags)}`" if flags else "f32" for flags in variants]
        return [
            [work.title, name, *speed, cost] for name, speed, cost in zip(names, speeds, costs, strict=True)
        ]

    def compare_quantised(self, work: Work, files: Files) -> list[Row]:
        """The model as ONNX Runtime's own tool quantises it, on both."""
        quantised = Files(next(iter(files.inputs.values())).with_name("quantised.onnx"), files.inputs)
        importlib.import_module("runtimes.onnx_runtime")  # which turns its telemetry off
        importlib.import_module("onnxruntime.quantization").quantize_dynamic(files.model, quantised.model)
        exact, ours = (self.sinter.outputs(each, self.threads)[0] for each in (files, quantised))
        with running("onnxruntime", quantised, self.threads) as peer:
            costs = ["", error_cell(ours, exact), error_cell(peer.outputs()[0], exact)]
            timers = [partial(self.sinter.time, each, self.threads) for each in (files, quantised)]
            speeds = self.speed_cells(work, [*timers, peer.time])
        names = ["f32", "a quantised file", "that file on ONNX Runtime"]
        return [
            [work.title, name, *speed, cost] for name, speed, cost in zip(names, speeds, costs, strict=True)
        ]


def main() -> None:
    arguments = parse_arguments("tools/bench/run precision", __doc__, [*VARIANTS, QUANTISED], seconds=0.5)
    if arguments.write:
        page_with(MARKER, "")  # to fail now, and not after the measurements
    bench = Bench(arguments)
    workloads = {workload.name: workload for workload in WORKLOADS}
    rows = []
    for name in arguments.workloads:
        workload = workloads["minilm-1x128" if name == QUANTISED else name]
        compare = bench.compare_quantised if name == QUANTISED else bench.compare_formats
        with tempfile.TemporaryDirectory() as scratch:
            rows += compare(workload, prepare(workload, Path(scratch)))
    header = ["Model", "As", "ms", "Speed over f32", "Peak memory, MiB", "Accuracy"]
    text = f"{bench.setting}\nThreads: {bench.threads}.\n\n{table(header, rows)}\n"
    print(text, end="")
    if arguments.write:
        replace_file(PAGE, page_with(MARKER, f"\n{text}\n"))


if __name__ == "__main__":
    with exit_on_error("precision"):
        main()
