"""The rows on which the model was most confidently wrong."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from logreg.data.dataset import Rows, Source
from logreg.data.files import Place, row_in
from logreg.evaluation.scores import Scores
from logreg.runtime.arrays import Array

MOST_MISTAKES, MOST_CELLS = 10, 6


@dataclass(frozen=True)
class Mistake:
    split: str
    row: str
    label: int
    predicted: int
    probability: float
    image: Array | None
    cells: dict[str, Any]
    """The first few of a table's row."""


def worst_mistakes(split: str, rows: Rows, scores: Scores, source: Source) -> list[Mistake]:
    def mistake(index: int) -> Mistake:
        cells, predicted = {}, scores.predicted[index]
        if source.table:
            shown = (name for name in rows.inputs if name not in source.table.lengths)
            first = rows.inputs.only(itertools.islice(shown, MOST_CELLS))
            row = first.take(slice(index, index + 1)).whole()
            cells = pd.Series({n: pd.Series(np.asarray(row[n]))[0] for n in row}).dropna().to_dict()
        image = rows.inputs[index].reshape(source.image_shape) if source.image_shape else None
        chance = np.exp(scores.log_probabilities[index, predicted])
        place, label = row_in(rows.place, rows.numbers[index]), rows.labels[index]
        number = Path(place).name if isinstance(rows.place, Place) else str(rows.numbers[index])
        return Mistake(split, number, label, predicted, chance, image, cells)

    wrong = np.flatnonzero(scores.predicted != scores.labels)
    confidence = pd.Series(scores.log_probabilities[wrong, scores.predicted[wrong]])
    return [mistake(index) for index in wrong[confidence.nlargest(MOST_MISTAKES).index]]
