"""How a column's part of the log-odds bends, and how that of a pair lies over its cells."""

from dataclasses import dataclass

import numpy as np

from logreg.evaluation.predictor import Predictor
from logreg.features.terms.calendar import as_numbers
from logreg.features.terms.curve import CurveTerm
from logreg.features.terms.product import ProductTerm
from logreg.runtime.arrays import Floats, Inputs

GRID, MOST_OUTPUTS, TAIL = 120, 7, 0.002


@dataclass(frozen=True)
class Curve:
    owner: tuple[str, ...]
    grid: Floats
    logits: dict[str, Floats]
    """By class, against the average training row. Of many classes, those that vary most."""
    values: Floats
    """A sample of the column."""
    replaces_lines: bool


@dataclass(frozen=True)
class PairMap:
    owner: tuple[str, ...]
    levels: list[list[str]]
    output: str
    logits: Floats
    """What each cell adds to the two columns' own parts. NaN where training had no row."""
    replaces_lines: bool = True


def shape_of(
    predictor: Predictor, owner: tuple[str, ...], inputs: Inputs, draws_lines: bool
) -> Curve | PairMap | None:
    encoder, kernel = predictor.encoder, predictor.coefficients[:, :-1]
    kernel = kernel - kernel.mean(axis=0) if len(kernel) > 1 else kernel
    terms = [
        (term, own) for term, own in encoder.spans() if isinstance(term, ProductTerm | CurveTerm)
    ]
    for term, own in terms:
        if isinstance(term, ProductTerm) and term.is_pair and tuple(term.sources()) == owner:
            output = int(kernel[:, own].var(axis=1).argmax())
            logits = np.full([factor.width for factor in term.levels], np.nan)
            logits[*term.cell_codes] = kernel[output, own] / term.spreads[0]
            levels = [factor.level_names() for factor in term.levels]
            return PairMap(owner, levels, predictor.output_names[output], logits)
    is_bent = any(
        t.sources() == [*owner] or (getattr(t, "is_pair", 0) and owner[0] in t.sources())
        for t, _ in terms
    )
    cells = (
        encoder.column(inputs, owner[0]) if len(owner) == 1 and (is_bent or draws_lines) else None
    )
    if not isinstance(cells, np.ndarray) or cells.ndim > 1:
        return None
    values = (values := as_numbers(cells))[~np.isnan(values)]
    if len(np.unique(values)) < 2 + (not is_bent):
        return None
    inner = np.quantile(values, np.linspace(TAIL, 1 - TAIL, GRID // 2), method="nearest")
    grid = np.union1d(inner, np.linspace(inner[0], inner[-1], GRID // 2))
    means = encoder.mean_parts(
        owner[0], inputs, [cells, *grid], kernel, smoothly=cells.dtype.kind == "M"
    )
    shown = np.sort(np.argsort(-np.ptp(means, axis=1))[:MOST_OUTPUTS])
    logits = {predictor.output_names[k]: means[k, 1:] - means[k, 0] for k in shown}  # type: ignore[assignment]
    return Curve(owner, grid, logits, values, is_bent and cells.dtype.kind != "M")  # type: ignore[arg-type]
