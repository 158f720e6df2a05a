"""Show reports and verdicts in the forms that front ends choose from."""

from __future__ import annotations

import sys
import time
from contextlib import nullcontext
from typing import Any

from IPython.core.getipython import get_ipython

from ..._util.replacements import Replacements
from ...render.console import fit
from ...report import Learning, Report, Verdict
from .output_area import call_after_clear, capturing_widgets, in_the_cell_itself

_SECONDS_BETWEEN_REPEATS = 1.0

Bundle = dict[str, Any]


class Screen:
    """The output of the running cell. A warning that is cleared away is shown again."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._warnings: list[Bundle] = []
        self._unseen: list[Bundle] = []  # cleared away, or not yet shown
        self._shown_at = 0.0
        self._replacements = Replacements()

    def publish(self, report: Report) -> None:
        """Display a report under the running cell."""
        bundles = _bundles(self._shell, report)
        if any(finding.severity != "error" for finding in (*report.findings, *report.hints)):
            if not self._warnings:
                call_after_clear(self._shell, self._after_clear, self._replacements)
            self._warnings += bundles
            self._unseen += bundles
            self._show_unseen()
        else:
            self._show_unseen()
            for bundle in bundles:
                _display(self._shell, bundle)

    def end_cell(self) -> None:
        """Show any warning that was cleared for the last time, and forget the cell's warnings."""
        self._replacements.undo()
        self._show_unseen()
        self._warnings.clear()

    def _after_clear(self) -> None:
        self._unseen = list(self._warnings)
        if time.monotonic() > self._shown_at + _SECONDS_BETWEEN_REPEATS:
            self._show_unseen()
            self._shown_at = time.monotonic()

    def _show_unseen(self) -> None:
        # Of nested widgets the last to be entered gets the outputs, and we cannot restore that.
        if not self._unseen or len(capturing_widgets(self._shell)) > 1:
            return
        unseen, self._unseen = self._unseen, []
        for bundle in unseen:
            _display(self._shell, bundle, is_warning=True)


def show(report: Report) -> None:
    """Display a report in the running shell, whether or not gradwatch is loaded there."""
    shell = get_ipython()
    for bundle in _bundles(shell, report):
        _display(shell, bundle)


def _bundles(shell: Any, report: Report) -> list[Bundle]:
    from ...render.bundle import to_bundle, to_bundles
    from ...render.text import wants_colour

    if hasattr(shell, "kernel"):
        return to_bundles(report)
    return [to_bundle(report, colour=wants_colour(sys.stdout))]


def publish_learning(shell: Any, learning: Learning, *, lists_all: bool) -> None:
    """Display the verdict on training: a panel in a notebook, and text anywhere else."""
    from ...render.html import to_html
    from ...render.learning import learning_text

    text = learning_text(learning, lists_all=lists_all)
    if hasattr(shell, "kernel"):
        html = to_html(Report(learning=learning), lists_all=lists_all)
        _display(shell, {"text/html": html, "text/plain": text})
    else:
        say(text)


def publish_verdict(shell: Any, verdict: Verdict) -> None:
    """Display the line that says whether a fix worked."""
    from ...render.bundle import verdict_bundle

    _display(shell, verdict_bundle(verdict))


def _display(shell: Any, bundle: Bundle, *, is_warning: bool = False) -> None:
    """Publish one display. A progress bar is taken down meanwhile, and drawn again below."""
    bars = sys.modules.get("tqdm.std")
    with (
        bars.tqdm.external_write_mode() if bars else nullcontext(),
        in_the_cell_itself(shell) if is_warning else nullcontext(),
    ):
        shell.display_pub.publish(bundle | {"text/plain": fit(bundle["text/plain"], sys.stdout)})


def say(text: str) -> None:
    """Print text in characters that the console can show."""
    print(fit(text, sys.stdout))
