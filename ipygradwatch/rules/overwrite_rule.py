"""The base class of the rules about a saved tensor that was changed in place."""

from __future__ import annotations

import ast

from ..analysis.arguments import given_as
from ..analysis.backward.in_place_writes import SavedTensorOverwritten, SavedTensorWrite
from ..fixes.fix import Fix
from ..source import syntax
from ..tape.records import Value
from ..tape.scene import Mark, Role
from .base import Diagnosis, Rule


class OverwriteRule(Rule):
    """A rule that shows where a tensor was saved, overwritten and needed."""

    def diagnosis(self, fact: SavedTensorOverwritten, fixes: list[Fix], advice: str) -> Diagnosis:
        """Build the diagnosis for the first overwritten tensor."""
        first, failure = fact.overwrites[0], fact.failure
        events = {
            Role.SAVED: first.saver,
            Role.OVERWRITTEN: first.writer,
            Role.NEEDED: failure.backward,
        }
        marks = [Mark(event, role, about=first.value) for role, event in events.items() if event]
        return Diagnosis(
            self.say("{write} overwrites {tensor}", write=first.writer, tensor=self._name(first)),
            self.say(
                "{op} saved it to compute a gradient. By `backward`, the old numbers are gone.",
                op=first.saver,
            ),
            (first.writer.node, "overwritten here"),
            self.run.scene(failure.roots, *marks),
            fixes,
            [(first.saver.node, "saved here"), (failure.autograd_node, "needed here")],
            advice,
        )

    def _name(self, overwrite: SavedTensorWrite) -> Value | ast.expr:
        """The saved tensor or, if it was made with no name, the name by which it was read."""
        value, saver = overwrite.value, overwrite.saver
        if overwrite.parameters:
            return overwrite.parameters[0]
        has_name = self.run.reference(value) or syntax.assigned_to(value.node)
        if has_name or value.site is saver.site:
            return value
        read = given_as(self.run, saver, value)
        return read if isinstance(read, (ast.Name, ast.Attribute)) else value
