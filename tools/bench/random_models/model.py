"""A model that grows one node at a time. ONNX Runtime runs each node as it is added, so the shapes of its
results need no rule here, and a node that is invalid, or whose result hangs on rounding, is turned down."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper
from runtimes.onnx_runtime import ort

Array = NDArray[Any]
T = TypeVar("T")

MOST_ELEMENTS = 8000
# Shares of a tensor's scale: the rounding that each inexact node is taken to add, and how far that may grow.
NOISE, MOST_DRIFT = 1e-6, 3e-5
# Each of these scrambles one draw of noise into another. The noise spans so few steps of an f32 that a single
# one, pushed both ways, leaves about one tie in 40 unbroken.
PUSHES = (1, -1, 37, -37, 1009, -1009, 30011, -30011)


class RejectedError(Exception):
    """The move makes no node that can be compared."""


@dataclass(frozen=True)
class Value:
    name: str
    # What ONNX Runtime gives, and what it would with the roundings so far pushed in each way.
    versions: tuple[Array, ...]

    @property
    def array(self) -> Array:
        return self.versions[0]

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype


def scale_of(array: Array) -> float:
    return max(1.0, float(np.abs(array).max(initial=0)))


def differs(actual: Array, expected: Array, share: float) -> bool:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return True
    if expected.dtype.kind != "f":
        return not np.array_equal(actual, expected)
    return not (np.abs(actual - expected) <= share * scale_of(expected)).all()


def open_session(model: onnx.ModelProto) -> Any:  # noqa: ANN401
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


class Model:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.random.choice([7, 9, 10, 11, 12, 13, 13, 14, 16, 17, 18, 18, 19, 20, 21, 22, 23])
        # Each input axis of one of these sizes is symbolic.
        self.symbolic = set(self.random.sample(range(2, 9), self.pick(0, 0, 1, 3)))
        self.nodes: list[onnx.NodeProto] = []
        self.values: dict[str, Value] = {}
        self.inputs: set[str] = set()
        self.constants: set[str] = set()

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def one_in(self, count: int) -> bool:
        return self.random.randrange(count) == 0

    def between(self, low: int, high: int) -> int:
        if low > high:
            raise RejectedError
        return self.random.randint(low, high)

    def size(self) -> int:
        return self.pick(8, 15, 16, 17, 24, 33) if self.one_in(6) else self.between(1, 7)

    def axis(self, rank: int) -> int:
        """Negative ones came with opset 11."""
        return self.between(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank: int) -> list[int]:
        chosen = self.random.sample(range(rank), self.between(1, rank))
        return [axis - rank if self.opset >= 11 and self.one_in(3) else axis for axis in chosen]

    def define(self, array: Array, kind: set[str], name: str = "") -> Value:
        value = Value(name or f"v{len(self.values)}", (array,) * (1 + len(PUSHES)))
        self.values[value.name] = value
        kind.add(value.name)
        return value

    def constant(self, values: object, dtype: DTypeLike = np.int64) -> Value:
        return self.define(np.asarray(values, dtype), self.constants)

    def given(self, values: object, dtype: DTypeLike = np.int64) -> Value:
        """A constant or an input."""
        return self.define(np.asarray(values, dtype), self.pick(self.constants, self.inputs))

    def draw(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        """Floats are often eighths, which tie and fall on boundaries."""
        if np.prod(shape) > MOST_ELEMENTS:
            raise RejectedError
        kind = np.dtype(dtype).kind
        if kind != "f":
            low, high = {"b": (0, 2), "u": (0, 10), "i": (-9, 10)}[kind]
            return np.asarray(self.numbers.integers(low, high, shape), dtype)
        values = self.numbers.uniform(-2, 2, shape)
        return np.asarray(np.round(values * 8) / 8 + 0.0 if self.one_in(2) else values, dtype)

    def leaf(self, shape: Sequence[int], dtype: DTypeLike = np.float32) -> Value:
        return self.given(self.draw(shape, dtype), dtype)

    def add(self, op: str, *operands: Value | None, exact: bool = False, **settings: object) -> Value:
        return self.add_with_outputs(op, 1, operands, exact, settings)[0]

    def add_with_outputs(
        self, op: str, count: int, operands: Sequence[Value | None], exact: bool, settings: dict[str, object]
    ) -> list[Value]:
        """An `exact` operator does not round."""
        names = [f"v{len(self.values)}_{len(self.nodes)}_{index}" for index in range(count)]
        return self.append(self.make_node(op, operands, names, settings), exact)

    def append(self, node: onnx.NodeProto, exact: bool) -> list[Value]:
        first, *others = self.run_alone(node)
        results = []
        for name, array, *pushed in zip(node.output, first, *others, strict=True):
            if array.size > MOST_ELEMENTS or array.ndim > 6 or not np.isfinite(array).all():
                raise RejectedError
            if any(differs(each, array, MOST_DRIFT) for each in pushed):
                raise RejectedError
            if not exact and array.dtype.kind == "f":
                # Each element gets its own, so that a tie breaks one way and then the other.
                draw = self.numbers.uniform(-2, 2, array.shape)
                pushed[:] = (
                    np.asarray(each + NOISE * scale_of(array) * ((draw * push + 2) % 4 - 2), array.dtype)
                    for each, push in zip(pushed, PUSHES, strict=True)
                )
            results.append(Value(name, (array, *pushed)))
        self.nodes.append(node)
        self.values.update((result.name, result) for result in results)
        return results

    def make_node(
        self, op: str, operands: Sequence[Value | None], outputs: list[str], settings: dict[str, object]
    ) -> onnx.NodeProto:
        """A setting becomes an attribute or a constant input, as this opset has it, or else is left out."""
        if not onnx.defs.has(op, self.opset):
            raise RejectedError
        schema = onnx.defs.get_schema(op, self.opset)
        inputs = [operand.name if operand else "" for operand in operands]
        for formal in schema.inputs[len(inputs) :]:
            setting = settings.get(formal.name)
            inputs.append("" if setting is None else self.as_value(setting).name)
        while inputs and not inputs[-1]:
            inputs.pop()
        attributes = {
            key: setting.array.tolist() if isinstance(setting, Value) else setting
            for key, setting in settings.items()
            if key in schema.attributes and setting is not None and setting != []
        }
        return helper.make_node(op, inputs, outputs, **attributes)

    def as_value(self, setting: object) -> Value:
        return setting if isinstance(setting, Value) else self.constant(setting)

    def run_alone(self, node: onnx.NodeProto) -> list[list[Array]]:
        model = self.to_proto([node], node.output)
        operands = [self.values[each.name] for each in model.graph.input]
        try:
            onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
            session = open_session(model)
            indices = range(1 + len(PUSHES))
            return [session.run(None, {x.name: x.versions[index] for x in operands}) for index in indices]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise RejectedError from error

    def describe(self, name: str, symbolic: bool) -> onnx.ValueInfoProto:
        if name not in self.values:
            return helper.make_empty_tensor_value_info(name)
        value = self.values[name]
        shape = [f"n{size}" if symbolic and size in self.symbolic else size for size in value.shape]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)

    def to_proto(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], symbolic: bool = False
    ) -> onnx.ModelProto:
        """Whatever the nodes read and do not make is an input, unless it is a constant."""
        made = {name for node in nodes for name in node.output}
        read = sorted({name for node in nodes for name in node.input if name} - made)
        graph = helper.make_graph(
            nodes,
            "random",
            [self.describe(name, symbolic) for name in read if name not in self.constants],
            [self.describe(name, False) for name in outputs],
            [
                onnx.numpy_helper.from_array(self.values[name].array, name)
                for name in read
                if name in self.constants
            ],
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])


Move = Callable[[Model, Value], Value]
