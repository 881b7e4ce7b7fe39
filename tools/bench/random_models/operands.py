"""Operands that suit an operator, made of what the model has where that is possible."""

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper

from .model import Model, Value


def cast(m: Model, x: Value, dtype: DTypeLike) -> Value:
    if x.dtype == dtype:
        return x
    return m.add("Cast", x, exact=True, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def as_float(m: Model, x: Value) -> Value:
    return x if x.dtype.kind == "f" else cast(m, x, np.float32)


def with_rank(m: Model, x: Value, least: int, most: int = 6) -> Value:
    """As f32. Where `x` has too many axes, a new tensor stands in for it."""
    if x.rank > most or x.array.size == 0 or (x.rank < least and m.one_in(2)):
        return m.leaf([m.size() for _ in range(m.between(least, min(most, least + 1)))])
    while x.rank < least:
        x = m.add("Unsqueeze", x, exact=True, axes=[m.between(0, x.rank)])
    return cast(m, x, np.float32)


def shrunk(m: Model, shape: list[int]) -> list[int]:
    """A shape that stretches to `shape`."""
    return [1 if m.one_in(4) else size for size in shape[m.between(0, len(shape)) if m.one_in(2) else 0 :]]


def partner(m: Model, x: Value) -> Value:
    alike = [each for each in m.values.values() if each.dtype == x.dtype and each.shape == x.shape]
    return m.pick(*alike) if m.one_in(3) else m.leaf(shrunk(m, x.shape), x.dtype)


def indices(m: Model, shape: list[int], extent: int) -> Value:
    low = -extent if m.opset >= 11 else 0
    return m.given(m.numbers.integers(low, m.between(1, extent), shape), m.pick(np.int64, np.int64, np.int32))
