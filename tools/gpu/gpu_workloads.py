"""The GPU's workloads, each written twice: as graph text for Sinter, and as a function for PyTorch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from contender import TOLERANCE
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
# PyTorch's, which is not imported for the sake of an annotation.
Tensor: TypeAlias = Any
Tensors = Mapping[str, Tensor]  # the inputs and the weights alike

EPSILON = 1e-12
# Values are whole multiples of a step, from -LEVELS to LEVELS, so that they are short and exact as text.
LEVELS = 32
WEIGHT_STEP = 2**-9
# One rounding of the result, and some room.
TOLERANCES = {"f32": TOLERANCE, "f16": 2e-3, "bf16": 2e-2}


@dataclass(frozen=True)
class Model:
    name: str
    statements: str  # graph text, but for the weights' declarations
    forward: Callable[[ModuleType, Tensors], Tensor]
    weights: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # their shapes
    dtype: str = "f32"

    def draw_weights(self) -> Arrays:
        random = np.random.default_rng(0)
        return {name: centre(name) + grid(random, shape, WEIGHT_STEP) for name, shape in self.weights.items()}

    def text(self) -> str:
        lines = []
        for name, weight in self.draw_weights().items():
            values = centre(name) + np.arange(-LEVELS, LEVELS + 1) * WEIGHT_STEP
            elements = values.astype(str).astype(object)[np.searchsorted(values, weight.ravel())]
            lines.append(f"{name} = constant f32{list(weight.shape)} [{','.join(elements)}]")
        return "\n".join([*lines, self.statements])


@dataclass(frozen=True)
class Workload:
    title: str
    model: Model
    draw_inputs: Callable[[np.random.Generator], Arrays]
    # What bounds its speed, if either does: its matrix products, or its inputs and outputs.
    flops: int = 0
    bytes_moved: int = 0


@dataclass(frozen=True)
class Encoder:
    """The shape of a BERT encoder. The defaults are those of MiniLM-L6."""

    layers: int = 6
    heads: int = 12
    width: int = 384
    hidden: int = 1536
    vocabulary: int = 30522
    positions: int = 512


def grid(random: np.random.Generator, shape: tuple[int, ...], step: float) -> NDArray[np.float32]:
    """Values that f16 and bf16 hold exactly, if `step` is a power of two."""
    return random.integers(-LEVELS, LEVELS + 1, shape, dtype=np.int8).astype(np.float32) * np.float32(step)


def centre(weight: str) -> int:
    """A norm's gain lies near 1, or else a few layers would forget the input, and hide a wrong result."""
    return 1 if weight.endswith("gain") else 0


def encoder_weights(shape: Encoder) -> dict[str, tuple[int, ...]]:
    width, hidden = shape.width, shape.hidden
    weights: dict[str, tuple[int, ...]] = {
        "words": (shape.vocabulary, width),
        "places": (shape.positions, width),
    }
    linears = dict.fromkeys(("query", "key", "value", "mix"), (width, width))
    linears |= {"up": (width, hidden), "down": (hidden, width)}
    norms = ["x0"]
    for layer in range(shape.layers):
        for name, matrix in linears.items():
            weights |= {f"{name}{layer}_w": matrix, f"{name}{layer}_b": matrix[1:]}
        norms += [f"middle{layer}", f"x{layer + 1}"]
    return weights | {f"{name}_{part}": (width,) for name in norms for part in ("gain", "b")}


def encoder_text(shape: Encoder) -> str:
    depth = shape.width // shape.heads

    def linear(name: str, x: str) -> str:
        return f"{name}_p = matmul {x} {name}_w; {name} = add {name}_p {name}_b"

    def heads(name: str, x: str) -> str:
        split = f"{name}_s = reshape {name} [batch,seq,{shape.heads},{depth}]"
        return f"{linear(name, x)}; {split}; {name}_h = permute {name}_s [0,2,1,3]"

    def add_norm(name: str, a: str, b: str) -> str:
        return f"""{name}_s = add {a} {b}; {name}_n = layer_norm {name}_s axis=2 epsilon={EPSILON}
            {name}_m = mul {name}_n {name}_gain; {name} = add {name}_m {name}_b"""

    text = f"""dim seq 1..{shape.positions}
        ids = input i64[batch,seq]; mask = input f32[batch,seq]
        hidden = sub 1 mask; penalty = mul hidden -10000; bias = reshape penalty [batch,1,1,seq]
        word = gather words ids axis=0; place = slice places axis=0 start=0 size=seq
        {add_norm("x0", "word", "place")}"""
    for n in range(shape.layers):
        text += f"""
            {heads(f"query{n}", f"x{n}")}; {heads(f"key{n}", f"x{n}")}; {heads(f"value{n}", f"x{n}")}
            heads{n} = attention query{n}_h key{n}_h value{n}_h bias scale={depth**-0.5}
            turned{n} = permute heads{n} [0,2,1,3]; joined{n} = reshape turned{n} [batch,seq,{shape.width}]
            {linear(f"mix{n}", f"joined{n}")}; {add_norm(f"middle{n}", f"mix{n}", f"x{n}")}
            {linear(f"up{n}", f"middle{n}")}; active{n} = gelu up{n}; {linear(f"down{n}", f"active{n}")}
            {add_norm(f"x{n + 1}", f"down{n}", f"middle{n}")}"""
    return f"{text}\nreturn x{shape.layers}"


def encoder_forward(shape: Encoder, torch: ModuleType, given: Tensors) -> Tensor:
    functional = torch.nn.functional
    batch, tokens = given["ids"].shape

    def linear(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, given[f"{name}_w"].T, given[f"{name}_b"])

    def heads(name: str, x: Tensor) -> Tensor:
        return linear(name, x).reshape(batch, tokens, shape.heads, -1).transpose(1, 2)

    def norm(name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, (shape.width,), given[f"{name}_gain"], given[f"{name}_b"], EPSILON)

    bias = ((1 - given["mask"]) * -10000).reshape(batch, 1, 1, tokens)
    x = norm("x0", functional.embedding(given["ids"], given["words"]) + given["places"][:tokens])
    for n in range(shape.layers):
        mixed = functional.scaled_dot_product_attention(
            heads(f"query{n}", x), heads(f"key{n}", x), heads(f"value{n}", x), attn_mask=bias
        )
        x = norm(f"middle{n}", linear(f"mix{n}", mixed.transpose(1, 2).reshape(batch, tokens, -1)) + x)
        x = norm(f"x{n + 1}", linear(f"down{n}", functional.gelu(linear(f"up{n}", x))) + x)
    return x


def encoder_inputs(shape: Encoder, batch: int, tokens: int, random: np.random.Generator) -> Arrays:
    mask = np.ones((batch, tokens), dtype=np.float32)
    mask[0, -tokens // 4 :] = 0
    return {"ids": random.integers(0, shape.vocabulary, (batch, tokens), dtype=np.int64), "mask": mask}


def encoders(shape: Encoder, sizes: list[tuple[int, int]]) -> list[Workload]:
    model = Model("encoder", encoder_text(shape), partial(encoder_forward, shape), encoder_weights(shape))
    return [
        Workload(f"Encoder {batch}x{tokens}", model, partial(encoder_inputs, shape, batch, tokens))
        for batch, tokens in sizes
    ]


def matrices(names: str, shape: tuple[int, ...], random: np.random.Generator) -> Arrays:
    return {name: grid(random, shape, 2**-4) for name in names}


def chain_forward(torch: ModuleType, given: Tensors) -> Tensor:
    x, y = given["x"], given["y"]
    return torch.sqrt(torch.abs(torch.tanh(x * y + x)) + 1) * torch.sigmoid(y) - x


def softmax_forward(torch: ModuleType, given: Tensors) -> Tensor:
    return torch.softmax(given["x"], 1)


def layer_norm_forward(torch: ModuleType, given: Tensors) -> Tensor:
    return torch.nn.functional.layer_norm(given["x"], given["w"].shape, given["w"], given["b"], EPSILON)


def matmul_forward(torch: ModuleType, given: Tensors) -> Tensor:
    return torch.matmul(given["x"], given["y"])


def memory_bound(rows: int, columns: int) -> list[Workload]:
    def workload(title: str, inputs: str, model: Model) -> Workload:
        declarations = "".join(f"{name} = input f32[{rows},{columns}]; " for name in inputs)
        return Workload(
            f"{title} {rows}x{columns}",
            replace(model, statements=f"{declarations}{model.statements}; return z"),
            partial(matrices, inputs, (rows, columns)),
            bytes_moved=4 * rows * columns * (len(inputs) + 1),
        )

    chain = """a = mul x y; b = add a x; c = tanh b; d = abs c; e = add d 1
        f = sqrt e; g = sigmoid y; h = mul f g; z = sub h x"""
    norm = f"n = layer_norm x axis=1 epsilon={EPSILON}; m = mul n w; z = add m b"
    return [
        workload("9-op chain", "xy", Model("chain", chain, chain_forward)),
        workload("Softmax", "x", Model("softmax", "z = softmax x axis=1", softmax_forward)),
        workload(
            "Layer norm", "x", Model("norm", norm, layer_norm_forward, {"w": (columns,), "b": (columns,)})
        ),
    ]


def matmul(dtype: str, size: int) -> Workload:
    matrix = f"input {dtype}[{size},{size}]"
    statements = f"x = {matrix}; y = {matrix}; z = matmul x y; return z"
    return Workload(
        f"{dtype} matmul {size}x{size}x{size}",
        Model(f"matmul-{dtype}", statements, matmul_forward, dtype=dtype),
        partial(matrices, "xy", (size, size)),
        flops=2 * size**3,
    )


def workloads(tiny: bool) -> list[Workload]:
    """At full size, each memory-bound tensor is several times any GPU's cache."""
    if tiny:
        shape = Encoder(layers=1, heads=2, width=32, hidden=64, vocabulary=50, positions=16)
        return [
            *encoders(shape, [(1, 8), (2, 16)]),
            *memory_bound(16, 64),
            *(matmul(dtype, 32) for dtype in TOLERANCES),
        ]
    return [
        *encoders(Encoder(), [(1, 16), (1, 128), (16, 128)]),
        *memory_bound(65536, 1024),
        *(matmul(dtype, 4096) for dtype in TOLERANCES),
    ]
