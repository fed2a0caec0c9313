"""Dense or sparse rows, written to disk piece by piece and mapped back as one array."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from logreg import spill
from logreg.arrays import Array, Values
from logreg.parallel import ahead

PIECES_AT_ONCE = 3


def stacked(piece: Callable[[slice], Values], spans: list[slice]) -> Values:
    width = 0

    def parts() -> Iterator[tuple[Array, ...]]:
        nonlocal width
        for values in ahead(piece, spans, PIECES_AT_ONCE):
            width = values.shape[1]
            if isinstance(values, np.ndarray):
                yield (values,)
            else:
                yield (
                    values.data,
                    values.indices.astype(np.int32),
                    np.diff(values.indptr).astype(int),
                )

    data, *structure = spill.joined(parts())
    if not structure:
        return data.reshape(-1, width)
    indices, counts = structure
    if len(data) >= 2**31:
        indices = spill.spilled(indices, np.int64)
    # SciPy's constructor may copy, so the parts are attached afterwards.
    result = sparse.csr_array((len(counts), width))
    result.data, result.indices = data, indices
    result.indptr = spill.spilled(np.append(0, np.cumsum(counts)), indices.dtype)
    return result
