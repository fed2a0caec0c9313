"""What a column's name says about it."""

import re
import unicodedata
from functools import lru_cache

IDS = frozenset(("id", "uuid", "guid"))
CODES = IDS | {"code", "key", "sku", "zip", "zipcode", "postcode", "postalcode"}
NUMBERINGS = IDS | {"key", "index", "row", "rowid", "rowname", "rownames", "rownumber", "no", "#"}
DATES = frozenset(("date", "datum", "joined", "created", "born", "at", "on"))


def name_key(name: str) -> str:
    """Equal for `Total charges`, `total_charges` and `TotalCharges`."""
    return "".join(unicodedata.normalize("NFKC", name).replace("_", "").split()).casefold()


def says_id(name: str) -> bool:
    return bool(_endings(name) & IDS) or _words(name)[:1] == ["id"]


def says_code(name: str) -> bool:
    """Its numbers name things. `lines of code` counts them."""
    return (says_id(name) or bool(_endings(name) & CODES)) and "of" not in _words(name)


def says_numbering(name: str) -> bool:
    return says_id(name) or bool(_endings(name) & NUMBERINGS)


def says_date(name: str) -> bool:
    """`spend to date` is an amount."""
    words = _words(name)
    is_dated = bool(DATES & {*words[-1:]}) or words[:1] in (["date"], ["datum"])
    return is_dated and "todate" not in _endings(name)


def is_unnamed(name: str) -> bool:
    """As pandas and R leave the heading of the index."""
    return _words(name)[:1] == ["unnamed"] or name.startswith("__index")


def _endings(name: str) -> set[str]:
    words = _words(name)
    return {"".join(words[-1:]), "".join(words[-2:])}


@lru_cache(maxsize=8)
def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
