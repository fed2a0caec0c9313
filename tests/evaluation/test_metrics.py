from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics as sk

from logreg.config.schema import Costs
from logreg.evaluation.intervals import intervals
from logreg.evaluation.metrics import METRICS, measure
from logreg.evaluation.scores import Scores
from logreg.evaluation.threshold import best_threshold


def simulated(rng, rows, classes, weighted=False, repeats=1):
    logits = rng.normal(0, 1.5, (rows, classes)).round(1)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1).repeat(repeats)
    logs = special.log_softmax(logits, axis=1).round(12).repeat(repeats, axis=0)
    weights = rng.uniform(0.1, 3, len(labels)) if weighted else np.ones(len(labels))
    groups = np.arange(rows).repeat(repeats) if repeats > 1 else None
    return Scores(logs, logs.argmax(axis=1), labels, weights, groups, 1 if classes == 2 else None)


@given(seed=st.integers(0, 999), classes=st.integers(2, 4), weighted=st.booleans())
def test_metrics_equal_those_of_scikit_learn(seed, classes, weighted):
    scores = simulated(np.random.default_rng(seed), 200, classes, weighted)
    y, p, weights = (
        scores.labels,
        np.exp(scores.log_probabilities),
        {"sample_weight": scores.weights},
    )
    truth, shown = (y, p[:, 1]) if classes == 2 else (np.eye(classes)[y], p)
    average = {"average": "binary" if classes == 2 else "macro"} | weights
    assert {name: measure(scores)[name] for name in METRICS} == pytest.approx(
        {
            "accuracy": sk.accuracy_score(y, scores.predicted, **weights),
            "log_loss": sk.log_loss(y, p, **weights),
            "roc_auc": sk.roc_auc_score(truth, shown, **weights),
            "pr_auc": sk.average_precision_score(truth, shown, **weights),
            "f1": sk.f1_score(y, scores.predicted, **average),
            "precision": sk.precision_score(y, scores.predicted, **average),
            "recall": sk.recall_score(y, scores.predicted, **average),
            "brier": sk.brier_score_loss(y, shown, **weights),
        }
    )


@pytest.mark.parametrize(("classes", "repeats"), [(2, 1), (3, 1), (2, 3)])
def test_intervals_cover_about_95_percent(classes, repeats):
    rng = np.random.default_rng(0)
    truth, hits = measure(simulated(rng, 400_000, classes)), []
    for _ in range(500):
        scores = simulated(rng, 300, classes, repeats=repeats)
        hits.append(
            {
                name: low <= truth[name] <= high
                for name, (low, high) in intervals(scores, measure(scores)).items()
            }
        )
    for name in hits[0]:
        assert 0.92 <= np.mean([hit[name] for hit in hits]) <= (1 if name == "pr_auc" else 0.98), (
            name
        )


@pytest.mark.parametrize(
    ("goal", "merit"),
    [
        ("f1", sk.f1_score),
        ("youden", sk.balanced_accuracy_score),
        (
            Costs(false_negative=5),
            lambda y, flagged: -(flagged > y).sum() - 5 * (flagged < y).sum(),
        ),
    ],
)
def test_the_threshold_is_the_best_of_all(goal, merit):
    scores = simulated(np.random.default_rng(0), 150, 2)
    y, p = scores.labels, np.exp(scores.log_probabilities[:, 1])
    chosen = best_threshold(scores.rankings[1], goal)
    assert merit(y, p >= chosen) == pytest.approx(max(merit(y, p >= t) for t in np.unique(p)))


def test_the_threshold_is_saved_and_used(customers, table, train):
    run = train(table(customers) | {"evaluation": {"threshold": {"false_negative": 6}}})
    threshold = run.metrics["fit"]["threshold"]
    assert threshold < 0.35
    assert (
        (run.predict(customers) == "Yes") == (run.predict_proba(customers)[:, 1] >= threshold)
    ).all()


def test_leaks_duplicates_and_rare_classes_are_named(customers, table, train):
    assert train(table(customers, test=0.2)).metrics["attention"] == []
    leaky = customers.assign(refund=(customers.churn == "Yes") * customers.age * 1.5)
    spoilt = (
        leaky.drop(columns="id").sample(400, replace=True, random_state=0).reset_index(drop=True)
    )
    spoilt.loc[:2, "churn"] = "Maybe"
    assert '"refund"' in train(table(leaky, target="churn")).metrics["attention"][0]
    attention = " ".join(train(table(spoilt, target="churn", test=0.2)).metrics["attention"])
    assert "Duplicates" in attention and "Maybe (2)" in attention


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_kept_in_float32_give_the_same_figures_from_few_thresholds(weighted):
    wide = simulated(np.random.default_rng(0), 3000, 30, weighted)
    narrow = replace(wide, log_probabilities=wide.log_probabilities.astype(np.float32))
    assert measure(narrow) == pytest.approx(measure(wide), rel=1e-5)
    for name, span in intervals(wide, measure(wide)).items():
        assert intervals(narrow, measure(narrow))[name] == pytest.approx(span, rel=1e-5)
    assert sum(len(ranking.true) for ranking in narrow.rankings.values()) <= 2 * 3000 + 30
