"""The base class of the rules about an op that refuses its arguments in the forward pass."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace

from ..analysis.arguments import given_as
from ..analysis.data.batches import before_views
from ..analysis.forward.failed_call import FailedCall
from ..analysis.forward.size_arguments import layer_call
from ..analysis.forward.size_origins import DecidedBy, SizeOrigin
from ..fixes.axes import batch_first
from ..source import syntax
from ..tape.kinds import plain_name
from ..tape.records import Op, Value
from ..tape.scene import Mark, Property, Role, Scene
from ..wording import code, paragraph
from .base import Diagnosis, Rule, Spot


def shape(sizes: Sequence[int]) -> str:
    """Write a shape as torch prints it, as code."""
    return code(str(list(sizes)))


class ForwardRule(Rule):
    """A rule about a failed call. A rule that knows of a deeper mistake goes before it."""

    is_last_resort = True
    leaves_graph_whole = True

    def scene(
        self, call: FailedCall, note: str, *causes: Op | Value | None, shows: Property = "shape"
    ) -> Scene:
        """Draw the way to the failed call, with a note on what it needs, and mark the causes."""
        marks = [Mark(call.op, Role.FAILED, about=call.mismatch.value, note=note)]
        for cause in causes:
            subject = cause.op or cause if isinstance(cause, Value) else cause
            # One sample among many, with no name and no op, would only split the picture.
            is_nameless = isinstance(subject, Value) and not self.run.reference(subject)
            if subject is not None and subject in call.lineage and not is_nameless:
                marks.append(Mark(subject, Role.FAULT))
        return replace(self.run.scene([call.result], *marks), shows=shows)

    def failed(self, call: FailedCall) -> str:
        """Name the layer, the loss or the op that has raised."""
        layer, node = call.layer, call.op.direct_call
        if node and not isinstance(node.func, ast.Call):
            is_method = call.op.own_node is not None and self.run.code.is_method(call.op)
            return code(plain_name(call.op.name)) if is_method else syntax.quote(node.func)
        if layer is not None:
            return str(self.say.of(layer))
        return syntax.quote(call.op.own_node, code(plain_name(call.op.name)))

    def tensor(self, call: FailedCall, value: Value) -> ast.AST | Value:
        """Return an input of the failed call as the user wrote it, for a sentence."""
        if given := given_as(self.run, call.op, value):
            return given
        # A library may have reshaped the user's tensor before it failed.
        named = (each for each in before_views(value) if self.run.reference(each))
        return next(named, value)

    def where_it_fails(self, call: FailedCall) -> Spot:
        """Point at the failed call."""
        return call.op.node, "it fails here"

    def where_sized(self, call: FailedCall, origin: SizeOrigin) -> Spot:
        """Point at the line that has decided a size: for a layer, where that was built."""
        node: ast.AST | None = origin.op.node if origin.op else None
        if origin.parameter and origin.decided_by in (DecidedBy.LAYER, DecidedBy.WINDOW):
            node = layer_call(origin.op)
        note = "this size comes from here"  # an earlier step may have had another number
        if origin.value in call.lineage:
            note = self.say("the size {size} comes from here", size=origin.size)
        return node if isinstance(node, ast.expr) else None, note


def blame_missing_batch_first(diagnosis: Diagnosis, layer: ast.Call, lead: str = "") -> None:
    """Blame the call that built a layer without `batch_first`. `lead` opens the explanation."""
    diagnosis.explanation = paragraph(lead, "The layer takes axis 1 of its input for the batch.")
    diagnosis.move_cause(layer, "this has no `batch_first=True`")
    diagnosis.fixes = [batch_first(layer)]
