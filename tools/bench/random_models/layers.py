"""Moves that reduce, multiply and normalise."""

import numpy as np

from .model import Model, Move, RejectedError, Value
from .operands import as_float, shrunk, with_rank


def reduce(m: Model, x: Value) -> Value:
    kind = m.pick("Sum", "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp", "LogSum")
    if kind not in ("Sum", "Max", "Min", "L1", "SumSquare"):
        x = as_float(m, x)
    if x.array.size == 0 and kind != "Sum":
        raise RejectedError
    # In some order of its factors, the product would overflow on the way.
    if kind == "Prod" and np.log2(np.maximum(np.abs(x.array), 1)).sum() > 120:
        raise RejectedError
    axes = None if m.one_in(5) else m.axes(x.rank)
    keep = m.pick(None, 0, 1)
    return m.add(f"Reduce{kind}", x, exact=kind in ("Max", "Min"), axes=axes, keepdims=keep)


def find_extreme(m: Model, x: Value) -> Value:
    axis = m.axis(x.rank)
    # An empty axis has no extreme, though ONNX Runtime lets it pass where the result is empty too.
    if x.shape[axis] == 0:
        raise RejectedError
    if m.one_in(2):
        op = m.pick("ArgMax", "ArgMin", "Hardmax")
        return m.add(
            op, x, exact=True, axis=axis, keepdims=m.pick(None, 0), select_last_index=m.pick(None, 1)
        )
    k = m.between(1, x.shape[axis])
    settings = {"axis": axis, "k": k, "K": [k], "largest": m.pick(None, 0)}
    return m.pick(*m.add_with_outputs("TopK", 2, [x], True, settings))


def accumulate(m: Model, x: Value) -> Value:
    return m.add("CumSum", x, m.constant(m.axis(x.rank)), exclusive=m.pick(0, 1), reverse=m.pick(0, 1))


def softmax(m: Model, x: Value) -> Value:
    return m.add(m.pick("Softmax", "LogSoftmax"), as_float(m, x), axis=m.pick(None, m.axis(x.rank)))


def multiply(m: Model, x: Value) -> Value:
    if m.between(0, x.rank - 1) > 0 and m.one_in(3):
        shape = m.pick([x.shape[-2]], [*shrunk(m, x.shape[:-2]), m.size(), x.shape[-2]])
        return m.add("MatMul", m.leaf(shape, x.dtype), x)
    shape = [x.shape[-1]] if m.one_in(6) else [*shrunk(m, x.shape[:-2]), x.shape[-1], m.size()]
    return m.add("MatMul", x, m.leaf(shape, x.dtype))


def multiply_bytes(m: Model, x: Value) -> Value:
    """The weights are small, because ONNX Runtime saturates pairs of products on AVX2."""
    x = with_rank(m, x, 2)
    steps, _, zero = m.add_with_outputs("DynamicQuantizeLinear", 3, [x], False, {})
    dtype, columns = m.pick(np.int8, np.uint8), m.size()
    weight_zero = m.pick(None, m.leaf([], dtype), m.leaf([columns], dtype))
    return m.add("MatMulInteger", steps, m.leaf([x.shape[-1], columns], dtype), zero, weight_zero)


def gemm(m: Model, x: Value) -> Value:
    x = with_rank(m, x, 2, 2)
    flip_left, flip_right = m.pick(0, 1), m.pick(0, 1)
    rows, depth = x.shape[:: -1 if flip_left else 1]
    columns = m.size()
    right = m.leaf([depth, columns][:: -1 if flip_right else 1])
    bias = None if m.one_in(4) else m.leaf(shrunk(m, [rows, columns]))
    alpha, beta = m.pick(None, 0.5), m.pick(None, 0.0, -2.0)
    return m.add("Gemm", x, right, bias, transA=flip_left, transB=flip_right, alpha=alpha, beta=beta)


def einsum(m: Model, x: Value) -> Value:
    x = with_rank(m, x, 1, 4)
    left = "abcd"[: x.rank]
    sizes = dict(zip(left, x.shape, strict=True)) | {"e": m.size()}
    right = "".join(m.random.sample(list(sizes), m.between(1, len(sizes))))
    letters = sorted({*left, *right})
    result = "".join(m.random.sample(letters, m.between(0, len(letters))))
    equation = f"{left},{right}" + m.pick("", f"->{result}", f"->{result}")
    return m.add("Einsum", x, m.leaf([sizes[letter] for letter in right]), equation=equation)


def normalise(m: Model, x: Value) -> Value:
    x = with_rank(m, x, 1)
    axis = m.axis(x.rank)
    if m.one_in(4):
        return m.add("LpNormalization", x, axis=axis, p=m.pick(1, 2))
    op = m.pick("LayerNormalization", "LayerNormalization", "RMSNormalization")
    bias = m.leaf(x.shape[axis:]) if op == "LayerNormalization" and m.one_in(2) else None
    return m.add(op, x, m.leaf(x.shape[axis:]), bias, axis=axis, epsilon=m.pick(None, 0.1))


def normalise_channels(m: Model, x: Value) -> Value:
    x = with_rank(m, x, 3)
    channels, epsilon = x.shape[1], m.pick(None, 0.1)
    weight, bias, mean = (m.leaf([channels]) for _ in range(3))
    match m.between(0, 4):
        case 0:
            variance = m.given(np.abs(m.draw([channels], np.float32)) + 0.25, np.float32)
            return m.add("BatchNormalization", x, weight, bias, mean, variance, epsilon=epsilon)
        case 1:
            return m.add("InstanceNormalization", x, weight, bias, epsilon=epsilon)
        case 2 if m.opset >= 21:
            groups = m.pick(*(count for count in range(1, channels + 1) if channels % count == 0))
            return m.add("GroupNormalization", x, weight, bias, num_groups=groups, epsilon=epsilon)
        case 3:
            return m.add(
                "LRN", x, size=m.pick(1, 3, 5), alpha=0.5, beta=m.pick(None, 0.5), bias=m.pick(None, 2.0)
            )
        case _:
            return m.add(
                "MeanVarianceNormalization", x, axes=sorted(axis % x.rank for axis in m.axes(x.rank))
            )


def recur(m: Model, x: Value) -> Value:
    x = with_rank(m, x, 3, 3)
    steps, batch, width = x.shape
    if steps > 8:
        raise RejectedError
    op, gates = m.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, hidden = m.pick("forward", "reverse", "bidirectional"), m.between(1, 5)
    ways = 2 if direction == "bidirectional" else 1
    optional = {
        "B": m.leaf([ways, 2 * gates * hidden]),
        "sequence_lens": m.given(m.numbers.integers(1, steps + 1, batch), np.int32),
        "initial_h": m.leaf([ways, batch, hidden]),
        "initial_c": m.leaf([ways, batch, hidden]),
        "P": m.leaf([ways, 3 * hidden]),
        "linear_before_reset": 1,
        "clip": 1.5,
    }
    settings = {key: setting for key, setting in optional.items() if m.one_in(2)}
    operands = [x, m.leaf([ways, gates * hidden, width]), m.leaf([ways, gates * hidden, hidden])]
    settings |= {"direction": direction, "hidden_size": hidden}
    return m.pick(*m.add_with_outputs(op, 3 if op == "LSTM" else 2, operands, False, settings))


MOVES: list[Move] = [
    reduce, reduce, reduce, find_extreme, accumulate, softmax, multiply, multiply, multiply_bytes, gemm,
    einsum, normalise, normalise_channels, recur,
]  # fmt: skip
