"""What is said when the memory is full. The `lazy` device stands in for a GPU."""

import subprocess
import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ipygradwatch.record import torch_internals

# `budget` makes a layer fail at its nth call, as an allocator would.
BUILD = """
def budget(layer, calls):
    left = iter(range(calls - 1))
    def check(*_):
        if next(left, None) is None:
            handle.remove()
            raise torch.OutOfMemoryError("Out of memory. Tried to allocate 1.00 MiB.")
    handle = layer.register_forward_pre_hook(check)
net = nn.Sequential(nn.Linear(8, 1024), nn.ReLU(), nn.Linear(1024, 1), nn.Identity()).to({device!r})
batches = [torch.randn(256, 8).to({device!r}) for _ in range(8)]
opt = torch.optim.SGD(net.parameters(), 1e-4)
"""
ON_CPU = BUILD.format(device="cpu")
STORES = """net.eval()
budget(net[3], 6)
outputs = []
for x in batches:
    out = net(x)
    outputs.append(out)"""
SUMS = """def validate():
    net.eval()
    total = 0
    for x in batches:
        loss = net(x).square().mean()
        total += loss
    return total
budget(net[3], 6)
score = validate()"""
EVALUATES = "net.eval()\nbudget(net[3], 1)\nout = net(torch.cat(batches))"
TRAINS = """budget(net[3], 40)
for step in range(99):
    opt.zero_grad()
    net(batches[0]).square().mean().backward()
    opt.step()
    torch._lazy.mark_step()  # or its graph grows without end"""
UNSEEN = """with torch._C.DisableTorchFunction():
    hidden = net[0](batches[0])
budget(net[1], 1)
net[1](hidden)"""


@pytest.mark.parametrize(
    ("cell", "cause", "said"),
    [
        (STORES, "outputs.append(out)", "the 5 tensors in `outputs` take 5.0 MiB"),
        (SUMS, "total += loss", "graph behind `total` takes 5.0 MiB"),
        (EVALUATES, "out = net(torch.cat(batches))", "this forward pass takes 8.0 MiB"),
    ],
    ids=["list", "sum", "evaluation"],
)
def test_graphs_that_nothing_needs_are_named_and_patched(notebook, cell, cause, said):
    notebook.run(ON_CPU, cell)
    assert (notebook.finding["rule"], notebook.cause) == ("out-of-memory", cause)
    assert said in notebook.finding["explanation"]
    assert notebook.finding["patches"][0]["applicability"] == "review"
    patch = notebook.finding["patches"][0]
    notebook.shell.user_ns["budget"] = lambda *_: None
    assert notebook.click(patch) is None
    result = {STORES: "outputs[0]", SUMS: "score", EVALUATES: "out"}[cell]
    assert not notebook[result].requires_grad


@pytest.mark.parametrize(
    "cell",
    [
        STORES + "\ntorch.stack(outputs).sum().backward()",
        SUMS.replace("net.eval()", "net.train()"),
        EVALUATES + "\nout.sum().backward()",
        EVALUATES.replace("cat(batches)", "cat(batches).requires_grad_()"),
    ],
    ids=["list", "sum", "evaluation", "saliency"],
)
def test_graphs_that_a_backward_may_need_get_no_patch(notebook, cell):
    notebook.run(ON_CPU, cell)
    assert notebook.finding["patches"] == []
    assert notebook.finding["advice"]


def test_each_storage_is_counted_once_for_the_variable_that_has_most_of_it(notebook):
    cell = """model = nn.Linear(1024, 512, bias=False)
weights = list(model.parameters())
adam = torch.optim.Adam(weights)
row = (data := {"train": torch.zeros(768, 1024)})["train"][0]
model(row).sum().backward()
adam.step()
raise torch.OutOfMemoryError("Out of memory.")"""
    notebook.run(cell)
    assert notebook.finding["title"] == "Out of memory: your tensors hold 11 MiB on `cpu`"
    assert notebook.finding["explanation"] == (
        "The state of `adam` takes 4.0 MiB. `data['train']` takes 3.0 MiB. "
        "The parameters of `model` take 2.0 MiB. The gradients of `model` take 2.0 MiB."
    )
    assert notebook.finding["cause"] is None


def test_results_that_a_hook_keeps_are_traced_to_it(notebook):
    hook = "def keep(layer, inputs, output):\n    net.seen.append(output.detach())"
    loop = "with torch.no_grad():\n    for x in batches:\n        net(x)"
    notebook.run(
        ON_CPU, hook, "net.seen = []\nnet[1].register_forward_hook(keep)\nbudget(net, 7)", loop
    )
    assert notebook.cause == "net.seen.append(output.detach())"
    assert "The 6 tensors in `net.seen` take 6.0 MiB." in notebook.finding["explanation"]


def test_a_request_that_explains_itself_gets_no_panel(notebook):
    assert isinstance(notebook.run("torch.empty(2**50)"), RuntimeError)
    assert notebook.reports == []


class OpsOffTheCpu(TorchDispatchMode):
    """Lists the ops that compute or read anything on another device."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if any(isinstance(x, torch.Tensor) and not x.is_cpu for x in args) and not func.is_view:
            self.names.append(str(func))
        return func(*args, **(kwargs or {}))


@pytest.mark.usefixtures("lazy_device")
@pytest.mark.parametrize(
    "cell",
    [STORES, EVALUATES, TRAINS, UNSEEN],
    ids=["list", "evaluation", "training", "unseen input"],
)
def test_the_report_runs_no_op_on_the_full_device(notebook, monkeypatch, cell):
    notebook.run(BUILD.format(device="lazy"), "on_cpu = torch.zeros(2**23)")
    ops, end = OpsOffTheCpu(), notebook.watcher.end

    def watched_end(error):
        notebook.watcher.inspector.recorder.stop()
        with ops:
            end(error)

    # Under a dispatch mode gradwatch reads nothing anyway, so it must not know of this one.
    monkeypatch.setattr(torch_internals, "count_dispatch_modes", lambda: 0)
    monkeypatch.setattr(notebook.watcher, "end", watched_end)
    notebook.run(cell)
    assert notebook.finding["rule"] == "out-of-memory"
    assert "on_cpu" not in notebook.finding["explanation"]
    assert ops.names == []
    with ops:
        notebook["batches[0].sum()"]
    assert ops.names == ["aten.sum.default"]


SCRIPT = """import resource
import torch
net = torch.nn.Sequential(torch.nn.Linear(1, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1))
net.eval()
net(torch.ones(64, 1))
with open("/proc/self/statm") as sizes:
    used = int(sizes.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, resource.getrlimit(resource.RLIMIT_AS)[1]))
outputs = []
for _ in range(16):
    outputs.append(net(torch.ones(4096, 1)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a limit on the address space")
def test_a_process_that_really_runs_out_is_explained(tmp_path, python_with_torch):
    (tmp_path / "predict.py").write_text(SCRIPT)
    command = [*python_with_torch, "-m", "gradwatch", "predict.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "`outputs` keeps the graph of each step alive" in done.stdout + done.stderr
    assert "internal error" not in done.stderr
