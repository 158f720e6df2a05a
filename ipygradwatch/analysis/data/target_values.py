"""Find targets that leave nothing to learn: all ignored, all the same, or one class at a time."""

from __future__ import annotations

import ast
import math

import torch

from ...source import syntax
from ...tape import history
from ...tape.kinds import plain_name
from ...tape.records import Backward, Value
from ...tape.view_ops import VIEW_OPS
from ..arguments import given_as
from ..fact import Facts
from ..learning.trend import LossTrend
from ..registry import monitor
from .arrays import as_tensor, is_array
from .batches import (
    DISTANCES,
    TAKE_BINARY_LABELS,
    TAKE_CLASSES,
    Batch,
    Comparison,
    DataFact,
    DataMonitor,
    before_views,
    same_loss,
)

_FILLS = ("zeros", "ones", "full", "zeros_like", "ones_like", "full_like", "fill", "expand")
_AFTER_LOGITS = (*VIEW_OPS, "sigmoid", "softmax", "log_softmax", "log", "interpolate")
_MIN_LABELS = 8  # in a batch; fewer may be of one class by chance
_MIN_PASSES = 10
_MANY_LABELS = 1000


class AllTargetsIgnored(DataFact):
    """Every target of a loss is its `ignore_index`, in each pass that was checked."""

    loss: Comparison
    ignore_index: int


class ConstantTargets(DataFact):
    """Every target that was checked has one value, and the loss shows no sign of another."""

    loss: Comparison
    label: float
    batches: int


class SortedByClass(DataFact):
    """Each batch holds one class, and the loss jumps when the class changes."""

    loss: Comparison
    labels: tuple[float, float]  # of the first batch, and of a later one
    peak: float


@monitor
class IgnoredTargetsMonitor(DataMonitor):
    """Speaks at the second pass, since one batch may lack targets by chance."""

    def after_backward(self, backward: Backward) -> Facts:
        is_second = len(self.training.first_losses.get(backward.site, [])) == 2
        return self._all_ignored(backward) if is_second else ()

    def at_end(self) -> Facts:
        for backward in self.training.passes.values():
            if self.run.pass_count == 1:
                yield from self._all_ignored(backward)

    def _all_ignored(self, backward: Backward) -> Facts:
        # The mean of no losses is NaN, and their sum is 0.
        losses = [each.loss for each in self.training.first_losses.get(backward.site, [])]
        if not backward.roots or not all(x == 0 or math.isnan(x or 0) for x in losses):
            return
        batches = self.batches(backward)
        for loss in batches[0].losses:
            ignored = loss.op.arguments.get("ignore_index", -100)
            labels = {_only_label(each.target) for each in same_loss(batches, loss)}
            if loss.op.name in TAKE_CLASSES and labels == {ignored}:
                yield AllTargetsIgnored(batches[0], loss, ignored)


@monitor
class OneClassMonitor(DataMonitor):
    """Looks at a loss whose first batch of targets holds one value only."""

    def check(self, batches: list[Batch], trend: LossTrend) -> Facts:
        if trend.passes < _MIN_PASSES or len(batches[0].losses) != 1 or not trend.ends_finite:
            return
        (loss,) = batches[0].losses
        is_classifier = loss.op.name in (*TAKE_CLASSES, *TAKE_BINARY_LABELS)
        is_known = is_classifier or plain_name(loss.op.name) in DISTANCES
        if not is_known or math.prod(loss.target.shape) < _MIN_LABELS:
            return
        first = _only_label(loss.target)
        if first is None or _is_written_out(loss.target) or not trend.measures_progress:
            return
        alike = same_loss(batches, loss)
        labels = [_only_label(each.target) for each in alike]
        if labels.count(None) > len(labels) // 4:  # a batch may span the border of two classes
            return
        labels += self._last_labels(loss, first)
        peak = _rebound(trend, 1.5)
        other = next((label for label in labels if label not in (None, first)), None)
        if is_classifier and other is not None and peak > trend.first:
            # Batches that add up to one step may be in any order.
            if 2 * self.run.step_count >= trend.passes or not self.run.step_count:
                yield SortedByClass(batches[0], loss, (first, other), peak)
        elif set(labels) == {first} and trend.end < trend.first:
            is_only_loss = len(self.training.passes) == 1 and _has_one_output_per_class(loss)
            if is_only_loss and self._has_no_rare_label(alike, trend):
                yield ConstantTargets(batches[0], loss, first, len(alike))

    def _last_labels(self, loss: Comparison, first: float) -> list[float | None]:
        """Return the one label, or else None, of the last batch, which was seldom checked.

        It may still be in its variable, or at the end of the array that all labels come from.
        """
        size, found = loss.target.shape[0], []
        last = self.run.code.resolve(given_as(self.run, loss.op, loss.target))
        if is_array(last) and math.prod(last.shape) >= _MIN_LABELS:
            found.append(_only_element(as_tensor(last)))
        for labels in self._label_arrays(loss):
            if _only_element(labels[:size]) == first:
                found.append(_only_element(labels[-size:]))
        return found

    def _label_arrays(self, loss: Comparison) -> list[torch.Tensor]:
        """Return the user's arrays from which the target may have been taken as it is."""
        shapes = {value.shape[1:] for value in before_views(loss.target)}
        found = []
        for reference in self.run.names.all(object):
            array = reference.target
            if not is_array(array) or reference.module or tuple(array.shape[1:]) not in shapes:
                continue
            if len(array) > loss.target.shape[0]:
                found.append(as_tensor(array))
        return found

    def _has_no_rare_label(self, losses: list[Comparison], trend: LossTrend) -> bool:
        """Whether the batches that were not checked can be taken to have the same label too."""
        target = losses[0].target
        if all(loss.target is target for loss in losses):
            return True
        if _rebound(trend, 4) > trend.first / 10:
            return False
        label, source = _only_label(target), before_views(target)[-1].op
        if source is None or source.name == "stack" or not source.inputs:
            for labels in self._label_arrays(losses[0]):
                is_mostly_this = labels.eq(label or 0).double().mean() > 0.9
                if is_mostly_this and _only_element(labels) is None:
                    return False
        is_many = len(losses) * math.prod(target.shape) >= _MANY_LABELS
        return is_many or trend.end < trend.first / 4


def _only_element(tensor: torch.Tensor) -> float | None:
    low, high = float(tensor.detach().min()), float(tensor.detach().max())
    return low if low == high else None


def _only_label(target: Value) -> float | None:
    """Return the value of all the target's elements, or None if they differ or were not read."""
    extremes = target.stats.extremes if target.stats else None
    return extremes[0] if extremes and extremes[0] == extremes[1] else None


def _is_written_out(target: Value) -> bool:
    """Whether the code itself says that there is one label, as in a GAN or a contrastive loss."""
    ops = history.ops(before_views(target))
    if any(plain_name(op.name).removeprefix("new_") in _FILLS for op in ops):
        return True
    given = syntax.first_argument(ops[0].own_node) if ops and not ops[0].inputs else None
    is_repeated = isinstance(given, ast.BinOp) and isinstance(given.op, ast.Mult)  # `[0] * n`
    return is_repeated or syntax.called_name(given) in _FILLS


def _has_one_output_per_class(loss: Comparison) -> bool:
    """Whether a layer gives the logits. Where candidates are ranked, the first may always win."""
    value = loss.prediction
    while value.op and value.op.inputs and plain_name(value.op.name) in _AFTER_LOGITS:
        value = value.op.inputs[0]
    if value.op is None or not any(each.leaf for each in value.op.inputs):
        return False
    return loss.op.name not in TAKE_CLASSES or loss.prediction.shape[1] in value.shape[1:]


def _rebound(trend: LossTrend, factor: float) -> float:
    """Return the highest loss that is so many times an earlier one, or 0 if there is none."""
    lowest, peak = math.inf, 0.0
    for span in trend.spans:
        if span.maximum > max(factor * lowest, peak):
            peak = span.maximum
        lowest = min(lowest, span.minimum)
    return peak
