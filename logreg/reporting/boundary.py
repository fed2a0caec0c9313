"""The decision boundary of a model with two numeric inputs, in the columns' own units."""

from typing import Any

import numpy as np

from logreg.data.tables.frame import Frame
from logreg.data.tables.schema import FEATURE_ROLES
from logreg.reporting.canvas import INK, PALETTE, label, legend_above, short
from logreg.results import Results
from logreg.task import Task

TWO_CLASSES = (("x", "#d7191c"), ("o", "#1a9641"))
MARKERS = "xo^sDv+"
MOST_POINTS = 2000
GRID = 200


def inputs_of(task: Task) -> list[str]:
    """The two inputs' names, or nothing where the figure does not apply."""
    table = task.dataset.source.table
    if len(task.classes) > len(MARKERS):
        return []
    if table is None:
        return task.encoder.terms() if task.encoder.width == 2 else []
    names = table.having(*FEATURE_ROLES)
    return names if len(names) == 2 and names == table.having("numeric") else []


def draw(results: Results, axes: Any) -> None:
    task, predictor, names = results.task, results.fit.predictor, inputs_of(results.task)
    rows, is_table = task.dataset.train, task.dataset.source.table is not None
    rows = rows.take(np.arange(0, len(rows), -(-len(rows) // MOST_POINTS)))
    points = np.column_stack([rows.inputs[name] for name in names]) if is_table else rows.inputs
    points = np.asarray(points if isinstance(points, np.ndarray) else points.toarray(), np.float64)
    styles = TWO_CLASSES if len(task.classes) == 2 else zip(MARKERS, PALETTE, strict=True)
    for index, (name, (marker, colour)) in enumerate(zip(task.classes.names, styles, strict=False)):
        own = points[rows.labels == index]
        axes.plot(*own.T, marker, color=colour, markersize=4.5, alpha=0.85, label=short(name, 10))

    limits = axes.get_xlim(), axes.get_ylim()
    across, up = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in limits))
    grid = np.column_stack([across.ravel(), up.ravel()])
    inputs = Frame(dict(zip(names, grid.T, strict=True)), len(grid)) if is_table else grid
    logs = predictor.log_probabilities(inputs)
    if (positive := task.classes.positive) is not None:
        leads = [np.exp(logs[:, positive]) - predictor.threshold]
    else:
        leads = [logs[:, k] - np.delete(logs, k, axis=1).max(axis=1) for k in range(logs.shape[1])]
    for lead in leads:
        axes.contour(across, up, lead.reshape(across.shape), [0], colors=INK, linewidths=1.3)
    label(axes, *names)
    legend_above(axes)
