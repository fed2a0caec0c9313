"""Writes config.md from the schema. Run `make docs`."""

import json
from pathlib import Path
from typing import get_args

from logreg.config.keras_arguments import CALLBACKS, OPTIMIZERS, SCHEDULES
from logreg.config.layers import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from logreg.config.schema import Config, KerasObject, Section

INTRODUCTION = f"""\
# Config reference

Only `data` is required. Paths in a file are relative to that file, and paths in an override to the
working directory. Values mean what was typed: `1e-2` is a number, and `no` can be a label.
`optimizer: adam` is short for `optimizer: {{name: adam}}`, and likewise `loss` and `strategy`.

A key that is unknown, repeated or without effect is refused, with its file and line. An inherited
key that a later `extends` layer or an override makes pointless is dropped instead. A config has at
most {MAX_BYTES:,} bytes and {MAX_VALUES:,} values, nested {MAX_DEPTH} deep.

**The objective** is `mean(w · loss) + l2/2 · |W|² + l1 · |W|₁`. `w` is row weight times class
weight, scaled to a mean of 1. `W` is the kernel on the scaled features, and the bias has no
penalty. scikit-learn's `C` is `1 / (l2 · rows)`. Gradient optimizers take L1 as a subgradient, so
only the exact solver gives exact zeros. `training` applies to gradient optimizers alone.
"""


def rows(model, prefix=""):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        nested = [k for k in kinds if isinstance(k, type) and issubclass(k, Section)]
        if field.description:
            is_empty = field.default_factory or field.default in (None, "", (), {})
            default = "" if is_empty else f"`{json.dumps(field.default)}`"
            text = " ".join(field.description.split())
            yield f"| `{prefix}{name}` | {default.replace(chr(34), '')} | {text} |"
            for kind in (kind for kind in nested if not issubclass(kind, KerasObject)):
                yield from rows(kind, f"{name}.")


def arguments(title, table, shared=()):
    yield from (f"\n## {title}\n", "| Name | Arguments (required ones in bold) |", "|---|---|")
    for name, signature in table.items():
        names = [f"**`{n}`**" for n in signature.required]
        names += [f"`{n}`" for n in signature.optional if n not in shared]
        yield f"| `{name}` | {', '.join(names)} |"


def reference():
    header = ["| Key | Default | Meaning |", "|---|---|---|"]
    lines = [INTRODUCTION, *header, *rows(Config)]
    for name, field in Config.model_fields.items():
        if not field.description:
            lines += [f"\n## {name}\n", *header, *rows(field.annotation)]
    shared = [n for n in OPTIMIZERS["sgd"].optional if n in OPTIMIZERS["adam"].optional]
    lines += arguments("Keras optimizers", OPTIMIZERS, shared)
    lines.append(f"\nAll take {', '.join(f'`{name}`' for name in shared)}.")
    lines += [*arguments("Schedules", SCHEDULES), *arguments("Callbacks", CALLBACKS)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("config.md").write_text(reference())
