"""A peer that has loaded a model in a process of its own, and waits to be timed."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from contender import Files, Timing, load_outputs
from numpy.typing import NDArray
from process import Dialogue


class RunningPeer:
    def __init__(self, dialogue: Dialogue, folder: Path) -> None:
        self.dialogue, self.folder = dialogue, folder
        self.compile_ms = dialogue.read()["compile_ms"]

    def outputs(self) -> list[NDArray[Any]]:
        return load_outputs(self.folder)

    def time(self, seconds: float) -> Timing:
        report = self.dialogue.ask(str(seconds))
        tokens = tuple(report.get("tokens", ()))
        return Timing(report["median_ms"], self.compile_ms, report.get("peak_rss_bytes", 0), tokens)


@contextmanager
def running(name: str, files: Files, threads: int, steps: int = 0) -> Iterator[RunningPeer]:
    """With `steps`, it decodes that many tokens after the prompt that `files` holds."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--threads", str(threads), "--steps", str(steps), "--output-dir", folder]
        dialogue = Dialogue(
            [sys.executable, Path(__file__).with_name("peers.py"), name, *files.arguments(), *options]
        )
        try:
            yield RunningPeer(dialogue, Path(folder))
        finally:
            dialogue.close()
