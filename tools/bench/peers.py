"""The peers. Each is one entry of PEERS, and this program gives each Sinter's `run`, `bench` and decoding."""

import argparse
import importlib
import json
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

WARM_UP_SHARE = 0.2  # of the time that is measured
LEAST_CALLS = 3


@dataclass(frozen=True)
class Session:
    call: Callable[[], object]  # from input buffers to output buffers
    outputs: Callable[[], Sequence[NDArray[Any]]]  # of the last call


@dataclass(frozen=True)
class Peer:
    title: str
    package: str  # imported before the clock starts, and passed to `load`
    load: Callable[[ModuleType, Path, Arrays, int], Session]
    # Gives a function from a decoder's inputs, but for the cache that it keeps itself, to the logits.
    load_decoder: Callable[[ModuleType, Path, int], Callable[[Arrays], NDArray[Any]]]


def onnxruntime_session(ort: ModuleType, model: Path, threads: int) -> Any:  # noqa: ANN401
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load_onnxruntime(ort: ModuleType, model: Path, inputs: Arrays, threads: int) -> Session:
    session = onnxruntime_session(ort, model, threads)
    # With a binding, a call converts no arrays, and writes to the buffers that the first call allocated.
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name, "cpu")
    return Session(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)


def load_onnxruntime_decoder(ort: ModuleType, model: Path, threads: int) -> Callable[[Arrays], NDArray[Any]]:
    session = onnxruntime_session(ort, model, threads)
    cache = {
        port.name: ort.OrtValue.ortvalue_from_numpy(
            np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        )
        for port in session.get_inputs()
        if port.name.startswith("past_key_values")
    }
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in cache)]

    # Each `present` becomes the next `past` as it is, with no copy outside the model.
    def step(inputs: Arrays) -> NDArray[Any]:
        values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in inputs.items()}
        logits, *presents = session.run_with_ort_values(outputs, values | cache)
        cache.update(zip(list(cache), presents, strict=True))
        return np.asarray(logits.numpy())

    return step


PEERS = {"onnxruntime": Peer("ONNX Runtime", "onnxruntime", load_onnxruntime, load_onnxruntime_decoder)}


def peak_rss_bytes() -> int:
    """Not ru_maxrss, which starts from the size of the parent process."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM:"))


def time_calls(call: Callable[[], object], seconds: float, least: int) -> list[float]:
    times: list[float] = []
    end = start = time.perf_counter()
    deadline = start + seconds
    while end < deadline or len(times) < least:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        times.append(end - start)
    return times


def decode(peer: Peer, package: ModuleType, arguments: argparse.Namespace) -> dict[str, object]:
    """As sinter_decode does: the prompt, and then one greedy token at a time."""
    start = time.perf_counter()
    step = peer.load_decoder(package, arguments.model, arguments.threads)
    compile_seconds = time.perf_counter() - start
    ids, held = np.load(arguments.ids), 0
    tokens, times = [], []
    for _ in range(1 + arguments.steps):
        positions = np.arange(held, held + ids.size, dtype=np.int64)[None]
        held += ids.size
        inputs = {"input_ids": ids, "attention_mask": np.ones((1, held), np.int64), "position_ids": positions}
        start = time.perf_counter()
        logits = step(inputs)
        times.append(time.perf_counter() - start)
        ids = logits[:, -1:].argmax(-1)
        tokens.append(ids.item())
    return {
        "compile_ms": 1e3 * compile_seconds,
        "token_ms": 1e3 * statistics.median(times[1:]),
        "tokens": tokens,
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("command", choices=["run", "bench", "decode"])
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", action="append", default=[], metavar="NAME=FILE")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--output-dir", type=Path, default=Path())
    parser.add_argument("--ids", type=Path, help="the prompt to decode from")
    parser.add_argument("--steps", type=int, default=1)
    parser.add_argument("--json", action="store_true", help="the only format")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    # Python and NumPy are not counted against the peer.
    interpreter_bytes = peak_rss_bytes()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    peer = PEERS[arguments.peer]
    package = importlib.import_module(peer.package)
    if arguments.command == "decode":
        print(json.dumps(decode(peer, package, arguments)))
        return
    inputs = {name: np.load(path) for name, path in (each.split("=", 1) for each in arguments.input)}

    start = time.perf_counter()
    session = peer.load(package, arguments.model, inputs, arguments.threads)
    compile_seconds = time.perf_counter() - start

    if arguments.command == "run":
        session.call()
        for index, output in enumerate(session.outputs()):
            np.save(arguments.output_dir / f"output_{index}.npy", output)
        return
    time_calls(session.call, WARM_UP_SHARE * arguments.seconds, least=2)
    # Before the list of times can add to it.
    peak_bytes = peak_rss_bytes() - interpreter_bytes
    median_seconds = statistics.median(time_calls(session.call, arguments.seconds, LEAST_CALLS))
    result = {
        "compile_ms": 1e3 * compile_seconds,
        "median_ms": 1e3 * median_seconds,
        "peak_rss_bytes": peak_bytes,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
