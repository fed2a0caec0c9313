"""Step three: the facts about the data and about the fit."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logreg.data.dataset import Rows
from logreg.data.tables.cells import describe
from logreg.data.tables.schema import TableSchema
from logreg.errors import Alert, DataError
from logreg.evaluation import checks
from logreg.evaluation.boundary import boundary_of
from logreg.evaluation.drift import Summaries
from logreg.evaluation.findings import DataFacts, Findings, Fit
from logreg.evaluation.judgement import Judgement
from logreg.evaluation.lost_columns import lost_columns
from logreg.evaluation.matters import what_matters
from logreg.evaluation.metrics import measure, over_folds
from logreg.evaluation.odds import Odds
from logreg.evaluation.scores import Scores
from logreg.evaluation.tables import coefficient_table, shown_coefficients, term_table
from logreg.experiment.fit import out_of_fold
from logreg.experiment.prepare import Prepared, checksum
from logreg.features import Encoder, parts
from logreg.matrices import evenly_drawn
from logreg.runtime.threads import single_threaded_blas
from logreg.strategies import Devices

TRUSTED_FIRST = ("test", "cross_validation", "validation", "train")
SAMPLE_ROWS = 2000


def assess_data(prepared: Prepared) -> DataFacts:
    dataset, encoder, unseen = prepared.dataset, prepared.encoder, Counter[str]()
    train, *held_out = dataset.splits.values()
    for rows in held_out:
        unseen.update(encoder.unseen(rows.inputs))
    facts = DataFacts(
        classes=prepared.classes,
        rows={split: round(rows.observations) for split, rows in dataset.splits.items()},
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
    filled = {n: count for term in encoder.terms for n, count in term.filled().items()}
    facts = replace(facts, columns=list(_columns(table, encoder)))
    return replace(facts, lost_columns=lost, leaks=leaks, filled=filled)


def _equivalent_threshold(prepared: Prepared, threshold: float) -> float | None:
    if (positive := prepared.classes.positive) is None:
        return None
    own, other = (
        prepared.class_weights[positive] * (1 - threshold),
        prepared.class_weights[1 - positive] * threshold,
    )
    return float(other / (own + other))


def _fingerprint(rows: Rows) -> str:
    arrays = [
        rows.numbers.astype(np.int64),
        rows.labels,
        *([] if rows.weights is None else [rows.weights]),
    ]
    return f"{checksum(arrays):08x}"


def _columns(table: TableSchema, encoder: Encoder) -> Iterator[tuple[str, str, str]]:
    details: dict[str, str] = {}
    for name, text in (each for term in encoder.terms for each in term.details().items()):
        details[name] = f"{details[name]}; {text}" if name in details else text
    details |= dict.fromkeys(table.having("identifier"), "no feature; copied into the predictions")
    details |= dict.fromkeys(table.having("empty"), "no feature")
    jobs = {getattr(table, job): job for job in ("target", "weight", "trials", "group", "time")}
    for name in table.names:
        reading = describe(table.readings[name]) if name in table.readings else ""
        yield (
            name,
            jobs.get(name) or table.roles[name],
            "; ".join(filter(None, (reading, details.get(name)))),
        )


def with_summaries(prepared: Prepared, fit: Fit) -> Fit:
    """What a saved model must know of its training rows, for reasons and for drift."""
    encoder, rows, matrix = prepared.encoder, prepared.dataset.train, prepared.train.matrix
    weights = np.broadcast_to(1.0, len(rows)) if rows.weights is None else rows.weights
    with single_threaded_blas():
        own = weights[None, rows.share.span]
        (sums,) = rows.share.team.sum(
            *matrix.add_up(lambda span, block: (block.rmatmul(np.array(own[:, span]))[0],))
        )
        summaries = Summaries.of(encoder, rows.inputs, len(rows))
    means = [
        *matrix.scaled(np.append(sums, 0))[:-1],
        *(offsets @ weights for offsets in encoder.offset_values(rows.inputs)),
    ]
    return replace(
        fit,
        predictor=replace(
            fit.predictor, means=np.array(means) / weights.sum(), summaries=summaries
        ),
    )


def assess_fit(
    prepared: Prepared, data: DataFacts, fit: Fit, devices: Devices
) -> tuple[Findings, dict[str, Scores]]:
    """And each split's scores. `cross_validation` holds those of all folds together."""
    config, dataset, matrices = prepared.config, prepared.dataset, prepared.matrices
    scores = {
        split: Scores.of(
            fit.predictor, rows, matrices[split], split != "train" or len(matrices) == 1
        )
        for split, rows in dataset.splits.items()
    }
    metrics = {split: measure(own) for split, own in scores.items()}
    try:
        count = config.evaluation.folds
        by_fold = out_of_fold(prepared, config, count, devices, fit.steering) if count else []
    except DataError as error:
        if prepared.has_own_folds:
            raise DataError(f"evaluation.folds: in one fold, {error}") from None
        alert = Alert(f"These figures are not cross-validated. In one fold, {error}")
        data, by_fold = replace(data, notes=(*data.notes, alert)), []
    if by_fold:
        scores["cross_validation"] = Scores.joined(by_fold)
        metrics["cross_validation"] = over_folds(scores["cross_validation"], by_fold)
    headline, shown = (next(s for s in TRUSTED_FIRST if s in each) for each in (scores, matrices))
    names = np.array([*prepared.encoder.names(), "intercept"], object)
    matrix = prepared.train.sample(parts.SAMPLE_ROWS)
    judged = scores[headline], metrics[headline], scores["train"], bool(config.loss.class_weight)
    mistaken = shown, dataset.splits[shown], scores[shown], dataset.source
    some = prepared.encoder.take(
        dataset.train.inputs, evenly_drawn(len(dataset.train), SAMPLE_ROWS)
    )
    with single_threaded_blas():
        table = coefficient_table(
            fit, odds := Odds.of(fit.predictor, fit.reference_class, matrix, some)
        )
        matters = (
            ([], 0)
            if data.image_shape
            else what_matters(fit.predictor, odds, matrix, some, config.features.curves)
        )
    return Findings(
        config=config,
        data=data,
        fit=fit,
        device=str(devices),
        metrics=metrics,
        headline=Judgement.of(headline, fit.predictor, *judged, mistaken),
        equivalent_threshold=_equivalent_threshold(prepared, fit.predictor.threshold),
        coefficients=table,
        shown_coefficients=shown_coefficients(table, fit, odds)
        if fit.is_unpenalised and not data.image_shape
        else None,
        terms=term_table(fit, matrix),
        matters=matters[0],
        entry_count=matters[1],
        fingerprints={s: _fingerprint(rows) for s, rows in dataset.splits.items()},
        separated=names[fit.inference.separated.any(axis=0)].tolist() if fit.inference else [],
        collinear=names[fit.inference.collinear].tolist() if fit.inference else [],
        boundary=boundary_of(dataset, fit.predictor),
    ), scores
