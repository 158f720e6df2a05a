"""See optimizers being built, stepping, clearing gradients and being given a learning rate."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from functools import partial
from types import FrameType
from typing import Any

from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from ..._util.bounded import trim
from ..._util.replacements import Replacements
from ...tape.kinds import Kind
from ...tape.records import Call, Op, OptimizerRecord, Step
from .. import torch_internals
from ..guard import After, Hook
from ..live.measure import read_number
from ..recorder import Recorder
from ..sampler import IN_RECORDED_STEP
from .backward import Listener

_MAX_OPTIMIZERS = 2048
_MIN_STEPS_PER_MODEL, _MAX_RECORDED_MODELS = 8, 16


class OptimizerHooks:
    """Records optimizers and their steps, and tells the listener of steps to check."""

    def __init__(self, recorder: Recorder, listener: Listener) -> None:
        self._recorder = recorder
        self._sampler = recorder.sampler
        self._tape = recorder.tape
        self._listener = listener
        # These three go by the optimizer's id.
        self._known: dict[int, OptimizerRecord] = {}  # those whose steps need only be counted
        self._stepped_at: dict[int, int] = {}  # the number of the pass before its latest step
        self._open: dict[int, Call | None] = {}  # steps under way; the call, if with a closure
        # By the line that built it: the latest optimizer to step, and its first parameter.
        self._models: dict[object, tuple[OptimizerRecord, weakref.ref[Tensor]]] = {}
        self._new_models = 0
        # In place only while steps are noted. Torch's own list of hooks cannot be changed so
        # often: another thread may be going through it.
        self._end_hook = Replacements()
        self._end_hook.lift()
        end = Hook(*torch_internals.OPTIMIZER_STEP_END, self._end_step)
        self._end_hook.set(end.owner, end.name, recorder.guard.wrap(end))

    def hooks(self) -> Iterator[Hook]:
        """Yield the hooks to install."""
        yield Hook(*torch_internals.OPTIMIZER_SETUP, self._before_setup)
        yield Hook(Optimizer, "zero_grad", self._before_zero_grad, IN_RECORDED_STEP)
        yield Hook(LRScheduler, "step", self._before_scheduling, IN_RECORDED_STEP, warns=True)
        yield Hook(
            torch_internals.STEP_HOOKS,
            "gradwatch",
            self._begin_step,
            original=_leave_unchanged,
            skip=self._count,
            in_backward=True,
        )

    def on_new_state(self) -> None:
        """Drop what was cached for the sampler's last state."""
        self._known.clear()
        if not self._sampler.is_watching:
            self._stepped_at.clear()
            self._open.clear()
            self._models.clear()
            self._new_models = 0
        self._lift_end_hook_if_idle()

    def _before_setup(self, frame: FrameType | None, args: Any, _: Any) -> None:
        site = self._recorder.call_sites.call(frame).site
        record = OptimizerRecord(weakref.ref(args[0]), site, self._tape.tick())
        self._tape.optimizers.setdefault(args[0], record)

    def _before_scheduling(self, frame: FrameType | None, args: Any, _: Any) -> None:
        optimizer = vars(args[0]).get("optimizer")
        if isinstance(optimizer, Optimizer) and (record := self._tape.optimizers.get(optimizer)):
            record.scheduled = self._recorder.call_sites.locate(frame).call if frame else None

    def _before_zero_grad(self, frame: FrameType | None, args: Any, _: Any) -> After | None:
        """Record `zero_grad` as one op. Op by op, it would cost more than the forward pass."""
        if self._recorder.pauses:
            return None
        self._recorder.pause("clearing")
        return partial(self._after_zero_grad, frame, args[0])

    def _after_zero_grad(self, frame: FrameType | None, optimizer: Optimizer, *_: Any) -> None:
        recorder, tape = self._recorder, self._tape
        recorder.resume("clearing")
        op = Op("zero_grad", Kind.SET_GRAD, (), recorder.call_sites.call(frame), tape.tick())
        for group in optimizer.param_groups:
            for value in map(tape.known, group["params"]):
                if value and value.leaf:
                    value.leaf.cleared = op

    def _count(self, args: tuple[Any, ...]) -> bool:
        """Only count the step of a pass that was only counted."""
        key, sampler, noted = id(args[0]), self._sampler, self._tape.last_backward
        record, passes = self._known.get(key), sampler.counts.passes
        if record is None or record.optimizer() is not args[0] or noted is None:
            return False
        if passes == noted.number or passes == self._stepped_at[key]:
            return False
        record.steps += 1
        sampler.count_step()
        self._stepped_at[key] = passes
        return True

    def _begin_step(self, frame: FrameType | None, args: Any, _: Any) -> None:
        optimizer, step_args, step_kwargs = args
        if torch_internals.is_in_backward():
            self._note_step_in_backward(optimizer)
            return
        call = self._recorder.call_sites.call(frame)
        has_closure = any(map(callable, (*step_args[1:], *step_kwargs.values())))
        self._open[id(optimizer)] = call if has_closure else None
        self._end_hook.put_back()
        if not has_closure:
            self._recorder.pause("step")
            self._note_step(optimizer, call)

    def _end_step(self, _: Any, args: Any, __: Any) -> None:
        call = self._open.pop(id(args[0]), None)
        if None not in self._open.values():
            self._recorder.resume("step")
        if call is not None:  # its passes have run inside it
            self._note_step(args[0], call)
        if record := self._tape.optimizers.get(args[0]):
            record.returned_at = record.stepped_at
        self._lift_end_hook_if_idle()

    def _lift_end_hook_if_idle(self) -> None:
        if not (self._sampler.sees_ops or self._open):
            self._end_hook.lift()

    def _note_step(self, optimizer: Optimizer, call: Call) -> None:
        """Put a step on the tape, unless a GradScaler is skipping it."""
        key, passes = id(optimizer), self._sampler.counts.passes
        # A GradScaler calls a fused optimizer even to skip a step, and tells it so by this flag.
        overflow = vars(optimizer).get("found_inf")
        if isinstance(overflow, Tensor) and read_number(overflow, self._sampler.is_checked):
            return
        record, is_idle = self._stepped(optimizer), self._stepped_at.get(key, 0) == passes
        if len(self._stepped_at) > _MAX_OPTIMIZERS:
            trim(self._stepped_at, _MAX_OPTIMIZERS)
            self._known.clear()
        self._stepped_at[key] = passes
        is_checked = self._sampler.on_step((record.made, call.site), is_idle=is_idle)
        step = self._add_step(optimizer, record, call, may_wait=is_checked)
        if is_checked:
            self._listener.on_step(step)
        elif not self._sampler.is_recording:
            self._known[key] = record
        if record.steps == 1:
            self._note_new_model(record)

    def _note_new_model(self, record: OptimizerRecord) -> None:
        """Notice a loop that trains one model after another, as in a sweep or cross-validation."""
        parameters, backward = record.parameters(), self._tape.last_backward
        if not (parameters and backward and backward.series):
            return
        previous, parameter = self._models.get(record.made, (record, None))
        self._models[record.made] = record, weakref.ref(parameters[0])
        if (
            parameter
            and parameter() is not parameters[0]
            and previous.steps >= _MIN_STEPS_PER_MODEL
        ):
            backward.series.begin_model()
            self._new_models += 1
            if self._new_models <= _MAX_RECORDED_MODELS:
                self._sampler.on_new_code()

    def _note_step_in_backward(self, optimizer: Optimizer) -> None:
        """Record a step that a parameter's hook takes. No check can run in the middle of a pass."""
        sampler, backward = self._sampler, self._tape.last_backward
        record = self._stepped(optimizer)
        sampler.count_step()
        if backward is not None and backward.number == sampler.counts.passes:
            backward.has_stepped = True
            self._add_step(optimizer, record, backward.call, may_wait=False)

    def _stepped(self, optimizer: Optimizer) -> OptimizerRecord:
        """Count a step in the optimizer's record, and return that record."""
        if (record := self._tape.optimizers.get(optimizer)) is None:
            record = OptimizerRecord(weakref.ref(optimizer), None, 0)
            self._tape.optimizers[optimizer] = record
        record.steps += 1
        if record.steps == 1:
            record.parameter_hash = hash(tuple(map(id, record.parameters())))
            record.loses_state = not vars(optimizer).get("state") and _has_momentum(optimizer)
        return record

    def _add_step(
        self, optimizer: Optimizer, record: OptimizerRecord, call: Call, *, may_wait: bool
    ) -> Step:
        learning_rates = tuple(
            read_number(group.get("lr"), may_wait) for group in optimizer.param_groups
        )
        step = Step(
            call,
            self._tape.tick(),
            record,
            record.steps,
            self._sampler.counts.passes,
            learning_rates,
        )
        self._tape.steps.append(step)
        record.stepped_at = step.index
        return step


def _has_momentum(optimizer: Optimizer) -> bool:
    """Whether it keeps running averages, as Adam, RMSprop and SGD with momentum do."""
    for group in optimizer.param_groups:
        if "eps" in group or "betas" in group or read_number(group.get("momentum"), False):
            return True
    return False


def _leave_unchanged(optimizer: Optimizer, args: Any, kwargs: Any) -> None:
    """A hook that gives None leaves the step's arguments as they are."""
