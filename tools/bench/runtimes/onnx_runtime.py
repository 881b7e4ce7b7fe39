"""ONNX Runtime, with all its optimisations."""

import importlib
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Arrays, Decoder, Session, Step, present_name

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
ort = importlib.import_module("onnxruntime")


def open_session(model: Path, threads: int) -> Any:  # noqa: ANN401
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load(model: Path, inputs: Arrays, threads: int) -> Session:
    session = open_session(model, threads)
    # With a binding, a call converts no arrays, and writes to the buffers that the first call allocated.
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name, "cpu")
    return Session(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)


def load_decoder(model: Path, pasts: Arrays, threads: int) -> Decoder:
    session = open_session(model, threads)
    outputs = ["logits", *map(present_name, pasts)]

    def values_of(arrays: Arrays) -> dict[str, Any]:
        return {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}

    def start() -> Step:
        cache = values_of(pasts)

        # Each `present` becomes the next `past` as it is, with no copy outside the model.
        def step(inputs: Arrays) -> NDArray[Any]:
            logits, *presents = session.run_with_ort_values(outputs, values_of(inputs) | cache)
            cache.update(zip(pasts, presents, strict=True))
            return np.asarray(logits.numpy())

        return step

    return Decoder(start)
