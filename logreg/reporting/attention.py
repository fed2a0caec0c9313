"""What a reader should know before trusting a run, as sentences."""

from collections.abc import Iterator

from logreg.config import Config
from logreg.errors import Alert, listed
from logreg.evaluation.checks import Miscalibration
from logreg.evaluation.findings import DataFacts, Findings
from logreg.evaluation.judgement import Judgement
from logreg.features.encoder import unseen_levels
from logreg.features.terms import ColumnLoss

UNSEEN_FROM_SHARE = 0.01
LOSSES = {
    ColumnLoss.NUMBERS_DROPPED: (
        "was left out as an identifier, by its name alone. If it measures something, list it in "
        "features.numeric; else in features.ignore."
    ),
    ColumnLoss.TEXT_DROPPED: (
        "was left out as an identifier, as nearly all its cells differ. If it is text, list it in "
        "features.text; else in features.ignore."
    ),
    ColumnLoss.NEARLY_NUMBERS: (
        "is mostly digits, but was not read as numbers. Give each number a column of its own, or "
        "list it in features.numeric, features.categorical or features.ignore."
    ),
    ColumnLoss.POOLED: (
        "has so many rare levels that most of its rows were pooled into one. If it is text, list "
        "it in features.text; if it tells nothing, in features.ignore."
    ),
    ColumnLoss.NO_WORDS: (
        "is text in which no word occurs twice, so it makes no feature. Set features.ngrams to "
        "{characters: 4}, or list it in features.categorical or features.ignore."
    ),
}


def of_data(data: DataFacts) -> Iterator[str]:
    """What is known before training."""
    for column in data.leaks:
        yield (
            f'Likely leak: the column "{column}" alone predicts the target almost perfectly. '
            "If it is not known beforehand, add it to features.ignore."
        )
    yield from (note for note in data.notes if isinstance(note, Alert))
    for loss, sentence in LOSSES.items():
        if names := [f'"{name}"' for name, own in data.lost_columns if own == loss]:
            yield f"{'Each of the columns' if names[1:] else 'Column'} {listed(names)} {sentence}"
    for split, count in data.copies.items():
        yield f"Duplicates: {count:,} of the " + (
            "training rows are copies of others. Copies stay together in splits and folds, but "
            "each counts in the fit. Remove any that are slips."
            if split == "train"
            else f"{split} rows also occur in training, which can flatter the figures. Remove them."
        )
    least = max(UNSEEN_FROM_SHARE * (sum(data.rows.values()) - data.rows["train"]), 2)
    yield from unseen_levels({name: n for name, n in data.unseen.items() if n >= least})
    if rare := [f"{name} ({count:,})" for name, count in data.rare_classes.items()]:
        yield (
            f"Rare class, with its training rows: {listed(rare)}. Judge by PR AUC and the "
            "per-class figures, not by accuracy."
        )


def of_fit(findings: Findings) -> Iterator[str]:
    if findings.separated:
        yield (
            f"Separation: {listed(findings.separated)} can classify some rows perfectly, so no "
            "finite estimate or p-value exists there. Use loss.l2: auto, or loss.firth: true."
        )
    elif findings.fit.converged is False:
        yield (
            "The solver could not prove that it reached the optimum, so do not rely on these "
            "weights. Give loss.l2 a larger value, or set features.scale to standard."
        )
    yield from of_data(findings.data)
    if findings.collinear:
        yield (
            f"Collinear: {listed(findings.collinear)} can be computed from earlier terms, and so "
            "got no estimate. Remove one column of each such set."
        )
    if findings.fit.inference and findings.fit.inference.is_blurred:
        yield (
            "Nearly collinear: some terms differ only in their last digits, so the fit has no "
            "standard errors. Replace one of them by their difference, and centre a column "
            "before taking its powers."
        )
    if findings.config.unpenalised and (filled := findings.data.filled):
        columns = listed(f"{name} ({count:,})" for name, count in filled.items())
        yield (
            f"Blanks were filled with the mean in {columns}. That can bias estimates, and standard "
            "errors ignore it. To fit complete rows only, as R does, set features.missing: drop."
        )
    yield from of_judgement(findings.headline, findings.config, findings.equivalent_threshold)


def of_judgement(
    judged: Judgement, config: Config, threshold: float | None = None
) -> Iterator[str]:
    """`threshold` would do what the class weights do."""
    if fault := judged.miscalibration:
        yield _miscalibration(fault, judged.predictor.classes.names[fault.label], config, threshold)
    if not judged.beats_baseline:
        advice = "" if config.exact else " Try more epochs, or another learning rate."
        yield (
            "The model is no better than the baseline, which guesses by class shares alone. "
            f"`logreg check` shows how each column is read.{advice}"
        )


def _miscalibration(
    fault: Miscalibration, name: str, config: Config, threshold: float | None
) -> str:
    if fault.slope is not None:
        kind = "extreme" if fault.slope < 1 else "timid"
        advice = "Try loss.l2: auto." if config.exact else "Try the exact solver, or more epochs."
        advice = "" if config.loss.l2 == "auto" else f" {advice}"
        return (
            f"Bad calibration: the probabilities are too {kind} (slope {fault.slope:.2f}).{advice}"
        )
    sentence = (
        f'Bad calibration: the model predicts {fault.expected:.1%} of "{name}" where '
        f"{fault.observed:.1%} occur, so its probabilities cannot be taken at their word."
    )
    if not config.loss.class_weight:
        return f"{sentence} Check whether these rows differ from the training rows."
    if threshold is None:
        return f"{sentence} The cause is loss.class_weight. Remove it, if you need probabilities."
    return (
        f"{sentence} The cause is loss.class_weight. Remove it, and set evaluation.threshold: "
        f"{threshold:.3g}, which flags about the same rows."
    )
