"""Whether each parameter learns, or else the first thing that fails on the way from the loss."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from ...record.live.measure import is_empty, magnitudes
from ...tape import history
from ...tape.records import Backward, Leaf, OptimizerRecord
from ..graph_cuts.cuts import Cut, cuts_of
from ..numerics.zero_grad_ops import ZeroGradOp, find_zero_grad_ops
from .training import OptimizerStats, ParamProgress, Training


class ParamStatus(Enum):
    """What has become of a parameter, in order from the loss to a change in its values."""

    NO_BACKWARD = auto()
    NOT_USED = auto()  # the loss is not computed from it
    CUT_OFF = auto()  # the loss is computed from it, but no gradient comes back
    FROZEN = auto()
    ZERO_GRADIENT = auto()
    NOT_FINITE = auto()
    NO_OPTIMIZER = auto()
    NEVER_STEPPED = auto()
    CLEARED = auto()  # its gradient is gone by the time of the step
    ZERO_LR = auto()
    ROUNDED_AWAY = auto()  # its updates are too small for its dtype
    UNKNOWN = auto()
    LEARNING = auto()
    BY_HAND = auto()  # it moves, and no optimizer moves it


LEARNING_STATUSES = (ParamStatus.LEARNING, ParamStatus.BY_HAND)


@dataclass(frozen=True, eq=False)
class ParamReport:
    """A parameter's status, with the op that is to blame where that is known."""

    leaf: Leaf
    status: ParamStatus
    optimizer: OptimizerRecord | None = None
    cut: Cut | None = None
    zero_grad_op: ZeroGradOp | None = None


class ParamStatusTable:
    """The status of each parameter at one point in training.

    The graph is walked only if some parameter has had no gradient. Unless the table is `thorough`,
    one parameter that has moved speaks for the rest of its optimizer's.
    """

    def __init__(
        self,
        training: Training,
        focus: OptimizerStats | None = None,
        *,
        is_final: bool,
        thorough: bool = False,
    ) -> None:
        """Make an empty table. The passes before the last step of `focus` are searched first."""
        self.is_final = is_final  # the cell has ended
        self.training = training
        self.run = training.run
        self.passes = list(
            dict.fromkeys([*(focus.passes[::-1] if focus else ()), *training.passes.values()])
        )
        self._thorough = thorough
        self._reports: dict[Leaf, ParamReport] = {}

    def of(self, leaf: Leaf) -> ParamReport:
        """The report on one leaf, worked out when it is first asked for."""
        if leaf not in self._reports:
            progress = self.training.progress.get(leaf)
            if progress is None:
                progress = ParamProgress(self.run.requires_grad(leaf), start=None, version=0)
            status, cut, zero_grad_op = self._status(leaf, progress), None, None
            if status is ParamStatus.CUT_OFF and not progress.passes:
                cut = self._cuts.get(leaf)
            elif status is ParamStatus.ZERO_GRADIENT:
                zero_grad_op = self._zero_grad_ops.get(leaf)
            self._reports[leaf] = ParamReport(leaf, status, progress.optimizer, cut, zero_grad_op)
        return self._reports[leaf]

    def all(self) -> list[ParamReport]:
        """The reports on the leaves that the cell's optimizers hold, or its losses use."""
        leaves = []
        for leaf, progress in self.training.progress.items():
            is_lasting = leaf.is_parameter or leaf.written or progress.passes > 1
            if progress.optimizer or (is_lasting and self.run.tape.tensor(leaf) is not None):
                leaves.append(leaf)
        if self._thorough:
            leaves += [leaf for leaf in self._used if leaf.is_parameter]
        return [
            self.of(leaf)
            for leaf in dict.fromkeys(leaves)
            if not is_empty(self.run.tape.tensor(leaf))
        ]

    def pass_to(self, leaf: Leaf) -> Backward | None:
        """A backward pass whose graph leads to this leaf."""
        for backward in self.passes:
            if leaf in self.run.reached_by(backward):
                return backward
        return None

    def _status(self, leaf: Leaf, progress: ParamProgress) -> ParamStatus:
        if self._thorough and not _is_finite(magnitudes([self.run.tape.tensor(leaf)])[0]):
            return ParamStatus.NOT_FINITE
        if progress.had_nonzero_grad:
            return self._status_with_gradient(leaf, progress)
        if progress.has_overflowed:
            return ParamStatus.NOT_FINITE
        return self._status_without_gradient(leaf, progress)

    def _status_without_gradient(self, leaf: Leaf, progress: ParamProgress) -> ParamStatus:
        """The status of a leaf for which no checked pass has left a useful gradient."""
        has_moved = leaf in self.training.progress and self.training.has_moved(leaf)
        if progress.has_gradient and (not has_moved or _has_weight_decay(progress.optimizer)):
            # FSDP gives zeros to a parameter that no gradient has reached.
            is_cut_off = not progress.passes and progress.requires_grad and leaf in self._cuts
            return ParamStatus.CUT_OFF if is_cut_off else ParamStatus.ZERO_GRADIENT
        if has_moved:  # in a pass that was not checked, or with what `autograd.grad` gave
            by_optimizer = progress.optimizer and not leaf.filled
            return ParamStatus.LEARNING if by_optimizer else ParamStatus.BY_HAND
        if not self.passes:
            return ParamStatus.UNKNOWN if self.training.first_losses else ParamStatus.NO_BACKWARD
        if leaf not in self._used:
            return ParamStatus.UNKNOWN if self._has_gap else ParamStatus.NOT_USED
        return _first_match(
            (not progress.requires_grad, ParamStatus.FROZEN),
            (any(backward.accumulates for backward in self.passes), ParamStatus.CUT_OFF),
            otherwise=ParamStatus.NO_BACKWARD,
        )

    def _status_with_gradient(self, leaf: Leaf, progress: ParamProgress) -> ParamStatus:
        """The status of a leaf that has had a useful gradient, so the rest is up to the step."""
        if progress.optimizer is None:
            has_moved = self.training.has_moved(leaf)
            if has_moved is None:  # the model may be gone, so that only the tape can tell
                has_moved = self._was_written_in_training(leaf)
            return ParamStatus.BY_HAND if has_moved else ParamStatus.NO_OPTIMIZER
        stats = self.training.optimizers[progress.optimizer]
        must_compare = self._thorough or (self.is_final and progress.is_half)
        if stats.has_moved and progress.had_nonzero_lr and not must_compare:
            return ParamStatus.LEARNING
        has_moved = self.training.has_moved(leaf)
        if not stats.steps:
            return _first_match(
                (self.training.has_overflowed, ParamStatus.NOT_FINITE),  # a GradScaler skips steps
                (has_moved, ParamStatus.BY_HAND),
                otherwise=ParamStatus.NEVER_STEPPED,
            )
        step_had_nothing = stats.last is not None and not progress.had_nonzero_lr
        is_gone = has_moved is None and self.run.tape.tensor(leaf) is None
        has_returned = stats.record.returned_at > self.training.started
        may_be_restored = leaf.written is not None and leaf.written.index > self.training.first_step
        return _first_match(
            (has_moved, ParamStatus.LEARNING),
            (step_had_nothing and progress.grad_was_stepped, ParamStatus.ZERO_LR),
            (step_had_nothing, ParamStatus.CLEARED),
            (not has_returned, ParamStatus.UNKNOWN),  # an error or Ctrl+C has stopped each step
            (is_gone and stats.moved_nothing, ParamStatus.ROUNDED_AWAY),
            (has_moved is None, ParamStatus.UNKNOWN),
            (stats.last is None, ParamStatus.UNKNOWN),  # none of its steps was checked
            (may_be_restored, ParamStatus.UNKNOWN),
            otherwise=ParamStatus.ROUNDED_AWAY,
        )

    def _was_written_in_training(self, leaf: Leaf) -> bool:
        """Whether its gradient was read, and it was updated in place after a backward pass."""
        if leaf.read is None or leaf.written is None or leaf.written is leaf.reset:
            return False
        firsts = [passes[0] for passes in self.training.first_losses.values() if passes]
        return any(backward.index < leaf.written.index for backward in firsts)

    @cached_property
    def _used(self) -> dict[Leaf, None]:
        """The leaves that the losses are computed from, with or without a gradient."""
        roots = [root for backward in self.passes for root in backward.roots]
        behind = history.walk(roots, self.run.round_trips.sources)
        return dict.fromkeys([*history.leaves(behind)[::-1], *self._cuts])

    @cached_property
    def _has_gap(self) -> bool:
        """Whether a part of any graph was not recorded."""
        return any(history.has_gap(self.run.graph_of(backward)) for backward in self.passes)

    @cached_property
    def _cuts(self) -> dict[Leaf, Cut]:
        """For each leaf, the first cut in the graph that hides it."""
        cuts = [cut for backward in self.passes for cut in cuts_of(self.run, backward)]
        return {leaf: cut for cut in reversed(cuts) for leaf in cut.leaves}

    @cached_property
    def _zero_grad_ops(self) -> dict[Leaf, ZeroGradOp]:
        """For each leaf, the first op that makes its gradient zero."""
        found: dict[Leaf, ZeroGradOp] = {}
        for backward in map(self.training.latest_measured, self.passes):
            for zero_grad_op in find_zero_grad_ops(self.run, backward):
                for leaf in zero_grad_op.leaves:
                    found.setdefault(leaf, zero_grad_op)
        return found


def _first_match(*rows: tuple[bool | None, ParamStatus], otherwise: ParamStatus) -> ParamStatus:
    """Read a decision table: the status in the first row whose condition is true."""
    for condition, status in rows:
        if condition:
            return status
    return otherwise


def _has_weight_decay(record: OptimizerRecord | None) -> bool:
    """Whether the optimizer has weight decay, which moves a parameter even with a zero gradient."""
    groups = getattr(record.optimizer(), "param_groups", []) if record else []
    return any(group.get("weight_decay") for group in groups)


def _is_finite(size: float | None) -> bool:
    return size is None or math.isfinite(size)
