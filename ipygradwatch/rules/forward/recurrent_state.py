from __future__ import annotations

import ast

from ...analysis.forward.recurrent import UnreducedAxis, WrongHiddenState
from ...analysis.forward.size_arguments import layer_call
from ...fixes.fix import Fix
from ...fixes.sizes import read_other_axis, resize
from ...source import syntax
from ...source.editing import edits
from ...wording import paragraph, tr
from ..base import Diagnosis, explains
from ..forward_rule import ForwardRule, blame_missing_batch_first, shape
from .wrong_layer_size import WrongLayerSize
from .wrong_target_shape import WrongTargetShape


class RecurrentState(ForwardRule):
    """The hidden state of a recurrent layer has the wrong shape, or the wrong result is used.

    A state has the axes layers times directions, batch and hidden size, even with `batch_first`.
    For one prediction for each sequence, use the last time step, or the state of the last layer.

    Wrong:
        logits = self.fc(outputs)  # [batch, time, hidden]
    Right:
        logits = self.fc(outputs[:, -1])
    """

    supersedes = (WrongLayerSize, WrongTargetShape)

    @explains
    def for_result(self, fact: UnreducedAxis) -> Diagnosis:
        call, node, changes = fact.call, fact.node, []
        title, why = (
            "The model does not give one prediction for each sequence",
            "The layer gives a result for each time step.",
        )
        fix_title = "Use the last time step"
        if fact.is_state:
            why, fix_title = (
                "The first axis of a hidden state counts the layers.",
                "Use the last layer",
            )
        if node and fact.index and fact.replaces:
            changes = edits.replace(node, edits.operand(fact.replaces) + fact.index)
        elif node and fact.index:
            changes = edits.append(node, fact.index)
        shapes = tr(
            "The prediction has the shape {prediction}, and the target has {target}.",
            prediction=shape(fact.needed.prediction.shape),
            target=shape(fact.needed.value.shape),
        )
        return Diagnosis(
            title,
            paragraph(shapes, why),
            (node or call.op.node, "this should have one row for each sequence"),
            self.scene(call, "needs one row for each target"),
            [Fix(fix_title, changes, "assumes that the last one is meant, and is no padding")],
            [self.where_it_fails(call)],
            "Take the last time step, or join the last states of the two directions.",
        )

    @explains
    def for_hidden_state(self, fact: WrongHiddenState) -> Diagnosis:
        call, needed = fact.call, fact.needed
        factory = next(iter(fact.factories), None)
        diagnosis = Diagnosis(
            self.say(
                "The hidden state is {given}, and {layer} needs {wanted}",
                given=shape(needed.value.shape),
                layer=self.failed(call),
                wanted=shape(needed.shape),
            ),
            "Its axes are the layers times the directions, the batch, and the hidden size."
            if len(needed.shape) == 3
            else tr("The input has the shape {shape}.", shape=shape(needed.input.shape)),
            (factory.node if factory else call.op.node, "the state has the wrong shape"),
            self.scene(call, tr("needs {shape}", shape=list(needed.shape)), *fact.factories),
            [
                Fix(
                    "Give it that shape",
                    self._resize_states(fact),
                    "assumes that the layer is as you want it",
                )
            ],
            [self.where_it_fails(call)],
            "Give the state that shape, or leave it out: it is all zeros by default.",
        )
        if needed.fits_other_layout and needed.batch_axis == 1 and (built := layer_call(call.op)):
            blame_missing_batch_first(diagnosis, built)
        return diagnosis

    def _resize_states(self, fact: WrongHiddenState) -> edits.Changes:
        """Put each size on its own axis, and correct any that is not the batch size."""
        given, wanted = tuple(fact.needed.value.shape), fact.needed.shape
        changes: edits.Changes = []
        for arguments in fact.factories.values():
            nodes: list[ast.expr] = [argument.node for argument in arguments]
            if not len(nodes) == len(given) == len(wanted) or not given[1:]:
                return []
            if (given[1], given[0], *given[2:]) == wanted:
                changes += edits.replace(nodes[0], syntax.text(nodes[1]))
                changes += edits.replace(nodes[1], syntax.text(nodes[0]))
                continue
            for axis, argument in enumerate(arguments):
                if given[axis] == wanted[axis]:
                    continue
                if axis == len(wanted) - 2:
                    changes += read_other_axis(self.run, argument.node, given[axis], wanted[axis])
                else:
                    changes += resize(self.run, argument, given[axis], (wanted[axis],), None)
        return changes
