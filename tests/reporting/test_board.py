"""Against a real TensorBoard server on the loopback interface."""

import json
import re
import subprocess
import sys
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest

import logreg
from tests.samples import blobs


@pytest.fixture
def served(tmp_path, arrays):
    X, y = blobs(width=16)
    config = arrays(X.reshape(-1, 4, 4), y, test=30, validation=30)
    logreg.train(
        config | {"optimizer": "adam", "training": {"epochs": 4}}, out=tmp_path / "runs/adam"
    )
    logreg.train(config, out=tmp_path / "runs/exact")
    command = [
        sys.executable,
        "-m",
        "tensorboard.main",
        "--logdir",
        tmp_path / "runs",
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "--load_fast",
        "false",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(
                match[0] for line in server.stderr if (match := re.search(r"http://127\S+/", line))
            )

            def get(route, **query):
                with build_opener(ProxyHandler({})).open(
                    f"{url}data/{route}?{urlencode(query)}"
                ) as reply:
                    return json.load(reply)

            deadline = time.monotonic() + 30
            while (
                sum(map(bool, get("plugin/scalars/tags").values())) < 6
                and time.monotonic() < deadline
            ):
                time.sleep(0.2)
            yield get
        finally:
            server.kill()


def test_every_plugin_serves_data(served, tmp_path):
    history, run = pd.read_csv(tmp_path / "runs/adam/history.csv"), "adam/tensorboard/train"
    for name, column in (("train", "loss"), ("validation", "val_loss")):
        points = served("plugin/scalars/scalars", run=f"adam/tensorboard/{name}", tag="loss")
        np.testing.assert_allclose(np.array(points)[:, 1:], history[["epoch", column]], rtol=1e-6)
    assert served("plugin/histograms/histograms", run=run, tag="weights")
    assert served("plugin/images/images", run=run, tag="weight_images")
    test = "adam/tensorboard/test"
    assert served("plugin/images/images", run=test, tag="confusion_matrix")
    assert (
        served("plugin/pr_curves/pr_curves", run=test, tag="pr_curve/1")[test][0]["recall"][0] == 1
    )
    assert "name: adam" in served("plugin/text/text", run=run, tag="config")[0]["text"]

    request = {"allowedStatuses": ["STATUS_UNKNOWN", "STATUS_SUCCESS"], "sliceSize": 9}
    groups = served("plugin/hparams/session_groups", request=json.dumps(request))["sessionGroups"]
    assert {group["hparams"]["optimizer.name"] for group in groups} == {"adam", "exact"}
    assert all(
        any(m["name"]["tag"] == "Held-out test/accuracy" for m in g["metricValues"]) for g in groups
    )
    experiment = served("plugin/hparams/experiment", request="{}")
    metrics = ["/".join(filter(None, each["name"].values())) for each in experiment["metricInfos"]]
    assert metrics[0] == "Held-out test/accuracy" and metrics.count("train/accuracy") == 1
    assert metrics.count("validation/accuracy") == 1
    columns = experiment["hparamInfos"]
    assert {"training.epochs", "loss.l2"} <= {column["name"] for column in columns}
