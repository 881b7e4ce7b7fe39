"""Times a token of greedy decoding with a KV cache, after a prompt. Every round's tokens must agree."""

import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from contender import Files, Timing
from measure import Method, Result, Work
from peers import PEERS
from process import BenchError, output_of

STEPS = 24


def measure(method: Method, sinter_decode: Path, work: Work, files: Files, threads: int) -> Result:
    peers = Path(__file__).with_name("peers.py")
    programs: list[list[str | Path]] = [[sinter_decode, "--rounds", "1"]]
    programs += [[sys.executable, peers, name, "decode"] for name in PEERS]
    options = ["--ids", str(files.inputs["input_ids"]), "--steps", str(STEPS), "--threads", str(threads)]
    continuations: set[tuple[int, ...]] = set()

    def time(program: Sequence[str | Path], _seconds: float) -> Timing:
        report = json.loads(output_of([*program, files.model, *options]))
        continuations.add(tuple(report["tokens"]))
        if len(continuations) > 1:
            raise BenchError(f"the contenders disagree on {work.title}: they generate {continuations}")
        return Timing(report["token_ms"], report["compile_ms"])

    return method.alternate(work, threads, [partial(time, program) for program in programs])
