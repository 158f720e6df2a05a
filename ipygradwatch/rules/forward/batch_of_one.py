from __future__ import annotations

import ast

from ...analysis.forward.single_samples import OneSampleInBatchNorm, SqueezedBatch
from ...fixes.axes import drop_last, squeeze_arguments
from ...fixes.fix import Fix
from ...source import syntax
from ...source.editing import edits
from ..base import Diagnosis, explains
from ..forward_rule import ForwardRule
from .fixed_batch_size import FixedBatchSize


class BatchOfOne(ForwardRule):
    """A batch has only one sample, and the code cannot take that.

    In training mode, batch normalization needs several samples. `squeeze()` takes out every axis
    of size 1, and then that includes the batch axis.

    Wrong:
        loss = criterion(model(x).squeeze(), y)
    Right:
        loss = criterion(model(x).squeeze(1), y)
    """

    supersedes = (FixedBatchSize, *FixedBatchSize.supersedes)

    @explains
    def for_batch_norm(self, fact: OneSampleInBatchNorm) -> Diagnosis:
        call, model_call = fact.call, fact.evaluation_call
        diagnosis = Diagnosis(
            self.say("{layer} gets a batch of one sample", layer=self.failed(call)),
            "In training mode it needs several samples, to measure how they vary.",
            (call.op.node, "it fails here"),
            self.scene(call, "needs more than one sample"),
            advice="Train on batches of two or more. Call `eval()` before you predict.",
        )
        if model_call and (line := syntax.outside_loops(model_call)):
            model = syntax.text(model_call.func)
            changes = edits.insert_before(line, f"{model}.eval()")
            note = "assumes that this is an evaluation; call `train()` before you train again"
            diagnosis.move_cause(model_call, "the model is still in training mode")
            diagnosis.fixes = [Fix("Switch to eval mode", changes, note)]
        elif fact.loader_call:
            diagnosis.move_cause(fact.loader_call, "this gives a batch of one")
            diagnosis.fixes = [drop_last(fact.loader_call)] if call.earlier else []
        return diagnosis

    @explains
    def for_squeeze(self, fact: SqueezedBatch) -> Diagnosis:
        node, changes = fact.op.own_node, []
        if isinstance(node, ast.Call) and (subject := self.run.code.subject(node)):
            squeezed = f"{edits.operand(subject)}.squeeze({squeeze_arguments(fact.axes)})"
            changes = edits.replace(node, squeezed)
        return Diagnosis(
            "`squeeze()` takes out the batch axis too",
            "This batch has one sample, and `squeeze()` takes out every axis of size 1.",
            (node, "this names no axis"),
            self.scene(fact.call, "needs the batch axis", fact.op),
            [Fix("Name the axis", changes, "larger batches give what they gave", safe=True)],
            [self.where_it_fails(fact.call)],
        )
