"""`report.html`: one page that needs no other file and no network."""

import base64
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import jinja2
import pandas as pd

from logreg.config import to_yaml
from logreg.evaluation.findings import Findings
from logreg.reporting import attention, pictures, wording
from logreg.reporting.figures import Picture

MOST_CLASSES, MOST_COLUMNS = 20, 200


def render_report(findings: Findings, figures: list[Picture]) -> str:
    data, inference = findings.data, findings.fit.inference
    classes = pd.DataFrame(vars(findings.per_class)).assign(name=data.classes.names)
    weakest = classes if len(classes) <= MOST_CLASSES else classes.nsmallest(MOST_CLASSES, "f1")
    return _template().render(
        findings=findings,
        config=findings.config,
        names=data.classes.names,
        metric_names=wording.METRIC_NAMES,
        fit_summary=wording.fit_summary(findings),
        attention=list(attention.of_fit(findings)),
        figures=figures,
        classes=weakest.to_dict("records"),
        terms=findings.strongest.to_dict("records"),
        statistics=inference.statistics if inference else {},
        data_summary=wording.data_summary(data),
        notes=[*wording.data_notes(data), *wording.notes(findings)],
        columns=data.columns[:MOST_COLUMNS],
        config_yaml=to_yaml(findings.config),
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
        "cells": _cells,
        "png": lambda image: pictures.png(pictures.stretched(image)),
        "inline": lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}",
    }
    return environment.get_template("report.html")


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
