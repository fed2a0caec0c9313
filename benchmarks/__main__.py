"""`python -m benchmarks [GROUP[.JOB] ...]` prints the table in docs/performance.md."""

import sys
from importlib import import_module

GROUPS = ("commands", "minibatch", "exact", "formats", "tables", "terms", "scale")

print("| Job | logreg | Peer | Fastest peer | Ratio |\n|---|---|---|---|---|")
for request in sys.argv[1:] or GROUPS:
    group, _, wanted = request.partition(".")
    for job in import_module(f"benchmarks.{group}").JOBS:
        if wanted in ("", job.__name__):
            for row in job():
                print(row, flush=True)
