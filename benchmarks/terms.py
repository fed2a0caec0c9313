"""Curves, pairs, formulas, n-grams and many levels: their accuracy and their speed.

PUBLIC_DATA names a folder with the public tables, laid out as in `TABLES`.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from sklearn import datasets as bundled
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import OneHotEncoder

from benchmarks import datasets
from benchmarks.harness import Row, isolated, peak_gigabytes, quickest, timed
from logreg.config import load_config
from logreg.data.files import BUNDLED
from logreg.experiment.fit import fit
from logreg.experiment.prepare import loaded, prepare
from logreg.runner import load_prepared
from logreg.strategies import Devices

SHAPED = {"curves": True, "pairs": "auto"}
TABLES = {
    "adult": ("adult/adult.data", 14, {"header": None, "skipinitialspace": True}, []),
    "telco": ("telco/Telco-Customer-Churn.csv", "Churn", {"na_values": " "}, ["customerID"]),
    "bank": ("bank/bank.csv", "y", {"sep": ";"}, []),
    "titanic": ("titanic/train.csv", "Survived", {}, ["PassengerId", "Name", "Ticket", "Cabin"]),
    "wine": ("wine/winequality-red.csv", "quality", {"sep": None, "engine": "python"}, []),
}
UNTUNED = {
    "Pima": ("r/pima_te.csv", "type", {}, []),
    "high school": ("ucla/hsbdemo.csv", "prog", {}, ["id"]),
}


def public(tables):
    for name, (file, target, options, dropped) in (
        tables.items() if "PUBLIC_DATA" in os.environ else ()
    ):
        frame = pd.read_csv(Path(os.environ["PUBLIC_DATA"], file), **options).drop(columns=dropped)
        frame = frame.drop_duplicates() if name == "wine" else frame
        yield name, frame.drop(columns=target).rename(columns=lambda n: f"x {n}"), frame[target]


def others():
    yield from public(UNTUNED)
    yield "breast cancer", *bundled.load_breast_cancer(return_X_y=True, as_frame=True)
    penguins = pd.read_csv(BUNDLED / "penguins.csv").dropna(subset="sex")
    yield "penguins' sex", penguins.drop(columns="sex"), penguins["sex"]
    X, y = bundled.make_friedman1(8000, noise=2, random_state=0)
    yield "Friedman's function", pd.DataFrame(X).add_prefix("x"), pd.Series(y > np.median(y))


def boosting():
    return HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_depth=4,
        l2_regularization=1,
        early_stopping=True,
        max_iter=2000,
        random_state=0,
    )


def fitted(frame, settings):
    """The seconds from the rows as read to the fit, and the fit."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := Path(folder, "rows.parquet"), index=False)
        config = load_config({"data": {"path": path, "test": 0}} | settings)
        rows = loaded(config)
    return timed(lambda: fit(prepare(*rows, config), Devices()))


def our_loss(train, test, features):
    predictor = fitted(train, {"features": features})[1].predictor
    logs = predictor.log_probabilities(predictor.encoder.read(test, str))
    return -logs[np.arange(len(test)), test["label"]].mean()


def losses(X, y):
    """Log loss over five folds: of straight lines, of curves and pairs, and of boosting."""
    y, results = np.unique(y, return_inverse=True)[1], []
    levels = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    for inside, held in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        train, test = (X.iloc[rows].assign(label=y[rows]) for rows in (inside, held))
        peer = boosting().fit(levels.iloc[inside], y[inside]).predict_proba(levels.iloc[held])
        results.append(
            [our_loss(train, test, {}), our_loss(train, test, SHAPED), log_loss(y[held], peer)]
        )
    return np.mean(results, axis=0)


def loss_row(job, ours, peer, name):
    return f"| Log loss, {job} | {ours:.4f} | {peer:.4f} | {name} | {peer / ours:.3f}x |"


def accuracy():
    for name, X, y in (*public(TABLES), *others()):
        linear, shaped, peer = isolated(partial(losses, X, y))
        yield loss_row(f"{name} (straight lines: {linear:.4f})", shaped, peer, "boosting")


def bent(frame):
    """With labels to which every numeric column adds a wave, and two pairs of columns a product."""
    z = (numbers := frame.select_dtypes("number")).sub(numbers.mean()).div(numbers.std()).fillna(0)
    logits = (frame.label == "yes") - 0.5 + np.cos(2 * z + np.arange(23)).sum(axis=1) / 3
    logits += z.n4 * z.n15 / 2 + (frame.c0 == "level0") * z.n9
    return frame.assign(label=datasets.labels_for(logits - logits.mean(), np.random.default_rng(1)))


def curves():
    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
        isolated(lambda: bent(datasets.mixed_table(1_000_000)).to_parquet(file.name))

        def ours():
            config = load_config({"data": {"path": file.name}, "features": SHAPED})
            return timed(lambda: fit(load_prepared(config), Devices()))[0], peak_gigabytes()

        def theirs():
            train = pd.read_parquet(file.name)[:800_000]
            return timed(lambda: boosting().fit(train.iloc[:, :-1], train["label"]))[0]

        (seconds, memory), peer = isolated(ours), isolated(theirs)
    job = f"Curves and pairs with `auto`, 1,000,000 × 36, in {memory:.1f} GB"
    yield Row(job, seconds, peer, "boosting")


def formula():
    from statsmodels.formula.api import logit

    frame = datasets.mixed_table(1_000_000).dropna()
    frame = frame.assign(n5=np.exp(frame.n5 / 20), label=(frame.label == "yes").astype(int))
    terms = "n3 + {}(n5) + c5 + c2*n4 + c0*c3 + {}"
    settings = {"features": {"formula": terms.format("log", "ns(n6, 4)")}, "loss": {"l2": 0}}
    ours = isolated(lambda: fitted(frame, settings)[0])
    theirs = "label ~ " + terms.format("np.log", "cr(n6, df=4, constraints='center')")
    for name, more in (("no effects", "bse"), ("with `get_margeff`", "get_margeff")):

        def peer(more=more):
            found = getattr(logit(theirs, frame).fit(disp=0), more)
            return found() if callable(found) else found

        job = f"A formula with inference and effects, {len(frame):,} rows"
        yield Row(job, ours, isolated(lambda peer=peer: timed(peer)[0]), f"statsmodels, {name}")


def ngrams():
    rng = np.random.default_rng(0)
    words = np.array(
        ["".join(rng.choice([*"aeioustnrlkm"], rng.integers(2, 10))) for _ in range(30_000)]
    )
    for rows in (2000, 100_000):
        texts = [" ".join(row) for row in words[rng.zipf(1.2, (rows, 20)) % len(words)]]
        frame = pd.DataFrame({"text": texts, "label": rng.integers(0, 2, rows)})
        with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
            frame.to_parquet(file.name)
            features = {"ngrams": {"words": 2, "characters": 5}}
            config = load_config({"data": {"path": file.name, "test": 0}, "features": features})
            ours = isolated(lambda config=config: quickest(lambda: load_prepared(config))[0])
        kinds = {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 5)}

        def vectorise(texts=texts, kinds=kinds):
            return [TfidfVectorizer(min_df=2, **kind).fit_transform(texts) for kind in kinds]

        peer = isolated(lambda: quickest(vectorise)[0])
        yield Row(
            f"Word and character n-grams, {rows:,} × 20 words", ours, peer, "`TfidfVectorizer`"
        )


def clicks():
    rng, rows, logits, frame = np.random.default_rng(0), 500_000, -1.5, pd.DataFrame()
    for name, count in (("user_id", 150_000), ("ad_id", 3000), ("site", 200)):
        shares = rng.lognormal(0, 1.2, count)
        frame[name] = codes = rng.choice(count, rows, p=shares / shares.sum())
        logits = logits + rng.normal(0, 0.8, count)[codes]
    frame = frame.astype(str).radd("k").assign(label=(rng.random(rows) < special.expit(logits)) * 1)
    train, test = frame[:400_000], frame[400_000:]

    def peer():
        encoder = OneHotEncoder(handle_unknown="ignore")
        model = LogisticRegressionCV(
            alphas=np.logspace(2, -1, 7), cv=3, scoring="neg_log_loss", max_iter=999
        )
        model.fit(encoder.fit_transform(train.iloc[:, :-1]), train["label"])
        return log_loss(test["label"], model.predict_proba(encoder.transform(test.iloc[:, :-1])))

    (ours, loss), (theirs, its_loss) = (
        isolated(partial(timed, f)) for f in (lambda: our_loss(train, test, {}), peer)
    )
    job = f"500,000 clicks of 150,000 users (log loss {loss:.4f})"
    yield Row(job, ours, theirs, f"`OneHotEncoder`, `LogisticRegressionCV` ({its_loss:.4f})")


JOBS = (accuracy, curves, formula, ngrams, clicks)
