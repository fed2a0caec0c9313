"""Rows that are not data, and rows that only look so."""

import numpy as np
import pandas as pd
import pytest

from logreg import DataError

ROWS = 300


@pytest.fixture
def sales(rng):
    return pd.DataFrame(
        {
            "units": rng.integers(1, 50, ROWS),
            "price": rng.uniform(1, 9, ROWS).round(2),
            "region": rng.choice(["North", "South"], ROWS),
        }
    )


@pytest.mark.parametrize("label", ["Total all regions", "Overall", "合计", "", "North"])
@pytest.mark.parametrize("at", [0, ROWS])
def test_a_row_of_totals_is_told_by_its_values(label, at, sales, table, prepared_of):
    totals = pd.DataFrame([[sales.units.sum(), sales.price.mean(), label]], columns=list(sales))
    frame = pd.concat([sales[:at], totals, sales[at:]])
    with pytest.raises(DataError, match=rf"row {at + 2}: .*totals.*skip_rows: \[{at + 2}\]"):
        prepared_of(table(frame))
    assert len(prepared_of(table(frame, skip_rows=at + 2)).dataset.train) == ROWS


def test_a_row_of_means_is_refused_and_a_large_row_is_not(sales, table, prepared_of):
    text = sales.to_csv(index=False)
    with pytest.raises(DataError, match="totals or means"):
        prepared_of(table(f"{text}{sales.units.mean():.1f},{sales.price.mean():.2f},All\n"))
    assert len(prepared_of(table(f"{text}{sales.units.sum() - 90},2,North\n")).dataset.train) == 301


@pytest.mark.parametrize("columns", [["Q1", "Q2", "Q3"], ["Q2", "Q3"]])
def test_further_header_rows_are_skipped_as_the_refusal_suggests(
    columns, rng, table, prepared_of, train, scores
):
    answers = {
        "Q1": ["How old are you?", '{"ImportId":"QID1"}', *rng.integers(18, 80, ROWS)],
        "Q2": ["Where?", '{"ImportId":"QID2"}', *rng.choice(["Home", "Work"], ROWS)],
        "Q3": ["Again?", '{"ImportId":"QID3"}', *rng.choice(["Yes", "No"], ROWS)],
    }
    text = pd.DataFrame(answers)[columns].to_csv(index=False)
    with pytest.raises(DataError, match=r"data\.skip_rows: \[2, 3\]"):
        prepared_of(table(text, target="Q3"))
    run = train(table(text, target="Q3", skip_rows=[2, 3]))
    plain = pd.DataFrame(answers)[columns][2:].to_csv(index=False)
    assert run.classes == ["No", "Yes"]
    assert len(scores(run, text)) == len(scores(run, plain)) == ROWS


def test_a_quoted_line_break_is_one_cell(sales, table, prepared_of):
    addresses = [f"{number} Main St\nSpringfield, IL, 62704, USA" for number in range(ROWS)]
    frame = sales.assign(address=addresses)
    assert len(prepared_of(table(frame, target="region")).dataset.train) == ROWS


def test_predicting_gives_one_row_for_each_row(rng, labelled, table, train, scores):
    grades = rng.choice(["Good", "Average", "Very poor"], ROWS)
    run = train(table(labelled(grades == "Good", grade=grades, z=rng.random(ROWS))))
    assert len(scores(run, "grade,x,z\nGood,1,1\nAverage,1,1\n")) == 2
    assert len(scores(run, "grade,x,z\nGood,1,1\n,,\n\nGood,,\nVery poor,,\n\n")) == 4
    assert len(scores(run, "grade,x,z\nGood,1,1\n\nSource: the shop,,\n")) == 1


def test_rows_of_weight_0_influence_nothing(rng, labelled, table, fitted):
    frame = labelled(z := rng.normal(size=ROWS), z=z, city=rng.choice(["a", "b"], ROWS))
    frame = frame.assign(w=rng.uniform(1, 2, ROWS))
    void = frame[:40].assign(w=0, z="#DIV/0!", x=1e6, city="Elsewhere", y=7)
    mixed = pd.concat([frame, void]).sort_index(kind="stable")
    plain, padded = (
        fitted(table(rows, target="y", weight="w", test=0.2)).predictor for rows in (frame, mixed)
    )
    np.testing.assert_array_equal(padded.coefficients, plain.coefficients)
