import inspect
import json
import re
import subprocess
import sys

import keras
import pytest

from logreg import ConfigError
from logreg.config import load_config, to_yaml
from logreg.config.keras_arguments import CALLBACKS, OPTIMIZERS, SCHEDULES

DATA = "data: {path: a.csv}\n"
SGD = DATA + "optimizer: sgd\n"
BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)
)


@pytest.fixture
def load(tmp_path):
    def loaded(text, overrides=None):
        (tmp_path / "c.yaml").write_text(text)
        return load_config(tmp_path / "c.yaml", overrides)

    return loaded


def test_scalars_mean_what_was_typed(load):
    config = load(
        "data: {path: a.csv, positive: no, target: 2024, weight: on}\n"
        "loss: {class_weight: {no: 1, yes: 5}}\n"
        "optimizer: {name: RMSprop, learning_rate: 1e-2, epsilon: 1e-5}\ntraining: {epochs: 1e3}"
    )
    assert (config.data.positive, config.data.target, config.data.weight) == ("no", "2024", "on")
    assert config.loss.class_weight == {"no": 1, "yes": 5}
    assert (config.optimizer.learning_rate, config.optimizer.arguments) == (0.01, {"epsilon": 1e-5})
    assert config.training.epochs == 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "seed: 1\nseed: 2", r"c.yaml:3: seed is given twice, first at .*:2"),
        (
            DATA + "optimizer:\n  name: sgd\n  learnig_rate: 1",
            r":4: optimizer.learnig_rate.*learning_rate\?",
        ),
        (DATA + "optimizer: {name: sgd, momentun: 0.9}", r":2: .*Did you mean momentum"),
        (DATA + "optimizer: {name: adam, momentum: 0.9}", "momentum is not a setting of adam"),
        (DATA + "optimizer: {name: sgd, momentum: 2}", "optimizer.momentum should be less"),
        (DATA + "optimizer: {name: sgd, learning_rate: {name: cosine_decay}}", "is required"),
        (DATA + "optimizer: adma", "Did you mean adam"),
        (SGD + "training: {early_stopping: {patiense: 1}}", "Did you mean patience"),
        (SGD + "training: {early_stopping: {monitor: val_los}}", "Did you mean val_loss"),
        (SGD + "training: {callbacks: [{name: reduce_lr_on_plateau, factr: 1}]}", "mean factor"),
        (SGD + "training: {batch_size: 0}", "batch_size should be greater"),
        (DATA + "epochs: 3", "Did you mean training.epochs"),
        (DATA + "training: {epochs: 3}", ":2: training.epochs does nothing with the exact solver"),
        (DATA + "loss: {l1: auto, l2: auto}", "cannot both be auto"),
        (DATA + "loss: {l2: -1}", "loss.l2 should be"),
        (DATA + "loss: focal", "needs a gradient optimizer"),
        (DATA + "strategy: {memory_fraction: 0.3, memory_growth: true}", "beside memory_fraction"),
        ("data: {adapter: mnst}", "Did you mean mnist"),
        ("data: {adapter: mnist, target: y}", "does nothing with the mnist adapter"),
        ("seed: 1", "data is required|data.path is required"),
        ("extends: c.yaml", "leads back"),
        (BOMB, "at most 100,000"),
        ("a: " + "[" * 5000, "nest"),
        ("data: !!python/object/apply:os.getcwd []", "tags"),
        ("# nothing", "is empty"),
        ("data:\n\tpath: a.csv", ":2: this is not valid YAML"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_refused_with_its_place_and_fix(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_a_changed_name_drops_inherited_settings_that_no_longer_apply(load, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/b.yaml").write_text(
        DATA + "optimizer: {name: sgd, momentum: 0.9, learning_rate: 0.5}"
    )
    config = load("extends: base/b.yaml\noptimizer: {name: adam}")
    assert (config.optimizer.learning_rate, config.optimizer.arguments) == (0.5, {})
    assert (config.name, config.data.path) == ("c", tmp_path / "base/a.csv")


def test_paths_in_overrides_are_relative_to_the_working_directory(load, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    config = load(DATA, ["data.path=b.npz", "loss.class_weight={a: 2}", "data.positive=>50K"])
    assert (config.data.path, config.data.adapter) == (tmp_path / "work/b.npz", "npz")
    assert (config.loss.class_weight, config.data.positive) == ({"a": 2}, ">50K")


def test_shipped_configs_take_either_trainer_and_survive_saving(configs, load):
    for path in configs.glob("*.yaml"):
        for overrides in ([], ["optimizer.name=exact"], ["optimizer.name=adam"]):
            saved = to_yaml(load_config(path, overrides))
            assert to_yaml(load(saved)) == saved


def test_argument_tables_match_keras():
    modules = (keras.optimizers, keras.optimizers.schedules, keras.callbacks)
    for module, table in zip(modules, (OPTIMIZERS, SCHEDULES, CALLBACKS), strict=True):
        for signature in table.values():
            accepted = inspect.signature(getattr(module, signature.class_name)).parameters
            assert signature.arguments.keys() <= accepted.keys()
    wrappers = {"Optimizer", "LossScaleOptimizer", "MultiOptimizer"}
    offered = {
        n
        for n, c in vars(keras.optimizers).items()
        if inspect.isclass(c) and issubclass(c, keras.Optimizer)
    }
    assert offered - wrappers == {signature.class_name for signature in OPTIMIZERS.values()}


def test_a_config_error_comes_before_keras_is_imported():
    program = (
        "import sys, logreg\n"
        "try: logreg.train({'data': {'adapter': 'mnist'}, 'optimizer': {'name': 'sgd', 'x': 1}})\n"
        "except logreg.ConfigError: print({'keras', 'tensorflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_schema_describes_keras_arguments(cli):
    schema = json.loads(cli("schema").stdout)
    assert "momentum" in schema["$defs"]["Optimizer"]["properties"]


def test_the_config_reference_is_current(configs):
    from docs.make_config_reference import reference

    assert (configs.parent / "docs/config.md").read_text() == reference(), "run `make docs`"
    assert re.search(r"`batch_size` \| `100`", reference())
