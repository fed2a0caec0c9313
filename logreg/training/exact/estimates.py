"""The Hessian from all rows, or an estimate of it that costs a few passes."""

from typing import Any

import numpy as np

from logreg.runtime.arrays import Floats, Mask
from logreg.sums import RowSums, row_terms
from logreg.sums.protocol import Moments
from logreg.training.exact.curvature import Blocks, Curvature, Diagonal
from logreg.training.exact.kronecker import Kronecker
from logreg.training.exact.plan import MANY_CLASSES, Plan
from logreg.training.exact.problem import Problem

ROWS_A_COLUMN_WHOLE, ROWS_A_COLUMN_KRONECKER, ROWS_A_CLASS = 50, 20, 60
AMPLE_ROWS_A_COEFFICIENT = 1000
ROWS_A_COLUMN_BLOCK = 5
"""Blocks leave out the coupling between classes, so more rows than this would not improve them."""


def exact_curvature(problem: Problem, coefficients: Floats) -> Blocks:
    return Blocks([problem.rows.hessian(coefficients)], problem.penalty.l2, coefficients.shape)


def sampled(rows: RowSums, wanted: int, rng: Any) -> tuple[RowSums, RowSums]:
    """Rare classes are favoured, by the root of their share. So are long rows, by their length.

    A long row that stood for many others would distort the sample's Hessian.
    """
    is_ample = wanted > AMPLE_ROWS_A_COEFFICIENT * np.prod(rows.size.shape)
    lengths = 1.0 if is_ample else rows.excess_lengths()
    factors = np.maximum(rows.size.class_shares, 1e-300) ** -0.5
    factors *= wanted / (factors @ rows.by_class(lambda weights: weights * lengths))
    return rows.sample(lambda labels, weights: factors[labels] * weights * lengths, rng)


def estimate_curvature(
    problem: Problem, plan: Plan, coefficients: Floats, effort: int, rng: np.random.Generator
) -> Curvature:
    """Rows are drawn by their own curvature, w · p(1 − p). `effort` multiplies their number."""
    rows, l2, (outputs, width) = problem.rows, problem.penalty.l2, coefficients.shape
    if plan.curvature == "kronecker":
        return _kronecker(problem, coefficients, effort, rng)
    wanted = effort * max(ROWS_A_COLUMN_WHOLE * outputs * width, rows.size.rows // 32)
    if plan.is_whole and rows.size.rows < 2 * wanted:
        return exact_curvature(problem, coefficients)
    if plan.curvature == "diagonal":
        term = row_terms.floored_curvatures if outputs >= MANY_CLASSES else row_terms.curvatures
        moments = rows.moments(term, coefficients)
        return Diagonal(moments.first, moments.second, l2, rows.size.fast_type)
    moments = rows.moments(row_terms.curvatures, coefficients, keep=True)
    if plan.is_whole:
        sample = _by_curvature(rows, moments, wanted, rng)
        hessians = [_topped_up(sample.hessian(coefficients), moments.second)]
    else:
        wanted = effort * max(ROWS_A_COLUMN_BLOCK * width, rows.size.rows // (8 * outputs))
        hessians = _class_blocks(rows, moments, wanted, not coefficients[:, :-1].any(), rng)
    return Blocks(hessians, l2, coefficients.shape)


def estimate_among(rows: RowSums, coefficients: Floats, inside: Mask, rng: Any) -> Floats:
    """The loss's Hessian for the coefficients `inside`, from drawn rows if there are many."""
    wanted, dtype = ROWS_A_COLUMN_BLOCK * int(inside.sum()), rows.size.fast_type
    if rows.size.rows < 3 * wanted:
        return rows.hessian_among(coefficients, inside, dtype)
    moments = rows.moments(row_terms.curvatures, coefficients, keep=True)
    sample = _by_curvature(rows, moments, wanted, rng)
    return _topped_up(sample.hessian_among(coefficients, inside, dtype), moments.second[inside])


def _by_curvature(rows: RowSums, moments: Moments, wanted: int, rng: Any) -> RowSums:
    rate = wanted / max(float(moments.first[:, -1].sum()), row_terms.NEGLIGIBLE)
    return rows.by_curvature(moments, rate, rng)


def _kronecker(problem: Problem, coefficients: Floats, effort: int, rng: Any) -> Kronecker:
    """From as many rows of each class."""
    rows, size, (outputs, width) = problem.rows, problem.rows.size, coefficients.shape
    each = effort * max(ROWS_A_CLASS, ROWS_A_COLUMN_KRONECKER * width / outputs)
    if 2 * each * outputs < size.rows:
        rates = each / np.maximum(size.class_weights, row_terms.NEGLIGIBLE)
        _, rows = rows.sample(lambda labels, weights: weights * rates[labels], rng)
    moments = rows.moments(row_terms.floored_curvatures, coefficients, keep=True)
    of_biases, _ = rows.sum(row_terms.bias_hessian, coefficients, size.fast_type)
    gram = rows.pooled_gram(moments, size.fast_type)
    return Kronecker.of(of_biases, moments.first, gram, problem.penalty.l2, size.fast_type)


def _class_blocks(
    rows: RowSums, moments: Moments, wanted: int, are_alike: bool, rng: np.random.Generator
) -> list[Floats]:
    """With a zero kernel the blocks `are_alike`: they differ only by each class's variance."""
    diagonal, totals = moments.second, np.maximum(moments.second[:, -1], row_terms.NEGLIGIBLE)
    dtype = np.float32 if totals.min() > 1e-20 and diagonal.max() < 1e20 else np.float64
    rates = (wanted if wanted < rows.size.rows else np.inf) / totals[: 1 if are_alike else None]
    blocks = list(map(_topped_up, rows.grams(moments, rates, rng, dtype), diagonal, strict=False))
    return [blocks[0] * dtype(total / totals[0]) for total in totals] if are_alike else blocks


def _topped_up(hessian: Floats, diagonal: Floats) -> Floats:
    """Give the exact diagonal to columns that the sample missed: rare levels, and outliers."""
    sampled, exact = hessian.diagonal(), diagonal.ravel()
    np.fill_diagonal(hessian, np.where(sampled < exact / 2, exact, sampled))
    return hessian
