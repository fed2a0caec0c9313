"""The facts of a run. `experiment` fills them in, and `reporting` only words and draws them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from logreg.config import Config
from logreg.data.labels import Classes
from logreg.evaluation.boundary import Boundary
from logreg.evaluation.judgement import Judgement
from logreg.evaluation.matters import Entry
from logreg.evaluation.metrics import Metrics
from logreg.evaluation.predictor import Predictor
from logreg.features.terms import ColumnLoss
from logreg.model.objective import Penalty, PenaltyPath
from logreg.runtime.arrays import Floats, Mask


@dataclass(frozen=True)
class DataFacts:
    """What is known before training. Counts of rows are by split."""

    classes: Classes
    rows: dict[str, int]
    features: int
    notes: tuple[str, ...]
    image_shape: tuple[int, ...] | None
    rare_classes: dict[str, int]
    copies: dict[str, int]
    """Of a training row, in the splits that have enough of them to matter."""
    unseen: dict[str, int]
    """By column: the held-out cells with a level that training lacks."""
    columns: list[tuple[str, str, str]] = field(default_factory=list)
    """Each one's name, role and details."""
    lost_columns: list[tuple[str, ColumnLoss]] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)
    filled: dict[str, int] = field(default_factory=dict)
    """By column: the blanks among the training rows' numbers."""


@dataclass(frozen=True)
class Inference:
    coefficients: Floats
    """The same fit, with zeros for collinear columns."""
    centred: Floats
    """Those, for the columns as the solver saw them."""
    covariance: Floats
    """Of `centred`, flattened."""
    errors: Floats
    """In the columns' own units. NaN where there is none."""
    collinear: Mask
    """By column, bias last."""
    separated: Mask
    """By coefficient."""
    is_blurred: bool
    """Whether columns are so nearly collinear that rounding spoils the covariance."""
    statistics: dict[str, float]
    tests: dict[str, tuple[int, float]] = field(default_factory=dict)
    """By term: the degrees of freedom, and χ²."""
    profiles: Sequence[Floats] = ()
    """Of Firth's fit: the lower ends, the upper ends and the p-values, where they were computed."""
    effects: pd.DataFrame | None = None
    effect_rows: int = 0
    """If the effects were averaged over a sample, its size."""


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    objective: float
    penalty: Penalty
    converged: bool | None
    steps: int
    """Iterations of the exact solver, or epochs."""
    path: PenaltyPath | None
    seconds: float = 0.0
    best_epoch: int | None = None
    inference: Inference | None = None
    reference_class: int | None = None
    is_unpenalised: bool = False
    """Whether it is exact, and without a penalty."""
    steering: frozenset[int] = frozenset()
    """The positions of the callbacks that shaped it. Folds run only these."""


@dataclass(frozen=True)
class Findings:
    config: Config
    data: DataFacts
    fit: Fit
    device: str
    metrics: dict[str, Metrics]
    """By split."""
    headline: Judgement
    """Of the most trustworthy split that there is."""
    equivalent_threshold: float | None
    """Of two classes: the one that does what the class weights do."""
    coefficients: pd.DataFrame
    shown_coefficients: pd.DataFrame | None
    """Of an unpenalised fit: some of those, each with a `bar` from −1 to 1."""
    terms: pd.DataFrame
    matters: list[Entry]
    entry_count: int
    separated: list[str]
    collinear: list[str]
    boundary: Boundary | None
    fingerprints: dict[str, str]
    """By split. Equal for runs that had the same rows."""

    def document(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        fit, classes = self.fit, self.data.classes
        statistics = fit.inference and fit.inference.statistics
        return {
            "classes": classes.values,
            "positive": None if classes.positive is None else classes.values[classes.positive],
            "features": self.data.features,
            "rows": self.data.rows,
            "fit": {
                "objective": fit.objective,
                "l2": fit.penalty.l2,
                "l1": fit.penalty.l1,
                "converged": fit.converged,
                "separation": self.separated,
                "collinear": self.collinear,
                "threshold": None if classes.positive is None else fit.predictor.threshold,
                "iterations" if self.config.exact else "epochs": fit.steps,
                **({} if fit.best_epoch is None else {"best_epoch": fit.best_epoch}),
                "seconds": fit.seconds,
                "device": self.device,
            },
            **self.metrics,
            "headline": {"split": self.headline.split} | self.headline.document(),
            **({"subgroups": self.headline.subgroups} if self.headline.subgroups else {}),
            "fingerprints": self.fingerprints,
            **({"inference": statistics} if statistics else {}),
        }
