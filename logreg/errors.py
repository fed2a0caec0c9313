"""The errors that users see, and the helpers that word them."""

import difflib
import re
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class ConfigError(ValueError):
    """A setting is wrong. The message names the place, the cause and the fix."""


class DataError(ValueError):
    """A data file or run folder is wrong. The message names the place, the cause and the fix."""


class TrainingError(RuntimeError):
    """The input was acceptable, but the run failed."""


class DataWarning(UserWarning):
    """Something in the data was dropped, merged or unseen, or a model is not to be trusted."""


class Alert(str):
    """A note that a user must not miss. It goes into `attention`, and Python warns of it."""


def warn_of(note: str) -> None:
    """If it is an `Alert`. The warning points at the caller's own line."""
    if isinstance(note, Alert):
        frame, level, package = sys._getframe(), 1, str(Path(__file__).parent)
        while frame.f_back and frame.f_code.co_filename.startswith(package):
            frame, level = frame.f_back, level + 1
        warnings.warn(printable(note), DataWarning, stacklevel=level)


def listed(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def nearest(name: str, valid: Iterable[str]) -> str | None:
    folded = {choice.casefold(): choice for choice in valid}
    matches = difflib.get_close_matches(name.casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists the valid ones."""
    choices = list(valid)
    match = nearest(name, choices)
    return f"Did you mean {match}?" if match else f"Choose from: {listed(choices, 20)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """With control characters spelt out, so that data cannot move the cursor or recolour it."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
