"""Times Sinter on a GPU beside PyTorch, eager and compiled, and prints the results as Markdown."""

import argparse
import importlib
import statistics
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np
from contender import Contender, Files, disagreement
from gpu_workloads import TOLERANCES, Arrays, Tensor, Tensors, Workload, workloads
from process import BenchError, output_of
from tables import figure, table
from timing import LEAST_CALLS, WARM_UP_SHARE, time_calls

TITLES = ["Sinter", "PyTorch eager", "torch.compile"]
TORCH_DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
# torch.compile runs a function as it is, then records its CUDA Graph, and only then replays it.
WARM_UP_CALLS = 3
# In a row, so that waiting for the GPU adds little to each.
COPIES = 20


class Bench:
    def __init__(self, torch: ModuleType, sinter: Path, seconds: float, scratch: Path) -> None:
        self.torch, self.sinter, self.seconds, self.scratch = torch, sinter, seconds, scratch

    def median_ms(self, call: Callable[[], object]) -> float:
        """Each call is waited for, as in `sinter bench`."""

        def complete() -> None:
            call()
            self.torch.cuda.synchronize()

        time_calls(complete, WARM_UP_SHARE * self.seconds, WARM_UP_CALLS)
        return 1e3 * statistics.median(time_calls(complete, self.seconds, LEAST_CALLS))

    def copy_bytes_per_second(self, bytes_moved: int) -> float:
        """Counting both the bytes read and those written."""
        source = self.torch.rand(bytes_moved // 8, device="cuda")
        target = self.torch.empty_like(source)
        return (
            COPIES * bytes_moved / self.median_ms(lambda: [target.copy_(source) for _ in range(COPIES)]) * 1e3
        )

    def write_files(self, workload: Workload, inputs: Arrays) -> Files:
        model = self.scratch / f"{workload.model.name}.sg"
        if not model.exists():
            # This moves the weights to a data file, so that they are parsed only once.
            source = self.scratch / "source.sg"
            source.write_text(workload.model.text(), encoding="utf-8")
            output_of([self.sinter, "dump", source, "--after", "import", "-o", model])
        paths = {name: self.scratch / f"{name}.npy" for name in inputs}
        for name, path in paths.items():
            np.save(path, inputs[name])
        return Files(model, paths)

    def torch_calls(self, workload: Workload, inputs: Arrays) -> list[Callable[[], Tensor]]:
        torch, model = self.torch, workload.model
        tensors = {}
        for name, array in {**model.draw_weights(), **inputs}.items():
            tensor = torch.from_numpy(array).to("cuda")
            is_float = array.dtype == np.float32
            tensors[name] = tensor.to(getattr(torch, TORCH_DTYPES[model.dtype])) if is_float else tensor

        def forward(given: Tensors) -> Tensor:
            return model.forward(torch, given)

        torch.compiler.reset()
        # Or else each replay of the CUDA Graph would first copy them.
        for tensor in tensors.values():
            torch._dynamo.mark_static_address(tensor)
        compiled = torch.compile(forward, mode="reduce-overhead", dynamic=False, fullgraph=True)

        def replay() -> Tensor:
            torch.compiler.cudagraph_mark_step_begin()
            return compiled(tensors)

        return [lambda: forward(tensors), replay]

    def measure(self, workload: Workload) -> list[float]:
        """The time of each of TITLES, once their outputs agree."""
        inputs = workload.draw_inputs(np.random.default_rng(1))
        files = self.write_files(workload, inputs)
        calls = self.torch_calls(workload, inputs)
        sinter = Contender("Sinter", "", [self.sinter], ["--target", "cuda", "--no-cache"])
        actual = [output.astype(np.float32) for output in sinter.outputs(files, 1)]
        for title, call in zip(TITLES[1:], calls, strict=True):
            for _ in range(WARM_UP_CALLS):
                call()
            if problem := disagreement(
                actual, [call().float().cpu().numpy()], TOLERANCES[workload.model.dtype]
            ):
                raise BenchError(f"Sinter and {title} disagree: {problem}")
        return [sinter.time(files, 1, self.seconds, "--on-device").median_ms, *map(self.median_ms, calls)]

    def rates(self, workload: Workload, times: list[float]) -> str:
        if workload.flops:
            return " / ".join(figure(workload.flops / ms / 1e9) for ms in times) + " TFLOP/s"
        if workload.bytes_moved:
            limit = self.copy_bytes_per_second(workload.bytes_moved)
            shares = " / ".join(f"{1e3 * workload.bytes_moved / ms / limit:.0%}" for ms in times)
            return f"{shares} of a copy's {figure(limit / 1e9)} GB/s"
        return ""

    def row(self, workload: Workload) -> list[str]:
        times = self.measure(workload)
        return [
            workload.title,
            *map(figure, times),
            f"{times[2] / times[0]:.2f}",
            self.rates(workload, times),
        ]


def run(bench: Bench, tiny: bool) -> bool:
    """Goes on after a workload fails, and returns whether none did."""
    chosen = workloads(tiny)
    rows = []
    for workload in chosen:
        try:
            rows.append(bench.row(workload))
            print(f"bench: {', '.join(rows[-1])}", file=sys.stderr)
        except BenchError as error:
            print(f"bench: {workload.title} failed: {error}", file=sys.stderr)
        except RuntimeError:
            print(f"bench: {workload.title} failed in PyTorch:\n{traceback.format_exc(-3)}", file=sys.stderr)
    print(
        f"{bench.torch.cuda.get_device_name()}; {output_of([bench.sinter, '--version']).strip()}, "
        f"PyTorch {bench.torch.__version__}, with CUDA Graphs in torch.compile and TF32 off.\n"
        f"A time is the median over {bench.seconds:g} s of one run on device buffers and the wait for it; "
        "PyTorch's include Python.\n"
        "The ratio is torch.compile's time over Sinter's, so above 1 Sinter is faster.\n"
    )
    print(table(["Workload", *(f"{title}, ms" for title in TITLES), "Ratio", "Rates"], rows))
    return len(rows) == len(chosen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sinter", type=Path, help="the command-line program")
    parser.add_argument("--tiny", action="store_true", help="sizes that only show whether all this works")
    arguments = parser.parse_args()
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        sys.exit(f"bench: PyTorch {torch.__version__} cannot use the GPU")
    torch.set_float32_matmul_precision("highest")
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        bench = Bench(torch, arguments.sinter.resolve(), 0.05 if arguments.tiny else 1, Path(scratch))
        return 0 if run(bench, arguments.tiny) else 1


if __name__ == "__main__":
    sys.exit(main())
