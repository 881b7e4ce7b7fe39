"""The peers. Each is a module here with `load` and `load_decoder`, and an entry of PEERS."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
# From a decoder's inputs, but for the cache that it keeps itself, to the logits.
Step = Callable[[Arrays], NDArray[Any]]


@dataclass(frozen=True)
class Peer:
    title: str
    package: str
    module: str


PEERS = {
    "onnxruntime": Peer("ONNX Runtime", "onnxruntime", "runtimes.onnx_runtime"),
    "openvino": Peer("OpenVINO", "openvino", "runtimes.open_vino"),
    "torch": Peer("torch.compile", "torch", "runtimes.torch_compile"),
}


@dataclass(frozen=True)
class Session:
    call: Callable[[], object]  # from input buffers to output buffers
    outputs: Callable[[], Sequence[NDArray[Any]]]  # of the last call
    compile_seconds: float | None = None  # where that is not all of the time to load


@dataclass(frozen=True)
class Decoder:
    start: Callable[[], Step]  # with an empty cache


def present_name(past: str) -> str:
    return past.replace("past_key_values", "present")


def is_past(name: str) -> bool:
    return name.startswith("past_key_values")
