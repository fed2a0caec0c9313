"""The exact solver as a scikit-learn estimator."""

import math
import numbers
import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from logreg.arrays import Array, Floats, Integers, Values
from logreg.data.copies import FEW_COPIES, find_copies, surplus
from logreg.data.folds import Fold, folds
from logreg.errors import ConfigError, DataError
from logreg.matrices import Matrix
from logreg.model.objective import log_probabilities
from logreg.training.exact.optimum import INNER_FOLDS, Strength, find_optimum
from logreg.training.examples import Examples, balanced_weights

COMPARED_ENTRIES = 2**18
STORED_TYPES = (np.float64, np.float32, np.uint8, np.int8, np.int16, np.int32, np.int64)


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic and softmax regression at the optimum of mean(w · loss) + l2/2 · |W|² + l1 · |W|₁.

    It does not scale its inputs. scikit-learn's `C` is `1 / (l2 * rows)`.

    Parameters
    ----------
    l2, l1 : float or "auto"
        "auto" minimises the held-out log loss. If both are "auto", `l2` is 0.
    class_weight : dict, "balanced" or None
    random_state : int, RandomState or None
        Draws the folds for "auto".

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
    ) -> None:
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
        try:
            X, y = self._training_data(X, y)
            self.classes_, labels = _encoded(y)
            weights = self._weights(labels, sample_weight)
            if len(self.classes_) < 2 or np.count_nonzero(np.bincount(labels, weights)) < 2:
                raise DataError("y has only one class with any weight. Two classes are needed.")
            outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
            if sample_weight is not None and not weights.all():
                X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
            copies = find_copies([X], labels) if "auto" in (l2, l1) else None
            independent = surplus(copies) < FEW_COPIES * len(labels)
            examples = Examples(Matrix(X), labels, weights / weights.mean(), outputs, independent)
        except ValueError as error:
            raise error if isinstance(error, ConfigError) else DataError(str(error)) from None
        seed = self.random_state
        seed = (
            seed if isinstance(seed, numbers.Integral) else check_random_state(seed).randint(2**31)
        )
        optimum = find_optimum(
            examples,
            0 if l2 == l1 == "auto" else l2,
            l1,
            lambda: _folds(examples, copies, int(seed)),
        )
        self.coef_, self.intercept_ = (
            optimum.coefficients[:, :-1].copy(),
            optimum.coefficients[:, -1].copy(),
        )
        self.l2_, self.l1_ = optimum.penalty.l2, optimum.penalty.l1
        self.objective_, self.converged_ = optimum.objective, optimum.converged
        self.n_iter_ = np.array([max(optimum.iterations, 1)])
        if not self.converged_:
            warnings.warn(
                "The optimum was not reached. If the classes are separable there is none: "
                "give l2 a value above 0.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: Any) -> Floats:
        logits = self._logits(X)
        return np.asarray(logits[0] if len(logits) == 1 else logits.T)

    def predict_log_proba(self, X: Any) -> Floats:
        return log_probabilities(self._logits(X)).T

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        logits = self._logits(X)
        chosen = (logits[0] > 0).astype(int) if len(logits) == 1 else logits.argmax(axis=0)
        return np.asarray(self.classes_[chosen])

    def _logits(self, X: Any) -> Floats:
        check_is_fitted(self)
        try:
            X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=STORED_TYPES)
        except ValueError as error:
            raise DataError(str(error)) from None
        return Matrix(X).matmul(np.column_stack([self.coef_, self.intercept_]))

    def _training_data(self, X: Any, y: Any) -> tuple[Values, Array]:
        """Plain arrays skip scikit-learn's conversions, which take longer than a small fit."""
        plain = (
            type(X) is type(y) is np.ndarray and X.dtype in STORED_TYPES and y.dtype.kind in "biu"
        )
        if plain and X.ndim == 2 and X.size and y.shape == X.shape[:1]:
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
            self.n_features_in_ = X.shape[1]
            return X, y
        X, y = validate_data(
            self, X, y, accept_sparse="csr", dtype=STORED_TYPES, ensure_all_finite=False
        )
        check_classification_targets(y)
        return X if isinstance(X, np.ndarray) else sparse.csr_array(X), y

    def _weights(self, labels: Integers, sample_weight: Any) -> Floats:
        weights = np.ones(len(labels))
        if sample_weight is not None:
            given = [sample_weight] * len(labels) if np.isscalar(sample_weight) else sample_weight
            weights = check_array(
                given, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
            )
            if weights.shape != labels.shape or weights.min() < 0 or not weights.any():
                raise DataError(
                    "sample_weight needs one weight a row, none negative and not all zero."
                )
        if self.class_weight is None:
            return weights
        if self.class_weight == "balanced":
            return np.asarray(
                weights * balanced_weights(labels, weights, len(self.classes_))[labels]
            )
        known = self.classes_.tolist()
        if not isinstance(self.class_weight, dict) or (
            self.class_weight.keys() - set(known) and set(known) - self.class_weight.keys()
        ):
            raise ConfigError(
                f'class_weight must be "balanced", or a dict with keys among {known}.'
            )
        by_class = [_checked("class_weight", self.class_weight.get(label, 1.0)) for label in known]
        return np.asarray(weights * np.array(by_class, float)[labels])


def _checked(name: str, value: Any) -> Strength:
    if isinstance(value, str) and value == "auto":
        return "auto"
    if isinstance(value, numbers.Real) and 0 <= float(value) < math.inf:
        return float(value)
    raise ConfigError(f'{name} must be "auto" or a number from 0 up, not {value!r}.')


def _encoded(y: Array) -> tuple[Array, Integers]:
    is_binary = y.dtype.kind in "biu" and (y.min(), y.max()) == (0, 1)
    classes = np.array([0, 1], y.dtype) if is_binary else np.unique(y)
    return classes, (y == classes[1] if len(classes) == 2 else np.searchsorted(classes, y)).astype(
        np.int32
    )


def _folds(examples: Examples, copies: Integers | None, seed: int) -> list[Fold]:
    """In small data, copies of a measured row share a fold, so that they act as its weight does.

    Rows of a few discrete values repeat by nature, and are dealt out one by one.
    """
    matrix, labels, present = examples.matrix, examples.labels, examples.weights > 0
    if matrix.rows * matrix.width <= COMPARED_ENTRIES:
        rows = np.column_stack([matrix.dense(np.float64), labels])[present]
        distinct, kinds = np.unique(rows, axis=0, return_inverse=True)
        is_measured = np.diff(np.sort(distinct[:, :-1], axis=0), axis=0).all(axis=0).any()
        if is_measured and len(distinct) > INNER_FOLDS:
            units = np.zeros(len(labels), int)
            units[present] = kinds
            made = folds(distinct[:, -1].astype(int), INNER_FOLDS, seed)
            return [(inside[units], held[units]) for inside, held in made]
    return folds(labels, INNER_FOLDS, seed, copies)
