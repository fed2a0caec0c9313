"""Dense or sparse rows, written to disk piece by piece and mapped back as one array."""

from collections.abc import Callable, Iterator

import numpy as np

from logreg.matrices.blocks import SparseBlock
from logreg.runtime.arrays import Array, Values
from logreg.runtime.storage import Storage, joined_on_disk
from logreg.runtime.threads import ahead

PIECES_AT_ONCE = 3


def stacked(piece: Callable[[slice], Values], spans: list[slice], disk: Storage) -> Values:
    width = 0

    def parts() -> Iterator[tuple[Array, ...]]:
        nonlocal width
        for values in ahead(piece, spans, PIECES_AT_ONCE):
            width = values.shape[1]
            if isinstance(values, np.ndarray):
                yield (values,)
            else:
                counts = np.diff(values.indptr).astype(int)
                yield values.data, values.indices.astype(np.int32), counts

    data, *structure = joined_on_disk(parts())
    if not structure:
        return data.reshape(-1, width)
    indices, counts = structure
    if len(data) >= 2**31:
        indices = disk.kept(indices, np.int64)
    pointers = disk.kept(np.append(0, np.cumsum(counts)), indices.dtype)
    return SparseBlock.of(data, indices, pointers, width).values
