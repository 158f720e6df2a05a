import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
import torch
import torch._lazy.ts_backend

from ipygradwatch.diagram.output import layout, layout_process
from tests import engine_thread, warm_python
from tests.notebook import Notebook

# A shell's background job ignores Ctrl+C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# On tiny tensors, more threads only spin. The variable is for the processes that tests start.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
# Without bytecode on disk, each of those processes would compile all of torch again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(20_000)  # the usual 700 has most of the collections find nothing


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Say which tests stay on one worker, under `--dist loadgroup`.

    The browser tests share a page, and the tests of a file may share a kernel or a run on two
    ranks. The cases share nothing, so they come last and go to whichever worker is free.
    """
    for item in items:
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.xdist_group("browser"))
        elif item.path.name != "test_cases.py":
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}-{item.path.stem}"))


def pytest_runtest_setup():
    """Freeze what earlier tests have left, so that no garbage collection or click walks it."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def graphviz_in_this_process(request, monkeypatch):
    """Run the real Graphviz here, since starting its process takes 30 times as long as a layout."""

    def run_graphviz(sources, seconds):
        return layout_process.lay_out(sources, layout.WIDTH)

    if not request.node.get_closest_marker("graphviz_process"):
        monkeypatch.setattr(layout, "run_graphviz", run_graphviz)


@pytest.fixture(autouse=True, scope="session")
def kept_files(tmp_path_factory):
    """The copies that a re-run keeps go here, and not to the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADWATCH_KEPT_FILES", str(tmp_path_factory.mktemp("kept")))
        yield


@pytest.fixture(scope="session")
def python_with_torch():
    """The words that start a Python with torch imported. See `warm_python.py`."""
    if sys.platform != "linux":  # elsewhere torch is not safe to fork
        yield [sys.executable]
        return
    with tempfile.TemporaryDirectory() as folder, warm_python.serving(Path(folder)) as command:
        yield [command]


@pytest.fixture(scope="session")
def lazy_device():
    """Start the `lazy` device, which has real numbers and stands in for a GPU. It starts once."""
    torch._lazy.ts_backend.init()


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """A real IPython shell with gradwatch loaded. A fault of gradwatch's own fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with Notebook(tmp_path) as shell:
        yield shell
    assert shell.faults == []


@pytest.fixture(params=["main thread", "torch's thread"])
def either_thread(request, monkeypatch):
    """The test runs twice, the second time with backward on a thread of torch's, as on a GPU."""
    if request.param == "torch's thread":
        engine_thread.use(monkeypatch)
