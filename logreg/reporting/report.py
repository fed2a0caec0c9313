"""`report.html`: one page that needs no other file and no network."""

import base64
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from logreg.config import to_yaml
from logreg.errors import Alert
from logreg.evaluation.drift import Shift
from logreg.evaluation.findings import Findings
from logreg.evaluation.judgement import Judgement
from logreg.reporting import attention, pictures, wording
from logreg.reporting.figures import Picture
from logreg.reporting.shapes import named_shapes

MOST_CLASSES, MOST_COLUMNS, MOST_TESTS = 20, 200, 40


def render_report(findings: Findings, figures: list[Picture]) -> str:
    data, inference = findings.data, findings.fit.inference
    drawn = {picture.name: picture.png for picture in figures}
    tests = findings.terms.nlargest(MOST_TESTS, "importance") if "df" in findings.terms else None
    return _page("report.html", findings.headline, figures, findings.config.name)(
        findings=findings,
        config=findings.config,
        fit_summary=wording.fit_summary(findings),
        attention=list(attention.of_fit(findings)),
        terms=_records(findings.shown_coefficients),
        tests=_records(tests),
        drawings={id(shape): drawn[name] for name, shape in named_shapes(findings).items()},
        largest=max((entry.importance for entry in findings.matters), default=1),
        statistics=inference.statistics if inference else {},
        data_summary=wording.data_summary(data),
        notes=[*wording.data_notes(data), *wording.notes(findings)],
        columns=data.columns[:MOST_COLUMNS],
        config_yaml=to_yaml(findings.config),
    )


def render_evaluation(
    judged: Judgement,
    figures: list[Picture],
    name: str,
    file: str,
    notes: list[str],
    shifts: list[Shift],
) -> str:
    return _page("evaluation.html", judged, figures, f"{name} on {file}")(
        attention=[note for note in notes if isinstance(note, Alert)],
        notes=[note for note in notes if not isinstance(note, Alert)],
        shifts=shifts[:MOST_COLUMNS],
    )


def _page(
    template: str, judged: Judgement, figures: list[Picture], title: str
) -> Callable[..., str]:
    names = judged.predictor.classes.names
    classes = pd.DataFrame(vars(judged.per_class)).assign(name=names)
    weakest = classes if len(classes) <= MOST_CLASSES else classes.nsmallest(MOST_CLASSES, "f1")
    return partial(
        _environment().get_template(template).render,
        title=title,
        judged=judged,
        metrics=judged.metrics,
        split=wording.split_name(judged.split),
        names=names,
        positive=judged.predictor.classes.positive,
        metric_names=wording.METRIC_NAMES,
        figures=figures,
        classes=weakest.to_dict("records"),
        thresholds=_records(judged.some_thresholds),
        versions=_versions(),
    )


def _records(table: pd.DataFrame | None) -> list[Any]:
    return [] if table is None else table.astype(object).fillna(np.nan).to_dict("records")


@cache
def _environment() -> jinja2.Environment:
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
        "per": wording.per,
        "exp": lambda value: np.exp(min(value, 50)),
        "identity": id,
        "percent": lambda value: "–" if value is None or value != value else f"{value:.1%}",
        "whole": "{:,.0f}".format,
        "split_name": wording.split_name,
        "cells": _cells,
        "png": lambda image: pictures.png(pictures.stretched(image)),
        "inline": lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}",
    }
    return environment


def _cells(cells: dict[str, Any]) -> str:
    texts = {n: f"{v:.7g}" if isinstance(v, float) else str(v) for n, v in cells.items()}
    return " · ".join(f"{name}: {text:.120}" for name, text in texts.items())


@cache
def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for package in ("logreg", "keras", "tensorflow", "jax", "numpy", "scipy", "pandas", "pyarrow"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
