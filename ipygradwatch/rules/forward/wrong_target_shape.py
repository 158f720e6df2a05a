from __future__ import annotations

from ...analysis.arguments import given_as
from ...analysis.forward import targets
from ...fixes.axes import output_padding, squeeze_arguments
from ...fixes.fix import Fix
from ...fixes.layers import chosen_at
from ...source.editing import edits
from ...tape.records import Value
from ...wording import paragraph, tr
from ..base import Diagnosis, explains
from ..forward_rule import ForwardRule, shape

_SAME_VALUES = "each prediction keeps its own target"


class WrongTargetShape(ForwardRule):
    """A loss cannot pair the prediction with the target.

    Cross-entropy takes the classes on axis 1, and one label for each sample or position. The other
    losses take two tensors of the same shape.

    Wrong:
        loss = F.binary_cross_entropy_with_logits(model(x), y)  # [batch, 1] and [batch]
    Right:
        loss = F.binary_cross_entropy_with_logits(model(x).squeeze(1), y)
    """

    @explains
    def for_prediction(self, fact: targets.ExtraAxisInPrediction) -> Diagnosis:
        diagnosis = self._diagnosis(fact, "{prediction} has an extra axis of size 1")
        suffix = f".squeeze({squeeze_arguments(fact.axes)})"
        changes = self._append(fact, fact.needed.prediction, suffix)
        diagnosis.fixes = [Fix("Take that axis out", changes, _SAME_VALUES, safe=True)]
        return diagnosis

    @explains
    def for_target(self, fact: targets.ExtraAxisInTarget) -> Diagnosis:
        diagnosis = self._diagnosis(fact, "{target} has an extra axis of size 1")
        origin, ndim = fact.origin, len(fact.needed.value.shape)
        if fact.needed.takes_classes and origin.node and origin.editable:
            # Counted from the end, an axis is the same one in a sample and in a batch.
            axes = tuple(axis - ndim for axis in fact.axes)
            changes = edits.append(origin.editable, f".squeeze({squeeze_arguments(axes)})")
            diagnosis.move_cause(origin.node, "the extra axis comes from here")
        else:
            suffix = f".squeeze({squeeze_arguments(fact.axes)})"
            changes = self._append(fact, fact.needed.value, suffix)
        diagnosis.fixes = [Fix("Take that axis out", changes, _SAME_VALUES)]
        return diagnosis

    @explains
    def for_classes(self, fact: targets.ClassesLast) -> Diagnosis:
        diagnosis = self._diagnosis(fact, "{prediction} has its classes on the last axis")
        prediction = fact.needed.prediction
        suffix = ".transpose(1, 2)" if len(prediction.shape) == 3 else ".movedim(-1, 1)"
        changes = self._append(fact, prediction, suffix)
        note = "assumes that the last axis holds the classes"
        diagnosis.fixes = [Fix("Move the classes to axis 1", changes, note)]
        return diagnosis

    @explains
    def for_unflattened(self, fact: targets.TargetNotFlattened) -> Diagnosis:
        diagnosis = self._diagnosis(fact, "{prediction} is flattened, and {target} is not")
        changes = self._append(fact, fact.needed.value, ".flatten()")
        note = "assumes that both have their positions in the same order"
        diagnosis.fixes = [Fix("Flatten the target too", changes, note)]
        return diagnosis

    @explains
    def for_labels(self, fact: targets.LabelsForDistance) -> Diagnosis:
        diagnosis = self._diagnosis(
            fact, "{target} holds class labels, and this loss does not take those"
        )
        if (chosen := chosen_at(self.run, fact.call.op)) and chosen is not fact.call.op.node:
            diagnosis.move_cause(chosen, "this compares number by number")
        diagnosis.advice = "Use `cross_entropy` for labels, or turn them into one-hot rows."
        return diagnosis

    @explains
    def explain(self, fact: targets.UnpairedTarget) -> Diagnosis:
        diagnosis = self._diagnosis(fact, "{prediction} and {target} do not go together")
        if (source := fact.source) and (spot := self.where_sized(fact.call, source))[0]:
            is_in_model = source.op is not None and source.op.within and source.op.own_node
            if (source.is_chosen or is_in_model) and not fact.call.earlier:
                diagnosis.move_cause(*spot)
                diagnosis.fixes = [output_padding(source, fact.wanted)]
            else:
                diagnosis.related.append(spot)
            diagnosis.scene = self.scene(fact.call, "does not fit", source.value)
        return diagnosis

    def _append(self, fact: targets.TargetFact, value: Value, suffix: str) -> edits.Changes:
        given = given_as(self.run, fact.call.op, value)
        return edits.append(given, suffix) if given else []

    def _diagnosis(self, fact: targets.TargetFact, title: str) -> Diagnosis:
        call, needed = fact.call, fact.needed
        names = {
            "prediction": self.tensor(call, needed.prediction),
            "target": self.tensor(call, needed.value),
        }
        shapes = self.say(
            "{prediction} has the shape {shape}, so {loss} needs a target of {wanted}. "
            "{target} has {given}.",
            shape=shape(needed.prediction.shape),
            loss=self.failed(call),
            wanted=shape(needed.shape),
            given=shape(needed.value.shape),
            **names,
        )
        return Diagnosis(
            self.say(title, **names),
            paragraph(shapes, "It takes axis 1 for the classes." if needed.takes_classes else ""),
            (call.op.node, "the loss compares them here"),
            self.scene(call, tr("needs a target of {shape}", shape=list(needed.shape))),
            advice="Make the model give one prediction for each target.",
        )
