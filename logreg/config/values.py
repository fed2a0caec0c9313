"""The kinds of value that a setting can hold.

YAML scalars reach the schema as the text that was typed, and each setting reads that text in its
own way. So `1e-2` is a number where a number belongs, and `no` is a label where a label belongs.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema


class Unquoted(str):
    """A YAML scalar typed without quotes."""


def natural(value: Any) -> Any:
    """The value that a reader would see in it, for arguments whose type no schema gives."""
    if isinstance(value, dict):
        return {str(key): natural(item) for key, item in value.items()}
    if isinstance(value, list):
        return [natural(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False}.get(value.lower(), str(value))


def spelled_as(names: Iterable[str], **aliases: str) -> BeforeValidator:
    """Accept `RMSprop`, `CosineDecay` or `multi-worker` for the names in lower snake case."""

    def bare(name: str) -> str:
        return re.sub(r"[-_ ]", "", name).lower()

    known = {bare(name): name for name in names} | {bare(k): v for k, v in aliases.items()}
    return BeforeValidator(lambda v: known.get(bare(v), v) if isinstance(v, str) else v)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return natural(Unquoted(value)) if isinstance(value, str) and value[-1:].isdigit() else value


def _text(value: Any) -> Any:
    return value if value is None or isinstance(value, dict | list) else str(value)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
Whole = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_number)]
Counts = Annotated[tuple[Count, ...], BeforeValidator(_listed)]
Text = Annotated[
    str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
