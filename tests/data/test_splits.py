import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from logreg.data.folds import folds


@given(sizes=st.lists(st.integers(3, 60), min_size=2, max_size=5), seed=st.integers(0, 99))
def test_a_sorted_file_has_every_class_in_every_split(sizes, seed, arrays, prepared_of):
    y = np.repeat(np.arange(len(sizes) + 1), [*sizes, 40])
    splits = prepared_of(
        arrays(y[:, None] * 1.0, y, test=0.2, validation=0.2, seed=seed)
    ).dataset.splits
    assert all(set(rows.labels) == set(y) for rows in splits.values())
    assert len(splits["test"]) == round(0.2 * len(y))
    assert sorted(np.concatenate([rows.numbers for rows in splits.values()])) == list(range(len(y)))


def test_a_class_with_one_row_stays_in_training(customers, table, train):
    customers.loc[7, "churn"] = "Maybe"
    run = train(table(customers, test=0.2) | {"evaluation": {"folds": 3}})
    assert "Maybe" not in set(pd.read_csv(run.folder / "predictions.csv").label)
    assert np.isfinite(run.metrics["cross_validation"]["log_loss"])


def test_groups_stay_together(customers, table, prepared_of):
    splits = prepared_of(
        table(customers.assign(home=customers.index // 4), target="churn", group="home", test=0.2)
    ).dataset
    rows = splits.train
    assert not set(rows.groups) & set(splits.test.groups) and 52 <= len(splits.test) <= 68
    for inside, held in folds(rows.labels, 5, 0, rows.groups):
        assert not set(rows.groups[inside]) & set(rows.groups[held])


def test_held_out_rows_are_later(customers, table, prepared_of):
    splits = prepared_of(table(customers, time="joined", test=0.2, validation=0.1)).dataset
    rows = splits.train
    assert (
        rows.times.max()
        < splits.validation.times.min()
        <= splits.validation.times.max()
        < splits.test.times.min()
    )
    made = folds(rows.labels, 4, 0, times=rows.times)
    assert len(made) == 4 and all(rows.times[a].max() < rows.times[b].min() for a, b in made)


def test_test_rows_influence_nothing(customers, table, prepared_of, fitted):
    config = table(customers, test=0.2) | {"evaluation": {"threshold": "f1"}}
    held = prepared_of(config).dataset.test.numbers - 2
    customers.loc[held, ["income", "city"]] = 1e6, "Elsewhere"
    before, after = fitted(config).predictor, fitted(config | table(customers, test=0.2)).predictor
    assert (
        np.array_equal(before.coefficients, after.coefficients)
        and before.threshold == after.threshold
    )
