"""A model as one SELECT: the cleaned columns, then the logits, then the probabilities."""

import math
import sqlite3
from collections import defaultdict
from contextlib import closing
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import sqlglot
from sqlglot import exp

from logreg.errors import ConfigError, suggestion
from logreg.exports.program import Program
from logreg.features.primitives import Addend, Blank, Calendar, Key, Levels, Piecewise, Value
from logreg.features.terms.calendar import SECONDS_A_YEAR
from logreg.runtime.arrays import Array, Floats

MOST_NUMBERS = 300_000
LARGEST_EXPONENT = 700
"""PostgreSQL raises an error where EXP overflows or underflows."""
TERMS_A_BRACKET = 100
"""Databases limit the depth of an expression."""
LEVELS_IN_SQL = {"yes": "true", "no": "false", "true": "1", "false": "0"}
"""What a database that holds these as truths calls them."""


def to_sql(program: Program, dialect: str, table: str) -> str:
    known = sorted(each.value for each in sqlglot.dialects.Dialects if each.value)
    if (dialect := {"postgresql": "postgres"}.get(dialect.lower(), dialect.lower())) not in known:
        raise ConfigError(f"--dialect: {dialect} is not known. {suggestion(dialect, known)}")
    if (count := sum(addend.table.size for addend in program.addends)) > MOST_NUMBERS:
        raise ConfigError(
            f"The model has {count:,} numbers, and the limit for SQL is {MOST_NUMBERS:,}. Export "
            "it as ONNX, or lower features.max_levels."
        )
    if not all(parts := table.split(".", 2)):
        raise ConfigError(f'--table: "{table}" is no name of a table. Write NAME or SCHEMA.NAME.')
    query = _Writer(program, dialect).query(parts)
    try:
        strict = {"unsupported_level": sqlglot.ErrorLevel.RAISE}
        return f"{query.sql(dialect, copy=False, pretty=True, **strict)};\n"
    except sqlglot.errors.UnsupportedError as error:
        raise ConfigError(
            f"--dialect: {dialect} cannot express this model ({error}). Use another."
        ) from None


def run_in_sqlite(program: Program, raw: dict[str, Array]) -> Floats:
    """The probabilities that the same query gives on these columns."""
    formats = {"date": "%Y-%m-%d %H:%M:%S", "time of day": "%H:%M:%S"}
    columns = {
        name: [None] * len(next(iter(raw.values())))
        for name in program.predictor.encoder.identifiers()
    }
    for name, cells in raw.items():
        kind, series = program.kinds[name], pd.Series(cells)
        series = (
            pd.to_datetime(series, unit="s").dt.strftime(formats[kind])
            if kind in formats
            else series
        )
        columns[name] = series.astype(object).where(series.notna(), None).tolist()
    names = ", ".join(_name(name).sql("sqlite") for name in columns)
    with closing(sqlite3.connect(":memory:")) as database:
        for name, function in {
            "EXP": math.exp,
            "LN": math.log,
            "SQRT": math.sqrt,
            "FLOOR": math.floor,
        }.items():
            database.create_function(name, 1, lambda x, f=function: None if x is None else f(x))
        try:
            database.execute(f"CREATE TABLE probe ({names})")
            marks = ", ".join("?" * len(columns))
            database.executemany(
                f"INSERT INTO probe VALUES ({marks})", zip(*columns.values(), strict=True)
            )
            found = database.execute(to_sql(program, "sqlite", "probe")).fetchall()
        except (sqlite3.Error, ValueError) as error:
            raise ConfigError(f"SQL cannot hold this model ({error}). Export it as ONNX.") from None
    return np.array([row[-len(program.predictor.classes) :] for row in found], float)


class _Writer:
    def __init__(self, program: Program, dialect: str) -> None:
        self._program, self._dialect = program, dialect
        self._kept = program.predictor.encoder.identifiers()
        self._taken = {name.lower() for name in (*self._kept, *program.kinds)}
        self._cleaned: dict[Any, tuple[str, Any]] = {}

    def query(self, table: list[str]) -> Any:
        predictor, kept = self._program.predictor, self._kept
        outputs = [self._fresh(f"logit {name}") for name in predictor.output_names]
        logits = [
            _sum([self._addend(a, k) for a in self._program.addends]) for k in range(len(outputs))
        ]
        source = exp.Table(
            **dict(zip(("this", "db", "catalog"), map(_table_name, table[::-1]), strict=False))
        )
        steps = {
            "cleaned": dict(self._cleaned.values()),
            "logits": dict(zip(outputs, logits, strict=True)),
        }
        steps["odds"] = dict(
            zip(
                odds := [self._fresh(f"odds {x}") for x in predictor.classes.names],
                self._odds(outputs),
                strict=True,
            )
        )
        shown = {"prediction": self._prediction(odds)}
        total = _sum([*map(_column, odds)])
        shown |= {
            f"p_{x}": _column(own) / total
            for x, own in zip(predictor.classes.names, odds, strict=True)
        }
        copies = {f"{name} (input)" if name in shown else name: _column(name) for name in kept}
        query = _select(copies | shown, exp.table_("logreg_odds"))
        for step, columns in steps.items():
            named = {name: _column(name) for name in kept} | columns or {"one": _number(1)}
            # These two would compute a column again for each of its many uses.
            fence = True if self._dialect in ("sqlite", "postgres") else None
            query.with_(f"logreg_{step}", _select(named, source), materialized=fence, copy=False)
            source = exp.table_(f"logreg_{step}")
        return query

    def _odds(self, outputs: list[str]) -> list[Any]:
        """Of each class, up to a common factor."""

        def raised(exponent: Any) -> Any:
            least = exp.Greatest(
                this=exponent, expressions=[_number(-LARGEST_EXPONENT)], ignore_nulls=True
            )
            return exp.Exp(
                this=_double(
                    exp.Least(
                        this=least, expressions=[_number(LARGEST_EXPONENT)], ignore_nulls=True
                    )
                )
            )

        if len(outputs) == 1:
            return [_double(_number(1)), raised(_column(outputs[0]))][
                :: 1 if self._program.predictor.classes.positive else -1
            ]
        return [raised(_column(own) - _greatest(outputs)) for own in outputs]

    def _prediction(self, odds: list[str]) -> Any:
        predictor = self._program.predictor
        names, positive = (
            [*map(exp.Literal.string, predictor.classes.names)],
            predictor.classes.positive,
        )
        if positive is None:
            return _case(
                [
                    (_column(own).eq(_greatest(odds)), name)
                    for own, name in zip(odds[:-1], names, strict=False)
                ],
                names[-1],
            )
        chance = _column(odds[positive]) / _sum([*map(_column, odds)])
        return _case(
            [(chance >= _number(predictor.threshold), names[positive])], names[1 - positive]
        )

    def _addend(self, addend: Addend, output: int) -> Any:
        factors = [self._factor(factor, output) for factor in addend.factors]
        is_one = factors and not addend.keys and addend.table[output] == 1
        chosen = [] if is_one else [self._chosen(addend.table[..., output], addend.keys)]
        return reduce(lambda left, right: exp.Mul(this=left, expression=right), [*chosen, *factors])

    def _chosen(self, table: Floats, keys: tuple[Key, ...]) -> Any:
        if not np.ptp(table):
            return _number(float(table.flat[0]))

        def at(position: int) -> Any:
            return self._chosen(table[position], keys[1:])

        if isinstance(key := keys[0], Blank):
            return _case([(self._number_in(key.column).is_(exp.null()), at(1))], at(0))
        if isinstance(key, Levels):
            return _case(
                [(self._is_among(key, texts), at(k)) for k, texts in self._spellings(key).items()],
                at(-1),
            )
        if isinstance(key, Calendar):
            return _case([(self._part(key).eq(k), at(k)) for k in range(len(table) - 1)], at(-1))
        return _case(
            [(self._value(key.value) <= _number(e), at(k)) for k, e in enumerate(key.edges)], at(-1)
        )

    def _factor(self, factor: Value | Piecewise, output: int) -> Any:
        if isinstance(factor, Value):
            return _less(self._value(factor), factor.centre)

        def polynomial(piece: int) -> Any:
            highest, *lower = np.trim_zeros(
                factor.coefficients[:, piece, output % factor.coefficients.shape[2]], "f"
            ).tolist() or [0]
            total = _number(highest)
            for coefficient in lower:
                total = exp.Paren(
                    this=exp.Add(
                        this=exp.Mul(
                            this=total,
                            expression=_less(self._value(factor.value), factor.starts[piece]),
                        ),
                        expression=_number(coefficient),
                    )
                )
            return total

        ends = [self._value(factor.value) < _number(start) for start in factor.starts[1:]]
        return _case(
            [(below, polynomial(k)) for k, below in enumerate(ends)], polynomial(len(ends))
        )

    def _spellings(self, levels: Levels) -> dict[int, list[str]]:
        spellings, by_position = self._program.spellings(levels), defaultdict(list)
        named = {text.lower() for text in spellings} - {""}
        if named <= {"yes", "no"} or named <= {"true", "false"}:
            spellings |= {LEVELS_IN_SQL[text.lower()]: k for text, k in spellings.items() if text}
        for text, position in spellings.items():
            by_position[position].append(text)
        return {position: texts for position, texts in by_position.items() if position >= 0}

    def _is_among(self, levels: Levels, texts: list[str]) -> Any:
        """Databases differ in which other letters they fold, so each folds both sides."""
        cell: Any = exp.Trim(
            this=exp.cast(
                _column(levels.column), "varchar(4000)" if self._dialect == "oracle" else "text"
            )
        )
        cell = exp.Coalesce(
            this=cell if levels.exact_case else exp.Lower(this=cell),
            expressions=[exp.Literal.string("")],
        )
        column = self._shared((levels.column, "level"), levels.column, cell)
        spelt = [
            exp.Literal.string(text)
            if text.isascii() or levels.exact_case
            else exp.Lower(this=exp.Literal.string(text))
            for text in texts
        ]
        return (
            exp.In(this=column, expressions=spelt)
            if spelt[1:]
            else exp.EQ(this=column, expression=spelt[0])
        )

    def _part(self, key: Calendar) -> Any:
        if key in self._cleaned:
            return _column(self._cleaned[key][0])
        if key.part != "month":
            length, first, count = (3600, 0, 24) if key.part == "hour" else (86400, 3, 7)
            units = exp.Floor(this=self._seconds(key.column) / length) + first
            part = units - exp.Floor(this=_double(units.copy()) / count) * count
        elif self._dialect == "sqlite":
            part = self._formatted("%m", key.column) - 1
        else:
            part = exp.Extract(this=exp.var("MONTH"), expression=_column(key.column)) - 1
        return self._shared(key, f"{key.column} ({key.part})", part)

    def _value(self, value: Value) -> Any:
        number: Any = exp.Coalesce(
            this=self._raw_number(value.column), expressions=[_number(value.fill)]
        )
        for name in value.functions:
            number = (
                exp.Sqrt(this=number)
                if name == "sqrt"
                else exp.Ln(this=number + 1 if name == "log1p" else number)
            )
        title = reduce(lambda inner, name: f"{name}({inner})", value.functions, value.column)
        return self._shared((value.column, value.fill, value.functions), title, number)

    def _number_in(self, name: str) -> Any:
        return self._shared((name, "raw"), f"{name} (raw)", self._raw_number(name))

    def _raw_number(self, name: str) -> Any:
        if (kind := self._program.kinds[name]) == "date":
            return self._seconds(name) / _number(SECONDS_A_YEAR) + 1970
        if kind == "time of day":
            seconds = self._seconds(name)
            return (seconds - exp.Floor(this=seconds / 86400) * 86400) / 3600
        codes = map(_number, self._program.missing_numbers)
        return reduce(
            lambda cell, code: exp.Nullif(this=cell, expression=code), codes, _double(_column(name))
        )

    def _seconds(self, name: str) -> Any:
        is_sqlite = self._dialect == "sqlite"
        return _double(
            self._formatted("%s", name) if is_sqlite else exp.TimeToUnix(this=_column(name))
        )

    def _formatted(self, pattern: str, name: str) -> Any:
        return exp.cast(
            exp.Anonymous(
                this="STRFTIME", expressions=[exp.Literal.string(pattern), _column(name)]
            ),
            "int",
        )

    def _shared(self, key: Any, title: str, expression: Any) -> Any:
        """A column of the first step."""
        if key not in self._cleaned:
            is_own = title in self._program.kinds and title not in (
                *self._kept,
                *dict(self._cleaned.values()),
            )
            self._cleaned[key] = title if is_own else self._fresh(title), expression
        return _column(self._cleaned[key][0])

    def _fresh(self, title: str) -> str:
        """Short, as PostgreSQL cuts names at 63 bytes."""
        name = title.encode()[:50].decode(errors="ignore")
        name = f"{name} {len(self._taken)}" if name.lower() in self._taken else name
        self._taken.add(name.lower())
        return name


def _name(name: str) -> Any:
    return exp.to_identifier(name, quoted=True)


def _table_name(name: str) -> Any:
    """A plain name stays unquoted, so that it means what it does in the user's own queries."""
    return exp.to_identifier(
        name,
        quoted=not (name.isascii() and name.isidentifier())
        or name.upper() in sqlglot.Tokenizer.KEYWORDS,
    )


def _column(name: str) -> Any:
    return exp.Column(this=_name(name))


def _number(value: float) -> Any:
    """With an exponent, because some databases read `0.1` as a decimal, whose sums overflow."""
    is_short = abs(value) < 1e9 and value == int(value)
    return exp.Literal(
        this=str(int(value)) if is_short else np.format_float_scientific(value, trim="-"),
        is_string=False,
    )


def _double(number: Any) -> Any:
    return exp.Cast(this=number, to=exp.DataType.build("double"))


def _less(number: Any, centre: float) -> Any:
    operation = exp.Sub if centre > 0 else exp.Add
    return (
        exp.Paren(this=operation(this=number, expression=_number(abs(centre))))
        if centre
        else number
    )


def _greatest(names: list[str]) -> Any:
    parts = [*map(_column, names)]
    while len(parts) > 1:
        groups = (parts[at : at + TERMS_A_BRACKET] for at in range(0, len(parts), TERMS_A_BRACKET))
        parts = [
            exp.Greatest(this=g[0], expressions=g[1:], ignore_nulls=True) if g[1:] else g[0]
            for g in groups
        ]
    return parts[0]


def _sum(parts: list[Any]) -> Any:
    if len(parts) > TERMS_A_BRACKET:
        return _sum(
            [_sum(parts[at : at + TERMS_A_BRACKET]) for at in range(0, len(parts), TERMS_A_BRACKET)]
        )
    return exp.Paren(this=reduce(lambda left, right: exp.Add(this=left, expression=right), parts))


def _case(branches: list[tuple[Any, Any]], otherwise: Any) -> Any:
    ifs = [exp.If(this=condition, true=result) for condition, result in branches]
    return exp.Case(ifs=ifs, default=otherwise) if ifs else otherwise


def _select(columns: dict[str, Any], source: Any) -> Any:
    named = [
        e if e == _column(name) else exp.Alias(this=e, alias=_name(name))
        for name, e in columns.items()
    ]
    return exp.Select(expressions=named).from_(source, copy=False)
