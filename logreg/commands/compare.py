"""`logreg compare`: runs side by side, with the settings that differ, and tests of nested fits."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from scipy import special

from logreg.config.loading import flattened
from logreg.errors import DataError
from logreg.experiment.finished import load
from logreg.inference.nesting import is_nested
from logreg.reporting.terminal import Terminal
from logreg.store.folder import CONFIG, RunFolder

SPLITS = ("train", "validation", "cross_validation", "test")
METRICS = ("accuracy", "log_loss", "roc_auc", "f1")
MOST_TESTED = 12


def compare(folders: list[Path], terminal: Terminal) -> dict[str, Any]:
    """Also gives each run's metrics, the tests and the warnings, as plain data."""
    folders = [run for folder in folders for run in _runs_at(folder, terminal)]
    if not folders:
        raise DataError("None of these runs is finished. Finish one with: logreg resume RUN")
    documents = [RunFolder(folder).verified_metrics() for folder in folders]
    metrics = [*map(flattened, documents)]
    settings = [flattened(yaml.safe_load((folder / CONFIG).read_bytes())) for folder in folders]
    rows = []
    for key in dict.fromkeys(key for each in settings for key in each):
        values = [str(each.get(key, "–")) for each in settings]
        if len(set(values)) > 1:
            rows.append((key, *values))
    keys = ["fit.objective", "fit.seconds", *(f"{s}.{m}" for s in SPLITS for m in METRICS)]
    keys += ["inference.deviance", "inference.aic"] * _have_the_same(metrics, "train")
    for key in keys:
        figures = [each.get(key) for each in metrics]
        if any(figure is not None for figure in figures):
            rows.append((key, *("–" if figure is None else f"{figure:.4f}" for figure in figures)))
    terminal.table(("", *map(str, folders)), rows)
    tests, warnings = [*_tests(folders[:MOST_TESTED], metrics)], [*_warnings(metrics, settings)]
    for test in tests:
        terminal.line(
            f"Likelihood ratio of {test['larger']} against {test['smaller']}: "
            f"{test['statistic']:.6f} on {test['df']} df, p = {test['p_value']:.5g}."
        )
    for sentence in warnings:
        terminal.line(sentence, "yellow")
    runs = dict(zip(map(str, folders), documents, strict=True))
    return {"runs": runs, "likelihood_ratio_tests": tests, "attention": warnings}


def _runs_at(path: Path, terminal: Terminal) -> list[Path]:
    """A sweep's folder means all its trials, and any other folder of runs its latest."""
    if (run := RunFolder.latest(path)).is_run and not run.is_finished:
        terminal.line(f"{path} is left out, as it is not finished.", "dim")
        return []
    return (
        RunFolder.within(path) if run.path.parent == path and path.name == "sweep" else [run.path]
    )


def _have_the_same(metrics: list[dict[str, Any]], split: str) -> bool:
    """Runs of format 1 have no fingerprints, so only their numbers of rows can differ."""
    keys = f"fingerprints.{split}", f"rows.{split}"
    return all(len({each[key] for each in metrics if key in each}) < 2 for key in keys)


def _warnings(metrics: list[dict[str, Any]], settings: list[dict[str, Any]]) -> Iterator[str]:
    differing = [
        split for split in ("train", "validation", "test") if not _have_the_same(metrics, split)
    ]
    seeds = {
        own.get("data.seed")
        for own, each in zip(settings, metrics, strict=True)
        if "fingerprints.train" not in each
    }
    if differing or len(seeds) > 1 or len({each.get("headline.split") for each in metrics}) > 1:
        yield (
            "These runs were fitted or scored on different rows, so their figures do not compare. "
            "Give them the same data, data.test, data.seed and features.missing."
        )


def _tests(folders: list[Path], metrics: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Only fits that have a likelihood test of their own can be tested against each other."""
    fits = [
        (each["inference.lr_df"], f, each)
        for f, each in zip(folders, metrics, strict=False)
        if "inference.lr_df" in each and "fingerprints.train" in each
    ]
    encoders = {folder: load(folder).predictor.encoder for _, folder, _ in fits} if fits[1:] else {}
    for (few, small, one), (many, large, other) in itertools.permutations(fits, 2):
        if (
            few < many
            and _have_the_same([one, other], "train")
            and is_nested(encoders[small], encoders[large])
        ):
            statistic = max(one["inference.deviance"] - other["inference.deviance"], 0.0)
            test = {
                "statistic": statistic,
                "df": many - few,
                "p_value": special.chdtrc(many - few, statistic),
            }
            yield {"smaller": str(small), "larger": str(large)} | test
