"""`logreg init`: a short, commented config for a table."""

import json
from pathlib import Path

from logreg.config import load_config
from logreg.errors import listed, printable
from logreg.runner import load_prepared

TEMPLATE = """\
# Train with `logreg train THIS_FILE`. `logreg check THIS_FILE` shows how each column is read.
data:
  path: {path}
  target: {target}  # classes: {classes}
  # test: 0.2  # the share of rows that is held out
{roles}
# To overrule a role:
# features:
#   ignore: []  # likewise numeric, categorical and text
# To let columns bend and interact, which comes close to boosting:
#   curves: true
#   pairs: auto

# By default the exact solver finds the optimum, and chooses the L2 penalty on held-out rows.
# For standard errors and p-values, turn the penalty off:
# loss: {{l2: 0}}

# To train with a Keras optimizer instead:
# optimizer: {{name: adam, learning_rate: 0.01}}
# training: {{epochs: 30, batch_size: 100, early_stopping: {{patience: 5}}}}
"""


def starter_config(path: Path, target: str) -> str:
    data = {"adapter": "table", "path": path, "target": target}
    prepared = load_prepared(load_config({"data": data}))
    table = prepared.dataset.source.table
    assert table
    by_role = {role: listed(table.having(role)) for role in table.roles.values()}
    roles = "".join("\n" + printable(f"# {role}: {names}") for role, names in by_role.items())
    quoted = {"path": _quoted(str(path.resolve())), "target": _quoted(table.target)}
    return TEMPLATE.format(**quoted, classes=printable(listed(prepared.classes.names)), roles=roles)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
