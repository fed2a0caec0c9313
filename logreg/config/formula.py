"""R's model formulas, parsed into products of variables. Nothing in them is ever evaluated."""

import functools
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from logreg.errors import ConfigError, suggestion

FUNCTIONS = ("log", "log1p", "sqrt")
SHAPES = ("poly", "ns", "bins", "C", "offset")
FOR_R_FUNCTIONS = {
    "I": "Write poly(x, 2) for x and its square, or add the column to the data.",
    "bs": "Write ns(x, 4) for a spline.",
    **dict.fromkeys(("factor", "as.factor"), "Write C(x)."),
}
MOST_PARTS = {"poly": 12, "ns": 100, "bins": 1000}
MOST_PRODUCTS, MOST_FACTORS, MOST_DEPTH, MOST_CHARACTERS = 100_000, 10, 30, 1_000_000
TOKEN = re.compile(r"`[^`]+`|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])|[\w.]+|\S")
NUMBER = re.compile(r"\.?\d[\d.]*([eE][-+]?\d+)?", re.ASCII).fullmatch


@dataclass(frozen=True)
class Variable:
    column: str
    functions: tuple[str, ...] = ()
    """The innermost first."""
    shape: str | None = None
    count: int | None = None
    edges: tuple[float, ...] = ()

    @property
    def is_plain(self) -> bool:
        return not (self.functions or self.shape)

    def __str__(self) -> str:
        text = functools.reduce(lambda inner, name: f"{name}({inner})", self.functions, self.column)
        edges = f"[{', '.join(f'{edge:.12g}' for edge in self.edges)}]" if self.edges else ""
        argument = f", {self.count or edges}" if self.count or edges else ""
        return f"{self.shape}({text}{argument})" if self.shape else text


Product = frozenset[Variable]
Products = dict[Product, None]
"""A set that keeps its order."""


@dataclass(frozen=True)
class Formula:
    target: str | None
    products: list[tuple[Variable, ...]]
    """In R's order: by their number of variables, and then as written."""
    offsets: list[Variable]
    levels: set[str]
    """The columns inside `C()`."""
    has_dot: bool

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(itertools.chain(*self.products, self.offsets)))


def parse(
    text: str, resolve: Callable[[str], str] = str, others: Sequence[str] = (".",)
) -> Formula:
    """`resolve` gives the table's spelling of a name, and `others` are what `.` stands for."""
    if len(text) > MOST_CHARACTERS:
        raise ConfigError(f"features.formula: the limit is {MOST_CHARACTERS:,} characters.")
    return _Parser(text, resolve, others).formula()


@dataclass
class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    text: str
    resolve: Callable[[str], str]
    others: Sequence[str]
    at: int = 0
    has_dot: bool = False
    order: dict[Variable, int] = field(default_factory=dict)
    levels: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.tokens = [(match[0], match.start()) for match in TOKEN.finditer(self.text)]
        self.tokens += [("", len(self.text))] * 2

    def formula(self) -> Formula:
        target = self.name() if self.tokens[1][0] == "~" else None
        self.takes("~")
        products = self.sum(0)
        self.expect("", "+, -, : or *")
        offsets = [v for v in self.order if v.shape == "offset" and frozenset([v]) in products]
        if any(len(p) > 1 and any(v.shape == "offset" for v in p) for p in products):
            raise ConfigError(
                "features.formula: offset() cannot be part of a product. Add it with +."
            )
        fixed = {v.column for v in offsets if self.has_dot}
        ordered = [tuple(sorted(p, key=self.order.__getitem__)) for p in sorted(products, key=len)]
        kept = [
            product
            for product in ordered
            if product[1:] or (product and product[0] not in [*offsets, *map(Variable, fixed)])
        ]
        if not kept:
            raise ConfigError("features.formula: it leaves no term to fit. Name a column.")
        return Formula(target, kept, offsets, self.levels, self.has_dot)

    def sum(self, depth: int) -> Products:
        products: Products = {}
        sign = self.takes("+", "-") or "+"
        while sign:
            first, more = self.at, self.crossed(depth)
            if sign == "+":
                products |= more
            elif frozenset() in more:
                raise self.error("the intercept cannot be removed. Leave out the - 1", first)
            for product in more if sign == "-" else ():
                products.pop(product, None)
            self.limit(len(products))
            sign = self.takes("+", "-")
        return products

    def crossed(self, depth: int) -> Products:
        products = self.joined(depth)
        while self.takes("*"):
            other = self.joined(depth)
            products = products | other | self.times(products, other)
        return products

    def joined(self, depth: int) -> Products:
        products = self.power(depth)
        while self.takes(":"):
            products = self.times(products, self.power(depth))
        return products

    def power(self, depth: int) -> Products:
        products = base = self.atom(depth)
        for _ in range(self.count(MOST_FACTORS) - 1) if self.takes("^") else ():
            products = products | self.times(products, base)
        return products

    def atom(self, depth: int) -> Products:
        if self.takes("("):
            products = self.sum(self.deeper(depth))
            self.expect(")")
            return products
        if self.takes("1"):
            return {frozenset(): None}
        if self.tokens[self.at][0] == "0":
            raise self.error("the intercept cannot be removed. Leave out the 0")
        self.has_dot |= bool(is_dot := self.takes("."))
        variables = [*map(Variable, self.others)] if is_dot else [self.variable(depth)]
        for variable in variables:
            self.order.setdefault(variable, len(self.order))
        return {frozenset([variable]): None for variable in variables}

    def variable(self, depth: int, is_inner: bool = False) -> Variable:
        name, first = self.tokens[self.at][0], self.at
        if self.tokens[self.at + 1][0] != "(" or not name[:1].isalpha():
            return Variable(self.resolve(self.name()))
        if name not in FUNCTIONS + SHAPES:
            advice = FOR_R_FUNCTIONS.get(name) or suggestion(name, FUNCTIONS + SHAPES)
            raise self.error(f"{name} is not a function. {advice}")
        self.at += 2
        inner = self.variable(self.deeper(depth), is_inner=True)
        if name in SHAPES and (is_inner or (name == "C" and inner.functions)):
            raise self.error(f"{name}() cannot be combined with that function. Use one", first)
        if name in FUNCTIONS:
            inner = replace(inner, functions=(*inner.functions, name))
        elif name == "C":
            self.levels.add(inner.column)
        else:
            inner = replace(inner, shape=name)
            inner = inner if name == "offset" else self.with_size(inner, MOST_PARTS[name])
        self.expect(")")
        return inner

    def with_size(self, variable: Variable, most: int) -> Variable:
        self.expect(",", f"a comma and a number, as in {variable.shape}(x, 3)")
        if self.takes("df", "degree", "breaks"):
            self.expect("=")
        is_list = self.tokens[self.at][0] in ("[", "c", "-") or self.tokens[self.at + 1][0] == ","
        if variable.shape != "bins" or not is_list:
            return replace(variable, count=self.count(most))
        opening = self.takes("[") or (self.takes("c") and self.takes("("))
        edges = [self.number()]
        while self.takes(","):
            edges.append(self.number())
        if edges != sorted(set(edges)) or len(edges) > most:
            raise self.error(f"edges must rise, and number at most {most:,}", self.at - 1)
        if opening:
            self.expect("]" if opening == "[" else ")")
        return replace(variable, edges=tuple(edges))

    def times(self, left: Products, right: Products) -> Products:
        self.limit(len(left) * len(right))
        products = {one | other: None for one in left for other in right}
        if any(len(product) > MOST_FACTORS for product in products):
            raise self.error(
                f"a product has at most {MOST_FACTORS} factors. Use fewer", self.at - 1
            )
        return products

    def name(self) -> str:
        token = self.tokens[self.at][0]
        if NUMBER(token) or not re.fullmatch(r"`[^`]+`|[\w.]+", token):
            raise self.expected("a column. Put an odd name in backquotes")
        self.at += 1
        return token.strip("`")

    def number(self) -> float:
        sign, token = -1 if self.takes("-") else 1, self.tokens[self.at][0]
        if not NUMBER(token) or token.count(".") > 1 or math.isinf(float(token)):
            raise self.expected("a number")
        self.at += 1
        return sign * float(token)

    def count(self, most: int) -> int:
        if (number := self.number()) % 1 or not 1 <= number <= most:
            raise self.error(f"give a whole number from 1 to {most:,}", self.at - 1)
        return int(number)

    def takes(self, *tokens: str) -> str:
        if (token := self.tokens[self.at][0]) not in tokens:
            return ""
        self.at += 1
        return token

    def expect(self, token: str, wanted: str = "") -> None:
        if self.tokens[self.at][0] != token:
            raise self.expected(wanted or token)
        self.at += 1

    def deeper(self, depth: int) -> int:
        if depth >= MOST_DEPTH:
            raise self.error(f"brackets nest at most {MOST_DEPTH} deep. Simplify it")
        return depth + 1

    def limit(self, count: int) -> None:
        if count > MOST_PRODUCTS:
            problem = (
                f"it makes over {MOST_PRODUCTS:,} terms, which is the limit. Cross fewer columns"
            )
            raise self.error(problem, self.at - 1)

    def expected(self, wanted: str) -> ConfigError:
        return self.error(f"expected {wanted}")

    def error(self, problem: str, at: int | None = None) -> ConfigError:
        token, start = self.tokens[self.at if at is None else at]
        place = f'character {start + 1} ("{self.text[start : start + 20]}")' if token else "its end"
        stop = "" if problem.endswith((".", "?")) else "."
        return ConfigError(f"features.formula, at {place}: {problem}{stop}")
