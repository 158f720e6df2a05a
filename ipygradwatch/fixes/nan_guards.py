"""Fixes that keep an op from making a NaN or an infinity."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ..analysis.arguments import given_as
from ..analysis.run import Run
from ..record.live.measure import bounds, has_nan, is_non_finite
from ..source import syntax
from ..source.bindings import names
from ..source.editing import edits
from ..source.editing.edits import Changes
from ..tape import history
from ..tape.kinds import plain_name
from ..tape.records import Op, Value
from ..wording import tr
from .fix import Fix

_ABOVE_ZERO, _INSIDE_ONE = "min=1e-12", "-1 + 1e-6, 1 - 1e-6"
_CLAMPS = {
    **dict.fromkeys(("sqrt", "rsqrt", "log", "log2", "log10", "pow", "reciprocal"), _ABOVE_ZERO),
    **dict.fromkeys(("acos", "asin", "arccos", "arcsin", "atanh"), _INSIDE_ONE),
    "div": _ABOVE_ZERO,
    "log1p": "min=-1 + 1e-6",
    "acosh": "min=1 + 1e-6",
    "exp": "max=80",
}


def guard_for(run: Run, op: Op, culprit: Value | None, lineage: Sequence[Value] = ()) -> Fix:
    """The usual fix for an op whose input led to a NaN. It has no changes if none fits."""
    name, call = plain_name(op.name), op.own_node
    if culprit is None or call is None:
        return Fix("", [], "")
    argument = given_as(run, op, culprit)
    if argument is not None:
        fix = _guard_input(run, op, culprit, argument, lineage)
        if fix is not None:
            return fix
    is_one_value = name in ("std", "var") and 1 in culprit.shape
    if is_one_value and isinstance(call, ast.Call) and not call.keywords:
        changes = edits.set_keyword(call, "correction", "0")
        return Fix("Allow a single value", changes, "it divides by n, not n - 1")
    return Fix("", [], "")


def _guard_input(
    run: Run, op: Op, culprit: Value, argument: ast.expr, lineage: Sequence[Value]
) -> Fix | None:
    """The fix that changes the op's input. The first case that fits decides."""
    name = plain_name(op.name)
    if changes := _outside_branch(run, op, argument, lineage):
        note = "same values: that branch is not used there"
        return Fix("Keep the unused branch finite", changes, note, safe=True)
    if has_nan(culprit):
        is_masked = bool(lineage) and not has_nan(lineage[0])
        changes = edits.append(argument, ".nan_to_num()") if is_masked else []
        note = "those places are masked out later, so the loss is the same"
        return Fix("Replace the NaN before this line", changes, note)
    if is_non_finite(culprit) and name != "exp":
        return Fix("", [], "")
    if name == "log" and (changes := _log_of_probabilities(run, op, culprit)):
        return Fix("Take the log in one step", changes, "same values, without rounding to zero")

    if name not in _CLAMPS or isinstance(op.own_node, ast.AugAssign):
        return None
    low, _ = bounds(culprit) or (0.0, 0.0)
    is_never_negative = low >= 0
    if name == "div" and not is_never_negative:
        return None  # a clamp would change the negative divisors
    if name == "pow" and not any(0 < number < 1 or number < 0 for number in op.numbers):
        return None  # only a root or a negative power has a problem at zero
    changes = edits.append(argument, f".clamp({_CLAMPS[name]})")
    note = tr("it picks the limit: {limits}", limits=_CLAMPS[name])
    return Fix("Keep its input in range", changes, note)


def _log_of_probabilities(run: Run, log: Op, culprit: Value) -> Changes:
    """Turn `log(softmax(x))` into `log_softmax(x)`, and the same for `sigmoid`."""
    op, call = culprit.op, log.own_node
    fused = {"softmax": "log_softmax", "sigmoid": "logsigmoid"}.get(op.name) if op else None
    made = op.own_node if op else None
    if op is None or not fused or not isinstance(made, ast.Call) or call is None:
        return []
    if syntax.scope(made) is not syntax.scope(call) or is_non_finite(op.inputs[0]):
        return []
    given = [syntax.receiver(made) if run.code.is_method(op) else None, *made.args, *made.keywords]
    target = syntax.assigned_to(made)
    if target and any(name.id == syntax.text(target) for name in names(made)):
        return []  # the logits have lost their name
    spelled, imports = run.code.spell(f"torch.nn.functional.{fused}", call)
    return imports + edits.replace(
        call, f"{spelled}({', '.join(map(syntax.text, filter(None, given)))})"
    )


def _outside_branch(run: Run, op: Op, argument: ast.expr, lineage: Sequence[Value]) -> Changes:
    """In a branch of `torch.where`, give the op a harmless input wherever the branch is unused."""
    made = [value for value in lineage if value.op is op]
    for value in history.descendants(made, lineage):
        where = value.op.own_node if value.op and value.op.name == "where" else None
        if not (value.op and isinstance(where, ast.Call) and len(where.args) == 3):
            continue
        condition = where.args[0]
        is_visible = syntax.contains(where, argument) or (
            syntax.scope(where) is syntax.scope(argument) and not isinstance(condition, ast.Name)
        )
        if not is_visible or has_nan(value):
            return []
        after = set(history.descendants(made, lineage))
        branch = given_as(run, value.op, next(v for v in value.op.inputs if v in after))
        is_true_branch = branch is where.args[1] or syntax.contains(where.args[1], argument)
        harmless = "0.0" if plain_name(op.name) in ("acos", "asin", "atanh") else "1.0"
        opening = f"{syntax.text(where.func)}({syntax.text(condition)}, "
        return (
            edits.wrap(argument, opening, f", {harmless})")
            if is_true_branch
            else edits.wrap(argument, f"{opening}{harmless}, ", ")")
        )
    return []
