"""The `features.json` of earlier formats, as today's."""

from typing import Any

from logreg.data.tables.evidence import ORDERS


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
    encoder["terms"] = [encoder.pop("numeric") | {"kind": "numeric"}]
    for term in encoder.pop("categorical"):
        if term["column"] not in roles:  # Such as "joined (month)".
            term["column"], term["part"] = term["column"].removesuffix(")").rsplit(" (", 1)
        encoder["terms"].append(term | {"kind": "categorical"})
    encoder["terms"] += [term | {"kind": "text"} for term in encoder.pop("text")]
    return content
