"""States which blocks are parameters, buffers, gradients, optimizer state and inputs.

This happens on the first steps and then ever more rarely; the analysis carries it over to the other steps by allocation
site (docs/reference/memory.md). Only models and optimizers are remembered, weakly. No tensor is.
"""

import weakref
from collections.abc import Iterator
from typing import Any

import torch

from stepscope import _earlier_tensors, _memory_left, _native, _observers
from stepscope._observers import Moment
from stepscope._storages import gradient_of, instances_of, is_tensor, own_attributes, place_of, storages_of, tensors_in

_SPACING = 8  # once the first steps are over, each look comes this many times later than the one before
_FIRST_UPDATES = 12
_FIRST_CALLS = 4
_NEWCOMERS = 16  # models and optimizers that each get a census of their own
_MOST_SEARCHES = 3  # of the whole heap, for models
_DEEPEST_MODEL = 32
_MOST_VISITS = 20_000
_SHARED_HEADER_SIZE = 64  # see src/probes/torch/memory.h
_BASE: Any = torch._C.TensorBase

_Known = dict[int, weakref.ref[Any]]
_models: _Known = {}
_optimizers: _Known = {}


def _remember(known: _Known, subject: object) -> bool:
    """Whether it is new."""
    if len(known) >= 1024 and len(known).bit_count() == 1:
        _living(known)
    reference = known.get(id(subject))
    is_new = reference is None or reference() is not subject
    if is_new:
        known[id(subject)] = weakref.ref(subject)
    return is_new


def _living(known: _Known) -> list[Any]:
    for key, reference in list(known.items()):
        if reference() is None:
            known.pop(key, None)
    return [subject for reference in list(known.values()) if (subject := reference()) is not None]


def _entries(table: Any) -> list[tuple[Any, Any]]:
    if issubclass(type(table), dict):
        return list(dict.items(table))
    # A scripted module keeps its tables in C++.
    return list(table.items()) if type(table).__module__ == "torch.jit._script" else []


def _modules_of(models: list[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The path and attributes of every module, once."""
    seen: set[int] = set()
    waiting = [(_native.model_name(model), model) for model in reversed(models)]
    while waiting:
        path, module = waiting.pop()
        if module is not None and id(module) not in seen:
            seen.add(id(module))
            attributes = own_attributes(module)
            yield path, attributes
            waiting += ((f"{path}.{name}", child) for name, child in reversed(_entries(attributes.get("_modules"))))


def _with_wrapped(optimizers: list[Any]) -> list[dict[str, Any]]:
    """The attributes of each, and of those that it wraps, as ZeroRedundancyOptimizer does."""
    found = {id(each): own_attributes(each) for each in optimizers}
    for attributes in list(found.values()):
        inner = (each for each in list(attributes.values()) if issubclass(type(each), torch.optim.Optimizer))
        found.update((id(each), own_attributes(each)) for each in inner)
    return list(found.values())


def _updated_by(optimizer_attributes: dict[str, Any]) -> Iterator[Any]:
    groups = optimizer_attributes.get("param_groups")
    for group in groups if type(groups) is list else ():
        tensors = dict.get(group, "params") if issubclass(type(group), dict) else None
        yield from filter(is_tensor, tensors if type(tensors) is list else ())


def _find_models_of(parameters: set[int]) -> None:
    """For a model whose own call is never seen: it runs inside compiled code, or through another method."""
    modules = {id(each): each for each in reversed(instances_of(torch.nn.Module, _native.pause_budget() // 4))}
    attributes = {key: own_attributes(module) for key, module in modules.items()}
    parents = {id(child): key for key in modules for _, child in _entries(attributes[key].get("_modules"))}
    for key in modules:
        if any(id(tensor) in parameters for _, tensor in _entries(attributes[key].get("_parameters"))):
            root = key
            for _ in range(_DEEPEST_MODEL):
                root = parents.get(root, root)
            _remember(_models, modules[root])


def _tag(storage: torch.UntypedStorage, place: tuple[str, int], owner: str, name: str) -> None:
    device, address = place
    if not address or _native.tag_owner(device, address, owner, name):
        return
    if _earlier_tensors.adopt_borrowed(storage):
        _native.tag_owner(device, address, owner, name)
    elif device == "cpu" and storage.is_shared():
        _native.tag_owner(device, address - _SHARED_HEADER_SIZE, owner, name)


class _Census:
    """Tags the storages of all known models and optimizers. A shared storage goes to the first owner found."""

    def __init__(self) -> None:
        self._stated: set[tuple[str, int]] = set()
        self._parameters: dict[int, tuple[str, Any]] = {}

    def take(self) -> None:
        for path, attributes in _modules_of(_living(_models)):
            for name, tensor in _entries(attributes.get("_parameters")):
                if is_tensor(tensor):
                    self._parameters.setdefault(id(tensor), (f"{path}.{name}", tensor))
                    self._state(tensor, "parameter", f"{path}.{name}")
            for name, tensor in _entries(attributes.get("_buffers")):
                if is_tensor(tensor):
                    self._state(tensor, "buffer", f"{path}.{name}")
        optimizers = _with_wrapped(_living(_optimizers))
        self._state_loose_parameters(optimizers)
        for name, tensor in self._parameters.values():
            if _BASE.is_leaf.__get__(tensor) and (gradient := gradient_of(tensor)) is not None:
                self._state(gradient, "gradient", f"{name}:grad")
        for attributes in optimizers:
            self._state_optimizer(attributes)
        _native.note("census", "")

    def _state(self, tensor: Any, owner: str, name: str) -> None:
        for storage in storages_of(tensor):
            place = place_of(storage)
            if place not in self._stated:
                self._stated.add(place)
                _tag(storage, place, owner, name)

    def _state_loose_parameters(self, optimizers: list[dict[str, Any]]) -> None:
        """Those that an optimizer updates and no model has: the user's own tensors, or fp32 master weights."""
        updated = {id(tensor): tensor for attributes in optimizers for tensor in _updated_by(attributes)}
        loose = [tensor for key, tensor in updated.items() if key not in self._parameters]
        if not loose:
            return
        copied = [
            (name, _BASE.numel(tensor))
            for key, (name, tensor) in self._parameters.items()
            if key not in updated and _BASE.requires_grad.__get__(tensor) and _BASE.element_size(tensor) < 4
        ]
        names_by_size: dict[int, list[str]] = {sum(size for _, size in copied): ["flat"]} if len(copied) > 1 else {}
        for name, size in reversed(copied):
            names_by_size.setdefault(size, []).append(name)
        for number, tensor in enumerate(loose):
            originals = names_by_size.get(_BASE.numel(tensor)) if _BASE.element_size(tensor) >= 4 else None
            owner = "optimizer_state" if originals else "parameter"
            name = f"{originals.pop()}:master" if originals else f"parameter {number}"
            self._parameters[id(tensor)] = (name, tensor)
            self._state(tensor, owner, name)

    def _state_optimizer(self, attributes: dict[str, Any]) -> None:
        for parameter, state in _entries(attributes.get("state")):
            name = self._parameters.get(id(parameter), ("state",))[0]
            for key, value in _entries(state) or [("", state)]:
                for tensor in (value,) if is_tensor(value) else tensors_in(value, _MOST_VISITS):
                    self._state(tensor, "optimizer_state", f"{name}:{key}" if type(key) is str else name)
        for key, value in list(attributes.items()):
            if key not in ("state", "param_groups", "defaults") and (is_tensor(value) or type(value) is list):
                for tensor in tensors_in(value, _MOST_VISITS):
                    self._state(tensor, "optimizer_state", key)


class _Schedule:
    """Decides, for one recording, when a census is worth its cost."""

    def __init__(self) -> None:
        self._newcomers = self._searches = 0
        self._forward_due = self._update_due = 1

    def _admits(self) -> bool:
        self._newcomers += 1
        return self._newcomers <= _NEWCOMERS or self._newcomers.bit_count() == 1

    def _look_for_models(self, optimizer: Any) -> None:
        if self._searches == _MOST_SEARCHES:
            return
        unknown = {id(tensor) for tensor in _updated_by(own_attributes(optimizer))}
        for _, attributes in _modules_of(_living(_models)):
            unknown.difference_update(id(tensor) for _, tensor in _entries(attributes.get("_parameters")))
        self._searches += bool(unknown) or self._newcomers >= _NEWCOMERS
        if unknown:
            _find_models_of(unknown)

    def before_forward(self, count: int, model: Any) -> int | None:
        _remember(_models, model)
        is_due = count >= self._forward_due
        if is_due:
            self._forward_due = 2 if count == 1 else count * _SPACING
        # Once there are updates, after_update() takes the regular censuses. Only a new model needs one here.
        if (self._update_due == 1) if is_due else self._admits():
            _Census().take()
        return self._forward_due

    def after_update(self, count: int, optimizer: Any) -> int | None:
        if _remember(_optimizers, optimizer) or count == 1:
            self._look_for_models(optimizer)
        is_due = count >= self._update_due
        if is_due or self._admits():
            _Census().take()
        if is_due:
            # State is complete after an optimizer's second step, and DDP has rebuilt its buckets by the third.
            rounds = 3 if torch.distributed.is_available() and torch.distributed.is_initialized() else 2
            settling = count < min(rounds * len(_living(_optimizers)), _FIRST_UPDATES)
            self._update_due = count + 1 if settling else count * _SPACING
        return self._update_due


def _state_inputs(count: int, subject: object) -> int:
    for tensor in tensors_in(subject, _MOST_VISITS):
        if _BASE.is_leaf.__get__(tensor) and not issubclass(type(tensor), torch.nn.Parameter):
            for storage in storages_of(tensor):
                _tag(storage, place_of(storage), "input", "")
    return count + 1 if count < _FIRST_CALLS else count * _SPACING


def _state_dataset(count: int, loader: object) -> int:
    return _state_inputs(count, own_attributes(loader).get("dataset"))


def _note_room(_count: int, _model: object) -> None:
    """For the estimate of the largest batch, should the very first step run out of memory."""
    _memory_left.note()


def attach() -> None:
    schedule = _Schedule()
    _observers.add(Moment.BEFORE_FORWARD, schedule.before_forward, on_new_subject=True, can_wait=True)
    _observers.add(Moment.AFTER_UPDATE, schedule.after_update, on_new_subject=True, can_wait=True)
    _observers.add(Moment.BEFORE_FORWARD, _note_room)
    _observers.add(Moment.ARGUMENTS, _state_inputs, can_wait=True)
    _observers.add(Moment.LOADER, _state_dataset, can_wait=True)
