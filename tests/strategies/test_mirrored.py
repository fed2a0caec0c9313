import json

import pytest
import yaml

import logreg
from tests.strategies.shared_jobs import assert_same_model, jobs


def test_two_or_three_replicas_give_the_model_of_one_device(tmp_path, train):
    for index, config in enumerate(jobs(tmp_path).values()):
        strategy = {"name": "mirrored", "replicas": 2 + index % 2}
        assert_same_model(train(config, {"strategy": strategy}), train(config))


def test_a_new_process_gets_two_logical_devices_and_prints_no_noise(tmp_path, cli, train):
    config = jobs(tmp_path)["penalised steps"]
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(config))
    done = cli("train", "a.yaml", "strategy.name=mirrored", "--out", "run")
    assert (done.returncode, done.stderr) == (0, "")
    assert "2 replicas" in json.loads((tmp_path / "run/metrics.json").read_text())["fit"]["device"]
    assert_same_model(logreg.load(tmp_path / "run"), train(config))


def test_replicas_without_mirrored_are_refused(train, configs):
    with pytest.raises(logreg.ConfigError, match=r"strategy\.replicas does nothing"):
        train(configs / "penguins_sigmoid.yaml", {"strategy.replicas": 2})
