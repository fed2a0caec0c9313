"""The `features.json` of earlier formats, as today's."""

from typing import Any

import numpy as np

from logreg.data.tables.evidence import ORDERS
from logreg.features import Encoder
from logreg.features.design import power_name
from logreg.features.terms.categorical import CategoricalTerm
from logreg.features.terms.numeric import NumericTerm
from logreg.runtime.arrays import Floats


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """It kept one decimal mark and one order of dates for the whole table, and no units."""
    encoder = content["encoder"]
    if encoder["kind"] == "array":
        names = "divisor", "means", "deviations", "first_index"
        own = {name: encoder.pop(name) for name in names}
        encoder["terms"] = [own | {"inputs": encoder.pop("width")}]
        return content
    table, layout = encoder["table"], encoder["table"]["layout"]
    decimal, day_first = table.pop("decimal"), table.pop("day_first")
    day_first = day_first if layout["day_first"] is None else layout["day_first"]
    order = ORDERS[day_first]
    by_role = {"numeric": {"kind": "number", "way": layout["decimal"] or decimal}}
    by_role["date"] = {"kind": "date", "way": order}
    roles = table["roles"] | ({table["weight"]: "numeric"} if table["weight"] else {})
    unknown = {"marks": None, "unit": None}
    table["readings"] = {n: by_role[role] | unknown for n, role in roles.items() if role in by_role}
    encoder["terms"] = _numeric_terms(**encoder.pop("numeric"))
    for term in encoder.pop("categorical"):
        if term["column"] not in roles:  # Such as "joined (month)".
            term["column"], term["part"] = term["column"].removesuffix(")").rsplit(" (", 1)
        encoder["terms"].append(term | {"kind": "categorical"})
    text = {"kind": "text", "cuts_unspaced": False}
    encoder["terms"] += [term | text for term in encoder.pop("text")]
    return content


def _numeric_terms(fills: Any, blanks: Any, products: Any, centres: Any, spreads: Any) -> list[Any]:
    """One term held the columns, then their powers, then the indicators of blanks."""
    count, values = len(fills), {n: {"kind": "value", "label": n, "column": n} for n in fills}
    plain = {
        "kind": "numeric",
        "fills": fills,
        "centres": centres[:count],
        "spreads": spreads[:count],
    }
    if len(products) == count:
        return [plain | {"blanks": blanks}]
    powers = [
        {"kind": "product", "label": power_name(names), "cells": [0]}
        | {"factors": [values[name] | {"fill": fills[name]} for name in names]}
        | {"centres": [centre], "spreads": [spread]}
        for names, centre, spread in [*zip(products, centres, spreads, strict=True)][count:]
    ]
    indicators: Any = plain | {"fills": {}, "blanks": blanks, "centres": [], "spreads": []}
    return [plain | {"blanks": {}}, *powers, indicators]


def means_of_format_1(encoder: Encoder, rows: int) -> Floats:
    """The average training row, as far as the terms tell it. Other features count as 0."""
    means = np.zeros(encoder.width)
    for term, own in encoder.spans():
        if isinstance(term, CategoricalTerm):
            means[own] = term.shares
        elif isinstance(term, NumericTerm):
            centres, spreads = term.units()
            means[own] = (
                [*term.fills.values(), *(n / rows for n in term.blanks.values())] - centres
            ) / spreads
    return means
