"""A model as a sum of primitives over typed raw columns, and rows on which to check an export."""

import string
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from logreg.data.tables.frame import Frame
from logreg.evaluation.predictor import Predictor
from logreg.features import TableEncoder
from logreg.features.primitives import Addend, Key, Levels, Piecewise, Ranges, Value
from logreg.features.terms.calendar import SECONDS_A_YEAR
from logreg.runtime.arrays import Array, Floats, Inputs

PROBE_ROWS = 400
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

Kind = Literal["numeric", "categorical", "date", "time of day"]


@dataclass(frozen=True)
class Program:
    """Dates and times arrive as seconds: since 1970, or since midnight."""

    predictor: Predictor
    addends: list[Addend]
    kinds: dict[str, Kind]
    """The columns that it reads, in the table's order."""
    missing: tuple[str, ...]
    """The cells that `data.missing` makes blank."""

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        encoder, (kernel, bias) = predictor.encoder, np.split(predictor.coefficients, [-1], axis=1)
        addends = [each for term, own in encoder.spans() for each in term.addends(kernel[:, own])]
        kinds: dict[str, Any] = dict.fromkeys(encoder.columns(), "numeric")
        missing: tuple[str, ...] = ()
        if isinstance(encoder, TableEncoder):
            addends += [each for term in encoder.offsets for each in term.addends(np.ones((1, 1)))]
            used = kinds.keys() | {term.column for term in encoder.offsets}
            kinds = {name: role for name, role in encoder.table.roles.items() if name in used}
            missing = encoder.table.layout.missing
        constants = [each.table for each in addends if not (each.keys or each.factors)]
        varying = [each for each in addends if (each.keys or each.factors) and each.table.any()]
        return cls(predictor, [Addend(sum(constants, bias[:, 0])), *varying], kinds, missing)

    @property
    def missing_numbers(self) -> list[float]:
        numbers = []
        for text in self.missing:
            with suppress(ValueError):
                numbers.append(float(text))
        return [number for number in numbers if np.isfinite(number)]

    def spellings(self, levels: Levels) -> dict[str, int]:
        """In ASCII lower case, unless case matters."""
        blank = levels.positions.get("", -1)
        positions = levels.positions | dict.fromkeys(self.missing, blank)
        return {
            k if levels.exact_case else k.translate(ASCII_LOWER): v for k, v in positions.items()
        }

    def probe(self) -> tuple[dict[str, Array], Floats]:
        """Raw columns with blanks, unseen levels and edges, and the model's probabilities on them.

        Numbers vary so little that the probabilities stay moderate, where an error shows.
        """
        rng, choices = np.random.default_rng(0), defaultdict[str, list[Any]](list)
        for addend in self.addends:
            for part in (*addend.keys, *addend.factors):
                for name, cells in _telling_cells(part, float(np.abs(addend.table).max()), rng):
                    choices[name] += cells
        raw, typed = dict[str, Array](), dict[str, Any]()
        for name, kind in self.kinds.items():
            if kind == "categorical":
                raw[name] = rng.choice(
                    np.array([*choices[name], "", "an unseen level"], object), PROBE_ROWS
                )
                typed[name] = pd.Categorical(np.where(raw[name] == "", None, raw[name]))  # type: ignore[call-overload]
                continue
            values = rng.choice(choices[name] or [1.0], PROBE_ROWS)
            if isinstance(self.predictor.encoder, TableEncoder):
                values[rng.random(PROBE_ROWS) < 0.1] = np.nan
            values[np.isin(values, self.missing_numbers)] = np.nan
            raw[name], typed[name] = _as_seconds(values, kind)
        return raw, np.exp(self.predictor.log_probabilities(self._inputs(typed)))

    def _inputs(self, typed: dict[str, Any]) -> Inputs:
        if isinstance(encoder := self.predictor.encoder, TableEncoder):
            return Frame(typed, PROBE_ROWS)
        return encoder.of_columns(typed)  # type: ignore[attr-defined]


def _telling_cells(
    part: Key | Value | Piecewise, size: float, rng: Any
) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(part, Levels):
        yield part.column, [*part.positions]
    elif isinstance(part, Value):
        step = min(1 / size, max(abs(part.fill), 1)) * rng.uniform(
            0 if part.functions else -1, 1, 20
        )
        yield part.column, (part.fill + step).tolist()
    elif isinstance(part, Ranges | Piecewise):
        places = np.array(part.edges if isinstance(part, Ranges) else part.starts)
        places = np.append(places, (places[1:] + places[:-1]) / 2)
        yield part.value.column, [part.value.fill, *([] if part.value.functions else places)]


def _as_seconds(values: Floats, kind: Kind) -> tuple[Floats, Array]:
    """The raw column, and the same as the encoder takes it."""
    if kind == "date":
        seconds = np.round((values - 1970) * SECONDS_A_YEAR)
        return seconds, pd.to_datetime(seconds, unit="s").to_numpy()
    if kind == "time of day":
        return (seconds := np.round(values * 3600) % 86400), seconds / 3600
    return values, values
