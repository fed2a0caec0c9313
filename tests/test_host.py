"""Used from Python, logreg leaves the program as it found it."""

import os
import subprocess
import sys

import threadpoolctl

from logreg.runtime.threads import single_threaded_blas

PROGRAM = """
import csv, os, resource, sys, threadpoolctl, scipy.linalg, sklearn.base
resource.setrlimit(resource.RLIMIT_NOFILE, (500, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

def state():
    blas = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    ours = {name for name in os.environ if name.startswith(("XLA_", "KERAS_X", "TF_CPP", "TF_EN"))}
    blas = {pool["filepath"]: pool["num_threads"] for pool in blas}
    return blas, ours, resource.getrlimit(resource.RLIMIT_NOFILE), csv.field_size_limit()

before = state()
import logreg
data = {"path": sys.argv[1], "stream": True}
logreg.train({"data": data, "optimizer": "sgd", "training": {"epochs": 1}}, out=sys.argv[2])
import tensorflow as tf
assert state() == before, (state(), before)
assert tf.config.threading.get_intra_op_parallelism_threads() == 0
assert tf.config.experimental.tensor_float_32_execution_enabled()
"""


def test_threads_limits_and_the_environment_are_as_before(customers, table, tmp_path):
    clean = {
        name: value for name, value in os.environ.items() if name[:3] not in ("XLA", "TF_", "OPE")
    }
    clean.pop("KERAS_X64_MODE", None)
    command = [sys.executable, "-c", PROGRAM, table(customers)["data"]["path"], tmp_path / "run"]
    done = subprocess.run(command, env=clean, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_overlapping_calls_restore_the_threads_of_blas():
    def threads():
        pools = threadpoolctl.threadpool_info()
        return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}

    with threadpoolctl.threadpool_limits(2, "blas"):
        first, second = single_threaded_blas(), single_threaded_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
