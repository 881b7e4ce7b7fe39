"""Runs one peer on one model. It loads the model and says so in a line of JSON. Then it answers each line
that gives it a number of seconds with a line of timings, and sleeps in between."""

import argparse
import importlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np
from runtimes import PEERS, Arrays, Decoder, Session, is_past
from timing import LEAST_CALLS, WARM_UP_SHARE, time_calls

Report = dict[str, object]
Timer = Callable[[float], Report]

# Longer than OpenMP's threads spin for, which would take a core from the next contender.
SETTLE_SECONDS = 0.25


def peak_rss_bytes() -> int:
    """Not ru_maxrss, which starts from the size of the parent process."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM:"))


def load_model(runtime: ModuleType, inputs: Arrays, arguments: argparse.Namespace) -> tuple[float, Timer]:
    start = time.perf_counter()
    session: Session = runtime.load(arguments.model, inputs, arguments.threads)
    compile_seconds = session.compile_seconds or time.perf_counter() - start
    Path("/proc/self/clear_refs").write_text("5")  # which starts the peak afresh
    time_calls(session.call, 0, least=2)
    # Before copies of the outputs, or lists of times, can add to it.
    peak_bytes = peak_rss_bytes()
    for index, output in enumerate(session.outputs()):
        np.save(arguments.output_dir / f"output_{index}.npy", output)

    def timer(seconds: float) -> Report:
        time_calls(session.call, WARM_UP_SHARE * seconds, least=1)
        median = statistics.median(time_calls(session.call, seconds, LEAST_CALLS))
        return {"median_ms": 1e3 * median, "peak_rss_bytes": peak_bytes - arguments.interpreter_bytes}

    return compile_seconds, timer


def load_decoder(runtime: ModuleType, inputs: Arrays, arguments: argparse.Namespace) -> tuple[float, Timer]:
    """As sinter_decode does: the prompt, and then one greedy token at a time."""
    pasts = {name: array for name, array in inputs.items() if is_past(name)}
    start = time.perf_counter()
    decoder: Decoder = runtime.load_decoder(arguments.model, pasts, arguments.threads)
    load_seconds = time.perf_counter() - start

    def generate(steps: int) -> tuple[list[int], list[float]]:
        step = decoder.start()
        ids, held = inputs["input_ids"], 0
        tokens, times = [], []
        for _ in range(1 + steps):
            positions = np.arange(held, held + ids.size, dtype=np.int64)[None]
            held += ids.size
            mask = np.ones((1, held), np.int64)
            start = time.perf_counter()
            logits = step({"input_ids": ids, "attention_mask": mask, "position_ids": positions})
            times.append(time.perf_counter() - start)
            ids = logits[:, -1:].argmax(-1)
            tokens.append(ids.item())
        return tokens, times[1:]

    def timer(_seconds: float) -> Report:
        tokens, times = generate(arguments.steps)
        return {"median_ms": 1e3 * statistics.median(times), "tokens": tokens}

    # A peer may leave its compiling until the first steps.
    *first_steps, steady_step = generate(3)[1]
    return load_seconds + sum(max(seconds - steady_step, 0) for seconds in first_steps), timer


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", action="append", default=[], metavar="NAME=FILE")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--output-dir", type=Path, default=Path())
    parser.add_argument("--steps", type=int, default=0, help="tokens to decode after the inputs' prompt")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    # Python and NumPy are not counted against the peer.
    arguments.interpreter_bytes = peak_rss_bytes()
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # So that the compile is a cold one.
    with tempfile.TemporaryDirectory(dir=arguments.output_dir) as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        runtime = importlib.import_module(PEERS[arguments.peer].module)
        inputs = {name: np.load(path) for name, path in (each.split("=", 1) for each in arguments.input)}
        compile_seconds, timer = (load_decoder if arguments.steps else load_model)(runtime, inputs, arguments)
        time.sleep(SETTLE_SECONDS)
        print(json.dumps({"compile_ms": 1e3 * compile_seconds}), file=answers)
        for line in sys.stdin:
            report = timer(float(line))
            time.sleep(SETTLE_SECONDS)
            print(json.dumps(report), file=answers)


if __name__ == "__main__":
    main()
