"""Runs the programs that a benchmark consists of, each in a process of its own."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

# NumPy's BLAS would start threads that spin beside the ones being timed.
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}


class BenchError(Exception):
    """Why no trustworthy result can be given."""


@contextmanager
def exit_on_error(program: str) -> Iterator[None]:
    try:
        yield
    except (BenchError, OSError) as error:
        sys.exit(f"{program}: {error}")


def output_of(command: Sequence[str | Path]) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT, check=False)
    except OSError as error:
        raise BenchError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise BenchError(f"{shlex.join(words)} exited with {done.returncode}:\n{done.stderr.strip()}")
    return done.stdout


class Dialogue:
    """A program that stays running, writes lines of JSON, and sleeps until it is sent a line."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        self.words = [str(word) for word in command]
        self.process = subprocess.Popen(
            self.words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT
        )

    def read(self) -> dict[str, Any]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise BenchError(f"{shlex.join(self.words)} exited with {self.process.wait()}")
        return dict(json.loads(line))

    def ask(self, line: str) -> dict[str, Any]:
        with suppress(BrokenPipeError):  # reading tells how it ended
            print(line, file=self.process.stdin, flush=True)
        return self.read()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
