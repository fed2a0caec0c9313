"""What a formula asks of a table: which columns, in which roles, and within which ranges."""

import numpy as np

from logreg.config.formula import Formula, parse
from logreg.config.schema import Features
from logreg.data.tables.frame import Frame
from logreg.data.tables.raw import RawTable
from logreg.data.tables.schema import Domain, Role, TableSchema
from logreg.errors import DataError, suggestion


def formula_for(raw: RawTable, features: Features, target: str) -> Formula | None:
    def column(name: str) -> str:
        if found := raw.find(name):
            return found
        raise DataError(
            f'{raw.place}: features.formula names "{name}", but there is no such column. '
            f"{suggestion(name, raw.names)}"
        )

    if features.formula is None:
        return None
    formula = parse(features.formula, column)
    if formula.target and column(formula.target) != target:
        raise DataError(
            f'features.formula predicts "{formula.target}", but data.target "{target}". Keep one.'
        )
    if target in named_in(formula):
        raise DataError(f'features.formula: it uses the target, "{target}", as a term. Remove it.')
    return formula


def named_in(formula: Formula) -> set[str]:
    return {variable.column for variable in formula.variables} - {"."}


def roles_in(formula: Formula, stated: dict[str, Role]) -> dict[str, Role]:
    """`C()` holds levels. What another function holds is no set of codes, whatever its name."""
    for name in named_in(formula) | formula.levels:
        if stated.get(name) == "ignored" or (
            name in formula.levels and stated.get(name) == "numeric"
        ):
            raise DataError(
                f'features.formula uses "{name}", which features.{stated[name].removesuffix("d")} '
                "lists too. Keep one."
            )
    return dict.fromkeys(formula.levels, "categorical")


def domains_of(formula: Formula) -> tuple[Domain, ...]:
    return tuple(
        Domain(
            variable=str(v),
            column=v.column,
            functions=v.functions,
            takes_blanks=v.shape != "offset",
        )
        for v in formula.variables
        if v.functions or v.shape == "offset"
    )


def refuse_undefined(raw: RawTable, schema: TableSchema, frame: Frame) -> None:
    for domain in schema.domains:
        if schema.roles[domain.column] != "numeric":
            raise DataError(
                f'features.formula: {domain.variable} needs numbers, but "{domain.column}" is read '
                f"as {schema.roles[domain.column]}. List it in features.numeric."
            )
        values = column = frame[domain.column]
        with np.errstate(all="ignore"):
            for name in domain.functions:
                values = getattr(np, name)(values)
        if (wrong := ~np.isfinite(values) & ~(np.isnan(column) & domain.takes_blanks)).any():
            cell = column[position := int(wrong.argmax())]
            found = "empty" if np.isnan(cell) else f"{cell:g}"
            advice = "Correct the cell" + ", or use log1p or sqrt" * bool(cell == 0)
            problem = f'column "{domain.column}" is {found}, so {domain.variable} has no value.'
            raise raw.error(position, f"{problem} {advice}.")
