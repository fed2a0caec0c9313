"""The device set-up, against stand-ins for the card. `benchmarks/gpu.py` checks a real one."""

import keras
import pytest

from logreg import ConfigError, TrainingError
from logreg.config.schema import Strategy
from logreg.strategies import devices, start_strategy

if keras.backend.backend() != "tensorflow":
    pytest.skip("TensorFlow's device settings", allow_module_level=True)
tf = pytest.importorskip("tensorflow")


@pytest.fixture
def card(monkeypatch):
    calls = {}
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["card"])
    monkeypatch.setattr(
        tf.config.experimental, "set_memory_growth", lambda _, on: calls.update(growth=on)
    )
    monkeypatch.setattr(
        tf.config,
        "set_logical_device_configuration",
        lambda _, c: calls.update(limit=c[0].memory_limit),
    )
    monkeypatch.setattr(
        devices, "first_card", lambda: devices.Card("Test card", 3000 * 2**20, 2**30)
    )
    return calls


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, {"growth": True}), ({"memory_fraction": 0.333}, {"limit": 999})]
)
def test_a_gpu_gets_growth_or_a_fixed_share_and_no_tf32(settings, expected, card):
    with start_strategy(Strategy(**settings)) as chosen:
        assert (chosen.gpu, card) == ("Test card", expected)
        assert not tf.config.experimental.tensor_float_32_execution_enabled()


@pytest.mark.parametrize(
    ("name", "overrides", "on_gpu"),
    [
        ("mnist_softmax", {}, True),
        ("mnist_exact", {}, False),
        ("mnist_softmax", {"training": {"batch_size": "full", "epochs": 40}}, False),
        ("penguins_sigmoid", {"optimizer": "sgd", "training.epochs": 10**6}, False),
    ],
)
def test_auto_takes_the_card_only_where_it_was_measured_to_be_faster(
    name, overrides, on_gpu, card, configs, prepared_of, monkeypatch
):
    work = prepared_of(configs / f"{name}.yaml", overrides).work
    monkeypatch.setattr(devices, "thread_count", lambda: 16)
    monkeypatch.setattr(devices, "_has_driver", lambda: True)
    with start_strategy(Strategy(), work) as chosen:
        assert bool(chosen.gpu) == on_gpu


def test_running_out_of_gpu_memory_names_the_remedy(card):
    with pytest.raises(TrainingError, match="batch_size"), start_strategy(Strategy()):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM")


def test_without_a_gpu_auto_takes_the_cpu_and_gpu_is_refused(monkeypatch, train, configs, tmp_path):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    with start_strategy(Strategy()) as chosen:
        assert chosen.gpu is None
    with pytest.raises(ConfigError, match="no GPU was found"):
        train(configs / "penguins_sigmoid.yaml", {"strategy": "gpu"})
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
