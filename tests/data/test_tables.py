import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from logreg import DataError
from logreg.data.tables import delimited


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def with_income(frame, spell):
    return frame.assign(income=frame.income.map(spell))


FORMS = {
    "semicolons": lambda f: text(f, sep=";", decimal=","),
    "tabs": lambda f: text(f, sep="\t"),
    "quoted tabs": lambda f: text(f, sep="\t", quoting=csv.QUOTE_ALL),
    "spaces": lambda f: text(f, sep=" "),
    "space after comma": lambda f: text(f).replace(",", ", "),
    "space before quote": lambda f: text(f, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "old mac": lambda f: text(f, lineterminator="\r"),
    "bom and crlf": lambda f: text(f, lineterminator="\r\n").encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "cp1252": lambda f: text(f).encode("cp1252"),
    "title": lambda f: "churn,,,,,\nExported:,Monday\n\n" + text(f),
    "blank rows": lambda f: text(f).replace("\nC0007", "\n\n  \n,,,,,\nC0007") + "\n\n",
    "footnote": lambda f: text(f) + "\nSource: the shop,,,,,\n",
    "trailing separator": lambda f: text(f).replace("\n", ",\n"),
    "letter case": lambda f: (
        text(f.rename(columns=str.upper)).replace("Oslo", "OSLO", 3).replace("Yes", "yes", 2)
    ),
    "thousands": lambda f: text(with_income(f, "{:,.2f}".format)),
    "accounting": lambda f: text(
        with_income(f, lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}")
    ),
    "european": lambda f: text(
        with_income(f, lambda v: f"{v:_.2f}".replace(".", ",").replace("_", ".")), sep=";"
    ),
    "minus sign": lambda f: text(with_income(f, lambda v: str(v).replace("-", "−"))),
    "full stop": lambda f: text(f).replace("Oslo", "Oslo.", 1),
    "serial dates": lambda f: text(
        f.assign(joined=(f.joined - pd.Timestamp("1899-12-30")).dt.days)
    ),
    "day first": lambda f: text(f, date_format="%d/%m/%Y"),
    "month first": lambda f: text(f, date_format="%m/%d/%y"),
    "month names": lambda f: text(f, date_format="%d %b %Y"),
    ".csv.gz": lambda f: gzip.compress(text(f).encode()),
    ".xlsx": lambda f: saved(lambda file: f.to_excel(file, index=False, startrow=2)),
    ".parquet": lambda f: saved(f.astype({"city": "category"}).to_parquet),
}


@pytest.mark.parametrize("target", ["churn", -1])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_as_the_clean_one(form, target, customers, table, prepared_of):
    clean = prepared_of(table(customers)).train
    prepared = prepared_of(
        table(FORMS[form](customers), form if form[0] == "." else ".csv", target=target)
    )
    np.testing.assert_allclose(
        prepared.train.matrix.dense(float), clean.matrix.dense(float), atol=1e-12
    )
    assert np.array_equal(prepared.train.labels, clean.labels)
    assert "city=zürich" in map(str.lower, prepared.encoder.names())


def test_rows_keep_their_numbers_across_chunks_and_skips_are_told(
    customers, table, prepared_of, monkeypatch
):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    customers.loc[3, "churn"] = None
    dataset = prepared_of(
        table("A title\n" + text(customers).replace("\nC0200", "\n\n# remark\nC0200"))
    ).dataset
    assert dataset.train.numbers[[0, -1]].tolist() == [3, 304] and len(dataset.train) == 299
    for phrase in ("1 line above", "1 empty row", "row 204: skipped", "1 row without a label"):
        assert phrase in " ".join(dataset.notes)


@pytest.mark.parametrize("cell", ["#DIV/0!", "inf", "n.a.", "about 5"])
def test_a_bad_cell_among_numbers_is_refused_with_its_row(cell, customers, table, prepared_of):
    frame = customers.astype({"income": object})
    frame.loc[288, "income"] = cell
    with pytest.raises(DataError, match=f'row 290: column "income" holds numbers.*"{cell}"'):
        prepared_of(table(frame))
    with pytest.raises(DataError, match="row 290"):
        prepared_of(table(FORMS[".xlsx"](frame[2:]), ".xlsx"))
    assert prepared_of(table(frame, missing=[cell])).encoder.terms[0].blanks == {"income": 1}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: text(f) + "Total,450000,14000,,,\n", "row 302: .*totals"),
        (lambda f: text(f).replace("\n", "\n,EUR,years,,,\n", 1), 'row 2: column "income"'),
        (lambda f: text(f).replace("age", "income", 1), 'both named "income"'),
        (lambda f: text(f).replace("\nC0009,", "\nC0009,1,"), "row 11: it has 7 cells"),
        (lambda f: text(f).replace(",Yes\n", ',"Yes\n', 1), "quote"),
        (lambda f: text(f).replace(",Yes\n", ",Yes.\n", 1), "slip"),
        (lambda f: text(f.assign(joined="01/02/2024")), "data.day_first"),
        (lambda f: text(f.assign(income="1,250")), "data.decimal"),
        (lambda f: text(f[:0]), "no rows"),
        (lambda f: "", "empty"),
        (lambda f: ",".join(f"c{i}" for i in range(60_000)) + "\n" + "1," * 59_999 + "1", "limit"),
    ],
)
def test_a_spoilt_table_is_refused_with_the_cause(spoil, message, customers, table, prepared_of):
    with pytest.raises(DataError, match=message):
        prepared_of(table(spoil(customers)))


def test_stray_quotes_in_tab_separated_text_swallow_no_rows(table, prepared_of):
    lines = [
        f"{'ham' if i % 2 else 'spam'}\t{chr(34) * (i % 7 == 0)}hello, my friend number {i}"
        for i in range(60)
    ]
    prepared = prepared_of(table("\n".join(lines), target=0))
    assert len(prepared.dataset.train) == 60 and prepared.encoder.table.roles == {"x1": "text"}


def test_roles(customers, table, prepared_of):
    frame = customers.assign(
        number=customers.index + 1,
        country=["NA", "DE", "None"] * 100,
        size=["1", "NA", "2.5"] * 100,
        doors=["2", "4", "5more"] * 100,
        nothing=None,
    )
    encoder = prepared_of(table(frame, target="churn")).encoder
    assert encoder.table.having("identifier") == ["id", "number"]
    assert encoder.table.having("numeric") == ["income", "age", "size"]
    assert encoder.table.having("date", "empty") == ["joined", "nothing"]
    assert {
        "country=NA",
        "country=None",
        "doors=5more",
        "size missing",
        "joined (month)=Jan",
    } <= set(encoder.names())


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["no", "yes", "NA"], 2),
        (["0", "1", "None"], 2),
        (["None", "Mild", "Bad"], 3),
        (["EU", "AS", "AF", "NA"], 4),
    ],
)
def test_words_for_nothing_are_classes_only_where_they_fit(
    labels, classes, customers, table, prepared_of
):
    assert (
        len(prepared_of(table(customers.assign(churn=np.resize(labels, 300)))).classes) == classes
    )


def test_later_files_may_have_a_header_in_any_order_or_none(customers, table, train):
    run = train(table(text(customers, header=False), header=False, columns=list(customers)))
    for content in (text(customers, header=False), text(customers.iloc[:, ::-1])):
        metrics = run.evaluate(table(content)["data"]["path"])
        assert metrics["log_loss"] == pytest.approx(run.metrics["train"]["log_loss"])


def test_row_names_as_r_writes_them_are_no_feature(table, prepared_of):
    lines = ['"x" "y"', *(f'"{i}" {i * 0.37 % 1:.2f} {i % 2}' for i in range(1, 20))]
    assert prepared_of(table("\n".join(lines), target="y")).encoder.names() == ["x"]


def test_a_file_without_a_header_keeps_its_first_row(customers, table, prepared_of):
    assert len(prepared_of(table(text(customers, header=False))).dataset.train) == 300
    assert (
        len(
            prepared_of(
                table(text(pd.DataFrame({"a": [1.5, 2, 3], "b": [0, 1, 0]}), header=False))
            ).dataset.train
        )
        == 3
    )
