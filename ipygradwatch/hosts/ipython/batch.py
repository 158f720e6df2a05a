"""The kernel's side of `gradwatch train.ipynb`: reports go to the command, and not to a screen."""

from __future__ import annotations

import atexit
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import ExecutionResult

from ...engine.outcome import summarize
from ...report import Report
from ..cli.process.channel import REPORT_READY, Channel
from ..standalone import without_cells
from . import extension

_SECONDS_TO_ANSWER = 5  # for the request to shut down


def start(folder: str) -> None:
    """Load gradwatch into this kernel, and send its reports to the command through `folder`."""
    shell: Any = get_ipython()
    channel = Channel(folder)
    job = channel.job()

    def publish(report: Report) -> None:
        # The notebook's own `%config` may have replaced the list of rules to ignore.
        if any(each.rule in job.ignore for each in (*report.findings, *report.hints)):
            return
        channel.send(without_cells(report, extension.LOADED[shell].watcher, "--record always"))
        with suppress(AttributeError, OSError, ValueError):
            sys.stdout.flush()  # so that the finding comes after what was printed before it
        shell.kernel.session.send(shell.kernel.iopub_socket, REPORT_READY, {}, shell.parent_header)

    def after_cell(result: ExecutionResult | None) -> None:
        if not (result and result.info and result.info.store_history):
            return  # the inner cell of `%%capture`
        error = result.error_before_exec or result.error_in_exec
        if isinstance(error, SystemExit) and not isinstance(error.code, int | None):
            print(error.code, file=sys.stderr)
        loaded = extension.LOADED.get(shell)
        channel.send(summarize(loaded.watcher if loaded else None, error))

    channel.prepare_process(Path(shell.profile_dir.location))
    # ipykernel closes its streams while this thread may still flush them, and can then hang.
    atexit.register(shell.kernel.control_thread.join, _SECONDS_TO_ANSWER)
    warnings.filterwarnings("ignore", "To exit: use")  # IPython's answer to `sys.exit`
    settings = shell.config.GradWatch
    settings.enabled, settings.ignore = True, job.ignore
    settings.record = settings.trace_nan = job.record
    extension.unload(shell)  # the user's profile may have loaded it
    extension.BATCH_PUBLISHERS[shell] = publish
    extension.load(shell)
    shell.events.register("post_run_cell", after_cell)
