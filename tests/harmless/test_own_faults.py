"""A fault of ours costs the user one line on stderr, and nothing else."""

import dataclasses

import pytest

from ipygradwatch.record.guard import Guard
from tests.harmless.twins import MODEL, bits
from tests.notebook import Notebook
from tests.setups.ranks import CAN_FULLY_SHARD, needs_loopback

CELL = "result = train(3)\nwith torch.no_grad():\n    loss = net(x).sum()\nloss.backward()"


def run(folder, *, watch, sabotage=lambda: None):
    with Notebook(folder, watch=watch) as notebook:
        notebook.run(MODEL)
        sabotage()
        error = notebook.run(CELL)
        return repr(error), bits(notebook["result"])


@pytest.mark.parametrize(
    "stage",
    [
        "source.sources.Sources.add_cell",
        "record.call_sites.CallSites.locate",
        "record.writer.TapeWriter.value",
        "record.writer.TapeWriter.made",
        "record.writer.bounds_if_allowed",
        "tape.tape.Tape.add_backward",
        "record.live.nan_watch.NanWatch.close",
        "record.live.nan_watch.NanWatch._sum_gradients",
        "record.sampler.Sampler.on_op",
        "record.sampler.Sampler.after_pass",
        "engine.inspector.Inspector.on_step",
        "analysis.parameters.training.Training.on_step",
        "analysis.failure.Failure.__init__",
        "diagram.output.layout.run_graphviz",
        "render.bundle.to_html",
        "render.bundle.to_text",
    ],
)
def test_a_fault_in(tmp_path, monkeypatch, capsys, stage):
    def fail(*args, **kwargs):
        raise ZeroDivisionError("on purpose\nand a second line")

    monkeypatch.delenv("GRADWATCH_DEBUG", raising=False)
    plain = run(tmp_path, watch=False)
    capsys.readouterr()
    watched = run(
        tmp_path, watch=True, sabotage=lambda: monkeypatch.setattr(f"ipygradwatch.{stage}", fail)
    )
    assert watched == plain
    notices = [line for line in capsys.readouterr().err.splitlines() if "gradwatch" in line]
    assert notices == [
        "gradwatch had an internal error (ZeroDivisionError: on purpose). "
        "Your code is not affected."
    ]


EVERY_HOOK = """
import bdb, cProfile, pstats
class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, t: t * 2)
    backward = staticmethod(torch.no_grad()(lambda ctx, upstream: upstream * 2))
layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
layer.norm1.requires_grad_(False).zero_grad()
layer.load_state_dict(layer.state_dict())
class Rows(torch.utils.data.IterableDataset):
    __iter__ = lambda self: iter(x)
torch.amp.GradScaler("cpu").scale(x)
for rows in (x, Rows()):
    next(iter(torch.utils.data.DataLoader(rows)))
stack, shift = nn.TransformerEncoder(layer, 1).eval(), nn.Parameter(torch.ones(1))
inner = torch.optim.SGD([shift], lr=0.1)
schedule = torch.optim.lr_scheduler.StepLR(inner, 1)
shift.register_post_accumulate_grad_hook(lambda _: inner.step() or inner.zero_grad())
result = train(3, lambda rows: Double.apply(net(torch.autograd.Variable(rows)) + shift))
with torch.inference_mode(), torch.set_grad_enabled(False):
    result += [shift, stack(x[None]), layer.eval()(x[None]), layer.self_attn(x, x, x)]
with torch.autograd.set_detect_anomaly(True), torch.autograd.graph.save_on_cpu():
    net(x).exp()
(saver := net(x).exp()).grad_fn._raw_saved_result.register_hooks(lambda t: t, lambda t: t)
with torch.autograd.profiler.profile():
    pass
pstats.Stats(cProfile.Profile().run("pass"))
(debugger := bdb.Bdb()).reset()
debugger.botframe = __import__("sys")._getframe()
debugger.set_continue()
"""
DISTRIBUTED_HOOKS = """
import torch.distributed as dist, torch.distributed.fsdp as fsdp
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
parts = nn.Sequential(
    nn.parallel.DistributedDataParallel(nn.Linear(4, 4)),
    fsdp.fully_shard(nn.Linear(4, 4), mesh=dist.init_device_mesh("cpu", (1,))),
    fsdp.FullyShardedDataParallel(nn.Linear(4, 4), device_id=x.device, use_orig_params=True),
)
result = train(2, lambda rows: net(parts(rows)))
dist.all_reduce(x)
"""


def is_distributed(hook):
    return "distributed" in repr(hook.owner)


def fail(*args):
    raise ZeroDivisionError


def failing_after(hook):
    """What comes after the call still tidies up, as far as it had got."""

    def before(*args):
        after = hook.before(*args)
        return lambda *ending: fail(after and after(*ending))

    return {"before": before}


@pytest.mark.usefixtures("either_thread")
@pytest.mark.parametrize(
    "sabotage",
    [lambda hook: {"skip" if hook.skip else "before": fail}, failing_after],
    ids=["before", "after"],
)
@pytest.mark.parametrize(
    "distributed", [False, pytest.param(True, marks=needs_loopback)], ids=["plain", "distributed"]
)
def test_each_hook_raises_in_turn(tmp_path, monkeypatch, sabotage, distributed):
    if distributed and not CAN_FULLY_SHARD:
        pytest.skip("this torch cannot run `fully_shard` on the CPU")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    hooks, wrap, cell = [], Guard.wrap, DISTRIBUTED_HOOKS if distributed else EVERY_HOOK

    def run(faulty):
        def wrap_one_faulty(guard, hook):
            hooks.append(hook)
            changes = sabotage(hook) if len(hooks) - 1 == faulty else {}
            return wrap(guard, dataclasses.replace(hook, **changes))

        hooks.clear()
        monkeypatch.setattr(Guard, "wrap", wrap_one_faulty)
        with Notebook(tmp_path, watch=faulty != "unloaded") as notebook:
            assert notebook.run(MODEL, cell) is None
            return bits(notebook["result"]), {type(fault) for fault in notebook.faults}

    plain, _ = run("unloaded")
    assert run(None) == (plain, set())
    names = {
        number: hook.name
        for number, hook in enumerate(hooks)
        if hook.owner is not None and is_distributed(hook) == distributed
    }
    assert len(names) > (8 if distributed else 20)
    for number, name in names.items():
        assert run(number) == (plain, {ZeroDivisionError}), name
