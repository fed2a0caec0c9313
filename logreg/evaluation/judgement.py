"""How well a model does on one set of labelled rows."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from logreg.data.dataset import Rows, Source
from logreg.evaluation import checks, decisions
from logreg.evaluation.intervals import Interval, intervals
from logreg.evaluation.metrics import (
    Calibration,
    Metrics,
    PerClass,
    baseline,
    calibration,
    per_class,
)
from logreg.evaluation.mistakes import Mistake, worst_mistakes
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.scores import Scores


@dataclass(frozen=True)
class Judgement:
    split: str
    predictor: Predictor
    scores: Scores
    metrics: Metrics
    intervals: dict[str, Interval]
    baseline: Metrics
    per_class: PerClass
    calibration: Calibration
    beats_baseline: bool
    miscalibration: checks.Miscalibration | None
    thresholds: pd.DataFrame | None
    some_thresholds: pd.DataFrame | None
    confusions: list[decisions.Confusion]
    subgroups: dict[str, dict[str, Metrics]]
    mistakes: list[Mistake]

    @classmethod
    def of(
        cls,
        split: str,
        predictor: Predictor,
        scores: Scores,
        metrics: Metrics,
        known: Scores,
        is_weighted: bool,
        shown: tuple[str, Rows, Scores, Source],
    ) -> Self:
        """The baseline has the class shares of `known`. Mistakes are those of `shown`."""
        spans, chance = intervals(scores, metrics), baseline(scores, known)
        ranking = None if scores.positive is None else scores.rankings.get(scores.positive)
        return cls(
            split=split,
            predictor=predictor,
            scores=scores,
            metrics=metrics,
            intervals=spans,
            baseline=chance,
            per_class=per_class(scores),
            calibration=calibration(scores),
            beats_baseline=checks.beats(metrics, spans, chance, is_weighted),
            miscalibration=checks.miscalibration(scores, split != "train", is_weighted),
            thresholds=ranking and decisions.at_thresholds(ranking),
            some_thresholds=ranking and decisions.at_some_thresholds(ranking, predictor.threshold),
            confusions=decisions.largest_confusions(scores),
            subgroups=decisions.by_subgroup(scores),
            mistakes=worst_mistakes(*shown),
        )

    def document(self) -> dict[str, Any]:
        return {"intervals": self.intervals, "baseline": self.baseline}
