"""Find which saved tensor was overwritten, which op saved it and which op wrote over it."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...record import torch_internals
from ...tape import history
from ...tape.records import Op, Step, Value
from ..fact import Fact
from ..failure import Failure
from ..registry import finder
from ..run import Run

_MESSAGE = re.compile(
    r"modified by an inplace operation: \[\S+ \[([\d, ]*)\]\]"
    r".*is at version (\d+); expected version (\d+)"
)
_LEAF = "leaf Variable that requires grad .* in-place operation"
_VIEW = r"is a view and .*modified inplace|A view was created in .* modified inplace"


@dataclass(frozen=True)
class ChangedTensor:
    """What torch knows of a saved tensor that has changed since."""

    numel: int
    version: int
    saved_version: int
    has_grad_fn: bool = field(compare=False)
    storage: int | None = field(default=None, compare=False)  # torch 2.6 does not show it
    is_result: bool | None = field(default=None, compare=False)  # of the op that saved it

    @classmethod
    def named_in(cls, error: str) -> ChangedTensor | None:
        """Read it from torch's error, if that is about a write in place."""
        if not (found := _MESSAGE.search(error)):
            return None
        sizes, version, saved_version = found.groups()
        numel = math.prod(int(size) for size in sizes.split(",") if size.strip())
        return cls(numel, int(version), int(saved_version), "which is output" in error)

    def may_be(self, value: Value, saver: Op) -> bool:
        """Whether this input or result of the op fits all that is known."""
        if self.storage is not None:
            return value.storage == self.storage
        if self.is_result not in (None, value.op is saver):
            return False
        if value.tracked and value.leaf is None and not self.has_grad_fn:
            return False
        # A leaf has one record for all its versions.
        return value.leaf is not None or value.version == self.saved_version


@dataclass
class SavedTensorWrite:
    """An in-place write to a tensor that an earlier op had saved for backward."""

    saver: Op
    value: Value
    writer: Op | Step

    @property
    def is_update(self) -> bool:
        """Whether a parameter was updated, by an optimizer or by hand."""
        by_hand = isinstance(self.writer, Op) and not self.writer.grad_enabled
        return isinstance(self.writer, Step) or (by_hand and bool(self.parameters))

    @property
    def parameters(self) -> list[Value]:
        """The leaves that share the saved tensor's memory."""
        return [
            v for v in history.graph([self.value]) if v.leaf and v.storage == self.value.storage
        ]


class SavedTensorOverwritten(Fact):
    """`backward` failed because a saved tensor was changed in place."""

    failure: Failure
    overwrites: list[SavedTensorWrite]  # the one that torch names first


class ParameterUpdatedEarly(SavedTensorOverwritten):
    """The changed tensor is a parameter, which was updated before `backward`."""


class WriteToLeaf(Fact):
    """torch refused an in-place write to a leaf, or to a view that must not change."""

    write: Op
    leaf: Value | None  # None for a view that must not change


class OutArgument(Fact):
    """An op with `out=` was given tensors that require grad."""

    write: Op


@finder
def find_overwritten(run: Run, failure: Failure) -> Fact | None:
    """Explain "modified by an inplace operation"."""
    if not (found := find_overwrites(run, failure)):
        return None
    writer = found[0].writer
    is_layers_own = isinstance(writer, Op) and writer.own_node is None and writer.module
    if found[0].is_update and not is_layers_own:  # as an embedding with `max_norm` is
        return ParameterUpdatedEarly(failure, found)
    return (
        SavedTensorOverwritten(failure, found) if isinstance(writer, Op) and writer.inputs else None
    )


@finder
def find_forbidden_write(run: Run, failure: Failure) -> Fact | None:
    """Explain an in-place write that torch refused at once."""
    write = failure.op
    if write is None or write.node is None or not write.inputs:
        return None
    if failure.says(r"out=\.\.\. arguments don't support automatic differentiation"):
        return OutArgument(write)
    if failure.says(_LEAF):
        graph, storage = history.graph(write.inputs[:1]), write.inputs[0].storage
        return WriteToLeaf(write, next((v for v in graph if v.leaf and v.storage == storage), None))
    return WriteToLeaf(write, None) if failure.says(_VIEW) else None


def find_overwrites(run: Run, failure: Failure) -> list[SavedTensorWrite]:
    """Each saved value that was changed, the one that torch names first."""
    if not (named := ChangedTensor.named_in(failure.message)):
        return []
    return run.once("overwrites", lambda: _search(run, failure, named))


def _search(run: Run, failure: Failure, named: ChangedTensor) -> list[SavedTensorWrite]:
    """Pair each changed tensor with the first write to it, the best match to the error first."""
    suspects = list(_changed_tensors(run, failure))
    if not suspects:  # a tensor that was saved through a hook cannot be asked
        suspects = [(op, named) for op in reversed(failure.graph_ops)]
    writes = _writes_after(run, min((saver.index for saver, _ in suspects), default=0))
    results = defaultdict(list)
    for value in history.graph(failure.roots):
        results[value.op].append(value)
    mismatches: dict[tuple[Op, Value], tuple[bool, bool]] = {}
    overwrites = []
    for saver, changed in suspects:
        for value in (*results[saver], *saver.inputs):
            later = [write for write in writes[value.storage] if write.index > saver.index]
            if later and changed.may_be(value, saver) and (saver, value) not in mismatches:
                mismatches[saver, value] = changed != named, math.prod(value.shape) != named.numel
                first_write = min(later, key=lambda write: write.index)
                overwrites.append(SavedTensorWrite(saver, value, first_write))
    return sorted(overwrites, key=lambda each: mismatches[each.saver, each.value])


def _changed_tensors(run: Run, failure: Failure) -> Iterator[tuple[Op, ChangedTensor]]:
    """Yield each changed tensor of the live graph with the op that saved it, the latest first."""
    for node in failure.graph_nodes:
        for name, error in run.writer.saved.errors(node):
            changed = ChangedTensor.named_in(error or "")
            if changed and (saver := failure.op_of(node)):
                storage = torch_internals.saved_storage(node, name)
                is_result = torch_internals.is_saved_result(name)
                yield saver, replace(changed, storage=storage, is_result=is_result)


def _writes_after(run: Run, index: int) -> dict[int, list[Op | Step]]:
    """The writes after `index`, by storage.

    Writes through `.data` are left out, since torch does not count them.
    """
    writes: dict[int, list[Op | Step]] = defaultdict(list)
    for op in run.tape.ops_after(index):
        for value in op.written:
            if op.name != "data=" and not (value.op and value.op.name == "data"):
                writes[value.storage].append(op)
    for step in run.tape.steps_after(index):
        for tensor in step.optimizer.parameters():
            writes[torch_internals.storage(tensor)].append(step)
    return writes
