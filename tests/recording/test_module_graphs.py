"""Modules are named whatever graph they form, and however many a job makes."""

import random
from pathlib import Path

import torch
from recording_support import recorded
from torch import nn

import stepscope
from helpers import ask


class Leaf(nn.Module):
    def forward(self, x):
        return x.neg()


def calls_by_module(capture):
    rows = ask("ops", capture, "--by", "name,module")["ops"]
    return {row["module"]: row["count"] for row in rows if row["name"] == "aten::neg"}


def definitions_size(capture):
    return sum(path.stat().st_size for path in Path(capture).glob("*/definitions"))


def test_terms_that_refer_to_their_owner():
    class Term(nn.Module):
        def __init__(self, owner):
            super().__init__()
            self.owner = owner

        def forward(self, x):
            return Leaf()(x)

    class Loss(nn.Module):
        def __init__(self):
            super().__init__()
            self.terms = nn.ModuleList(Term(self) for _ in range(40))

        def forward(self, x):
            return sum(term(x) for term in self.terms)

    with recorded() as capture:
        assert Loss()(torch.ones(1)).item() == -40
    assert calls_by_module(capture) == {f"Loss.terms.{index}.Leaf": 1 for index in range(40)}


def test_a_random_walk_among_modules_that_all_call_each_other():
    chance = random.Random(0)

    class Node(nn.Module):
        def forward(self, x, depth):
            return chance.choice(self.others)(x, depth - 1) if depth else x.neg()

    nodes = [Node() for _ in range(4)]
    for node in nodes:
        node.others = nn.ModuleList(nodes)
    with recorded() as capture:
        for _ in range(1500):
            nodes[0](torch.ones(1), 12)
    calls = calls_by_module(capture)
    assert sum(calls.values()) == 1500
    assert len(calls) <= 4 * 4 * 128


def test_a_wide_list_in_any_order_and_after_a_change():
    class Experts(nn.Module):
        def __init__(self):
            super().__init__()
            self.experts = nn.ModuleList(Leaf() for _ in range(3000))

        def forward(self, x, order):
            return [self.experts[index](x) for index in order]

    model = Experts()
    with recorded() as capture:
        model(torch.ones(1), random.Random(0).sample(range(3000), 3000))
        model.experts[7] = Leaf()
        model.experts.append(Leaf())
        model(torch.ones(1), [7, 3000])
    assert calls_by_module(capture) == {f"Experts.experts.{index}": 1 + (index == 7) for index in range(3001)}


def test_an_optimizer_whose_class_is_made_in_every_step_ends_each_step():
    model = nn.Linear(4, 1)
    classes = [type("Wrapped", (torch.optim.SGD,), {}) for _ in range(4)]  # as when freed addresses are used again
    with recorded() as capture:
        for step in range(40):
            model(torch.ones(4)).backward()
            classes[step % 4](model.parameters(), lr=0.1).step()
    assert ask("steps", capture)["ranks"][0]["steps"] == 40


def test_modules_made_in_every_step_keep_one_name():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(2, 2), *(Leaf() for _ in range(20)))

        def forward(self, x):
            return self.layers[:11](x)

    model = Net()
    with recorded() as capture:
        for _ in range(300):
            with torch.no_grad():
                target = nn.Linear(2, 2)(torch.ones(1, 2))
            nn.MSELoss()(model(torch.ones(1, 2)), target).backward()
            torch.optim.SGD(model.parameters(), lr=0.0).step()
    forward_and_backward = 2 * 300
    assert calls_by_module(capture) == {f"Net.Sequential.{index}": forward_and_backward for index in range(1, 11)}
    (rank,) = ask("steps", capture)["ranks"]
    assert (rank["steps"], rank["evaluation"]) == (300, None)


def test_classes_and_code_with_new_names_stop_adding_definitions():
    def run(steps):
        with recorded() as capture:
            for step in range(steps):
                code = compile("lambda module, x: module(x)", f"<generated {step}>", "eval")
                eval(code)(type(f"Block{step}", (Leaf,), {})(), torch.ones(1))
                stepscope.step()
        return capture

    short, long = run(2000), run(4000)
    assert definitions_size(long) < definitions_size(short) + 8192
    calls = calls_by_module(long)
    assert sum(calls.values()) == 4000 and calls["Block0"] == 1 and calls["Block*"] > 2000
    assert ask("ops", long)["complete"]
