"""What the benchmarks' programs share: each workload at each thread count, then the report."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from measure import Work
from page import page_with

W = TypeVar("W", bound=Work)
Prepared = TypeVar("Prepared")
Measured = TypeVar("Measured")


def measure_each(
    arguments: argparse.Namespace,
    marker: str,
    workloads: Sequence[W],
    prepare: Callable[[W, Path], Prepared],
    measure: Callable[[W, Prepared, int], Measured],
) -> list[Measured]:
    """`prepare` gets a folder that lasts while its workload is measured."""
    if arguments.write:
        page_with(marker, "")  # to fail now, and not after the measurements
    results = []
    for workload in workloads:
        if workload.name not in arguments.workloads:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            files = prepare(workload, Path(scratch))
            for threads in sorted(set(arguments.threads)):
                print(f"bench: {workload.title}, threads: {threads}", file=sys.stderr)
                results.append(measure(workload, files, threads))
    return results
