"""Real worker processes. TensorFlow's port is open to all, so they run in a private network."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest
import yaml

import logreg
from benchmarks.network import PrivateNetwork
from tests.samples import in_parts, shoppers
from tests.strategies.shared_jobs import SGD, assert_same_model, jobs

TRAIN_ALL = """
import json, logreg, sys
for name, config in json.load(open("../jobs.json")).items():
    run = logreg.train(config, {"strategy": "multi_worker"}, out=name)
    print(run.metrics["fit"]["objective"])
"""
TIMEOUT = 5
LIMIT = TIMEOUT + 10 + 15
"""What the docs promise, and time to start and end on a busy machine."""


@pytest.fixture
def worker(tmp_path):
    try:
        network = PrivateNetwork()
    except OSError as error:
        pytest.skip(f"cannot make a private network namespace: {error}")

    def start(index, *arguments):
        (folder := tmp_path / f"worker{index}").mkdir(exist_ok=True)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return network.worker(index, 2, [sys.executable, *arguments], cwd=folder, **pipes)

    with network:
        yield start


@pytest.fixture
def long_run(tmp_path):
    training = {"epochs": 480, "batch_size": 125, "checkpoint_seconds": 0, "log_every": 20}
    config = {"data": jobs(tmp_path)["auto on sorted rows"]["data"], "training": training} | SGD
    strategy = {"name": "multi_worker", "timeout": TIMEOUT}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(config | {"strategy": strategy}))
    return config


def train_command(*settings):
    return "-m", "logreg", "train", "../a.yaml", *settings, "--out", "../run"


def assert_ends(process, status, message=""):
    _, errors = process.communicate(timeout=LIMIT if status == 1 else 120)
    assert (process.returncode, len(errors.splitlines())) == (status, bool(status)), errors
    assert message in errors


def test_two_workers_give_the_model_of_one_and_only_the_chief_writes(worker, tmp_path, train):
    configs = jobs(tmp_path)
    configs["auto on sorted rows"] = configs["auto on sorted rows"] | {"evaluation": {"folds": 2}}
    parts = in_parts(shoppers(2400, 0), tmp_path / "parts", cuts=(0, 1100, 1300, 2400))
    configs["parts"] = {"data": {"path": str(parts), "target": "churn", "validation": 0.1}}
    (tmp_path / "jobs.json").write_text(json.dumps(configs))
    processes = [worker(index, "-c", TRAIN_ALL) for index in (0, 1)]
    expected = {name: train(config) for name, config in configs.items()}
    chief, other = (process.communicate(timeout=120) for process in processes)
    assert chief == other
    assert [process.returncode for process in processes] == [0, 0]
    assert not list((tmp_path / "worker1").iterdir())
    for name, run in expected.items():
        assert_same_model(logreg.load(tmp_path / "worker0" / name), run)


@pytest.mark.timeouts
def test_a_killed_and_a_stalled_worker_end_the_other_and_the_run_resumes(
    worker, long_run, tmp_path, train
):
    checkpoint, resume = tmp_path / "run/checkpoint.npz", ("-m", "logreg", "resume", "../run")
    for command, victim, blow in (
        (train_command(), 0, signal.SIGKILL),
        (resume, 1, signal.SIGSTOP),
    ):
        seen = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        processes, deadline = [worker(i, *command) for i in (0, 1)], time.monotonic() + 60
        for _ in range(2):
            while seen == (checkpoint.exists() and checkpoint.stat().st_mtime_ns):
                assert time.monotonic() < deadline
                time.sleep(0.01)
            seen = checkpoint.stat().st_mtime_ns
        assert psutil.Process(processes[0].pid).num_threads() < 300 + 10 * os.cpu_count()
        processes[victim].send_signal(blow)
        assert_ends(processes[1 - victim], 1, "Another worker has ended")
        processes[victim].kill()
        processes[victim].communicate()
    # A worker that cannot see the chief's folder starts as it did the first time.
    for process in [worker(0, *resume), worker(1, *train_command())]:
        assert_ends(process, 0)
    assert_same_model(logreg.load(tmp_path / "run"), train(long_run))


@pytest.mark.timeouts
def test_a_worker_that_lives_but_stops_taking_part_ends_the_other(worker, long_run, tmp_path):
    (tmp_path / "nap.py").write_text(
        "import keras, time\n"
        "def nap(): return keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: time.sleep(99))"
    )
    processes = [worker(i, *train_command("training.callbacks=[../nap.py:nap]")) for i in (0, 1)]
    assert_ends(processes[1], 1, "has not answered")


@pytest.mark.timeouts
def test_a_worker_that_dies_while_reading_ends_the_other(worker, tmp_path, customers):
    parts = in_parts(customers, tmp_path / "parts", cuts=(0, 150, 300))
    (tmp_path / "a.yaml").write_text(f"data: {{path: {parts}}}\nstrategy: multi_worker")
    dying = "import os, logreg.cli, logreg.data.tables.divided as divided\n"
    dying += "divided.read_table = lambda *_: os.kill(os.getpid(), 9)\nlogreg.cli.main()"
    worker(1, "-c", dying, *train_command()[2:])
    assert_ends(worker(0, *train_command()), 1, "Another worker has ended")


def test_the_two_machine_example_in_the_manual_runs(worker, tmp_path, configs):
    manual = (configs.parent / "docs/scaling.md").read_text()
    local = manual.replace("host1:2222", "127.0.0.1:2222").replace("host2:2222", "127.0.0.1:2223")
    local = local.replace("mnist_exact", "penguins_sigmoid")  # Which is quicker.
    scripts, processes = re.findall(r"```sh\n(.*?)```", local, re.S), []
    for index, script in enumerate(scripts):
        command = script.replace(
            "logreg train ", f"exec {sys.executable} -m logreg train {configs.parent}/"
        )
        processes.append(
            worker(index, "-c", f"import os; os.execlp('sh', 'sh', '-c', {command!r})")
        )
    for process in processes:
        assert_ends(process, 0)
    (metrics,) = tmp_path.glob("worker*/runs/*/*/metrics.json")
    assert json.loads(metrics.read_text())["fit"]["device"] == "CPU of 2 workers"


def test_a_machine_with_a_public_address_must_be_told_to_trust_its_network(worker, long_run):
    """The address is put on the private network's own loopback, and nothing is sent to it."""
    assert_ends(
        worker(0, "-c", "import os; exit(os.system('ip address add 1.2.3.4/32 dev lo'))"), 0
    )
    assert_ends(worker(0, *train_command()), 2, "public address 1.2.3.4")
    check = "import logreg.config.schema as s, logreg.strategies.cluster as c\n"
    check += "assert c.is_chief(s.Strategy(name='multi_worker', trust_network=True))"
    assert_ends(worker(0, "-c", check), 0)


@pytest.mark.timeouts
def test_a_worker_that_never_starts_is_named(worker, long_run):
    assert_ends(worker(0, *train_command("strategy.timeout=1")), 1, "127.0.0.1:2223 within 1 s")


@pytest.mark.timeouts
def test_a_worker_that_opens_its_port_and_never_joins_ends_the_other(worker, long_run):
    worker(0, "-c", "import socket, time; s = socket.create_server(('', 2222)); time.sleep(60)")
    assert_ends(worker(1, *train_command("strategy.timeout=1")), 1, "did not join")


def test_other_splits_give_another_checksum_for_workers_to_compare(long_run, prepared_of):
    drawn = (prepared_of(long_run, {"data.test": 0.2, "data.seed": seed}) for seed in (0, 0, 1))
    first, again, other = (prepared.fingerprint for prepared in drawn)
    assert first == again != other


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ("", "is not set"),
        ("{'cluster': 1}", "its syntax"),
        ('{"cluster": {"worker": ["a"]}, "task": {"type": "worker"}}', "host:port"),
        ('{"cluster": {"ps": ["a:1"]}, "task": {"type": "worker"}}', "cluster.ps"),
        ('{"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 1}}', "index 1"),
        ('{"cluster": {"worker": ["a:1", "a:1"]}, "task": {"type": "worker"}}', "twice"),
    ],
)
def test_a_wrong_tf_config_is_refused_before_any_connection(
    cluster, message, monkeypatch, train, configs
):
    monkeypatch.setenv("TF_CONFIG", cluster)
    monkeypatch.setattr("logreg.runner.load_prepared", None)
    with pytest.raises(logreg.ConfigError, match=message):
        train(configs / "penguins_sigmoid.yaml", {"strategy": "multi_worker"})
