"""Make a new tensor where the user's line changes one in place."""

from __future__ import annotations

import ast

import torch

from ..analysis.arguments import given_as
from ..analysis.run import Run
from ..source import syntax
from ..source.editing import edits
from ..source.editing.edits import Changes
from ..tape import history
from ..tape.records import Op
from .fix import Fix

_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Mod: "%",
    ast.MatMult: "@",
    ast.FloorDiv: "//",
    ast.BitAnd: "&",
    ast.BitOr: "|",
}


def out_of_place(run: Run, write: Op) -> tuple[ast.AST | None, list[Fix]]:
    """The expression to blame for a write, and fixes for it."""
    if flag := _constructor_flag(run, write):
        built = [
            s
            for s in run.sources.sites.values()
            if s.is_in_constructor and s.node and syntax.scope(s.node) is syntax.scope(flag)
        ]
        fix = Fix(
            "Turn `inplace` off",
            edits.replace(flag, "False"),
            "same values",
            safe=True,
            redo=[*built],
        )
        return syntax.enclosing(syntax.parent(flag), ast.Call), [fix]
    note = "assumes that no other name needs to see the change"
    if changes := _rewrite(write):
        return write.node, [Fix("Make a new tensor instead", changes, note)]
    return write.node, [
        Fix("Change a copy", _copy_argument(run, write) or _copy_first(write), note)
    ]


def _rewrite(write: Op) -> Changes:
    """Write the op in its out-of-place form, such as `add` for `add_`."""
    node = write.own_node
    if isinstance(node, ast.AugAssign):
        return [] if _indexed_tensor(write) else _expand_assignment(node)
    if not isinstance(node, ast.Call):
        return []
    is_statement = syntax.sole_call(syntax.parent(node)) is node
    if syntax.keyword(node, "inplace") and not is_statement:
        return edits.drop_keyword(node, "inplace")
    name, owner = syntax.called_name(node) or "", syntax.receiver(node)
    if not (name.endswith("_") and hasattr(torch.Tensor, name[:-1]) and owner is not None):
        return []
    renamed = edits.rename_method(node, name[:-1])
    if not is_statement:
        return renamed
    return edits.assign(node, owner.id) + renamed if isinstance(owner, ast.Name) else []


def _expand_assignment(node: ast.AugAssign) -> Changes:
    """Turn `a += b` into `a = a + b`."""
    if (sign := _OPERATORS.get(type(node.op))) is None:
        return []
    value = node.value
    is_product = isinstance(value, ast.BinOp) and not isinstance(value.op, (ast.Add, ast.Sub))
    is_one_line = syntax.start(value)[0] == syntax.end(value)[0]
    right = (
        syntax.text(value) if sign in "+-" and is_product and is_one_line else edits.operand(value)
    )
    return edits.splice(
        node,
        syntax.end(node.target),
        syntax.end(node),
        f" = {syntax.text(node.target)} {sign} {right}",
    )


def _indexed_tensor(write: Op) -> ast.expr | None:
    """The `x` in `x[i] = ...` and `x[i] += ...`, where it is a tensor and not a list."""
    node = write.own_node
    whole = node.value if write.name == "__setitem__" and isinstance(node, ast.Subscript) else None
    value = write.inputs[0]
    while value.op and value.op.name == "__getitem__" and value.op.inputs:
        index = value.op.own_node
        if not isinstance(index, ast.Subscript) or syntax.statement(index) is not syntax.statement(
            node
        ):
            break
        whole, value = index.value, value.op.inputs[0]
    return whole


def _copy_argument(run: Run, write: Op) -> Changes:
    """Clone the argument of a call whose result is used, such as an in-place activation."""
    call = write.node
    if not isinstance(call, ast.Call) or syntax.sole_call(syntax.parent(call)):
        return []
    is_the_layer = (
        write.module and len(write.inputs) == 1 and write.inputs[0].site is not write.site
    )
    argument = given_as(run, write, write.inputs[0]) if write.own_node or is_the_layer else None
    return edits.append(argument, ".clone()") if argument else []


def _copy_first(write: Op) -> Changes:
    """Add `x = x.clone()` before the write, unless `x` shares a parameter's memory."""
    statement, written = syntax.statement(write.own_node), write.inputs[0]
    target = _indexed_tensor(write) or syntax.receiver(write.own_node)
    is_parameter = any(
        v.leaf and v.leaf.is_parameter and v.storage == written.storage
        for v in history.lineage([written])[:4]
    )
    if (
        statement is None
        or is_parameter
        or not isinstance(target, (ast.Name, ast.Attribute, ast.Subscript))
    ):
        return []
    return edits.insert_before(statement, f"{syntax.text(target)} = {syntax.text(target)}.clone()")


def _constructor_flag(run: Run, write: Op) -> ast.expr | None:
    """The flag in the `nn.ReLU(inplace=True)` that built the layer that wrote."""
    module = write.module() if write.module else None
    if module is None or write.own_node is not None or not vars(module).get("inplace"):
        return None
    flags = list(filter(None, map(_inplace_flag, run.code.calls_of(type(module)))))
    reference = run.names.reference(module)
    if reference:
        for outer in reference.chain():
            narrowed = [flag for flag in flags if _may_build(flag, outer.key, outer.target)]
            flags = narrowed or flags
    return flags[0] if len(flags) == 1 else None


def _inplace_flag(call: ast.Call) -> ast.expr | None:
    """The argument that turns `inplace` on in a layer's constructor."""
    if given := syntax.keyword(call, "inplace"):
        return None if ast.unparse(given.value) == "False" else given.value
    return next((flag for flag in call.args[-1:] if ast.unparse(flag) == "True"), None)


def _may_build(flag: ast.AST, key: object, holder: object) -> bool:
    """Whether the call around `flag` stands at this index, under this name, or in this class."""
    call = syntax.enclosing(flag, ast.Call)
    outer = syntax.parent(call) if call else None
    if str(key).isdigit():
        return isinstance(outer, ast.Call) and outer.args[int(str(key)) :][:1] == [call]
    assignment, owner = syntax.enclosing(flag, ast.Assign), syntax.enclosing(flag, ast.ClassDef)
    named = assignment is not None and syntax.last_name(assignment.targets[0]) == key
    return named or (owner is not None and owner.name == type(holder).__name__)
