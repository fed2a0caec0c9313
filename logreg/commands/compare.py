"""`logreg compare`: runs side by side, with only the settings that differ."""

from pathlib import Path

import yaml

from logreg.config.loading import flattened
from logreg.reporting.terminal import Terminal
from logreg.store.folder import CONFIG, RunFolder

SPLITS = ("train", "validation", "cross_validation", "test")
METRICS = ("accuracy", "log_loss", "roc_auc", "f1")


def compare(folders: list[Path], terminal: Terminal) -> None:
    metrics = [flattened(RunFolder(folder).verified_metrics()) for folder in folders]
    settings = [flattened(yaml.safe_load((folder / CONFIG).read_bytes())) for folder in folders]
    rows = []
    for key in dict.fromkeys(key for each in settings for key in each):
        values = [str(each.get(key, "–")) for each in settings]
        if len(set(values)) > 1:
            rows.append((key, *values))
    for key in ("fit.objective", "fit.seconds", *(f"{s}.{m}" for s in SPLITS for m in METRICS)):
        figures = [each.get(key) for each in metrics]
        if any(figure is not None for figure in figures):
            rows.append((key, *("–" if figure is None else f"{figure:.4f}" for figure in figures)))
    terminal.table(("", *map(str, folders)), rows)
