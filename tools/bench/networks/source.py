"""The PyTorch function that computes what one of the benchmark's ONNX files does."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import onnx
import torch
from exports import EXPORTS, PUBLISHED, Export
from torch import Tensor, nn

from . import published, small
from .network import Network

# Those of the small kernels, which use no attributes.
OPERATORS: Mapping[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "Gemm": lambda x, weight, bias: torch.addmm(bias, x, weight),
    "Identity": torch.clone,
    "LayerNormalization": lambda x, weight, bias: nn.functional.layer_norm(x, weight.shape, weight, bias),
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Softmax": lambda x: torch.softmax(x, -1),
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Tanh": torch.tanh,
}


class Interpreted(nn.Module):  # type: ignore[misc]
    def __init__(self, graph: onnx.GraphProto) -> None:
        super().__init__()
        arrays = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        self.weights = nn.ParameterDict(
            {name: nn.Parameter(torch.tensor(each)) for name, each in arrays.items()}
        )
        self.nodes = [(OPERATORS[node.op_type], list(node.input), node.output[0]) for node in graph.node]
        self.results = [each.name for each in graph.output]

    def forward(self, inputs: Mapping[str, Tensor]) -> Sequence[Tensor]:
        values = {**inputs, **dict(self.weights.items())}
        for operator, operands, result in self.nodes:
            values[result] = operator(*(values[name] for name in operands))
        return [values[name] for name in self.results]


def build(name: str) -> Network:
    """With the same seeded weights each time."""
    torch.manual_seed(0)
    network: Network = getattr(published if name in (*PUBLISHED, "minilm") else small, name)()
    return network


def source_of(model: Path) -> Callable[[Mapping[str, Tensor]], Sequence[Tensor]]:
    if model.parent.parent == EXPORTS:
        network = build(Export.named(model.parent.name).network)
    elif model.stem == "minilm":
        network = build("minilm")
    else:
        return Interpreted(onnx.load(model).graph).eval()  # type: ignore[no-any-return]
    module = network.module.eval()
    return lambda inputs: network.call(module, inputs)
