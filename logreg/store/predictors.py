"""A `Predictor` as `features.json` and `weights.npz`. Neither holds code or a pickle."""

import json
import zipfile
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Field

from logreg.config.schema import Section
from logreg.data.labels import Classes
from logreg.evaluation.drift import Summaries
from logreg.evaluation.predictor import Predictor
from logreg.features import ArrayEncoder, TableEncoder
from logreg.store.atomic import replacing, write_atomically
from logreg.store.folder import FEATURES, WEIGHTS, RunFolder
from logreg.store.migrations import from_format_1, means_of_format_1


class FeaturesFile(Section):
    classes: tuple[str, ...]
    positive: str | None
    threshold: float
    label_map: dict[str, str]
    encoder: Annotated[ArrayEncoder | TableEncoder, Field(discriminator="kind")]
    summaries: Summaries | None = None


def save_predictor(folder: RunFolder, predictor: Predictor) -> None:
    classes = predictor.classes
    content = FeaturesFile(
        classes=classes.names,
        positive=None if classes.positive is None else classes.names[classes.positive],
        threshold=predictor.threshold,
        label_map=dict(classes.label_map),
        encoder=cast(ArrayEncoder | TableEncoder, predictor.encoder),
        summaries=predictor.summaries,
    )
    write_atomically(folder.path / FEATURES, content.model_dump_json(indent=1))
    with replacing(folder.path / WEIGHTS) as partial:
        np.savez(partial, coefficients=predictor.coefficients, means=predictor.means)


def load_predictor(folder: RunFolder, metrics: dict[str, Any]) -> Predictor:
    try:
        text = (folder.path / FEATURES).read_bytes()
        if metrics["format"] == 1:
            text = json.dumps(from_format_1(json.loads(text))).encode()
        content = FeaturesFile.model_validate_json(text)
        positive = None if content.positive is None else content.classes.index(content.positive)
    except ValueError, KeyError:
        raise folder.damaged(FEATURES) from None
    try:
        with np.load(folder.path / WEIGHTS) as arrays:
            coefficients, means = arrays["coefficients"], arrays.get("means")
    except ValueError, KeyError, zipfile.BadZipFile:
        raise folder.damaged(WEIGHTS) from None
    classes = Classes(content.classes, positive, content.label_map)
    means = means_of_format_1(content.encoder, metrics["rows"]["train"]) if means is None else means
    extras = {"encoder": content.encoder, "means": means, "summaries": content.summaries}
    return Predictor(coefficients, classes, content.threshold, **extras)  # type: ignore[arg-type]
