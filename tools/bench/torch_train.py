"""Trains a workload with PyTorch, with the options and the output of `sinter_train --json`."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from timing import WARM_UP_SHARE, time_calls
from torch import Tensor
from torch._dynamo.utils import counters
from torch_models import TRAININGS

# These are as in train/main.cpp, which gives the reasons.
RESTART_AFTER = 200
FEWEST_STEPS = 3

TRIAL_SECONDS = 0.2  # for each kind of AdamW


@dataclass(frozen=True)
class Optimizer:
    title: str
    adamw: torch.optim.AdamW
    step: Callable[[], object]


def optimizers(model: torch.nn.Module, compiled: bool) -> list[Optimizer]:
    """The ordinary ways of taking AdamW's step."""

    def plain(title: str, **options: bool) -> Optimizer:
        adamw = torch.optim.AdamW(model.parameters(), **options)
        return Optimizer(title, adamw, adamw.step)

    fused, default = plain("fused", fused=True), plain("default")
    if compiled:
        return [fused, Optimizer("compiled", default.adamw, torch.compile(default.step))]
    return [fused, default, plain("foreach", foreach=True)]


class Trainer:
    def __init__(self, arguments: argparse.Namespace) -> None:
        model = TRAININGS[arguments.workload].model()
        self.model = model.parameters
        self.weights = load_file(arguments.weights)
        batches = load_file(arguments.batches)
        self.batches = [
            (x.clone(), y.clone()) for x, y in zip(batches["inputs"], batches["labels"], strict=True)
        ]
        self.steps = 0

        start = time.perf_counter()
        self.loss = (
            torch.compile(model.loss, fullgraph=True, dynamic=False) if arguments.compile else model.loss
        )
        self.loss(*self.batches[0]).backward()
        candidates = optimizers(self.model, arguments.compile)
        for candidate in candidates:
            candidate.step()
        self.compile_seconds = time.perf_counter() - start
        self.optimizer = min(
            candidates, key=lambda each: statistics.median(time_calls(each.step, TRIAL_SECONDS, 5))
        )
        self.restart()

    def restart(self) -> None:
        self.model.load_state_dict(self.weights)
        for state in self.optimizer.adamw.state.values():
            for tensor in state.values():
                tensor.zero_()
        self.steps = 0

    def step(self) -> Tensor:
        self.optimizer.adamw.zero_grad()
        loss = self.loss(*self.batches[self.steps % len(self.batches)])
        loss.backward()
        self.optimizer.step()
        self.steps += 1
        return loss

    def median_ms(self, seconds: float) -> float:
        def step() -> None:
            if self.steps >= RESTART_AFTER:
                self.restart()
            self.step()

        time_calls(step, WARM_UP_SHARE * seconds, least=1)
        return 1e3 * statistics.median(time_calls(step, seconds, FEWEST_STEPS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=TRAININGS)
    parser.add_argument("--weights", type=Path, required=True)
    parser.add_argument("--batches", type=Path, required=True)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--rounds", action="store_true")
    parser.add_argument("--json", action="store_true", help="the only format")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)

    trainer = Trainer(arguments)
    inductor = counters["inductor"]
    report = {
        "losses": [trainer.step().item() for _ in range(arguments.steps)],
        "compile_ms": 1e3 * trainer.compile_seconds,
        "cached": inductor["fxgraph_cache_hit"] > 0,
        "optimizer": trainer.optimizer.title,
    }
    print(json.dumps(report), flush=True)
    for seconds in sys.stdin if arguments.rounds else []:
        print(json.dumps({"median_ms": trainer.median_ms(float(seconds))}), flush=True)


if __name__ == "__main__":
    main()
