"""Runs `python ARGUMENTS`, and prints its seconds and peak kilobytes.

A child inherits its parent's peak memory, so the parent has to be small.
"""

import resource
import subprocess
import sys
import time

started = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
