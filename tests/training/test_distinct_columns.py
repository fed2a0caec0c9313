import numpy as np
import pytest
from scipy import sparse

from logreg import LogisticRegression
from logreg.matrices import Matrix
from logreg.runtime.team import ALONE
from logreg.training.distinct_columns import DistinctColumns
from tests.samples import blobs
from tests.teams import in_team

REPEATS = [0, 1, 2, 3, 1, 1, 3, 0, 1]


def places(X, team=ALONE, scale=None):
    matrix = Matrix(sparse.csr_array(X), scale=scale)
    return DistinctColumns.of(matrix, 100, team, may_merge=True).places.tolist()


@pytest.mark.parametrize("l1", [0, 0.01])
def test_repeated_sparse_columns_give_the_model_of_the_dense_rows(l1):
    X, y = blobs(150, 4, 9)
    X = X[:, REPEATS]
    dense, stored = (LogisticRegression(0.1, l1).fit(rows, y) for rows in (X, sparse.csr_array(X)))
    assert stored.converged_ and stored.objective_ == pytest.approx(dense.objective_, rel=1e-6)
    np.testing.assert_allclose(stored.coef_, dense.coef_, atol=2e-3)


def test_columns_that_differ_by_less_than_their_sums_show_stay_apart():
    X = blobs(60, 4)[0][:, REPEATS]
    X[0] = 1e30 * (1 + np.array(REPEATS))
    X[7, -1] += 1
    assert places(X) == [*REPEATS[:-1], 4]


def test_equal_columns_of_different_scales_stay_apart():
    X = blobs(60, 4)[0][:, REPEATS]
    assert places(X, scale=np.array([1.0] * 8 + [2.0])) == [*REPEATS[:-1], 4]


def test_workers_merge_only_the_columns_that_are_equal_in_every_share():
    X = blobs(60, 4)[0][:, REPEATS]
    X[59, -1] += 1
    assert in_team(3, lambda team: places(X[team.share(60)], team)) == [[*REPEATS[:-1], 4]] * 3
