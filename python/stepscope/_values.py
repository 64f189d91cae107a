"""Evaluates expressions of the user's source against the user's variables, without running any of the user's code.

So nothing here calls isinstance(), getattr(), == or a dict lookup on an object of the program's.
"""

import ast
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stepscope import _native

UNKNOWN = object()  # only running the program would tell

_MOST_KEYS = 1 << 14
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {"int": int, "round": round, "min": min, "max": max}


def item(table: Any, name: str) -> Any:
    if issubclass(type(table), dict):
        for key, value in itertools.islice(dict.items(table), _MOST_KEYS):
            if issubclass(type(key), str) and str.__eq__(key, name):
                return value
    return UNKNOWN


def classes_of(value: object) -> tuple[type, ...]:
    kind = value if issubclass(type(value), type) else type(value)
    return tuple(type.__dict__["__mro__"].__get__(kind))


def _attribute(value: object, name: str) -> object:
    found = (item(_native.attributes_of(each), name) for each in (value, *classes_of(value)))
    return next((each for each in found if each is not UNKNOWN), UNKNOWN)


@dataclass(frozen=True)
class Variables:
    local: dict[str, Any]
    module: dict[str, Any] | None

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.local[name] if name in self.local else item(self.module, name)
            case ast.Attribute(owner, name):
                return _attribute(self.value(owner), name)
            case ast.Subscript(table, ast.Constant(str(key))):
                return item(self.value(table), key)
            case ast.UnaryOp(ast.USub(), operand):
                return -self.number(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return self._apply(_OPERATORS[type(sign)], [left, right])
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                return self._apply(_FUNCTIONS[name], arguments)
        return UNKNOWN

    def number(self, node: ast.expr) -> float:
        """NaN when it is not known. None counts as infinity, since programs use it for "no limit"."""
        value = self.value(node)
        if issubclass(type(value), float):
            return float.__float__(value)
        if issubclass(type(value), int):
            return int.__float__(value) if int.bit_length(value) < 64 else math.inf
        return math.inf if value is None else math.nan

    def _apply(self, function: Callable[..., float], operands: list[ast.expr]) -> object:
        numbers = [self.number(each) for each in operands]
        try:
            return UNKNOWN if any(map(math.isnan, numbers)) else function(*numbers)
        except (ArithmeticError, TypeError, ValueError):
            return UNKNOWN
