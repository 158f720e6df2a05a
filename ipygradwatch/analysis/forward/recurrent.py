"""Find a hidden state of the wrong shape, and the wrong result taken from a recurrent layer."""

from __future__ import annotations

import ast
from typing import Any

from ...tape.kinds import plain_name
from ...tape.records import Op, Value
from ..arguments import given_as
from ..fact import Fact
from ..failure import Failure
from ..registry import finder
from ..run import Run
from .failed_call import ForwardFact, failed_call
from .mismatches import HiddenState, TargetShape
from .size_arguments import SizeArgument, shape_arguments
from .size_origins import DecidedBy, parameter_of, size_origin

_LAYERS = ("lstm", "gru", "rnn_tanh", "rnn_relu")


class WrongHiddenState(ForwardFact):
    """The first hidden state does not have the shape that the layer needs."""

    needed: HiddenState
    # The calls that made a state of that shape, each with the argument for each axis.
    factories: dict[Op, list[SizeArgument]]


class UnreducedAxis(ForwardFact):
    """The prediction still has the axis of the time steps, or that of the stacked layers."""

    needed: TargetShape
    is_state: bool  # it comes from the last hidden state, whose first axis counts the layers
    node: ast.expr | None  # where one entry must be picked
    replaces: ast.expr | None  # the tensor that `node` picks from, or squeezes, in the wrong way
    index: str | None  # that picks the last one, unless that would drop a direction


@finder
def find_wrong_hidden_state(run: Run, failure: Failure) -> Fact | None:
    """Explain a recurrent layer that refuses its first hidden state."""
    call = failed_call(run, failure)
    if call is None or not isinstance(needed := call.mismatch, HiddenState):
        return None
    factories = {}
    for state in call.op.inputs[1:]:
        if state.shape == needed.value.shape and state.shape and not state.leaf:
            origin = size_origin(call.recorded(state), 0)
            if origin.op and origin.decided_by is DecidedBy.NUMBER:
                factories[origin.op] = shape_arguments(run, origin.op)
    return WrongHiddenState(call, needed, factories)


@finder
def find_unreduced_axis(run: Run, failure: Failure) -> Fact | None:
    """Explain a loss that has one target for each sequence, and gets several predictions."""
    call = failed_call(run, failure)
    if call is None or not isinstance(needed := call.mismatch, TargetShape) or call.earlier:
        return None
    path = _path_from_recurrence(needed.prediction)
    if len(path) < 2 or (layer := path[0].op) is None or layer.module is None:
        return None
    module: Any = layer.module()
    sequences, result = layer.inputs[0].shape, path[0].shape
    batch_axis = 0 if getattr(module, "batch_first", False) else 1
    if len(sequences) != 3 or needed.value.shape[:1] != (sequences[batch_axis],):
        return None
    is_state = result[:2] != sequences[:2]
    index: str | None = "[:, -1]" if batch_axis == 0 and not is_state else "[-1]"
    if is_state and getattr(module, "bidirectional", True):
        index = None
    for value in path[1:]:
        op = value.op
        if op and op.own_node and plain_name(op.name) in ("getitem", "squeeze"):
            is_right = value.shape[:1] == needed.value.shape[:1] and len(value.shape) == 2
            subject = given_as(run, op, op.inputs[0])
            if is_right or not isinstance(op.own_node, ast.expr):
                return None
            return UnreducedAxis(call, needed, is_state, op.own_node, subject, index)
    has_one_target = len(needed.value.shape) < 3 and needed.value.shape != result[:2]
    head = next((value.op for value in path[1:] if parameter_of(value.op)), None)
    if head is None or needed.prediction.shape[:2] != result[:2] or not has_one_target:
        return None
    return UnreducedAxis(call, needed, is_state, given_as(run, head, head.inputs[0]), None, index)


def _path_from_recurrence(prediction: Value) -> list[Value]:
    """Return the values from a recurrent layer's result to the prediction, by each first input."""
    path = [prediction]
    while (op := path[0].op) and op.name not in _LAYERS and op.inputs and not path[0].leaf:
        path.insert(0, op.inputs[0])
    return path if op and op.name in _LAYERS else []
