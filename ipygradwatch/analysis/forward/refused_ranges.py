"""Explain a call that takes probabilities, and was given finite numbers outside 0 to 1."""

from __future__ import annotations

from ...tape import history
from ...tape.kinds import plain_name
from ...tape.records import Op, Value
from ..data.batches import before_views
from ..fact import Fact
from ..failure import Failure
from ..registry import finder
from ..run import Run
from .refusals import Refusal, find_refusal

_GIVE_PROBABILITIES = ("sigmoid", "softmax", "hardsigmoid", "gumbel_softmax")


class NotProbabilities(Fact):
    """A prediction lies outside 0 to 1."""

    refusal: Refusal
    given: Value | None  # the refused tensor, or the same argument in a step that was recorded
    producer: Op | None  # the last op that computed its numbers
    squash: Op | None  # an earlier op that did give probabilities, with no layer after it


class RefusedTargets(Fact):
    """The targets of `binary_cross_entropy` lie outside 0 to 1."""

    refusal: Refusal
    is_binary: bool  # they take just two values


@finder
def find_refused_range(run: Run, failure: Failure) -> Fact | None:
    """Explain an error about probabilities that are below 0 or above 1."""
    refusal = find_refusal(run, failure)
    if refusal is None or not refusal.is_finite:
        return None
    given = next(iter(refusal.recorded), None)
    if refusal.parameter == "target":
        is_binary = refusal.tensor is not None and len(refusal.tensor.detach().unique()) == 2
        return RefusedTargets(refusal, is_binary)
    if given is None:
        return NotProbabilities(refusal, None, None, None)
    return NotProbabilities(refusal, given, before_views(given)[-1].op, _last_squash(given))


def _last_squash(prediction: Value) -> Op | None:
    """Return the last op that gave probabilities, unless a layer or a log has come since."""

    def sources(value: Value) -> tuple[Value, ...]:
        inputs = history.value_inputs(value.op)
        is_log = value.op is not None and plain_name(value.op.name) == "log"
        return () if is_log or value.leaf or any(each.leaf for each in inputs) else inputs

    ops = history.ops(history.walk([prediction], sources))
    return next((op for op in reversed(ops) if plain_name(op.name) in _GIVE_PROBABILITIES), None)
