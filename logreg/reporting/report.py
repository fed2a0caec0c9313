"""`report.html`: one page that needs no other file and no network."""

import base64
import itertools
import platform
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from logreg.evaluation.metrics import per_class
from logreg.reporting import attention, pictures, wording
from logreg.reporting.figures import Picture
from logreg.results import Results

MOST_CLASSES = 20
MOST_TERMS = 20
MOST_MISTAKES = 10
MOST_COLUMNS = 200
MOST_CELLS = 6


def render_report(
    results: Results, figures: list[Picture], coefficients: pd.DataFrame, config_yaml: str
) -> str:
    task, inference = results.task, results.fit.inference
    return _template().render(
        results=results,
        config=task.config,
        split=wording.split_name(results.headline),
        scored=len(results.scores[results.headline].labels),
        metric_names=wording.METRIC_NAMES,
        fit_summary=wording.fit_summary(results),
        attention=list(attention.of_results(results)),
        figures=figures,
        classes=_classes(results),
        terms=_terms(results, coefficients),
        term_count=len(coefficients),
        statistics=inference.statistics if inference else {},
        mistakes=list(_mistakes(results)),
        data_summary=wording.data_summary(task),
        notes=[*wording.data_notes(task), *wording.notes(results)],
        columns=wording.column_roles(task)[:MOST_COLUMNS],
        config_yaml=config_yaml,
        versions=_versions(),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("logreg.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": wording.figure,
        "fixed": wording.fixed,
        "ratio": wording.ratio,
        "split_name": wording.split_name,
        "inline": lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}",
    }
    return environment.get_template("report.html")


def _classes(results: Results) -> list[dict[str, Any]]:
    """Every class, or of many the weakest."""
    table = pd.DataFrame(vars(per_class(results.scores[results.headline])))
    table.insert(0, "name", results.task.classes.names)
    shown = table if len(table) <= MOST_CLASSES else table.nsmallest(MOST_CLASSES, "f1")
    return list(shown.to_dict("records"))


def _terms(results: Results, coefficients: pd.DataFrame) -> list[dict[str, Any]]:
    """Every term, or of many the strongest. Each gets a bar, on a scale that columns share."""
    if results.task.dataset.source.image_shape:
        return []
    sample = results.task.train.matrix.take(
        slice(None, None, len(results.task.dataset.train) // 5000 + 1)
    )
    spreads = np.append(0, sample.moments()[1] * results.task.encoder.units()[1])
    effects = np.nan_to_num(coefficients["estimate"] * np.resize(spreads, len(coefficients)))
    separated = coefficients["term"].isin(results.separated).to_numpy()
    separated = (
        separated
        & coefficients.get("std_error", coefficients["estimate"] * np.nan).isna().to_numpy()
    )
    effects[separated] = 0
    table = coefficients.assign(bar=effects / (np.abs(effects).max() or 1), separated=separated)
    if len(table) > MOST_TERMS:
        table = table.iloc[np.argsort(-np.abs(effects), kind="stable")[:MOST_TERMS]]
    if "ci_low" in table:
        with np.errstate(over="ignore"):
            table = table.assign(low=np.exp(table["ci_low"]), high=np.exp(table["ci_high"]))
    return list(table.to_dict("records"))


def _mistakes(results: Results) -> Iterator[dict[str, Any]]:
    task = results.task
    split = next(name for name in ("test", "validation", "train") if name in results.scores)
    scores, rows, source = results.scores[split], task.dataset.splits[split], task.dataset.source
    wrong = np.flatnonzero(scores.predicted != scores.labels)
    confidence = scores.log_probabilities[wrong, scores.predicted[wrong]]
    for index in wrong[pd.Series(confidence).nlargest(MOST_MISTAKES).index]:
        mistake = {
            "split": split,
            "row": rows.numbers[index],
            "label": task.classes.names[scores.labels[index]],
            "predicted": task.classes.names[scores.predicted[index]],
            "probability": np.exp(scores.log_probabilities[index, scores.predicted[index]]),
            "image": None,
            "cells": "",
        }
        if source.image_shape:
            mistake["image"] = pictures.png(
                pictures.image_of_row(rows.inputs[index], source.image_shape)
            )
        elif source.table:
            row = rows.inputs.only(itertools.islice(rows.inputs, MOST_CELLS)).take(
                slice(index, index + 1)
            )
            cells = pd.Series({n: pd.Series(np.asarray(row[n]))[0] for n in row}).dropna()
            texts = (f"{value:.7g}" if isinstance(value, float) else str(value) for value in cells)
            mistake["cells"] = " · ".join(
                f"{n}: {t:.120}" for n, t in zip(cells.index, texts, strict=True)
            )
        yield mistake


@cache
def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for package in ("logreg", "keras", "tensorflow", "jax", "numpy", "scipy", "pandas", "pyarrow"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
