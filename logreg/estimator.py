"""The exact solver as a scikit-learn estimator, on the same rows, folds and scoring as a run."""

import math
import numbers
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from logreg.config.schema import Strategy
from logreg.data.copies import find_copies
from logreg.data.dataset import Rows
from logreg.data.labels import Classes
from logreg.errors import ConfigError, DataError
from logreg.evaluation.predictor import Scorer
from logreg.experiment.prepare import class_weights, examples_of
from logreg.matrices import Matrix
from logreg.runtime.arrays import Array, Floats, Values
from logreg.strategies import Devices, start_strategy
from logreg.sums.placement import placed, work_of
from logreg.training.exact.optimum import INNER_FOLDS, Strength, find_optimum

CPU = Devices()
COMPARED_ENTRIES = 2**18
TYPES = (np.float64, np.float32, np.uint8, np.int8, np.int16, np.int32, np.int64)
ACCEPTED = {"accept_sparse": "csr", "dtype": TYPES}


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic and softmax regression at the optimum of mean(w · loss) + l2/2 · |W|² + l1 · |W|₁.

    It does not scale its inputs. It uses a GPU where that pays.

    Parameters
    ----------
    l2, l1 : float or "auto"
        "auto" minimises the held-out log loss. If both are "auto", `l2` is 0.
    class_weight : dict, "balanced" or None
    random_state : int, RandomState or None
        Draws the folds for "auto".
    C : float or None
        scikit-learn's, in place of `l2`: 1 / (l2 · the sum of the weights).

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_ : as in scikit-learn
    l2_, l1_ : the penalties used
    objective_ : the objective at the result
    converged_ : whether that is proven to be within 1e-6, relatively, of the optimum
    """

    def __init__(
        self,
        l2: Strength = "auto",
        l1: Strength = 0,
        class_weight: Any = None,
        random_state: Any = 0,
        C: float | None = None,
    ) -> None:
        self.C = C
        self.l2 = l2
        self.l1 = l1
        self.class_weight = class_weight
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        l2, l1 = _checked("l2", self.l2), _checked("l1", self.l1)
        with _as_data_errors():
            X, y = self._training_data(X, y)
            self.classes_ = np.unique(y, return_counts=True)[0]  # With counts, NumPy is faster.
            labels = np.searchsorted(self.classes_, y).astype(np.int32)
            rows = _weighted(Rows(X, labels, "y", np.arange(len(y))), sample_weight)
        l2 = l2 if self.C is None else self._l2_for_c(rows)
        rows = _with_copies(rows) if "auto" in (l2, l1) else rows
        by_class = class_weights(rows, len(self.classes_), self._stated_class_weights())
        examples = examples_of(rows, Matrix(rows.inputs), by_class, self._positive)
        seed: Any = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        l2 = 0 if l2 == l1 == "auto" else l2
        work = work_of(examples.matrix, examples.outputs, "auto" in (l2, l1))
        with start_strategy(Strategy(), work) if work.pays_on_gpu else nullcontext(CPU) as devices:
            folds, place = partial(rows.folds, seed=int(seed)), partial(placed, devices)
            optimum = find_optimum(examples, l2, l1, folds, place=place)
        self.coef_ = optimum.coefficients[:, :-1].copy()
        self.intercept_ = optimum.coefficients[:, -1].copy()
        self.l2_, self.l1_ = optimum.penalty.l2, optimum.penalty.l1
        self.objective_, self.converged_ = optimum.objective, optimum.converged
        self.n_iter_ = np.array([max(optimum.iterations, 1)])
        if not self.converged_:
            warnings.warn(
                "There is no proof that the optimum was reached. If the classes are separable "
                "there is none. Give l2 a larger value.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: Any) -> Floats:
        logits = self._matrix(X).matmul(self._scorer.coefficients)
        return np.asarray(logits[0] if len(logits) == 1 else logits.T)

    def predict_log_proba(self, X: Any) -> Floats:
        matrix = self._matrix(X)
        return self._scorer.of_matrix(matrix)

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        return np.asarray(self.classes_[self._scorer.decide(probabilities)])

    @property
    def _positive(self) -> int | None:
        return 1 if len(self.classes_) == 2 else None

    @property
    def _scorer(self) -> Scorer:
        classes = Classes(tuple(map(str, self.classes_)), self._positive)
        # At exactly one half, scikit-learn predicts the first class.
        return Scorer(np.column_stack([self.coef_, self.intercept_]), classes, np.nextafter(0.5, 1))

    def _matrix(self, X: Any) -> Matrix:
        check_is_fitted(self)
        with _as_data_errors():
            X = validate_data(self, X, reset=False, **ACCEPTED)
            return Matrix(X)

    def _training_data(self, X: Any, y: Any) -> tuple[Values, Array]:
        """Plain arrays skip scikit-learn's conversions, which take longer than a small fit."""
        plain = type(X) is type(y) is np.ndarray and X.dtype in TYPES and y.dtype.kind in "biu"
        if plain and X.ndim == 2 and X.size and y.shape == X.shape[:1]:
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
            self.n_features_in_ = X.shape[1]
            return X, y
        X, y = validate_data(self, X, y, ensure_all_finite=False, **ACCEPTED)
        check_classification_targets(y)
        return X if isinstance(X, np.ndarray) else sparse.csr_array(X), y

    def _l2_for_c(self, rows: Rows) -> float:
        if self.l2 != "auto" or not (isinstance(self.C, numbers.Real) and float(self.C) > 0):
            raise ConfigError(
                f"Give a C above 0, or l2, but not both. They are {self.C!r} and {self.l2!r}."
            )
        totals, stated = (
            np.bincount(rows.labels, rows.weights, len(self.classes_)),
            self._stated_class_weights(),
        )
        return float(
            1 / (self.C * (totals.sum() if stated is None else totals @ [*stated.values()]))
        )

    def _stated_class_weights(self) -> dict[int, float] | None:
        known, stated = self.classes_.tolist(), self.class_weight or {}
        if stated == "balanced":
            return None
        if not isinstance(stated, dict) or (
            stated.keys() - set(known) and set(known) - stated.keys()
        ):
            raise ConfigError(
                f'class_weight must be "balanced", or a dict with keys among {known}.'
            )
        return {k: float(_checked("class_weight", stated.get(x, 1.0))) for k, x in enumerate(known)}


@contextmanager
def _as_data_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from None


def _checked(name: str, value: Any) -> Strength:
    if isinstance(value, str) and value == "auto":
        return "auto"
    if isinstance(value, numbers.Real) and 0 <= float(value) < math.inf:
        return float(value)
    raise ConfigError(f'{name} must be "auto" or a number from 0 up, not {value!r}.')


def _weighted(rows: Rows, sample_weight: Any) -> Rows:
    if sample_weight is None:
        return rows
    given = [sample_weight] * len(rows) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (len(rows),) or weights.min() < 0 or not weights.any():
        raise DataError("sample_weight needs one weight a row, none negative and not all zero.")
    return replace(rows, weights=weights).where(weights > 0)


def _with_copies(rows: Rows) -> Rows:
    """scikit-learn asks that a weight act exactly as copies do, in any order of the rows.

    So a small array of measurements becomes its distinct rows, sorted and weighted.
    """
    if math.prod(rows.inputs.shape) <= COMPARED_ENTRIES:
        whole = np.column_stack([Matrix(rows.inputs).dense(np.float64), rows.labels])
        distinct, first, kinds = np.unique(whole, True, True, axis=0)
        is_measured = np.diff(np.sort(distinct[:, :-1], axis=0), axis=0).all(axis=0).any()
        if is_measured and len(distinct) > INNER_FOLDS:
            weights = np.bincount(kinds, rows.weights).astype(float)
            return Rows(rows.inputs[first], rows.labels[first], rows.place, first, weights)
    return replace(rows, copies=find_copies([rows.inputs], rows.labels))
