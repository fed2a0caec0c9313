import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import logreg
from tests.samples import blobs


@pytest.mark.parametrize("settings", [{}, {"l2": 0.01, "l1": 0.001}])
def test_it_passes_the_checks_of_scikit_learn(settings):
    results = check_estimator(logreg.LogisticRegression(**settings), on_fail=None, on_skip=None)
    assert len(results) > 50
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.parametrize("classes", [2, 4])
def test_it_equals_scikit_learn_with_c_and_weights(classes):
    X, y = blobs(classes=classes)
    labels, weights = np.array(list("dcba"))[y], np.linspace(0.5, 1.5, len(y))
    ours = logreg.LogisticRegression(l2=1 / len(y), class_weight="balanced").fit(X, labels, weights)
    peer = linear_model.LogisticRegression(tol=1e-10, class_weight="balanced").fit(
        X, labels, weights
    )
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-5)
    assert (ours.predict(X) == peer.predict(X)).all()


def test_it_works_in_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), logreg.LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__l2": [100, 0.01]}, scoring="neg_log_loss")
    assert search.fit(*blobs()).best_params_ == {"logisticregression__l2": 0.01}


def test_bad_input_raises_the_public_errors():
    X, y = blobs()
    with pytest.raises(logreg.ConfigError, match="l2"):
        logreg.LogisticRegression(l2=-1).fit(X, y)
    X[7, 1] = np.nan
    with pytest.raises(logreg.DataError, match="NaN"):
        logreg.LogisticRegression().fit(X, y)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
def test_c_means_what_it_does_in_scikit_learn(class_weight):
    (X, y), weights = blobs(), np.random.default_rng(0).uniform(0, 5, 203)
    ours = logreg.LogisticRegression(C=0.02, class_weight=class_weight).fit(X, y, weights)
    peer = linear_model.LogisticRegression(alpha=50, class_weight=class_weight, tol=1e-10)
    np.testing.assert_allclose(ours.coef_, peer.fit(X, y, weights).coef_, atol=1e-5)
    with pytest.raises(ValueError, match="not both"):
        logreg.LogisticRegression(l2=1, C=1).fit(X, y)
