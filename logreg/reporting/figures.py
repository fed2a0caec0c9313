"""The report's figures. Each function draws on the axes that it is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from logreg.arrays import Integers
from logreg.evaluation.intervals import wilson
from logreg.evaluation.metrics import calibration
from logreg.evaluation.scores import Ranking
from logreg.reporting import boundary, pictures
from logreg.reporting.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    label,
    legend_above,
    log_scale,
    render,
    short,
)
from logreg.results import Results

MOST_POINTS = 400
MOST_NAMED_CLASSES = 20
MOST_COUNTED_CLASSES = 12
MOST_CURVES = 30
REFERENCE_LINE = {"color": GREY, "linewidth": 1, "linestyle": ":"}


@dataclass(frozen=True)
class Picture:
    name: str
    section: str
    title: str
    caption: str
    png: bytes


def draw_all(results: Results, history: pd.DataFrame) -> list[Picture]:
    return [
        Picture(name, section, title, caption, render(draw))
        for name, section, title, caption, draw in _applicable(results, history)
    ]


def _applicable(
    results: Results, history: pd.DataFrame
) -> Iterator[tuple[str, str, str, str, Any]]:
    scores, is_binary = results.scores[results.headline], results.task.classes.positive is not None
    if results.fit.path and results.fit.path.strengths:
        caption = "Scored on rows held out of the training set. Further right is a simpler model."
        yield "penalty_path", "training", "Choice of penalty", caption, partial(_path, results)
    if not results.task.config.exact or not results.fit.path:
        caption = "The objective, penalty included. Lower is better."
        yield "learning_curves", "training", "Loss", caption, partial(_curves, history, "loss")
    if "accuracy" in history:
        caption = "Training rows are scored during each epoch, validation rows after it."
        yield (
            "accuracy_curves",
            "training",
            "Accuracy",
            caption,
            partial(_curves, history, "accuracy"),
        )
    caption = "Darker cells hold more of their true class's rows."
    yield "confusion_matrix", "errors", "Confusion matrix", caption, partial(_confusion, results)
    if boundary.inputs_of(results.task):
        caption = "Training rows, and where the predicted class changes."
        yield (
            "decision_boundary",
            "model",
            "Decision boundary",
            caption,
            partial(boundary.draw, results),
        )
    if results.task.dataset.source.image_shape:
        caption = "Red pixels count for the class, and blue ones against it."
        yield "weights", "model", "Weights of each class", caption, partial(_weights, results)
    if not scores.rankings:
        return
    caption = "How well rows are ranked. Nearer the top left is better."
    yield "roc", "ranking", "ROC curve", caption, partial(_roc, results)
    caption = "Of the flagged rows, how many are right. Nearer the top right is better."
    yield (
        "precision_recall",
        "ranking",
        "Precision and recall",
        caption,
        partial(_precision_recall, results),
    )
    brier = results.metrics[results.headline]["brier"]
    caption = f"On the diagonal, probabilities mean what they say. Brier score: {brier:.4f}."
    yield "calibration", "ranking", "Calibration", caption, partial(_calibration, results)
    if is_binary:
        (ranking,) = scores.rankings.values()
        caption = "A higher threshold flags fewer rows, and more of them are right."
        yield (
            "threshold",
            "ranking",
            "Threshold trade-off",
            caption,
            partial(_trade_off, results, _thinned(ranking)),
        )
        caption = "How many times more positives the top-scored rows hold than a random pick."
        yield "lift", "ranking", "Lift", caption, partial(_lift, _thinned(ranking))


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


def _path(results: Results, axes: Any) -> None:
    path = results.fit.path
    assert path
    axes.plot(path.strengths, path.losses, "o-", color=BLUE, markersize=3.5)
    axes.axvline(path.chosen, color=ORANGE, linestyle="--", label=f"chosen: {path.chosen:.3g}")
    log_scale(axes, "x")
    label(axes, f"Penalty {path.name}", "Held-out log loss")
    legend_above(axes)


def _confusion(results: Results, axes: Any) -> None:
    counts, names = results.scores[results.headline].confusion, results.task.classes.names
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    axes.imshow(
        np.sqrt(shares), cmap="Blues", vmin=0, vmax=1.1, aspect="auto", interpolation="nearest"
    )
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
            colour, size = (
                "white" if shares[row, column] > 0.45 else INK,
                11 if len(names) <= 4 else 7,
            )
            axes.text(
                column,
                row,
                f"{counts[row, column]:,.0f}",
                color=colour,
                size=size,
                ha="center",
                va="center",
            )


def _weights(results: Results, axes: Any) -> None:
    predictor, shape = results.fit.predictor, results.task.dataset.source.image_shape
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
    axes.figure.set_figheight(
        min(axes.figure.get_figwidth() * picture.shape[0] / picture.shape[1], 6)
    )
    axes.set_position((0.01, 0.01, 0.98, 0.98))
    axes.set_axis_off()


def _class_curves(results: Results, axes: Any, points: Any, metric: str) -> None:
    """One line for two classes. Of several, the weakest stands out against the others."""
    rankings = results.scores[results.headline].rankings
    weakest, *others = sorted(rankings, key=lambda k: getattr(rankings[k], metric))[:MOST_CURVES]
    for position, index in enumerate(others):
        name = None if position else "other classes"
        axes.plot(*points(_thinned(rankings[index])), color=GREY, linewidth=0.8, label=name)
    name = f"{'weakest: ' * bool(others)}{short(results.task.classes.names[weakest])}"
    area = getattr(rankings[weakest], metric)
    axes.plot(*points(_thinned(rankings[weakest])), color=BLUE, label=f"{name} (area {area:.3f})")
    axes.set(xlim=(-0.01, 1.01), ylim=(0, 1.02))


def _roc(results: Results, axes: Any) -> None:
    _class_curves(
        results, axes, lambda r: (np.append(0, r.false_rate), np.append(0, r.recall)), "roc_auc"
    )
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    label(axes, "False positive rate", "True positive rate")
    legend_above(axes)


def _precision_recall(results: Results, axes: Any) -> None:
    _class_curves(
        results,
        axes,
        lambda r: (np.append(0, r.recall), np.append(r.precision[0], r.precision)),
        "pr_auc",
    )
    if results.task.classes.positive is not None:
        axes.axhline(results.baseline["pr_auc"], label="chance", **REFERENCE_LINE)
    label(axes, "Recall", "Precision")
    legend_above(axes)


def _calibration(results: Results, axes: Any) -> None:
    expected, observed, counts = calibration(results.scores[results.headline])
    low, high = wilson(observed, counts)
    ends = min(expected.min(), low.min()), max(expected.max(), high.max())
    axes.plot(ends, ends, label="perfect", **REFERENCE_LINE)
    axes.vlines(expected, low, high, color=BLUE, linewidth=1)
    axes.plot(
        expected, observed, "o", color=BLUE, markersize=4.5, label="observed, with 95% interval"
    )
    is_binary = results.task.classes.positive is not None
    label(
        axes,
        "Predicted probability",
        "Share of positives" if is_binary else "Share predicted rightly",
    )
    legend_above(axes)


def _trade_off(results: Results, ranking: Ranking, axes: Any) -> None:
    for name, colour, style in (
        ("precision", BLUE, "-"),
        ("recall", ORANGE, "--"),
        ("f1", INK, "-."),
    ):
        points = ranking.thresholds, getattr(ranking, name)
        axes.plot(*points, style, color=colour, label=name.replace("f1", "F1"))
    axes.axvline(results.fit.predictor.threshold, label="in use", **REFERENCE_LINE)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    label(axes, "Threshold", "Score")
    legend_above(axes)


def _lift(ranking: Ranking, axes: Any) -> None:
    flagged = ranking.true + ranking.false
    shares = np.linspace(0.02, 1, 50)
    found = np.interp(shares, np.append(0, flagged / flagged[-1]), np.append(0, ranking.recall))
    axes.plot(100 * shares, found / shares, color=BLUE, label="model")
    axes.axhline(1, label="random pick", **REFERENCE_LINE)
    axes.set(xlim=(0, 100), ylim=(0, None))
    label(axes, "Top-scored rows (%)", "Lift")
    legend_above(axes)
