"""A holder's source is read inside the job. Whatever that source is like, the job must not notice."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
import time
import warnings

import pytest

from helpers import ask
from stepscope import _cuts, _trimming

SECOND = 1_000_000_000
CUT = "keep = 40\nkept = []\ndel kept[:-keep]\n"
LOOP = "keep, kept = 40, []\nfor step in range(1):\n    del kept[:-keep]\n    answer = read(globals())\n"


def length_in(module, reader=None, *, code=None, allowed=SECOND):
    return (reader or _trimming.Reader())(time.thread_time_ns() + allowed, ("kept", None, None, code, {}, module))


def load(path, source, **variables):
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    module = {"__file__": str(path), **variables}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(compile(path.read_bytes(), path, "exec"), module)
    return module


@pytest.mark.parametrize(
    "source",
    [
        ("# coding: latin-1\ngröße = 40\nkept = []\ndel kept[:-größe]\n").encode("latin-1"),
        ("# coding: shift_jis\nnote = 'ソ'\n" + CUT).encode("shift_jis"),
        CUT.encode("utf-8-sig"),
        CUT.replace("\n", "\r\n").encode(),
        ("\f\n" + CUT).encode(),
    ],
)
def test_any_encoding(tmp_path, source):
    assert length_in(load(tmp_path / "job.py", source)) == 40


def test_a_warning_of_the_parser_is_not_shown(tmp_path):
    module = load(tmp_path / "job.py", 'pattern = "\\d"\nsize = 1if pattern else 2\n' + CUT)
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        filters = list(warnings.filters)
        assert length_in(module) == 40
        assert warnings.filters == filters
    assert not shown


def test_none_of_the_programs_code_runs(tmp_path):
    calls = []

    class Watched(type):
        def __getattribute__(cls, name):
            calls.append(name)
            return super().__getattribute__(name)

    class Settings(metaclass=Watched):
        plain = 40
        computed = property(lambda _: calls.append("computed") or 40)

        def __getattribute__(self, name):
            calls.append(name)
            return super().__getattribute__(name)

    settings = Settings()
    for name, length in (("plain", 40), ("computed", _cuts.COMPUTED)):
        module = load(tmp_path / f"{name}.py", f"def cut():\n    del kept[:-settings.{name}]\n", settings=settings)
        calls.clear()
        assert length_in(module) == length
        assert not calls


def test_a_limit_is_evaluated_again_but_its_source_is_read_once(tmp_path):
    module = load(tmp_path / "job.py", CUT)
    reader = _trimming.Reader()
    assert length_in(module, reader) == 40
    module["keep"] = 60
    (tmp_path / "job.py").unlink()
    assert length_in(module, reader) == 60


@pytest.mark.parametrize(
    "edited", [None, "def (", "\0", "def other():\n    kept.append(1)\n", "def cut():\n    kept\n"]
)
def test_bytecode_stands_in_for_source_that_is_gone_or_edited(tmp_path, edited):
    path = tmp_path / "job.py"
    module = load(path, "def cut():\n    del kept[:-40]\n")
    reader = _trimming.Reader()
    path.unlink()
    if edited:
        path.write_text(edited)
        os.utime(path, (time.time() + 1,) * 2)
    assert length_in(module, reader) == _cuts.COMPUTED
    assert length_in(module, reader, code=module["cut"].__code__) == _cuts.COMPUTED


def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert length_in({"__file__": str(tmp_path / "pipe")}) == 0


def test_text_at_the_margin_does_not_end_a_function(tmp_path):
    source = 'class A:\n    @staticmethod\n    def cut():\n        note = """\nat the margin"""\n'
    source += "        del kept[:-40]\nb = 1\n"
    module = load(tmp_path / "job.py", source)
    assert length_in(module, code=module["A"].cut.__code__) == 40


@pytest.mark.parametrize("rows", [100, 1000, 3000, 30_000])
def test_a_large_file_is_read_in_the_time_allowed(tmp_path, rows):
    allowed = SECOND // 5

    def read(module):
        began = time.thread_time_ns()
        return length_in(module, allowed=allowed), time.thread_time_ns() - began

    table = "table = [kept := [],\n" + "1,1,1,1,1,1,1,1,\n" * rows + "]\n"
    length, took = load(tmp_path / "job.py", table + LOOP, read=read)["answer"]
    assert length == 40
    assert took < allowed


def test_with_no_time_left_there_is_no_answer(tmp_path):
    assert length_in(load(tmp_path / "job.py", CUT), allowed=-1) is None


def test_the_parse_starts_no_full_collection(tmp_path):
    module = load(tmp_path / "job.py", "table = [" + "(a := 1)," * 10_000 + "]\n" + CUT)
    gc.collect()
    before = [each["collections"] for each in gc.get_stats()]
    assert length_in(module) == 40
    assert sum(each["collections"] for each in gc.get_stats()) - sum(before) <= 2
    assert gc.isenabled()


def test_what_a_signal_handler_raises_reaches_the_program(tmp_path, monkeypatch):
    def time_out(_number, _frame):
        raise TimeoutError("the program's own")

    module = load(tmp_path / "job.py", CUT)
    monkeypatch.setattr("tokenize.open", lambda _: signal.raise_signal(signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, time_out)
    try:
        with pytest.raises(TimeoutError, match="the program's own"):
            length_in(module)
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_program_given_with_dash_c(tmp_path):
    program = f"""
        import torch, stepscope
        stepscope.start({str(tmp_path / "capture")!r}, level="light")
        kept = []
        for step in range(14):
            kept.append(torch.ones(1 << 14))
            del kept[:-40]
            stepscope.step()
        stepscope.stop()
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True)
    (growth,) = (each for each in ask("leaks", tmp_path / "capture")["growth"] if each["held_by"])
    assert growth["verdict"] == "undecided"
