"""Arithmetic on each row of long arrays, in pieces that fit the cache."""

from collections.abc import Callable

from logreg.arrays import Array
from logreg.parallel import in_threads, spans
from logreg.spill import empty

PIECE_ENTRIES = 2**17


def by_row(function: Callable[..., Array], *arrays: Array) -> Array:
    """`function(*arrays)`, without its temporary arrays. On disk while a run streams."""
    rows = len(arrays[0])
    first, *others = spans(rows, max(PIECE_ENTRIES * rows // max(arrays[0].size, 1), 1))
    head = function(*(array[first] for array in arrays))
    if not others:
        return head
    result = empty((*head.shape[1:], rows), head.dtype).T
    result[first] = head

    def fill(span: slice) -> None:
        result[span] = function(*(array[span] for array in arrays))

    in_threads(fill, others)
    return result
