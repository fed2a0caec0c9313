"""Seeded problems that mislead solvers, and an independent solver for them."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

HAZARDS = (
    "outliers",
    "offsets",
    "scales",
    "rare_levels",
    "rare_positives",
    "sorted",
    "duplicates",
    "constants",
    "weights",
    "many_classes",
    "wide",
)


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    l2: float
    l1: float

    @property
    def outputs(self):
        return 1 if self.y.max() == 1 else self.y.max() + 1


def hard_problem(seed, hazards, tall=False):
    rng = np.random.default_rng(seed)
    rows, width = (
        (int(rng.integers(9000, 15000)) if tall else int(rng.integers(150, 900))),
        int(rng.integers(3, 12)),
    )
    if "wide" in hazards:
        rows, width = 40, int(rng.integers(45, 70))
    classes = int(rng.integers(5, 9)) if "many_classes" in hazards else int(rng.choice([2, 2, 3]))
    X = rng.standard_normal((rows, width)) @ (
        np.eye(width) + rng.standard_normal((width, width)) / 3
    )
    if "rare_levels" in hazards:
        X[:, -2:] = 0
        X[rng.choice(rows, 6, replace=False), [-1, -1, -1, -2, -2, -2]] = 1
    y = (X @ rng.standard_normal((width, classes)) / 2 + rng.gumbel(size=(rows, classes))).argmax(
        axis=1
    )
    if "rare_positives" in hazards:
        y = np.where(rng.random(rows) < 0.001, y, 0)
    y[: 2 * classes] = np.arange(2 * classes) % classes
    if "outliers" in hazards:
        X[rng.choice(rows, 10), rng.integers(0, 3, 10)] *= 10.0 ** rng.integers(3, 7)
    if "duplicates" in hazards:
        X = np.column_stack([X, X[:, 0], X[:, 1] * (1 + 1e-4 * rng.standard_normal(rows))])
    if "constants" in hazards:
        X = np.column_stack([X, np.full(rows, 7.0), np.zeros(rows)])
    if "scales" in hazards:
        X *= 10.0 ** rng.integers(-3, 4, X.shape[1])
    if "offsets" in hazards:
        X[:, :2] += 1e9
    weights = 10 ** rng.uniform(-4, 4, rows) if "weights" in hazards else np.ones(rows)
    order = np.argsort(y, kind="stable") if "sorted" in hazards else rng.permutation(rows)
    l2, l1 = 10 ** rng.uniform(-9, -1), 10 ** rng.uniform(-5, -2)
    l2, l1 = [(l2, 0), (l2, 0), (l2, l1), (0, l1), (0, 0)][
        rng.integers(4 if "wide" in hazards else 5)
    ]
    return Problem(X[order], y[order], weights[order] / weights.mean(), l2, l1)


def objective(problem, kernel, bias):
    """In extended precision, so that offsets of 1e9 cost no digits."""
    logits = (problem.X.astype(np.longdouble) @ kernel.T + bias).astype(float)
    logits = np.column_stack([0 * logits, logits]) if problem.outputs == 1 else logits
    losses = -special.log_softmax(logits, axis=1)[np.arange(len(logits)), problem.y]
    penalty = problem.l2 / 2 * np.square(kernel).sum() + problem.l1 * np.abs(kernel).sum()
    return np.mean(problem.weights * losses) + penalty


def reference_optimum(problem, kernel=None, bias=None):
    """SciPy's trust-region Newton, with |w| smoothed ever less. It starts at zero unless told."""
    centre = np.median(problem.X, axis=0)
    spread = np.maximum(np.quantile(np.abs(problem.X - centre), 0.8, axis=0), 1e-3)
    Z = np.column_stack([(problem.X - centre) / spread, np.ones(len(problem.X))])
    outputs, share = problem.outputs, problem.weights / len(Z)
    targets = np.eye(max(outputs, 2))[problem.y]
    units = np.tile(np.append(1 / spread, 0), outputs)

    def parts(theta):
        logits = Z @ theta.reshape(outputs, -1).T
        return special.log_softmax(
            np.column_stack([0 * logits, logits]) if outputs == 1 else logits, axis=1
        )

    def value(theta, softness):
        logs, w = parts(theta), theta * units
        size = np.hypot(w, softness)
        gradient = (((np.exp(logs) - targets) * share[:, None]).T @ Z)[-outputs:].ravel()
        loss = (
            -share @ (logs * targets).sum(axis=1) + problem.l2 / 2 * w @ w + problem.l1 * size.sum()
        )
        return loss, gradient + units * (problem.l2 * w + problem.l1 * w / size)

    def hessian(theta, softness):
        p = np.exp(parts(theta))[:, -outputs:]
        blocks = [
            [Z.T @ (Z * (share * p[:, a] * ((a == b) - p[:, b]))[:, None]) for b in range(outputs)]
            for a in range(outputs)
        ]
        bend = problem.l2 + problem.l1 * softness**2 / np.hypot(theta * units, softness) ** 3
        return np.block(blocks) + np.diag(units**2 * bend + 1e-13)

    theta, stages = np.zeros(len(units)), (1e-2, 1e-4, 1e-6, 1e-8) if problem.l1 else (1,)
    if kernel is not None:
        theta, stages = (
            np.column_stack([kernel * spread, bias + kernel @ centre]).ravel(),
            stages[-2:],
        )
    for softness in stages:
        options = {"gtol": 1e-13, "maxiter": 100, "max_trust_radius": 1e6}
        theta = optimize.minimize(
            value, theta, (softness,), "trust-exact", True, hessian, options=options
        ).x
    found = theta.reshape(outputs, -1)
    kernel = found[:, :-1] / spread
    return objective(problem, kernel, found[:, -1] - kernel.astype(np.longdouble) @ centre)
