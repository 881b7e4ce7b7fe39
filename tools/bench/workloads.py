"""The workloads. Each is one entry of WORKLOADS, with a function that makes its model and inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from contender import Files
from exports import Export, make_missing
from measure import Work
from numpy.typing import NDArray
from process import ROOT, output_of

Arrays = Mapping[str, NDArray[Any]]
Parts = tuple[onnx.ModelProto | Path, Arrays]

ROWS, COLUMNS = 4096, 1024
MATRIX = f"float[{ROWS},{COLUMNS}]"
MATRIX_BYTES = 4 * ROWS * COLUMNS

GPT2_VOCABULARY = 50257


@dataclass(frozen=True)
class Workload(Work):
    make: Callable[[np.random.Generator], Parts]


def prepare(workload: Workload, folder: Path) -> Files:
    model, inputs = workload.make(np.random.default_rng(0))
    if not isinstance(model, Path):
        onnx.save(model, folder / "model.onnx")
        model = folder / "model.onnx"
    paths = {name: folder / f"input_{index}.npy" for index, name in enumerate(inputs)}
    for name, path in paths.items():
        np.save(path, inputs[name])
    return Files(model, paths)


def normal(random: np.random.Generator, *shape: int) -> NDArray[np.float32]:
    return random.standard_normal(shape, dtype=np.float32)


def from_text(graph: str, weights: Arrays | None = None) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> workload {graph}')
    for name, weight in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.checker.check_model(model, full_check=True)
    return model


def exported(network: str) -> Path:
    export = Export(network)
    make_missing([export])
    return export.model


def transformer_flops(layers: int, width: int, batch: int, tokens: int) -> int:
    """With the usual feed-forward of four times the width."""
    return 2 * layers * batch * tokens * (12 * width * width + 2 * tokens * width)


def sentences(batch: int, tokens: int, random: np.random.Generator) -> Arrays:
    ids = random.integers(1000, 30000, (batch, tokens), dtype=np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def minilm(batch: int, tokens: int) -> Workload:
    def make(random: np.random.Generator) -> Parts:
        model = Path(output_of([ROOT / "tools/fetch-model", "minilm"]).strip())
        return model, sentences(batch, tokens, random)

    flops = transformer_flops(6, 384, batch, tokens)
    return Workload(f"minilm-{batch}x{tokens}", f"MiniLM {batch}x{tokens}", make, is_model=True, flops=flops)


def bert_base(random: np.random.Generator) -> Parts:
    return exported("bert_base"), sentences(1, 128, random)


def classifier(network: str, title: str, batch: int, flops_per_image: int) -> Workload:
    def make(random: np.random.Generator) -> Parts:
        return exported(network), {"pixel_values": normal(random, batch, 3, 224, 224)}

    name = f"{network.replace('_', '-')}-{batch}"
    return Workload(name, f"{title}, batch {batch}", make, is_model=True, flops=batch * flops_per_image)


def gpt2_prompt(random: np.random.Generator) -> Parts:
    inputs = {
        "input_ids": random.integers(GPT2_VOCABULARY, size=(1, 128), dtype=np.int64),
        "attention_mask": np.ones((1, 128), np.int64),
        "position_ids": np.arange(128, dtype=np.int64)[None],
    }
    past = [f"past_key_values.{layer}.{part}" for layer in range(12) for part in ("key", "value")]
    return exported("gpt2"), inputs | dict.fromkeys(past, np.zeros((1, 12, 0, 64), np.float32))


def chain(random: np.random.Generator) -> Parts:
    """sqrt(abs(tanh(x*y + x)) + 1) * sigmoid(y) - x"""
    model = from_text(f"""({MATRIX} x, {MATRIX} y) => ({MATRIX} z) <float one = {{1}}> {{
        a = Mul(x, y)  b = Add(a, x)  c = Tanh(b)  d = Abs(c)  e = Add(d, one)
        f = Sqrt(e)  g = Sigmoid(y)  h = Mul(f, g)  z = Sub(h, x)
    }}""")
    return model, {name: normal(random, ROWS, COLUMNS) for name in "xy"}


def softmax(random: np.random.Generator) -> Parts:
    return from_text(f"({MATRIX} x) => ({MATRIX} y) {{ y = Softmax(x) }}"), {
        "x": normal(random, ROWS, COLUMNS)
    }


def layer_norm(random: np.random.Generator) -> Parts:
    weights = {name: normal(random, COLUMNS) for name in "wb"}
    model = from_text(f"({MATRIX} x) => ({MATRIX} y) {{ y = LayerNormalization(x, w, b) }}", weights)
    return model, {"x": normal(random, ROWS, COLUMNS)}


def mlp(random: np.random.Generator) -> Parts:
    weights = {}
    for layer, (inputs, outputs) in enumerate(pairwise([64, 128, 64, 8])):
        weights[f"w{layer}"] = normal(random, inputs, outputs) / np.float32(inputs**0.5)
        weights[f"b{layer}"] = normal(random, outputs)
    graph = """(float[1,64] x) => (float[1,8] y) {
        a = Gemm(x, w0, b0)  b = Relu(a)  c = Gemm(b, w1, b1)  d = Relu(c)  y = Gemm(d, w2, b2)
    }"""
    return from_text(graph, weights), {"x": normal(random, 1, 64)}


def matmul(random: np.random.Generator) -> Parts:
    graph = "(float[512,512] x) => (float[512,512] y) { y = MatMul(x, w) }"
    return from_text(graph, {"w": normal(random, 512, 512)}), {"x": normal(random, 512, 512)}


def identity(random: np.random.Generator) -> Parts:
    return from_text("(float[1] x) => (float[1] y) { y = Identity(x) }"), {"x": normal(random, 1)}


WORKLOADS = [
    minilm(1, 16),
    minilm(1, 128),
    minilm(16, 128),
    Workload(
        "bert-base", "BERT base 1x128", bert_base, is_model=True, flops=transformer_flops(12, 768, 1, 128)
    ),
    classifier("vit_base", "ViT base", 1, transformer_flops(12, 768, 1, 197) + 2 * 196 * 768 * 768),
    # A convolution counts as computed directly. These multiply-adds are the ones that torchvision lists.
    *(classifier("resnet18", "ResNet-18", batch, 2 * 1_814_000_000) for batch in (1, 8)),
    *(classifier("resnet50", "ResNet-50", batch, 2 * 4_089_000_000) for batch in (1, 8)),
    classifier("mobilenet_v2", "MobileNetV2", 1, 2 * 301_000_000),
    Workload(
        "gpt2-prompt",
        "GPT-2, a prompt of 128",
        gpt2_prompt,
        is_model=True,
        flops=transformer_flops(12, 768, 1, 128) + 2 * 128 * 768 * GPT2_VOCABULARY,
    ),
    Workload(
        "gpt2-token",
        "GPT-2, each next token",
        gpt2_prompt,
        is_model=True,
        decodes=True,
        bytes_moved=4 * (12 * 12 * 768 * 768 + 768 * GPT2_VOCABULARY),
    ),
    Workload("chain", f"9-op chain {ROWS}x{COLUMNS}", chain, bytes_moved=3 * MATRIX_BYTES),
    Workload("softmax", f"Softmax {ROWS}x{COLUMNS}", softmax, bytes_moved=2 * MATRIX_BYTES),
    Workload("layer-norm", f"Layer norm {ROWS}x{COLUMNS}", layer_norm, bytes_moved=2 * MATRIX_BYTES),
    Workload("mlp", "MLP 64-128-64-8", mlp),
    Workload("matmul", "Matmul 512x512x512", matmul, flops=2 * 512**3),
]

# Its time is the cost of a call.
EMPTY = Workload("empty", "Identity of one element", identity)
