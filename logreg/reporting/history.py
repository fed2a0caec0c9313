"""One row for each logged epoch or iteration."""

from collections.abc import Callable

from logreg.results import own_units
from logreg.task import Task
from logreg.training.progress import Progress

MOST_LOGGED_WEIGHTS = 8

Row = dict[str, float]


def row_maker(task: Task) -> Callable[[Progress], Row]:
    """A row starts with its step. That of a small sigmoid model ends with the weights and bias."""
    if task.train.outputs > 1 or task.encoder.width > MOST_LOGGED_WEIGHTS:
        return lambda progress: {progress.unit: progress.step} | progress.metrics
    names, units = (
        [*(f"weight/{term}" for term in task.encoder.terms()), "bias"],
        task.encoder.units(),
    )

    def row(progress: Progress) -> Row:
        weights = own_units(progress.coefficients, *units)[0].tolist()
        return (
            {progress.unit: progress.step}
            | progress.metrics
            | dict(zip(names, weights, strict=True))
        )

    return row
