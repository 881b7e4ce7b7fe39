"""Runs the programs that a benchmark consists of, each in a process of its own."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# NumPy's BLAS would start threads that spin beside the ones being timed.
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}


class BenchError(Exception):
    """Why no trustworthy result can be given."""


def output_of(command: Sequence[str | Path]) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT, check=False)
    except OSError as error:
        raise BenchError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise BenchError(f"{shlex.join(words)} exited with {done.returncode}:\n{done.stderr.strip()}")
    return done.stdout
