"""Find an input whose axes are not as a layer or an op needs them."""

from __future__ import annotations

from ...tape import history
from ...tape.records import Value
from ..arguments import given_as
from ..fact import Fact
from ..failure import Failure
from ..registry import finder
from ..run import Run
from .failed_call import FailedCall, ForwardFact, failed_call
from .mismatches import LayerInput, SmallerThanKernel, TooFewAxes
from .model_inputs import MisarrangedInput, UnfitInput, find_changed_input
from .moves import Move, Moves, first_fit
from .origins import Origin, shape_origin
from .size_origins import DecidedBy, size_origin


class InputTooSmall(ForwardFact):
    """The layers before have left less than one window of a convolution or a pooling."""

    mismatch: SmallerThanKernel


class MissingAxes(ForwardFact):
    """A tensor has too few or too many axes, and no plain move would mend that."""

    ndim: int
    origin: Origin


@finder
def find_misarranged_input(run: Run, failure: Failure) -> Fact | None:
    """Explain a layer that would take its input if the axes were arranged in another way."""
    call = failed_call(run, failure)
    if call is None:
        return None
    fact, changed = _for_op(run, call), find_changed_input(run, failure)
    knows_more = isinstance(changed, UnfitInput) and isinstance(fact, MisarrangedInput)
    return fact if changed is None or knows_more else None


def _for_op(run: Run, call: FailedCall) -> Fact | None:
    needed = call.mismatch
    if isinstance(needed, SmallerThanKernel):
        return InputTooSmall(call, needed)
    if isinstance(needed, TooFewAxes):
        shape, node = tuple(needed.value.shape), given_as(run, call.op, needed.value)
        if needed.missing in (-1, len(shape)) and needed.ndim == len(shape) + 1:
            moves = (Move.ADD_FEATURE,)
            return MisarrangedInput(call, node, shape, moves, Origin(node, node, len(shape)))
        return MissingAxes(call, needed.ndim, shape_origin(run, call, needed.value))
    return _for_layer(run, call, needed) if isinstance(needed, LayerInput) else None


def _for_layer(run: Run, call: FailedCall, needed: LayerInput) -> Fact | None:
    """Blame the input, unless the layer may as well have been built for the wrong size."""
    shape, is_data = tuple(needed.value.shape), not _is_from_a_layer(call, needed.value)
    origin = shape_origin(run, call, needed.value)
    if moves := first_fit(shape, _plausible_moves(call, needed), needed.fits):
        node = given_as(run, call.op, needed.value)
        if moves[0] in (Move.FLATTEN, Move.ADD_BATCH) or not is_data:
            origin = Origin(node, node, len(shape))
        return MisarrangedInput(call, node, shape, moves, origin)
    # To a convolution, a batch that lacks an axis looks like one sample.
    may_be_batch = needed.is_unbatched and needed.axis == 1 and is_data
    if needed.ndim and (needed.given is None or may_be_batch):
        return MissingAxes(call, needed.ndim, origin)
    leaf = needed.parameter.leaf if needed.parameter else None
    if call.earlier or (leaf and (leaf.had_gradient or leaf.filled)):
        then = call.before(needed.value)
        return UnfitInput(call, shape, tuple(then.shape) if then else None, origin)
    return None


def _plausible_moves(call: FailedCall, needed: LayerInput) -> list[Moves]:
    """Return the moves that make sense for this layer. Others could fit by chance."""
    shape, value = needed.value.shape, call.recorded(needed.value)
    moves: list[Moves] = []
    has_features = needed.given is not None and len(shape) == (needed.ndim or len(shape)) > 1
    if not (has_features and size_origin(value, needed.axis).decided_by is DecidedBy.LAYER):
        moves.append((Move.CHANNELS_FIRST if needed.axis == 1 else Move.FEATURES_LAST,))
    if needed.ndim is None:
        is_column = len(shape) == 1
        return [(Move.ADD_FEATURE,)] if is_column else [(Move.FLATTEN,), *moves]
    moves += [(Move.DROP_CHANNEL,), (Move.ADD_BATCH,)]
    if needed.axis == -1:
        return [*moves, (Move.ADD_FEATURE,), (Move.ADD_CHANNEL,)]
    moves.append((Move.ADD_CHANNEL,))
    if len(shape) == 3:
        moves.append((Move.ADD_BATCH, Move.CHANNELS_FIRST))
    if len(shape) == 2 and shape[0] == shape[1]:
        moves.append((Move.ADD_BATCH, Move.ADD_CHANNEL))
    return moves


def _is_from_a_layer(call: FailedCall, value: Value) -> bool:
    behind = history.lineage([call.recorded(value)])
    return any(leaf.is_parameter for leaf in history.leaves(behind))
