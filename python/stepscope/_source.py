"""Parses parts of the user's source from inside the job: with no warning, and only if there is time."""

import ast
import contextlib
import itertools
import linecache
import os
import re
import sys
import time
import tokenize
import warnings
from collections.abc import Iterator
from types import CodeType

from stepscope import _native, _observers

_LARGEST_FILE = 1 << 20  # characters; the rest is not read
# A parse cannot be interrupted, so these decide beforehand. Both are for dense code, such as a long list of numbers.
_NS_PER_CHARACTER = 2500  # to parse it
_NS_PER_NODE = 40_000  # to examine what is left of it
_PARSED_FILE = "<stepscope>"
_IGNORE_OUR_WARNINGS = ("ignore", None, Warning, re.compile(_PARSED_FILE), 0)
_WORD = re.compile(r"\w+")
_STATEMENT_START = re.compile(r"([ \t]*)(?!(?:else|elif|except|finally)\b)[\w@]")


@contextlib.contextmanager
def ignoring_errors() -> Iterator[None]:
    """Source may be missing, edited or too deeply nested, and other threads may change what we are reading."""
    try:
        yield
    except Exception as error:
        if _observers.raised_by_signal_handler(error):
            raise


def lines_of(path: str) -> list[str]:
    """Empty when there is no source."""
    with ignoring_errors():
        if os.path.isfile(path):  # opening a pipe could block, or take the program's input
            with tokenize.open(path) as file:
                return file.read(_LARGEST_FILE).split("\n")
        # IPython leaves a cell's lines here. linecache.getlines() could call a module's loader.
        return [line.rstrip("\n") for line in linecache.cache[path][2]]  # type: ignore[misc]
    return []


def changed_since(path: str, moment: float) -> bool:
    return os.path.isfile(path) and os.path.getmtime(path) > moment


def _parse(text: str) -> list[ast.stmt]:
    # Not catch_warnings(): it affects other threads, and makes the program repeat warnings that it has shown.
    filters = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    assert isinstance(filters, list)
    filters.insert(0, _IGNORE_OUR_WARNINGS)
    try:
        return _native.parse(text, _PARSED_FILE).body
    finally:
        filters.remove(_IGNORE_OUR_WARNINGS)


def _prune(body: list[ast.stmt], lines: list[str], names: set[str]) -> list[ast.stmt]:
    """Keeps the statements whose text has one of the names, and early exits. Adds the names that those assign to."""
    kept = []
    for statement in body:
        text = " ".join(lines[statement.lineno - 1 : statement.end_lineno])
        if isinstance(statement, ast.Continue | ast.Return) or not names.isdisjoint(_WORD.findall(text)):
            kept.append(statement)
            for part, field in blocks_of(statement):
                setattr(part, field, _prune(getattr(part, field), lines, names))
            targets = (node for target in getattr(statement, "targets", ()) for node in ast.walk(target))
            names.update(node.id for node in targets if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return kept


def blocks_of(statement: ast.stmt) -> list[tuple[ast.AST, str]]:
    """The node and the field of each list of statements directly beneath this one."""
    parts = (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ()))
    return [(part, field) for part in parts for field in ("body", "orelse", "finalbody") if hasattr(part, field)]


def can_parse(lines: list[str], deadline: int) -> bool:
    return bool(lines) and sum(map(len, lines)) * _NS_PER_CHARACTER < deadline - time.thread_time_ns()


def statements_with(name: str, lines: list[str], deadline: int) -> list[ast.stmt] | None:
    """Those that may concern the variable. None when the lines do not parse, or are too much to examine."""
    with ignoring_errors():
        if lines[0].startswith((" ", "\t")):
            lines = ["if True:", *lines]
        match statements := _parse("\n".join(lines)):
            case [ast.If(ast.Constant(True), body)]:
                statements = body
            # IPython turns a cell that begins with %%time into one call, with the cell's text as its argument.
            case [ast.Expr(ast.Call(ast.Attribute(attr="run_cell_magic"), [ast.Constant("time"), _, cell]))]:
                return statements_with(name, ast.literal_eval(cell).split("\n"), deadline)
        statements = _prune(statements, lines, {name})
        affordable = max(deadline - time.thread_time_ns(), 0) // _NS_PER_NODE
        nodes = ast.walk(ast.Module(statements, []))
        return None if any(itertools.islice(nodes, affordable, None)) else statements
    return None


def _block(lines: list[str], first: int, last: int) -> list[str]:
    """The statement that begins on line `first` and goes on at least to line `last`. Both count from 1."""
    start = _STATEMENT_START.match(lines[first - 1]) if 0 < first <= len(lines) else None
    if not start:
        return []
    later = ((number, _STATEMENT_START.match(lines[number])) for number in range(last, len(lines)))
    return lines[first - 1 : next((number for number, each in later if each and each.end() <= start.end()), None)]


def function_lines(lines: list[str], code: CodeType) -> list[str]:
    if sys.version_info >= (3, 11):
        last = max(end or 0 for _, end, _, _ in code.co_positions())
    else:
        last = max(line or 0 for _, _, line in code.co_lines())
    return _block(lines, code.co_firstlineno, max(last, code.co_firstlineno))


def top_level_lines(lines: list[str], line: int) -> list[str]:
    """The top-level statement that contains this line."""
    earlier = ((number, _STATEMENT_START.match(lines[number - 1])) for number in range(min(line, len(lines)), 0, -1))
    return _block(lines, next((number for number, each in earlier if each and not each[1]), 0), line)
