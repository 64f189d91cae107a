"""Recognises the statements that keep a container short, such as `del best[:-5]` and `if len(best) > k: best.pop()`.

A length here is a number of items, COMPUTED, or 0 for no limit.
"""

import ast
import copy
import enum
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from stepscope._source import blocks_of
from stepscope._values import Variables

COMPUTED = 999_999_999_999_999_999  # SS_COMPUTED_LIMIT: only running the program would tell the length

_LARGEST_TEMPORARY = 100  # nodes
_STATEMENTS_AFTER_EXIT = 20
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE, ast.Eq: ast.Eq}


class _Change(enum.Flag):
    NONE = 0
    GAINS = 1
    LOSES = 2
    EMPTIED = 4


_METHODS = {
    **dict.fromkeys(("append", "add"), _Change.GAINS),
    **dict.fromkeys(("pop", "popleft", "popitem", "remove", "discard"), _Change.LOSES),
    "clear": _Change.LOSES | _Change.EMPTIED,
}
_HEAP_CALLS = {"heappush": _Change.GAINS, **dict.fromkeys(("heappop", "heappushpop", "heapreplace"), _Change.LOSES)}


class _Branches(NamedTuple):
    """What happens to the container when a statement's condition holds, and when it does not."""

    then: _Change
    otherwise: _Change
    is_loop: bool


def _called(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return ""


def _starts_with_minus(node: ast.expr) -> bool:
    while isinstance(node, ast.BinOp):
        node = node.left
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def _assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            yield from zip(targets, values, strict=False)
        case ast.Assign(targets, value):
            yield from ((target, value) for target in targets)
        case ast.AnnAssign(target, value=ast.expr() as value):
            yield target, value


@dataclass(frozen=True)
class Container:
    """How a piece of code refers to the container. `self.history["loss"]` has the name "history" and one key."""

    name: str
    keys: tuple[object, ...] = ()  # None stands for any key
    is_attribute: bool = False
    in_method: bool = False  # `self` is its owner
    is_parameter: bool = False  # assigning to the name does nothing to the caller's container

    def is_named_by(self, node: ast.AST) -> bool:
        for key in reversed(self.keys):
            match node:
                case ast.Subscript(slice=ast.Constant(other)) if type(other) is type(key) and other != key:
                    return False
                case ast.Subscript(outer, index) if not isinstance(index, ast.Slice):
                    node = outer
                case _:
                    return False
        match node:
            case ast.Name(self.name):
                return not self.is_attribute
            case ast.Attribute(ast.Name("self"), self.name):
                return self.is_attribute and self.in_method
            case ast.Attribute(attr=self.name):
                return self.is_attribute
        return False

    def is_in(self, node: ast.AST) -> bool:
        return any(map(self.is_named_by, ast.walk(node)))

    def is_measured_by(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and _called(node) == "len" and any(map(self.is_named_by, node.args))

    def is_replaced_by(self, target: ast.expr) -> bool:
        match target:
            case ast.Subscript(whole, ast.Slice(None, None, None)):
                return self.is_named_by(whole)
        return self.is_named_by(target) and not self.is_parameter

    def is_sliced_by(self, node: ast.expr) -> bool:
        """True for the `sorted(best)` of `sorted(best)[:5]`, but not for the `best[0]` of `best[0][:5]`."""
        while isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
            node = node.value
        return self.is_named_by(node) if isinstance(node, ast.Subscript | ast.Attribute) else self.is_in(node)


class Simplifier(ast.NodeTransformer):
    """Replaces each variable that was computed from the container with its value, so that a cut is one statement.

    After `excess = len(best) - 5`, `del best[:excess]` becomes `del best[:len(best) - 5]`.
    """

    def __init__(self, container: Container) -> None:
        self._container = container
        self._temporaries: dict[str, ast.expr] = {}

    def simplify(self, body: list[ast.stmt]) -> list[ast.stmt]:
        scope = ast.Module(body, [])
        self.generic_visit(scope)
        if self._temporaries:  # a loop's next turn can use what this one computed
            self.generic_visit(scope)
        return scope.body

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_known = isinstance(node.ctx, ast.Load) and node.id in self._temporaries
        return copy.deepcopy(self._temporaries[node.id]) if is_known else node

    def visit_Assign(self, node: ast.Assign) -> ast.Assign:
        self.generic_visit(node)
        for target, value in _assignments(node):
            if isinstance(target, ast.Name) and not self._container.is_named_by(target):
                self._temporaries.pop(target.id, None)
                if self._container.is_in(value) and len(list(ast.walk(value))) <= _LARGEST_TEMPORARY:
                    self._temporaries[target.id] = copy.deepcopy(value)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        parameters = (each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
        is_shadowed = not self._container.is_attribute and self._container.name in parameters
        node.body = [] if is_shadowed else Simplifier(self._container).simplify(node.body)
        return node


def statements_in(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, list[ast.stmt]]]:
    """Each statement at any depth, with those that follow it in its block."""
    for number, statement in enumerate(body, 1):
        yield statement, body[number : number + _STATEMENTS_AFTER_EXIT]
        for part, field in blocks_of(statement):
            yield from statements_in(getattr(part, field))


def own_nodes(statement: ast.stmt) -> list[ast.AST]:
    """Those that are not in a block beneath the statement."""
    match statement:
        case ast.If(header) | ast.While(header) | ast.For(iter=header):
            return list(ast.walk(header))
    return [] if hasattr(statement, "body") or hasattr(statement, "cases") else list(ast.walk(statement))


@dataclass(frozen=True)
class Cuts:
    container: Container
    variables: Variables

    def lengths(self, statement: ast.stmt, following: list[ast.stmt]) -> Iterator[int]:
        """The lengths to which this one statement keeps the container."""
        nodes = own_nodes(statement)
        is_test = isinstance(statement, ast.If | ast.While)
        if not is_test and not any(map(self.container.is_named_by, nodes)):
            return
        branches = self._branches(statement, following)
        is_measured = any(map(self.container.is_measured_by, nodes))
        for node in nodes:
            match node:
                case ast.Subscript(whole, ast.Slice() as part, ast.Del()) if self.container.is_named_by(whole):
                    yield self._left_without(part)
                # A loop over `sorted(best)[:-5]` that removes what it visits.
                case ast.Subscript(whole, ast.Slice() as part) if isinstance(statement, ast.For):
                    if _Change.LOSES in branches.then and self.container.is_in(whole):
                        yield self._left_without(part)
            for target, value in _assignments(node):
                if self.container.is_replaced_by(target):
                    yield from self._kept_by(value)
            if is_measured:
                yield self._tested_length(node, branches)
            elif is_test:
                yield self._indirect_length(node, branches)

    def _length(self, node: ast.expr | None, sign: int = 1) -> int:
        """With a sign of -1, the 5 of `-5`."""
        if node is None or _starts_with_minus(node) != (sign < 0):
            return 0
        length = sign * self.variables.number(node)
        return COMPUTED if math.isnan(length) else int(length) if 1 <= length < COMPUTED else 0

    def _left_without(self, part: ast.Slice) -> int:
        """`[:-5]` or `[5:]`"""
        return self._length(part.upper, -1) if not part.lower else 0 if part.upper else self._length(part.lower)

    def _kept_by(self, value: ast.expr) -> list[int]:
        """`best[-5:]`, `sorted(best + [entry])[:5]` or `heapq.nlargest(5, best)`"""
        lengths = []
        for node in ast.walk(value):
            match node:
                case ast.Call(args=[count, items, *_]) if _called(node) in ("nlargest", "nsmallest"):
                    lengths.append(self._length(count) if self.container.is_in(items) else 0)
                case ast.Subscript(whole, ast.Slice(lower, upper)) if self.container.is_sliced_by(whole):
                    if lower and not upper and not _starts_with_minus(lower) and self.container.is_named_by(whole):
                        return []  # `kept[:at] + [entry] + kept[at:]` only inserts
                    lengths.append(self._length(upper) if not lower else 0 if upper else self._length(lower, -1))
        return lengths

    def _tested_length(self, node: ast.AST, branches: _Branches) -> int:
        """`len(best) > 5`, `5 < len(best)`, `len(best) % 100`, or the excess in `len(best) - 5`"""
        match node:
            case ast.BinOp(left, ast.Sub() | ast.Mod(), right) if self.container.is_measured_by(left):
                return self._length(right) if _Change.LOSES in branches.then | branches.otherwise else 0
            case ast.Compare(first, signs, others):
                return max(
                    self._compared_length(left, type(sign), right, branches)
                    or self._compared_length(right, _MIRRORED.get(type(sign)), left, branches)
                    for left, sign, right in zip([first, *others], signs, others, strict=False)
                )
        return 0

    def _compared_length(self, size: ast.expr, sign: type | None, limit: ast.expr, branches: _Branches) -> int:
        is_scaled = False
        while isinstance(size, ast.BinOp) and isinstance(size.op, ast.Add | ast.Mult | ast.Div | ast.FloorDiv):
            is_scaled |= not isinstance(size.op, ast.Add)
            size = size.left
        if sign not in (*_MIRRORED, ast.NotEq) or not self.container.is_measured_by(size):
            return 0
        when_full, when_short = branches.then, branches.otherwise
        if sign in (ast.Lt, ast.LtE, ast.NotEq):
            when_full, when_short = when_short, when_full
        # `while len(best) < n: best.append(...)` says how long the loop runs, which may be the whole job.
        is_enforced = _Change.LOSES in when_full or (_Change.GAINS in when_short and not branches.is_loop)
        length = self._length(limit) if is_enforced else 0
        return COMPUTED if length and is_scaled else length

    def _indirect_length(self, node: ast.AST, branches: _Branches) -> int:
        """For a test of something other than the length. The container is taken to gain an item per count."""
        length = 0
        match node:
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]) if self.container.is_in(node):
                # A budget of bytes or of age: `while window[0].time < now - 60`
                return COMPUTED if branches.is_loop and _Change.LOSES in branches.then else 0
            case ast.BinOp(_, ast.Mod(), period) if _Change.EMPTIED in branches.then:  # if step % 100 == 0
                length = self._length(period)
            case ast.Compare(counter, [ast.Gt() | ast.GtE()], [start]) if _Change.LOSES in branches.then:
                count = self.variables.number(counter)  # if step >= 100
                length = self._length(start) if count.is_integer() and 1 <= count <= self._length(start) else 0
        return 0 if length == COMPUTED else length

    def _branches(self, statement: ast.stmt, following: list[ast.stmt]) -> _Branches:
        if not isinstance(statement, ast.If | ast.While | ast.For):
            return _Branches(self._changes([statement]), _Change.NONE, is_loop=False)
        exits_early = any(isinstance(each, ast.Continue | ast.Return) for each in statement.body)
        otherwise = statement.orelse or (following if exits_early else [])
        return _Branches(self._changes(statement.body), self._changes(otherwise), isinstance(statement, ast.While))

    def _changes(self, statements: Iterable[ast.stmt]) -> _Change:
        changes = _Change.NONE
        for node in (node for statement in statements for node in ast.walk(statement)):
            match node:
                case ast.Call(ast.Attribute(owner, method)) if self.container.is_named_by(owner):
                    changes |= _METHODS.get(method, _Change.NONE)
                case ast.Call(args=[first, *_]) if _called(node) in _HEAP_CALLS and self.container.is_named_by(first):
                    changes |= _HEAP_CALLS[_called(node)]
                case ast.Subscript(whole, _, ast.Store()) if self.container.is_named_by(whole):
                    changes |= _Change.GAINS
                case ast.Subscript(whole, _, ast.Del()) if self.container.is_named_by(whole):
                    changes |= _METHODS["clear"] if self.container.is_replaced_by(node) else _Change.LOSES
            for target, value in _assignments(node):
                if self.container.is_replaced_by(target):
                    changes |= _Change.LOSES if self.container.is_in(value) else _METHODS["clear"]
        return changes
