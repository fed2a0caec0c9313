"""One reading for each column, in training and ever after."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logreg import DataError, DataWarning
from logreg.data.tables import delimited

ROWS = 400


def values_of(prepared, name):
    return np.asarray(prepared.dataset.train.inputs[name])


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


@pytest.mark.parametrize(
    ("spelling", "factor"),
    [
        ("USD {:.2f}", 1),
        ("{:.2f}kg", 1),
        ("{:.2f} km/h", 1),
        ("{:.2f} €", 1),
        ("R$ {:,.2f}", 1),
        ("{:.2f}°C", 1),
        ("{:.2f}%", 0.01),
    ],
)
def test_a_prefix_or_suffix_leaves_a_number(spelling, factor, rng, labelled, table, prepared_of):
    amounts = rng.uniform(1, 5000, ROWS).round(2)
    prepared = prepared_of(table(labelled(amounts, amount=[*map(spelling.format, amounts)])))
    np.testing.assert_allclose(values_of(prepared, "amount"), amounts * factor)


@pytest.mark.parametrize(
    "levels",
    [
        ["18-24", "25-34", "35-44", "65+"],
        ["1. White", "2. Black", "3. Asian"],
        [f"Type {number}" for number in range(20)],
        [f"E{number}" for number in range(870, 900)],
        ["3G", "4G", "5G"],
        ["042", "0042", "414", "0414"],
    ],
)
def test_ranges_numbered_labels_and_codes_are_levels(levels, rng, labelled, table, prepared_of):
    prepared = prepared_of(table(labelled(rng.random(ROWS), kind=rng.choice(levels, ROWS))))
    assert sorted(prepared.encoder.names()) == sorted(["x", *(f"kind={level}" for level in levels)])


@pytest.mark.parametrize(
    "spellings", [("{}%", "{}"), ("${}", "¥{}"), ("{} kg", "{} lb"), ("{}", ".a", ".b", ".a")]
)
def test_cells_that_disagree_with_their_column_are_refused(
    spellings, rng, labelled, table, prepared_of
):
    amounts = rng.uniform(10, 99, ROWS).round(1)
    cells = [rng.choice(spellings).format(amount) for amount in amounts]
    with pytest.raises(DataError, match=r'row \d+: column "amount" holds numbers'):
        prepared_of(table(labelled(amounts, amount=cells)))


def test_later_rows_in_another_unit_are_refused(rng, labelled, table, train, scores):
    weights = rng.uniform(40, 120, ROWS).round(1)
    run = train(table(labelled(weights, w=[f"{weight} kg" for weight in weights])))
    same = scores(run, "w,x\n60 kg,0\n60KG,0\n60,0\n").p_1
    assert same.nunique() == 1 and same[0] == run.predict_proba({"w": 60, "x": 0})[0, 1]
    for cell in ("132 lb", "60000 g", "60000"):
        with pytest.raises(DataError, match=f'row 2: column "w" holds numbers in "kg".*"{cell}"'):
            scores(run, f"w,x\n{cell},0\n")


def test_a_later_file_in_another_locale_gets_its_own_decimal_mark(
    rng, labelled, table, train, scores
):
    densities = rng.uniform(0.5, 3, ROWS).round(3)
    run = train(table(csv(labelled(densities, density=densities), sep=";", decimal=",")))
    expected = run.predict_proba({"density": 1.25, "x": 0})[0, 1]
    for text in ("density;x\n1,250;0\n", "density,x\n1.250,0\n", "density;x\n1.250;0.0\n"):
        assert scores(run, text).p_1[0] == pytest.approx(expected)
    with pytest.raises(DataError, match="two readings"):
        scores(run, "density;x\n1.250;0\n")


def test_ticked_boxes_say_nothing_of_the_decimal_mark(rng, labelled, table, prepared_of):
    amounts, boxes = rng.integers(1000, 9000, ROWS), rng.choice(["1", "2,3", "1,3", "2"], ROWS)
    frame = labelled(amounts, boxes=boxes, amount=[f"{amount:,}" for amount in amounts])
    prepared = prepared_of(table(frame))
    assert np.array_equal(values_of(prepared, "amount"), amounts)
    assert "boxes=2,3" in prepared.encoder.names()
    with pytest.raises(DataError, match=r"data\.decimal"):
        prepared_of(table(frame.drop(columns="x")))


def test_each_date_column_keeps_its_own_order(rng, labelled, table, train, scores):
    days = rng.integers(0, 365, (2, ROWS))
    a, b = (pd.Timestamp("2022") + pd.to_timedelta(each, "D") for each in days)
    run = train(table(labelled(days[1], a=a.strftime("%d/%m/%Y"), b=b.strftime("%m/%d/%Y"))))
    expected = scores(run, "a,b,x\n2022-06-02,2022-12-01,0\n").p_1[0]
    for others in ("", "20/06/2022,12/25/2022,0\n"):
        assert scores(run, f"a,b,x\n02/06/2022,12/01/2022,0\n{others}").p_1[0] == expected
    with pytest.raises(DataError, match="two readings"):
        scores(run, "a,b,x\n" + "06/20/2022,12/01/2022,0\n" * 3)


def test_two_digit_years_lie_mostly_in_the_past(rng, labelled, table, prepared_of):
    born = pd.Timestamp("1940") + pd.to_timedelta(rng.integers(0, 365 * 65, ROWS), "D")
    prepared = prepared_of(table(labelled(born.year, born=born.strftime("%m/%d/%y")), time="born"))
    assert np.array_equal(prepared.dataset.train.times, (born - pd.Timestamp(0)).total_seconds())


@pytest.mark.parametrize("pattern", ["%H:%M", "%I:%M %p", "%H:%M:%S"])
def test_a_time_of_day_is_hours(pattern, rng, labelled, table, prepared_of):
    minutes = rng.integers(0, 1440, ROWS)
    times = (pd.Timestamp(0) + pd.to_timedelta(minutes, "min")).strftime(pattern)
    prepared = prepared_of(table(labelled(minutes, at=times)), {"features.scale": "none"})
    terms = prepared.encoder.names()
    np.testing.assert_allclose(
        prepared.train.matrix.dense(float)[:, terms.index("at")], minutes / 60
    )
    assert "at (hour)=17" in terms


@pytest.mark.parametrize("has_hours", [True, False])
def test_a_duration_is_seconds(has_hours, rng, labelled, table, prepared_of):
    seconds = rng.integers(0, 200_000 if has_hours else 3600, ROWS)
    minutes = [f"{s // 3600}:{s // 60 % 60:02}" if has_hours else s // 60 for s in seconds]
    laps = [f"{m}:{s % 60:02}" for m, s in zip(minutes, seconds, strict=True)]
    assert np.array_equal(
        values_of(prepared_of(table(labelled(seconds, lap=laps))), "lap"), seconds
    )


def test_semicolons_inside_cells_are_not_the_separator(rng, labelled, table, prepared_of):
    frame = labelled(rng.random(ROWS), tags=rng.choice(["a;b;c", "b;c;d"], ROWS))
    assert prepared_of(table(frame)).dataset.source.table.names == ("tags", "x", "y")


def test_amounts_to_date_are_no_dates(rng, labelled, table, prepared_of):
    amounts = rng.integers(40_000, 46_000, ROWS)
    prepared = prepared_of(table(labelled(amounts, spend_to_date=amounts, order_date=amounts)))
    assert prepared.dataset.source.table.having("date") == ["order_date"]


def test_a_guessed_encoding_is_named_and_later_files_may_be_utf_8(
    rng, labelled, table, train, scores
):
    cities = rng.choice(["上海市", "北京市"], ROWS)
    content = csv(labelled(cities == "上海市", city=cities, z=rng.random(ROWS))).encode("gbk")
    with pytest.warns(DataWarning, match=r"cp1252.*data\.encoding"):
        train(table(content))
    run, new = train(table(content, encoding="gbk")), "city,x,z\n上海市,0,0\n北京市,0,0\n"
    for encoding in ("gbk", "utf-8"):
        assert scores(run, new.encode(encoding)).prediction.tolist() == [1, 0]


@pytest.mark.parametrize("encoding", ["utf_8", "cp1252"])
def test_an_accent_far_down_a_file_loses_and_repeats_no_row(
    encoding, table, prepared_of, monkeypatch
):
    for name in ("PREVIEW_BYTES", "BLOCK_BYTES"):
        monkeypatch.setattr(delimited, name, 2**12)
    rows = "".join(f"{k / 7:.2f},Oslo,{k % 2}\n" for k in range(9000))
    prepared = prepared_of(table(f"x,city,y\n{rows}1.5,Zürich,1\nFrom: é b\n".encode(encoding)))
    assert prepared.dataset.train.numbers.tolist() == list(range(2, 9003))
    assert "city=Zürich" in prepared.encoder.names()


@pytest.mark.parametrize("encoding", ["utf_8_sig", "UTF8", "latin-1", "utf_16_le"])
def test_any_name_of_a_codec_works(encoding, customers, table, prepared_of):
    prepared = prepared_of(
        table(csv(customers).encode(encoding), encoding=encoding, target="churn")
    )
    assert (
        "city=Zürich" in prepared.encoder.names() and prepared.dataset.source.table.names[0] == "id"
    )


SPELLINGS = {
    "us": ({}, "{:,.3f}".format, "%m/%d/%Y"),
    "iso": ({}, "{:.3f}".format, "%Y-%m-%d"),
    "british": ({"sep": "\t"}, "{:,.3f}".format, "%d/%m/%Y"),
    "named": ({"sep": "|"}, "{:.3f}".format, "%d %b %Y"),
    "german": (
        {"sep": ";"},
        lambda value: f"{value:_.3f}".replace(".", ",").replace("_", "."),
        "%d.%m.%Y",
    ),
}


def generated(seed, rows):
    """With many cells that have two readings."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": rng.uniform(1, rng.choice([900, 1020, 9000]), rows).round(3),
            "count": rng.integers(0, 50, rows),
            "day": pd.to_datetime(
                {
                    "year": 2021,
                    "month": rng.integers(1, 13, rows),
                    "day": rng.integers(1, rng.choice([14, 29]), rows),
                }
            ),
            "kind": rng.choice(["042", "42", "None", "a b"], rows),
        }
    )
    return frame.assign(y=(frame.amount / frame.amount.std() + rng.logistic(size=rows) > 2) * 1)


def written(frame, locale):
    options, number, date = SPELLINGS[locale]
    return csv(frame.assign(amount=frame.amount.map(number)), date_format=date, **options)


def or_refusal(work):
    try:
        return work()
    except DataError as error:
        assert "two readings" in str(error) or "holds" in str(error)


@given(seed=st.integers(0, 999), locale=st.sampled_from(sorted(SPELLINGS)))
def test_another_locale_gives_the_same_matrix_or_a_refusal(seed, locale, table, prepared_of):
    frame = generated(seed, 150)
    clean = prepared_of(table(frame.to_parquet(), ".parquet")).train.matrix.dense(float)
    if prepared := or_refusal(lambda: prepared_of(table(written(frame, locale)))):
        np.testing.assert_allclose(prepared.train.matrix.dense(float), clean, atol=1e-9)
    else:
        assert locale == "german" and frame.amount.max() < 1000


@settings(max_examples=6)
@given(seed=st.integers(0, 999), locale=st.sampled_from(["us", "iso", "british", "named"]))
def test_a_row_scores_the_same_alone_among_others_in_any_chunks_and_from_a_frame(
    seed, locale, table, train, scores, monkeypatch
):
    run, new = train(table(written(generated(seed, 150), locale))), generated(seed + 1, 60)
    expected = run.predict_proba(new)[:, 1]
    for row in range(4):
        assert scores(run, written(new[row : row + 1], locale)).p_1[0] == pytest.approx(
            expected[row]
        )
        assert run.predict_proba(new.iloc[row].to_dict())[0, 1] == pytest.approx(expected[row])
    for other in SPELLINGS:
        outcomes = []
        for block in (2**20, 200):
            with monkeypatch.context() as patch:
                patch.setattr(delimited, "BLOCK_BYTES", block)
                outcomes.append(or_refusal(lambda: scores(run, written(new, other)).p_1))  # noqa: B023
        assert len({outcome is None for outcome in outcomes}) == 1
        assert outcomes[0] is not None or other != locale
        for outcome in outcomes if outcomes[0] is not None else ():
            np.testing.assert_allclose(outcome, expected)
