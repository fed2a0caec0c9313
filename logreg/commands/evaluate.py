"""`logreg evaluate`: a finished run's figures on a new file, and their report."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from logreg.config import Config
from logreg.data.dataset import Source
from logreg.data.new_rows import Note
from logreg.errors import Alert, ConfigError
from logreg.evaluation.judgement import Judgement
from logreg.evaluation.metrics import measure
from logreg.experiment.finished import Run
from logreg.experiment.scoring import Watch, scored
from logreg.reporting import attention
from logreg.reporting.figures import draw_judgement
from logreg.reporting.report import render_evaluation
from logreg.store.atomic import write_atomically
from logreg.store.folder import CONFIG, METRICS, refuse_occupied


def evaluate(
    run: Run, path: Path, out: Path | None, by: Sequence[str], note: Note
) -> dict[str, Any]:
    """The content of `metrics.json`. The baseline knows how common each class is in this file."""
    refuse_occupied(out)
    notes, watch = list[str](), Watch(run.predictor)
    config = Config.model_validate(yaml.safe_load((run.folder / CONFIG).read_bytes()))
    rows, scores = scored(watch, path, notes.append, by)
    notes += run.lacks()
    metrics, is_weighted = measure(scores), bool(config.loss.class_weight)
    source = Source(image_shape=getattr(run.predictor.encoder, "image_shape", None))
    judgement = Judgement.of(
        "new", run.predictor, scores, metrics, scores, is_weighted, ("new", rows, scores, source)
    )
    notes += map(Alert, attention.of_judgement(judgement, config))
    for sentence in notes:
        note(sentence)
    shifts = watch.drift.shifts()
    document = {"rows": scores.count} | metrics | judgement.document()
    document |= {"subgroups": judgement.subgroups} if by else {}
    document["drift"] = {s.column: {"distance": s.distance, "is_clear": s.is_clear} for s in shifts}
    document["attention"] = [sentence for sentence in notes if isinstance(sentence, Alert)]
    if out:
        page = render_evaluation(
            judgement, draw_judgement(judgement), config.name, path.name, notes, shifts
        )
        try:
            out.mkdir(parents=True, exist_ok=True)
            write_atomically(out / "report.html", page)
            write_atomically(out / METRICS, json.dumps(document, indent=2, ensure_ascii=False))
        except OSError as error:
            raise ConfigError(f"{out}: cannot write it: {error.strerror}. Change --out.") from None
    return document
