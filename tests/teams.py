import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from logreg.strategies.team import Team


def in_team(size, work):
    """What `work(team)` gives in each of a team of threads."""
    vectors, barrier = [None] * size, threading.Barrier(size, timeout=20)

    def member(index):
        def all_reduce(vector):
            vectors[index] = vector
            barrier.wait()
            total = np.sum(vectors, axis=0)
            barrier.wait()
            return total

        return work(Team(index, size, all_reduce))

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(member, range(size)))
