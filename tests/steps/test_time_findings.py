"""Slow loops get the right finding at the right line, and healthy ones that look like them get none."""

import gc
import io
import json
import lzma
import os
import queue
import random
import runpy
import threading
import time

import pytest
import torch
from timed_loops import (
    BATCH,
    WIDTH,
    light_network,
    marked_line,
    network,
    on_a_busy_machine,
    place_of,
    record,
    slow_findings,
    spin,
    update,
)
from torch import nn
from torch.utils.data import DataLoader, Dataset

from helpers import ask, shared
from helpers import stepscope as command

STEPS = 30
FEATURES = torch.randn(BATCH, WIDTH)


def train(after_step=lambda step: None, inputs=lambda step: FEATURES, build=network):
    model, optimizer = build()
    for step in range(STEPS):
        update(model, optimizer, inputs(step))
        after_step(step)


class SlowBatches(Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        time.sleep(0.08)  # decoding
        return FEATURES


def slow_workers():
    model, optimizer = light_network()
    for inputs in DataLoader(SlowBatches(), batch_size=None, num_workers=2):  # here
        update(model, optimizer, inputs)


def slow_generator():
    def batches():
        for _ in range(STEPS):
            yield torch.stack([row * 2 + 1 for row in FEATURES.repeat(3, 1)])[:BATCH]

    model, optimizer = light_network()
    for inputs in batches():  # here
        update(model, optimizer, inputs)


def batches_made_in_the_loop():
    model, optimizer = light_network()
    for _ in range(STEPS):
        time.sleep(0.02)  # here
        update(model, optimizer, FEATURES)


def batches_made_in_many_lines():
    weight = torch.randn(WIDTH, 4, requires_grad=True)
    for _ in range(12):
        time.sleep(0.004)
        time.sleep(0.004)
        time.sleep(0.012)  # here
        time.sleep(0.004)
        (FEATURES @ weight).sum().backward()


def slow_producer():
    made = queue.Queue()
    threading.Thread(target=lambda: [made.put(time.sleep(0.03) or FEATURES) for _ in range(12)]).start()
    model, optimizer = light_network()
    for _ in range(12):
        inputs = made.get()  # here
        update(model, optimizer, inputs)


def reports_after_every_step():
    model, optimizer = light_network()
    for _ in range(STEPS):
        update(model, optimizer, FEATURES)
        time.sleep(0.02)  # here


def uploads_in_chunks():
    def chunks():
        for _ in range(5):
            yield time.sleep(0.02)  # here

    model, optimizer = light_network()
    for step in range(STEPS):
        update(model, optimizer, FEATURES)
        for _ in chunks() if step % 6 == 5 else ():
            pass


def reports_from_a_generator():
    def rows():
        yield str(time.sleep(0.1))  # here

    model, optimizer = light_network()
    for step in range(STEPS):
        update(model, optimizer, FEATURES)
        if step % 6 == 5:
            "".join(rows())


def reports_before_backward():
    model, optimizer = light_network()
    for step in range(STEPS - 1):
        loss = model(FEATURES).sum()
        if step % 10 == 9:
            time.sleep(0.2)  # here
        loss.backward()
        optimizer.step()


def compressed_saves():
    def save(step):
        if step % 10 == 9:
            buffer = io.BytesIO()
            torch.save(FEATURES, buffer)
            lzma.compress(buffer.getvalue())  # here

    train(save, build=light_network)


def checkpoints():
    def save_checkpoint(step):
        if step % 5 == 4:
            time.sleep(0.1)  # here

    train(save_checkpoint, build=light_network)


def collections():
    def collect(step):
        if step % 7 == 6:
            gc.collect()  # here

    train(collect, build=light_network)


def irregular_reports():
    def report(step):
        if step in (4, 9, 20, 23):
            time.sleep(0.1)  # here

    train(report, build=light_network)


def reports_from_the_first_step():
    train(lambda step: step % 15 or time.sleep(0.15), build=light_network)  # here


def reports_in_many_lines():
    def report(step):
        if step % 10 == 9:
            time.sleep(0.03)
            time.sleep(0.03)
            time.sleep(0.08)  # here
            time.sleep(0.03)
            time.sleep(0.03)

    train(report, build=light_network)


def reports_in_a_gradient_hook():
    model, optimizer = light_network()
    model.weight.register_hook(lambda _: time.sleep(0.1) if step % 6 == 5 else None)  # here
    for step in range(STEPS):  # noqa: B007
        update(model, optimizer, FEATURES)


def saves_and_then_validates():
    model, optimizer = light_network()
    for step in range(STEPS):
        update(model.train(), optimizer, FEATURES)
        if step % 6 == 5:
            time.sleep(0.1)  # here
            with torch.no_grad():
                model.eval()(FEATURES)


def mostly_validates():
    model, optimizer = light_network()
    for step in range(STEPS):
        update(model.train(), optimizer, FEATURES)
        with torch.no_grad():
            for _ in range(150 if step % 6 == 5 else 0):
                model.eval()(FEATURES)  # here


def fused_cell():
    cell = nn.GRUCell(8, 8)
    optimizer = torch.optim.SGD(cell.parameters(), lr=0.01)
    for _ in range(8):
        hidden = None
        for token in torch.randn(40, 2, 8):
            hidden = cell(token, hidden)  # here
        hidden.sum().backward()
        optimizer.step()


def unrolled_cell():
    cell = nn.RNNCell(8, 8)
    optimizer = torch.optim.SGD(cell.parameters(), lr=0.01)
    for _ in range(12):
        hidden = torch.zeros(2, 8)
        for token in torch.randn(100, 2, 8):
            hidden = torch.tanh(token @ cell.weight_ih + hidden @ cell.weight_hh)  # here
        hidden.sum().backward()
        optimizer.step()


def tiny():
    model = nn.Sequential(*(layer for _ in range(16) for layer in (nn.Linear(16, 16), nn.ReLU())))
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(STEPS):
        optimizer.zero_grad()
        model(torch.randn(4, 16)).sum().backward()
        optimizer.step()  # here


def growing_graph():
    layer = nn.Linear(WIDTH, WIDTH)
    hidden = FEATURES[:64]
    for _ in range(STEPS):
        hidden = layer(hidden).tanh()  # here
        hidden.sum().backward(retain_graph=True)


def growing_history():
    history = []

    def summarise(step):
        history.append(step)
        for _ in history:
            time.sleep(0.001)  # here

    train(summarise, build=light_network)


@pytest.mark.parametrize(
    ("loop", "kind", "words"),
    [
        (slow_workers, "input", "2 workers, busy"),
        (slow_generator, "input", "no worker processes"),
        (batches_made_in_the_loop, "input", "before the forward pass"),
        (batches_made_in_many_lines, "input", "before the forward pass"),
        (slow_producer, "input", "its producer"),
        (reports_after_every_step, "python-code", "outside the model"),
        (uploads_in_chunks, "periodic-stall", "Python code"),
        (reports_from_a_generator, "periodic-stall", "Python code"),
        (reports_before_backward, "periodic-stall", "Python code"),
        (compressed_saves, "periodic-stall", "one step in 10"),
        (checkpoints, "periodic-stall", "saving a checkpoint"),
        (collections, "periodic-stall", "garbage collection"),
        (irregular_reports, "periodic-stall", "Python code"),
        (reports_from_the_first_step, "periodic-stall", "one step in 15"),
        (reports_in_many_lines, "periodic-stall", "Python code"),
        (reports_in_a_gradient_hook, "periodic-stall", "Python code"),
        (saves_and_then_validates, "periodic-stall", "Python code"),
        (mostly_validates, "evaluation", "evaluation"),
        (fused_cell, "small-ops", "GRUCell"),
        (unrolled_cell, "small-ops", "whole tensors"),
        (tiny, "small-ops", "fused=True"),
        (growing_graph, "drift", "detach()"),
        (growing_history, "drift", "growth is in other"),
    ],
)
@on_a_busy_machine
def test_slow_loops(loop, kind, words):
    capture = record(loop)
    findings = slow_findings(capture)
    assert [finding["kind"] for finding in findings] == [kind]
    finding = findings[0]
    assert place_of(finding) == marked_line(loop, "here")
    assert words in " ".join(finding[part] for part in ("message", "evidence", "fix"))
    assert 0 < finding["gain_us"] < ask("steps", capture)["ranks"][0]["mean_us"] or loop is mostly_validates
    assert finding["message"] in command("summary", capture).stdout
    if loop is slow_workers:
        assert "{}:{}".format(*marked_line(SlowBatches, "decoding")) in finding["evidence"]


class BriefReads(Dataset):
    def __len__(self):
        return 16 * STEPS

    def __getitem__(self, index):
        time.sleep(0.001)  # reading
        return FEATURES[0]


@on_a_busy_machine
def test_reads_that_are_shorter_than_the_time_between_samples_keep_their_line():
    def loop():
        model, optimizer = light_network()
        for inputs in DataLoader(BriefReads(), batch_size=16):
            update(model, optimizer, inputs)

    (finding,) = slow_findings(record(loop))
    assert "{}:{}".format(*marked_line(BriefReads, "reading")) in finding["evidence"]


def one_long_pause():
    train(lambda step: step == 14 and time.sleep(0.4))


def brief_logging():
    train(lambda step: step % 5 == 4 and spin(0.001))


def growing_batches():
    train(inputs=lambda step: FEATURES.repeat(8, 1)[: 64 + 40 * step])


def occasional_long_batches():
    train(inputs=lambda step: FEATURES.repeat(6 if step % 5 == 4 else 1, 1))


def random_lengths():
    lengths = random.Random(1)
    train(inputs=lambda _step: FEATURES.repeat(4, 1)[: lengths.randint(64, 768)])


def periodic_validation():
    model, optimizer = network()
    for step in range(STEPS):
        update(model.train(), optimizer, FEATURES)
        if step % 6 == 5:
            with torch.no_grad():
                for _ in range(6):
                    model.eval()(FEATURES)


def unfrozen_halfway():
    model, optimizer = network()
    for step in range(STEPS):
        model[0].requires_grad_(step >= STEPS // 2)
        update(model, optimizer, FEATURES)


def a_generator_every_fifth_step():
    critic, generator = network(), network()
    for step in range(STEPS):
        update(*critic, FEATURES)
        if step % 5 == 0:
            generator[0](FEATURES.repeat(3, 1)).sum().backward()
            generator[1].step()


def updates_by_hand():
    model, _ = network()
    for _ in range(12):
        model(FEATURES[:4]).sum().backward()
        for parameter in model.parameters():
            parameter.data -= 1e-3 * parameter.grad / (parameter.grad.square() + 1).sqrt().exp()


def small_transformer():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128), 2, enable_nested_tensor=False)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(12):
        update(model, optimizer, torch.randn(32, 16, 64))


@pytest.mark.parametrize(
    "loop",
    [
        train,
        one_long_pause,
        brief_logging,
        growing_batches,
        occasional_long_batches,
        random_lengths,
        periodic_validation,
        unfrozen_halfway,
        a_generator_every_fifth_step,
        updates_by_hand,
        small_transformer,
    ],
)
@on_a_busy_machine
def test_healthy_loops(loop):
    assert slow_findings(record(loop)) == []


@on_a_busy_machine
def test_a_rival_for_the_core_is_not_the_scripts_fault():
    """Every fifth step shares its core with three other processes, which is a stall with a perfect rhythm."""
    cores = os.sched_getaffinity(0)
    wake, woken = os.pipe()

    def rival():
        while os.read(wake, 1) == b"+":
            spin(0.03)
        os._exit(0)

    def after_step(step):
        if step % 5 == 4:
            os.write(woken, b"+++")
        spin(0.01)

    os.sched_setaffinity(0, {min(cores)})
    rivals = [os.fork() or rival() for _ in range(3)]
    try:
        capture = record(train, after_step)
    finally:
        os.sched_setaffinity(0, cores)
        os.write(woken, b"." * len(rivals))
        for child in rivals:
            os.waitpid(child, 0)
        os.close(wake)
        os.close(woken)
    if (delay := ask("steps", capture)["ranks"][0]["delay_us"]) is None:
        pytest.skip("this kernel does not say how long a thread waited for a core")
    assert delay > 2000
    assert "periodic-stall" not in [finding["kind"] for finding in slow_findings(capture)]


def test_too_many_threads(tmp_path):
    (tmp_path / "train.py").write_text(
        "import os\n"
        "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"
        "import torch\n"
        "torch.set_num_threads(4)\n"
        "weight = torch.randn(1000, 1000, requires_grad=True)\n"
        "for _ in range(8):\n"
        "    weight.sin().sum().backward()\n"
    )
    command("run", "-o", "capture", "train.py")
    (finding,) = (finding for finding in slow_findings("capture") if finding["kind"] == "threads")
    assert "4 threads on 1 core" in finding["message"]
    assert "set_num_threads(1)" in finding["fix"]


def test_an_imported_trace_gets_findings_and_names_what_it_lacks():
    answer = ask("summary", shared("corpus/pytorch/traces/old_2021_06_resnet50_memory.json.gz"))
    assert answer["findings"][0]["kind"] == "input"
    assert any("too few" in reason for reason in answer["unseen"])
    assert (answer["ranks"][0]["samples_per_s"], answer["ranks"][0]["delay_us"]) == (None, None)


@pytest.mark.parametrize(
    "name",
    ["audio_loader", "compressed_checkpoints", "pairwise_loss", "stateful_rnn", "variable_length", "accumulated_adam"],
)
@on_a_busy_machine
def test_scenarios(name, monkeypatch):
    truth = json.loads(shared("scenarios/truth.json").read_text())[f"{name}.py"]
    script = shared(f"scenarios/{name}.py")
    monkeypatch.setattr("sys.argv", [str(script)])
    capture = record(runpy.run_path, str(script))
    expected = truth["bottleneck"] or ("drift" if name == "stateful_rnn" else None)
    assert [finding["kind"] for finding in slow_findings(capture)] == ([expected] if expected else [])
    assert ask("steps", capture)["ranks"][0]["steps"] == truth["steps"]
