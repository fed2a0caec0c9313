"""A model as an ONNX graph, from raw columns or from encoded rows. It computes in float64."""

import json
from functools import cache, reduce
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from logreg.exports.program import Program
from logreg.features.primitives import Addend, Blank, Calendar, Key, Levels, Piecewise, Value
from logreg.features.terms.calendar import SECONDS_A_YEAR
from logreg.runtime.arrays import Array, Floats

OPERATOR_SETS, IR_VERSION = {"": 20, "ai.onnx.ml": 2}, 9
DAYS_IN_400_YEARS = 146097
OUTPUT = "probabilities"


def from_encoded(coefficients: Floats, dtype: str) -> bytes:
    """`coefficients` are those of the stored values. The output is that of the Keras model."""
    graph, kind = _Graph({"rows"}), helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    product = graph("MatMul", graph("Cast", "rows", to=TensorProto.DOUBLE), coefficients[:, :-1].T)
    logits = graph("Add", product, coefficients[:, -1])
    result = graph("Sigmoid", logits) if len(coefficients) == 1 else graph("Softmax", logits)
    inputs = [helper.make_tensor_value_info("rows", kind, ["rows", coefficients.shape[1] - 1])]
    return graph.model(inputs, graph("Cast", result, to=kind), kind, len(coefficients), {})


def from_raw(program: Program) -> bytes:
    return _Writer(program).model()


def run(model: bytes, inputs: dict[str, Array]) -> Floats:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return np.asarray(session.run(None, inputs)[0])


class _Graph:
    """Calling it adds an operator. An input that is no name becomes a constant."""

    def __init__(self, inputs: set[str]) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._prefix = "n" + "_" * max(map(len, inputs))

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [f"{self._prefix}{len(self._nodes)}.{k}" for k in range(outputs)]
        self._nodes.append(helper.make_node(operator, names, results, **attributes))
        return results[0]

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def model(
        self, inputs: list[Any], result: str, kind: int, width: int, facts: dict[str, str]
    ) -> bytes:
        name = OUTPUT + "_" * any(each.name == OUTPUT for each in inputs)
        nodes = [*self._nodes, helper.make_node("Identity", [result], [name])]
        output = helper.make_tensor_value_info(name, kind, ["rows", width])
        graph = helper.make_graph(nodes, "logreg", inputs, [output], self._constants)
        used = {node.domain for node in nodes}
        sets = [helper.make_opsetid(*each) for each in OPERATOR_SETS.items() if each[0] in used]
        model = helper.make_model(
            graph, opset_imports=sets, ir_version=IR_VERSION, producer_name="logreg"
        )
        helper.set_model_props(model, facts)
        onnx.checker.check_model(model)
        return bytes(model.SerializeToString())


class _Writer:
    """Every column and key has shape (rows,), and every factor and addend (rows, outputs or 1)."""

    def __init__(self, program: Program) -> None:
        self._program, self._add = program, _Graph({*program.kinds})
        self._position, self._value = cache(self._position_of), cache(self._value_of)
        self._number, self._text = cache(self._number_in), cache(self._text_in)

    def model(self) -> bytes:
        add, predictor, kinds = self._add, self._program.predictor, self._program.kinds
        rows = add("Shape", self._upright(next(iter(kinds))))
        parts = [self._addend(addend) for addend in self._program.addends[1:]]
        logits = add("Sum", add("Expand", self._program.addends[0].table[None], rows), *parts)
        if len(predictor.coefficients) == 1:
            logits = add("Mul", logits, np.eye(2)[predictor.classes.positive])
        types = {
            name: TensorProto.STRING if kind == "categorical" else TensorProto.DOUBLE
            for name, kind in kinds.items()
        }
        inputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in types.items()]
        for each in inputs:
            each.type.tensor_type.shape.dim.add().dim_param = "rows"
        facts = {"classes": json.dumps(predictor.classes.names)}
        if (positive := predictor.classes.positive) is not None:
            facts |= {
                "positive": predictor.classes.names[positive],
                "threshold": repr(predictor.threshold),
            }
        return add.model(
            inputs, add("Softmax", logits), TensorProto.DOUBLE, len(predictor.classes), facts
        )

    def _addend(self, addend: Addend) -> str:
        add, table = self._add, addend.table.astype(np.float64)
        chosen: Any = table
        if addend.keys:
            position = self._position(addend.keys[0])
            for key, size in zip(addend.keys[1:], table.shape[1:], strict=False):
                position = add(
                    "Add", add("Mul", position, size), add("Mod", self._position(key), size)
                )
            chosen = add("Gather", table.reshape(-1, table.shape[-1]), position)
        return str(
            reduce(lambda total, f: add("Mul", total, self._factor(f)), addend.factors, chosen)
        )

    def _factor(self, factor: Value | Piecewise) -> str:
        add = self._add
        if isinstance(factor, Value):
            return self._upright(self._value(factor))
        value = self._value(factor.value)
        piece = self._count(add("GreaterOrEqual", self._upright(value), factor.starts[None, 1:]))
        distance = self._upright(add("Sub", value, add("Gather", factor.starts, piece)))
        highest, *lower = (add("Gather", own, piece) for own in factor.coefficients)
        return reduce(
            lambda total, own: add("Add", add("Mul", total, distance), own), lower, highest
        )

    def _position_of(self, key: Key) -> str:
        add = self._add
        if isinstance(key, Blank):
            return add("Cast", add("IsNaN", self._number(key.column)), to=TensorProto.INT64)
        if isinstance(key, Levels):
            spellings = self._program.spellings(key)
            known: Any = {"keys_strings": [*spellings], "values_int64s": [*spellings.values()]}
            return add(
                "LabelEncoder",
                self._text(key.column, key.exact_case),
                domain="ai.onnx.ml",
                default_int64=-1,
                **known,
            )
        if isinstance(key, Calendar):
            return self._part(key)
        return self._count(
            add("Greater", self._upright(self._value(key.value)), np.array([key.edges], float))
        )

    def _part(self, key: Calendar) -> str:
        add, seconds = (
            self._add,
            self._add("Where", self._add("IsNaN", key.column), 0.0, key.column),
        )
        units = add("Floor", add("Div", seconds, 3600.0 if key.part == "hour" else 86400.0))
        units = add("Cast", units, to=TensorProto.INT64)
        if key.part != "month":
            return (
                add("Mod", units, 24) if key.part == "hour" else add("Mod", add("Add", units, 3), 7)
            )
        months = (
            np.arange(DAYS_IN_400_YEARS)
            .astype("datetime64[D]")
            .astype("datetime64[M]")
            .view(np.int64)
        )
        found = add("Gather", (months % 12).astype(np.uint8), add("Mod", units, DAYS_IN_400_YEARS))
        return add("Cast", found, to=TensorProto.INT64)

    def _text_in(self, name: str, exact_case: bool) -> str:
        """The "C" locale is built into every system, and folds ASCII alone."""
        add = self._add
        text = (
            name
            if exact_case
            else add("StringNormalizer", name, case_change_action="LOWER", locale="C")
        )
        words = add("StringSplit", text, maxsplit=0, outputs=2)  # None, if every cell is blank.
        blanks = add("Expand", np.array([[""]], object), add("Shape", self._upright(text)))
        return add("Gather", add("Concat", words, blanks, axis=1), 0, axis=1)

    def _value_of(self, value: Value) -> str:
        add, number = self._add, self._number(value.column)
        number = add("Where", add("IsNaN", number), float(value.fill), number)
        for name in value.functions:
            number = (
                add("Sqrt", number)
                if name == "sqrt"
                else add("Log", add("Add", number, float(name == "log1p")))
            )
        return add("Sub", number, float(value.centre)) if value.centre else number

    def _number_in(self, name: str) -> str:
        add, kind = self._add, self._program.kinds[name]
        if kind == "date":
            return add("Add", add("Div", name, SECONDS_A_YEAR), 1970.0)
        if kind == "time of day":
            return add("Div", name, 3600.0)
        codes = self._program.missing_numbers
        return reduce(
            lambda cell, code: add("Where", add("Equal", cell, code), np.nan, cell), codes, name
        )

    def _upright(self, column: str) -> str:
        return self._add("Unsqueeze", column, [1])

    def _count(self, truths: str) -> str:
        return self._add(
            "ReduceSum", self._add("Cast", truths, to=TensorProto.INT64), [1], keepdims=0
        )
