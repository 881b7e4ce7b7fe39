"""Models from NNSmith, whose solver finds shapes that the moves here would not, as PyTorch exports them."""

import io
import random
import warnings
from contextlib import suppress

import onnx
import torch
from nnsmith.graph_gen import model_gen
from nnsmith.materialize.torch import TorchModelCPU
from onnx import helper, numpy_helper
from process import BenchError

from .model import MOST_ELEMENTS, Model, RejectedError

DTYPES = ["float32", "float64", "int32", "int64", "uint8", "int8", "bool"]
OPSET = 14


def export(seed: int) -> onnx.ModelProto:
    random.seed(seed)
    torch.manual_seed(seed)
    graph = model_gen(
        TorchModelCPU.operators(),
        method="concolic",
        max_nodes=8,
        seed=seed,
        max_elem_per_tensor=MOST_ELEMENTS // 2,
        dtype_choices=DTYPES,
    )
    network = TorchModelCPU.from_gir(graph.make_concrete()).torch_model.eval()
    inputs = tuple(torch.ones(each.shape, dtype=each.dtype.torch()) for each in network.input_like.values())
    file = io.BytesIO()
    torch.onnx.export(network, inputs, file, opset_version=OPSET, do_constant_folding=False, dynamo=False)
    return onnx.load_from_string(file.getvalue())


def replay(seed: int, graph: onnx.GraphProto) -> Model:
    """Without the nodes that are turned down, or that depend on one."""
    m = Model(seed)
    m.opset, m.symbolic = OPSET, set()
    for tensor in graph.initializer:
        m.define(numpy_helper.to_array(tensor), m.constants, tensor.name)
    for each in graph.input:
        kind = each.type.tensor_type
        shape = [dim.dim_value for dim in kind.shape.dim]
        m.define(m.draw(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type)), m.inputs, each.name)
    for node in graph.node:
        if node.op_type == "Constant":
            m.define(numpy_helper.to_array(node.attribute[0].t), m.constants, node.output[0])
        elif all(name in m.values for name in node.input if name):
            with suppress(RejectedError):
                m.append(node, exact=False)
    return m


def grow(seed: int) -> Model:
    attempts = random.Random(seed)
    failure = "every node is turned down"
    for _ in range(20):
        try:
            with warnings.catch_warnings(action="ignore"):
                graph = export(attempts.getrandbits(31)).graph
        except Exception as error:  # PyTorch lacks some operators for some dtypes, and says so in many ways
            failure = str(error)
            continue
        if (m := replay(seed, graph)).nodes:
            return m
    raise BenchError(f"NNSmith makes no model: {failure}")
