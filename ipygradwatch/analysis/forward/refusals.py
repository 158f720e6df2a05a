"""Find the tensor whose values a loss, a distribution or `multinomial` has refused.

These calls check their numbers, so a mistake that is silent elsewhere raises here. The traceback's
frames still hold the tensors, also in a step that was not recorded.
"""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution

from ..._util.devices import is_device_error, is_out_of_memory
from ...record.live.measure import bounds, can_read, take_bounds
from ...record.live.names import is_a
from ...source import syntax
from ...tape.records import Op, Value
from ..failure import Failure
from ..run import Run

_BCE = "binary_cross_entropy"


@dataclass(frozen=True)
class Refusal:
    """A call that has raised because of the numbers in one of its arguments."""

    name: str  # of the function or the distribution
    parameter: str  # torch's name for the argument: "input", "target", "probs", "loc"
    value: Value  # its bounds are known
    tensor: Tensor | None
    node: ast.AST | None
    ops: list[Op]  # what this expression ran, in the steps that were recorded

    @property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest element. A NaN makes both NaN."""
        return bounds(self.value) or (math.nan, math.nan)

    @property
    def is_finite(self) -> bool:
        return all(map(math.isfinite, self.extremes))

    @property
    def op(self) -> Op | None:
        """The record of the call, if it is one op."""
        return next((op for op in reversed(self.ops) if op.name == self.name), None)

    @property
    def recorded(self) -> list[Value]:
        """The refused value if its history is known, or else its likely match in recorded steps."""
        if self.value.op is not None:
            return [self.value]
        if self.op is not None:
            return [self.op.inputs[self.parameter == "target"]]
        kind = self.value.dtype, self.value.tracked, self.value.shape[1:]
        latest = {}
        for op in self.ops:
            for value in op.inputs:
                is_given = value.op is not None and value.site is not op.site
                if is_given and (value.dtype, value.tracked, value.shape[1:]) == kind:
                    latest[value.site] = value
        return list(latest.values())


def find_refusal(run: Run, failure: Failure) -> Refusal | None:
    """Return what was refused, if that is what the error is about."""
    # After these errors, the device cannot be read.
    if failure.in_autograd or is_device_error(failure.error) or is_out_of_memory(failure.error):
        return None
    for find in (_of_binary_cross_entropy, _of_distribution, _of_multinomial):
        if found := find(run, failure):
            name, parameter, value = found
            tensor, ops = run.tape.tensor(value), _ops_of_line(run, failure)
            return Refusal(name, parameter, value, tensor, failure.node, ops)
    return None


_Found = tuple[str, str, Value] | None  # the call's name, the argument's name, and its record


def _of_binary_cross_entropy(run: Run, failure: Failure) -> _Found:
    if failure.frames[-1].f_code.co_name != _BCE:
        return None
    variables = failure.library_locals(_BCE)
    prediction, target = (_measure(run, variables.get(name)) for name in ("input", "target"))
    if not (prediction and target) or prediction.shape != target.shape:
        return None
    if prediction.dtype != target.dtype or prediction.device != target.device:
        return None  # torch has stopped before it looked at the numbers
    for parameter, value in (("input", prediction), ("target", target)):
        if not _is_within(value, 0, 1):
            return _BCE, parameter, value
    return None


def _of_distribution(run: Run, failure: Failure) -> _Found:
    if failure.frames[-1].f_code is not Distribution.__init__.__code__:
        return None
    variables = failure.library_locals("__init__")
    distribution, parameter = variables["self"], variables.get("param", "")
    # The user's own tensor is the better witness, since some distributions normalize theirs.
    frames = [frame for frame in failure.frames if frame.f_code.co_name == "__init__"]
    own = [frame.f_locals for frame in frames if frame.f_locals.get("self") is distribution]
    low, high = -math.inf, math.inf
    if parameter == "probs":  # those of several classes need not add up to 1
        constraint = variables["constraint"]
        low, high = 0, getattr(constraint, "upper_bound", torch.finfo().max)
    for tensor in (own[0].get(parameter), variables.get("value")):
        value = _measure(run, tensor)
        if value and not _is_within(value, low, high):
            return type(distribution).__name__, parameter, value
    return None


def _of_multinomial(run: Run, failure: Failure) -> _Found:
    """A built-in has no frame, so its argument comes from the tape or from a variable."""
    if not isinstance(failure.error, RuntimeError):
        return None
    op, value = failure.op, None
    if op and op.name == "multinomial" and op.inputs:
        value = _measure(run, run.tape.tensor(op.inputs[0])) or _from_sample(op.inputs[0])
    elif failure.frames[-1].f_code is torch.distributions.Categorical.sample.__code__:
        value = _measure(run, failure.library_locals("sample").get("probs_2d"))
    elif (
        failure.frames[-1] in failure.user_frames and run.code.called(failure.node) == "multinomial"
    ):
        given = run.code.owner(failure.node) or syntax.first_argument(failure.node)
        value = _measure(run, run.code.resolve(given))
    if value is None or _is_within(value, 0, torch.finfo(value.dtype).max):
        return None
    return "multinomial", "probs", value


def _measure(run: Run, tensor: Any) -> Value | None:
    """Return the record of a tensor with its bounds, or None if it cannot be read."""
    if not (is_a(tensor, Tensor) and can_read(tensor)):
        return None
    value = run.writer.value(tensor)
    value.bounds = take_bounds(tensor)
    return value


def _from_sample(value: Value) -> Value | None:
    """Return the record of a tensor that has gone, if its bounds or a copy of it were taken."""
    if value.bounds is None and value.stats and value.stats.is_whole and not value.is_discrete:
        value.bounds = take_bounds(value.stats.sample)
    return value if value.bounds is not None else None


def _is_within(value: Value, low: float, high: float) -> bool:
    """Whether each element lies between two limits. A NaN does not."""
    return all(low <= end <= high for end in bounds(value) or ())


def _ops_of_line(run: Run, failure: Failure) -> list[Op]:
    """Return the op that failed, or else all that the same expression was seen to run."""
    if failure.op and failure.op.inputs:
        return [failure.op]
    return [op for op in run.tape.ops if op.site is failure.site and op.inputs]
