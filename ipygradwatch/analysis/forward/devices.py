"""Find what was left on another device than the rest: a model, a layer, a tensor or a batch."""

from __future__ import annotations

import ast
from itertools import pairwise
from typing import Any

import torch
from torch import nn

from ...record.live.names import Reference, is_a
from ...source import syntax
from ...source.sites import Site
from ...tape import history
from ...tape.kinds import Kind
from ...tape.records import Op, Value
from ..arguments import given_as
from ..fact import Fact
from ..failure import Failure
from ..registry import finder
from ..run import Run
from .failed_call import FailedCall, ForwardFact, failed_call
from .mismatches import Device


class DeviceFact(ForwardFact):
    """The base of the facts about a tensor on the wrong device."""

    needed: Device


class ModuleNotMoved(DeviceFact):
    """A model, or a layer that was built later, has not been moved."""

    built: Site


class MemberNotRegistered(DeviceFact):
    """A module holds a tensor or layers that `to` does not know of, so they have stayed behind."""

    module: nn.Module
    member: Reference


class MadeOnOtherDevice(DeviceFact):
    """A tensor is made on the default device, right where it is used."""

    op: Op


class MoveNotKept(DeviceFact):
    """`tensor.to(device)` was called, and its result was dropped."""

    op: Op
    others: list[ast.AST]  # the calls beside it that drop their result too


class DataNotMoved(DeviceFact):
    """A batch has not been moved."""

    node: ast.expr | None  # that hands it to the model or to the loss


@finder
def find_wrong_device(run: Run, failure: Failure) -> Fact | None:
    """Explain an op whose tensors are on two devices."""
    call = failed_call(run, failure)
    if call is None or not isinstance(needed := call.mismatch, Device):
        return None
    value = call.recorded(needed.value)
    behind = history.walk([value], lambda each: _on_same_device(each, value))
    for each in behind:
        if fact := _unregistered(run, call, needed, each):
            return fact
    for leaf in history.leaves(behind):
        if leaf.is_parameter and (built := _unmoved_part(run, leaf.made, value)):
            return ModuleNotMoved(call, needed, built)
    dropped = [op for op in run.tape.ops_after(run.began) if _is_dropped_move(op)]
    for op in dropped:
        if op.inputs[0] in behind:
            others = {other.node for other in dropped if other.node and other.node is not op.node}
            return MoveNotKept(call, needed, op, list(others))
    for op in history.ops(behind):
        is_factory = not op.inputs and op.kind in (Kind.COMPUTE, Kind.WRAP) and op.own_node
        if is_factory and (op.within or _is_beside(op, call)):
            return MadeOnOtherDevice(call, needed, op)
    return DataNotMoved(call, needed, _handed_over_at(run, call, behind))


def _is_dropped_move(op: Op) -> bool:
    if op.name not in ("to", "cuda") or op.own_node is None or not op.inputs:
        return False
    is_named = isinstance(syntax.receiver(op.own_node), (ast.Name, ast.Attribute))
    return is_named and isinstance(syntax.parent(op.own_node), ast.Expr)


def _on_same_device(value: Value, like: Value) -> list[Value]:
    inputs = () if history.is_origin(value) or value.op is None else value.op.inputs
    return [source for source in inputs if source.device == like.device]


def _is_beside(op: Op, call: FailedCall) -> bool:
    """Whether an op is in a loop or a function that the failed call is in too."""
    here = call.op.site.in_frame_of(op.site) if call.op.site else None
    if op.node is None or here is None or syntax.loops(op.node)[-1:] != syntax.loops(here)[-1:]:
        return False
    is_in_function = not isinstance(syntax.scope(here), ast.Module)
    return is_in_function or bool(syntax.loops(here)) or syntax.contains(here, op.node)


def _unregistered(run: Run, call: FailedCall, needed: Device, value: Value) -> Fact | None:
    """Look for an attribute of a module that is no parameter, buffer or submodule."""
    tensor = run.tape.tensor(value)
    found = list(run.names.references(tensor))
    for member in found:
        holder: Any = member.holder.target if member.holder else None
        is_attribute = is_a(holder, nn.Module) and not member.is_registered
        if is_attribute and (member.target is tensor or _has_parameter_on(holder, needed.other)):
            return MemberNotRegistered(call, needed, holder, member)
        found += [each for each in run.names.references(holder) if each not in found]
    return None


def _has_parameter_on(module: nn.Module, like: Value) -> bool:
    return any(parameter.device == like.device for parameter in nn.Module.parameters(module))


def _unmoved_part(run: Run, made: Site | None, like: Value) -> Site | None:
    """Return the outermost call that built only modules that are still on this device."""
    moved: set[Site] = set()
    for tensor, value in run.tape.live():
        if value.leaf and value.leaf.made and tensor.device != like.device:
            moved.update(value.leaf.made.stack())
    sites = [site for site in made.stack() if isinstance(site.node, ast.Call)] if made else []
    found = sites[0] if sites else None
    for inner, outer in pairwise(sites):
        if outer in moved or inner.code.code.co_name != "__init__":
            break
        found = outer
    return found


def _handed_over_at(run: Run, call: FailedCall, behind: list[Value]) -> ast.expr | None:
    """Return the expression that gives the data to the outermost module, or else to the op."""
    node = call.model_call
    if node is None or node is call.op.node:
        return given_as(run, call.op, call.mismatch.value)
    operands = syntax.operands(node)
    for given in operands:
        tensor = run.code.resolve(given)
        value = run.tape.known(tensor) if is_a(tensor, torch.Tensor) else None
        if value in behind or any(given is each.node for each in behind):
            return given
    return node.args[0] if len(operands) == len(node.args) == 1 else None
