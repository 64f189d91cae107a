"""PyTorch's functions look the same to a program with the recorder as without."""

from recording_support import script

from helpers import stepscope

DESCRIBE = """
    import copy, inspect, pickle, sys, traceback
    import torch

    def attempt(action, value):
        try:
            return action(value)
        except Exception as error:
            return type(error).__name__

    def describe(function):
        actions = (
            lambda f: (f.__class__, f.__module__, f.__qualname__, (f.__doc__ or "").split(" at 0x")[0]),
            lambda f: (inspect.isfunction(f), inspect.isbuiltin(f), dir(f)),
            lambda f: (inspect.getsourcefile(f), len(inspect.getsource(f))),
            lambda f: list(inspect.signature(f).parameters),
            lambda f: inspect.getfullargspec(f).args,
            lambda f: (pickle.dumps(f), pickle.loads(pickle.dumps(f)) is f),
            lambda f: (copy.copy(f) is f, copy.deepcopy(f) is f),
        )
        return [attempt(action, function) for action in actions]

    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.Adam(model.parameters())
    for batch in torch.utils.data.DataLoader(torch.ones(20, 2)):
        model(batch).sum().backward()
        optimizer.step()

    c10d, data = torch.distributed.distributed_c10d, torch.utils.data
    owners = (torch.autograd, torch.autograd.graph, c10d, torch.optim.Optimizer, torch.optim.Adam, torch.nn.Module,
              sys.modules["torch.optim.adam"], data.DataLoader, data.dataloader._BaseDataLoaderIter, data._utils.worker,
              torch.amp.GradScaler, torch.autograd.profiler.record_function, torch._guards.CompileContext)
    for owner in owners:
        for name, value in sorted(vars(owner).items()):
            if inspect.isroutine(value):
                print(name, describe(value))
    print(torch.autograd._engine_run_backward is torch.autograd.graph._engine_run_backward)
    print(pickle.loads(pickle.dumps(optimizer)).defaults, copy.deepcopy(model))
    for failing in (lambda: model(torch.ones(2, 2)).backward(), lambda: torch.ones(1).backward()):
        try:
            failing()
        except RuntimeError:
            print(traceback.format_exc())
"""


def test_inspect_pickle_copy_and_tracebacks():
    name = script(DESCRIBE)
    bare = stepscope("run", "-q", "-o", "none", "--", "env", "-u", "STEPSCOPE_OUTPUT", "python", name).stdout
    recorded = stepscope("run", "-o", "capture", name)
    assert "20 steps" in recorded.stderr
    assert "_make_grads" in bare and "_register_process_group" in bare
    assert recorded.stdout.splitlines() == bare.splitlines()
