"""Facts as the sentences and short figures that the console and the report share."""

from collections.abc import Iterator

import numpy as np

from logreg.errors import counted, listed
from logreg.features import TableEncoder
from logreg.results import Results
from logreg.task import Task

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "f1": "F1",
    "brier": "Brier score",
}
RARE_BELOW_ROWS = 20
RARE_BELOW_SHARE = 0.01
REPEATS_FROM_SHARE = 0.01


def figure(value: float | None, digits: int = 4) -> str:
    if value is None or np.isnan(value):
        return "–"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:.{digits}g}"


def fixed(value: float | None, digits: int = 4) -> str:
    return f"{value:.{digits}f}" if value is not None and abs(value) < 1e4 else figure(value)


def ratio(value: float) -> str:
    """With enough digits to show how far from 1 it is."""
    return (
        f"{value:.{2 - int(np.log10(abs(value - 1)))}f}"
        if 1e-9 < abs(value - 1) < 0.01
        else figure(value)
    )


def split_name(split: str) -> str:
    return {"train": "training", "cross_validation": "cross-validation"}.get(split, split)


def data_summary(task: Task) -> str:
    classes = task.classes
    sizes = ", ".join(f"{len(rows):,} {split_name(s)}" for s, rows in task.dataset.splits.items())
    positive = (
        "" if classes.positive is None else f"; positive class: {classes.names[classes.positive]}"
    )
    features = counted(task.encoder.width, "feature")
    return f"Rows: {sizes}. {features}. Classes: {listed(classes.names)}{positive}."


def column_roles(task: Task) -> list[tuple[str, str, str]]:
    """Each column's name, role and details."""
    encoder, data = task.encoder, task.dataset.source.table
    if not isinstance(encoder, TableEncoder) or data is None:
        return []
    details = {name: f"{counted(n, 'blank')} imputed" for name, n in encoder.numeric.blanks.items()}
    details |= {part.column: counted(part.width, "word") for part in encoder.text}
    for part in encoder.categorical:
        facts = [counted(part.width + (part.reference is not None), "level")]
        facts += [f"{len(part.pooled):,} rare ones pooled"] * bool(part.pooled)
        facts += [f"{counted(part.respelled, 'other spelling')} merged"] * bool(part.respelled)
        facts += [f"reference {part.reference}"] * (part.reference is not None)
        details[part.column] = ", ".join(facts)
    details |= dict.fromkeys(data.having("identifier"), "no feature; copied into the predictions")
    details |= dict.fromkeys(data.having("empty"), "no feature")
    roles: dict[str | None, str] = dict(data.roles.items())
    roles |= {data.target: "target", data.weight: "weight", data.group: "group", data.time: "time"}
    return [(name, roles[name], details.get(name, "")) for name in data.names]


def fit_summary(results: Results) -> str:
    fit, config = results.fit, results.task.config
    kind = "Sigmoid" if len(fit.predictor.coefficients) == 1 else "Softmax"
    if config.exact:
        outcome = "converged" if fit.converged else "did not converge"
        solver = "Firth" if config.loss.firth else "exact"
        how = f"{solver} solver: {outcome} in {counted(fit.steps, 'iteration')}"
    else:
        how = f"{config.optimizer.name}: {counted(fit.steps, 'epoch')}"
        how += "" if fit.best_epoch is None else f", keeping the best, epoch {fit.best_epoch:,}"
    penalties = [
        f"{name} = {figure(getattr(fit.penalty, name))}{' (auto)' if asked == 'auto' else ''}"
        for name, asked in (("l2", config.loss.l2), ("l1", config.loss.l1))
        if asked or name == "l2"
    ]
    threshold = fit.predictor.threshold
    chosen = "" if config.evaluation.threshold == 0.5 else f" Threshold: {figure(threshold, 3)}."
    return (
        f"{kind}, {how}, {fit.seconds:.2f} s on the {results.devices}. "
        f"Penalty: {', '.join(penalties)}.{chosen}"
    )


def attention(results: Results) -> Iterator[str]:
    """What a reader should know before trusting the figures."""
    task, fit = results.task, results.fit
    if results.separated:
        yield (
            f"Separation: {listed(results.separated)} can classify some rows perfectly, so no "
            "finite estimate or p-value exists there. Use loss.l2: auto, or loss.firth: true."
        )
    elif fit.converged is False:
        yield (
            "The solver could not prove that it reached the optimum, so do not rely on these "
            "weights. Raise loss.l2, or set features.scale to standard."
        )
    for column in results.leaks:
        yield (
            f'Likely leak: the column "{column}" alone predicts the target almost perfectly. '
            "If it is not known beforehand, add it to features.ignore."
        )
    for split, count in results.repeats.items():
        if count >= REPEATS_FROM_SHARE * len(task.dataset.splits[split]):
            yield (
                f"Duplicates: {count:,} of the {split} rows also occur in training, which can "
                "flatter the figures. Remove repeated rows, or set data.group."
            )
    counts = np.bincount(task.dataset.train.labels, minlength=len(task.classes))
    scarce = (counts < RARE_BELOW_ROWS) | (counts < RARE_BELOW_SHARE * counts.max())
    if rare := [f"{task.classes.names[k]} ({counts[k]:,})" for k in np.flatnonzero(scarce)]:
        yield (
            f"Rare class, with its training rows: {listed(rare)}. Judge by PR AUC and the "
            "per-class figures, not by accuracy."
        )
    if results.collinear:
        yield (
            f"Collinear: {listed(results.collinear)} can be computed from earlier terms, and so "
            "got no estimate. Remove one column of each such set."
        )
    loss, chance = results.metrics[results.headline]["log_loss"], results.baseline["log_loss"]
    if loss and chance and loss > 1.001 * chance and not task.config.loss.class_weight:
        advice = "" if task.config.exact else " Try a lower optimizer.learning_rate."
        yield f"The log loss is worse than that of guessing by class shares alone.{advice}"


def notes(results: Results) -> Iterator[str]:
    """Smaller things that came to light after the data was described."""
    yield from unseen_levels(results.unseen)
    if results.task.config.unpenalised and results.fit.inference is None:
        yield "There are too many coefficients for standard errors and the check for separation."
    if results.task.config.unpenalised and results.task.config.loss.class_weight:
        yield "A fit with class weights has no standard errors."


def unseen_levels(counts: dict[str, int]) -> Iterator[str]:
    if counts:
        cells = listed(f"{column} ({count:,})" for column, count in counts.items())
        yield f"Cells with a level unseen in training, scored as the average level: {cells}."
