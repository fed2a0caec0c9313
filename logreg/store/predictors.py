"""A `Predictor` as `features.json` and `weights.npz`. Neither holds code or a pickle."""

import json
import zipfile
from typing import Annotated, cast

import numpy as np
from pydantic import Field

from logreg.config.schema import Section
from logreg.data.labels import Classes
from logreg.evaluation.predictor import Predictor
from logreg.features import ArrayEncoder, TableEncoder
from logreg.store.atomic import replacing, write_atomically
from logreg.store.folder import FEATURES, WEIGHTS, RunFolder
from logreg.store.migrations import from_format_1


class FeaturesFile(Section):
    classes: tuple[str, ...]
    positive: str | None
    threshold: float
    label_map: dict[str, str]
    encoder: Annotated[ArrayEncoder | TableEncoder, Field(discriminator="kind")]


def save_predictor(folder: RunFolder, predictor: Predictor) -> None:
    classes = predictor.classes
    content = FeaturesFile(
        classes=classes.names,
        positive=None if classes.positive is None else classes.names[classes.positive],
        threshold=predictor.threshold,
        label_map=dict(classes.label_map),
        encoder=cast(ArrayEncoder | TableEncoder, predictor.encoder),
    )
    write_atomically(folder.path / FEATURES, content.model_dump_json(indent=1))
    with replacing(folder.path / WEIGHTS) as partial:
        np.savez(partial, coefficients=predictor.coefficients)


def load_predictor(folder: RunFolder, version: int) -> Predictor:
    try:
        text = (folder.path / FEATURES).read_bytes()
        if version == 1:
            text = json.dumps(from_format_1(json.loads(text))).encode()
        content = FeaturesFile.model_validate_json(text)
        positive = None if content.positive is None else content.classes.index(content.positive)
    except (ValueError, KeyError):
        raise folder.damaged(FEATURES) from None
    try:
        with np.load(folder.path / WEIGHTS) as arrays:
            coefficients = arrays["coefficients"]
    except (ValueError, KeyError, zipfile.BadZipFile):
        raise folder.damaged(WEIGHTS) from None
    classes = Classes(content.classes, positive, content.label_map)
    return Predictor(coefficients, classes, content.threshold, encoder=content.encoder)
