"""Times the compile of very deep and very wide graphs, each at two sizes, and prints a table in Markdown."""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from options import add_build_option, built_program
from process import exit_on_error, output_of
from tables import figure, table

UNARY = ("sin", "abs", "tanh", "neg", "exp")


def chain(nodes: int) -> Iterator[str]:
    """No two constants are alike, so no two kernels are."""
    yield "v0 = input f32[n,64]"
    for i in range(nodes // 3):
        yield f"a{i} = mul v{i} {1 + (i + 1) / 2**20}"
        yield f"v{i + 1} = {UNARY[i % len(UNARY)]} a{i}"
    yield f"return v{nodes // 3}"


def layers(nodes: int) -> Iterator[str]:
    yield "v0 = input f32[n,16]; w = input f32[16,16]"
    for i in range(nodes // 4):
        yield f"m{i} = matmul v{i} w; g{i} = gelu m{i}; r{i} = add g{i} v{i}; v{i + 1} = softmax r{i} axis=1"
    yield f"return v{nodes // 4}"


def fan(nodes: int) -> Iterator[str]:
    yield "x = input f32[n,64]"
    for i in range(nodes // 3):
        yield f"a{i} = add x {i + 1}; b{i} = {UNARY[i % len(UNARY)]} a{i}"
    yield f"y = concat {' '.join(f'b{i}' for i in range(nodes // 3))} axis=1; return y"


def ports(nodes: int) -> Iterator[str]:
    for i in range(nodes // 2):
        yield f"x{i} = input f32[n]; y{i} = {UNARY[i % len(UNARY)]} x{i}"
    yield f"return {', '.join(f'y{i}' for i in range(nodes // 2))}"


GRAPHS: dict[str, Callable[[int], Iterator[str]]] = {
    "A chain of elementwise ops": chain,
    "A chain of residual layers": layers,
    "Branches from one input, concatenated": fan,
    "Branches with an input and an output each": ports,
}


def measure(sinter: Path, lines: Iterator[str]) -> tuple[float, float]:
    """Seconds and MiB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.sg"
        path.write_text("\n".join(lines))
        report = json.loads(output_of([sinter, "bench", path, "--json", "--no-cache", "--seconds", "0.01"]))
    return report["compile_ms"] / 1e3, report["peak_rss_bytes"] / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run scale", description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000, metavar="N", help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="default: %(default)s")
    add_build_option(parser)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    sinter = built_program(arguments.build, "sinter")
    sizes = (arguments.nodes // 10, arguments.nodes)
    rows = []
    for title, graph in GRAPHS.items():
        rounds = [[measure(sinter, graph(nodes)) for nodes in sizes] for _ in range(arguments.rounds)]
        (few, _), (many, memory) = map(min, zip(*rounds, strict=True))
        rows.append([title, figure(few), figure(many), figure(many / few), figure(memory)])
    print(table(["Graph", *(f"{nodes:,} nodes, s" for nodes in sizes), "Ratio", "Peak memory, MiB"], rows))


if __name__ == "__main__":
    with exit_on_error("scale"):
        main()
