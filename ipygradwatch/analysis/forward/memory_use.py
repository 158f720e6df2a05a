"""Explain an allocation that has failed: what it asked for, and what had filled the memory."""

from __future__ import annotations

import ast
import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from ..._util.devices import is_out_of_memory
from ..._util.frames import variables_of
from ...record import torch_internals
from ...record.live import live_graph
from ...record.live.names import is_a
from ...record.operands import tensors_in
from ...source import syntax
from ...source.sites import Site
from ...tape import history
from ...tape.kinds import plain_name
from ...tape.records import Call, Op, Value
from ..arguments import given_as
from ..backward.kept_graphs import KeptGraphs
from ..fact import Fact
from ..failure import Failure
from ..registry import finder
from ..run import Run
from .memory_holders import Holder, Use, count_bytes, find_holders, storage_bytes
from .next_calls import next_calls

_UNITS = {"bytes": 1, "KB": 2**10, "MB": 2**20, "GB": 2**30, "TB": 2**40}
_MIN_BYTES = 2**20  # less than this is not worth a word
_MIN_SHARE = 0.3  # of what is held, for one holder to be the cause
_MIN_GROWTH = 8  # from the largest input of a broadcast to its result
_MIN_PARTS = 3
_DIFFERENTIATES = {"backward", "manual_backward", "grad"}


@dataclass(frozen=True)
class Operand:
    """A tensor that the failed op was given."""

    value: Value
    node: ast.AST | None


@dataclass(frozen=True)
class ModelCall:
    """The user's outermost call of a module that was running."""

    module: nn.Module
    site: Site
    given: Tensor | None  # its first argument


@dataclass(frozen=True)
class Pile:
    """Results of one line that pile up in a variable."""

    holder: Holder
    kept: KeptGraphs
    may_need_graphs: bool


class OutOfMemory(Fact):
    """Torch could not allocate a tensor."""

    failure: Failure
    device: torch.device
    request: int | None  # in bytes
    holders: list[Holder]  # largest first; empty if they hold next to nothing
    operands: list[Operand]
    model_call: ModelCall | None
    # What is to blame, where the run shows it. At most one of these is set.
    broadcast: tuple[int, ...] | None = None  # the shape of a result far larger than its inputs
    pile: Pile | None = None
    needless_graph: Holder | None = None  # of an evaluation with grad mode on

    @property
    def held(self) -> int:
        return sum(holder.nbytes for holder in self.holders)

    @property
    def is_one_request(self) -> bool:
        """Whether the request alone is more than all that is held."""
        return self.request is not None and self.request > self.held


@finder
def find_out_of_memory(run: Run, failure: Failure) -> Fact | None:
    """Explain an error from an allocator, unless there is nothing to add to its message."""
    if not is_out_of_memory(failure.error):
        return None
    namespaces = [run.namespace, *map(variables_of, failure.user_frames)]
    everything = find_holders(namespaces, _tensors_in_libraries(failure))
    if (device := _full_device(failure, everything)) is None:
        return None
    holders = count_bytes(everything, device, run.writer.saved)
    if sum(holder.nbytes for holder in holders) < _MIN_BYTES:
        holders = []
    request, operands = _request(failure), _operands(run, failure)
    fact = OutOfMemory(failure, device, request, holders, operands, _model_call(failure))
    if shape := _broadcast(operands, request):
        return replace(fact, broadcast=shape)
    if fact.is_one_request or not holders:
        return fact if holders or (request and operands) else None
    if pile := _pile(run, fact):
        return replace(fact, pile=pile)
    return replace(fact, needless_graph=_needless_graph(run, fact))


def _tensors_in_libraries(failure: Failure) -> list[Tensor]:
    """Return the tensors in the variables of the running functions that are not the user's."""
    first = failure.frames.index(failure.user_frames[0]) if failure.user_frames else 0
    frames = [frame for frame in failure.frames[first:] if frame not in failure.user_frames]
    things = [thing for frame in frames for thing in variables_of(frame).values()]
    return tensors_in(things, [])


def _full_device(failure: Failure, holders: list[Holder]) -> torch.device | None:
    """Return the device that has run out. Only the CPU's allocator and CUDA's name theirs."""
    if failure.says("DefaultCPUAllocator"):
        return torch.device("cpu")
    sizes: Counter[torch.device] = Counter()
    for tensor in (tensor for holder in holders for tensor in holder.tensors):
        if not (tensor.is_cpu or tensor.is_meta):
            sizes[tensor.device] += storage_bytes(tensor)
    number = failure.says(r"GPU (\d+)")
    for device, _ in sizes.most_common():
        if number is None or device.index == int(number[1]):
            return device
    has_accelerator = torch.cuda.is_initialized() or torch.backends.mps.is_available()
    return None if sizes or has_accelerator else torch.device("cpu")


def _request(failure: Failure) -> int | None:
    """Return how many bytes were asked for. Only the message tells."""
    found = failure.says(r"ried to allocate (\d+(?:\.\d+)?) (bytes|[KMGT]i?B)")
    return round(float(found[1]) * _UNITS[found[2].replace("iB", "B")]) if found else None


def _operands(run: Run, failure: Failure) -> list[Operand]:
    """Return the inputs of the failed op, less its parameters: from the tape or from variables."""
    if failure.op and failure.op.inputs:
        op = failure.op
        values = [v for v in op.inputs if not (v.leaf and v.leaf.is_parameter)]
        is_direct = op.own_node or op.direct_call
        return [Operand(v, given_as(run, op, v) if is_direct else None) for v in values]
    if failure.in_autograd or not isinstance(failure.node, (ast.BinOp, ast.Call)):
        return []
    given = [(node, run.code.resolve(node)) for node in syntax.operands(failure.node)]
    return [Operand(run.writer.value(each), node) for node, each in given if is_a(each, Tensor)]


def _broadcast(operands: list[Operand], request: int | None) -> tuple[int, ...] | None:
    """Return the shape that the operands broadcast to, if that is what was asked for."""
    shapes = [operand.value.shape for operand in operands]
    if len(shapes) < 2:
        return None
    sizes = [set(axis) - {1} for axis in itertools.zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(axis) > 1 for axis in sizes):
        return None
    shape = tuple(max(axis, default=1) for axis in reversed(sizes))
    count = math.prod(shape)
    if request is None or count < _MIN_GROWTH * max(map(math.prod, shapes)):
        return None
    is_match = any(math.isclose(request, count * width, rel_tol=0.02) for width in (1, 2, 4, 8))
    return shape if is_match else None


def _model_call(failure: Failure) -> ModelCall | None:
    sites = list(failure.site.stack()) if failure.site else []
    for index, frame in enumerate(failure.frames):
        if frame.f_code is not torch_internals.MODULE_CALL:
            continue
        depth = sum(later in failure.user_frames for later in failure.frames[index:])
        if failure.frames[index - 1] not in failure.user_frames or depth >= len(sites):
            return None  # a library, such as a trainer, has called it
        variables = variables_of(frame)
        given = tensors_in([variables["args"], list(variables["kwargs"].values())], [])
        return ModelCall(variables["self"], sites[depth], next(iter(given), None))
    return None


def _pile(run: Run, fact: OutOfMemory) -> Pile | None:
    """Find a list or a running sum that has taken much of the memory, a result at a time."""
    for holder in fact.holders:
        if holder.nbytes < _MIN_SHARE * fact.held or holder.use not in (Use.TENSORS, Use.GRAPHS):
            continue
        parts = [run.writer.value(tensor) for tensor in holder.tensors]
        kept = None
        if holder.name and len(parts) >= _MIN_PARTS:
            is_from_this_cell = any(part.op and part.op.index > run.began for part in parts)
            kept = KeptGraphs(parts, len(parts)) if is_from_this_cell else None
        elif holder.use is Use.GRAPHS and (sums := _running_sum(run, holder.tensors[0])):
            parts = [v for op in sums for v in op.inputs if v.op and v.op.call is not op.call]
            kept = KeptGraphs(parts, len(sums), sums[-1]) if parts else None
        if kept is not None:
            return Pile(holder, kept, _may_need_graphs(run, fact.failure, kept))
    return None


def _running_sum(run: Run, total: Tensor) -> list[Op]:
    """Return the recorded ops of a line that keeps adding to this tensor, outside of any model."""
    by_call: dict[Call, list[Op]] = {}
    for op in run.tape.ops_after(run.began):
        is_sum = op.within is None and plain_name(op.name) == "add"
        if is_sum and (
            op.call in by_call or run.code.resolve(syntax.assigned_to(op.node)) is total
        ):
            by_call.setdefault(op.call, []).append(op)
    for ops in by_call.values():
        is_chain = any(value.op is ops[-2] for value in ops[-1].inputs) if ops[1:] else False
        if is_chain and len(ops) >= _MIN_PARTS:
            return ops
    return []


def _may_need_graphs(run: Run, failure: Failure, kept: KeptGraphs) -> bool:
    """Whether a later `backward` could still be meant to go through these graphs."""
    graph = history.graph(kept.parts[:1])
    ops, leaves = history.ops(graph), history.leaves(graph)
    if not ops or not all(leaf.is_parameter for leaf in leaves):
        return True
    if not run.stepped_since(ops[-1].index).isdisjoint(leaves):
        return False  # the parameters have moved on
    if failure.in_autograd or next_calls(run, ops[-1].site) & _DIFFERENTIATES:
        return True
    is_evaluation = any(op.within and op.within.outermost.training is False for op in ops)
    return not is_evaluation and any(leaf in run.optimizer_of for leaf in leaves)


def _needless_graph(run: Run, fact: OutOfMemory) -> Holder | None:
    """Return the largest graph, if a model in eval mode is building it for no `backward`."""
    graph = next((holder for holder in fact.holders if holder.use is Use.GRAPHS), None)
    call = fact.model_call
    if graph is None or call is None or call.module.training:
        return None
    if graph.nbytes < _MIN_SHARE * fact.held or next_calls(run, call.site) & _DIFFERENTIATES:
        return None
    own = set(map(id, nn.Module.parameters(call.module)))
    leaves = live_graph.walk(graph.tensors).leaves
    return graph if leaves and all(id(leaf) in own for leaf in leaves) else None
