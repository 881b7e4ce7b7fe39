"""Times training steps of Sinter and of PyTorch from the same weights, and prints the results as Markdown."""

import importlib.metadata
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import report
from command import measure_each
from contender import Contender, Timing
from measure import Method, Result, Work
from options import built_program, parse_arguments
from page import PAGE, page_with, replace_file
from process import ENVIRONMENT, ROOT, BenchError, Dialogue, exit_on_error, output_of
from tables import figure, table
from torch_models import TRAININGS, Training

MARKER = "training"
COMPARED_STEPS = 4
LOSS_TOLERANCE = 1e-3

# The order in which they are started and listed.
SINTER, EAGER, COMPILED, UNFUSED = range(4)


@dataclass(frozen=True)
class Outcome:
    result: Result
    reports: Sequence[Mapping[str, Any]]  # what each contender says of itself as it starts


def sinter_contender(build: Path) -> Contender:
    program = built_program(build, "sinter_train")
    return Contender("Sinter", output_of([program, "--version"]).strip(), [program])


def torch_contender(title: str, *options: str) -> Contender:
    program: list[str | Path] = [sys.executable, Path(__file__).with_name("torch_train.py"), *options]
    return Contender(title, importlib.metadata.version("torch"), program)


def training_command(contender: Contender, work: Work, *options: str | Path) -> list[str | Path]:
    return [*contender.program, work.name, *contender.options, "--json", *options]


def largest_difference(losses: Sequence[float | None], expected: Sequence[float]) -> float:
    """NaN if a loss is, which JSON gives as null."""
    return float(np.abs(np.array(losses, dtype=float) - expected).max())


class Trainee:
    """A contender that has compiled its step and taken the first few, and now waits to be timed."""

    def __init__(self, dialogue: Dialogue) -> None:
        self.dialogue = dialogue
        self.report = dialogue.read()

    def time(self, seconds: float) -> Timing:
        return Timing(self.dialogue.ask(str(seconds))["median_ms"], self.report["compile_ms"])


def measure(method: Method, work: Work, files: Sequence[str | Path], threads: int) -> Outcome:
    sinter = method.contenders[SINTER]
    unfused = replace(
        sinter, title="Sinter without backward fusion", options=[*sinter.options, "--no-backward-fusion"]
    )
    contenders = [*method.contenders, unfused]
    options = [*files, "--threads", str(threads), "--steps", str(COMPARED_STEPS), "--rounds"]
    with ExitStack() as stack:
        trainees = [
            Trainee(stack.enter_context(closing(Dialogue(training_command(contender, work, *options)))))
            for contender in contenders
        ]
        for contender, trainee in zip(contenders, trainees, strict=True):
            difference = largest_difference(trainee.report["losses"], trainees[EAGER].report["losses"])
            if not difference <= LOSS_TOLERANCE:
                raise BenchError(
                    f"{contender.title} and {contenders[EAGER].title} disagree on {work.title}: "
                    f"a loss differs by {difference:.3g}, where {LOSS_TOLERANCE:g} is allowed"
                )
        result = method.alternate(work, threads, [trainee.time for trainee in trainees])
    return Outcome(result, [trainee.report for trainee in trainees])


def start_table(titles: Sequence[str], outcomes: Sequence[Outcome]) -> str:
    header = ["Training step", "Threads"]
    header += [f"{titles[index]}: compile, s" for index in (SINTER, COMPILED)]
    header += [f"{titles[index]}: fastest AdamW" for index in (EAGER, COMPILED)]
    rows = [
        [
            outcome.result.workload.title,
            str(outcome.result.threads),
            *(
                figure(each["compile_ms"] / 1e3) + (" (from its cache)" if each.get("cached") else "")
                for each in (outcome.reports[SINTER], outcome.reports[COMPILED])
            ),
            *(outcome.reports[index]["optimizer"] for index in (EAGER, COMPILED)),
        ]
        for outcome in outcomes
    ]
    return table(header, rows)


def fusion_table(outcomes: Sequence[Outcome]) -> str:
    header = ["Training step", "Threads", "Kernels", "Arena, MiB", "Time, ms", "Ratio"]
    rows = []
    for outcome in outcomes:
        result, reports, order = outcome.result, outcome.reports, (UNFUSED, SINTER)
        rows.append(
            [
                result.workload.title,
                str(result.threads),
                " → ".join(str(reports[index]["kernels"]) for index in order),
                " → ".join(figure(reports[index]["arena_bytes"] / 2**20) for index in order),
                " → ".join(report.time_cell(result, index) for index in order),
                f"{result.speed_up(UNFUSED):.2f}",
            ]
        )
    return table(header, rows)


def markdown(method: Method, outcomes: Sequence[Outcome]) -> str:
    titles = [contender.title for contender in method.contenders]
    results = [replace(each.result, timings=each.result.timings[:UNFUSED]) for each in outcomes]
    parts = [
        report.setting(method, results),
        report.speed_table("Training step", titles, results),
        start_table(titles, outcomes),
        "What backward fusion saves, from off to on:",
        fusion_table(outcomes),
    ]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    arguments = parse_arguments("tools/bench/run training", __doc__, list(TRAININGS))
    # Compiling the transformer takes torch.compile minutes, and its own cache is in a temporary folder.
    ENVIRONMENT.setdefault("TORCHINDUCTOR_CACHE_DIR", str(ROOT / ".cache/bench/inductor"))
    contenders = [
        replace(sinter_contender(arguments.build), options=["--isa", arguments.isa] if arguments.isa else []),
        torch_contender("PyTorch eager"),
        torch_contender("torch.compile", "--compile"),
    ]
    method = Method(
        contenders, built_program(arguments.build, "sinter_limits"), arguments.rounds, arguments.seconds
    )
    trainings = list(TRAININGS.values())
    outcomes = measure_each(arguments, MARKER, trainings, Training.write_files, partial(measure, method))
    text = markdown(method, outcomes)
    print(text, end="")
    if arguments.write:
        replace_file(PAGE, page_with(MARKER, f"\n{text}\n"))


if __name__ == "__main__":
    with exit_on_error("bench"):
        main()
