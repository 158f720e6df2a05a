from __future__ import annotations

from ...analysis.arguments import given_as
from ...analysis.backward.errors import MixedDtypes
from ...fixes.casts import cast_suffix
from ...fixes.fix import Fix
from ...source.editing import edits
from ...tape.scene import Mark, Role
from ...wording import dtype_name, tr
from ..base import Diagnosis, Rule, explains


class DtypeMismatch(Rule):
    """An op mixes dtypes, and the error comes only in `backward`.

    Arrays from numpy are float64, and models are float32. Some losses accept the mix in the
    forward pass and fail later.

    Wrong:
        loss = criterion(output, torch.from_numpy(y))
    Right:
        loss = criterion(output, torch.from_numpy(y).float())
    """

    @explains
    def explain(self, fact: MixedDtypes) -> Diagnosis:
        argument, dtype = given_as(self.run, fact.op, fact.other), fact.tracked.dtype
        cast = cast_suffix(dtype)
        found, wanted = dtype_name(fact.other.dtype), dtype_name(dtype)
        changes = edits.append(argument, cast) if argument else []
        note = "same values, to the precision of the model"
        return Diagnosis(
            self.say(
                "{tensor} is {found}, and the model's output is {wanted}",
                tensor=argument or fact.other,
                found=found,
                wanted=wanted,
            ),
            self.say("{op} accepts the mix, but its backward does not.", op=fact.op.node),
            (fact.op.node, "the dtypes differ here"),
            self.run.scene(fact.failure.roots, Mark(fact.op, Role.FAULT)),
            [Fix(tr("Cast it to {dtype}", dtype=wanted), changes, note, safe=True)],
            advice=tr("Cast it with `{cast}`.", cast=cast),
        )
