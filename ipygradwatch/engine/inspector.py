"""Run the analysis on the passes and steps that the sampler picks, and on errors."""

from __future__ import annotations

import ast
import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from threading import get_ident
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from .._util.devices import is_device_error, is_out_of_memory
from ..analysis.fact import Fact, Facts, Monitor
from ..analysis.failure import Failure
from ..analysis.finders import FINDERS, MONITORS
from ..analysis.forward.indices import find_index_out_of_range
from ..analysis.forward.memory_use import find_out_of_memory
from ..analysis.learning.sizes import SizeMonitor
from ..analysis.optimizer.grad_scaler import refused_step
from ..analysis.parameters.ddp import raising_wrapper
from ..analysis.parameters.training import Training
from ..analysis.registry import Finder
from ..analysis.run import Run
from ..record import torch_internals
from ..record.hooks.installed import Hooks
from ..record.policy import Policy
from ..record.recorder import Recorder
from ..record.sampler import Counts, State
from ..report import Severity
from ..source.sources import Sources
from ..tape.records import Backward, Step
from .findings import Findings

if TYPE_CHECKING:
    from ..rules.base import Diagnosis

T = TypeVar("T")

_EXECUTIONS_KEPT, _EXECUTIONS_BETWEEN_CLEANUPS = 1000, 100  # of cells


class Inspector:
    """Hands the recorder's events to the monitors and finders, and their facts to the rules."""

    def __init__(
        self,
        sources: Sources,
        namespace: Mapping[str, Any],
        report: Callable[[str, Diagnosis, Severity, Run], bool],
        on_internal_error: Callable[[Exception], None],
    ) -> None:
        self.recorder = Recorder(sources, on_internal_error)
        self.sampler = self.recorder.sampler
        self.run = Run(sources, self.recorder.writer, namespace)
        self.hooks = Hooks(self.recorder, self)
        self.extra_monitors: list[Monitor] = []
        self.on_check: Callable[[list[FrameType]], None] = lambda frames: None
        self._next_cleanup = sources.executions + _EXECUTIONS_BETWEEN_CLEANUPS
        self._report = report
        self._on_internal_error = on_internal_error
        self._checked_cell: Counts | None = None
        self._follow_training()

    def close(self) -> None:
        """Stop recording, and take all hooks out of torch."""
        self.recorder.stop(State.OFF)
        self.hooks.remove()

    def begin(self, policy: Policy) -> None:
        """Start to record a cell or a block."""
        self.recorder.stop()  # a Ctrl+C may have cut the last cell short
        executions = self.run.sources.executions
        if executions >= self._next_cleanup:
            self._next_cleanup = executions + _EXECUTIONS_BETWEEN_CLEANUPS
            self._forget_before(executions - _EXECUTIONS_KEPT)
        self.run.began, self.run.is_out_of_memory = self.run.tape.clock, False
        self.hooks.start()
        self.hooks.tools.latest = None
        if torch.is_grad_enabled():
            self.run.tape.switches.clear()
        self.recorder.guard.thread = get_ident()
        self.sampler.start(policy)
        self.hooks.tools.poll()

    def on_statement(self) -> None:
        """Note that the next top-level statement of the cell is about to run."""
        if self.recorder.guard.thread == get_ident():
            self.recorder.call_sites.on_statement()
            self.hooks.tools.poll()
            self.sampler.on_statement()

    def end(self, error: BaseException | None, frames: list[FrameType] | None = None) -> None:
        """Stop recording, then explain the error, or else give the monitors their last word."""
        self.recorder.stop()
        run, sampler = self.run, self.sampler
        run.tool, run.was_sampled = self.hooks.tools.latest, sampler.was_sampled
        run.is_out_of_memory = is_out_of_memory(error)
        with torch_internals.unobserved():
            # The other checks read values. That takes memory, and a device that still answers.
            if error and (run.is_out_of_memory or is_device_error(error)):
                sampler.ops.stop_reading()
                finders = [find_out_of_memory, find_index_out_of_range]
                with _without_garbage_collection():
                    self._explain(Failure(error, run.sources, run.writer), finders)
            else:
                self._check_end(error, frames)
        run.tape.none_grad_reads.clear()
        run.tape.failure = run.tape.failed_arguments = None

    @contextmanager
    def inspecting(self) -> Iterator[Run]:
        """Give the `Run` to a magic or a function of ours, and record nothing meanwhile."""
        self.recorder.pause("inspecting")
        try:
            with (
                torch_internals.unobserved(),
                self.run.with_frames([]),
                self.run.round_trips.thorough(),
            ):
                self._follow_training()
                yield self.run
        finally:
            self.recorder.resume("inspecting")

    def before_backward(self, backward: Backward) -> None:
        """Tell the monitors that a checked backward pass is about to run."""
        self._notify_monitors(lambda each: each.before_backward(backward))

    def after_backward(self, backward: Backward) -> None:
        """Tell the monitors that a checked backward pass has run."""
        self._notify_monitors(lambda each: each.after_backward(backward))

    def on_step(self, step: Step) -> None:
        """Tell the monitors of a checked optimizer step."""
        self._notify_monitors(lambda each: each.on_step(step))

    def _check_end(self, error: BaseException | None, frames: list[FrameType] | None) -> None:
        """Explain the error, or else tell the monitors that the cell has ended."""
        run, sampler = self.run, self.sampler
        self.hooks.passes.finish(error)
        has_trained = sampler.training is sampler.counts
        failure = isinstance(error, Exception) and Failure(error, run.sources, run.writer)
        with run.round_trips.thorough(), _without_garbage_collection():
            is_explained = failure and (
                self._explain(failure) or self._explain_refused_step(failure)
            )
        if not is_explained and (has_trained or run.tape.none_grad_reads):
            self._notify_monitors(lambda each: each.at_end(), frames or [])
        if not (is_explained or has_trained) and run.tape.clock > run.began:
            self._check_cell_without_training(frames or [])

    def _forget_before(self, execution: int) -> None:
        self.run.sources.forget_before(execution)
        self.run.tape.forget_before(execution)
        self.run.round_trips.forget()
        self.recorder.call_sites.forget()

    def _follow_training(self) -> None:
        """Start new monitors once another cell trains. Until then, `check` reads the old ones."""
        if self._checked_cell is not self.sampler.training:
            self._start_monitors()
            self._checked_cell = self.sampler.training  # last, since Ctrl+C may come in between

    def _start_monitors(self) -> None:
        self.said: list[tuple[Severity, ast.AST | None, str]] = []  # its warnings and hints
        self.blamed: set[object] = set()  # the subjects of those
        self.training = Training(self.run)
        self._monitors = [kind(self.run, self.training) for kind in MONITORS]
        self.sizes = next(each for each in self._monitors if isinstance(each, SizeMonitor))
        self._findings = Findings(self.run, self._on_internal_error)

    def _explain(self, failure: Failure, finders: Iterable[Finder] = FINDERS) -> bool:
        """Ask each finder about an error, and report the best fact. False if there is none."""
        run, findings = self.run, Findings(self.run, self._on_internal_error)
        with run.with_frames(failure.user_frames):
            facts = self._gather(finders, lambda find: filter(None, [find(run, failure)]))
            for rule, _, diagnosis in findings.add(facts, about=failure):
                if (wrapper := raising_wrapper(run, failure)) is not None:
                    for fix in diagnosis.fixes:  # it would go on waiting, so it is built again
                        fix.redo.append(run.tape.ddp_wrappers[wrapper].made)
                self._report(rule.name, diagnosis, "error", run)
                return True
        return False

    def _explain_refused_step(self, failure: Failure) -> bool:
        """Explain an error from `GradScaler.step` by showing that step to the monitors."""
        run = self.run
        self._follow_training()
        with run.with_frames(failure.user_frames), refused_step(run, failure) as step:
            if step is None:
                return False
            if self.training.started != run.began:  # nothing has trained in this cell
                self._start_monitors()
            run.is_continuous = run.tape.last_backward in self.training.passes.values()
            monitors: list[Any] = [self.training, *self._monitors]
            facts = self._gather(monitors, lambda each: each.on_step(step))
            facts += self._gather(monitors, lambda each: each.at_end())
            without_gradients = {step.optimizer, *run.leaves_of(step.optimizer)}
            for index, fact in enumerate(facts):
                if fact.is_fault and without_gradients.intersection(fact.subjects):
                    facts[index] = replace(fact, symptom=failure.node)
            for rule, fact, diagnosis in self._findings.add(facts):
                severity: Severity = "warning" if fact.is_fault else "hint"
                is_cause = fact.symptom is not None and fact.symptom is failure.node
                self._tell(rule.name, fact, diagnosis, "error" if is_cause else severity)
        return True

    def _tell(self, rule: str, fact: Fact, diagnosis: Diagnosis, severity: Severity) -> None:
        """Report a finding about training, and remember it for `%gradwatch check`."""
        if self._report(rule, diagnosis, severity, self.run):
            self.said.append((severity, diagnosis.cause[0], diagnosis.title))
            self.blamed.update(fact.subjects)

    def _check_cell_without_training(self, frames: list[FrameType]) -> None:
        """Run the monitors that need no training. What `check` knows of the last training stays."""
        run, training = self.run, Training(self.run)
        with run.with_frames(frames):
            monitors = [kind for kind in MONITORS if not kind.needs_training]
            facts = self._gather(monitors, lambda kind: kind(run, training).at_end())
            for rule, fact, diagnosis in Findings(run, self._on_internal_error).add(facts):
                self._report(rule.name, diagnosis, "warning" if fact.is_fault else "hint", run)

    def _notify_monitors(
        self, event: Callable[[Any], Facts], frames: list[FrameType] | None = None
    ) -> None:
        """Send an event to `training` and to each monitor, and report the facts that come back."""
        run = self.run
        self._follow_training()
        if frames is None:
            frames = [frame for frame, _ in run.sources.user_frames(sys._getframe())][::-1]
            self.on_check(frames)
        run.is_continuous = self.sampler.is_continuous
        with run.with_frames(frames):
            facts = self._gather((self.training, *self.extra_monitors, *self._monitors), event)
            for rule, fact, diagnosis in self._findings.add(facts):
                self._tell(rule.name, fact, diagnosis, "warning" if fact.is_fault else "hint")

    def _gather(self, sources: Iterable[T], ask: Callable[[T], Facts | None]) -> list[Fact]:
        """Collect the facts from each source. An error in one does not stop the others."""
        facts: list[Fact] = []
        for source in sources:
            try:
                facts += ask(source) or ()
            except Exception as error:
                self._on_internal_error(error)
        return facts


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Turn the garbage collector off for a moment.

    Parsing a long cell starts several collections, and each goes through all of torch's objects.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
