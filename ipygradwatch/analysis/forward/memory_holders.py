"""Count how much memory each of the user's variables keeps on a device.

Memory is counted by storage, and each storage once. Only sizes are asked for: nothing is
allocated on the device, and no value is read.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import torch
from torch import Tensor, nn

from ...record import torch_internals
from ...record.live import live_graph
from ...record.live.names import OPAQUE, Reference, is_a, is_variable, members, own_variables
from ...record.live.saved_tensors import SavedTensors

_MAX_OBJECTS = 300_000
_MAX_ITEMS = 50_000  # of one container, so that a long list of strings cannot hide the rest
_MAX_NODES = 50_000
_MAX_NAMED_KEYS = 20
_CONTAINERS = (list, tuple, deque, set, frozenset)


class Use(Enum):
    """What some memory is used for."""

    PARAMETERS = auto()  # and buffers
    GRADIENTS = auto()
    OPTIMIZER_STATE = auto()
    TENSORS = auto()
    GRAPHS = auto()  # what autograd has saved for `backward`


@dataclass(eq=False)
class Holder:
    """A variable, or a part of one, and the memory that it keeps for one use."""

    name: str  # empty for the variables of a library's running functions
    use: Use
    tensors: list[Tensor] = field(default_factory=list)  # for `GRAPHS`, the tensors that have them
    nbytes: int = 0


def find_holders(namespaces: Iterable[Mapping[str, Any]], unnamed: list[Tensor]) -> list[Holder]:
    """Group the tensors that some variables lead to, on any device.

    `unnamed` are the tensors of a library's running functions. No `nbytes` is counted yet.
    """
    holders: dict[tuple[str, Use], Holder] = {}
    found = [*_walk(namespaces), *(("", Use.TENSORS, tensor) for tensor in unnamed)]
    distinct = {(name, id(tensor)): (name, use, tensor) for name, use, tensor in found}
    for name, use, tensor in distinct.values():
        entries = [(use, tensor)]
        if live_graph.grad_fn(tensor) is not None:
            entries.append((Use.GRAPHS, tensor))
        elif tensor.requires_grad and torch_internals.is_leaf(tensor) and tensor.grad is not None:
            entries.append((Use.GRADIENTS, tensor.grad))
        for kind, held in entries:
            holders.setdefault((name, kind), Holder(name, kind)).tensors.append(held)
    return list(holders.values())


def count_bytes(holders: list[Holder], device: torch.device, saved: SavedTensors) -> list[Holder]:
    """Give each storage on a device to one holder. Return those that have any, largest first."""
    counted: set[int] = set()

    def count(holder: Holder, tensor: Tensor) -> None:
        part = torch_internals.local_part(tensor)
        if part.device == device and (storage := torch_internals.storage(part)) not in counted:
            counted.add(storage)
            holder.nbytes += storage_bytes(part)

    # A model comes before a list of its parameters, a dataset before a batch that is a view of
    # it, and a list of results before the loop's variable for the latest.
    holders = sorted(holders, key=lambda each: (each.use.value, not each.name, -len(each.tensors)))
    direct = [(each, t) for each in holders if each.use is not Use.GRAPHS for t in each.tensors]
    direct.sort(key=lambda pair: (pair[0].use.value, -pair[1].numel()))
    for holder, tensor in direct:
        count(holder, tensor)
    seen: set[torch_internals.Node] = set()
    graphs = [holder for holder in holders if holder.use is Use.GRAPHS]
    for holder in sorted(graphs, key=_graph_order):
        roots = [tensor for tensor in holder.tensors if live_graph.grad_fn(tensor) not in seen]
        for node in live_graph.walk(roots, _MAX_NODES - len(seen)).inner:
            if node not in seen:
                seen.add(node)
                for tensor in saved.tensors(node).values():
                    count(holder, tensor)
    return sorted((each for each in holders if each.nbytes), key=lambda each: -each.nbytes)


def storage_bytes(tensor: Tensor) -> int:
    """Return the size of the memory behind a tensor, all of which even a small view keeps."""
    if nn.parameter.is_lazy(tensor):
        return 0
    try:
        storage = tensor.untyped_storage()
        if storage.device.type == tensor.device.type:
            return storage.nbytes()
    except (RuntimeError, NotImplementedError):  # a wrapper or a sparse tensor has none of its own
        pass
    return tensor.numel() * tensor.element_size() if tensor.layout is torch.strided else 0


def _graph_order(holder: Holder) -> tuple[int, int]:
    """A key that puts first the holders of many graphs, and then the newest graphs."""
    nodes = map(live_graph.grad_fn, holder.tensors)
    count = len(holder.tensors) if holder.name else 1
    return -count, -max(map(torch_internals.node_number, nodes))


def _walk(namespaces: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, Use, Tensor]]:
    """Yield each tensor that the variables lead to, with the name of what holds it.

    A name stops growing at a model, an optimizer or a list: `history['loss']`, and not its items.
    """
    queue: deque[tuple[Any, str, bool]] = deque()  # an object, its name, and if that is final
    for namespace in namespaces:
        for name, thing in dict(namespace).items():
            if is_variable(name) or name == "Out":  # IPython keeps each result that it has shown
                queue.append((thing, name, False))
    seen: set[int] = set()
    for _ in range(_MAX_OBJECTS):
        if not queue:
            return
        thing, name, is_final = queue.popleft()
        if is_a(thing, Tensor):
            yield name, Use.TENSORS, thing
        elif not is_a(thing, OPAQUE) and id(thing) not in seen:
            seen.add(id(thing))
            if is_a(thing, nn.Module):
                yield from _in_model(Reference(thing, name, name, None), seen, queue)
            elif is_a(thing, torch.optim.Optimizer):
                yield from ((name, Use.OPTIMIZER_STATE, tensor) for tensor in _state(thing))
            else:
                queue.extend(_parts(thing, name, is_final))


def _in_model(
    model: Reference, seen: set[int], queue: deque[tuple[Any, str, bool]]
) -> Iterator[tuple[str, Use, Tensor]]:
    """Yield a model's parameters and buffers, and queue whatever else its layers keep."""
    modules = [model]
    for module in modules:
        registered = set(map(id, torch_internals.module_members(module.target).values()))
        for member in members(module):
            if id(member.target) not in registered:
                queue.append((member.target, member.path, False))
            elif is_a(member.target, Tensor):
                yield model.path, Use.PARAMETERS, member.target
            elif member.target is not None and id(member.target) not in seen:
                seen.add(id(member.target))
                modules.append(member)


def _state(optimizer: torch.optim.Optimizer) -> Iterator[Tensor]:
    for state in own_variables(optimizer).get("state", {}).values():
        if is_a(state, dict):
            yield from (item for item in dict.values(state) if is_a(item, Tensor))


def _parts(thing: Any, name: str, is_final: bool) -> Iterator[tuple[Any, str, bool]]:
    """Yield what a container or an object holds, in the form that the queue takes."""
    items: Iterable[Any] | None = None
    if base := next((each for each in _CONTAINERS if is_a(thing, each)), None):
        items = base.__iter__(thing)
    elif is_a(thing, dict):
        is_record = dict.__len__(thing) <= _MAX_NAMED_KEYS
        if not (is_record and all(type(key) is str for key in dict.keys(thing))):
            items = dict.values(thing)
    if items is None:
        for member in members(Reference(thing, name, name, None)):
            yield member.target, name if is_final else member.path, is_final
        return
    for item in itertools.islice(items, _MAX_ITEMS):
        if not is_a(item, OPAQUE):
            yield item, name, True
