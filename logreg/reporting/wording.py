"""Facts as the sentences and short figures that the console and the report share."""

from collections.abc import Iterator

import numpy as np

from logreg.errors import Alert, counted, listed
from logreg.evaluation.findings import DataFacts, Findings
from logreg.features.encoder import unseen_levels
from logreg.reporting import attention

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
    if value < 1e-4 or value > 1e4:
        return "< 0.0001" if value < 1 else "> 10,000"
    is_near = 1e-9 < abs(value - 1) < 0.01
    return f"{value:.{2 - int(np.log10(abs(value - 1)))}f}" if is_near else figure(value)


def per(step: float) -> str:
    return (
        np.format_float_positional(step, 1, fractional=False, trim="-")
        if step < 1
        else f"{step:,.0f}"
    )


def split_name(split: str) -> str:
    return {"train": "training", "cross_validation": "cross-validation"}.get(split, split)


def data_notes(data: DataFacts) -> list[str]:
    return [note for note in data.notes if not isinstance(note, Alert)]


def data_summary(data: DataFacts) -> str:
    classes = data.classes
    sizes = ", ".join(f"{count:,} {split_name(s)}" for s, count in data.rows.items())
    index = classes.positive
    positive = "" if index is None else f"; positive class: {classes.names[index]}"
    features = counted(data.features, "feature")
    return f"Rows: {sizes}. {features}. Classes: {listed(classes.names)}{positive}."


def fit_summary(findings: Findings) -> str:
    fit, config = findings.fit, findings.config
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
        f"{kind}, {how}, {fit.seconds:.2f} s on the {findings.device}. "
        f"Penalty: {', '.join(penalties)}.{chosen}"
    )


def notes(findings: Findings) -> Iterator[str]:
    """Smaller things that came to light after the data was described."""
    told = set(attention.of_data(findings.data))
    yield from (note for note in unseen_levels(findings.data.unseen) if note not in told)
    if findings.config.unpenalised and findings.fit.inference is None:
        yield "There are too many coefficients for standard errors and the check for separation."
    if findings.config.unpenalised and findings.config.loss.class_weight:
        yield "A fit with class weights has no standard errors."
    elif inference := findings.fit.inference:
        if rows := inference.effect_rows:
            yield f"Marginal effects are means over a sample of {rows:,} training rows."
        if (
            len(inference.profiles)
            and (np.isnan(inference.profiles[0]) & ~inference.collinear).any()
        ):
            yield "The fit is large, so only its least certain coefficients have profile intervals."
