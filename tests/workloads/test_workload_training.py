"""The training loop, run in this process: it learns, resumes exactly and keeps its promises about precision."""

import math
from pathlib import Path

import pytest
import torch
import workload_data
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from stepscope.workloads import options, ranks, tasks, training
from stepscope.workloads.errors import WorkloadError


def job(line):
    torch.set_num_threads(1)
    return training.Job(options.parse(["--warmup=0", *line.split()]), ranks.Rank(0, 1, torch.device("cpu")))


def trained(line):
    made = job(line)
    made.run()
    return made


def scalars(folder, name):
    return [event.value for event in EventAccumulator(folder).Reload().Scalars(name)]


def predictions(finished):
    """On the whole data set, with batch norm's statistics taken from it as in training."""
    samples = finished.task.samples
    inputs, targets = samples.load([(index, 0) for index in range(len(samples))])
    with torch.no_grad():
        return finished.model(tasks.as_model_input(inputs, torch.float32)), targets


@pytest.mark.parametrize(
    "line",
    [
        "resnet18 --width 0.125 --epochs 25 --lr 0.03",
        "resnet50 --width 0.0625 --epochs 80 --optimizer adam",
        "mobilenetv2 --width 0.125 --epochs 40 --optimizer adam --lr 0.005",
    ],
)
def test_a_classifier_overfits_an_image_folder(tmp_path, line):
    workload_data.image_folder(tmp_path / "data")
    logits, labels = predictions(trained(f"{line} --data data --size 32 --batch-size 12 --no-augment --workers 0"))
    assert logits.argmax(dim=1).tolist() == labels.tolist()
    assert torch.nn.functional.cross_entropy(logits, labels) < 0.1 * math.log(3)


def test_unet256_overfits(tmp_path):
    workload_data.image_folder(tmp_path / "data")
    finished = trained("unet256 --data data/red --width 0.125 --epochs 20 --lr 0.004 --no-augment --workers 0")
    outputs, images = predictions(finished)
    wanted = tasks.as_model_input(images, torch.float32)
    error, error_of_grey = (outputs - wanted).abs(), (wanted.mean(dim=1, keepdim=True) - wanted).abs()
    painted = (wanted[:, :1] > 0).expand_as(wanted)
    assert error.mean() < 0.1 and error[painted].mean() < 0.2 * error_of_grey[painted].mean()


def surest_detection(offsets, scores, priors):
    """(left, top, right, bottom, class)"""
    best, label = divmod(scores.softmax(dim=1)[:, 1:].argmax().item(), scores.shape[1] - 1)
    centre = priors[best, :2] + 0.1 * offsets[best, :2] * priors[best, 2:]
    half = priors[best, 2:] * torch.exp(0.2 * offsets[best, 2:]) / 2
    return torch.tensor([*centre - half, *centre + half, label + 1])


def test_m2det_overfits(tmp_path):
    workload_data.voc(tmp_path / "data")
    schedule = "--epochs 50 --optimizer adam --lr 0.01 --lr-warmup 5 --lr-steps 40"
    finished = trained(
        f"m2det --data data --width 0.03125 --batch-size 3 {schedule} --no-augment --workers 0 --tensorboard log"
    )
    losses = scalars("log", "loss/total")
    assert losses[-1] < 0.25 * losses[0]
    (offsets, scores), objects = predictions(finished)
    found = [surest_detection(*pair, finished.task.losses.priors) for pair in zip(offsets, scores, strict=True)]
    assert (torch.stack(found) - objects[:, 0]).abs().amax(dim=1).median() < 0.1


@pytest.mark.parametrize(
    "line",
    [
        "tiny --optimizer rmsprop --fused",
        "transformer --amp O1 --half bfloat16 --fused",
        "transformer --amp O2 --loss-scale 128",
        "transformer --amp O2 --optimizer sgd --lr 0.1 --fused",
    ],
)
def test_the_loss_falls(line):
    small = "--width 0.125 --size 8 --classes 300 --batch-size 16" if "transformer" in line else ""
    trained(f"--lr 0.003 {line} {small} --steps 40 --tensorboard log")
    losses = scalars("log", "loss/total")
    assert len(losses) == 40 and sum(losses[-5:]) < 0.9 * sum(losses[:5])


@pytest.mark.parametrize(
    "line",
    [
        "mobilenetv2 --width 0.125 --size 32 --data data --workers 1 --lr-warmup 2e --lr-steps 5",  # dropout, crops
        "transformer --width 0.125 --size 8 --amp O2 --fused",
    ],
)
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, line):
    workload_data.image_folder(tmp_path / "data")
    whole = trained(f"{line} --batch-size 4 --steps 8").updater.state_dict()
    trained(f"{line} --batch-size 4 --steps 4 --checkpoint half.pt")
    resumed = trained(f"{line} --batch-size 4 --steps 8 --resume half.pt").updater.state_dict()
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_a_failed_save_keeps_the_last_checkpoint(monkeypatch):
    def fill_the_disk_at_step_4(state, file):
        if state["steps_done"] == 4:
            file.write(b"PK")
            raise OSError(28, "No space left on device")
        save(state, file)

    save = torch.save
    monkeypatch.setattr(torch, "save", fill_the_disk_at_step_4)
    with pytest.raises(WorkloadError, match=r"cannot write the checkpoint last\.pt: No space left"):
        trained("tiny --steps 6 --checkpoint last.pt --checkpoint-every 2")
    assert [path.name for path in Path().iterdir()] == ["last.pt"]
    assert job("tiny --steps 6 --resume last.pt").plan.steps == range(2, 6)


def test_a_checkpoint_replaces_only_a_checkpoint():
    torch.save({"weight": torch.ones(2)}, "mine.pt")
    with pytest.raises(WorkloadError, match=r"mine\.pt exists, and is not a checkpoint of stepscope bench"):
        trained("tiny --steps 2 --checkpoint mine.pt")
    assert list(torch.load("mine.pt")) == ["weight"]
    trained("tiny --steps 2 --checkpoint last.pt")
    trained("tiny --steps 3 --resume last.pt --checkpoint last.pt")
    assert torch.load("last.pt")["steps_done"] == 3


def test_a_checkpoint_of_another_job_or_a_torn_one_is_refused():
    trained("tiny --steps 2 --checkpoint last.pt")
    with pytest.raises(WorkloadError, match="batch-size 4, not 8"):
        job("tiny --batch-size 8 --resume last.pt")
    with pytest.raises(WorkloadError, match="has done 2 steps of 2"):
        job("tiny --steps 2 --resume last.pt")
    Path("last.pt").write_bytes(Path("last.pt").read_bytes()[:5000])
    with pytest.raises(WorkloadError, match=r"last\.pt is damaged"):
        job("tiny --resume last.pt")


def test_the_learning_rate_warms_up_and_steps_down():
    trained("tiny --batch-size 1024 --epochs 2 --lr 0.4 --lr-warmup 1e --lr-steps 5,7 --lr-gamma 0.5 --tensorboard log")
    assert scalars("log", "learning_rate") == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.4, 0.2, 0.2, 0.1])


def test_norm_layers_have_no_weight_decay():
    made = job("resnet18 --width 0.125 --size 32")
    decays = {
        weight: group["weight_decay"] for group in made.updater.optimizer.param_groups for weight in group["params"]
    }
    for layer in made.model.modules():
        for weight in layer.parameters(recurse=False):
            assert decays[weight] == (0 if isinstance(layer, torch.nn.BatchNorm2d) else 1e-4)


def test_o2_is_a_half_model_with_float32_masters():
    finished = trained("resnet18 --width 0.0625 --size 32 --batch-size 4 --amp O2 --loss-scale 8 --steps 2")
    for layer in finished.model.modules():
        for weight in layer.parameters(recurse=False):
            assert weight.dtype == (torch.float32 if isinstance(layer, torch.nn.BatchNorm2d) else torch.float16)
    for half, master in zip(finished.updater.halves, finished.updater.masters, strict=True):
        assert torch.equal(half, master.half()) and not torch.equal(half.float(), master)


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_a_scaled_update_equals_the_float32_one(level):
    def change(line):
        made = job(f"transformer --width 0.125 --size 8 --optimizer sgd --lr 1 --steps 1 {line}")
        weights = made.updater.optimizer.param_groups[0]["params"]
        before = torch.nn.utils.parameters_to_vector(weights).detach()
        made.run()
        return torch.nn.utils.parameters_to_vector(weights).detach() - before

    exact, mixed = change(""), change(f"--amp {level} --loss-scale 1024")
    assert 0 < (mixed - exact).norm() < 0.02 * exact.norm()


def test_an_overflow_skips_the_update_and_only_a_dynamic_scale_shrinks():
    untouched = job("tiny --amp O1").model.state_dict()
    fixed = trained("tiny --amp O1 --loss-scale 1e12 --steps 3 --optimizer sgd --fused")
    torch.testing.assert_close(fixed.model.state_dict(), untouched, rtol=0, atol=0)
    assert fixed.updater.scaler.get_scale() == pytest.approx(1e12)
    assert not any(state["momentum_buffer"].any() for state in fixed.updater.optimizer.state.values())
    dynamic = job("tiny --amp O1 --steps 3")
    dynamic.task.samples.targets *= 1e6
    dynamic.run()
    assert dynamic.updater.scaler.get_scale() == 2**13
