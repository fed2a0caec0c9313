"""A logit as a sum of parts, each from a group of features."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Integers

SAMPLE_ROWS, MOST_WORK = 20_000, 2e7


def numbered[Group: Hashable](groups: Sequence[Group]) -> tuple[list[Group], Integers]:
    """The different groups in order, and each feature's position among them."""
    positions = {group: index for index, group in enumerate(dict.fromkeys(groups))}
    return [*positions], np.array([positions[group] for group in groups], np.int32)


def parts_of(matrix: Matrix, coefficients: Floats, positions: Integers) -> Floats:
    """Of one output, whose coefficients have shape (width + 1,). Shape (rows, groups)."""
    kernel = matrix.scaled(coefficients)[:-1]
    selector = sparse.csr_array((kernel, positions, np.arange(len(kernel) + 1, dtype=np.int32)))
    values = matrix.values if matrix.shift is None else matrix.values - matrix.shift
    return np.asarray((values @ selector).toarray() if matrix.is_sparse else values @ selector)


def spreads_of_parts[Group: Hashable](
    matrix: Matrix, coefficients: Floats, groups: Sequence[Group]
) -> dict[Group, float]:
    """Each part's standard deviation over a sample of the rows. Of a softmax, over classes too."""
    distinct, positions = numbered(groups)
    work_a_row = len(coefficients) * max(matrix.stored / matrix.rows, len(distinct))
    count = int(np.clip(MOST_WORK / work_a_row, 50, SAMPLE_ROWS))
    if len(coefficients) > 1:
        coefficients = coefficients - coefficients.mean(axis=0)
    if len(distinct) == matrix.width:
        variances = (
            np.mean(coefficients[:, :-1] ** 2, axis=0)
            * matrix.sample(SAMPLE_ROWS).moments()[1] ** 2
        )
    else:
        sample = matrix.sample(count)
        variances = np.mean(
            [parts_of(sample, own, positions).var(axis=0) for own in coefficients], 0
        )
    return dict(zip(distinct, np.sqrt(variances).tolist(), strict=True))
