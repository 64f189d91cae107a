"""Runs PyTorch's own operator samples (OpInfo) with and without the recorder, and compares all that a program can see.

    python scripts/opinfo.py                          every operator, in float32
    python scripts/opinfo.py add mm --samples 3 --dtypes float32 int64

Each run is a forked process, so the bare ones never load the recorder. Two bare runs fill fresh memory with different
bytes. What they disagree on for an operator is listed and not compared. Any other difference gives status 1.
"""

import argparse
import collections
import ctypes
import functools
import hashlib
import itertools
import os
import random
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

LEVELS = ("light", "ops", "full")
FILLS = (0x55, 0xAA)
M_PERTURB = -6  # mallopt's setting for the byte that fills fresh memory

Facts = dict[str, object]
Outcomes = dict[tuple[str, str, str], object]  # by operator, sample and kind of fact


def tensors_in(values: object) -> list[torch.Tensor]:
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def digest(value: object) -> str:
    """Bit for bit, so that NaN equals NaN and -0.0 does not equal 0.0."""
    if not isinstance(value, torch.Tensor):
        return repr(value)
    dense = value.detach().to_dense().resolve_conj().resolve_neg()
    flat = torch.empty(dense.shape, dtype=dense.dtype).copy_(dense)
    return hashlib.sha1(ctypes.string_at(flat.data_ptr(), flat.nbytes)).hexdigest()


def form(tensor: torch.Tensor, known: list[torch.Tensor]) -> tuple[object, ...]:
    """All but its values, with which of the known tensors it is or shares memory with."""
    place = (tensor.stride(), tensor.storage_offset()) if tensor.layout == torch.strided else None
    aliases = [(other is tensor, torch._C._is_alias_of(other, tensor)) for other in known]
    flags = tensor.requires_grad, tensor.is_conj(), tensor.is_neg(), tensor._is_view(), tensor._version
    return (
        str(tensor.dtype),
        str(tensor.layout),
        tuple(tensor.shape),
        place,
        aliases,
        flags,
        type(tensor.grad_fn).__name__,
    )


def note_results(facts: Facts, what: str, results: object, inputs: list[torch.Tensor]) -> None:
    facts[f"values of {what}"] = [digest(each) for each in tree_leaves(results)]
    facts[f"form of {what}"] = [form(each, inputs + tensors_in(results)) for each in tensors_in(results)]


def run_forward_and_backward(call: Callable[..., object], sample: Any, facts: Facts) -> None:
    inputs = tensors_in((sample.input, sample.args, sample.kwargs))
    leaves = [each for each in inputs if each.requires_grad]
    outputs = call(sample.input, *sample.args, **sample.kwargs)
    note_results(facts, "outputs", outputs, inputs)
    note_results(facts, "inputs", inputs, [])
    facts["random state"] = digest(torch.get_rng_state())
    ends = [each for each in tensors_in(outputs) if each.requires_grad]
    if leaves and ends:
        seeds = [torch.randn(each.shape, dtype=each.dtype) for each in ends]
        note_results(facts, "gradients", torch.autograd.grad(ends, leaves, seeds, allow_unused=True), seeds)


def observe(call: Callable[..., object], sample: Any) -> Facts:
    facts: Facts = {"error": None}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            run_forward_and_backward(call, sample, facts)
        except Exception as error:
            facts["error"] = type(error).__name__, re.sub(r"0x[0-9a-f]+", "", str(error))
    facts["warnings"] = [(each.category.__name__, str(each.message), each.filename, each.lineno) for each in caught]
    return facts


def on_a_copy(in_place: Callable[..., object], first: object, *rest: object, **keywords: object) -> object:
    return in_place(tree_map_only(torch.Tensor, torch.clone, first), *rest, **keywords)


def cases_of(op: Any, options: argparse.Namespace) -> Iterator[tuple[str, Callable[..., object], Any]]:
    in_place = op.inplace_variant or getattr(torch.Tensor, f"{op.aten_name}_", None)
    for name in options.dtypes:
        dtype = getattr(torch, name)
        if dtype not in op.supported_dtypes("cpu"):
            continue
        has_gradients = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        samples = list(op.sample_inputs_func(op, "cpu", dtype, has_gradients))
        for index in sorted(random.sample(range(len(samples)), min(len(samples), options.samples))):
            yield f"{name} {index}", op.op, samples[index]
            if in_place:
                yield f"{name} {index} in place", functools.partial(on_a_copy, in_place), samples[index]
            if all(each.layout == torch.strided for each in tensors_in((samples[index].input, samples[index].args))):
                yield f"{name} {index} with gaps", op.op, samples[index].noncontiguous()
    errors = op.error_inputs_func(op, "cpu") if op.error_inputs_func else ()
    for index, wrong in enumerate(itertools.islice(errors, options.samples)):
        yield f"error {index}", op.op, wrong.sample_input


def run_all(options: argparse.Namespace, level: str | None, fill: int) -> Outcomes:
    ctypes.CDLL(None).mallopt(M_PERTURB, fill)
    if level:
        import stepscope

        stepscope.start(os.path.join(options.captures, level), level=level)
    outcomes: Outcomes = {}
    for op in op_db:
        if options.operators and op.name not in options.operators:
            continue
        random.seed(options.seed)
        sys.modules["numpy"].random.seed(options.seed)
        torch.default_generator.manual_seed(options.seed)
        for case, call, sample in cases_of(op, options):
            outcomes.update({(op.full_name, case, kind): fact for kind, fact in observe(call, sample).items()})
    return outcomes


def in_new_process(options: argparse.Namespace, level: str | None = None, fill: int = 0) -> Outcomes:
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(run_all, options, level, fill).result()


def differences(one: Outcomes, other: Outcomes) -> set[tuple[str, str, str]]:
    return {key for key in one.keys() | other.keys() if one.get(key, ...) != other.get(key, ...)}


def report(title: str, keys: set[tuple[str, str, str]]) -> None:
    print(f"{title}: {len({key[:2] for key in keys})}", flush=True)
    for (operator, kind), count in sorted(collections.Counter((key[0], key[2]) for key in keys).items()):
        print(f"    {operator}: {kind}, in {count}")


def compare(options: argparse.Namespace) -> bool:
    bare = in_new_process(options)
    unsteady = set().union(*(differences(bare, in_new_process(options, fill=fill)) for fill in FILLS))
    raising = sum(key[2] == "error" and fact is not None for key, fact in bare.items())
    counts = collections.Counter(key[2] for key in bare)
    print(
        f"{counts['error']} samples of {len({key[0] for key in bare})} operators: "
        f"{counts['values of gradients']} have gradients, {raising} raise"
    )
    report("differ between bare runs", unsteady)
    left_out = {(operator, kind) for operator, _, kind in unsteady}  # in all samples: a few bytes can agree by chance
    is_same = True
    for level in LEVELS:
        found = {key for key in differences(bare, in_new_process(options, level)) if (key[0], key[2]) not in left_out}
        report(f"differ at {level}", found)
        is_same &= not found
    return is_same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("operators", nargs="*", help="OpInfo's names; all by default")
    parser.add_argument("--dtypes", nargs="+", default=["float32"])
    parser.add_argument("--samples", type=int, default=sys.maxsize, help="at most this many for each operator and type")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--captures", help="keep the captures in this folder")
    options = parser.parse_args()
    if unknown := set(options.operators) - {op.name for op in op_db}:
        parser.error(f"OpInfo has no operator named {', '.join(sorted(unknown))}")
    torch.set_num_threads(1)
    torch.set_warn_always(True)
    warnings.simplefilter("ignore")  # from the making of samples
    with tempfile.TemporaryDirectory() as scratch:
        options.captures = options.captures or scratch
        return 0 if compare(options) else 1


if __name__ == "__main__":
    sys.exit(main())
