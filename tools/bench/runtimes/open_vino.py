"""OpenVINO, tuned for latency and held to f32."""

import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Arrays, Decoder, Session, Step, present_name

# It reports each import over the network, unless it cannot import this.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
ov = importlib.import_module("openvino")


def compile_model(model: Path, threads: int, shapes: Arrays | None = None) -> Any:  # noqa: ANN401
    core = ov.Core()
    graph = core.read_model(model)
    if shapes:
        graph.reshape({name: list(array.shape) for name, array in shapes.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
    }
    return core.compile_model(graph, "CPU", settings)


def load(model: Path, inputs: Arrays, threads: int) -> Session:
    request = compile_model(model, threads, inputs).create_infer_request()
    for name, array in inputs.items():
        request.set_tensor(name, ov.Tensor(array))
    return Session(
        lambda: request.infer(share_outputs=True), lambda: [each.data for each in request.output_tensors]
    )


def load_decoder(model: Path, pasts: Arrays, threads: int) -> Decoder:
    compiled = compile_model(model, threads)
    # Two requests take turns, so that each reads the other's `present` where it lies.
    requests = [compiled.create_infer_request() for _ in range(2)]

    def start() -> Step:
        for name, array in pasts.items():
            requests[0].set_tensor(name, ov.Tensor(array))

        def step(inputs: Arrays) -> NDArray[Any]:
            current, following = requests
            results = current.infer(dict(inputs), share_inputs=True, share_outputs=True)
            for name in pasts:
                following.set_tensor(name, current.get_tensor(present_name(name)))
            requests.reverse()
            return np.asarray(results["logits"])

        return step

    return Decoder(start)
