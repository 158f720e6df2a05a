from __future__ import annotations

import ast

from ...analysis.arguments import given_as
from ...analysis.backward.in_place_writes import SavedTensorOverwritten, SavedTensorWrite
from ...fixes.fix import Fix
from ...fixes.out_of_place import out_of_place
from ...source import syntax
from ...source.editing import edits
from ...tape.records import Op
from ..base import Diagnosis, explains
from ..overwrite_rule import OverwriteRule


class OverwrittenValue(OverwriteRule):
    """A tensor is changed in place after an op has saved it for backward.

    `+=`, `x[i] = ...`, `inplace=True` and methods that end in `_` all write over the old numbers.

    Wrong:
        hidden += block(hidden)
    Right:
        hidden = hidden + block(hidden)
    """

    @explains
    def explain(self, fact: SavedTensorOverwritten) -> Diagnosis:
        writer = fact.overwrites[0].writer
        assert isinstance(writer, Op)
        node, rewrites = out_of_place(self.run, writer)
        alike = [each for each in fact.overwrites if each.writer.site is writer.site]
        copy = self._save_copies(alike)
        # A copy made just before the write would be the very tensor that is saved.
        written = writer.node.target if isinstance(writer.node, ast.AugAssign) else writer.node
        savers = (each.saver.site.statement_in(writer.site) for each in alike if each.saver.site)
        reads_what_it_writes = (
            isinstance(written, ast.Subscript) and syntax.statement(writer.node) in savers
        )
        is_row = writer.name == "__setitem__" and all(map(_row_read, alike))
        fixes = [copy, *rewrites] if is_row or reads_what_it_writes else [*rewrites, copy]
        diagnosis = self.diagnosis(
            fact, fixes, "Make a new tensor here, or change this one before it is first used."
        )
        if node is not writer.node:
            diagnosis.related.insert(1, diagnosis.cause)
            diagnosis.cause = (node, "this layer works in place")
        return diagnosis

    def _save_copies(self, overwrites: list[SavedTensorWrite]) -> Fix:
        """Let each op that saves it save a copy, which the write cannot touch."""
        places = {_row_read(overwrite) or self._input(overwrite) for overwrite in overwrites}
        known = [p for p in places if p and not isinstance(getattr(p, "ctx", None), ast.Store)]
        changes = [change for place in known for change in edits.append(place, ".clone()")]
        note = "same values, and a later write cannot touch them"
        return Fix("Read a copy", changes if len(known) == len(places) else [], note)

    def _input(self, overwrite: SavedTensorWrite) -> ast.expr | None:
        """The expression that gave the saved tensor to the op that saved it."""
        saver, value, target = overwrite.saver, overwrite.value, overwrite.writer.node
        if value not in saver.inputs:
            return None
        # Where the writing line itself passes the tensor to a function, copy it in that call.
        call = saver.site.in_frame_of(overwrite.writer.site) if saver.site else None
        if (
            isinstance(call, ast.Call)
            and call is not saver.node
            and isinstance(target, ast.Subscript)
        ):
            for given in call.args:
                if ast.unparse(given) == ast.unparse(target.value):
                    return given
        return given_as(self.run, saver, value)


def _row_read(overwrite: SavedTensorWrite) -> ast.expr | None:
    """The `table[i]` that gave the saved value. It shares the table's memory."""
    op = overwrite.value.op
    node = op.own_node if op and op.name == "__getitem__" else None
    return node if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) else None
