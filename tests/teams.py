import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from logreg.runtime.team import Team


def in_team(size, work):
    """What `work(team)` gives in each of a team of threads."""
    vectors, barrier = [None] * size, threading.Barrier(size, timeout=20)

    def member(index):
        def exchange(combine, vector):
            vectors[index] = vector
            barrier.wait()
            total = combine(vectors)
            barrier.wait()
            return total

        try:
            return work(
                Team(index, size, partial(exchange, sum), partial(exchange, np.concatenate))
            )
        except threading.BrokenBarrierError:
            return None  # The thread that broke it has the cause.
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        results = list(pool.map(member, range(size)))
    assert not barrier.broken
    return results
