"""Every setting, with its type, default and description. `docs/config.md` is made from this."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from logreg.config.keras_arguments import CALLBACKS, OPTIMIZERS, SCHEDULES, Monitor
from logreg.config.values import (
    Count,
    Counts,
    NonNegative,
    Number,
    Positive,
    Text,
    Texts,
    Whole,
    spelled_as,
)

Paths = Path | Annotated[tuple[Path, ...], Field(min_length=1)]

ADAPTERS = (
    "mnist",
    "penguins",
    "table",
    "idx",
    "npz",
    "npy",
    "images",
    "libsvm",
    "python",
    "frame",
)
LOSSES = ("cross_entropy", "focal")
STRATEGIES = ("auto", "cpu", "gpu", "mirrored", "multi_worker")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )


class KerasObject(Section):
    """A name, and any other keys as its arguments. `keras_arguments` lists the valid ones."""

    model_config = ConfigDict(extra="allow")

    name: str

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Layout(Section):
    """How a table is laid out, where the file itself does not say."""

    header: bool | None = None
    """Whether the file has a header row. Default: found from the file."""
    columns: Texts | None = None
    """Names for the columns, in order. Without a header the default is `x0`, `x1`, …"""
    separator: Text | None = None
    """One character, `tab` or `space`. Default: found from the file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where a number such as `1,250` has two readings."""
    day_first: bool | None = None
    """Whether `01/02/2024` is in February. Needed only where no date in the column shows it."""
    encoding: Text | None = None
    """A Python codec name. UTF-8, UTF-16 and cp1252 are recognised without it."""
    sheet: Text | None = None
    """The workbook sheet, by name or position from 0. Default: the one that holds the target."""
    missing: Texts = ()
    """More cell texts that mean "missing"."""
    skip_rows: Counts = ()
    """Rows of the training file to leave out, by their numbers as messages give them."""


class Data(Layout):
    adapter: Annotated[str, spelled_as(ADAPTERS)] = ""
    """`mnist`, `penguins`, `table`, `idx`, `npz`, `npy`, `images`, `libsvm`, `python` or
    `file.py:function`. Default: from the path. `logreg.train(data=…)` records `frame`."""
    path: Paths | None = None
    """The training file; a folder, a pattern such as `days/*.parquet`, or a list of a table's
    parts; or a folder of images or of IDX files."""
    labels: Path | None = None
    """Beside an `.npy` file of rows: their labels, as `.npy` or one a line."""
    url: str | None = None
    """Where to fetch `path` from when it is absent. Needs `sha256`."""
    sha256: Annotated[Text, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    """The checksum that `path` must have."""
    test_path: Paths | None = None
    """Test rows, named as `path` is."""
    validation_path: Paths | None = None
    """Likewise, validation rows."""
    loader: str | None = None
    """`file.py:function`, which returns `train_X, train_Y, test_X, test_Y`."""
    target: Text = "-1"
    """The label column: a header name, else a position from 0 (-1 is the last column)."""
    positive: Text | None = None
    """The positive class of two. Default: the later one in sorted order."""
    label_map: dict[Text, Text] = {}
    """Labels to rename or merge, as `{old: new}`."""
    weight: Text | None = None
    """A column of row weights."""
    weight_kind: Literal["sampling", "frequency"] | None = None
    """`frequency`: a row stands for that many. `sampling`, the default: only the ratios between
    weights count. Needed for standard errors if the weights are whole numbers."""
    trials: Text | None = None
    """A column of trials. The target is then the count, or the share, of their successes."""
    group: Text | None = None
    """A column whose rows stay together in splits and folds, such as a patient id."""
    time: Text | None = None
    """A column of dates or numbers. Held-out rows are then later than training rows."""
    test: NonNegative | None = None
    """A share (below 1) or a count of rows to test on. Default: the data's own test rows; else
    0 for an exact fit without a penalty, and 0.2 for any other."""
    validation: NonNegative | None = None
    """Likewise, for validation. Default: 0, or 0.1 where training watches a validation metric;
    for `mnist`, the first 5,000 training images."""
    seed: Whole = 0
    """Draws the splits and folds."""
    stream: bool = False
    """Keep the table and its encoded rows on disk, for CSV or Parquet larger than memory."""


class Ngrams(Section):
    words: Annotated[Whole, Field(le=5)] = 1
    """The longest run of words that is a feature. 0 for none."""
    characters: Annotated[Whole, Field(le=8)] = 0
    """The longest run of characters within a word, from 2 up. 0 for none."""


def _auto(value: Any) -> Any:
    return {"true": "auto", "false": None}.get(str(value).lower(), value)


class Features(Section):
    scale: Literal["standard", "none"] | None = None
    """`standard` centres numeric columns and divides by their standard deviation. Default:
    `standard` for tables, else `none`. `mnist` and `idx` divide pixels by 255."""
    use: Texts | None = None
    """Use only these columns."""
    ignore: Texts = ()
    """Columns to leave out."""
    numeric: Texts = ()
    """Columns to read as numbers."""
    categorical: Texts = ()
    """Columns to read as categories."""
    text: Texts = ()
    """Columns to read as free text."""
    reference: dict[Text, Text] = {}
    """The level of a column that odds ratios compare with. Default: its first."""
    missing: Literal["impute", "drop"] = "impute"
    """`drop` trains and tests on complete rows only."""
    polynomial: Annotated[Count, Field(le=20)] = 1
    """Add products of the numeric columns up to this degree, before scaling."""
    formula: Text | None = None
    """The terms, as R writes them: `ns(age, 3) + log(weight) + smoke*race + offset(t)`."""
    curves: bool = False
    """Let each numeric column bend."""
    pairs: Annotated[Literal["auto"] | None, BeforeValidator(_auto)] = None
    """`auto` adds the interactions of two columns that the training rows support."""
    ngrams: Ngrams = Field(default_factory=Ngrams)
    """What text is cut into."""
    max_levels: Annotated[Count, Field(le=2_000_000)] = 1_000_000
    """The most levels of a column, or cells of a product, that get a feature each."""


class Model(Section):
    kind: Literal["auto", "sigmoid", "softmax"] = "auto"
    """`auto` is `sigmoid` for two classes, else `softmax`."""
    initial_bias: Number = 0.0
    """Where a gradient optimizer starts the bias. Weights start at zero."""
    reference_class: Text | None = None
    """The class that a softmax's odds ratios compare with. Default: the first."""


class Loss(Section):
    name: Annotated[
        str,
        spelled_as(
            LOSSES,
            binary_crossentropy="cross_entropy",
            categorical_crossentropy="cross_entropy",
            sparse_categorical_crossentropy="cross_entropy",
        ),
    ] = "cross_entropy"
    """Keras's three names for the cross-entropy work too. With a gradient optimizer, also `focal`
    or `file.py:function`."""
    gamma: NonNegative = 2.0
    """The focal loss's exponent."""
    label_smoothing: Annotated[NonNegative, Field(lt=1)] = 0.0
    """The share of each label to spread over all classes. Needs a gradient optimizer."""
    reduction: Literal["mean", "sum"] = "mean"
    """`sum` multiplies a batch's objective by its row count: a longer step, the same optimum."""
    l2: NonNegative | Literal["auto"] | None = None
    """The ridge penalty. Default: `auto`, but 0 with a gradient optimizer, `l1` or `firth`."""
    l1: NonNegative | Literal["auto"] = 0.0
    """The lasso penalty. `l1` and `l2` cannot both be `auto`."""
    class_weight: dict[Text, NonNegative] | Literal["balanced"] | None = None
    """`balanced`, or `{label: weight}`."""
    firth: bool = False
    """Firth's bias reduction, for an unpenalised sigmoid model."""


class Schedule(KerasObject):
    name: Annotated[str, spelled_as(SCHEDULES)]
    """A Keras learning-rate schedule. Other keys are its arguments, counted in steps."""


class Optimizer(KerasObject):
    name: Annotated[str, spelled_as(["exact", *OPTIMIZERS])] = "exact"
    """`exact`, or a Keras optimizer. Other keys are its arguments."""
    learning_rate: Positive | Schedule | None = None
    """A number or a schedule. Default: Keras's."""


class EarlyStopping(Section):
    monitor: Monitor = "val_loss"
    """The metric to watch. The model keeps the weights of its best epoch."""
    patience: Whole = 5
    """Stop after this many epochs without improvement."""
    min_delta: NonNegative = 0.0
    """The least change that counts as an improvement."""


class Callback(KerasObject):
    name: Annotated[str, spelled_as(CALLBACKS)]
    """A Keras callback or `file.py:Class`. Other keys are its arguments."""


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _switched(value: Any) -> Any:
    return {"true": {}, "false": None}.get(str(value).lower(), value)


class Training(Section):
    epochs: Count = 30
    """Passes over the training rows."""
    batch_size: Count | Literal["full"] = 100
    """Rows in a step."""
    shuffle: bool = True
    """Whether each epoch takes the rows in a new order."""
    log_every: Count = 1
    """Epochs between log entries. The last epoch is always logged."""
    early_stopping: Annotated[EarlyStopping | None, BeforeValidator(_switched)] = None
    """Stop when a metric no longer improves."""
    callbacks: tuple[Annotated[Callback, BeforeValidator(_named)], ...] = ()
    """Called at each logged epoch."""
    checkpoint_seconds: NonNegative = 10.0
    """The least time between checkpoints, from which `logreg resume` continues."""


class Strategy(Section):
    name: Annotated[str, spelled_as(STRATEGIES)] = "auto"
    """`cpu`, `gpu`, or `auto`: a GPU, where the work is large enough. `mirrored` shares each sum
    among this machine's GPUs, and `multi_worker` among the processes in `TF_CONFIG`."""
    replicas: Annotated[Count, Field(le=64)] | None = None
    """How many devices `mirrored` uses. Default: all GPUs, or without one, two logical CPUs."""
    timeout: Annotated[Positive, Field(le=1e6)] = 60.0
    """The seconds that a worker of `multi_worker` waits for another, to start or to answer."""
    trust_network: bool = False
    """Let `multi_worker` start on a machine with a public address. Whoever can reach its port can
    run code as you."""
    memory_growth: bool = True
    """Take GPU memory as it is needed, not all at once."""
    memory_fraction: Annotated[Positive, Field(le=1)] | None = None
    """A fixed share of the card's memory, in place of growth."""
    threads: Count | None = None
    """CPU threads. Default: all, or `OMP_NUM_THREADS`; but one for small batches, where more only
    slow the step. TensorFlow's own are set only on the command line."""


class Costs(Section):
    false_positive: Positive = 1.0
    """The cost of a false alarm."""
    false_negative: Positive = 1.0
    """The cost of a miss."""


class Floor(Section):
    recall: Annotated[Positive, Field(le=1)] | None = None
    """The highest threshold that finds this share of the positives."""
    precision: Annotated[Positive, Field(le=1)] | None = None
    """The lowest threshold at which this share of the flagged rows is positive."""


class Evaluation(Section):
    threshold: Annotated[Positive, Field(lt=1)] | Literal["f1", "youden"] | Costs | Floor = 0.5
    """The probability from which a row counts as positive: a number, or the best by `f1`,
    `youden`, `{false_positive: 1, false_negative: 5}`, `{recall: 0.8}` or `{precision: 0.9}`."""
    folds: Annotated[Count, Field(ge=2, le=1000)] | None = None
    """Also report metrics cross-validated on the training rows. Default: 5 for a small fit that
    takes every row by default."""
    by: Texts = ()
    """Columns by whose levels the held-out figures are broken down."""


class Config(Section):
    """A logreg experiment."""

    extends: Path | None = None
    """A config to start from. Mappings merge; settings that no longer apply are dropped."""
    name: Annotated[Text, Field(pattern=r"^[^/\\.\x00-\x1f][^/\\\x00-\x1f]{0,99}$")] = "run"
    """The folder under `runs/`. Default: the file's stem."""
    seed: Whole = 0
    """Seeds the shuffling."""
    data: Data
    features: Features = Field(default_factory=Features)
    model: Model = Field(default_factory=Model)
    loss: Loss = Field(default_factory=Loss)
    optimizer: Optimizer = Field(default_factory=Optimizer)
    training: Training = Field(default_factory=Training)
    strategy: Strategy = Field(default_factory=Strategy)
    evaluation: Evaluation = Field(default_factory=Evaluation)

    @property
    def exact(self) -> bool:
        return self.optimizer.name == "exact"

    @property
    def unpenalised(self) -> bool:
        """An exact fit without a penalty: the only kind with standard errors."""
        return self.exact and self.loss.l2 == 0 and self.loss.l1 == 0
