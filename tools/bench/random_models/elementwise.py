"""Moves that work element by element."""

import numpy as np

from .model import Model, Move, Value
from .operands import as_float, cast, partner, shrunk

SMOOTH = "Exp Tanh Sigmoid Erf Sin Cos Tan Atan Sinh Cosh Asinh Softplus Softsign HardSwish Mish Reciprocal"


def unary(m: Model, x: Value) -> Value:
    return m.add(m.pick(*SMOOTH.split()), as_float(m, x))


def exact_unary(m: Model, x: Value) -> Value:
    op = m.pick("Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Relu", "Not", "BitwiseNot", "Identity")
    return m.add(op, x, exact=True)


def within_domain(m: Model, x: Value) -> Value:
    x = as_float(m, x)
    if m.one_in(2):
        inside = m.add("Mul", m.add("Tanh", x), m.constant(0.75, x.dtype))
        return m.add(m.pick("Asin", "Acos", "Atanh"), inside)
    above_one = m.add("Add", m.add("Abs", x, exact=True), m.constant(1.25, x.dtype))
    op = m.pick("Log", "Sqrt", "Acosh", "Pow")
    return m.add(op, above_one, partner(m, x) if op == "Pow" else None)


def activation(m: Model, x: Value) -> Value:
    x = as_float(m, x)
    op = m.pick(
        "Elu", "Selu", "Celu", "LeakyRelu", "HardSigmoid", "ThresholdedRelu", "Shrink", "Gelu", "PRelu"
    )
    numbers = {key: m.pick(None, 0.25, 1.5) for key in ("alpha", "beta", "gamma", "bias", "lambd")}
    slope = partner(m, x) if op == "PRelu" else None
    return m.add_with_outputs(op, 1, [x, slope], False, {**numbers, "approximate": m.pick(None, "tanh")})[0]


def binary(m: Model, x: Value) -> Value:
    op = m.pick("Add", "Add", "Sub", "Mul", "Mul", "Sum", "Mean", "Max", "Min")
    operands = [
        x,
        *(partner(m, x) for _ in range(m.between(1, 2) if op in ("Sum", "Mean", "Max", "Min") else 1)),
    ]
    m.random.shuffle(operands)
    return m.add(op, *operands, exact=op in ("Max", "Min"))


def divide(m: Model, x: Value) -> Value:
    divisor = m.draw(shrunk(m, x.shape), x.dtype)
    divisor = np.where(np.abs(divisor) < 0.5, 3, divisor)
    fmod = 1 if x.dtype.kind == "f" else m.pick(0, 1)
    return m.add(m.pick("Div", "Mod"), x, m.given(divisor, x.dtype), fmod=fmod)


def power(m: Model, x: Value) -> Value:
    return m.add("Pow", x, m.given(m.between(0, 3), m.pick(x.dtype, np.dtype(np.int64))))


def compare(m: Model, x: Value) -> Value:
    other = partner(m, x)
    condition = m.add(m.pick("Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"), x, other)
    if m.one_in(3):
        condition = m.add(m.pick("And", "Or", "Xor"), condition, partner(m, condition))
    return m.add("Where", condition, x, partner(m, x), exact=True) if not m.one_in(4) else condition


def bits(m: Model, x: Value) -> Value:
    if m.one_in(2):
        return m.add(m.pick("BitwiseAnd", "BitwiseOr", "BitwiseXor"), x, partner(m, x))
    dtype = m.pick(np.uint8, np.uint32, np.uint64)
    places = m.given(m.numbers.integers(0, 8, shrunk(m, x.shape)), dtype)
    return m.add("BitShift", m.leaf(x.shape, dtype), places, direction=m.pick("LEFT", "RIGHT"))


def clip(m: Model, x: Value) -> Value:
    low, high = (m.pick(None, m.given(m.draw([], x.dtype), x.dtype)) for _ in range(2))
    if m.opset < 11 and low and high and low.array > high.array:
        low, high = high, low
    return m.add("Clip", x, exact=True, min=low, max=high)


def convert(m: Model, x: Value) -> Value:
    """A float that the integer cannot hold is undefined."""
    dtype = np.dtype(
        m.pick(np.float32, np.float64, np.int64, np.int32, np.int16, np.int8, np.uint8, np.bool_)
    )
    if x.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype.name)
        if x.array.min(initial=0) < limits.min or x.array.max(initial=0) > min(limits.max, 1e9):
            return x
    return cast(m, x, dtype)


def quantise(m: Model, x: Value) -> Value:
    x = cast(m, x, np.float32)
    axis = m.axis(x.rank) if m.opset >= 13 and x.rank and m.one_in(2) else None
    shape = [] if axis is None else [x.shape[axis]]
    scale = m.given(m.numbers.choice([0.25, 1 / 64, 1 / 128], shape), np.float32)
    zero = m.pick(None, m.leaf(shape, np.int8), m.leaf(shape, np.uint8))
    steps = m.add("QuantizeLinear", x, scale, zero, axis=axis)
    return m.add("DequantizeLinear", steps, scale, zero, axis=axis)


MOVES: list[Move] = [
    unary, exact_unary, within_domain, activation, binary, binary, binary, divide, power, compare, bits, clip,
    convert, quantise,
]  # fmt: skip
