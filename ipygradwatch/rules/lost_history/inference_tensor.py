from __future__ import annotations

from ...analysis.arguments import given_as
from ...analysis.graph_cuts.evaluation import InferenceTensorUsed
from ...analysis.graph_cuts.no_grad_blocks import find_no_grad_block
from ...fixes.fix import Fix
from ...fixes.grad_mode import as_no_grad
from ...fixes.kernel_actions import copy_inference_tensors
from ...source.editing import edits
from ...tape.scene import Mark, Role
from ..base import Diagnosis, Rule, explains


class InferenceTensor(Rule):
    """A tensor made under `torch.inference_mode()` is used in training.

    Such a tensor can never join a graph. It is often a cache that evaluation filled first.
    `torch.no_grad()` has no such limit.

    Wrong:
        with torch.inference_mode():
            features = backbone(x)
    Right:
        with torch.no_grad():
            features = backbone(x)
    """

    @explains
    def explain(self, fact: InferenceTensorUsed) -> Diagnosis:
        value, user = fact.value, fact.user
        block = find_no_grad_block(self.run, fact.producer.switch, value.site)
        used = next(v for v in user.inputs if v.storage == value.storage)
        given = given_as(self.run, user, used)
        use_no_grad = Fix(
            "Use `no_grad` instead",
            as_no_grad(self.run, block),
            "same values",
            safe=True,
            redoes_graph=False,
        )
        use_no_grad.action = copy_inference_tensors
        copy = edits.append(given, ".clone()") if given else []
        return Diagnosis(
            self.say("{tensor} was made in inference mode", tensor=value),
            "A tensor made in inference mode can never be used in training.",
            (block.switch or value.node, "inference mode starts here"),
            self.run.scene(
                user.inputs, Mark(fact.producer, Role.FAULT), Mark(user, Role.NEEDED, about=value)
            ),
            [
                use_no_grad
                if use_no_grad.changes
                else Fix("Use a copy", copy, "same values", redoes_graph=False)
            ],
            [(value.node, "made here")],
            "Make it under `torch.no_grad()`, or use a `.clone()` of it.",
        )
