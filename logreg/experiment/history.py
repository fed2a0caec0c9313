"""One row for each logged epoch or iteration."""

from collections.abc import Callable

from logreg.features.encoder import Encoder, own_units
from logreg.training.progress import LogRow, Progress

MOST_LOGGED_WEIGHTS = 8


def row_maker(encoder: Encoder, outputs: int) -> Callable[[Progress], LogRow]:
    """A row starts with its step. That of a small sigmoid model ends with the weights and bias."""
    if outputs > 1 or encoder.width > MOST_LOGGED_WEIGHTS:
        return lambda progress: {progress.unit: progress.step} | progress.metrics
    names, units = [*(f"weight/{name}" for name in encoder.names()), "bias"], encoder.units()

    def row(progress: Progress) -> LogRow:
        weights = zip(names, own_units(progress.coefficients, *units)[0].tolist(), strict=True)
        return {progress.unit: progress.step} | progress.metrics | dict(weights)

    return row
