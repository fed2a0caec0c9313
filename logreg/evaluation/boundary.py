"""The decision boundary of a model with two numeric inputs, in the columns' own units."""

from dataclasses import dataclass

import numpy as np

from logreg.data.dataset import Dataset
from logreg.data.tables.frame import Frame
from logreg.data.tables.schema import FEATURE_ROLES
from logreg.evaluation.predictor import Predictor
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Integers

MOST_CLASSES, MOST_POINTS, GRID = 7, 2000, 200


@dataclass(frozen=True)
class Boundary:
    names: list[str]
    points: Floats
    """Training rows, shape (2, rows)."""
    labels: Integers
    grid: list[Floats]
    leads: list[Floats]
    """On the grid. A class is predicted where its lead is above zero."""


def boundary_of(dataset: Dataset, predictor: Predictor) -> Boundary | None:
    rows, table = dataset.train, dataset.source.table
    names = table.having(*FEATURE_ROLES) if table else []
    is_plane = len(names) == 2 if table else rows.inputs.shape[1] == 2
    is_plane &= not table or names == table.having("numeric")
    if not is_plane or len(predictor.classes) > MOST_CLASSES:
        return None
    rows = rows.take(np.arange(0, len(rows), -(-len(rows) // MOST_POINTS)))
    columns = [rows.inputs[n] for n in names] if table else Matrix(rows.inputs).dense(float).T
    points = np.array(columns)
    names = names or predictor.encoder.names()
    ends = np.array([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)]).T
    steps = np.linspace(-0.05, 1.05, GRID)
    grid = np.meshgrid(*(low + steps * (high - low or 1) for low, high in np.nan_to_num(ends)))
    flat = np.reshape(grid, (2, -1))
    inputs = Frame(dict(zip(names, flat, strict=True)), GRID**2) if table else flat.T
    logs = predictor.log_probabilities(inputs).T.reshape(-1, GRID, GRID)
    if (positive := predictor.classes.positive) is not None:
        leads = [np.exp(logs[positive]) - predictor.threshold]
    else:
        leads = [own - np.delete(logs, k, axis=0).max(axis=0) for k, own in enumerate(logs)]
    return Boundary(names, points, rows.labels, list(grid), leads)
