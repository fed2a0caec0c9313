"""The `features.json` of earlier formats, as today's."""

from typing import Any

from logreg.data.tables.evidence import DAY_FIRST, MONTH_FIRST


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """It kept one decimal mark and one order of dates for the whole table, and no units."""
    encoder = content["encoder"]
    if encoder["kind"] == "array":
        encoder["inputs"] = encoder.pop("width")
        return content
    table, layout = encoder["table"], encoder["table"]["layout"]
    decimal, day_first = table.pop("decimal"), table.pop("day_first")
    day_first = day_first if layout["day_first"] is None else layout["day_first"]
    order = {True: DAY_FIRST, False: MONTH_FIRST, None: None}[day_first]
    by_role = {
        "numeric": {"kind": "number", "way": layout["decimal"] or decimal},
        "date": {"kind": "date", "way": order},
    }
    roles = table["roles"] | ({table["weight"]: "numeric"} if table["weight"] else {})
    table["readings"] = {
        name: by_role[role] | {"marks": None, "unit": None}
        for name, role in roles.items()
        if role in by_role
    }
    return content
