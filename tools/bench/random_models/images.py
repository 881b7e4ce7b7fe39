"""Moves that slide windows over images, or resample them."""

import numpy as np

from .model import Model, Move, Value
from .operands import with_rank


def window(m: Model, x: Value, dilates: bool = True) -> tuple[list[int], dict[str, object]]:
    """A kernel that fits the image, and how it moves."""
    sizes = x.shape[2:]
    auto_pad = m.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    dilations = [m.pick(1, 1, 2) if dilates and not auto_pad else 1 for _ in sizes]
    kernel = [
        m.between(1, min(4, (size - 1) // step + 1)) for size, step in zip(sizes, dilations, strict=True)
    ]
    return kernel, {
        "kernel_shape": kernel,
        "strides": [m.between(1, min(3, taps + (not auto_pad))) for taps in kernel],
        "dilations": dilations,
        "auto_pad": auto_pad,
        "pads": None if auto_pad else [m.between(0, taps // 2) for taps in kernel * 2],
    }


def convolve(m: Model, x: Value) -> Value:
    x = with_rank(m, x, m.pick(3, 4, 4), 5)
    channels = x.shape[1]
    kernel, settings = window(m, x)
    groups = m.pick(1, 1, *(count for count in range(1, channels + 1) if channels % count == 0))
    features = m.pick(1, 1, 2, 3, 16)
    operands = [
        x,
        m.leaf([groups * features, channels // groups, *kernel]),
        m.pick(None, m.leaf([groups * features])),
    ]
    op = m.pick("Conv", "Conv", "ConvTranspose")
    if op == "ConvTranspose":
        operands[1] = m.leaf([channels, features, *kernel])
        settings["output_padding"] = m.pick(None, [m.pick(0, 1) for _ in kernel])
    return m.add_with_outputs(op, 1, operands, False, {**settings, "group": groups})[0]


def pool(m: Model, x: Value) -> Value:
    x = with_rank(m, x, m.pick(3, 4, 4), 5)
    if m.one_in(6):
        return m.add(m.pick("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x)
    op = m.pick("MaxPool", "AveragePool", "LpPool")
    _, settings = window(m, x)
    options = {"count_include_pad": m.pick(0, 1), "p": m.pick(None, 1, 3), "storage_order": m.pick(0, 0, 1)}
    settings |= {**options, "ceil_mode": None if settings["auto_pad"] else m.pick(0, 1)}
    outputs = m.pick(1, 1, 2) if op == "MaxPool" else 1
    return m.pick(*m.add_with_outputs(op, outputs, [x], op == "MaxPool", settings))


def resize(m: Model, x: Value) -> Value:
    x = with_rank(m, x, 4, 4)
    mode = m.pick("nearest", "linear", "cubic" if m.opset >= 11 else "linear")
    scales = m.constant([1, 1, *(m.pick(0.5, 0.75, 1, 1.5, 2, 3) for _ in range(2))], np.float32)
    if m.opset < 10:
        return m.add("Upsample", x, scales=scales, mode=mode)
    by_size = m.opset >= 11 and m.one_in(2)
    nothing = m.constant([], np.float32) if m.opset < 13 else None
    transforms = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    return m.add(
        "Resize",
        x,
        roi=nothing,
        scales=nothing if by_size else scales,
        sizes=[*x.shape[:2], m.between(1, 12), m.between(1, 12)] if by_size else None,
        mode=mode,
        coordinate_transformation_mode=m.pick(*transforms, "half_pixel_symmetric" if m.opset >= 19 else None),
        nearest_mode=m.pick(None, "round_prefer_ceil", "floor", "ceil"),
        cubic_coeff_a=m.pick(None, -0.5),
        exclude_outside=m.pick(0, 1) if mode == "cubic" else None,
        antialias=m.pick(0, 0, 1) if mode != "nearest" else None,
    )


def sample(m: Model, x: Value) -> Value:
    x = with_rank(m, x, 4, 4)
    grid = m.given(
        m.numbers.uniform(-1.3, 1.3, [x.shape[0], m.between(1, 4), m.between(1, 4), 2]), np.float32
    )
    prefix = "bi" if m.opset < 20 else ""
    mode = m.pick("nearest", f"{prefix}linear", f"{prefix}cubic")
    padding = m.pick("zeros", "border", "reflection")
    return m.add("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=m.pick(0, 1))


MOVES: list[Move] = [convolve, convolve, convolve, pool, pool, resize, resize, sample]
