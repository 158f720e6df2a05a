"""Find code that cannot take a batch with only one sample."""

from __future__ import annotations

import ast

from ...tape import history
from ...tape.records import Op, Value
from ..fact import Fact
from ..failure import Failure
from ..registry import finder
from ..run import Run
from . import loaders
from .failed_call import FailedCall, ForwardFact, failed_call
from .mismatches import (
    Device,
    Dtype,
    IndexRange,
    OneValuePerChannel,
)


class OneSampleInBatchNorm(ForwardFact):
    """Batch normalization in training mode gets a single sample."""

    evaluation_call: ast.Call | None  # the call of the model, if no training follows it
    loader_call: ast.Call | None  # it built the `DataLoader` of the loop around the error


class SqueezedBatch(ForwardFact):
    """`squeeze()` has taken out the batch axis, since this batch has one sample."""

    op: Op
    axes: tuple[int, ...]  # the others that it takes out


@finder
def find_batch_of_one(run: Run, failure: Failure) -> Fact | None:
    """Explain an error that only a batch with one sample brings."""
    call = failed_call(run, failure)
    if call is None or isinstance(call.mismatch, (Dtype, Device, IndexRange)):
        return None
    if isinstance(call.mismatch, OneValuePerChannel):
        evaluation = None if call.is_in_training(run) else call.model_call
        return OneSampleInBatchNorm(call, evaluation, loaders.running_loader_call(run, failure))
    for value in call.op.inputs:
        then = call.before(value)
        if then is None or len(value.shape) < len(then.shape):
            fact = _squeezed(call, value, has_lost_an_axis=then is not None)
            if fact:
                return fact
    return None


def _squeezed(call: FailedCall, value: Value, *, has_lost_an_axis: bool) -> Fact | None:
    """Look for the user's `squeeze` that names no axis."""
    for op in reversed(history.ops(history.lineage([call.recorded(value)]))):
        has_no_dim = len(op.positional) + len(op.keywords) == 1
        if op.name == "squeeze" and op.inputs and has_no_dim and op.own_node:
            shape = op.inputs[0].shape
            axes = tuple(axis for axis, size in enumerate(shape) if axis and size == 1)
            if axes and (has_lost_an_axis or shape[0] == 1):
                return SqueezedBatch(call, op, axes)
    return None
