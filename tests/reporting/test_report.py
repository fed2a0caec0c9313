import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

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
    assert open_report(run).locator("#coefficients tr").count() == 21
    assert (run.folder / "report.html").stat().st_size < 1e6


def test_the_boundary_is_drawn_for_columns_with_units(table, train):
    rows = "".join(f"{k % 50 + 10}:{k % 60:02},0.5%,{k % 50 > 20}\n" for k in range(200))
    run = train(table(f"lap,share,y\n{rows}"))
    assert (run.folder / "figures/decision_boundary.png").exists()
