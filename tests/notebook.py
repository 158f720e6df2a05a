"""Drive a real IPython shell as a front end would."""

import atexit
import itertools
import json
import linecache
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ipygradwatch.hosts.ipython.extension import LOADED
from ipygradwatch.report import MIME_TYPE, VERDICT_MIME_TYPE

PRELUDE = "import torch\nimport torch.nn.functional as F\nfrom torch import nn"
IPYTHON_DIR = tempfile.TemporaryDirectory()  # one for all shells, since each would fill its own
# `torch.manual_seed` also formats the stack for each kind of GPU that has not been started.
seed_torch = torch.manual_seed if torch.cuda.is_available() else torch.default_generator.manual_seed


class Collector(DisplayPublisher):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.displays = []

    def publish(self, data, *args, **kwargs):
        self.displays.append(data)


def apply_edits(text, edits):
    starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
    for edit in sorted(edits, key=lambda edit: edit["start"], reverse=True):
        start, end = (starts[line - 1] + column for line, column in (edit["start"], edit["end"]))
        assert text[start:end] == edit["old"]
        text = text[:start] + edit["new"] + text[end:]
    return text


class Notebook:
    def __init__(self, folder, *, watch=True):
        self.folder = Path(folder)
        self.cells = {}
        self.faults = []
        self.reports = []  # of the latest `run` or `click`
        self.hints = []  # likewise
        self._watch = watch

    def __enter__(self):
        self._main, self._hook = sys.modules["__main__"], sys.excepthook
        self._modules_before = set(sys.modules)
        self._had_group = torch.distributed.is_initialized()
        config = Config({"HistoryManager": {"enabled": False}})
        self.shell = InteractiveShell.instance(
            config=config, display_pub_class=Collector, ipython_dir=IPYTHON_DIR.name
        )
        self.shell.InteractiveTB.set_mode("Plain")  # the default takes most of a test's time
        for seed in (seed_torch, np.random.seed, random.seed):
            seed(0)
        torch.distributions.Distribution.set_default_validate_args(True)  # `compile` turns it off
        if self._watch:
            self.shell.run_line_magic("load_ext", "gradwatch")
        self.shell.run_cell(PRELUDE, cell_id="prelude")
        return self

    def __exit__(self, *error):
        if self.shell in LOADED:
            self.shell.run_line_magic("unload_ext", "gradwatch")
        for name in [name for name in self.shell.user_ns if not name.startswith("__")]:
            del self.shell.user_ns[name]  # the compiler deletes its own, and expects to find them
        self.shell.restore_sys_module_state()
        InteractiveShell.clear_instance()
        atexit.unregister(self.shell.atexit_operations)  # it collects garbage, once for each shell
        sys.modules["__main__"], sys.excepthook = self._main, self._hook
        if torch.distributed.is_initialized() and not self._had_group:
            torch.distributed.destroy_process_group()
        linecache.clearcache()  # each traceback checks every file in it
        torch.set_grad_enabled(True)
        torch.set_default_dtype(torch.float32)
        torch.backends.mha.set_fastpath_enabled(True)
        for name in sys.modules.keys() - self._modules_before:
            if str(vars(sys.modules[name]).get("__file__")).startswith(str(self.folder)):
                del sys.modules[name]

    def __getitem__(self, expression):
        return eval(expression, self.shell.user_ns)

    @property
    def watcher(self):
        return LOADED[self.shell].watcher

    @property
    def tape(self):
        return self.watcher.inspector.run.tape

    @property
    def counts(self):
        """Of the latest cell that trained."""
        return self.watcher.inspector.sampler.training

    @property
    def displays(self):
        return self.shell.display_pub.displays

    @property
    def verdict(self):
        """The words of the latest display, which must be a verdict."""
        return self.displays[-1][VERDICT_MIME_TYPE]["text"]

    @property
    def finding(self):
        """The one finding of the latest run."""
        (report,) = self.reports
        (finding,) = report["findings"]
        return finding

    @property
    def cause(self):
        """The text of the line that the finding blames."""
        place = self.finding["cause"]
        text = self.cells[place["cell_id"]] if place["cell_id"] else Path(place["file"]).read_text()
        return text.split("\n")[place["line"] - 1].strip()

    def sample_with(self, policy):
        """Use this in place of the default, except where every step is to be recorded."""
        usual = self.watcher._policy
        self.watcher._policy = lambda: usual() if usual().records_all else policy

    def run(self, *cells, cell_id=None):
        """Run cells until one fails, and return its error."""
        self.reports, self.hints = [], []
        for text in cells:
            name = cell_id or f"cell-{len(self.cells)}"
            self.cells[name] = text
            if error := self._execute(name):
                return error
        return None

    def click(self, patch=None):
        """Press Apply and re-run, and return the error of the re-run."""
        patch = patch or self.reports[0]["findings"][0]["patches"][0]
        if patch["command"]:
            self.shell.run_cell(patch["command"], silent=True).raise_error()
        for name, text in self.cells.items():
            self.cells[name] = apply_edits(
                text, [e for e in patch["edits"] if e["cell_id"] == name]
            )
        self.reports, self.hints = [], []
        return next(filter(None, map(self._execute, patch["rerun"])), None)

    def _execute(self, name):
        shown = len(self.displays)
        result = self.shell.run_cell(self.cells[name], store_history=True, cell_id=name)
        reports = [data[MIME_TYPE] for data in self.displays[shown:] if MIME_TYPE in data]
        reports = json.loads(json.dumps(reports, allow_nan=False))
        self.reports += reports
        self.hints += [hint for report in reports for hint in report.get("hints", [])]
        if self.shell in LOADED:
            self.faults += self.watcher.internal_errors
        return result.error_before_exec or result.error_in_exec
