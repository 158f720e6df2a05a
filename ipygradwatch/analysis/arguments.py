"""Find the expression in the user's code that gives an op one of its tensors."""

from __future__ import annotations

import ast

from ..record.live.names import is_a
from ..source import syntax
from ..tape.records import Op, Value
from .run import Run


def given_as(run: Run, op: Op, value: Value) -> ast.expr | None:
    """Return the user's expression that hands this input to the op, or to a model around it."""
    if value.op and value.op.call.entry and value.op.site is op.site:
        return None  # it never left the library
    operands = _operands(run, op)
    tensor = run.tape.tensor(value)
    for operand in operands:
        if operand is value.node or (tensor is not None and run.code.resolve(operand) is tensor):
            return operand
    # No operand is known to be the tensor, so go by its position. A layer adds its parameters.
    given = [v for v in op.inputs if not (op.call.entry and v.leaf and v.leaf.is_parameter)]
    if value not in given:
        return None
    if not (op.own_node or op.direct_call):
        return operands[0] if isinstance(op.node, ast.Call) and len(operands) == 1 else None
    is_out_of_order = op.name.startswith("__r") or syntax.unpacks_arguments(op.node)
    has_list = op.own_node is not None and op.parameters is None and len(operands) < len(given)
    if has_list or value not in given[: len(operands)] or (is_out_of_order and len(operands) > 1):
        return None
    return operands[given.index(value)]


def _operands(run: Run, op: Op) -> list[ast.expr]:
    """Return the expressions that may be tensors, with those of a tuple or a list one by one."""
    match node := op.node:
        case ast.Call():
            parts = [*node.args, *_tensors_by_keyword(op, node)]
            if run.code.is_method(op) and (owner := syntax.receiver(node)):
                parts.insert(0, owner)
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            parts = [left, right]
        case ast.Compare(left, _, others):
            parts = [left, *others]
        case ast.Subscript(whole) | ast.Attribute(whole):
            parts = [whole]
        case _:
            parts = []
    found: list[ast.expr] = []
    for part in parts:
        found += part.elts if isinstance(part, (ast.Tuple, ast.List)) else [part]
    return [part for part in found if not is_a(run.code.resolve(part), (int, float, str))]


def _tensors_by_keyword(op: Op, call: ast.Call) -> list[ast.expr]:
    """Return the keyword arguments that may be tensors, in the order that the op took them."""
    order = op.parameters or ()
    keywords = [each for each in call.keywords if each.arg not in op.arguments]
    keywords.sort(key=lambda each: order.index(each.arg) if each.arg in order else len(order))
    return [each.value for each in keywords]
