"""Computing the Hessian from all rows, or estimating it from a weighted sample of them."""

import numpy as np

from logreg.arrays import Floats, Integers
from logreg.matrices import Block, logits_of
from logreg.parallel import in_threads, spans
from logreg.spill import empty
from logreg.training.exact.curvature import Blocks, ClassBlocks, Curvature, Diagonal
from logreg.training.exact.problem import Problem, WeightedRows
from logreg.training.exact.row_terms import exact_cross_entropy, variances

ALWAYS_WHOLE_UP_TO = 400
"""Coefficients for which factoring the whole Hessian costs next to nothing."""
MOST_FACTORED = 2500
MOST_BLOCK_ENTRIES = 4e7
FACTORING_PER_ENTRY = 3000
"""Factoring pays while width³ is below this many times the stored entries."""
ROWS_A_PIECE = 1024
"""A sample is copied in pieces, so that each thread holds little of it."""
ROWS_A_COLUMN_WHOLE = 50
ROWS_A_COLUMN_BLOCK = 5
"""Blocks leave out the coupling between classes, so more rows than this would not improve them."""


def is_worth_factoring(rows: WeightedRows, size: int) -> bool:
    cheap = size <= MOST_FACTORED and size**3 <= FACTORING_PER_ENTRY * rows.stored
    return size <= ALWAYS_WHOLE_UP_TO or cheap


def has_whole_hessian(rows: WeightedRows) -> bool:
    outputs, size = rows.shape
    return is_worth_factoring(rows, size) if outputs == 1 else outputs * size <= ALWAYS_WHOLE_UP_TO


def whole_hessian(
    rows: WeightedRows, coefficients: Floats, residuals_instead: Floats | None = None
) -> Floats:
    """Of the loss: Σ wᵢ (diag pᵢ − pᵢpᵢᵀ) ⊗ xᵢxᵢᵀ, with classes as the outer index."""
    stored, (outputs, size) = rows.matrix.scaled(coefficients), rows.shape

    def of_block(span: slice, block: Block) -> tuple[Floats]:
        if outputs == 1 and residuals_instead is None:  # √(p(1 − p)) is 1 / (2 cosh(z / 2)).
            halves = logits_of(block, stored) / 2
            return (block.gram(np.sqrt(rows.weights[span]) / (2 * np.cosh(halves))),)
        if residuals_instead is None:
            residuals = _residuals(rows, stored, span, block)
        else:
            residuals = residuals_instead[:, span]
        roots = np.sqrt(variances(np, residuals) * rows.weights[span])
        if outputs == 1:
            return (block.gram(roots),)
        probabilities = np.maximum(residuals + rows.targets(span), 0)
        hessian = -block.gram(probabilities * np.sqrt(rows.weights[span]))
        for output in range(outputs):
            own = slice(output * size, (output + 1) * size)
            hessian[own, own] = block.gram(roots[output : output + 1])
        return (hessian,)

    (hessian,) = rows.add_up(of_block, outputs)
    return rows.matrix.scaled_gram(hessian)


def exact_curvature(problem: Problem, coefficients: Floats) -> Blocks:
    hessian = whole_hessian(problem.rows, coefficients)
    return Blocks([hessian], problem.penalty.l2, problem.rows.shape)


def estimate_curvature(
    problem: Problem, coefficients: Floats, effort: int, rng: np.random.Generator
) -> Curvature:
    """The best stand-in that costs a few passes. `effort` multiplies the rows that are sampled."""
    rows, l2, (outputs, size) = problem.rows, problem.penalty.l2, problem.rows.shape
    whole = has_whole_hessian(rows)
    wanted = effort * max(ROWS_A_COLUMN_WHOLE * outputs * size, rows.count // 32)
    if whole and rows.count < 2 * wanted:
        return exact_curvature(problem, coefficients)
    blocked = is_worth_factoring(rows, size) and outputs * size**2 <= MOST_BLOCK_ENTRIES
    by_row, sums, squares = _moments(rows, coefficients, keep_rows=whole or blocked)
    if whole:
        chosen, chances = draw(rows, by_row.sum(axis=0), sums[:, -1].sum(), wanted, rng)
        sample = rows.take(chosen, rows.weights[chosen] / chances)
        return Blocks([_topped_up(whole_hessian(sample, coefficients), squares)], l2, rows.shape)
    if not blocked:
        return Diagonal(sums, squares, l2)
    return _class_blocks(problem, by_row, squares, not coefficients[:, :-1].any(), effort, rng)


def _class_blocks(
    problem: Problem,
    by_row: Floats,
    squares: Floats,
    alike: bool,
    effort: int,
    rng: np.random.Generator,
) -> Curvature:
    """Workers exchange which rows were drawn, and each makes the blocks of some classes.

    With a zero kernel the blocks are `alike`: they differ only by each class's variance.
    """
    rows, (outputs, size), totals = problem.rows, problem.rows.shape, squares[:, -1]
    dtype = np.float32 if totals.min() > 1e-20 and squares.max() < 1e20 else np.float64
    wanted = effort * max(ROWS_A_COLUMN_BLOCK * size, rows.count // (8 * outputs))
    classes, samples = range(outputs)[rows.team.share(outputs)], []
    for output in range(1 if alike else outputs):
        chosen, chances = draw(rows, by_row[output], totals[output], wanted, rng)
        numbers = rows.origin.numbers[chosen] if rows.origin else chosen
        roots = np.sqrt(by_row[output, chosen] / chances)
        samples.append(np.column_stack([np.full(len(chosen), output), numbers, roots]))
    drawn = rows.team.joined(np.concatenate(samples))
    drawn = drawn[np.argsort(drawn[:, 0], kind="stable")]
    by_class = np.split(drawn, np.searchsorted(drawn[:, 0], range(1, outputs)))
    fetch = rows.origin.fetch if rows.origin else rows.matrix.take

    def block(output: int) -> Floats:
        _, numbers, roots = by_class[output].T
        gram = np.zeros((size, size), dtype)
        for piece in spans(len(numbers), ROWS_A_PIECE):
            gram += fetch(numbers[piece].astype(int)).gram(roots[None, piece], dtype)
        return _topped_up(gram, squares[output])

    if alike:
        first = block(0)
        blocks = [first * dtype(totals[output] / totals[0]) for output in classes]
    else:
        blocks = in_threads(block, classes)
    return ClassBlocks(Blocks(blocks, problem.penalty.l2, (len(classes), size)), rows.team)


def draw(
    rows: WeightedRows, importance: Floats, total: float, count: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """About `count` rows, by their share of the `total` importance, and the chance each had."""
    if count >= rows.count or not total > 0:
        return np.arange(len(importance)), np.ones(len(importance))
    rate = count / total
    chosen = np.flatnonzero(rows.random(rng) < importance * rate)
    return chosen, np.minimum(importance[chosen] * rate, 1.0)


def mean_squares(rows: WeightedRows, coefficients: Floats) -> Floats:
    """The diagonal of the loss's Hessian, for columns taken about their weighted means."""
    _, sums, squares = _moments(rows, coefficients, keep_rows=False)
    return np.asarray(squares - sums**2 / sums[:, -1:])[:, :-1]


def _residuals(rows: WeightedRows, stored: Floats, span: slice, block: Block) -> Floats:
    logits = logits_of(block, stored)
    return np.asarray(exact_cross_entropy(np, logits, rows.targets(span, logits.dtype))[1])


def _moments(
    rows: WeightedRows, coefficients: Floats, keep_rows: bool
) -> tuple[Floats, Floats, Floats]:
    """h = w · p(1 − p) for each class and row; h · [X, 1]; and h · [X², 1], the diagonal."""
    stored = rows.matrix.scaled(coefficients)
    by_row = empty((rows.outputs, rows.matrix.rows if keep_rows else 0), np.float32)

    def of_block(span: slice, block: Block) -> tuple[Floats, Floats, Floats]:
        weights = variances(np, _residuals(rows, stored, span, block)) * rows.weights[span]
        if keep_rows:
            by_row[:, span] = weights
        return weights.sum(axis=1), block.rmatmul(weights), block.squared().rmatmul(weights)

    total, sums, squares = rows.add_up(of_block, rows.outputs, rows.fast_type)
    if not np.isfinite(squares).all():
        total, sums, squares = rows.add_up(of_block, rows.outputs)
    scaled = rows.matrix.scaled
    return (
        by_row,
        scaled(np.column_stack([sums, total])),
        scaled(scaled(np.column_stack([squares, total]))),
    )


def _topped_up(hessian: Floats, diagonal: Floats) -> Floats:
    """Give the exact diagonal to columns that the sample missed: rare levels, and outliers."""
    sampled, exact = hessian.diagonal(), diagonal.ravel()
    np.fill_diagonal(hessian, np.where(sampled < exact / 2, exact, sampled))
    return hessian
