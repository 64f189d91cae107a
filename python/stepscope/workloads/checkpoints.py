"""Checkpoints that a crash cannot tear, and from which a job goes on exactly as it would have."""

import os
import pickle
import tempfile
from pathlib import Path
from typing import Any

import torch

from .errors import WorkloadError
from .options import Options
from .ranks import Rank
from .updates import Updater

# The options that decide which tensors a checkpoint holds, and which samples a step number stands for.
_FIXED_OPTIONS = ("name", "width", "size", "optimizer", "amp", "half", "batch_size", "world_size", "seed")


def _identity(options: Options, classes: int) -> dict[str, Any]:
    return {name.replace("_", "-"): getattr(options, name) for name in _FIXED_OPTIONS} | {"classes": classes}


def _load(path: Path, device: str) -> dict[str, Any] | None:
    """None unless it is an intact checkpoint of ours."""
    with path.open("rb") as file:
        try:
            state = torch.load(file, map_location=device, weights_only=True)
        except (RuntimeError, pickle.UnpicklingError, EOFError, OSError, ValueError, LookupError):
            return None
    return state if isinstance(state, dict) and isinstance(state.get("job"), dict) else None


class Checkpoints:
    def __init__(self, options: Options, classes: int, updater: Updater, rank: Rank) -> None:
        self.identity, self.updater, self.rank = _identity(options, classes), updater, rank

    def check_writable(self, path: Path) -> None:
        """Fails now rather than after the training."""
        if path.is_dir():
            raise WorkloadError(f"--checkpoint names a file, but {path} is a folder")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
            if path.exists() and not (path.is_file() and (not path.stat().st_size or _load(path, "meta"))):
                raise WorkloadError(f"{path} exists, and is not a checkpoint of stepscope bench; choose another name")
        except OSError as error:
            raise WorkloadError(f"cannot write the checkpoint {path}: {error.strerror}") from None

    def save(self, path: Path, steps_done: int) -> None:
        """Every rank calls it, and rank 0 writes."""
        random_states = self.rank.gather(self.rank.random_state())
        if self.rank.number != 0:
            return
        state = {"job": self.identity, "steps_done": steps_done, "random": random_states, **self.updater.state_dict()}
        partial = path.with_name(f".{path.name}.stepscope-partial")
        try:
            with partial.open("wb") as file:
                torch.save(state, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except (OSError, RuntimeError) as error:  # torch.save reports a failed write as either
            cause = error.__context__ if isinstance(error.__context__, OSError) else error
            raise WorkloadError(f"cannot write the checkpoint {path}: {getattr(cause, 'strerror', cause)}") from None
        finally:
            partial.unlink(missing_ok=True)

    def resume(self, path: Path) -> int:
        """Returns the number of steps that the checkpoint has behind it."""
        if not (state := _load(path, "cpu")):
            raise WorkloadError(f"{path} is damaged, or is not a checkpoint of stepscope bench")
        for name, value in self.identity.items():
            if (saved := state["job"].get(name)) != value:
                raise WorkloadError(f"{path} is from a job with {name} {saved}, not {value}")
        self.updater.load_state_dict(state)
        random_state = state["random"][self.rank.number]
        if random_state.shape == self.rank.random_state().shape:  # not so on another kind of device
            self.rank.set_random_state(random_state)
        return int(state["steps_done"])
