"""Refusing work that cannot fit in memory, before the kernel ends the process for trying."""

import psutil

from logreg.errors import DataError


def require_memory(size: float, what: str) -> None:
    available = psutil.virtual_memory().available
    if size > available:
        raise DataError(
            f"{what} would take {size / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is "
            "free. Use fewer rows or features."
        )
