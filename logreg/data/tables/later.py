"""Rows that come after training, read as the training file was, or as their own format demands."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from logreg.data.tables.cells import CellReader
from logreg.data.tables.evidence import ENOUGH_PROOFS, Evidence, decimal_mark
from logreg.data.tables.formula_columns import refuse_undefined
from logreg.data.tables.frame import Frame, by_column
from logreg.data.tables.raw import RawTable
from logreg.data.tables.schema import FEATURE_ROLES, Role, TableSchema
from logreg.data.tables.vectors import read_vectors
from logreg.errors import DataError


class LaterReader:
    """For one file. `survey` gives all its chunks again, if it comes in several."""

    def __init__(
        self, schema: TableSchema, survey: Callable[[], Iterable[RawTable]] | None = None
    ) -> None:
        self._schema, self._survey = schema, survey
        self._ways: dict[str, str | None] = {}

    def frame(self, raw: RawTable, labelled: bool = False) -> Frame:
        """The columns that the model needs, and those identifiers and weights that are present."""
        if not raw.share.is_whole:
            own = LaterReader(self._schema)._as_in_training(raw.own, labelled)
            if all(raw.share.team.gathered(own is not None)) and own is not None:
                return raw.framed(own)
        with raw.share.team.in_step():
            return self._frame(raw, labelled)

    def _as_in_training(self, own: RawTable, labelled: bool) -> Frame | None:
        """If a worker's rows are all spelled as the training rows were, it needs no others."""
        with suppress(DataError):
            frame, saved = self._frame(own, labelled), self._schema.readings
            if all(way == saved[name].way for name, way in self._ways.items()):
                return frame
        return None

    def _frame(self, raw: RawTable, labelled: bool) -> Frame:
        schema, reader = self._schema, CellReader(raw, self._schema.layout.missing, is_later=True)
        optional: dict[str, Role] = dict.fromkeys(schema.having("identifier"), "identifier")
        optional |= {schema.group: "categorical"} if schema.group else {}
        optional |= {
            name: "numeric" for name in (schema.weight, schema.trials) if name and labelled
        }
        roles = {name: role for name, role in optional.items() if raw.find(name)}
        roles |= {name: schema.roles[name] for name in schema.having(*FEATURE_ROLES)}
        evidence: dict[str, Evidence] = {}

        def values(name: str) -> Any:
            """None while its cells leave the way open."""
            if name in schema.lengths:
                return reader.stored(name, read_vectors(raw, name, schema.lengths[name]))
            if not (reading := schema.readings.get(name)):
                return reader.stored(name, reader.as_written(name, roles[name]))
            cells = reader.parse(name, reading.kind)
            own = evidence[name] = cells.evidence
            if name not in self._ways:
                if own.proofs.total() < ENOUGH_PROOFS and (own.doubts or own.dissent(reading.way)):
                    return None
                if own.proofs:
                    self._ways[name] = own.way
            if (way := self._ways.get(name, reading.way)) != reading.way:
                reading = reading.model_copy(update={"way": way})
            return reader.stored(name, reader.values(name, cells, reading))

        columns = by_column(values, list(roles), len(raw), raw.storage)
        if undecided := [name for name, column in columns.items() if column is None]:
            whole = self._surveyed(list(evidence)) if self._survey else evidence
            self._ways = _ways(schema, whole, raw.separator) | self._ways
            columns |= by_column(values, undecided, len(raw), raw.storage)
        frame = raw.framed(Frame.of(columns, len(raw.own), raw.storage))
        refuse_undefined(raw, schema, frame)
        return frame

    def _surveyed(self, names: list[str]) -> dict[str, Evidence]:
        assert self._survey
        whole: dict[str, Evidence] = defaultdict(Evidence)
        for raw in self._survey():
            reader = CellReader(raw, self._schema.layout.missing)
            for name in names:
                whole[name] += reader.parse(name, self._schema.readings[name].kind).evidence
        return whole


def _ways(
    schema: TableSchema, whole: dict[str, Evidence], separator: str | None
) -> dict[str, str | None]:
    """Each column's way, from the evidence of a whole file. None where it has two."""
    saved = {name: schema.readings[name] for name in whole}
    changed = {saved[n].kind for n, own in whole.items() if own.dissent(saved[n].way)}
    is_resaved = None not in (separator, schema.separator) and separator != schema.separator
    witnesses = {own.way: own for n, own in whole.items() if saved[n].kind == "number"}.values()
    stated = {"number": schema.layout.decimal, "date": schema.layout.day_first}

    def way(name: str) -> str | None:
        own, reading = whole[name], saved[name]
        if own.proofs:
            may_be_slips = own.doubts and 0 < own.dissent(reading.way) < ENOUGH_PROOFS
            return reading.way if may_be_slips and reading.marks is not None else own.way
        is_number, still_holds = reading.kind == "number", reading.kind not in changed
        is_familiar = reading.marks is None or set(own.marks) <= set(reading.marks)
        if reading.way and still_holds and is_familiar and not (is_number and is_resaved):
            return reading.way
        dots_are_usual = separator == "," or (separator != ";" and reading.way != ",")
        found = decimal_mark(own, witnesses, dots_are_usual) if is_number else None
        is_stated = still_holds and stated.get(reading.kind) is not None
        return found or (reading.way if is_stated else None)

    return {name: way(name) for name in whole}
