"""Moves that only move or choose elements."""

import math

import numpy as np

from .model import Model, Move, RejectedError, Value
from .operands import indices, shrunk, with_rank

FAR = 2**63 - 1


def transpose(m: Model, x: Value) -> Value:
    return m.add("Transpose", x, exact=True, perm=m.pick(None, m.random.sample(range(x.rank), x.rank)))


def reshape(m: Model, x: Value) -> Value:
    shape = x.shape
    axis = m.between(0, x.rank - 1)
    factor = math.gcd(shape[axis], m.pick(2, 3, 4))
    if m.one_in(2):
        shape[axis : axis + 1] = [factor, shape[axis] // factor]
    else:
        shape[axis : axis + 2] = [math.prod(shape[axis : axis + 2])]
    shape[:axis] = [m.pick(0, size) for size in shape[:axis]]
    if m.one_in(2):
        shape[m.between(0, len(shape) - 1)] = -1
    return m.add("Reshape", x, exact=True, shape=shape)


def reshape_by_own_shape(m: Model, x: Value) -> Value:
    """As exporters spell it."""
    if x.array.size == 0 and m.symbolic:  # a limit that docs/onnx.md states
        raise RejectedError
    size = m.add("Gather", m.add("Shape", x), m.constant(m.axis(x.rank)))
    pieces = [m.add("Unsqueeze", size, axes=[0]), m.constant([-1])]
    m.random.shuffle(pieces)
    return m.add("Reshape", x, m.add("Concat", *pieces, axis=0), exact=True)


def count(m: Model, x: Value) -> Value:
    size = m.add("Gather", m.add("Shape", x, start=m.pick(None, -1, 1), end=m.pick(None, 9)), m.constant(0))
    ends = [m.constant(m.between(-2, 3)), size]
    m.random.shuffle(ends)
    return m.add("Range", *ends, m.constant(m.pick(1, 1, 2, -1, -3)))


def change_rank(m: Model, x: Value) -> Value:
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    if ones and m.one_in(2):
        return m.add("Squeeze", x, exact=True, axes=[m.pick(*ones)])
    if m.one_in(2):
        return m.add("Flatten", x, exact=True, axis=m.pick(m.axis(x.rank), x.rank))
    return m.add("Unsqueeze", x, exact=True, axes=m.axes(x.rank + 2)[:2])


def cut(m: Model, x: Value) -> Value:
    axes = m.axes(x.rank)
    starts, ends = ([m.pick(m.between(-9, 9), m.between(-3, 3), far) for _ in axes] for far in (0, FAR))
    steps = [m.pick(1, 1, 2, 3, -1, -2) for _ in axes]
    for index, step in enumerate(steps):
        if step < 0 and m.opset >= 10:
            starts[index], ends[index] = ends[index], m.pick(starts[index], -FAR)
    return m.add(
        "Slice", x, exact=True, starts=starts, ends=ends, axes=axes, steps=m.pick(None, steps, steps)
    )


def pad(m: Model, x: Value) -> Value:
    mode = m.pick("constant", "constant", "edge", "reflect", "wrap" if m.opset >= 19 else "edge")
    axes = m.axes(x.rank) if m.opset >= 18 and m.one_in(2) else None
    sizes = [x.shape[axis] for axis in axes or range(x.rank)] * 2
    pads = [m.between(-(size > 2) if mode == "constant" else 0, min(2, size - 1)) for size in sizes]
    fill = m.pick(None, m.leaf([], x.dtype))
    return m.add("Pad", x, exact=True, pads=pads, mode=mode, constant_value=fill, value=fill, axes=axes)


def stretch(m: Model, x: Value) -> Value:
    if m.one_in(2):
        return m.add("Tile", x, exact=True, repeats=[m.pick(1, 1, 2, 3) for _ in x.shape])
    shape = shrunk(m, [m.size(), *(m.size() if size == 1 else size for size in x.shape)])
    return m.add("Expand", x, exact=True, shape=shape)


def join(m: Model, x: Value) -> Value:
    axis = m.axis(x.rank)
    shape = x.shape
    shape[axis] = m.between(0, 4)
    pieces = [x, m.leaf(shape, x.dtype), *[x] * m.between(0, 1)]
    m.random.shuffle(pieces)
    return m.add("Concat", *pieces, exact=True, axis=axis)


def split(m: Model, x: Value) -> Value:
    axis = m.axis(x.rank)
    first = m.between(0, x.shape[axis])
    sizes = m.pick(None, [first, x.shape[axis] - first])
    settings: dict[str, object] = {"axis": axis, "split": sizes, "num_outputs": None if sizes else 2}
    return m.pick(*m.add_with_outputs("Split", 2, [x], True, settings))


def gather(m: Model, x: Value) -> Value:
    axis = m.axis(x.rank)
    if m.one_in(2):
        shape = [m.between(1, 3) for _ in range(m.between(0, 2))]
        return m.add("Gather", x, indices(m, shape, x.shape[axis]), exact=True, axis=axis)
    shape = [m.pick(size, size, m.between(1, size)) for size in x.shape]
    return m.add("GatherElements", x, indices(m, shape, x.shape[axis]), exact=True, axis=axis)


def gather_points(m: Model, x: Value) -> Value:
    batch = m.between(0, x.rank - 1) if m.opset >= 12 else 0
    shape = [*x.shape[:batch], m.between(1, 3)]
    sizes = x.shape[batch : m.between(batch + 1, x.rank)]
    points = np.stack([m.numbers.integers(-size, m.between(1, size), shape) for size in sizes], axis=-1)
    return m.add("GatherND", x, m.given(points), exact=True, batch_dims=batch)


def scatter(m: Model, x: Value) -> Value:
    """Only a reduction may name an element twice."""
    reduction = m.pick(
        *["none", "add", "mul", "max", "min"][: 1 if m.opset < 16 else 3 if m.opset < 18 else 5]
    )
    axis = m.axis(x.rank) if m.one_in(2) else None
    extent = x.shape[axis or 0] if x.rank else 0
    chosen = m.numbers.choice(extent, m.between(1, extent), replace=reduction != "none") - m.pick(0, extent)
    if axis is None:
        updates = m.leaf([len(chosen), *x.shape[1:]], x.dtype)
        return m.add("ScatterND", x, m.given(chosen[:, None]), updates, reduction=reduction)
    shape = [m.pick(size, m.between(1, size)) for size in x.shape]
    shape[axis] = len(chosen)
    places = np.moveaxis(np.broadcast_to(chosen, np.moveaxis(np.empty(shape), axis, -1).shape), -1, axis)
    return m.add(
        "ScatterElements", x, m.given(places), m.leaf(shape, x.dtype), axis=axis, reduction=reduction
    )


def triangle(m: Model, x: Value) -> Value:
    return m.add("Trilu", x, m.pick(None, m.given(m.between(-3, 3))), exact=True, upper=m.pick(None, 0, 1))


def one_hot(m: Model, x: Value) -> Value:
    depth = m.between(1, 5)
    places = m.given(m.numbers.integers(-depth - 1 if m.opset >= 11 else 0, depth + 1, x.shape))
    return m.add("OneHot", places, m.constant(depth), m.leaf([2]), exact=True, axis=m.axis(x.rank + 1))


def reverse_sequences(m: Model, x: Value) -> Value:
    x, time = with_rank(m, x, 2), m.pick(0, 1)
    lengths = m.given(m.numbers.integers(1, x.shape[time] + 1, x.shape[1 - time]))
    return m.add("ReverseSequence", x, lengths, exact=True, time_axis=time, batch_axis=1 - time)


def shuffle_pixels(m: Model, x: Value) -> Value:
    x = m.add("Tile", with_rank(m, x, 4, 4), exact=True, repeats=[1, 1, 2, 2])
    deep = m.add("SpaceToDepth", x, exact=True, blocksize=2)
    return m.add("DepthToSpace", deep, exact=True, blocksize=2, mode=m.pick(None, "DCR", "CRD"))


MOVES: list[Move] = [
    transpose, transpose, reshape, reshape, reshape_by_own_shape, count, change_rank, cut, cut, pad,
    stretch, join, split, gather, gather_points, scatter, triangle, one_hot, reverse_sequences,
    shuffle_pixels,
]  # fmt: skip
