"""Facts as the sentences and short figures that the console and the report share."""

from collections.abc import Iterator

import numpy as np

from logreg.data.tables.cells import describe
from logreg.errors import Alert, counted, listed
from logreg.features import TableEncoder
from logreg.features.categorical import unseen_levels
from logreg.reporting import attention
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


def data_notes(task: Task) -> list[str]:
    return [note for note in task.dataset.notes if not isinstance(note, Alert)]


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
    details = {name: describe(reading) for name, reading in data.readings.items()}
    for name, count in encoder.numeric.blanks.items():
        details[name] += f"; {counted(count, 'blank')} imputed"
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


def notes(results: Results) -> Iterator[str]:
    """Smaller things that came to light after the data was described."""
    told = set(attention.of_data(results.task))
    yield from (note for note in unseen_levels(results.task.unseen) if note not in told)
    if results.task.config.unpenalised and results.fit.inference is None:
        yield "There are too many coefficients for standard errors and the check for separation."
    if results.task.config.unpenalised and results.task.config.loss.class_weight:
        yield "A fit with class weights has no standard errors."
