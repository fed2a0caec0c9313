"""Encoders: lists of terms, fitted on training rows, saved as plain JSON, and making a matrix."""

from logreg.config.schema import Features
from logreg.data.dataset import Rows, Source
from logreg.features.array_encoder import ArrayEncoder
from logreg.features.encoder import Encoder
from logreg.features.table_encoder import TableEncoder

__all__ = ["ArrayEncoder", "Encoder", "TableEncoder", "fit_encoder"]


def fit_encoder(rows: Rows, source: Source, settings: Features, unpenalised: bool) -> Encoder:
    if source.table is None:
        return ArrayEncoder.fit(rows.inputs, source, settings.scale == "standard")
    return TableEncoder.fit(rows.inputs, source.table, settings, unpenalised)
