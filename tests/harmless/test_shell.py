"""Whatever the user does to the shell, it goes on working and so do we."""

import inspect
import io
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import torch
import torch._dynamo
from torch.optim import optimizer as optimizers

import ipygradwatch
from ipygradwatch.analysis.fact import Monitor
from ipygradwatch.record import torch_internals
from tests.harmless.twins import MODEL, RESTLESS
from tests.notebook import PRELUDE, Notebook

PACKAGE = Path(ipygradwatch.__file__).parent
MISTAKE = "loss = net(x).sum().detach()\nloss.backward()"


def assert_still_finds_a_mistake(notebook):
    assert isinstance(notebook.run(MODEL, MISTAKE), RuntimeError)
    assert notebook.cause == "loss = net(x).sum().detach()"
    assert torch_internals.modes() == []
    assert sys.gettrace() is None


@pytest.mark.parametrize(
    "cells",
    [
        ["import asyncio\ntrain()\nawait asyncio.sleep(0)\ntrain();"],
        ["train()\nget_ipython().run_cell('train();')\ntrain();"],
        ["%%capture\ntrain()"],
        ["%%prun -q\ntrain(60)"],
        ["%timeit -n 2 -r 1 train()"],
        ["train();", "%reset -f", PRELUDE],
        ["%reload_ext gradwatch", "%reload_ext gradwatch\ntrain();"],
        ["%load_ext gradwatch"],
        ["%gradwatch off", "train();", "%gradwatch on"],
    ],
    ids=lambda cells: " ".join(cells)[:30],
)
def test_after(notebook, cells):
    assert notebook.run(MODEL, *cells) is None
    assert_still_finds_a_mistake(notebook)


@pytest.mark.parametrize(
    "interlude", ["await __import__('asyncio').sleep(0)", "get_ipython().run_cell('pass')"]
)
def test_the_rest_of_the_cell_is_watched(notebook, interlude):
    notebook.run(MODEL, f"{interlude}\n{MISTAKE}")
    assert notebook.cause == "loss = net(x).sum().detach()"


def test_the_debugger_opens_in_the_users_frame(notebook, monkeypatch, capsys):
    notebook.run("def product(rows):\n    return rows @ rows", "product(torch.ones(2, 3))")
    monkeypatch.setattr("sys.stdin", io.StringIO("p (rows * 2).sum()\nwhere\nquit\n"))
    capsys.readouterr()
    assert notebook.run("%debug") is None
    shown = capsys.readouterr().out
    assert "tensor(12.)" in shown
    assert "ipygradwatch" not in shown
    assert_still_finds_a_mistake(notebook)


def test_autoreload(notebook):
    helper = notebook.folder / "helper.py"
    helper.write_text("def total(t):\n    return t.sum()\n")
    cell = "helper.total(net(x)).backward()"
    notebook.run("%load_ext autoreload\n%autoreload 2", MODEL, "import helper", cell)
    helper.write_text("def total(t):\n    t = t.detach()\n    return t.sum()\n")
    os.utime(helper, (2e9, 2e9))
    assert isinstance(notebook.run(cell), RuntimeError)
    assert notebook.cause == "t = t.detach()"


def test_an_interrupt_in_any_of_our_functions(notebook):
    """Python looks for signals as a function begins, so that is where the tracer raises."""
    tried = set()

    def interrupt(frame, event, argument):
        code, place = frame.f_code, (frame.f_code, frame.f_back.f_code)
        is_near = code.co_filename.startswith(str(PACKAGE / "record")) or "_mode" in code.co_name
        if is_near and place not in tried and not code.co_flags & inspect.CO_GENERATOR:
            tried.add(place)
            raise KeyboardInterrupt

    notebook.sample_with(RESTLESS)
    notebook.shell.push({"interrupt": interrupt, "sys": sys})
    notebook.run("%xmode Minimal", MODEL, "train();")
    cell = "try:\n    sys.settrace(interrupt)\n    train(4)\nfinally:\n    sys.settrace(None)"
    while True:
        before = len(tried)
        error = notebook.run(cell, cell_id="training")
        torch.set_grad_enabled(True)  # torch itself leaves it off, if stopped at the wrong time
        if len(tried) == before:
            break
        assert isinstance(error, KeyboardInterrupt)
        assert torch._C._is_torch_function_enabled()
        assert torch_internals.modes() == []
    assert len(tried) > 50
    assert_still_finds_a_mistake(notebook)


def test_training_goes_on_after_an_interrupt_while_the_monitors_start(notebook):
    def interrupt(frame, event, argument):
        if frame.f_code is Monitor.__init__.__code__:
            raise KeyboardInterrupt

    notebook.shell.push({"interrupt": interrupt, "sys": sys})
    cell = """
try:
    sys.settrace(interrupt)
    train()
except KeyboardInterrupt:
    resumed = train()
"""
    assert notebook.run(MODEL, cell) is None
    assert notebook["resumed"]
    assert (notebook.reports, notebook.faults) == ([], [])


def test_a_timeout_is_not_taken_for_a_fault_of_ours(notebook):
    cell = """
import signal
def give_up(*_):
    raise TimeoutError
previous, caught = signal.signal(signal.SIGVTALRM, give_up), 0
for _ in range(20):
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
        for _ in range(100_000):
            x + 1
    except TimeoutError:
        caught += 1
signal.signal(signal.SIGVTALRM, previous);
"""
    notebook.run(MODEL, cell)
    assert notebook["caught"] == 20


def state_of(shell):
    modules = [m for name, m in sys.modules.items() if name.partition(".")[0] == "torch"]
    classes = [c for m in modules for c in vars(m).values() if issubclass(type(c), type)]
    tables = {owner: vars(owner) for owner in (*modules, *classes, shell)}
    return {
        "functions": {
            (id(owner), name): id(thing)
            for owner, table in tables.items()
            for name, thing in table.items()
            if name == "weakref" or inspect.isfunction(thing) or type(thing) is staticmethod
        },
        "events": {name: list(hooks) for name, hooks in shell.events.callbacks.items()},
        "transformers": list(shell.input_transformers_post),
        "magics": set(shell.magics_manager.magics["line"]) | set(shell.magics_manager.registry),
        "configurables": list(shell.configurables),
        "finders": list(sys.meta_path),
        "modes": torch_internals.modes(),
        "tracer": sys.gettrace(),
        "step hooks": [
            list(optimizers._global_optimizer_pre_hooks),
            list(optimizers._global_optimizer_post_hooks),
        ],
    }


@pytest.mark.filterwarnings("ignore::FutureWarning")  # looking through torch meets old names
def test_unloading_leaves_torch_and_the_shell_as_they_were(tmp_path):
    with Notebook(tmp_path, watch=False) as notebook, warnings.catch_warnings():
        notebook.run("%xmode Minimal", "%reload_ext autoreload", MODEL, "train();", MISTAKE)
        before = state_of(notebook.shell)
        notebook.run("%load_ext gradwatch", "train();", MISTAKE)
        assert notebook.reports
        assert state_of(notebook.shell) != before
        notebook.run("%unload_ext gradwatch")
        assert state_of(notebook.shell) == before
        notebook.run("torch.autograd.Variable(x), nn.Parameter(x)", MISTAKE)
        assert notebook.reports == []


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("off", ["%gradwatch off", "%config GradWatch.enabled = False\n"])
def test_off_takes_the_hooks_out_of_torch_and_on_puts_them_back(tmp_path, off):
    def hooks():
        state = state_of(notebook.shell)
        # What lets `swap_tensors` past our weak references lasts as long as they do.
        functions = {
            (owner, name): function
            for (owner, name), function in state["functions"].items()
            if name != "weakref" and owner != id(notebook.shell)
        }
        return functions, state["step hooks"], state["modes"]

    with Notebook(tmp_path, watch=False) as notebook:
        notebook.run("%xmode Minimal", MODEL, "train();", MISTAKE)
        before = hooks()
        notebook.run("%load_ext gradwatch", "train();")
        assert hooks() != before
        notebook.run(off, "train(); a, b = net(x), net(x); torch.utils.swap_tensors(x, y)")
        assert hooks() == before
        notebook.run("%gradwatch on")
        assert_still_finds_a_mistake(notebook)


def test_loading_does_not_import_torch_yet_watches_the_cell_that_does(tmp_path):
    script = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("%load_ext gradwatch")
shell.run_cell("import importlib.util; importlib.util.find_spec('torch'); 1 / 0")
assert "torch" not in sys.modules
shell.run_cell('''import torch
w = torch.ones(2, requires_grad=True)
loss = torch.tensor([(w * 2).sum()])
loss.backward()''')
watcher = sys.modules["ipygradwatch.hosts.ipython.extension"].LOADED[shell].watcher
((offer, *_),) = watcher.offers.values()
assert offer.patch.edits[0].start[0] == 3 and not watcher.internal_errors
"""
    environment = os.environ | {"IPYTHONDIR": str(tmp_path), "PYTHONPATH": str(PACKAGE.parent)}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, cwd=tmp_path)
