"""Times a token of Sinter's greedy decoding with a KV cache, after a prompt."""

import json
from pathlib import Path

from contender import Files, Timing
from process import output_of

STEPS = 24


def time_token(sinter_decode: Path, files: Files, threads: int, *more: str) -> Timing:
    options = ["--ids", str(files.inputs["input_ids"]), "--steps", str(STEPS), "--threads", str(threads)]
    report = json.loads(output_of([sinter_decode, files.model, "--rounds", "1", *options, *more]))
    return Timing(report["token_ms"], report["compile_ms"], tokens=tuple(report["tokens"]))
