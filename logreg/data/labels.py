"""From users' labels to class indices, and back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from logreg.arrays import Array
from logreg.data.dataset import Dataset, Rows
from logreg.data.tables.levels import case_matters, in_order, level_keys
from logreg.errors import ConfigError, DataError, counted, listed, nearest, suggestion
from logreg.spill import spilled

MAX_CLASSES = 2000
MOST_FRACTIONAL_CLASSES = 10
"""Half-star ratings are classes. More distinct fractions than this are a measurement."""
NO_LABEL = ("", "na", "n/a", "nan", "null", "none", "?", "#n/a")


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    positive: int | None = None
    """The index of the positive class, if there are two."""
    label_map: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def values(self) -> list[Any]:
        """The classes as the numbers or booleans that they spell, or else as text."""
        if self.names == ("False", "True"):
            return [False, True]
        if all(
            _is_number(name) and repr(float(name)) in (name, f"{name}.0") for name in self.names
        ):
            return [float(name) if "." in name else int(float(name)) for name in self.names]
        return list(self.names)

    def find(self, labels: list[str]) -> list[int | None]:
        exact_case = case_matters(list(self.names))
        indices = {key: i for i, key in enumerate(level_keys(list(self.names), exact_case))}
        return [indices.get(key) for key in level_keys([_plain(x) for x in labels], exact_case)]

    def index(self, label: str, setting: str) -> int:
        index = self.find([label])[0]
        if index is None:
            raise ConfigError(
                f'{setting}: the label "{label}" does not occur in the training data. '
                f"{suggestion(label, self.names)}"
            )
        return index


def with_classes(
    dataset: Dataset, label_map: Mapping[str, str], positive: str | None
) -> tuple[Dataset, Classes]:
    classes = _classes_of(dataset.train, label_map)
    if len(classes) == 2:
        chosen = 1 if positive is None else classes.index(positive, "data.positive")
        classes = replace(classes, positive=chosen)
    elif positive is not None:
        raise ConfigError(
            f"data.positive: it picks one of two classes, but there are {len(classes)}: "
            f"{listed(classes.names)}. Remove it, or merge classes with data.label_map."
        )
    indexed, notes = {}, []
    for name, rows in dataset.splits.items():
        indexed[name] = with_indices(rows, classes)
        if left_out := len(rows) - len(indexed[name]):
            notes.append(f"{rows.place}: left out {counted(left_out, 'row')} without a label.")
    return replace(dataset, **indexed, notes=(*dataset.notes, *notes)), classes  # type: ignore[arg-type]


def with_indices(rows: Rows, classes: Classes) -> Rows:
    """The rows that have a label, with that label as a class index."""
    codes, texts = _distinct(rows, classes.label_map)
    indices = classes.find(texts)
    for code, (text, index) in enumerate(zip(texts, indices, strict=True)):
        if index is None and text.lower() not in NO_LABEL:
            match = nearest(text, classes.names) or classes.names[0]
            raise DataError(
                f'{rows.place}, row {rows.numbers[(codes == code).argmax()]}: the label "{text}" '
                f"does not occur in training, which has {listed(classes.names)}. If it means "
                f'"{match}", set data.label_map: {{"{text}": "{match}"}}.'
            )
    labels = np.array([-1 if i is None else i for i in (*indices, None)], np.int32)[codes]
    if not (labels >= 0).any():
        raise DataError(f"{rows.place}: no row has a label. For such rows, use `logreg predict`.")
    return replace(rows, labels=spilled(labels)).where(labels >= 0)


def _classes_of(rows: Rows, label_map: Mapping[str, str]) -> Classes:
    codes, texts = _distinct(rows, label_map)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    present = [texts[code] for code in np.argsort(-counts, kind="stable") if texts[code]]
    numbers = [text for text in present if text.lower() not in NO_LABEL]
    numeric = len(numbers) > 1 and all(map(_is_number, numbers))
    # "None" can be a grade, and "NA" one code among others. Elsewhere they mean no label.
    are_codes = all(len(text) <= 3 and text.isupper() for text in numbers) and len(numbers) > 2
    kept = ("none", "na") if are_codes or len(numbers) < 2 else ("none",)
    present = numbers if numeric else [t for t in present if t in numbers or t.lower() in kept]
    spellings: dict[str, str] = {}
    for key, text in zip(level_keys(present, case_matters(present)), present, strict=True):
        spellings.setdefault(key, text)
    names = in_order(list(spellings.values()))
    if len(names) < 2:
        found = f'every label is "{names[0]}"' if names else "no row has a label"
        raise DataError(f"{rows.place}: {found}. Two classes are needed: check data.target.")
    fractional = numeric and any(not float(name).is_integer() for name in names)
    mostly_unique = len(names) > (2 if fractional else 20) and len(names) > len(rows) / 2
    if mostly_unique or (fractional and len(names) > MOST_FRACTIONAL_CLASSES):
        raise DataError(
            f"{rows.place}: the target has {len(names):,} different values in {len(rows):,} rows "
            f"({listed(names, 3)}), so it is continuous or an identifier, not a class. "
            "Set data.target to the column of classes, or bin the values."
        )
    if not numeric and len(names) > 2:
        _refuse_strays(rows, codes, texts, counts)
    return Classes(tuple(names), None, label_map)


def _refuse_strays(rows: Rows, codes: Array, texts: list[str], counts: Array) -> None:
    """A lone word among numeric labels, or `Yes.` beside `Yes`, is a slip and not a class."""
    words = [code for code, text in enumerate(texts) if text and not _is_number(text)]
    strays = [code for code, text in enumerate(texts) if text[-1:] == "." and text[:-1] in texts]
    if (len(words) == 1 and counts[words[0]] == 1) or any(t[:1] + t[-1:] == "#!" for t in texts):
        strays += [code for code in words if counts[code] == 1 or texts[code][0] == "#"]
    for code in strays:
        others = [text for text in texts if text and text != texts[code]]
        raise DataError(
            f"{rows.place}, row {rows.numbers[(codes == code).argmax()]}: the label "
            f'"{texts[code]}" looks like a slip beside {listed(others, 5)}. Correct it, or rename '
            "it with data.label_map."
        )


def _distinct(rows: Rows, label_map: Mapping[str, str]) -> tuple[Array, list[str]]:
    """Each row's position in a list of mapped label texts; -1 where it has none."""
    labels: Any = rows.labels
    is_coded = isinstance(labels, pd.Categorical)
    codes, uniques = (labels.codes, labels.categories) if is_coded else pd.factorize(labels)
    if len(uniques) > MAX_CLASSES + len(label_map):
        raise DataError(
            f"{rows.place}: the target has {len(uniques):,} different values, and the limit is "
            f"{MAX_CLASSES:,} classes. If it is continuous, bin it; else check data.target."
        )
    renamed = {_plain(old): _plain(new) for old, new in label_map.items()}
    return codes, [renamed.get(text, text) for text in map(_plain, uniques)]


def _plain(label: Any) -> str:
    """One spelling for `1`, `+1` and `1.0`."""
    text = (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip()
    whole = _is_number(text) and float(text).is_integer() and abs(float(text)) < 2**53
    return str(int(float(text))) if whole and not text.isdigit() else text


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text)) and "_" not in text
    except ValueError:
        return False
