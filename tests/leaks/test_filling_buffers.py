"""A container that is still filling grows as a leak does. Its code says which it is, however the cut is spelt."""

import gc
import sys
import textwrap
from pathlib import Path

import pytest

LOOP = """\
import heapq, time
import torch, stepscope
keep, kept, table, nested = 40, [], {}, {"recent": [], "all": []}
for step in range(14):
    item = torch.ones(1 << 14)
%s
    stepscope.step()
"""
ADD = "kept.append(item)\n"

# Each with the number of items at which it stops, or None when the program computes that.
CUT = {
    "wrapped_slice": (ADD + "kept = sorted(\n    kept,  # the best (first\n    key=id,\n)[:keep]", 40),
    "wrapped_test": (ADD + "if (\n    step\n    and len(kept) > keep\n):\n    kept.pop(0)", 40),
    "wrapped_call": (ADD + "kept = heapq.nlargest(\n    keep,\n    kept,\n    key=id,\n)", 40),
    "backslash": (ADD + "kept = \\\n    kept[-keep:]", 40),
    "after_a_string": (ADD + 'note = """(\n#"""; mark = "#("; del kept[:-keep]', 40),
    "length_in_a_variable": (ADD + "size = len(kept)\nif size > keep:\n    kept.pop(0)", 40),
    "excess_in_a_variable": (ADD + "excess = len(kept) - keep\nif excess > 0:\n    del kept[:excess]", 40),
    "excess_popped": (ADD + "for _ in range(max(0, len(kept) - keep)):\n    kept.pop(0)", 40),
    "flag": (ADD + "full = len(kept) >= keep\nif full:\n    del kept[0]", 40),
    "ranked_then_cut": (ADD + "ranked = sorted(kept, key=id)\ntop = ranked[:keep]\nkept = top", 40),
    "limit_first": (ADD + "if keep < len(kept):\n    kept.pop(0)", 40),
    "room_for_one": ("if len(kept) + 1 > keep:\n    kept.pop(0)\n" + ADD, 40),
    "ring": ("if len(kept) >= keep:\n    kept[step % keep] = item\nelse:\n    " + ADD, 40),
    "early_exit": (ADD + "if len(kept) <= keep:\n    stepscope.step()\n    continue\nkept.pop(0)", 40),
    "old_keys": ("table[step] = item\nfor old in sorted(table)[:-keep]:\n    del table[old]", 40),
    "flushed_by_length": (ADD + "if len(kept) % keep == 0:\n    kept.clear()", 40),
    "flushed_by_step": (ADD + "if (step + 1) % keep == 0:\n    kept = []", 40),
    "popped_after_a_step": (ADD + "if step >= keep:\n    kept.pop(0)", 40),
    "in_a_dict": ('nested["recent"].append(item)\ndel nested["recent"][:-keep]', 40),
    "under_any_key": ('nested["recent"].append(item)\nfor key in nested:\n    nested[key] = nested[key][-keep:]', 40),
    "by_an_alias": ('recent = nested["recent"]\nrecent.append(item)\nif len(recent) > keep:\n    recent.pop(0)', 40),
    "by_age": ("kept.append((time.time(), item))\nwhile kept[0][0] < time.time() - 3600:\n    kept.pop(0)", None),
    "by_bytes": (ADD + "while sum(each.nbytes for each in kept) > 1 << 30:\n    kept.pop(0)", None),
}
UNCUT = {
    "plain": ADD,
    "measured": ADD + "size = len(kept)\nif size > keep:\n    print(size)",
    "copy_cut": ADD + "latest = kept[-keep:]\nif len(latest) > keep:\n    latest.pop()",
    "other_key": 'nested["all"].append(item)\ndel nested["recent"][:-keep]',
    "in_a_string": ADD + '"""\nkept = kept[-keep:]\n"""',
    "other_flushed": ADD + "if step % keep == 0:\n    table.clear()",
    "popped_now_and_then": ADD + "if step % keep == 39:\n    kept.pop()",
    "last_item_read": ADD + "if step > 1000:\n    print(kept[len(kept) - 20])",
    "skipped_while_short": ADD + "if len(kept) < keep:\n    stepscope.step()\n    continue\ntable.clear()",
}
CUT_WITHOUT_SOURCE = ["wrapped_test", "backslash", "excess_in_a_variable", "ring_of_calls", "in_a_function"]
BODIES = {
    **{name: body for name, (body, _) in CUT.items()},
    **UNCUT,
    "ring_of_calls": "heapq.heappush(kept, (step, item))\nif len(kept) > keep:\n    heapq.heappop(kept)",
    "in_a_function": ADD + "def prune():\n    del kept[:-keep]\nprune()",
}
UNCUT_WITHOUT_SOURCE = ["plain", "measured", "copy_cut", "other_flushed"]


def record_all(folder):
    import torch  # noqa: F401

    import stepscope

    gc.freeze()
    cases = [(name, True) for name in (*CUT, *UNCUT)]
    for name, has_source in cases + [(name, False) for name in CUT_WITHOUT_SOURCE + UNCUT_WITHOUT_SOURCE]:
        text = LOOP % textwrap.indent(BODIES[name], "    ")
        path = folder / f"{name}.py"
        path.write_text(text)
        module = sys.modules["job"] = type(sys)("job")
        module.__file__ = str(path) if has_source else "<stdin>"
        stepscope.start(folder / (name if has_source else f"{name}-stdin"))
        exec(compile(text, module.__file__, "exec"), vars(module))
        stepscope.stop()


@pytest.fixture(scope="module")
def verdict(tmp_path_factory):
    from forked import run_script
    from helpers import ask

    folder = tmp_path_factory.mktemp("buffers")
    run_script(__file__, folder)

    def of(name):
        answer = ask("leaks", folder / name)
        (growth,) = [each for each in answer["leaks"] + answer["growth"] if each["held_by"]]
        return growth["verdict"], growth["reason"]

    return of


@pytest.mark.parametrize("name", CUT)
def test_a_container_that_is_cut_back_is_not_accused(verdict, name):
    found, reason = verdict(name)
    limit = CUT[name][1]
    assert found == "undecided"
    assert (f"stop at {limit} items" if limit else "that the program computes") in reason


@pytest.mark.parametrize("name", CUT_WITHOUT_SOURCE)
def test_nor_when_its_code_has_no_source(verdict, name):
    assert verdict(f"{name}-stdin")[0] == "undecided"


@pytest.mark.parametrize("name", [*UNCUT, *(f"{name}-stdin" for name in UNCUT_WITHOUT_SOURCE)])
def test_code_that_only_looks_like_a_cut_excuses_nothing(verdict, name):
    assert verdict(name)[0] == "leak"


if __name__ == "__main__":
    record_all(Path(sys.argv[1]))
