"""Step three: the facts about the data and about the fit."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logreg.data.tables.cells import describe
from logreg.data.tables.schema import TableSchema
from logreg.evaluation import checks
from logreg.evaluation.boundary import boundary_of
from logreg.evaluation.coefficients import coefficient_table, strongest
from logreg.evaluation.findings import DataFacts, Findings, Fit
from logreg.evaluation.intervals import intervals
from logreg.evaluation.lost_columns import lost_columns
from logreg.evaluation.metrics import baseline, calibration, measure, over_folds, per_class
from logreg.evaluation.mistakes import worst_mistakes
from logreg.evaluation.scores import Scores
from logreg.experiment.fit import out_of_fold
from logreg.experiment.prepare import Prepared
from logreg.features import Encoder
from logreg.strategies import Devices

TRUSTED_FIRST = ("test", "cross_validation", "validation", "train")


def assess_data(prepared: Prepared) -> DataFacts:
    dataset, encoder, unseen = prepared.dataset, prepared.encoder, Counter[str]()
    train, *held_out = dataset.splits.values()
    for rows in held_out:
        unseen.update(encoder.unseen(rows.inputs))
    facts = DataFacts(
        classes=prepared.classes,
        rows={split: len(rows) for split, rows in dataset.splits.items()},
        features=encoder.width,
        notes=dataset.notes,
        image_shape=dataset.source.image_shape,
        rare_classes=checks.rare_classes(train, prepared.classes),
        copies=checks.copies_of_training_rows(dataset),
        unseen=dict(unseen),
    )
    if not (table := dataset.source.table):
        return facts
    lost = list(lost_columns(train, table, encoder.terms, prepared.config.features))
    leaks = checks.leaking_columns(train, table)
    return replace(facts, columns=list(_columns(table, encoder)), lost_columns=lost, leaks=leaks)


def _columns(table: TableSchema, encoder: Encoder) -> Iterator[tuple[str, str, str]]:
    details: dict[str, str] = {}
    for name, text in (each for term in encoder.terms for each in term.details().items()):
        details[name] = f"{details[name]}; {text}" if name in details else text
    details |= dict.fromkeys(table.having("identifier"), "no feature; copied into the predictions")
    details |= dict.fromkeys(table.having("empty"), "no feature")
    jobs = {getattr(table, job): job for job in ("target", "weight", "group", "time")}
    for name in table.names:
        reading = describe(table.readings[name]) if name in table.readings else ""
        yield (
            name,
            jobs.get(name) or table.roles[name],
            "; ".join(filter(None, (reading, details.get(name)))),
        )


def assess_fit(
    prepared: Prepared, data: DataFacts, fit: Fit, devices: Devices
) -> tuple[Findings, dict[str, Scores]]:
    """And each split's scores. `cross_validation` holds those of all folds together."""
    config, dataset, matrices = prepared.config, prepared.dataset, prepared.matrices
    scores = {s: Scores.of(fit.predictor, rows, matrices[s]) for s, rows in dataset.splits.items()}
    metrics = {split: measure(own) for split, own in scores.items()}
    if config.evaluation.folds:
        by_fold = out_of_fold(prepared, config, config.evaluation.folds, devices, fit.steering)
        scores["cross_validation"] = Scores.joined(by_fold)
        metrics["cross_validation"] = over_folds(scores["cross_validation"], by_fold)
    headline, shown = (next(s for s in TRUSTED_FIRST if s in each) for each in (scores, matrices))
    own, names = scores[headline], np.array([*prepared.encoder.names(), "intercept"], object)
    spans, chance = intervals(own, metrics[headline]), baseline(own, scores["train"])
    table = coefficient_table(fit, names.tolist())
    return Findings(
        config=config,
        data=data,
        fit=fit,
        device=str(devices),
        metrics=metrics,
        headline=headline,
        scores=own,
        intervals=spans,
        baseline=chance,
        per_class=per_class(own),
        calibration=calibration(own),
        beats_baseline=checks.beats(
            metrics[headline], spans, chance, bool(config.loss.class_weight)
        ),
        coefficients=table,
        strongest=table[:0] if data.image_shape else strongest(table, fit, matrices["train"]),
        separated=names[fit.inference.separated.any(axis=0)].tolist() if fit.inference else [],
        collinear=names[fit.inference.collinear].tolist() if fit.inference else [],
        mistakes=worst_mistakes(shown, dataset.splits[shown], scores[shown], dataset.source),
        boundary=boundary_of(dataset, fit.predictor),
    ), scores
