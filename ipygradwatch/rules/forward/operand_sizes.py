from __future__ import annotations

import ast

from ...analysis.arguments import given_as
from ...analysis.forward import branches
from ...analysis.forward import operand_sizes as facts
from ...analysis.forward.failed_call import FailedCall
from ...analysis.forward.mismatches import SizesDiffer
from ...analysis.forward.size_arguments import layer_call, option_argument
from ...fixes.axes import output_padding, set_argument
from ...fixes.fix import Fix
from ...fixes.sizes import read_other_axis, set_size
from ...source import syntax
from ...source.editing import edits
from ...wording import code, paragraph, tr
from ..base import Diagnosis, Spot, explains
from ..forward_rule import ForwardRule, blame_missing_batch_first, shape
from .wrong_layer_size import WrongLayerSize


class OperandSizes(ForwardRule):
    """Two tensors that an op combines have different sizes.

    The panel names the line that each size comes from. It knows a residual branch that lacks the
    stride or the padding of the other, a `cat` along the wrong axis, a missing transpose, and a
    mask that lacks an axis.

    Wrong:
        self.shortcut = nn.Conv2d(16, 32, 1)  # the other branch has stride 2
    Right:
        self.shortcut = nn.Conv2d(16, 32, 1, stride=2)
    """

    supersedes = (WrongLayerSize,)

    @explains
    def explain(self, fact: facts.DifferentSizes) -> Diagnosis:
        first, second = (self.where_sized(fact.call, origin) for origin in fact.origins)
        origin, other = fact.origins
        cause = first if origin.is_chosen or fact.call.earlier else None
        if fact.taken_at:
            cause = fact.taken_at, first[1]
        diagnosis = self._diagnosis(fact.call, fact.needed, cause)
        if origin.is_chosen and origin.op and not fact.call.earlier:
            changes = read_other_axis(self.run, origin.op.own_node, origin.size, other.size)
            diagnosis.fixes = [
                Fix("Take the size of the other axis", changes, "assumes that this axis is meant"),
                output_padding(origin, other.size),
            ]
        diagnosis.related[:0] = [first, second]
        causes = (origin.value for origin in fact.origins)
        diagnosis.scene = self.scene(fact.call, "needs equal sizes", *causes)
        return diagnosis

    @explains
    def for_stride(self, fact: branches.MissingStride) -> Diagnosis:
        own, others = (option_argument(op, 3, "stride") for op in (fact.unstrided, fact.strided))
        own = own.written_at(self.run) if own else None
        built, other = own.place if own else layer_call(fact.unstrided), layer_call(fact.strided)
        text = str(branches.stride_of(fact.strided))
        for stride in others.definitions(self.run) if others else ():
            if built and syntax.scope(stride.node) is syntax.scope(built):
                text = syntax.text(stride.node)
                break
        cause = built, "this has no stride"
        why = "One branch makes its input smaller with a stride, and the other does not."
        diagnosis = self._diagnosis(fact.call, fact.needed, cause, why)
        diagnosis.scene = self.scene(fact.call, "needs equal sizes", fact.unstrided)
        diagnosis.related.insert(0, (other, "the other branch has a stride"))
        changes = set_size(own, text) if own else set_argument(built, 3, "stride", text)
        diagnosis.fixes = [Fix("Use the same stride", changes, "assumes that the stride is meant")]
        return diagnosis

    @explains
    def for_padding(self, fact: branches.MissingPadding) -> Diagnosis:
        paddings = {layer_call(op): branches.same_padding(op) for op in fact.unpadded}
        changes: edits.Changes = []
        for built, padding in paddings.items():
            changes += set_argument(built, 4, "padding", str(padding))
        cause = next(iter(paddings)), "this has too little padding"
        why = "A convolution without padding loses the edges of its input."
        diagnosis = self._diagnosis(fact.call, fact.needed, cause, why)
        diagnosis.scene = self.scene(fact.call, "needs equal sizes", *fact.unpadded)
        diagnosis.fixes = [Fix("Add padding", changes, "it keeps the size of the input")]
        return diagnosis

    @explains
    def for_join(self, fact: facts.WrongJoinAxis) -> Diagnosis:
        first, second = (shape(value.shape) for value in fact.op.inputs[:2])
        changes = set_argument(fact.op.own_node, 1, "dim", str(fact.axis))
        title = tr("Join them along axis {axis}", axis=fact.axis)
        return Diagnosis(
            self.say("{op} joins its tensors along the wrong axis", op=fact.op),
            tr(
                "The first two have the shapes {first} and {second}. "
                "They would fit side by side, along axis {axis}.",
                first=first,
                second=second,
                axis=fact.axis,
            ),
            (fact.op.node, "this joins them along another axis"),
            self.scene(fact.call, "does not fit", fact.op),
            [Fix(title, changes, "assumes that they belong side by side")],
            [self.where_it_fails(fact.call)],
            tr("Give it {option}.", option=code(f"dim={fact.axis}")),
        )

    @explains
    def for_alignment(self, fact: facts.AxesNotAligned) -> Diagnosis:
        why = "Broadcasting pairs the axes from the last one on."
        diagnosis = self._diagnosis(fact.call, fact.needed, None, why)
        index = [":" if is_matched else "None" for is_matched in fact.matched]
        suffix = f"[{', '.join(index[index.index(':') :])}]"
        if all(fact.matched[:-1]):
            suffix = ".unsqueeze(-1)"
        given = given_as(self.run, fact.call.op, fact.smaller)
        changes = edits.append(given, suffix) if given else []
        note = "assumes that the axes of equal size belong together"
        diagnosis.fixes = [Fix("Line the axes up", changes, note)]
        return diagnosis

    @explains
    def for_shortcut(self, fact: facts.PlainShortcut) -> Diagnosis:
        why = "The layers in between have changed the size, and the shortcut has not."
        diagnosis = self._diagnosis(fact.call, fact.needed, None, why)
        diagnosis.scene = self.scene(fact.call, "needs equal sizes", fact.layer.value)
        diagnosis.related.append(self.where_sized(fact.call, fact.layer))
        diagnosis.advice = (
            "Keep the size in those layers, or give the shortcut a layer of its own, "
            "such as a convolution with a kernel of 1."
        )
        return diagnosis

    @explains
    def for_table(self, fact: facts.TableNotCut) -> Diagnosis:
        needed, why = fact.needed, "The longer one was made when the model was built."
        diagnosis = self._diagnosis(fact.call, needed, None, why)
        sides = {needed.value: needed.axis, needed.other: needed.other_axis}
        table_axis, (sequence, axis) = sides.pop(fact.table), sides.popitem()
        table, given = (given_as(self.run, fact.call.op, each) for each in (fact.table, sequence))
        if table and isinstance(given, ast.Name):
            changes = edits.append(table, f"[{':, ' * table_axis}: {given.id}.size({axis})]")
            note = "assumes that it has an entry for each position"
            diagnosis.fixes = [Fix("Cut it to the length of the input", changes, note)]
        return diagnosis

    @explains
    def for_product(self, fact: facts.MissingTranspose) -> Diagnosis:
        why = "A matrix product pairs the columns of the first with the rows of the second."
        diagnosis = self._diagnosis(fact.call, fact.needed, None, why)
        second = given_as(self.run, fact.call.op, fact.needed.other)
        suffix = ".T" if len(fact.needed.other.shape) == 2 else ".transpose(-2, -1)"
        changes = edits.append(second, suffix) if second else []
        note = "assumes that their last axes belong together"
        diagnosis.fixes = [Fix("Transpose the second", changes, note)]
        return diagnosis

    @explains
    def for_mask(self, fact: facts.WrongMask) -> Diagnosis:
        call, needed = fact.call, fact.needed
        diagnosis = Diagnosis(
            self.say(
                "The mask is {given}, and {layer} needs {wanted}",
                given=shape(needed.value.shape),
                layer=self.failed(call),
                wanted=shape(needed.shape),
            ),
            tr("The input has the shape {shape}.", shape=shape(call.op.inputs[0].shape)),
            (fact.made or call.op.node, "the mask comes from here"),
            self.scene(call, tr("needs a mask of {shape}", shape=list(needed.shape))),
            related=[self.where_it_fails(call)],
            advice="A padding mask is batch by length. An attention mask is length by length.",
        )
        if needed.needs_batch_first and (built := layer_call(call.op)):
            blame_missing_batch_first(diagnosis, built, lead=diagnosis.explanation)
        return diagnosis

    def _diagnosis(
        self, call: FailedCall, needed: SizesDiffer, cause: Spot | None, why: str = ""
    ) -> Diagnosis:
        one, other = needed.sizes
        shapes = self.say(
            "{one} has the shape {shape}, and {other} has {other_shape}.",
            one=self.tensor(call, needed.value),
            shape=shape(needed.value.shape),
            other=self.tensor(call, needed.other),
            other_shape=shape(needed.other.shape),
        )
        return Diagnosis(
            self.say(
                "The sizes {one} and {other} meet in {op}",
                one=one,
                other=other,
                op=self.failed(call),
            ),
            paragraph(shapes, why),
            cause if cause and cause[0] else (call.op.node, "the sizes differ here"),
            self.scene(call, "needs equal sizes"),
            related=[self.where_it_fails(call)],
            advice="Change one of the two, so that the sizes are the same.",
        )
