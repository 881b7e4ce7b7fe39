#!/usr/bin/env python3
"""Derives the coefficients in codegen/kernel/math/, and prints each table with its largest relative error.

That error leaves out the rounding of the arithmetic, which the `math` test suite measures. Another BLAS may
change a table's last digits.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
# From coefficients to the weight of each point's residual that makes it a relative error.
Weighting = Callable[[Array], Array]

POINTS = 400
ROUNDS = 200

# The quotient for erf is the same at any scale, but its rounding errors are not. Of the multiples of 1/128
# between 1/2 and 1, this one measures best.
ERF_SCALE = 127 / 128
ERF_SATURATED = 3.84

# A weight of 1 would level Phi's absolute error. A lower one favours the tail, where GELU scales it up.
NORMAL_TAIL_WEIGHT = 0.8
NORMAL_TAIL_END = 6.5


def points(low: float, high: float) -> Array:
    """Chebyshev's points, which crowd towards the ends as the peaks of the error do."""
    angles = np.pi * (np.arange(POINTS) + 0.5) / POINTS
    return (low + high) / 2 - (high - low) / 2 * np.cos(angles)


def powers(x: Array, count: int) -> Array:
    return np.stack([x**k for k in range(count)], axis=1)


def minimax(basis: Array, target: Array, weighting: Weighting, start: Array, free: Mask) -> Array:
    """Lawson's algorithm: least squares, with ever more emphasis on the points whose error is largest."""
    c = start.copy()
    emphasis = np.ones(POINTS)
    for _ in range(ROUNDS):
        rows = np.sqrt(emphasis) * weighting(c)
        matrix = basis[:, free] * rows[:, None]
        norms = np.abs(matrix).max(axis=0)
        rest = target - basis[:, ~free] @ c[~free]
        c[free] = np.linalg.lstsq(matrix / norms, rest * rows, rcond=None)[0] / norms
        emphasis *= np.abs(basis @ c - target) * weighting(c)
        emphasis /= emphasis.sum()
    return c


def fit(
    basis: Array,
    target: Array,
    weighting: Weighting,
    start: Array,
    free: Mask,
    *,
    f32: bool,
) -> Array:
    """For f32, rounds the weightiest coefficient and fits the others again to make up for it, and so on."""
    c = minimax(basis, target, weighting, start, free)
    free = free.copy()
    while f32 and free.any():
        influence = np.abs(basis * c * weighting(c)[:, None]).max(axis=0)
        weightiest = np.argmax(np.where(free, influence, -1))
        c[weightiest] = np.float32(c[weightiest])
        free[weightiest] = False
        if free.any():
            c = minimax(basis, target, weighting, c, free)
    return c


def show(name: str, c: Array, error: float, *, f32: bool) -> None:
    numbers = ", ".join(str(np.float32(value) if f32 else value) for value in c)
    print(f"{name}{{{numbers}}}  // {error:.1e}")


def series(name: str, x: Array, target: Array, terms: int, fixed: Sequence[float], *, f32: bool) -> None:
    """Fits a polynomial in `x` whose first coefficients are `fixed`."""
    basis = powers(x, terms)
    start = np.concatenate([fixed, np.zeros(terms - len(fixed))])
    c = fit(
        basis,
        target,
        lambda _: 1 / target,
        start,
        np.arange(terms) >= len(fixed),
        f32=f32,
    )
    show(name, c, np.abs(basis @ c / target - 1).max(), f32=f32)


def erf_quotient(p_terms: int, q_terms: int, scale: float) -> tuple[Array, Array, float]:
    """erf = x P / (x P + Q) is linear in the coefficients when written as x P erfc - Q erf = 0."""
    x = points(0, ERF_SATURATED)
    erf = np.array([math.erf(value) for value in x])
    erfc = np.array([math.erfc(value) for value in x])
    xp = x[:, None] * powers(x, p_terms)
    q = powers(x, q_terms)
    basis = np.hstack([xp * erfc[:, None], -q * erf[:, None]])

    def weighting(c: Array) -> Array:
        weights: Array = 1 / (np.abs(np.hstack([xp, q]) @ c) * erf)
        return weights

    start = np.zeros(p_terms + q_terms)
    start[[0, p_terms]] = scale
    c = fit(basis, np.zeros(POINTS), weighting, start, np.arange(len(start)) > 0, f32=True)
    return c[:p_terms], c[p_terms:], np.abs(basis @ c * weighting(c)).max()


def normal_tail(terms: int) -> tuple[Array, float]:
    """Fits log2(2 Phi(-a)) = a P(a). The error returned is Phi's absolute one."""
    a = points(0, NORMAL_TAIL_END)
    doubled = np.array([math.erfc(value / math.sqrt(2)) for value in a])
    basis = a[:, None] * powers(a, terms)
    everything = np.ones(terms, bool)
    c = fit(
        basis, np.log2(doubled), lambda _: doubled**NORMAL_TAIL_WEIGHT, np.zeros(terms), everything, f32=True
    )
    return c, np.abs(np.exp2(basis @ c) - doubled).max() / 2


def main() -> None:
    ln2 = math.log(2)

    r = points(-ln2 / 2, ln2 / 2)
    series("exp_series", r, np.exp(r), 6, [1], f32=True)
    series("expm1_series", r, np.expm1(r) / r, 6, [1], f32=True)

    r = points(-0.5, 0.5)
    series("exp2_series", r, np.exp2(r), 7, [1], f32=True)
    series("wide_exp2_series", r, np.exp2(r), 8, [1], f32=False)

    s = points(0, (math.sqrt(2) - 1) / (math.sqrt(2) + 1))
    series("log_series", s * s, 2 * np.arctanh(s) / s, 4, [2], f32=True)
    series("log2_series", s * s, 2 * np.arctanh(s) / s / ln2, 5, [], f32=False)

    r = points(0, ln2 / 4)
    series("coth_series", r * r, r / np.tanh(r), 3, [1], f32=True)

    p, q, error = erf_quotient(8, 6, ERF_SCALE)
    show("erf_p", p, error, f32=True)
    show("erf_q", q, error, f32=True)

    show("tail_series", *normal_tail(8), f32=True)

    r = points(0, 1)
    series("sinh_series", r * r, np.sinh(r) / r, 4, [1], f32=True)
    series("atan_series", r * r, np.arctan(r) / r, 9, [1], f32=True)

    r = points(0, 0.5)
    series("asin_series", r * r, np.arcsin(r) / r, 6, [1], f32=True)

    r = points(0, math.pi / 2)
    series("sin_series", r * r, np.sin(r) / r, 5, [1], f32=False)
    pole = (math.pi / 2) ** 2
    series("tan_series", r * r, np.tan(r) / r * (pole - r * r), 6, [pole], f32=False)


if __name__ == "__main__":
    main()
