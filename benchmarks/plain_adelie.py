"""adelie's lasso, in its own environment, as it needs NumPy 1. Arguments: X, y, l2 and l1.

For each tolerance it prints one line of JSON: the seconds, the kernel and the bias.
"""

import json
import os
import sys
import time

import adelie
import numpy as np
from scipy import sparse

X, y = sparse.load_npz(sys.argv[1]).tocsc().astype(np.float32), np.load(sys.argv[2])
l2, l1 = map(float, sys.argv[3:])
X.sort_indices()
for tolerance in (1, 0.1, 1e-2, 1e-3, 1e-5, 1e-7):
    for threads in {1, len(os.sched_getaffinity(0))}:
        started = time.perf_counter()
        state = adelie.grpnet(
            adelie.matrix.sparse(X, n_threads=threads),
            adelie.glm.binomial(y.astype(np.float32)),
            alpha=l1 / (l1 + l2),
            lmda_path=np.array([l1 + l2], np.float32),
            tol=tolerance,
            irls_tol=tolerance,
            n_threads=threads,
            progress_bar=False,
            early_exit=False,
        )
        seconds = time.perf_counter() - started
        print(
            json.dumps([seconds, state.betas[-1].toarray().tolist(), float(state.intercepts[-1])])
        )
