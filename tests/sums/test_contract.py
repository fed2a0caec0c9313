"""Every `RowSums` gives what the formulas give on the rows written out."""

import numpy as np
import pytest
from scipy import sparse, special

from logreg.matrices import Matrix
from logreg.runtime.storage import Disk
from logreg.strategies import Devices
from logreg.sums import HostSums, row_terms
from logreg.sums.device import DeviceSums
from logreg.sums.team import TeamSums
from tests.samples import blobs
from tests.teams import in_team

ROWS, WIDTH = 301, 4
SHIFT, SCALE = np.arange(4.0), np.array([1, 2, 0.5, 3])


def in_workers(place):
    def run(rows, check):
        in_team(3, lambda team: check(TeamSums(place(rows.part(team.share(ROWS))), team)))

    return run


def on_device(rows):
    return DeviceSums.of(rows, Devices(memory=2e5))


MATRICES = {
    "dense": Matrix,
    "sparse": lambda X: Matrix(sparse.csr_array(X / SCALE), None, SCALE),
    "scaled": lambda X: Matrix(X / SCALE + SHIFT, SHIFT, SCALE),
    "on disk": lambda X: Matrix(X, storage=Disk()),
}
KINDS = {
    **{f"host, {name}": (name, lambda rows, check: check(rows)) for name in MATRICES},
    "device": ("scaled", lambda rows, check: check(on_device(rows))),
    "team": ("sparse", in_workers(lambda rows: rows)),
    "team of devices": ("dense", in_workers(on_device)),
}


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_sums_equal_those_of_the_rows_written_out(kind, outputs):
    (X, y), rng = blobs(ROWS, WIDTH, max(outputs, 2)), np.random.default_rng(1)
    w, B = rng.dirichlet(np.ones(ROWS)), rng.normal(size=(outputs, WIDTH + 1))
    Z, chosen, everything = np.column_stack([X, np.ones(ROWS)]), X[:, 0] > 0.5, np.ones(ROWS)
    p = special.softmax(B @ Z.T, axis=0) if outputs > 1 else special.expit(B @ Z.T)
    residuals, h = p - (np.eye(outputs)[y].T if outputs > 1 else y), w * p * (1 - p)
    by_row = np.eye(outputs)[:, :, None] * p - p[:, None] * p
    hessian = np.einsum("kli,i,ia,ib->kalb", by_row, w, Z, Z).reshape(B.size, B.size)
    drawn = np.random.default_rng(2).random(ROWS) < 0.4

    def same(found, expected):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)

    def check(rows):
        def covers(part, factors):
            same(part.sum(row_terms.loss_and_gradient, B)[1], residuals * w * factors @ Z)

        assert (rows.size.rows, rows.size.shape) == (ROWS, B.shape)
        same(rows.size.class_weights, np.bincount(y, w))
        covers(rows, everything)
        covers(rows.weighted(2, chosen), 2 * chosen)
        covers(rows.where(~chosen), ~chosen)
        own, unbiased = rows.sample(lambda labels, _: 0.4 + 0 * labels, np.random.default_rng(2))
        covers(own, drawn)
        covers(unbiased, drawn / 0.4)
        moments = rows.moments(row_terms.curvatures, B, keep=True)
        same([moments.first, moments.second], [h @ Z, h @ Z**2])
        same(rows.hessian(B), hessian)
        grams = rows.grams(moments, np.full(outputs, 1e30), np.random.default_rng(), float)
        np.testing.assert_allclose(rows.pooled_gram(moments, float), sum(grams), atol=1e-7)
        np.testing.assert_allclose(grams, np.einsum("ki,ia,ib->kab", h, Z, Z), atol=1e-7)
        floored = w * np.maximum(p * (1 - p), np.abs(residuals) / 2)
        pooled = rows.pooled_gram(rows.moments(row_terms.floored_curvatures, B, keep=True), float)
        np.testing.assert_allclose(pooled, Z.T * floored.sum(axis=0) @ Z, atol=1e-7)
        chances = np.minimum(150 * h.sum(axis=0) / h.sum(), 1)
        factors = (np.random.default_rng(3).random(ROWS) < chances) / chances
        by_curvature = rows.by_curvature(moments, 150 / h.sum(), np.random.default_rng(3))
        estimate = np.einsum("kli,i,ia,ib->kalb", by_row, w * factors, Z, Z)
        np.testing.assert_allclose(by_curvature.hessian(B).ravel(), estimate.ravel(), atol=1e-7)
        if outputs > 1:
            among = np.flatnonzero(B > -0.3)
            same(rows.hessian_among(B, B > -0.3), hessian[np.ix_(among, among)])
        narrow = rows.columns(np.array([1, 3])).hessian(np.zeros((outputs, 3)))
        kept = np.flatnonzero(np.tile([0, 1, 0, 1, 1], outputs))
        same(narrow, rows.hessian(0 * B)[np.ix_(kept, kept)])
        same(rows.by_class(np.square, chosen), np.bincount(y, w**2 * chosen))
        same(rows.entries_by_column(), [ROWS] * WIDTH)
        same(rows.agreed(B), B)

    matrix, run = KINDS[kind]
    run(HostSums(MATRICES[matrix](X), y, w, outputs), check)
