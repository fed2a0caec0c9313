import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from logreg.commands.evaluate import evaluate
from tests.samples import blobs

HOSTILE = ["<script>document.title='x'</script>", "=1+1", "$x^$", "[red]\x1b[2J"]
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def open_report():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)

        def opened(run):
            page, trouble = browser.new_page(viewport={"width": 390, "height": 800}), []
            url = (run.folder / "report.html").as_uri()
            page.on("console", lambda message: trouble.append(message.text))
            page.on("pageerror", trouble.append)
            page.on(
                "request",
                lambda r: r.url == url or r.url.startswith("data:") or trouble.append(r.url),
            )
            page.goto(url)
            assert trouble == []
            assert page.evaluate(
                "document.images.length > 2 && [...document.images].every(i => i.naturalWidth)"
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            cut_off = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"
            assert page.eval_on_selector_all(".scroll", cut_off) == []
            return page

        yield opened
        browser.close()


@pytest.fixture
def hostile(table):
    X, y = blobs(width=2, classes=4)
    return table(
        pd.DataFrame({HOSTILE[0]: X[:, 0], HOSTILE[2]: X[:, 1], "y": np.array(HOSTILE)[y]}),
        test=0.2,
    )


def test_hostile_names_are_shown_as_text(hostile, train, open_report):
    run = train(hostile | {"loss": {"l2": 0}})
    page = open_report(run)
    assert page.locator("script").count() == 0
    assert HOSTILE[0] in page.inner_text("#coefficients") and "$x^$" in page.inner_text("#classes")
    assert f"{run.metrics['test']['accuracy']:.1%}" in page.inner_text(".lead")
    assert "'=1+1" in set(pd.read_csv(run.folder / "predictions.csv").label)


def test_hostile_names_stay_text_in_the_terminal(hostile, cli, tmp_path):
    (tmp_path / "c.yaml").write_text(f"data: {{path: {hostile['data']['path']}}}")
    printed = cli("check", "c.yaml").stdout
    assert "[red]\\x1b[2J" in printed and "\x1b" not in printed


def test_many_classes_and_terms_leave_the_report_short(arrays, new_path, train, open_report):
    page = open_report(train(arrays(*blobs(3000, 6, 100), test=0.3), {"loss.l2": 0.01}))
    assert page.locator("#classes tr").count() == 21
    X = sparse.random(300, 100_000, 0.001, "csr", random_state=np.random.default_rng(0))
    dump_svmlight_file(X, np.arange(300) % 2, str(path := new_path(".svm")))
    run = train({"data": {"path": path}})
    assert open_report(run).locator("#matters .entry").count() == 20
    assert (run.folder / "report.html").stat().st_size < 1e6


def test_the_boundary_is_drawn_for_columns_with_units(table, train):
    rows = "".join(f"{k % 50 + 10}:{k % 60:02},0.5%,{k % 50 > 20}\n" for k in range(200))
    run = train(table(f"lap,share,y\n{rows}"))
    assert (run.folder / "figures/decision_boundary.png").exists()


@pytest.fixture
def subscribers(table):
    rng, rows = np.random.default_rng(0), 3000
    internet = rng.choice(["DSL", "Fiber", "No"], rows)
    frame = pd.DataFrame({"internet": internet, "tenure": rng.integers(0, 72, rows)})
    for name in ("backup", "support"):
        frame[name] = np.where(internet == "No", "No internet", rng.choice(["No", "Yes"], rows))
    bought = 30 * (internet == "Fiber") - 25 * (internet == "No") + 9 * (frame.backup == "Yes")
    frame["bill"], frame["depth"] = 50 + bought + rng.normal(0, 1, rows), rng.normal(0, 1e-4, rows)
    logits = (
        (internet == "Fiber")
        - 2.0 * (internet == "No")
        + np.cos(frame.tenure / 9)
        - 9e3 * frame.depth
    )
    return table(
        frame.assign(churn=np.where(logits + rng.logistic(size=rows) > 0, "Yes", "No")), test=0.2
    )


def test_what_matters_joins_repeats_and_doubts_determined_columns(subscribers, train, open_report):
    run = train(subscribers, {"features.curves": True})
    page = open_report(run)
    assert "whether “churn” is “Yes”" in page.inner_text(".lead") and "catches" in page.inner_text(
        ".lead"
    )
    entries = {e.locator("h3").inner_text(): e for e in page.locator("#matters .entry").all()}
    assert "backup=No internet, support=No internet" in entries["internet"].inner_text()
    assert "No internet" not in entries["backup"].inner_text()
    assert "cannot be trusted" in entries["bill"].inner_text()
    assert (
        "cannot" not in entries["tenure"].inner_text() and entries["tenure"].locator("img").count()
    )
    assert "(in use)" in page.inner_text("#thresholds") and "were taken for" in page.inner_text(
        "#confusions"
    )


def test_an_unpenalised_page_leads_with_sensible_odds_ratios_and_prints(
    subscribers, train, open_report
):
    page = open_report(train(subscribers, {"loss.l2": 0, "features.use": ["depth", "internet"]}))
    assert page.locator("h2").first.inner_text() == "Odds ratios"
    assert re.search(r"depth\s+per 0.0001\s+0\.[34]", page.inner_text("#coefficients"))
    page.emulate_media(media="print")
    for selector, rule, value in (
        (".bar i", "printColorAdjust", "exact"),
        ("figure", "breakInside", "avoid"),
        ("h2", "breakAfter", "avoid"),
    ):
        assert page.eval_on_selector(selector, f"e => getComputedStyle(e).{rule}") == value


def test_a_new_file_gets_a_report_with_subgroups_and_drift(
    subscribers, train, new_path, open_report
):
    run, frame = train(subscribers), pd.read_csv(subscribers["data"]["path"])
    frame.assign(tenure=frame.tenure * 30, side=frame.index % 2).to_csv(path := new_path(".csv"))
    found = evaluate(run, path, out := new_path(), ["side"], [].append)
    assert json.loads((out / "metrics.json").read_text())["subgroups"]["side"]["1"]["rows"] == 1500
    assert [name for name, own in found["drift"].items() if own["is_clear"]] == ["tenure"]
    page = open_report(SimpleNamespace(folder=out))
    assert "tenure (clearly unlike)" in page.inner_text(
        "#drift"
    ) and "95% interval" in page.inner_text(".lead")
    assert page.locator(".subgroups tr").count() == 3
