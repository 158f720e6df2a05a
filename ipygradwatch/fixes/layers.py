"""Edit an op at the place that chose it: its own call, or the line that built its layer."""

from __future__ import annotations

import ast

from torch import nn

from ..analysis.arguments import given_as
from ..analysis.run import Run
from ..record import torch_internals
from ..source import syntax
from ..source.editing import edits
from ..source.editing.edits import Changes
from ..tape import history
from ..tape.records import Op, Value
from .reconnect import drop_self_assignments


def chosen_at(run: Run, op: Op) -> ast.Call | None:
    """The call that chose this op: its own, or the one that built its layer.

    None where a library has chosen it, or several lines might have.
    """
    if isinstance(op.own_node, ast.Call):
        return op.own_node
    if op.module is None:
        return None
    called = getattr(op.direct_call, "func", None)
    if isinstance(called, ast.Call):  # `nn.ReLU()(x)`
        return called
    layer = op.module()
    if layer is None:
        return None
    beside = _parameter_nodes_near(run, op, layer)

    def evidence(call: ast.Call) -> tuple[bool, ...]:
        return (
            run.code.resolve(syntax.assigned_to(call)) is layer,
            any(syntax.statement(node) is syntax.statement(call) for node in beside),
            any(syntax.scope(node) is syntax.scope(call) for node in beside),
            called is not None,
        )

    calls = run.code.calls_of(type(layer))
    ranked = sorted(((evidence(call), call) for call in calls), key=lambda pair: pair[0])
    best = [call for rank, call in ranked if rank == ranked[-1][0] and any(rank)]
    return best[0] if len(best) == 1 else None


def _parameter_nodes_near(run: Run, op: Op, layer: nn.Module) -> list[ast.AST]:
    """The expressions that made the parameters of the layer and of the modules that hold it."""
    modules: list[nn.Module | None] = [layer]
    for reference in run.names.references(layer):
        modules += [holder.target for holder in reference.modules()[:1]]
    if op.within and op.within.outer:
        modules.append(op.within.outer.module())
    parameters: list[nn.Parameter] = []
    for module in modules:
        if module is not None:
            parameters += nn.Module.parameters(module)
    leaves = history.leaves(filter(None, map(run.tape.known, parameters)))
    return [leaf.made.node for leaf in leaves if leaf.made and leaf.made.node]


def operand(run: Run, op: Op, value: Value) -> ast.expr | None:
    """The expression to edit in order to change this input of the op.

    None for a whole model's argument, and for one that may not be this very tensor.
    """
    given = given_as(run, op, value)
    if op.own_node or op.direct_call:
        return given
    tensor = run.tape.tensor(value)
    is_certain = tensor is not None and run.code.resolve(given) is tensor
    return given if is_certain and op.call.entry is not torch_internals.MODULE_CALL else None


def remove(run: Run, op: Op) -> Changes:
    """Remove the op: unwrap its call, drop it from the end of a `Sequential`, or use `Identity`."""
    if call := op.direct_call:
        given = operand(run, op, op.inputs[0])
        return drop_self_assignments(edits.unwrap(call, given), [op]) if given else []
    if (built := chosen_at(run, op)) is None:
        return []
    holder = syntax.parent(built)
    layers = syntax.operands(holder) if run.code.called(holder) == "Sequential" else []
    if layers[1:] and layers[-1] is built:
        span = syntax.end(layers[-2]), syntax.end(built)
        if "#" not in syntax.document_of(built).between(*span):
            return edits.splice(built, *span, "")
    name, imports = run.code.spell("torch.nn.Identity", built)
    return imports + edits.replace(built, f"{name}()")


def rename(run: Run, op: Op, function: str, layer: str) -> Changes:
    """Use another of torch's functions, or layers, that takes the same arguments."""
    if (call := chosen_at(run, op)) is None:
        return []
    if isinstance(call.func, ast.Attribute):
        return edits.rename_method(call, function if op.own_node else layer)
    full = f"torch.nn.functional.{function}" if op.own_node else f"torch.nn.{layer}"
    name, imports = run.code.spell(full, call)
    return imports + edits.replace(call.func, name)


def append_to(run: Run, op: Op, value: Value, suffix: str) -> Changes:
    """Append `suffix`, such as `.log()`, to the expression that gives the op this input."""
    given = operand(run, op, value)
    return edits.append(given, suffix) if given else []
