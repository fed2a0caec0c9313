import os
import subprocess
import sys
import threading
import time

from logreg.runtime.threads import ahead, in_threads, limited_threads


def test_results_keep_their_order_and_few_wait_at_once():
    started = []

    def work(number):
        started.append(number)
        time.sleep(0.002 * (number % 3))
        return number

    for position, result in enumerate(ahead(work, range(30), at_once=2)):
        assert result == position and max(started) <= position + 2


def test_a_limit_of_one_thread_keeps_the_work_on_this_thread():
    with limited_threads(1):
        assert set(in_threads(lambda _: threading.get_ident(), range(5))) == {threading.get_ident()}


def test_omp_num_threads_limits_the_threads():
    program = "from logreg.runtime.threads import thread_count; assert thread_count() == 1"
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
