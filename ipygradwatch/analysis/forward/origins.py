"""Find where a tensor got its dtype, its layout or its values: on the tape, then in the source."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ...record.live.names import is_a
from ...source import syntax
from ...source.sites import Site
from ...tape import history
from ...tape.kinds import Kind, plain_name
from ...tape.records import Value
from ...tape.view_ops import VIEW_OPS, Effect, with_effect
from ..arguments import given_as
from ..data.arrays import is_array
from ..run import Run
from .failed_call import FailedCall
from .source_walk import Place, live_value, walk_back

Keeps = Callable[[Value, Value], bool]  # whether an op's input already had what its result has

_MAX_OPS = 200
_PASS_ROWS_ON = with_effect(Effect.SELECT) | with_effect(Effect.CONVERT) | {"stack", "cat"}


@dataclass
class Origin:
    """Where a tensor became as it is."""

    node: ast.expr | None = None  # the user's expression that made it so
    editable: ast.expr | None = None  # the earliest one that is known to be a tensor
    ndim: int | None = None  # of that tensor, where it is known
    value: Value | None = None  # the earliest record of it
    data: Any = None  # the whole array that it was taken from, if that lives
    keys: tuple[object, ...] = ()  # where the tensor is inside of `node`, such as a dict
    is_array: bool = False  # `node` is known to be a numpy array
    site: Site | None = None  # of the earliest op that was met
    edits_shape: bool = False
    is_shared: bool = False  # from here on back, so that a new shape would reach other code

    def move_to(
        self, node: ast.expr, ndim: int | None, site: Site | None = None, *, is_tensor: bool = True
    ) -> None:
        """Note an earlier expression that stands for the tensor, or for an array that became it."""
        self.node, self.keys, self.site = node, (), site or self.site
        if is_tensor and not self.is_shared:
            self.editable, self.ndim = node, ndim


def same_numbers(source: Value, result: Value) -> bool:
    """Whether the op has only picked rows, or arranged or converted the elements."""
    assert result.op is not None
    name = plain_name(result.op.name)
    if name in with_effect(Effect.SELECT):  # other columns of a table hold other things
        return same_sample_shape(len(source.shape) - 1)(source, result)
    is_copy = result.op.kind is Kind.WRAP or name == "setitem"
    return is_copy or name in VIEW_OPS or name in ("stack", "cat", "long", "int", "pad_sequence")


def same_sample_shape(ndim: int) -> Keeps:
    """Return a test of whether an op has kept the last axes, which make up one sample."""

    def keeps(source: Value, result: Value) -> bool:
        start, name = len(source.shape) - ndim, plain_name(result.op.name) if result.op else ""
        is_reshape = name in VIEW_OPS and name not in _PASS_ROWS_ON
        is_same = source.shape[start:] == result.shape[len(result.shape) - ndim :]
        return (
            start in (0, 1) and is_same and not (is_reshape or source.leaf or _picks_column(result))
        )

    return keeps


def _picks_column(value: Value) -> bool:
    """Whether it is like `table[:, 0]`, which in a square table has the shape of a row."""
    index = value.op.positional[1] if value.op and value.op.name == "__getitem__" else None
    return type(index) is tuple and any(type(item) is int for item in index[1:])


def find_origin(
    run: Run, call: FailedCall, value: Value, keeps: Keeps, *, edits_shape: bool = False
) -> Origin:
    """Follow an input of the failed call back for as long as each op `keeps` what is wrong.

    With `edits_shape`, a tensor that other code computes with is not editable, since a new shape
    would broadcast there.
    """
    origin = Origin(site=call.op.site, edits_shape=edits_shape)
    if node := given_as(run, call.op, value):
        origin.move_to(node, len(value.shape))
    follow(run, origin, value, keeps)
    is_repeated = origin.node and (
        syntax.loops(origin.node) or syntax.functions_around(origin.node)
    )
    if (
        is_repeated
        and origin.data is not None
        and math.prod(origin.data.shape) <= math.prod(value.shape)
    ):
        origin.data = None  # it is only this batch
    return origin


def follow(run: Run, origin: Origin, value: Value, keeps: Keeps) -> Origin:
    """Move an origin back from a value: along the tape, and through the source where that ends."""
    for _ in range(_MAX_OPS):
        origin.value, op = value, value.op
        origin.is_shared |= origin.edits_shape and _is_shared(run, value, origin.site)
        _note_data(origin, run.tape.tensor(value))
        if op is None or op.forgotten:
            break
        is_users = bool(op.own_node or op.direct_call)
        if is_users and isinstance(op.node, ast.expr) and not op.written:
            origin.move_to(op.node, len(value.shape), op.site)
        sources = [source for source in history.value_inputs(op) if keeps(source, value)]
        if not sources and is_users:
            return origin
        if not sources:
            break
        value = sources[0]
        if not op.written and (node := given_as(run, op, value)):
            origin.move_to(node, len(value.shape), op.site)
    if origin.node:
        _follow_source(run, origin, origin.node)
    return origin


def _follow_source(run: Run, origin: Origin, start: ast.expr) -> None:
    ndim = origin.ndim if start is origin.editable else None
    for place in walk_back(run, Place(start, origin.keys, origin.site and origin.site.caller)):
        if not place.keys and place.node is not start:
            thing = live_value(run, place)
            _note_data(origin, thing)
            if is_array(thing):
                ndim, is_tensor = len(thing.shape), is_a(thing, torch.Tensor)
            else:
                is_tensor = place.dataset is None or _is_torch_call(run, place)
            # An array may be as it is. It is the dataset that must make a fitting tensor of it.
            if is_tensor or syntax.enclosing(place.node, ast.ClassDef):
                origin.move_to(place.node, ndim, is_tensor=is_tensor)
                origin.is_array = is_array(thing) and not is_tensor
        if place.keys or not isinstance(place.node, (ast.Name, ast.Attribute)):
            ndim = None  # an index or a loader may take an axis away, or add one


def _is_torch_call(run: Run, place: Place) -> bool:
    """Whether the expression was seen to make a tensor, or holds a call of torch's."""
    if any(site.makes_tensors and site.node is place.node for site in run.sources.sites.values()):
        return True
    calls = (node for node in ast.walk(place.node) if isinstance(node, ast.Call))
    return any(run.code.meaning(call.func).startswith("torch.") for call in calls)


def _note_data(origin: Origin, thing: Any) -> None:
    if is_array(thing) and (origin.data is None or len(thing) >= len(origin.data)):
        origin.data = thing


def _is_shared(run: Run, value: Value, consumer: Site | None) -> bool:
    """Whether another expression combines this tensor with others, or makes a second one of it."""
    for op in run.tape.ops_after(value.op.index if value.op else 0):
        computes = op.kind is Kind.COMPUTE and plain_name(op.name) not in _PASS_ROWS_ON
        if computes and value in op.inputs and op.own_node and op.site is not consumer:
            return True
    return False


def shape_origin(run: Run, call: FailedCall, value: Value) -> Origin:
    """Return where the samples in an input of the failed call got their shape."""
    keeps = same_sample_shape(max(len(value.shape) - 1, 0))
    return find_origin(run, call, value, keeps, edits_shape=True)
