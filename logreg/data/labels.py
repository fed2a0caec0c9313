"""From users' labels to class indices, and back."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from logreg.data.dataset import Dataset, Rows
from logreg.data.tables.levels import Folder, Lookup, case_matters, in_order
from logreg.errors import Alert, ConfigError, DataError, counted, listed, nearest, suggestion
from logreg.runtime.arrays import Array

MAX_CLASSES = 2000
MOST_FRACTIONAL_CLASSES = 10
"""Half-star ratings are classes. More distinct fractions than this are a measurement."""
NO_LABEL = ("", "na", "n/a", "nan", "null", "none", "?", "#n/a")
TRUTHS = frozenset(("yes", "no", "y", "n", "true", "false", "t", "f"))
NOTABLE_SHARE = 0.05
"""Of rows without a label."""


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
        positions = {name: index for index, name in enumerate(self.names)}
        return Lookup(positions, Folder(case_matters(self.names))).find(map(_plain, labels))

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
    classes, notes = _classes_of(dataset.train, label_map)
    if len(classes) == 2:
        chosen = 1 if positive is None else classes.index(positive, "data.positive")
        classes = replace(classes, positive=chosen)
    elif positive is not None:
        raise ConfigError(
            f"data.positive: it picks one of two classes, but there are {len(classes)}: "
            f"{listed(classes.names)}. Remove it, or merge classes with data.label_map."
        )
    indexed = {name: with_indices(r, classes, notes.append) for name, r in dataset.splits.items()}
    return replace(dataset, **indexed, notes=(*dataset.notes, *notes)), classes  # type: ignore[arg-type]


def with_indices(rows: Rows, classes: Classes, note: Callable[[str], None]) -> Rows:
    """The rows that have a label, with that label as a class index."""
    codes, texts = _distinct(rows, classes.label_map)
    indices = classes.find(texts)
    for code, (text, index) in enumerate(zip(texts, indices, strict=True)):
        if index is None and text.lower() not in NO_LABEL:
            match = nearest(text, classes.names) or classes.names[0]
            raise DataError(
                f'{rows.at(codes == code)}: the label "{text}" '
                f"does not occur in training, which has {listed(classes.names)}. If it means "
                f'"{match}", set data.label_map: {{"{text}": "{match}"}}.'
            )
    labels = np.array([-1 if i is None else i for i in (*indices, None)], np.int32)[codes]
    if not (labels >= 0).any():
        raise DataError(f"{rows.place}: no row has a label. For such rows, use `logreg predict`.")
    if left_out := int(np.count_nonzero(labels < 0)):
        words = [text for text, index in zip(texts, indices, strict=True) if text and index is None]
        sentence = f"{rows.place}: left out {counted(left_out, 'row')} without a label."
        if words:
            sentence += f' If "{words[0]}" is a class, set data.label_map: {{"{words[0]}": NAME}}.'
        is_notable = left_out >= NOTABLE_SHARE * len(rows) or _could_be_a_code(words, classes.names)
        note(Alert(sentence) if is_notable else sentence)
    return replace(rows, labels=rows.storage.kept(labels)).where(labels >= 0)


def _classes_of(rows: Rows, label_map: Mapping[str, str]) -> tuple[Classes, list[str]]:
    """And a note of any spellings that were merged."""
    codes, texts = _distinct(rows, label_map)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    by_text = Counter[str]()
    for text, count in zip(texts, counts.tolist(), strict=True):
        by_text[text] += count if text else 0
    present = _that_are_labels(+by_text, {*map(_plain, label_map.values())}, rows.place)
    numeric = len(present) > 1 and all(map(_is_number, present))
    levels = Folder(case_matters(present)).levels(present)
    names = in_order(list(dict.fromkeys(levels)))
    if len(names) < 2:
        found = f'every label is "{names[0]}"' if names else "no row has a label"
        raise DataError(f"{rows.place}: {found}. Two classes are needed: check data.target.")
    fractional = numeric and any(not float(name).is_integer() for name in names)
    mostly_unique = len(names) > (2 if fractional else 20) and len(names) > len(rows) / 2
    are_shares = fractional and len(names) > 3 and all(0 <= float(name) <= 1 for name in names)
    if mostly_unique or are_shares or (fractional and len(names) > MOST_FRACTIONAL_CLASSES):
        raise DataError(
            f"{rows.place}: the target has {len(names):,} different values in {len(rows):,} rows "
            f"({listed(names, 3)}), so it is continuous or an identifier, not a class. "
            "Set data.target to the column of classes, or bin the values. If they are counts or "
            "shares of successes, name the column of their totals in data.trials."
        )
    if not numeric and len(names) > 2:
        _refuse_strays(rows, codes, texts, counts)
    merged = [f'"{old}" as "{new}"' for old, new in zip(present, levels, strict=True) if old != new]
    note = f"{rows.place}: merged spellings of a label, and read {listed(merged)}."
    advice = "If they are different classes, rename them with data.label_map."
    return Classes(tuple(names), None, label_map), [Alert(f"{note} {advice}")] if merged else []


def _that_are_labels(counts: Counter[str], mapped: set[str], place: str) -> list[str]:
    """Commonest first. "None" can be a grade, and "NA" one code among others."""
    present = [text for text, _ in counts.most_common()]
    sure = [text for text in present if text.lower() not in NO_LABEL or text in mapped]
    if len(sure) > 1 and all(map(_is_number, sure)):
        return sure
    if len(sure) < 2 or (len(sure) > 2 and all(text.isupper() for text in sure)):
        return [text for text in present if text in sure or text.lower() in ("none", "na")]
    is_common = counts["NA"] >= max(min(map(counts.__getitem__, sure)) / 2, 0.1 * counts.total())
    if is_common and "NA" not in sure and not {text.lower() for text in sure} <= TRUTHS:
        raise DataError(
            f'{place}: {counts["NA"]:,} rows have the label "NA", which beside {listed(sure, 5)} '
            "may be a class or no label. For a class, set data.label_map: {NA: NA}. To leave "
            'the rows out, set data.label_map: {NA: ""}.'
        )
    return [text for text in present if text in sure or text.lower() == "none"]


def _could_be_a_code(words: list[str], classes: tuple[str, ...]) -> bool:
    return "NA" in words and all(x.isupper() and x.lower() not in TRUTHS for x in classes)


def _refuse_strays(rows: Rows, codes: Array, texts: list[str], counts: Array) -> None:
    """A lone word among numeric labels, or `Yes.` beside `Yes`, is a slip and not a class."""
    words = [code for code, text in enumerate(texts) if text and not _is_number(text)]
    strays = [code for code, text in enumerate(texts) if text[-1:] == "." and text[:-1] in texts]
    if (len(words) == 1 and counts[words[0]] == 1) or any(t[:1] + t[-1:] == "#!" for t in texts):
        strays += [code for code in words if counts[code] == 1 or texts[code][0] == "#"]
    for code in strays:
        others = [text for text in texts if text and text != texts[code]]
        raise DataError(
            f"{rows.at(codes == code)}: the label "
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
