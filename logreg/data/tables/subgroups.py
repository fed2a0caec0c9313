"""The columns of `evaluation.by`, as levels. They need not be features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from logreg.config.schema import Layout
from logreg.data.tables.cells import CellReader
from logreg.data.tables.column import Examiner
from logreg.data.tables.frame import Frame
from logreg.data.tables.levels import Folder, as_levels, case_matters
from logreg.data.tables.raw import RawTable
from logreg.data.tables.roles import FEW_VALUES


def subgroups_of(raw: RawTable, names: Sequence[str], layout: Layout) -> Frame | None:
    """Many numbers or dates are cut into quarters."""

    def levels(name: str) -> pd.Categorical:
        cells = as_levels(raw.column(name), layout.missing)
        if len(cells.categories) > FEW_VALUES:
            column = Examiner(CellReader(raw, layout.missing), layout).inferred(name, False)
            if column.reading and column.values is not None:
                return _quarters(pd.Series(column.values))
        texts = cells.categories.tolist()
        merged, kept = pd.factorize(np.array(Folder(case_matters(texts)).levels(texts), object))
        return pd.Categorical.from_codes(np.append(merged, -1)[cells.codes], kept.tolist())

    own = [raw.resolve(name, "evaluation.by") for name in names]
    return Frame({name: levels(name) for name in own}, len(raw)) if own else None


def _quarters(values: pd.Series) -> pd.Categorical:
    codes = pd.qcut(values, 4, labels=False, duplicates="drop").fillna(0).where(values.notna())
    ends = values.groupby(codes).agg(["min", "max"])
    spec = "%Y-%m-%d %H:%M" if values.dtype.kind == "M" else ".10g"
    names = [f"{low:{spec}} to {high:{spec}}" for low, high in ends.itertuples(index=False)]
    return pd.Categorical.from_codes(ends.index.get_indexer(codes), names)
