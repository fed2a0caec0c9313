"""The report's figures, each drawn on the axes that it is given. The page has their words."""

from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from logreg.evaluation.findings import Findings
from logreg.evaluation.judgement import Judgement
from logreg.evaluation.scores import Ranking
from logreg.model.objective import PenaltyPath
from logreg.reporting import pictures
from logreg.reporting.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    label,
    legend_above,
    log_scale,
    render,
    short,
)
from logreg.reporting.shapes import draw_shape, named_shapes
from logreg.runtime.arrays import Integers

MOST_POINTS = 400
MOST_NAMED_CLASSES = 20
MOST_COUNTED_CLASSES = 12
MOST_CURVES = 30
TWO_CLASSES, MARKERS = (("x", "#d7191c"), ("o", "#1a9641")), "xo^sDv+"
REFERENCE_LINE = {"color": GREY, "linewidth": 1, "linestyle": ":"}


@dataclass(frozen=True)
class Picture:
    name: str
    png: bytes


def draw_all(findings: Findings, history: pd.DataFrame) -> list[Picture]:
    path = findings.fit.path
    applicable = {
        "penalty_path": path and path.strengths and partial(_path, path),
        "learning_curves": not (findings.config.exact and path)
        and partial(_curves, history, "loss"),
        "accuracy_curves": "accuracy" in history and partial(_curves, history, "accuracy"),
        "decision_boundary": findings.boundary and partial(_boundary, findings),
        "weights": findings.data.image_shape and partial(_weights, findings),
    }
    applicable |= {
        name: partial(draw_shape, shape) for name, shape in named_shapes(findings).items()
    }
    drawn = [Picture(name, render(draw)) for name, draw in applicable.items() if callable(draw)]
    return drawn + draw_judgement(findings.headline)


def draw_judgement(judged: Judgement) -> list[Picture]:
    drawings = {"confusion_matrix": _confusion}
    if judged.scores.rankings:
        drawings |= {
            "roc": _roc,
            "precision_recall": _precision_recall,
            "calibration": _calibration,
        }
    if judged.thresholds is not None:
        drawings |= {"threshold": _trade_off, "lift": _lift, "decision_curve": _decision_curve}
    return [Picture(name, render(partial(draw, judged))) for name, draw in drawings.items()]


def _picks(count: int) -> Integers:
    """Evenly spread points, and more near the start, where curves of rare classes turn."""
    even, early = np.linspace(0, count - 1, MOST_POINTS), np.geomspace(1, count, MOST_POINTS) - 1
    return np.union1d(even.round(), early.round()).astype(int)


def _thinned(ranking: Ranking) -> Ranking:
    return ranking.at(_picks(len(ranking.true)))


def _curves(history: pd.DataFrame, metric: str, axes: Any) -> None:
    history = history.iloc[_picks(len(history))]
    steps = history.iloc[:, 0]
    for column, name, style in ((metric, "training", "-"), (f"val_{metric}", "validation", "--")):
        if column in history:
            colour, marker = BLUE if style == "-" else ORANGE, "o" if len(steps) < 3 else ""
            axes.plot(steps, history[column], style, marker=marker, color=colour, label=name)
    if metric == "loss" and 0 < 100 * history[metric].min() < history[metric].max():
        log_scale(axes, "y")
    axes.locator_params("x", integer=True, nbins=5)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    label(axes, str(steps.name).capitalize(), metric.capitalize())
    legend_above(axes)


def _path(path: PenaltyPath, axes: Any) -> None:
    axes.plot(path.strengths, path.losses, "o-", color=BLUE, markersize=3.5)
    axes.axvline(path.chosen, color=ORANGE, linestyle="--", label=f"chosen: {path.chosen:.3g}")
    log_scale(axes, "x")
    label(axes, f"Penalty {path.name}", "Held-out log loss")
    legend_above(axes)


def _confusion(judged: Judgement, axes: Any) -> None:
    counts, names = judged.scores.confusion, judged.predictor.classes.names
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    shades = {"cmap": "Blues", "vmin": 0, "vmax": 1.1}
    axes.imshow(np.sqrt(shares), aspect="auto", interpolation="nearest", **shades)
    every = -(-len(names) // MOST_NAMED_CLASSES)
    ticks, texts = range(0, len(names), every), [short(name, 14) for name in names[::every]]
    longest = max(map(len, texts))
    slanted = longest * len(texts) > 40
    axes.set_xticks(ticks, texts, **({"rotation": 45, "ha": "right"} if slanted else {}))
    axes.set_yticks(ticks, texts)
    left, bottom = 0.1 + 0.018 * longest, 0.15 + 0.017 * longest * slanted
    axes.set_position((left, bottom, 0.97 - left, 0.97 - bottom))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    label(axes, "Predicted class", "True class")
    if len(names) <= MOST_COUNTED_CLASSES:
        for row, column in zip(*np.nonzero(counts + (len(names) <= 4)), strict=True):
            colour = "white" if shares[row, column] > 0.45 else INK
            style = {"color": colour, "size": 11 if len(names) <= 4 else 7}
            axes.text(column, row, f"{counts[row, column]:,.0f}", ha="center", va="center", **style)


def _boundary(findings: Findings, axes: Any) -> None:
    boundary, names = findings.boundary, findings.data.classes.names
    assert boundary
    styles = TWO_CLASSES if len(names) == 2 else zip(MARKERS, PALETTE, strict=True)
    for index, (name, (marker, colour)) in enumerate(zip(names, styles, strict=False)):
        own = boundary.points[:, boundary.labels == index]
        axes.plot(*own, marker, color=colour, markersize=4.5, alpha=0.85, label=short(name, 10))
    for lead in boundary.leads:
        axes.contour(*boundary.grid, lead, [0], colors=INK, linewidths=1.3)
    label(axes, *boundary.names)
    legend_above(axes)


def _weights(findings: Findings, axes: Any) -> None:
    predictor, shape = findings.fit.predictor, findings.data.image_shape
    assert shape
    tiles = pictures.weight_tiles(predictor.coefficients, shape)
    across, gap = min(len(tiles), 5 if len(tiles) <= 20 else 10), max(shape[0] // 7, 1)
    tall = np.pad(tiles, ((0, 0), (2 * gap, 0), (0, 0), (0, 0)), constant_values=255)
    picture = pictures.mosaic(tall, across)
    axes.imshow(picture, interpolation="nearest")
    for index, name in enumerate(predictor.output_names[: len(tiles)]):
        row, column = divmod(index, across)
        place = (column + 0.5) * (shape[1] + 2) - 0.5, row * (tall.shape[1] + 2) + 2 * gap
        axes.text(*place, short(name, 10), ha="center", va="bottom", size=10 if across <= 5 else 5)
    height = axes.figure.get_figwidth() * picture.shape[0] / picture.shape[1]
    axes.figure.set_figheight(min(height, 6))
    axes.set_position((0.01, 0.01, 0.98, 0.98))
    axes.set_axis_off()


def _class_curves(judged: Judgement, axes: Any, points: Any, metric: str) -> None:
    """One line for two classes. Of several, the weakest stands out against the others."""
    rankings = judged.scores.rankings
    weakest, *others = sorted(rankings, key=lambda k: getattr(rankings[k], metric))[:MOST_CURVES]
    for position, index in enumerate(others):
        name = None if position else "other classes"
        axes.plot(*points(_thinned(rankings[index])), color=GREY, linewidth=0.8, label=name)
    name = f"{'weakest: ' * bool(others)}{short(judged.predictor.classes.names[weakest])}"
    area = getattr(rankings[weakest], metric)
    axes.plot(*points(_thinned(rankings[weakest])), color=BLUE, label=f"{name} (area {area:.3f})")
    axes.set(xlim=(-0.01, 1.01), ylim=(0, 1.02))


def _roc(judged: Judgement, axes: Any) -> None:
    _class_curves(judged, axes, lambda r: (np.r_[0, r.false_rate], np.r_[0, r.recall]), "roc_auc")
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    label(axes, "False positive rate", "True positive rate")
    legend_above(axes)


def _precision_recall(judged: Judgement, axes: Any) -> None:
    def points(ranking: Ranking) -> tuple[Any, Any]:
        return np.r_[0, ranking.recall], np.r_[ranking.precision[0], ranking.precision]

    _class_curves(judged, axes, points, "pr_auc")
    if judged.predictor.classes.positive is not None:
        axes.axhline(judged.baseline["pr_auc"], label="chance", **REFERENCE_LINE)
    label(axes, "Recall", "Precision")
    legend_above(axes)


def _calibration(judged: Judgement, axes: Any) -> None:
    expected, observed, low, high = astuple(judged.calibration)
    ends = min(expected.min(), low.min()), max(expected.max(), high.max())
    axes.plot(ends, ends, label="perfect", **REFERENCE_LINE)
    axes.vlines(expected, low, high, color=BLUE, linewidth=1)
    name = "observed, with 95% interval"
    axes.plot(expected, observed, "o", color=BLUE, markersize=4.5, label=name)
    is_binary = judged.predictor.classes.positive is not None
    share = "Share of positives" if is_binary else "Share predicted rightly"
    label(axes, "Predicted probability", share)
    legend_above(axes)


def _trade_off(judged: Judgement, axes: Any) -> None:
    (ranking,) = map(_thinned, judged.scores.rankings.values())
    for name, colour, style in (
        ("precision", BLUE, "-"),
        ("recall", ORANGE, "--"),
        ("f1", INK, "-."),
    ):
        points = ranking.thresholds, getattr(ranking, name)
        axes.plot(*points, style, color=colour, label=name.replace("f1", "F1"))
    axes.axvline(judged.predictor.threshold, label="in use", **REFERENCE_LINE)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    label(axes, "Threshold", "Score")
    legend_above(axes)


def _lift(judged: Judgement, axes: Any) -> None:
    (ranking,), shares = map(_thinned, judged.scores.rankings.values()), np.linspace(0.02, 1, 50)
    axes.plot(100 * shares, ranking.lift(shares), color=BLUE, label="model")
    axes.axhline(1, label="random pick", **REFERENCE_LINE)
    axes.set(xlim=(0, 100), ylim=(0, None))
    label(axes, "Top-scored rows (%)", "Lift")
    legend_above(axes)


def _decision_curve(judged: Judgement, axes: Any) -> None:
    table = judged.thresholds
    assert table is not None
    table = table[: max((table.flagged > 0).sum() + 2, 10)]
    axes.plot(table.threshold, table.net_benefit, color=BLUE, label="model")
    axes.plot(table.threshold, table.net_benefit_of_all, "--", color=ORANGE, label="flag all")
    axes.axhline(0, label="flag none", **REFERENCE_LINE)
    top = 1.1 * (judged.baseline["pr_auc"] or 1)
    axes.set(xlim=(0, None), ylim=(-top / 5, top))
    label(axes, "Threshold", "Net benefit")
    legend_above(axes)
