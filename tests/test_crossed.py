"""Settings drawn at random from the whole schema: each is refused clearly, or works throughout."""

import os
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest

import logreg
from logreg.commands.evaluate import evaluate
from logreg.commands.export import Request, export
from logreg.commands.predict import predict_file
from tests.samples import in_parts, shoppers

FIRST, _, LAST = os.environ.get("CROSSED_SEEDS", "0-6").partition("-")
ADAM = {"optimizer": "adam", "training.epochs": 2}
CHOICES = [
    [{"data.weight": "share"}, {"data.weight": "count", "data.weight_kind": "frequency"}],
    [{"data.group": "family"}, {"data.time": "joined"}],
    [{"data.validation": 0.2}, {"data.test": 0}, {"data.test": 0.3}],
    [{"data.stream": True}],
    [{"features.missing": "drop"}, {"features.scale": "none"}, {"features.max_levels": 3}],
    [
        {"features.polynomial": 2},
        {"features.formula": "ns(income, 3) + city*age + offset(share)"},
        {"features.formula": "bins(income, 3):city + poly(age, 2) + log(share) + C(count)"},
        {"features.formula": ". - remark"},
    ],
    [{"features.curves": True}, {"features.curves": True, "features.pairs": "auto"}],
    [{"features.ngrams": {"words": 2, "characters": 3}}, {"features.ignore": ["remark"]}],
    [{"loss.l2": 0}, {"loss.l2": 0, "loss.firth": True}, {"loss.l1": 0.01}, {"loss.l1": "auto"}],
    [{"loss.class_weight": "balanced"}, {"loss.label_smoothing": 0.1}, {"model.kind": "softmax"}],
    [{"evaluation.folds": 3}, {"evaluation.by": ["city"]}],
    [{"evaluation.threshold": "f1"}, {"evaluation.threshold": {"recall": 0.8}}],
]


def drawn(seed):
    rng, settings = random.Random(seed), {}
    for options in CHOICES:
        settings |= rng.choice(options) if rng.random() < 0.4 else {}
    settings |= ADAM if rng.random() < 0.1 else {}
    rows, numbers = rng.choice([40, 200, 600]), np.random.default_rng(seed)
    frame = shoppers(rows, seed).drop(columns=rng.choice([[], ["shop"], ["shop", "remark"]]))
    frame["share"], frame["count"] = numbers.uniform(0.5, 2, rows), numbers.integers(1, 5, rows)
    frame["family"] = numbers.integers(0, rows // 3, rows)
    if rng.random() < 0.3:
        frame["churn"] = frame.churn.mask(numbers.random(rows) < rng.choice([0.03, 0.3]), "Maybe")
    return frame, settings, rng.choice([".csv", ".csv.gz", ".parquet", ".jsonl", ".xlsx", "parts"])


def saved_as(frame, kind, new_path):
    """The path, and a function from `predictions.csv` to the positions of its rows."""
    if kind == "parts":
        path, half = (
            in_parts(frame, new_path(), cuts=(0, len(frame) // 2, len(frame))),
            len(frame) // 2,
        )
        return path, lambda saved: saved.row - 2 + half * saved.file.map(lambda f: "part1" in f)
    path, first = new_path(kind), 1 if kind in (".parquet", ".jsonl") else 2
    to_json = partial(
        frame.to_json, orient="records", lines=True, date_format="iso", double_precision=15
    )
    writers = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel, ".jsonl": to_json}
    writers.get(kind, frame.to_csv)(path, index=False)
    return path, lambda saved: saved.row - first


@pytest.mark.filterwarnings("ignore::logreg.DataWarning")
@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST)))
def test_any_settings_are_refused_or_work_throughout(seed, new_path, train, no_drawing):
    frame, settings, kind = drawn(seed)
    path, positions = saved_as(frame, kind, new_path)
    try:
        run = logreg.load(train({"data": {"path": path, "target": "churn"}}, settings).folder)
    except (logreg.ConfigError, logreg.DataError) as refusal:
        assert any(name in str(refusal) for name in ("data.", "features.", "loss.", "evaluation."))
        return
    predict_file(run, path, out := new_path(".csv"), [].append)
    scores, saved = pd.read_csv(out).filter(like="p_"), pd.read_csv(run.folder / "predictions.csv")
    rows = positions(saved).to_numpy(int)
    np.testing.assert_allclose(scores.iloc[rows], saved.filter(like="p_").astype(float), atol=1e-9)
    np.testing.assert_allclose(run.predict_proba(frame), scores, atol=1e-9)
    assert np.isfinite(run.explain(frame).to_numpy()).all()
    evaluate(run, path, new_path(), [], [].append)
    for request in (Request("sql"), Request("onnx", "raw")):
        try:
            export(run, request, new_path())
        except logreg.ConfigError as refusal:
            assert '"remark"' in str(refusal)
