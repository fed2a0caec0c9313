"""Coefficients as comparisons: a level against its reference, and a class against another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from logreg.evaluation.predictor import Predictor
from logreg.features.terms import LevelsTerm
from logreg.features.terms.curve import CurveTerm
from logreg.features.terms.product import ProductTerm
from logreg.matrices import Matrix
from logreg.runtime.arrays import Array, Floats, Inputs, Mask

SAMPLE_ROWS, LARGEST_SHOWN = 5000, 7.0


@dataclass(frozen=True)
class Odds:
    """Arrays by feature."""

    contrasts: Floats
    """Shape (outputs, width): log odds ratios for one unit of the encoded feature."""
    references: Array
    """For a level, the one that it is compared with. Else None."""
    are_references: Mask
    are_comparable: Mask
    """False where a coefficient alone says nothing, as for a piece of a curve."""
    spreads: Floats
    deviations: Floats
    """Standard deviations of the encoded features."""
    steps: Floats
    """A round change of a size that the feature really has, in its own units."""

    @classmethod
    def of(
        cls, predictor: Predictor, reference_class: int | None, matrix: Matrix, inputs: Inputs
    ) -> Self:
        """`inputs` are a sample of the training rows."""
        encoder, kernel = predictor.encoder, predictor.coefficients[:, :-1]
        kernel = kernel - (0 if reference_class is None else kernel[reference_class])
        contrasts, (centres, spreads) = kernel.copy(), encoder.units()
        references, are_references = np.full(encoder.width, None), np.zeros(encoder.width, bool)
        hidden, paired = _shaped(predictor)
        comparable = np.array([owner not in hidden for owner in encoder.owners()])
        for term, own in encoder.spans():
            if isinstance(term, LevelsTerm) and term.width:
                references[own], code = term.baseline()
                comparable[own] = True
                if code >= 0:
                    contrasts[:, own] -= kernel[:, own][:, [code]]
                    are_references[own.start + code] = True
                if (name := term.sources()[0]) in paired and term.title == name:
                    means = encoder.mean_parts(
                        name, inputs, [term.baseline()[0], *term.level_names()], kernel
                    )
                    contrasts[:, own] = means[:, 1:] - means[:, :1]
            elif isinstance(term, ProductTerm) and any(each.width > 1 for each in term.numeric):
                comparable[own] = False
            elif isinstance(term, ProductTerm) and term.levels and not term.is_pair:
                baselines = [factor.baseline() for factor in term.levels]
                if all(code < 0 for _, code in baselines):
                    references[own] = ":".join(level for level, _ in baselines)
                elif not term.numeric:  # Cells with no reference.
                    comparable[own] = False
        means, deviations = matrix.sample(SAMPLE_ROWS).moments()
        steps = _steps(
            means * spreads + centres, deviations * spreads, matrix.is_sparse & (centres == 0)
        )
        largest = np.abs(contrasts).max(axis=0) * steps / spreads
        smaller = 10 ** np.ceil(np.log10(np.maximum(largest / LARGEST_SHOWN, 1)))
        is_level = np.not_equal(references, None) & (spreads == 1)  # type: ignore[call-overload]
        steps = np.where(is_level | np.isnan(steps), 1, steps / smaller)
        return cls(contrasts, references, are_references, comparable, spreads, deviations, steps)

    @property
    def logs(self) -> Floats:
        """For one of the feature's own units. NaN where there is no such comparison."""
        return np.where(self.are_comparable, self.contrasts / self.spreads, np.nan)


def _shaped(predictor: Predictor) -> tuple[set[tuple[str, ...]], set[str]]:
    """The owners of curves and pairs, and of the lines that those bend; and the paired columns."""
    terms = predictor.encoder.terms
    pairs = [tuple(t.sources()) for t in terms if isinstance(t, ProductTerm) and t.is_pair]
    paired = {name for pair in pairs for name in pair}
    bent = {term.column for term in terms if isinstance(term, CurveTerm)}
    return {*pairs, *((name,) for name in paired | bent)}, paired


def _steps(means: Floats, deviations: Floats, are_sparse: Mask) -> Floats:
    """Powers of ten. NaN for a feature of 0 and 1."""
    with np.errstate(all="ignore"):
        usual_entries = np.where(are_sparse & (means > 0), deviations**2 / means, 0)
        sizes = np.fmax(deviations, usual_entries)
        steps = 10 ** np.round(np.log10(np.where(sizes > 0, sizes, 1)))
    return np.where(np.isclose(deviations**2, means * (1 - means), 1e-6, 0), np.nan, steps)
